//! An event that was parsed in full, against which later ones are read. Most differ from an earlier one in a few
//! values, and comparing bytes is several times as fast as parsing them.

use std::hash::{BuildHasher, Hasher};
use std::ops::Range;

use foldhash::fast::FixedState;
use wide::u8x16;

use super::event::{Field, Fields, Values};
use super::parser::Text;
use crate::io::json::{MAX_DEPTH, Reader};
use crate::model::{ArgValue, StrId};

/// Stands for any digit in a value that is not kept. No event holds this byte.
const ANY_DIGIT: u8 = 0;
const BLOCK_BYTES: usize = 16;
/// A longer value may nest too deeply, which only a parse of its whole event can tell.
const LONGEST_VALUE_BYTES: u64 = 2 * (MAX_DEPTH as u64 - 2);

/// A value of a template, which a later event may spell in another way.
#[derive(Clone)]
pub struct Hole {
    bytes: Range<u32>,
    meaning: Meaning,
    /// Its share of the template's [`Signature`]. Times, ids and sizes have none.
    share: u32,
}

#[derive(Clone)]
pub enum Meaning {
    Field(Field),
    /// The rows count from the event's first.
    Argument {
        key: StrId,
        rows: Range<u32>,
    },
}

impl Hole {
    pub fn new(start: usize, value: &[u8], meaning: Meaning) -> Self {
        // XLA writes its numbers as text.
        let is_number = matches!(value.strip_prefix(b"\"").unwrap_or(value), [b'0'..=b'9' | b'-', ..]);
        let tells = !is_number || matches!(meaning, Meaning::Field(Field::Pid | Field::Tid));
        let share = if tells { share_of(value) } else { 0 };
        Self { bytes: start as u32..(start + value.len()) as u32, meaning, share }
    }

    fn range(&self) -> Range<usize> {
        self.bytes.start as usize..self.bytes.end as usize
    }
}

fn share_of(value: &[u8]) -> u32 {
    FixedState::default().hash_one(value) as u32 | 1
}

/// Equal for events that differ only in their numbers. It guides guesses, so a collision costs only time.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Signature {
    /// A hash of all that is not in a hole.
    pub outline: u32,
    values: u32,
}

impl Signature {
    pub fn of(event: &[u8], holes: &[Hole], wants_all_args: bool) -> Self {
        let (mut outline, mut values, mut at) = (FixedState::default().build_hasher(), 0, 0);
        for (index, hole) in holes.iter().enumerate() {
            outline.write(&event[std::mem::replace(&mut at, hole.range().end)..hole.range().start]);
            values ^= hole.share.rotate_left(index as u32);
        }
        outline.write_u8(wants_all_args.into());
        Self { outline: outline.finish() as u32, values }
    }
}

pub struct Template {
    /// With a block to spare, so that a comparison may start at any of the event's bytes.
    bytes: Box<[u8]>,
    holes: Box<[Hole]>,
    args: Box<[(StrId, ArgValue)]>,
    pub fields: Fields,
    pub signature: Signature,
    /// Whether `fields` asked for all its arguments, or would have if it had any.
    wants_all_args: bool,
}

impl Template {
    pub fn new(
        event: &[u8],
        holes: &[Hole],
        fields: Fields,
        args: impl Iterator<Item = (StrId, ArgValue)>,
        signature: Signature,
        wants_all_args: bool,
    ) -> Self {
        let mut bytes = [event, &[b' '; BLOCK_BYTES]].concat().into_boxed_slice();
        for hole in holes.iter().filter(|hole| matches!(hole.meaning, Meaning::Field(Field::Other))) {
            // A first digit stays, since JSON has no leading zeros.
            let digits = hole.range().filter(|&at| event[at].is_ascii_digit());
            digits.filter(|at| matches!(event[at - 1], b'0'..=b'9' | b'.')).for_each(|at| bytes[at] = ANY_DIGIT);
        }
        Self { bytes, holes: holes.into(), args: args.collect(), fields, signature, wants_all_args }
    }

    pub fn size(&self) -> usize {
        size_of::<Self>() + self.bytes.len() + size_of_val(&*self.holes) + size_of_val(&*self.args)
    }

    /// Reads the next event of `text` into `fields`, which are the template's. `None` if it differs outside the holes.
    #[inline(always)]
    pub fn fill(
        &self,
        (text, json): (Text<'_>, &mut Reader<'_>),
        values: &mut Values,
        fields: &mut Fields,
    ) -> Option<Signature> {
        let (length, mut signature) = (self.bytes.len() - BLOCK_BYTES, self.signature);
        let (mut at, mut holes, mut row) = (0, self.holes.iter().enumerate(), 0);
        loop {
            let differs_at = at + common_length(&self.bytes[at..], json.window().bytes());
            if differs_at >= length {
                break;
            }
            // A difference just after a value may be more of it, as in `12` and `123`.
            let (index, hole) = holes.find(|(_, hole)| hole.range().end >= differs_at)?;
            if hole.range().start > differs_at {
                return None;
            }
            json.window().consume(hole.range().start - std::mem::replace(&mut at, hole.range().end));
            let start = json.offset();
            match &hole.meaning {
                &Meaning::Field(field) => values.field(json, field, fields).ok()?,
                Meaning::Argument { key, rows } => {
                    let same = std::mem::replace(&mut row, rows.end as usize)..rows.start as usize;
                    values.tables.args.extend(&self.args[same]);
                    values.argument(json, *key).ok()?;
                }
            }
            if json.offset() - start > LONGEST_VALUE_BYTES {
                return None;
            }
            if hole.share != 0 {
                let share = share_of(text.between(start, json.offset()));
                signature.values ^= (hole.share ^ share).rotate_left(index as u32);
            }
        }
        json.window().consume(length - at);
        values.tables.args.extend(&self.args[row..]);
        let is_alike = (fields.phase, fields.label) == (self.fields.phase, self.fields.label);
        (is_alike || self.wants_all_args || !values.wants_all_args(fields)).then_some(signature)
    }
}

/// At least this many bytes at the start of `text` fit those of `template`. Only whole blocks are compared.
#[inline(always)]
fn common_length(template: &[u8], text: &[u8]) -> usize {
    let mut length = 0;
    for (wanted, found) in template.as_chunks::<BLOCK_BYTES>().0.iter().zip(text.as_chunks::<BLOCK_BYTES>().0) {
        let (wanted, found, all) = (u8x16::from_array(*wanted), u8x16::from_array(*found), u8x16::splat);
        let digit = found - all(b'0');
        let fits = wanted.simd_eq(all(ANY_DIGIT)).select(digit.min(all(9)).simd_eq(digit), wanted.simd_eq(found));
        let fits = fits.to_bitmask() as u16;
        if fits != u16::MAX {
            return length + fits.trailing_ones() as usize;
        }
        length += BLOCK_BYTES;
    }
    length
}
