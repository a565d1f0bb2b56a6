//! One copy of each value, since the tests of a suite mostly have the same rules and variables.

use std::collections::HashSet;
use std::hash::Hash;
use std::sync::Arc;

pub struct Pool<T>(HashSet<Arc<T>>);

impl<T> Default for Pool<T> {
    fn default() -> Self {
        Self(HashSet::new())
    }
}

impl<T: Eq + Hash> Pool<T> {
    /// Points `value` at an equal one that came before it, if there was one.
    pub fn share(&mut self, value: &mut Arc<T>) {
        if let Some(earlier) = self.0.get(value) {
            *value = earlier.clone();
        } else {
            self.0.insert(value.clone());
        }
    }
}
