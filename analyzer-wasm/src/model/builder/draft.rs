//! A track's events, as they wait for the builder.

use std::hash::Hash;
use std::ops::Range;

use hashbrown::{HashMap, HashSet};
use rayon::prelude::*;

use super::nest::{Span, sort_parents_first};
use super::{Tag, WORTH_THREADS, pair};
use crate::model::{ArgSpan, Keyed, LabelId, Labels, Ns, Trace};

/// From here a list of marks grows by less than double, since WebAssembly never gives spare room back.
const LONG_LIST: usize = 1 << 19;
/// 4 MiB of marks.
const RELEASE_EVERY: usize = 1 << 18;
const LABEL_BITS: u32 = 25;
const ORIGIN_BITS: u32 = 36;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MarkKind {
    Begin,
    End,
    Instant,
}

/// An event that has one time.
#[derive(Clone, Copy)]
pub struct Mark {
    pub kind: MarkKind,
    pub ts: Ns,
    pub label: LabelId,
    pub origin: u64,
    pub args: ArgSpan,
    pub tag: Option<Tag>,
}

/// A mark in 16 bytes, because a trace's marks are its peak memory.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct PackedMark {
    ts: Ns,
    /// From the low end: the kind (2 bits) and whether it has [`Details`] (1); then their index, or label and origin.
    bits: u64,
}

impl PackedMark {
    #[inline(always)]
    fn kind(self) -> MarkKind {
        match self.bits & 3 {
            0 => MarkKind::Begin,
            1 => MarkKind::End,
            _ => MarkKind::Instant,
        }
    }

    #[inline(always)]
    fn details_index(self) -> Option<usize> {
        (self.bits & 4 != 0).then_some((self.bits >> 3) as usize)
    }

    /// The whole mark, if it has no details.
    #[inline(always)]
    fn plain(self) -> Mark {
        let (label, origin) =
            (LabelId((self.bits >> 3) as u32 & ((1 << LABEL_BITS) - 1)), self.bits >> (3 + LABEL_BITS));
        Mark { kind: self.kind(), ts: self.ts, label, origin, args: ArgSpan::default(), tag: None }
    }
}

/// The fields of one of the few marks that do not fit 16 bytes.
#[derive(Clone, Copy)]
struct Details {
    label: LabelId,
    origin: u64,
    args: ArgSpan,
    tag: Option<Tag>,
}

/// Where an event waits in its draft, so that a decoder can correct it later.
#[derive(Clone, Copy)]
pub enum Slot {
    Mark(usize),
    Span(usize),
}

/// It borrows nothing from a trace, so any thread can fill one.
#[derive(Default)]
pub struct Draft {
    pub spans: Vec<Span>,
    /// The recording began while the program ran, so a surplus end is no sign of a slice that ends before it starts.
    pub starts_midway: bool,
    marks: Vec<PackedMark>,
    details: Vec<Details>,
    ends: usize,
    instants: usize,
    last_ts: Ns,
    is_unsorted: bool,
    is_prepared: bool,
}

impl Draft {
    /// An event that still has this time when the tracks are built is left out.
    pub const NO_TIME: Ns = Ns::MIN;

    #[inline(always)]
    pub fn push(&mut self, mark: Mark) -> Slot {
        self.ends += usize::from(mark.kind == MarkKind::End);
        self.instants += usize::from(mark.kind == MarkKind::Instant);
        self.is_unsorted |= mark.ts < std::mem::replace(&mut self.last_ts, mark.ts);
        if self.marks.len() == self.marks.capacity() && self.marks.len() >= LONG_LIST {
            self.marks.reserve_exact(self.marks.len() / 4);
        }
        let packed = self.pack(mark);
        self.marks.push(packed);
        Slot::Mark(self.marks.len() - 1)
    }

    pub fn push_span(&mut self, span: Span) -> Slot {
        self.spans.push(span);
        Slot::Span(self.spans.len() - 1)
    }

