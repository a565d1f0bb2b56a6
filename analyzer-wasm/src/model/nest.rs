//! Nesting for formats whose events carry their own durations.

use std::cmp::Reverse;

use super::{ArgSpan, LabelId, NewSlice, Ns, Owner, SliceId, StrId, Trace, TrackId};

/// A slice that has no place in its track yet.
#[derive(Clone, Copy, Debug)]
pub struct Span {
    pub start: Ns,
    /// `None` when it was never closed.
    pub end: Option<Ns>,
    pub label: LabelId,
    pub origin: u64,
    pub args: ArgSpan,
}

impl Trace {
    /// Adds a track of `spans`, in any order. A span's parent is the nearest open one that holds
    /// all of it, so spans that overlap are kept, side by side.
    ///
    /// `spans` is left sorted: its entries are then the track's slices, in order.
    pub fn add_nested_track(&mut self, name: Option<StrId>, owner: Owner, spans: &mut [Span]) -> TrackId {
        let track = self.add_track(name, owner);
        spans.sort_by_key(|span| (span.start, Reverse(span.end.unwrap_or(Ns::MAX))));
        let mut open: Vec<(SliceId, Ns)> = Vec::new();
        for &Span { start, end, label, origin, args } in spans.iter() {
            let last = end.unwrap_or(Ns::MAX);
            while open.pop_if(|&mut (_, outer_end)| outer_end < last || outer_end <= start).is_some() {}
            let parent = open.last().map(|&(id, _)| id);
            let id = self.push_slice(NewSlice { start, end, label, parent, origin });
            self.args.attach(id, args);
            open.push((id, last));
        }
        track
    }
}
