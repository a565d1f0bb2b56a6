//! The GPU work of one CSV file. Its launches or its kernels are in the process's other files.

use super::Rows;
use crate::formats::gpu::rocm::{self, Domain};
use crate::formats::gpu::{self, Ledger, Placement};
use crate::model::builder::{Placed, Tag};
use crate::model::gpu::{KernelTracing, OpKind};
use crate::model::{Clock, Datum, Label, Trace, Writer};

impl Rows {
    /// For the row in hand.
    pub(super) fn tag(&mut self, label: Label, trace: &Trace) -> Option<Tag> {
        let [category, name] = label.texts(&trace.strings);
        let columns = &self.columns;
        let kind = columns.counter.map(|_| OpKind::Kernel).or_else(|| Domain::of(category)?.op_kind(name));
        let placement = kind.map(|kind| Placement {
            kind,
            device: self
                .agent_number(rocm::copy_device(name, columns.source_agent.or(columns.agent), columns.agent), trace),
            stream: self.integer(columns.stream),
            // Filters thin a counter file.
            number: self.integer(columns.dispatch).filter(|_| columns.counter.is_none()).map(|number| number as u64),
        });
        let key = self.integer(columns.correlation).map(|key| key as u64);
        (key.is_some() || placement.is_some()).then(|| self.ledger.tag(None, key.unwrap_or_default(), placement))
    }

    fn agent_number(&self, column: Option<usize>, trace: &Trace) -> Option<i64> {
        match self.cells[column?] {
            Datum::Text(name) => trace.strings.get(name).rsplit(' ').next()?.parse().ok(),
            _ => self.integer(column),
        }
    }
}

pub fn fill(trace: &mut Trace, ledger: Ledger, placed: &Placed, holds_counters: bool) {
    (trace.recording.writer, trace.recording.clock) = (Some(Writer::Rocprofv3), Clock::Boot);
    ledger.keep_keys(placed, trace);
    if holds_counters {
        trace.gpu.tracing = KernelTracing::CountersOnly;
    }
    gpu::conclude(trace, Vec::new());
}
