//! Scans single tokens. Plain strings and integers, which are most of a trace, are scanned here
//! many bytes at a time; escapes and the values of other numbers are left to libraries.

use std::ops::Range;

use serde::de::{Deserializer, Visitor};
use wide::u8x16;

use crate::model::CounterValue;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    Int(i64),
    /// Above `i64::MAX`.
    Uint(u64),
    /// It has a fraction or an exponent, is not finite, or exceeds 64 bits.
    Real(f64),
}

impl From<u64> for Number {
    #[inline]
    fn from(value: u64) -> Self {
        i64::try_from(value).map_or(Self::Uint(value), Self::Int)
    }
}

impl From<Number> for CounterValue {
    fn from(number: Number) -> Self {
        number.as_i64().map_or_else(|| Self::Real(number.as_f64()), Self::Int)
    }
}

impl Number {
    pub fn as_i64(self) -> Option<i64> {
        if let Self::Int(value) = self { Some(value) } else { None }
    }

    pub fn as_u64(self) -> Option<u64> {
        match self {
            Self::Int(value) => value.try_into().ok(),
            Self::Uint(value) => Some(value),
            Self::Real(_) => None,
        }
    }

    pub fn as_f64(self) -> f64 {
        match self {
            Self::Int(value) => value as f64,
            Self::Uint(value) => value as f64,
            Self::Real(value) => value,
        }
    }
}

pub enum Stop {
    /// The token may go on beyond the bytes given.
    Short,
    Expected {
        at: usize,
        what: &'static str,
    },
}

/// A token's length, and what was learnt about it.
pub type Scanned<T> = Result<(usize, T), Stop>;

/// 1 in each byte of a word.
const BYTES: u64 = u64::MAX / 255;

pub fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\n' | b'\r' | b'\t')
}

#[inline(always)]
fn word_at(bytes: &[u8], at: usize) -> Option<u64> {
    bytes.get(at..)?.first_chunk().copied().map(u64::from_le_bytes)
}

/// For short prefixes, on which a call to `memcmp` costs more than the comparison.
#[inline(always)]
pub fn starts_with(bytes: &[u8], prefix: &[u8]) -> bool {
    let Some(start) = bytes.get(..prefix.len()) else { return false };
    match prefix.len() {
        4..8 => start.first_chunk::<4>() == prefix.first_chunk() && start.last_chunk::<4>() == prefix.last_chunk(),
        8..16 => start.first_chunk::<8>() == prefix.first_chunk() && start.last_chunk::<8>() == prefix.last_chunk(),
        16..=32 => start.first_chunk::<16>() == prefix.first_chunk() && start.last_chunk::<16>() == prefix.last_chunk(),
        _ => start == prefix,
    }
}

pub fn word(bytes: &[u8], word: &'static str) -> Scanned<()> {
    if bytes.starts_with(word.as_bytes()) {
        Ok((word.len(), ()))
    } else if word.as_bytes().starts_with(bytes) {
        Err(Stop::Short)
    } else {
        Err(Stop::Expected { at: 0, what: "a value" })
    }
}

/// From the opening quote; tells whether the string has escapes.
#[inline(always)]
pub fn string(bytes: &[u8]) -> Scanned<bool> {
    let (mut at, mut escaped) = (1, false);
    loop {
        if let Some(&block) = bytes.get(at..).and_then(<[u8]>::first_chunk) {
            let (block, all) = (u8x16::from_array(block), u8x16::splat);
            let special =
                (block.simd_eq(all(b'"')) | block.simd_eq(all(b'\\')) | block.simd_lt(all(b' '))).to_bitmask();
            if special == 0 {
                at += 16;
                continue;
            }
            at += special.trailing_zeros() as usize;
        }
        match bytes.get(at).ok_or(Stop::Short)? {
            b'"' => return Ok((at + 1, escaped)),
            b'\\' => (at, escaped) = (at + 2, true),
            ..b' ' => return Err(Stop::Expected { at, what: "text, not a control character" }),
            _ => at += 1,
        }
    }
}

