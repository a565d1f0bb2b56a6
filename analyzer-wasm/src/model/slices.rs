//! The slice columns.

use hashbrown::HashMap;

use super::{Ns, StrId, TrackId, row_id};

row_id!(SliceId);
row_id!(
    /// Equal labels of one trace have equal ids, so a match on names is made once per label.
    LabelId
);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Label {
    pub category: Option<StrId>,
    pub name: Option<StrId>,
}

#[derive(Default)]
pub struct Labels {
    labels: Vec<Label>,
    /// The first label of each name, by its [`StrId`]. Few names have a second.
    by_name: Vec<Option<LabelId>>,
    others: HashMap<Label, LabelId>,
}

impl Labels {
    #[inline(always)]
    pub fn intern(&mut self, label: Label) -> LabelId {
        match label.name.and_then(|name| *self.by_name.get(name.index())?) {
            Some(id) if self.get(id).category == label.category => id,
            _ => self.look_up(label),
        }
    }

    fn look_up(&mut self, label: Label) -> LabelId {
        let mut add = || {
            self.labels.push(label);
            LabelId(self.labels.len() as u32 - 1)
        };
        if let Some(name) = label.name {
            self.by_name.resize(self.by_name.len().max(name.index() + 1), None);
            if self.by_name[name.index()].is_none() {
                return *self.by_name[name.index()].insert(add());
            }
        }
        *self.others.entry(label).or_insert_with(add)
    }

    #[inline]
    pub fn get(&self, id: LabelId) -> Label {
        self.labels[id.index()]
    }

    /// Indexed by [`LabelId`].
    pub fn all(&self) -> &[Label] {
        &self.labels
    }
}

#[derive(Clone, Copy, Debug)]
pub struct NewSlice {
    pub start: Ns,
    /// `None` while the slice is open.
    pub end: Option<Ns>,
    pub label: LabelId,
    pub parent: Option<SliceId>,
    /// The byte offset in the file at which the slice was written.
    pub origin: u64,
}

// An `Option` would double these two columns; the accessors hide the sentinels.
const OPEN: Ns = Ns::MIN;
const NO_PARENT: u32 = u32::MAX;

/// A column that seldom changes, as the rows at which it does. It is 0 before the first of them.
#[derive(Default)]
struct Runs {
    changes: Vec<(u32, u32)>,
    last: u32,
}

impl Runs {
    #[inline(always)]
    fn push(&mut self, row: u32, value: u32) {
        if value != self.last {
            self.changes.push((row, value));
            self.last = value;
        }
    }

    #[inline]
    fn get(&self, row: u32) -> u32 {
        self.changes[..self.changes.partition_point(|change| change.0 <= row)].last().map_or(0, |change| change.1)
    }

    fn truncate(&mut self, length: usize) {
        self.changes.truncate(self.changes.partition_point(|change| (change.0 as usize) < length));
        self.last = self.get(u32::MAX);
    }
}

/// One row per slice, in 32 bytes, indexed by [`SliceId`].
#[derive(Default)]
pub struct Slices {
    starts: Vec<Ns>,
    ends: Vec<Ns>,
    labels: Vec<LabelId>,
    tracks: Runs,
    parents: Vec<u32>,
    depths: Vec<u32>,
    /// The halves of the origins; the high one seldom changes.
    origins_low: Vec<u32>,
    origins_high: Runs,
}

impl Slices {
    #[inline(always)]
    pub(super) fn push(&mut self, track: TrackId, slice: NewSlice) -> SliceId {
        let row = self.starts.len() as u32;
        self.depths.push(slice.parent.map_or(0, |parent| self.depth(parent) + 1));
        self.starts.push(slice.start);
        self.ends.push(slice.end.unwrap_or(OPEN));
        self.labels.push(slice.label);
        self.tracks.push(row, track.0);
        self.parents.push(slice.parent.map_or(NO_PARENT, |parent| parent.0));
        self.origins_low.push(slice.origin as u32);
        self.origins_high.push(row, (slice.origin >> 32) as u32);
        SliceId(row)
    }

    /// Makes room once, so that the columns are not copied as they grow.
    pub fn reserve(&mut self, count: usize) {
        self.starts.reserve_exact(count);
        self.ends.reserve_exact(count);
        self.labels.reserve_exact(count);
        self.parents.reserve_exact(count);
        self.depths.reserve_exact(count);
        self.origins_low.reserve_exact(count);
    }

    pub(super) fn truncate(&mut self, count: usize) {
        self.starts.truncate(count);
        self.ends.truncate(count);
        self.labels.truncate(count);
        self.tracks.truncate(count);
        self.parents.truncate(count);
        self.depths.truncate(count);
        self.origins_low.truncate(count);
        self.origins_high.truncate(count);
    }

    #[inline]
    pub fn close(&mut self, id: SliceId, end: Ns) {
        self.ends[id.index()] = end;
    }

    pub fn len(&self) -> usize {
        self.starts.len()
    }

    pub fn is_empty(&self) -> bool {
        self.starts.is_empty()
    }

    pub fn ids(&self) -> impl DoubleEndedIterator<Item = SliceId> + ExactSizeIterator + Clone + use<> {
        (0..self.len() as u32).map(SliceId)
    }

    #[inline]
    pub fn start(&self, id: SliceId) -> Ns {
        self.starts[id.index()]
    }

    /// Indexed by [`SliceId`]; ascending within a track.
    pub fn starts(&self) -> &[Ns] {
        &self.starts
    }

    /// `None` when the producer never closed the slice.
    #[inline]
    pub fn end(&self, id: SliceId) -> Option<Ns> {
        Some(self.ends[id.index()]).filter(|&end| end != OPEN)
    }

    #[inline]
    pub fn duration(&self, id: SliceId) -> Option<Ns> {
        self.end(id).map(|end| end.saturating_sub(self.start(id)))
    }

    #[inline]
    pub fn label(&self, id: SliceId) -> LabelId {
        self.labels[id.index()]
    }

    #[inline]
    pub fn track(&self, id: SliceId) -> TrackId {
        TrackId(self.tracks.get(id.0))
    }

    #[inline]
    pub fn parent(&self, id: SliceId) -> Option<SliceId> {
        Some(self.parents[id.index()]).filter(|&parent| parent != NO_PARENT).map(SliceId)
    }

    #[inline]
    pub fn depth(&self, id: SliceId) -> u32 {
        self.depths[id.index()]
    }

    /// The byte offset in the file at which the slice was written.
    pub fn origin(&self, id: SliceId) -> u64 {
        u64::from(self.origins_high.get(id.0)) << 32 | u64::from(self.origins_low[id.index()])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    // No test file is large enough to reach the high half of an origin.
    #[test]
    fn origins_past_4_gib_and_tracks_survive_a_truncation() {
        let slice = |origin| NewSlice { start: 0, end: None, label: LabelId(0), parent: None, origin };
        let mut slices = Slices::default();
        for (track, origin) in [(0, 7), (2, 5 << 32), (2, 9), (3, 6 << 32)] {
            slices.push(TrackId(track), slice(origin));
        }
        slices.truncate(3);
        slices.push(TrackId(3), slice((6 << 32) + 1));
        let rows: Vec<_> = slices.ids().map(|id| (slices.track(id).0, slices.origin(id))).collect();
        assert_eq!(rows, [(0, 7), (2, 5 << 32), (2, 9), (3, (6 << 32) + 1)]);
    }
}
