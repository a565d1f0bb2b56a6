//! Links the slices that share a flow id.

use std::ops::Range;

use super::lanes::DROPPED;
use crate::model::{Flow, Ns, SliceId, Trace};

/// Fewer marks are sorted sooner than threads start.
const WORTH_THREADS: usize = 50_000;

/// One use of a flow id.
#[derive(Clone, Copy)]
struct Mark {
    id: u64,
    /// Its place in the file, among the marks.
    order: u32,
    terminates: bool,
}

#[derive(Default)]
pub struct Flows(Vec<Mark>);

/// The time and slice of each mark, in file order. The time is [`DROPPED`] until the event has a slice.
pub struct Places(Vec<(Ns, SliceId)>);

impl Places {
    pub fn set(&mut self, marks: Range<u32>, ts: Ns, slice: SliceId) {
        self.0[marks.start as usize..marks.end as usize].fill((ts, slice));
    }
}

impl Flows {
    #[inline]
    pub fn count(&self) -> u32 {
        self.0.len() as u32
    }

    pub fn mark(&mut self, id: u64, terminates: bool) {
        self.0.push(Mark { id, order: self.count(), terminates });
    }

    /// Links the slices that `add_slices` gives the marks. Another core sorts the marks meanwhile.
    pub fn link(self, trace: &mut Trace, add_slices: impl FnOnce(&mut Trace, &mut Places) + Send) {
        let Self(mut marks) = self;
        let (mut places, is_large) = (Places(vec![(DROPPED, SliceId(0)); marks.len()]), marks.len() >= WORTH_THREADS);
        let (place, mut sort) = (|| add_slices(trace, &mut places), || marks.sort_unstable_by_key(|mark| mark.id));
        if is_large {
            rayon::join(place, sort)
        } else {
            (place(), sort())
        };

        let place_of = |mark: &Mark| places.0[mark.order as usize];
        for uses in marks.chunk_by_mut(|a, b| a.id == b.id) {
            uses.sort_unstable_by_key(|mark| (place_of(mark).0, mark.order));
            let mut previous = None;
            for mark in uses.iter().filter(|mark| place_of(mark).0 != DROPPED) {
                let slice = place_of(mark).1;
                if let Some(previous) = previous {
                    let backwards = trace.slices.start(slice) < trace.slices.start(previous);
                    let (from, to) = if backwards { (slice, previous) } else { (previous, slice) };
                    trace.flows.push(Flow { from, to });
                }
                previous = (!mark.terminates).then_some(slice);
            }
        }
    }
}
