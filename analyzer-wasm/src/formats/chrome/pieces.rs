//! Reads the list of events on every core.
//!
//! Where an event begins cannot be known without parsing all before it, so each piece starts at a
//! guess: the `{` of a `},{`. A guess is right if the piece before it ends exactly there. After a
//! wrong one, which needs that text inside an event, the stretch is parsed again from the true start.

use std::sync::Mutex;

use rayon::prelude::*;

use super::collect::Collector;
use super::event::{Event, Parser, Tables, Text};
use crate::formats::Detail;
use crate::formats::json::{Error, Kind, Problem, Reader, Result};
use crate::formats::window::{MAX_RECORD_BYTES, Window};

const PIECE_BYTES: usize = 256 * 1024;
const BLOCK_BYTES: usize = 16 * PIECE_BYTES;

struct Piece {
    tables: Tables,
    events: Vec<Event>,
    /// The offset of the first byte that it did not use.
    next: u64,
    end: End,
}

enum End {
    /// `next` is at or past the piece's limit.
    Limit,
    /// `next` is at the list's `]`.
    Bracket,
    /// The bytes ran out between events or in the event at `next`.
    OutOfBytes,
    Failed(Error),
}

struct Parsing {
    detail: Detail,
    /// Emptied lists of events. Fresh memory for each piece would cost a third of the time in page faults.
    spare: Mutex<Vec<Vec<Event>>>,
}

impl Parsing {
    fn collect(&self, pieces: Vec<Piece>, collector: &mut Collector) {
        for Piece { tables, mut events, .. } in pieces {
            collector.add_all(tables, &events);
            events.clear();
            if let Ok(mut spare) = self.spare.lock() {
                spare.push(events);
            }
        }
    }
}

/// Reads the list that comes next in `json`. False if the file ends between events, without a `]`.
pub fn read_events(json: &mut Reader<'_>, collector: &mut Collector) -> Result<bool> {
    if json.peek()? != Kind::Array {
        return Err(json.expected("a list of events"));
    }
    let parsing = Parsing { detail: collector.detail, spare: Mutex::default() };
    let window = json.window();
    window.consume(1);
    let (mut parsed, mut block_bytes) = (Vec::new(), BLOCK_BYTES);
    let (end, is_last) = loop {
        let is_last = !window.fill(block_bytes);
        let (block, base) = (window.bytes(), window.offset());
        let earlier = std::mem::take(&mut parsed);
        parsed = if earlier.is_empty() {
            parse_block(block, base, &parsing)
        } else {
            rayon::join(|| parsing.collect(earlier, collector), || parse_block(block, base, &parsing)).1
        };
        let Some(last) = parsed.last_mut() else { break (End::OutOfBytes, true) };
        let (used, held) = ((last.next - base) as usize, block.len());
        window.consume(used);
        match std::mem::replace(&mut last.end, End::Limit) {
            End::Limit | End::OutOfBytes if !is_last && used > 0 => block_bytes = BLOCK_BYTES,
            End::Limit | End::OutOfBytes if !is_last && held <= MAX_RECORD_BYTES / 2 => block_bytes = 2 * held,
            end => break (end, is_last),
        }
    };
    parsing.collect(parsed, collector);
    match end {
        End::Failed(error) => Err(error),
        End::Bracket => {
            window.consume(1);
            Ok(true)
        }
        End::Limit | End::OutOfBytes if !is_last => Err(Error::new(window.offset(), Problem::TooLong)),
        // Skipping the event that is left meets the cut, or the failed read behind it.
        End::Limit | End::OutOfBytes => {
            if json.at_end()? {
                Ok(false)
            } else {
                json.skip().map(|()| false)
            }
        }
    }
}

/// Adjacent pieces, from the block's first byte until its bytes or the list end.
fn parse_block(block: &[u8], base: u64, parsing: &Parsing) -> Vec<Piece> {
    let mut starts = vec![0];
    while let Some(start) = starts.last().and_then(|last| guess_start(block, last + PIECE_BYTES)) {
        starts.push(start);
    }
    let parse =
        |start: usize, limit: usize| parse_piece(&block[start..], base + start as u64, base + limit as u64, parsing);
    if starts.len() == 1 {
        // A small file should not pay for starting threads.
        return vec![parse(0, block.len())];
    }
    let stretches: Vec<_> = starts.iter().copied().zip(starts[1..].iter().copied().chain([block.len()])).collect();
    let guessed: Vec<_> = stretches.par_iter().with_max_len(1).map(|&(start, limit)| parse(start, limit)).collect();
    let (mut pieces, mut next) = (Vec::new(), 0);
    for (piece, (start, limit)) in guessed.into_iter().zip(stretches) {
        let piece = pieces.push_mut(if start == next { piece } else { parse(next, limit) });
        if !matches!(piece.end, End::Limit) {
            break;
        }
        next = (piece.next - base) as usize;
    }
    pieces
}

fn guess_start(block: &[u8], from: usize) -> Option<usize> {
    let rest = block.get(from..)?;
    let follows_an_object = |&at: &usize| {
        rest[..at].trim_ascii_end().strip_suffix(b",").is_some_and(|before| before.trim_ascii_end().ends_with(b"}"))
    };
    memchr::memchr_iter(b'{', rest).find(follows_an_object).map(|at| from + at)
}

/// Parses the events that start before `limit`. `bytes` begin at the offset `start`.
fn parse_piece(bytes: &[u8], start: u64, limit: u64, parsing: &Parsing) -> Piece {
    let mut json = Reader::new(Window::at(bytes, start));
    let mut parser = Parser::new(Text { bytes, offset: start }, parsing.detail);
    let mut events = parsing.spare.lock().ok().and_then(|mut spare| spare.pop()).unwrap_or_default();
    let mut next;
    let end = loop {
        // Like Perfetto, this takes a comma after the last event, and a missing one.
        let window = json.window();
        window.consume(window.bytes().iter().take_while(|&&byte| byte == b',' || byte.is_ascii_whitespace()).count());
        next = json.offset();
        match json.window().bytes() {
            [] => {
                if !json.window().fill(1) {
                    break End::OutOfBytes;
                }
            }
            [b']', ..] => break End::Bracket,
            _ if next >= limit => break End::Limit,
            _ => match parser.event(&mut json, &mut events) {
                Ok(()) => {}
                Err(error) if error.is_cut() => break End::OutOfBytes,
                Err(error) => break End::Failed(error),
            },
        }
    };
    Piece { tables: parser.values.tables, events, next, end }
}
