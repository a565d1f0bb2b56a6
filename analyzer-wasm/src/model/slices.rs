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

/// One row per slice, indexed by [`SliceId`].
#[derive(Default)]
pub struct Slices {
    starts: Vec<Ns>,
    ends: Vec<Ns>,
    labels: Vec<LabelId>,
    tracks: Vec<TrackId>,
    parents: Vec<u32>,
    depths: Vec<u32>,
    origins: Vec<u64>,
}

impl Slices {
    #[inline(always)]
    pub(super) fn push(&mut self, track: TrackId, slice: NewSlice) -> SliceId {
        self.depths.push(slice.parent.map_or(0, |parent| self.depth(parent) + 1));
        self.starts.push(slice.start);
        self.ends.push(slice.end.unwrap_or(OPEN));
        self.labels.push(slice.label);
        self.tracks.push(track);
        self.parents.push(slice.parent.map_or(NO_PARENT, |parent| parent.0));
        self.origins.push(slice.origin);
        SliceId(self.starts.len() as u32 - 1)
    }

    /// Makes room once, so that the columns are not copied as they grow.
    pub fn reserve(&mut self, count: usize) {
        self.starts.reserve_exact(count);
        self.ends.reserve_exact(count);
        self.labels.reserve_exact(count);
        self.tracks.reserve_exact(count);
        self.parents.reserve_exact(count);
        self.depths.reserve_exact(count);
        self.origins.reserve_exact(count);
    }

    pub(super) fn truncate(&mut self, count: usize) {
        self.starts.truncate(count);
        self.ends.truncate(count);
        self.labels.truncate(count);
        self.tracks.truncate(count);
        self.parents.truncate(count);
        self.depths.truncate(count);
        self.origins.truncate(count);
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
        self.tracks[id.index()]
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
        self.origins[id.index()]
    }
}
