//! Decimal microseconds to nanoseconds, without a float: at epoch times a float is 250 ns wide.

use crate::model::Ns;

/// Rounds half away from zero. `None` for what is no number, or is beyond 64 bits.
#[inline]
pub fn nanoseconds(microseconds: &[u8]) -> Option<Ns> {
    let (sign, unsigned) = microseconds.strip_prefix(b"-").map_or((1, microseconds), |rest| (-1, rest));
    let (whole, rest) = split_digits(unsigned);
    let (fraction, rest) = rest.strip_prefix(b".").map_or((&[][..], rest), split_digits);
    let exponent: i64 = match rest {
        _ if whole.is_empty() => return None,
        [] => 0,
        [b'e' | b'E', exponent @ ..] => str::from_utf8(exponent).ok()?.parse().ok()?,
        _ => return None,
    };
    // How many digits stand before the point once it has moved.
    let wanted = exponent.saturating_add(whole.len() as i64 + 3);
    let mut digits = whole.iter().chain(fraction).map(|digit| Ns::from(digit - b'0'));
    let mut value: Ns = 0;
    // Past this many, the digits are all zeros or the value has overflowed.
    for _ in 0..wanted.min(unsigned.len() as i64 + 20) {
        value = value.checked_mul(10)?.checked_add(digits.next().unwrap_or(0))?;
    }
    let rounds_up = wanted >= 0 && digits.next().is_some_and(|digit| digit >= 5);
    value.checked_add(rounds_up.into()).map(|value| sign * value)
}

#[inline]
fn split_digits(text: &[u8]) -> (&[u8], &[u8]) {
    text.split_at(text.iter().position(|byte| !byte.is_ascii_digit()).unwrap_or(text.len()))
}
