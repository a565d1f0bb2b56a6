//! An answer that is worked out once for each label, and then asked for each slice.

use crate::model::{SliceId, Trace};

pub struct PerLabel<T>(Vec<Option<T>>);

impl<T> Default for PerLabel<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T: Copy> PerLabel<T> {
    /// `work_out` is given the slice's category and name.
    #[inline(always)]
    pub fn get(&mut self, trace: &Trace, slice: SliceId, work_out: impl FnOnce(&str, &str) -> T) -> T {
        match self.0.get(trace.slices.label(slice).index()) {
            Some(&Some(known)) => known,
            _ => self.add(trace, slice, work_out),
        }
    }

    #[cold]
    fn add(&mut self, trace: &Trace, slice: SliceId, work_out: impl FnOnce(&str, &str) -> T) -> T {
        let label = trace.slices.label(slice);
        self.0.resize(self.0.len().max(label.index() + 1), None);
        let [category, name] = trace.labels.get(label).texts(&trace.strings);
        *self.0[label.index()].insert(work_out(category, name))
    }
}
