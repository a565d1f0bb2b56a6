//! Values by key, for a decoder that asks for the same few keys again and again.

use std::hash::Hash;

use hashbrown::HashMap;

pub struct Keyed<K, V> {
    /// In the order of their first use.
    all: Vec<(K, V)>,
    rows: HashMap<K, usize>,
    /// Two, since calls and the work that they launch often take turns.
    last_rows: [usize; 2],
}

impl<K, V> Default for Keyed<K, V> {
    fn default() -> Self {
        Self { all: Vec::new(), rows: HashMap::new(), last_rows: [0; 2] }
    }
}

impl<K: Copy + Eq + Hash, V: Default> Keyed<K, V> {
    #[inline(always)]
    pub fn of(&mut self, key: K) -> &mut V {
        let row = self.row_of(key);
        &mut self.all[row].1
    }

    /// The place of `key` in [`Self::into_vec`].
    #[inline(always)]
    pub fn row_of(&mut self, key: K) -> usize {
        let [last, before] = self.last_rows;
        if self.all.get(last).is_none_or(|(own, _)| *own != key) {
            let is_before = self.all.get(before).is_some_and(|(own, _)| *own == key);
            self.last_rows = [if is_before { before } else { self.look_up(key) }, last];
        }
        self.last_rows[0]
    }

    #[inline(never)]
    fn look_up(&mut self, key: K) -> usize {
        *self.rows.entry(key).or_insert_with(|| {
            self.all.push((key, V::default()));
            self.all.len() - 1
        })
    }

    /// In the order of their first use.
    pub fn into_vec(self) -> Vec<(K, V)> {
        self.all
    }
}
