//! Splits a stream into packets, and finds the next whole one after damage.

use std::io::Read;

use super::decoder::Decoder;
use super::rules::QUIRK;
use crate::formats::window::{MAX_RECORD_BYTES, Window};
use crate::formats::wire::{self, Fields, Value};
use crate::health::common::{DAMAGED, TRUNCATED};
use crate::text::counted;
use crate::verdict::Evidence;

/// Field 1, length-delimited.
const PACKET_TAG: u8 = 0x0a;
const MAX_HEADER_BYTES: usize = 11;
/// Fewer zeros than this cannot have replaced a packet.
const HARMLESS_ZEROS: u64 = 8;
/// How far ahead a place is tested before decoding resumes there.
const RESUME_BYTES: usize = 4096;
/// The largest file whose offsets fit a packed event.
const MAX_TRACE_BYTES: u64 = super::lanes::MAX_ORIGIN;

/// The lengths of the header and the body of the packet that `bytes` starts with.
#[inline(always)]
fn header(bytes: &[u8]) -> Option<(usize, u64)> {
    let mut rest = bytes.strip_prefix(&[PACKET_TAG])?;
    let length = wire::varint(&mut rest).ok()?;
    Some((bytes.len() - rest.len(), length))
}

/// The body of the whole packet that `bytes` starts with, and what follows it.
#[inline(always)]
fn split_packet(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let (header, length) = header(bytes)?;
    bytes[header..].split_at_checked(usize::try_from(length).ok()?)
}

/// Whether `body` is a message with a field that only a `TracePacket` has in that form.
fn is_packet(body: &[u8]) -> bool {
    let (mut fields, mut telling, mut snapshot, mut named) = (Fields(body), false, false, false);
    loop {
        match fields.next_field() {
            Ok(Some((3 | 8 | 10, Value::Varint(_)) | (11 | 33 | 35 | 36 | 50 | 60 | 89 | 133, Value::Bytes(_)))) => {
                telling = true;
            }
            // An XPlane has a field 6 as well, but also a name in field 2.
            Ok(Some((6, Value::Bytes(_)))) => snapshot = true,
            Ok(Some((2, _))) => named = true,
            Ok(Some(_)) => {}
            Ok(None) => return telling || (snapshot && !named),
            Err(_) => return false,
        }
    }
}

pub fn starts_with_packets(head: &[u8]) -> bool {
    match split_packet(head) {
        Some((body, rest)) => is_packet(body) && matches!(rest.first(), None | Some(&(PACKET_TAG | 0))),
        // A batch of compressed packets is longer than the head.
        None => header(head).is_some_and(|(start, _)| {
            let mut body = &head[start..];
            wire::varint(&mut body).is_ok_and(|tag| tag == 50 << 3 | 2 || tag == 133 << 3 | 2)
        }),
    }
}

pub fn read_packets(decoder: &mut Decoder, mut window: Window<'_>) {
    read(decoder, &mut window, None);
}

/// Reads a batch of compressed packets in place. They all take the offset of the batch.
pub fn read_compressed(decoder: &mut Decoder, batch: impl Read, origin: u64) {
    // Real batches are about 500 KB, so this only stops a bomb.
    let mut window = Window::new(batch.take(MAX_RECORD_BYTES as u64));
    read(decoder, &mut window, Some(origin));
    if window.offset() >= MAX_RECORD_BYTES as u64 {
        decoder.damage(origin, 0, "compressed packets unpack to more than the limit of 512 MiB");
    }
}

fn read(decoder: &mut Decoder, window: &mut Window<'_>, batch: Option<u64>) {
    let mut cut = None;
    loop {
        window.fill(MAX_HEADER_BYTES);
        let (start, held) = (window.offset(), window.bytes());
        let origin = batch.unwrap_or(start);
        if held.is_empty() {
            break;
        }
        if origin + held.len() as u64 > MAX_TRACE_BYTES {
            return decoder.damage(origin, 0, "the trace is larger than the limit of 64 GiB");
        }
        let mut rest = held;
        while let Some((body, after)) = split_packet(rest) {
            let origin = batch.unwrap_or(start + (held.len() - rest.len()) as u64);
            if decoder.packet(body, origin, batch.is_some()).is_err() {
                break;
            }
            rest = after;
        }
        if rest.len() < held.len() {
            window.consume(held.len() - rest.len());
        } else if held[0] == 0 {
            skip_zeros(decoder, window, origin);
        } else {
            let missing = header(held).map(|(header, length)| length.saturating_add(header as u64));
            let missing = missing.filter(|&size| size > held.len() as u64 && size <= MAX_RECORD_BYTES as u64);
            let cut_header = held[0] == PACKET_TAG && held.len() < MAX_HEADER_BYTES && header(held).is_none();
            if missing.is_some_and(|size| window.fill(size as usize)) {
                continue;
            }
            // A length that runs past the end is a cut, unless whole packets follow it.
            let resumed = skip_to_next_packet(window);
            let length = window.offset() - start;
            if !resumed && (missing.is_some() || cut_header) {
                cut = Some((origin, length));
            } else {
                decoder.damage(origin, length, &format!("{} could not be read as packets", counted(length, "byte")));
            }
        }
    }
    if let Some(origin) = batch {
        if cut.is_some() || window.take_error().is_some() {
            decoder.damage(origin, 0, "a batch of compressed packets does not unpack");
        }
    } else if !window.report_error(&mut decoder.trace) {
        match cut {
            Some((offset, length)) => decoder.trace.report(&TRUNCATED, || {
                Evidence::bytes(offset, length, format!("the file ends inside the packet at byte {offset}"))
            }),
            None => decoder.loss.end_session(&mut decoder.trace, window.offset()),
        }
    }
}

fn skip_zeros(decoder: &mut Decoder, window: &mut Window<'_>, origin: u64) {
    let start = window.offset();
    while window.fill(1) && window.bytes()[0] == 0 {
        window.consume(window.bytes().iter().take_while(|&&byte| byte == 0).count());
    }
    let length = window.offset() - start;
    let rule = if length < HARMLESS_ZEROS { &QUIRK } else { &DAMAGED };
    decoder.trace.report(rule, || {
        Evidence::bytes(origin, length, format!("{} between packets at byte {origin}", counted(length, "zero byte")))
    });
}

/// False if the stream ends first.
fn skip_to_next_packet(window: &mut Window<'_>) -> bool {
    loop {
        let step = window.bytes().get(1..).and_then(|rest| memchr::memchr(PACKET_TAG, rest));
        window.consume(step.map_or(window.bytes().len(), |step| step + 1));
        window.fill(RESUME_BYTES);
        let ahead = &window.bytes()[..window.bytes().len().min(RESUME_BYTES)];
        if ahead.is_empty() {
            return false;
        }
        // Two in a row, since a field inside a packet can look like one.
        let first = split_packet(ahead).filter(|(body, _)| is_packet(body));
        if first.and_then(|(_, rest)| split_packet(rest)).is_some_and(|(body, _)| is_packet(body)) {
            return true;
        }
    }
}
