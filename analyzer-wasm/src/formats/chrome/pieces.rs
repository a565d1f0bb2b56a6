//! Reads the list of events on every core.
//!
//! Where an event begins cannot be known without parsing all before it, so the stream is cut at a
//! guess: the `{` of a `},{`. A guess is right if the piece before it ends between events. After a
//! wrong one, which needs that text inside an event, the piece is parsed again from the true start.

use std::sync::atomic::{AtomicBool, Ordering};

use super::collect::{Collector, Imported};
use super::event::Event;
use super::mend::{Mended, Unmendable, mend};
use super::parser::{Parser, Text};
use super::rules::{NOT_UTF8, UNESCAPED};
use crate::formats::Detail;
use crate::io::json::{Error, Kind, Problem, Reader, Result};
use crate::io::relay::{batch_bytes, relay};
use crate::io::window::{MAX_RECORD_BYTES, Window};
use crate::model::Trace;
use crate::model::text::number;
use crate::model::verdict::Evidence;

/// How much of a name a message shows.
const SHOWN_CHARS: usize = 80;
/// Reading and collecting are done in order, so more would only wait, and each has templates of its own to learn.
const MOST_CORES: usize = 8;
/// A parser starts afresh once it has met this much text, so that it stays in its core's cache.
const MAX_TEXT_BYTES: usize = 1 << 20;

#[derive(Default)]
struct Piece {
    bytes: Vec<u8>,
    offset: u64,
    is_last: bool,
    parser: Parser,
    imported: Imported,
    events: Vec<Event>,
    /// The events that had to be mended, each with its offset.
    mended: Vec<(u64, Mended)>,
    /// Whether the events are all UTF-8.
    is_utf8: bool,
    /// How many of `bytes` the events took.
    used: usize,
    end: End,
}

#[derive(Default)]
enum End {
    /// The bytes ran out between events, or in the first one that is not used.
    #[default]
    OutOfBytes,
    /// The list's `]` is next.
    Bracket,
    Failed(Error),
}

/// Reads the list that comes next in `json`. False if the file ends between events, without a `]`.
pub fn read_events(json: &mut Reader<'_>, known_bytes: u64, collector: &mut Collector) -> Result<bool> {
    if json.peek()? != Kind::Array {
        return Err(json.expected("a list of events"));
    }
    let (window, detail, has_ended) = (json.window(), collector.detail, AtomicBool::new(false));
    window.consume(1);
    let mut joiner = Joiner { collector, unused: Vec::new(), tried: 0, end: End::OutOfBytes };
    relay(
        known_bytes,
        |piece: &mut Piece| piece.refill(window) && !has_ended.load(Ordering::Relaxed),
        |piece| piece.parse(detail),
        |piece| {
            joiner.add(piece);
            has_ended.store(joiner.has_ended(), Ordering::Relaxed);
            MOST_CORES
        },
    );
    window.put_back(&joiner.unused);
    match joiner.end {
        End::Failed(error) => Err(error),
        End::Bracket => {
            window.consume(1);
            Ok(true)
        }
        End::OutOfBytes if json.at_end()? => Ok(false),
        // Skipping the event that is left meets the cut, or the failed read behind it.
        End::OutOfBytes => json.skip().map(|()| false),
    }
}

/// Collects the pieces in order, and mends wrong guesses.
struct Joiner<'a> {
    collector: &'a mut Collector,
    /// The start of an event that its piece did not finish, or all that was read past the list's end.
    unused: Vec<u8>,
    /// How long `unused` was when it was last parsed.
    tried: usize,
    end: End,
}

impl Joiner<'_> {
    fn has_ended(&self) -> bool {
        !matches!(self.end, End::OutOfBytes)
    }

    fn add(&mut self, piece: &mut Piece) {
        if self.has_ended() || !self.unused.is_empty() {
            piece.offset -= self.unused.len() as u64;
            self.unused.append(&mut piece.bytes);
            // Waiting for twice the bytes keeps a very long event linear.
            if self.has_ended() || self.unused.len() < 2 * self.tried && !piece.is_last {
                return;
            }
            std::mem::swap(&mut piece.bytes, &mut self.unused);
            piece.parse(self.collector.detail);
        }
        self.collector.add_all(&piece.parser.values.tables, &mut piece.imported, &piece.events);
        piece.report_flaws(&mut self.collector.trace);
        self.unused.extend(&piece.bytes[piece.used..]);
        (self.tried, self.end) = (self.unused.len(), std::mem::take(&mut piece.end));
        if !self.has_ended() && self.tried > MAX_RECORD_BYTES / 2 {
            self.end = End::Failed(Error::new(piece.offset + piece.used as u64, Problem::TooLong));
        }
    }
}

