//! Interned text.

use std::hash::BuildHasher;

use foldhash::fast::FixedState;
use hashbrown::HashTable;

super::row_id!(
    /// Equal texts of one trace have equal ids.
    StrId
);

#[derive(Default)]
pub struct Strings {
    /// Every text, end to end.
    text: String,
    /// Where each text ends in `text`.
    ends: Vec<usize>,
    /// Kept so that the table grows without reading the texts again.
    hashes: Vec<Hash>,
    by_hash: HashTable<StrId>,
}

#[derive(Clone, Copy)]
struct Hash(u32);

impl Hash {
    #[inline]
    fn of(bytes: &[u8]) -> Self {
        Self(FixedState::default().hash_one(bytes) as u32)
    }

    /// The table reads both the low and the high bits.
    #[inline]
    fn widened(self) -> u64 {
        u64::from(self.0) << 32 | u64::from(self.0)
    }
}

fn bounds(ends: &[usize], id: StrId) -> std::ops::Range<usize> {
    id.index().checked_sub(1).map_or(0, |previous| ends[previous])..ends[id.index()]
}

impl Strings {
    /// Invalid UTF-8, which real profilers write, becomes U+FFFD.
    #[inline]
    pub fn intern(&mut self, text: impl AsRef<[u8]>) -> StrId {
        let (bytes, hash) = (text.as_ref(), Hash::of(text.as_ref()));
        self.find_hashed(bytes, hash).unwrap_or_else(|| self.insert(bytes, hash))
    }

    #[inline]
    pub fn find(&self, text: impl AsRef<[u8]>) -> Option<StrId> {
        self.find_hashed(text.as_ref(), Hash::of(text.as_ref()))
    }

    #[inline]
    fn find_hashed(&self, bytes: &[u8], hash: Hash) -> Option<StrId> {
        let same = |id: &StrId| &self.text.as_bytes()[bounds(&self.ends, *id)] == bytes;
        self.by_hash.find(hash.widened(), same).copied()
    }

    fn insert(&mut self, bytes: &[u8], hash: Hash) -> StrId {
        let Ok(text) = str::from_utf8(bytes) else {
            return self.intern(String::from_utf8_lossy(bytes).as_bytes());
        };
        let id = StrId(self.ends.len() as u32);
        self.text.push_str(text);
        self.ends.push(self.text.len());
        self.hashes.push(hash);
        self.by_hash.insert_unique(hash.widened(), id, |id| self.hashes[id.index()].widened());
        id
    }

    #[inline]
    pub fn get(&self, id: StrId) -> &str {
        &self.text[bounds(&self.ends, id)]
    }

    /// Whether `part` may be in one of the texts.
    pub fn may_contain(&self, part: &str) -> bool {
        self.text.contains(part)
    }

    /// Of all the texts together.
    pub fn byte_count(&self) -> usize {
        self.text.len()
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }
}