    #[inline(always)]
    fn pack(&mut self, Mark { kind, ts, label, origin, args, tag }: Mark) -> PackedMark {
        let fits = u64::from(label.0 >> LABEL_BITS) | origin >> ORIGIN_BITS == 0;
        if fits && args.is_empty() && tag.is_none() {
            return PackedMark { ts, bits: kind as u64 | u64::from(label.0) << 3 | origin << (3 + LABEL_BITS) };
        }
        self.details.push(Details { label, origin, args, tag });
        PackedMark { ts, bits: kind as u64 | 4 | (self.details.len() as u64 - 1) << 3 }
    }

    #[inline(always)]
    fn unpack(&self, packed: PackedMark) -> Mark {
        let Some(index) = packed.details_index() else { return packed.plain() };
        let Details { label, origin, args, tag } = self.details[index];
        Mark { label, origin, args, tag, ..packed.plain() }
    }

    /// Ties keep this draft's events first.
    pub fn append(&mut self, mut later: Self) {
        self.spans.append(&mut later.spans);
        self.starts_midway |= later.starts_midway;
        later.drain_marks(|mark| _ = self.push(mark));
    }

    /// Where the next span, or else the next mark, will wait.
    pub fn next_slot(&self, is_span: bool) -> Slot {
        if is_span { Slot::Span(self.spans.len()) } else { Slot::Mark(self.marks.len()) }
    }

    pub fn event_count(&self) -> usize {
        self.marks.len() + self.spans.len()
    }

    /// Gives a time to an event that waited with [`Self::NO_TIME`]. A span keeps its length.
    pub fn set_time(&mut self, slot: Slot, ts: Ns) {
        match slot {
            Slot::Mark(index) => (self.marks[index].ts, self.is_unsorted) = (ts, true),
            Slot::Span(index) => {
                let span = &mut self.spans[index];
                (span.start, span.end) = (ts, span.end.map(|end| ts + (end - span.start)));
            }
        }
    }

    pub fn set_label(&mut self, slot: Slot, label: LabelId) {
        match slot {
            Slot::Mark(index) => self.marks[index] = self.pack(Mark { label, ..self.unpack(self.marks[index]) }),
            Slot::Span(index) => self.spans[index].label = label,
        }
    }

    /// The label of the earliest event, once [`Trace::prepare_for`] has put the draft in order.
    pub fn first_label(&self) -> Option<LabelId> {
        let mark = self.marks.first().map(|&mark| (mark.ts, self.unpack(mark).label));
        mark.into_iter().chain(self.spans.first().map(|span| (span.start, span.label))).min().map(|(_, label)| label)
    }

    /// Splits the events of one asynchronous id, which a writer may use again, into each outermost slice's own.
    pub fn into_operations(mut self, labels: &Labels) -> Vec<Self> {
        self.put_in_order();
        let mut operations: Vec<_> =
            self.spans.iter().map(|&span| Self { spans: vec![span], ..Self::default() }).collect();
        let (mut open, mut operation) = (Vec::new(), Self::default());
        self.drain_marks(|mark| {
            operation.push(mark);
            match mark.kind {
                MarkKind::Begin => open.push(mark.label),
                MarkKind::End => {
                    _ = pair::find_begin(&open, |begin| pair::fits(labels, mark.label, begin))
                        .map(|index| open.remove(index))
                }
                MarkKind::Instant => {}
            }
            if open.is_empty() {
                operations.push(std::mem::take(&mut operation));
            }
        });
        operations.extend(operation.has_marks().then_some(operation));
        operations
    }

    pub(super) fn has_marks(&self) -> bool {
        !self.marks.is_empty()
    }

    pub(super) fn tags(&self) -> Vec<Tag> {
        self.details.iter().filter_map(|details| details.tag).collect()
    }

    /// A slice that never ends keeps its track for good.
    pub(super) fn time_of_marks(&self) -> Range<Ns> {
        let all_end = 2 * self.ends + self.instants >= self.marks.len();
        self.marks.first().map_or(Ns::ZERO, |mark| mark.ts)
            ..self.marks.last().filter(|_| all_end).map_or(Ns::MAX, |mark| mark.ts)
    }

    /// Taken from the back, marks give up their memory as slices take theirs, even in a trace of one thread.
    #[inline(always)]
    pub(super) fn drain_marks(mut self, mut each: impl FnMut(Mark)) {
        self.marks.reverse();
        while let Some(packed) = self.marks.pop() {
            if self.marks.len() % RELEASE_EVERY == RELEASE_EVERY - 1 {
                self.marks.shrink_to_fit();
            }
            // Each branch gets a copy of `each`, and the first is then free of the tests for arguments and tags.
            match packed.details_index() {
                None => each(packed.plain()),
                Some(_) => each(self.unpack(packed)),
            }
        }
    }

