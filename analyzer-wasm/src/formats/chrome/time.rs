//! Decimal microseconds to nanoseconds, without a float: at epoch times a float is 250 ns wide.

use crate::model::Ns;

/// Rounds half away from zero. `None` for what is no number, or is beyond 64 bits.
#[inline]
pub fn nanoseconds(microseconds: &[u8]) -> Option<Ns> {
    let (sign, digits) = microseconds.strip_prefix(b"-").map_or((1, microseconds), |digits| (-1, digits));
    let (mantissa, exponent) = match digits.last_chunk::<6>().unwrap_or(&[b'e'; 6]).iter().any(|byte| byte | 0x20 == b'e') {
        true => split_exponent(digits)?,
        false => (digits, 0),
    };
    let mut value: Ns = 0;
    let mut rest = mantissa;
    let point = mantissa.iter().position(|&byte| byte == b'.').unwrap_or(mantissa.len());
    // How many digits stand before the point once it has moved.
    let wanted = (point as i64).saturating_add(exponent).saturating_add(3);
    let mut next = || -> Option<Ns> {
        rest = rest.strip_prefix(b".").unwrap_or(rest);
        rest.split_off_first().map_or(Some(0), |byte| char::from(*byte).to_digit(10).map(Ns::from))
    };
    // Beyond this many, the digits are all zeros or the value has overflowed.
    for _ in 0..wanted.min(mantissa.len() as i64 + 20) {
        value = value.checked_mul(10)?.checked_add(next()?)?;
    }
    let rounds_up = wanted >= 0 && next()? >= 5;
    value.checked_add(rounds_up.into()).filter(|_| point > 0).map(|value| sign * value)
}

fn split_exponent(number: &[u8]) -> Option<(&[u8], i64)> {
    let Some(at) = number.iter().position(|byte| byte | 0x20 == b'e') else { return Some((number, 0)) };
    Some((&number[..at], str::from_utf8(&number[at + 1..]).ok()?.parse().ok()?))
}
