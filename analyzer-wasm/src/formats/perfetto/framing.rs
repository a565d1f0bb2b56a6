//! Splits a stream into packets, and finds the next whole one after damage.

use std::io;

use super::fields::trace_packet::*;
use super::ftrace::is_ftrace_bundle;
use super::packet::{Packet, Rare};
use crate::io::relay::batch_bytes;
use crate::io::window::{MAX_RECORD_BYTES, Window};
use crate::io::wire::{self, Fields, Value};

/// Field 1, length-delimited.
const PACKET_TAG: u8 = 0x0a;
const MAX_HEADER_BYTES: usize = 11;
/// How far ahead a place is tested before decoding resumes there.
const RESUME_BYTES: usize = 4096;
/// How many places are tested for the end of a piece.
const GUESSES: usize = 1024;
const TELLING_MESSAGES: [u64; 9] = [
    TRACK_EVENT,
    TRACE_CONFIG,
    FTRACE_STATS,
    TRACE_STATS,
    SYNCHRONIZATION_MARKER,
    COMPRESSED_PACKETS,
    TRACK_DESCRIPTOR,
    TRACE_UUID,
    ZSTD_COMPRESSED_PACKETS,
];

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
            Ok(Some((TRUSTED_UID | TIMESTAMP | SEQUENCE_ID, Value::Varint(_)))) => telling = true,
            Ok(Some((number, Value::Bytes(_)))) if TELLING_MESSAGES.contains(&number) => telling = true,
            // An XPlane has a field of a snapshot's number as well, but also a name in that of a process tree.
            Ok(Some((CLOCK_SNAPSHOT, Value::Bytes(_)))) => snapshot = true,
            Ok(Some((PROCESS_TREE, _))) => named = true,
            // An XPlane's id, in the same field, is a number.
            Ok(Some((FTRACE_EVENTS, Value::Bytes(bundle)))) => telling |= is_ftrace_bundle(bundle),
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
            wire::varint(&mut body).is_ok_and(|tag| {
                [COMPRESSED_PACKETS, ZSTD_COMPRESSED_PACKETS].iter().any(|number| tag == number << 3 | wire::BYTES)
            })
        }),
    }
}

/// Bytes between packets that are not a packet.
#[derive(Clone, Copy)]
pub struct Gap {
    pub offset: u64,
    pub length: u64,
    pub is_zeros: bool,
}

pub enum Ending {
    Whole,
    /// Inside the packet that starts at `offset`.
    Cut {
        offset: u64,
    },
    Failed(io::Error),
}

/// A stretch of the stream, split and parsed.
#[derive(Default)]
pub struct Batch {
    pub bytes: Vec<u8>,
    pub packets: Vec<Packet>,
    rare: Vec<Rare>,
    pub gaps: Vec<Gap>,
    /// In the last batch: how the stream ended, and at which offset.
    pub ending: Option<(Ending, u64)>,
}

impl Batch {
    pub fn rare_fields(&self, packet: &Packet) -> &[Rare] {
        &self.rare[packet.rare.0 as usize..packet.rare.1 as usize]
    }

    pub fn clear(&mut self) {
        self.bytes.clear();
        self.packets.clear();
        self.rare.clear();
        self.gaps.clear();
        self.ending = None;
    }

    /// Whether its bytes, which begin at `offset`, are all whole packets, or zeros between them.
    pub fn parse_own_bytes(&mut self, offset: u64) -> bool {
        let (bytes, mut at) = (std::mem::take(&mut self.bytes), 0);
        loop {
            at += self.parse_packets(&bytes[at..], at, offset + at as u64);
            let zeros @ 1.. = leading_zeros(&bytes[at..]) else { break };
            self.gaps.push(Gap { offset: offset + at as u64, length: zeros as u64, is_zeros: true });
            at += zeros;
        }
        self.bytes = bytes;
        at == self.bytes.len()
    }

    /// Takes the next packets from `window`. False if they are the last.
    pub fn refill(&mut self, window: &mut Window<'_>) -> bool {
        self.clear();
        let full_at = window.offset() + batch_bytes(window.offset()) as u64;
        while self.ending.is_none() && window.offset() < full_at {
            self.ending = self.read_on(window, (full_at - window.offset()) as usize).err().map(|ending| {
                (window.take_error().map_or(ending, Ending::Failed), window.offset() + window.bytes().len() as u64)
            });
        }
        self.ending.is_none()
    }

    /// Reads one gap, or one packet and as many more as fit `room`.
    fn read_on(&mut self, window: &mut Window<'_>, room: usize) -> Result<(), Ending> {
        window.fill(MAX_HEADER_BYTES);
        let (offset, held) = (window.offset(), window.bytes());
        let &first = held.first().ok_or(Ending::Whole)?;
        let size = header(held).map(|(header, length)| length.saturating_add(header as u64));
        let size = size.filter(|&size| size <= MAX_RECORD_BYTES as u64).map(|size| size as usize);
        let is_cut = match size {
            Some(size) => !window.fill(size),
            None => first == PACKET_TAG && held.len() < MAX_HEADER_BYTES && header(held).is_none(),
        };
        if let Some(size) = size.filter(|_| !is_cut) {
            let held = window.bytes();
            let used = self.parse_packets(&held[..held.len().min(size.max(room))], self.bytes.len(), offset);
            if used > 0 {
                self.bytes.extend(window.take(used));
                return Ok(());
            }
        }
        if first == 0 {
            while window.fill(1) && window.bytes()[0] == 0 {
                window.consume(leading_zeros(window.bytes()));
            }
        } else if !skip_to_next_packet(window) && is_cut {
            // A length that runs past the end is a cut, unless whole packets follow it.
            return Err(Ending::Cut { offset });
        }
        self.gaps.push(Gap { offset, length: window.offset() - offset, is_zeros: first == 0 });
        Ok(())
    }

    /// Parses the whole packets that `held` starts with, and gives their length. They go to `place` in the batch.
    fn parse_packets(&mut self, held: &[u8], place: usize, offset: u64) -> usize {
        let base = held.as_ptr().addr().wrapping_sub(place);
        let mut rest = held;
        while let Some((body, after)) = split_packet(rest) {
            let (origin, rare_before) = (offset + (held.len() - rest.len()) as u64, self.rare.len());
            if self.packets.push_mut(Packet { origin, ..Packet::default() }).parse(body, base, &mut self.rare).is_err()
            {
                self.packets.pop();
                self.rare.truncate(rare_before);
                break;
            }
            rest = after;
        }
        held.len() - rest.len()
    }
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
        if starts_with_two_packets(ahead) {
            return true;
        }
    }
}

/// Two, since a field inside a packet can look like one.
fn starts_with_two_packets(bytes: &[u8]) -> bool {
    let first = split_packet(bytes).filter(|(body, _)| is_packet(body));
    first.and_then(|(_, rest)| split_packet(rest)).is_some_and(|(body, _)| is_packet(body))
}

/// Where a packet near the end of `bytes` seems to start. A trace of large packets has little to split, and gets none.
pub fn guess_last_start(bytes: &[u8]) -> Option<usize> {
    let tags = memchr::memrchr_iter(PACKET_TAG, bytes).take_while(|&at| at > bytes.len() / 2);
    tags.take(GUESSES).find(|&at| starts_with_two_packets(&bytes[at..bytes.len().min(at + RESUME_BYTES)]))
}

fn leading_zeros(bytes: &[u8]) -> usize {
    bytes.iter().take_while(|&&byte| byte == 0).count()
}
