//! GPU work, steps and collectives in Chrome JSON. Each writer has its own way, and a module for it.

mod arguments;
mod header;
mod kineto;
mod references;
mod rocprof;

pub use arguments::{Gatherer, Wanted, is_wanted, needs_all_arguments};
pub use header::Header;

use crate::formats::gpu::kineto::{BUFFER_FULL, Judged, REFERENCES};
use crate::formats::gpu::{self, xla};
use crate::model::builder::Placed;
use crate::model::{Trace, Writer};

/// Runs when the trace has all its slices and flows.
pub fn fill(trace: &mut Trace, gathered: Gatherer, header: &Header, placed: &Placed) {
    trace.gpu.readings = gathered.readings;
    let facts = gathered.by_slice(placed, trace);
    let is_xla =
        || trace.processes.iter().any(|process| trace.text(process.name).and_then(xla::Plane::named).is_some());
    let collectives = if header.is_kineto || facts.has_kineto_keys {
        kineto::fill(trace, &facts, header)
    } else if is_xla() {
        let mut stats = xla::Facts::default();
        facts.iter().for_each(|(slice, facts, rare)| stats.add(slice, facts.key, rare.and_then(|rare| rare.step)));
        xla::find_stop(trace);
        xla::find_missing_devices_of_export(trace);
        xla::fill(trace, stats)
    } else {
        rocprof::fill(trace);
        Vec::new()
    };
    if trace.recording.writer == Some(Writer::Kineto) {
        header.describe(trace);
        let verdicts = [(&BUFFER_FULL, header.check_buffer(trace)), (&REFERENCES, references::check(trace, &facts))];
        let verdicts = verdicts.into_iter().filter_map(|(rule, verdict)| Some((rule, verdict?)));
        trace.extra = Some(Box::new(Judged(verdicts.collect())));
    }
    gpu::conclude(trace, collectives);
}