impl Piece {
    /// False if the stream has ended.
    fn refill(&mut self, window: &mut Window<'_>) -> bool {
        self.offset = window.offset();
        self.bytes.clear();
        self.is_last = window.take_piece(batch_bytes(self.offset), &mut self.bytes, guess_last_start).is_none();
        !self.is_last
    }

    fn parse(&mut self, detail: Detail) {
        self.events.clear();
        self.mended.clear();
        if self.parser.values.tables.strings.byte_count() > MAX_TEXT_BYTES {
            (self.parser, self.imported) = Default::default();
        }
        let values = &mut self.parser.values;
        values.tables.args.clear();
        values.tables.links.clear();
        (values.detail, self.used) = (detail, 0);
        loop {
            let text = Text { bytes: &self.bytes[self.used..], offset: self.offset + self.used as u64 };
            let (used, end) = parse_events(text, &mut self.parser, &mut self.events);
            (self.used, self.end) = (self.used + used, end);
            if !matches!(self.end, End::Failed(_)) || !self.mend_event() {
                break;
            }
        }
        self.is_utf8 = simdutf8::basic::from_utf8(&self.bytes[..self.used]).is_ok();
    }

    /// Reads the event at which parsing failed, if all that is wrong with it is a string that was not escaped.
    #[cold]
    fn mend_event(&mut self) -> bool {
        let offset = self.offset + self.used as u64;
        match mend(&self.bytes[self.used..]) {
            Ok(mended) => {
                let (used, _) = parse_events(Text { bytes: &mended.json, offset }, &mut self.parser, &mut self.events);
                if used == mended.json.len() {
                    self.used += mended.length;
                    self.mended.push((offset, mended));
                    return true;
                }
            }
            Err(Unmendable::Short) if !self.is_last => self.end = End::OutOfBytes,
            Err(_) => {}
        }
        false
    }

    fn report_flaws(&self, trace: &mut Trace) {
        for (origin, mended) in &self.mended {
            let (offset, shown) = (origin + mended.text_at as u64, mended.text.chars().take(SHOWN_CHARS));
            let shown: String =
                shown.map(|character| if character.is_control() { '\u{fffd}' } else { character }).collect();
            let note =
                format!("the text `{shown}` at byte {} holds {} that is not escaped", number(offset), mended.culprit());
            trace.report(&UNESCAPED, || Evidence::bytes(offset, mended.text.len() as u64, note));
        }
        if self.is_utf8 {
            return;
        }
        for (index, event) in self.events.iter().enumerate() {
            let end = self.events.get(index + 1).map_or(self.used, |next| (next.origin - self.offset) as usize);
            if let Err(error) = str::from_utf8(&self.bytes[(event.origin - self.offset) as usize..end]) {
                let offset = event.origin + error.valid_up_to() as u64;
                trace.report(&NOT_UTF8, || {
                    Evidence::bytes(offset, 1, format!("the text at byte {} is not UTF-8", number(offset)))
                });
            }
        }
    }
}

/// Gives how many bytes the whole events at the start of `text` take, and what follows them.
fn parse_events(text: Text<'_>, parser: &mut Parser, events: &mut Vec<Event>) -> (usize, End) {
    let mut json = text.reader_at(text.offset);
    // An event that failed may have left arguments, which the next must not inherit.
    parser.values.tables.args.drop_untaken();
    loop {
        // Like Perfetto, this takes a comma after the last event, and a missing one.
        let window = json.window();
        window.consume(window.bytes().iter().take_while(|&&byte| byte == b',' || byte.is_ascii_whitespace()).count());
        let used = (json.offset() - text.offset) as usize;
        match json.window().bytes() {
            [] => break (used, End::OutOfBytes),
            [b']', ..] => break (used, End::Bracket),
            _ => match parser.event(text, &mut json, events) {
                Ok(()) => {}
                Err(error) if error.is_cut() => break (used, End::OutOfBytes),
                Err(error) => break (used, End::Failed(error)),
            },
        }
    }
}

fn guess_last_start(bytes: &[u8]) -> Option<usize> {
    let follows_an_object = |&at: &usize| {
        bytes[..at].trim_ascii_end().strip_suffix(b",").is_some_and(|before| before.trim_ascii_end().ends_with(b"}"))
    };
    memchr::memrchr_iter(b'{', bytes).find(follows_an_object)
}
