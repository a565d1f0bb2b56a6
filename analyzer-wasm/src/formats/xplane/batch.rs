//! What can be read of a run of events with no trace at hand, and so on any core.

use std::ops::Range;

use super::catalog::{PlaneNames, Stat};
use super::fields::xevent::{DURATION_PS, METADATA_ID, OFFSET_PS, STATS};
use super::gpu::{Found, Wanted};
use crate::io::wire::{Fields, Malformed, Value, walk};
use crate::model::Ns;

pub struct Event {
    pub kind_id: u64,
    /// From its line's timestamp.
    pub times: Range<Ns>,
    pub found: Found,
    /// It has more than a kind and times.
    pub has_stats: bool,
    /// Its plane lacks a name that one of its stats uses.
    pub is_unresolved: bool,
}

impl Event {
    #[inline(always)]
    pub fn parse(encoded: &[u8], names: &PlaneNames, wanted: &Wanted) -> Result<Self, Malformed> {
        let (mut kind_id, mut offset_ps, mut duration_ps) = (0, 0, 0);
        let (mut found, mut has_stats, mut is_unresolved) = (Found::default(), false, false);
        walk!(encoded, usually [METADATA_ID VARINT, OFFSET_PS VARINT, DURATION_PS VARINT], then any [STATS BYTES], |field| {
            match field {
                (METADATA_ID, Value::Varint(id)) => kind_id = id,
                (OFFSET_PS, Value::Varint(offset)) => offset_ps = offset as i64,
                (DURATION_PS, Value::Varint(duration)) => duration_ps = duration as i64,
                (STATS, Value::Bytes(encoded)) => {
                    let stat = Stat::parse(encoded)?;
                    has_stats = true;
                    match names.name_of(stat) {
                        Ok(name) => wanted.note(name, stat, &mut found),
                        Err(_) => is_unresolved = true,
                    }
                }
                _ => has_stats = true,
            }
        });
        let times = sum_in_ns(offset_ps, 0)..sum_in_ns(offset_ps, duration_ps);
        Ok(Self { kind_id, times, found, has_stats, is_unresolved })
    }
}

#[derive(Default)]
pub struct Batch {
    /// Whole fields of a line, each an event.
    pub bytes: Vec<u8>,
    pub offset: u64,
    /// Each with where its tag is in `bytes`, and where its content is.
    pub events: Vec<(u32, Range<u32>, Event)>,
    /// The offset of the event at which reading stopped.
    pub malformed_at: Option<u64>,
}

impl Batch {
    pub fn parse(&mut self, names: &PlaneNames, wanted: &Wanted) {
        let (mut fields, mut start) = (Fields(&self.bytes), 0);
        self.events.clear();
        self.malformed_at = None;
        while let Ok(Some((_, Value::Bytes(encoded)))) = fields.next_field() {
            let Ok(event) = Event::parse(encoded, names, wanted) else {
                self.malformed_at = Some(self.offset + u64::from(start));
                return;
            };
            let end = (self.bytes.len() - fields.0.len()) as u32;
            self.events.push((std::mem::replace(&mut start, end), end - encoded.len() as u32..end, event));
        }
    }
}

/// Rounds the sum of two picosecond values, which itself may not fit 64 bits.
#[inline]
fn sum_in_ns(a: i64, b: i64) -> Ns {
    if let Some(sum @ 0..) = a.checked_add(b) {
        return Ns(((sum as u64 + 500) / 1000) as i64);
    }
    std::hint::cold_path();
    Ns(a.div_euclid(1000) + b.div_euclid(1000) + (a.rem_euclid(1000) + b.rem_euclid(1000) + 500) / 1000)
}
