//! Links the slices that share a flow id.

use std::ops::Range;

use crate::model::{Flow, Ns, SliceId, Trace};

struct Mark {
    id: u64,
    terminates: bool,
    /// The time of the event and its slice, once it is paired.
    place: Option<(Ns, SliceId)>,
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
        self.0.push(Mark { id, terminates, place: None });
    }

    pub fn place(&mut self, marks: Range<u32>, ts: Ns, slice: SliceId) {
        for mark in &mut self.0[marks.start as usize..marks.end as usize] {
            mark.place = Some((ts, slice));
        }
    }

    pub fn link(self, trace: &mut Trace) {
        let placed = self.0.into_iter().zip(0u32..).filter_map(|(mark, order)| {
            let (ts, slice) = mark.place?;
            Some((mark.id, ts, order << 1 | u32::from(mark.terminates), slice))
        });
        let mut marks: Vec<_> = placed.collect();
        marks.sort_unstable_by_key(|mark| mark.0);
        for uses in marks.chunk_by_mut(|a, b| a.0 == b.0) {
            uses.sort_unstable();
            let mut previous = None;
            for &(_, _, order_and_end, slice) in uses.iter() {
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
