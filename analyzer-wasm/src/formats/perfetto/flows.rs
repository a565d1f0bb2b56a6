//! Links the slices that share a flow id.

use std::ops::Range;

use rayon::slice::ParallelSliceMut;

use super::lanes::DROPPED;
use crate::model::{Flow, Ns, SliceId, Trace};

/// Fewer marks are sorted sooner than threads start.
const WORTH_THREADS: usize = 50_000;

/// The fields are in the order by which marks are linked.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Mark {
    id: u64,
    /// [`DROPPED`] until the event has a slice.
    ts: Ns,
    /// Its place in the file, above one bit for whether it terminates the flow.
    order_and_end: u32,
    slice: SliceId,
}

/// Every use of a flow id, in file order.
#[derive(Default)]
pub struct Flows(Vec<Mark>);

impl Flows {
    #[inline]
    pub fn count(&self) -> u32 {
        self.0.len() as u32
    }

    pub fn mark(&mut self, id: u64, terminates: bool) {
        let order_and_end = self.count() << 1 | u32::from(terminates);
        self.0.push(Mark { id, ts: DROPPED, order_and_end, slice: SliceId(0) });
    }

    pub fn place(&mut self, marks: Range<u32>, ts: Ns, slice: SliceId) {
        for mark in &mut self.0[marks.start as usize..marks.end as usize] {
            (mark.ts, mark.slice) = (ts, slice);
        }
    }

    pub fn link(mut self, trace: &mut Trace) {
        if self.0.len() < WORTH_THREADS {
            self.0.sort_unstable_by_key(|mark| mark.id);
        } else {
            self.0.par_sort_unstable_by_key(|mark| mark.id);
        }
        for uses in self.0.chunk_by_mut(|a, b| a.id == b.id) {
            uses.sort_unstable();
            let mut previous = None;
            for &Mark { order_and_end, slice, .. } in uses.iter().filter(|mark| mark.ts != DROPPED) {
                if let Some(previous) = previous {
                    let backwards = trace.slices.start(slice) < trace.slices.start(previous);
                    let (from, to) = if backwards { (slice, previous) } else { (previous, slice) };
                    trace.flows.push(Flow { from, to });
                }
                previous = (order_and_end & 1 == 0).then_some(slice);
            }
        }
    }
}
