//! Flows between slices, from the events that start, continue and end them.

use std::iter::successors;
use std::ops::Range;

use super::pair::MAX_SEARCH_DEPTH;
use crate::model::{Flow, Ns, SliceId, Trace, TrackId};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FlowRole {
    Start,
    Step,
    End,
}

/// One event of the flow `key`. `at` is what the decoder finds its slice by.
pub struct FlowStep<K, At> {
    pub key: K,
    pub ts: Ns,
    pub role: FlowRole,
    pub at: At,
}

impl Trace {
    /// A flow that lacks a start or an end is healthy: PyTorch writes many. `steps` are in the order of the file.
    pub fn connect_flows<K: Ord, At>(
        &mut self,
        steps: Vec<FlowStep<K, At>>,
        mut slice_of: impl FnMut(&mut SliceFinder<'_>, &FlowStep<K, At>) -> Option<SliceId>,
    ) {
        let (mut finder, mut flows, mut early) = (SliceFinder::new(self), Vec::new(), Vec::new());
        let mut rows: Vec<u32> = (0..steps.len() as u32).collect();
        let step = |&row: &u32| &steps[row as usize];
        rows.sort_by_key(|row| &step(row).key);
        for rows in rows.chunk_by_mut(|a, b| step(a).key == step(b).key).filter(|rows| rows.len() > 1) {
            rows.sort_by_key(|row| step(row).ts);
            let mut latest = None;
            let mut follow = |row: u32, slice| {
                let &FlowStep { ts, role, .. } = step(&row);
                let from = latest.filter(|_| role != FlowRole::Start);
                flows.extend(from.map(|from| (ts, row, Flow { from, to: slice })));
                if role == FlowRole::Start || role == FlowRole::Step && from.is_some() {
                    latest = Some(slice);
                }
                from.is_some() || role == FlowRole::Start
            };
            // An end may be written before a start of the same time, and an id may be used again after its end.
            for moment in rows.chunk_by(|a, b| step(a).ts == step(b).ts) {
                let bound = moment.iter().filter_map(|row| Some((*row, slice_of(&mut finder, step(row))?)));
                early.extend(bound.filter(|&(row, slice)| !follow(row, slice)));
                early.drain(..).for_each(|(row, slice)| _ = follow(row, slice));
            }
        }
        // The order of keys may depend on which texts were read.
        flows.sort_by_key(|&(ts, row, _)| (ts, row));
        self.flows.extend(flows.into_iter().map(|(.., flow)| flow));
    }
}

/// Finds slices by time. It is quickest when each time is near the last on its track.
pub struct SliceFinder<'a> {
    trace: &'a Trace,
    /// By track.
    last_found: Vec<u32>,
}

impl<'a> SliceFinder<'a> {
    pub fn new(trace: &'a Trace) -> Self {
        Self { trace, last_found: trace.tracks.iter().map(|track| track.rows.start).collect() }
    }

    /// The track's rows, split where their starts are no longer early.
    #[inline]
    fn split(&mut self, track: u32, is_early: impl Fn(Ns) -> bool) -> [Range<u32>; 2] {
        let (slices, rows) = (&self.trace.slices, self.trace.track(TrackId(track)).rows.clone());
        let (near, mut reach) = (&mut self.last_found[track as usize], 2u32);
        let within = loop {
            let within = near.saturating_sub(reach).max(rows.start)..near.saturating_add(reach).min(rows.end);
            let is_before = within.start > rows.start && !is_early(slices.start(SliceId(within.start)));
            if !is_before && (within.end == rows.end || !is_early(slices.start(SliceId(within.end)))) {
                break within;
            }
            reach = reach.saturating_mul(8);
        };
        *near = slices.first_not_early(within, is_early);
        [rows.start..*near, *near..rows.end]
    }

    /// The first slice on `tracks` that starts at `ts` or later.
    pub fn next(&mut self, tracks: Range<u32>, ts: Ns) -> Option<SliceId> {
        let slices = &self.trace.slices;
        let next = tracks.filter_map(|track| self.split(track, |start| start < ts)[1].next().map(SliceId));
        next.min_by_key(|&slice| slices.start(slice))
    }

    /// The innermost slice on `tracks` that holds `ts`, or ends at most `slack` before it.
    pub fn enclosing(&mut self, tracks: Range<u32>, ts: Ns, slack: Ns) -> Option<SliceId> {
        let slices = &self.trace.slices;
        let holds = |slice: &SliceId| slices.end(*slice).is_none_or(|end| end + slack >= ts);
        let innermost = tracks.filter_map(|track| {
            let latest = self.split(track, |start| start <= ts)[0].next_back().map(SliceId);
            successors(latest, |&slice| slices.parent(slice)).take(MAX_SEARCH_DEPTH).find(holds)
        });
        innermost.max_by_key(|&slice| slices.start(slice))
    }
}