    /// Writers do not keep time order. The sorts are stable, so ties keep the order of the file.
    pub(super) fn put_in_order(&mut self) {
        if std::mem::replace(&mut self.is_prepared, true) {
            return;
        }
        if self.is_unsorted {
            let is_backwards = |[begin, end]: &[PackedMark; 2]| {
                end.ts < begin.ts && (begin.kind(), end.kind()) == (MarkKind::Begin, MarkKind::End)
            };
            let backwards: Vec<_> = self.marks.array_windows().copied().filter(is_backwards).collect();
            self.marks.sort_by_key(|mark| mark.ts);
            self.marks.drain(..self.marks.partition_point(|mark| mark.ts == Self::NO_TIME));
            if !backwards.is_empty() && !self.starts_midway {
                self.keep_reversed_slices(backwards);
            }
        }
        sort_parents_first(&mut self.spans);
        self.spans.drain(..self.spans.partition_point(|span| span.start == Self::NO_TIME));
    }

    /// A begin that is followed in the file by an earlier end may be one slice that ends before it starts, or two
    /// writers' events. It is the first if, in time order, ends outnumber begins between the two.
    #[cold]
    fn keep_reversed_slices(&mut self, backwards: Vec<[PackedMark; 2]>) {
        let label = |mark| self.unpack(mark).label;
        let named = backwards.iter().filter(|&&[begin, end]| label(begin) == label(end));
        let mut open_by_label: HashMap<_, i64> = named.map(|&[begin, _]| (label(begin), 0)).collect();
        let (mut open, mut surplus_at) = (0, Vec::new());
        for &mark in self.marks.iter().filter(|mark| mark.kind() != MarkKind::Instant) {
            let step = if mark.kind() == MarkKind::Begin { 1 } else { -1 };
            open += step;
            let open_alike = open_by_label.get_mut(&label(mark)).map_or(0, |open| {
                *open += step;
                *open
            });
            surplus_at.extend((step < 0 && open.min(open_alike) < 0).then_some(mark.ts));
        }
        if surplus_at.is_empty() {
            return;
        }
        let mut taken = HashSet::new();
        for [begin, end] in backwards.into_iter().filter(|[_, end]| end.ts != Self::NO_TIME) {
            if surplus_at.get(surplus_at.partition_point(|&ts| ts < end.ts)).is_some_and(|&ts| ts <= begin.ts) {
                let Mark { ts, label, origin, args, tag, .. } = self.unpack(begin);
                self.spans.push(Span { start: ts, end: Some(end.ts), label, origin, args, tag });
                taken.extend([begin, end]);
            }
        }
        self.marks.retain(|mark| !taken.remove(mark));
    }
}

impl Trace {
    /// Puts the drafts in order on every core, and makes room for their slices at once.
    pub fn prepare_for<'a>(&mut self, drafts: impl Iterator<Item = &'a mut Draft>) {
        let mut drafts: Vec<_> = drafts.collect();
        if self.slices.is_empty() {
            self.slices.reserve(drafts.iter().map(|draft| draft.event_count() - draft.ends).sum());
        }
        let to_sort = |draft: &&mut Draft| draft.spans.len() + if draft.is_unsorted { draft.marks.len() } else { 0 };
        if drafts.len() < 2 || drafts.iter().map(to_sort).sum::<usize>() < WORTH_THREADS {
            drafts.iter_mut().for_each(|draft| draft.put_in_order());
        } else {
            drafts.par_iter_mut().for_each(|draft| draft.put_in_order());
        }
    }
}

/// Drafts, by whatever tells a format's tracks apart.
pub type Drafts<K> = Keyed<K, Draft>;

impl<K: Copy + Eq + Hash> Drafts<K> {
    /// Takes in what another thread has gathered from a later part of the input.
    pub fn append(&mut self, later: Self) {
        later.into_vec().into_iter().for_each(|(key, draft)| self.of(key).append(draft));
    }
}