/// A string and its colon; tells where the string is, and whether it has escapes.
#[inline(always)]
pub fn key(bytes: &[u8]) -> Scanned<(Range<usize>, bool)> {
    let (end, escaped) = string(bytes)?;
    let mut at = end;
    loop {
        match *bytes.get(at).ok_or(Stop::Short)? {
            b':' => return Ok((at + 1, (0..end, escaped))),
            byte if is_space(byte) => at += 1,
            _ => return Err(Stop::Expected { at, what: "`:`" }),
        }
    }
}

/// Unlike a string, bytes may hold invalid UTF-8 and lone surrogates.
pub fn unescape(quoted: &[u8], into: &mut Vec<u8>) -> serde_json::Result<()> {
    struct CopyInto<'a>(&'a mut Vec<u8>);

    impl Visitor<'_> for CopyInto<'_> {
        type Value = ();

        fn expecting(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            formatter.write_str("a string")
        }

        fn visit_bytes<E>(self, bytes: &[u8]) -> Result<(), E> {
            bytes.clone_into(self.0);
            Ok(())
        }
    }

    serde_json::Deserializer::from_slice(quoted).deserialize_bytes(CopyInto(into))
}

/// The value and count of the digits that begin a little-endian word.
#[inline(always)]
pub fn leading_digits(word: u64) -> (u64, usize) {
    let digits = word ^ (BYTES * u64::from(b'0'));
    let others = (digits.wrapping_add(BYTES * 0x76) | digits) & (BYTES * 0x80);
    let count = others.trailing_zeros() / 8;
    let digits = digits.unbounded_shl(64 - 8 * count);
    let pairs = (digits.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
    let quads = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
    (quads.wrapping_mul(10_000 << 32 | 1) >> 32, count as usize)
}

/// An unsigned integer of 64 bits at most, if that is what `bytes` begin with.
#[inline(always)]
pub fn plain_integer(bytes: &[u8]) -> Option<(usize, Number)> {
    const POWERS: [u64; 9] = [1, 10, 100, 1_000, 10_000, 100_000, 1_000_000, 10_000_000, 100_000_000];
    let (mut value, mut length) = leading_digits(word_at(bytes, 0)?);
    let mut count = length;
    while count == 8 && length <= 16 {
        let more;
        (more, count) = leading_digits(word_at(bytes, length)?);
        value = value.checked_mul(POWERS[count])?.checked_add(more)?;
        length += count;
    }
    let is_whole = count < 8 && !matches!(bytes.get(length)?, b'.' | b'e' | b'E');
    (is_whole && (length == 1 || length > 1 && bytes[0] != b'0')).then_some((length, Number::from(value)))
}

#[inline(never)]
pub fn number(bytes: &[u8]) -> Scanned<Number> {
    let (length, ()) = number_extent(bytes)?;
    let text = str::from_utf8(&bytes[..length]).unwrap_or_default();
    let number = text.parse().map(Number::Int).or_else(|_| text.parse().map(Number::Uint));
    Ok((length, number.unwrap_or_else(|_| Number::Real(text.parse().unwrap_or(f64::NAN)))))
}

/// A number as RFC 8259 has it, or one of Python's `NaN`, `Infinity` and `-Infinity`.
#[inline]
pub fn number_extent(bytes: &[u8]) -> Scanned<()> {
    let byte = |at: usize| bytes.get(at).copied().ok_or(Stop::Short);
    let after_digits = |start: usize| match bytes[start..].iter().position(|byte| !byte.is_ascii_digit()) {
        None => Err(Stop::Short),
        Some(0) => Err(Stop::Expected { at: 0, what: "a number" }),
        Some(count) => Ok(start + count),
    };
    let sign = usize::from(byte(0)? == b'-');
    let mut at = match byte(sign)? {
        b'N' => return word(bytes, "NaN"),
        b'I' => return word(bytes, &"-Infinity"[1 - sign..]),
        b'0' if byte(sign + 1)?.is_ascii_digit() => return Err(Stop::Expected { at: 0, what: "a number" }),
        _ => after_digits(sign)?,
    };
    if byte(at)? == b'.' {
        at = after_digits(at + 1)?;
    }
    if matches!(byte(at)?, b'e' | b'E') {
        at = after_digits(at + 1 + usize::from(matches!(byte(at + 1)?, b'+' | b'-')))?;
    }
    Ok((at, ()))
}
