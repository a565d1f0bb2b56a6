//! The arguments of slices.

use std::ops::Range;

use hashbrown::HashSet;

use super::{SliceId, StrId};

/// Longer keys are cut, so that a long key above many values stays cheap.
pub const MAX_KEY_BYTES: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ArgValue {
    Int(i64),
    Uint(u64),
    Pointer(u64),
    Bool(bool),
    Real(f64),
    Text(StrId),
    Null,
}

/// Adjacent rows of [`Args`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ArgSpan {
    start: u32,
    end: u32,
}

impl ArgSpan {
    pub fn rows(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    pub fn is_empty(self) -> bool {
        self.start == self.end
    }
}

/// A decoder pushes an event's rows, takes their span, and attaches it once the slice has an id.
#[derive(Default)]
pub struct Args {
    keys: Vec<StrId>,
    values: Vec<ArgValue>,
    taken: u32,
    by_slice: Vec<ArgSpan>,
}

impl Args {
    /// `key` is as SQL shows it: `debug.name` for Perfetto, `args.name` for other formats.
    #[inline]
    pub fn push(&mut self, key: StrId, value: ArgValue) {
        self.keys.push(key);
        self.values.push(value);
    }

    #[inline]
    pub fn extend(&mut self, rows: &[(StrId, ArgValue)]) {
        rows.iter().for_each(|&(key, value)| self.push(key, value));
    }

    /// Forgets every row, and keeps their room.
    pub fn clear(&mut self) {
        self.taken = 0;
        self.drop_untaken();
        self.by_slice.clear();
    }

    pub fn row_count(&self) -> usize {
        self.keys.len()
    }

    /// Forgets the rows of an event that could not be read.
    #[inline]
    pub fn drop_untaken(&mut self) {
        self.keys.truncate(self.taken as usize);
        self.values.truncate(self.taken as usize);
    }

    /// The rows pushed since the last call.
    #[inline]
    pub fn take_span(&mut self) -> ArgSpan {
        let end = self.keys.len() as u32;
        ArgSpan { start: std::mem::replace(&mut self.taken, end), end }
    }

    #[inline]
    pub fn attach(&mut self, slice: SliceId, span: ArgSpan) {
        if span.is_empty() {
            return;
        }
        if self.by_slice.len() <= slice.index() {
            self.by_slice.resize(slice.index() + 1, ArgSpan::default());
        }
        self.by_slice[slice.index()] = span;
    }

    /// An end's arguments are added to its begin's, and replace those of the same key.
    pub fn joined(&mut self, begin: ArgSpan, end: ArgSpan) -> ArgSpan {
        let replaced: HashSet<_> = end.rows().map(|row| self.keys[row]).collect();
        for row in begin.rows().chain(end.rows()) {
            if end.rows().contains(&row) || !replaced.contains(&self.keys[row]) {
                self.push(self.keys[row], self.values[row]);
            }
        }
        self.take_span()
    }

    /// Forgets which rows belong to the slices from the row `first_slice` on.
    pub(super) fn detach_from(&mut self, first_slice: usize) {
        self.by_slice.truncate(first_slice);
    }

    #[inline]
    pub fn span_of(&self, slice: SliceId) -> ArgSpan {
        self.by_slice.get(slice.index()).copied().unwrap_or_default()
    }

    #[inline]
    pub fn row(&self, row: usize) -> (StrId, ArgValue) {
        (self.keys[row], self.values[row])
    }

    pub fn of(&self, slice: SliceId) -> impl Iterator<Item = (StrId, ArgValue)> {
        self.span_of(slice).rows().map(|row| self.row(row))
    }
}
