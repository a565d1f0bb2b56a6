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
        sort_parents_first(spans);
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

fn sort_parents_first(spans: &mut [Span]) {
    let order = |span: &Span| (span.start, Reverse(span.end.unwrap_or(Ns::MAX)));
    if spans.is_sorted_by_key(order) {
        return;
    }
    // Most writers emit a span as it ends. One stable pass from the back puts those in order,
    // and leaves the sort little to do.
    let mut waiting: Vec<Span> = Vec::new();
    for row in (0..spans.len()).rev() {
        let span = spans[row];
        while let Some(later) = waiting.pop_if(|later| order(later) >= order(&span)) {
            spans[row + 1 + waiting.len()] = later;
        }
        waiting.push(span);
    }
    spans[..waiting.len()].copy_from_slice(&waiting);
    spans.sort_by_key(order);
}
