//! The engine's one streaming JSON reader: a pull parser over a bounded window.
//!
//! Beyond RFC 8259 it accepts what profilers write: `NaN`, `Infinity`, and strings that are not UTF-8.
//!
//! ```
//! use tracevet_analyzer::io::{json::Reader, window::Window};
//!
//! let mut json = Reader::new(Window::new(&br#"{"note": [1, 2], "ids": [7, 18446744073709551615]}"#[..]));
//! let mut ids = Vec::new();
//! json.begin_object()?;
//! while let Some(key) = json.next_key()? {
//!     if key != b"ids" {
//!         json.skip()?;
//!         continue;
//!     }
//!     json.begin_array()?;
//!     while json.next_element()? {
//!         ids.extend(json.number()?.as_u64());
//!     }
//! }
//! json.finish()?;
//! assert_eq!(ids, [7, u64::MAX]);
//! # Ok::<(), tracevet_analyzer::io::json::Error>(())
//! ```

mod error;
pub(crate) mod shape;
mod token;

use std::ops::Range;

pub use error::{Error, Problem};
pub use token::Number;
use token::Stop;
pub(crate) use token::leading_digits;

use super::window::Window;

pub type Result<T> = std::result::Result<T, Error>;

/// How deeply arrays and objects may nest.
pub const MAX_DEPTH: u32 = 1024;
/// How long one string or number may be.
pub const MAX_TOKEN_BYTES: usize = 128 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Null,
    Bool,
    Number,
    String,
    Array,
    Object,
}

/// Whether a file's head holds a whole value, or is valid for all of its [`super::HEAD_BYTES`].
pub fn begins_soundly(head: &[u8]) -> bool {
    Reader::new(Window::on(head, 0)).skip().err().is_none_or(|error| error.is_cut() && head.len() == super::HEAD_BYTES)
}

/// After an `Err`, only [`Self::offset`] is meaningful.
pub struct Reader<'a> {
    window: Window<'a>,
    depth: u32,
    /// The innermost array or object has had no member yet, so no comma is due.
    fresh: bool,
    /// The last string that had escapes.
    unescaped: Vec<u8>,
}

impl<'a> Reader<'a> {
    pub fn new(window: Window<'a>) -> Self {
        Self { window, depth: 0, fresh: false, unescaped: Vec::new() }
    }

    /// Of the next unread byte: after [`Self::peek`] or [`Self::next_element`], a value's first.
    #[inline]
    pub fn offset(&self) -> u64 {
        self.window.offset()
    }

    /// For a caller that reads a whole value by other means.
    pub fn window(&mut self) -> &mut Window<'a> {
        &mut self.window
    }

    /// An error at the current offset, for a value that is valid JSON but not what the format has here.
    #[cold]
    pub fn expected(&self, what: &'static str) -> Error {
        Error::new(self.offset(), Problem::Expected(what))
    }

    /// The kind of the next value, which stays unread.
    #[inline(always)]
    pub fn peek(&mut self) -> Result<Kind> {
        Ok(match self.next_byte()? {
            b'0'..=b'9' | b'-' | b'N' | b'I' => Kind::Number,
            b'"' => Kind::String,
            b'{' => Kind::Object,
            b'[' => Kind::Array,
            b't' | b'f' => Kind::Bool,
            b'n' => Kind::Null,
            _ => return Err(self.expected("a value")),
        })
    }

    /// Follow it with [`Self::next_key`] until that gives `None`.
    #[inline(always)]
    pub fn begin_object(&mut self) -> Result<()> {
        self.open(b'{', "an object")
    }

    /// Follow it with [`Self::next_element`] until that gives `false`.
    #[inline]
    pub fn begin_array(&mut self) -> Result<()> {
        self.open(b'[', "an array")
    }

    /// The next key, whose value must then be read or skipped; `None` closes the object.
    #[inline(always)]
    pub fn next_key(&mut self) -> Result<Option<&[u8]>> {
        if !self.next_member(b'}', "`,` or `}`")? {
            return Ok(None);
        }
        if self.next_byte()? != b'"' {
            return Err(self.expected("a key"));
        }
        let (length, (text, escaped)) = self.token(token::key)?;
        self.take_text(length, text, escaped).map(Some)
    }

    /// A shortcut to [`Self::next_key`] for a key that is likely: reads it if the next bytes are
    /// exactly `spelling`, which is `,"key":`. `false` says nothing about the next key.
    #[inline(always)]
    pub fn eat_key(&mut self, spelling: &[u8]) -> bool {
        let spelling = spelling.get(usize::from(self.fresh)..).unwrap_or_default();
        let found = token::starts_with(self.window.bytes(), spelling);
        if found {
            self.window.consume(spelling.len());
            self.fresh = false;
        }
        found
    }

    /// Whether another element follows, which must then be read or skipped; `false` closes the array.
    #[inline]
    pub fn next_element(&mut self) -> Result<bool> {
        Ok(self.next_member(b']', "`,` or `]`")? && self.next_byte().map(|_| true)?)
    }

    /// Unescaped, but not checked for UTF-8.
    #[inline(always)]
    pub fn string(&mut self) -> Result<&[u8]> {
        if self.next_byte()? != b'"' {
            return Err(self.expected("a string"));
        }
        let (length, escaped) = self.token(token::string)?;
        self.take_text(length, 0..length, escaped)
    }

    #[inline(always)]
    pub fn number(&mut self) -> Result<Number> {
        self.next_byte()?;
        let (length, number) = match token::plain_integer(self.window.bytes()) {
            Some(integer) => integer,
            None => self.token(token::number)?,
        };
        self.window.consume(length);
        Ok(number)
    }

    /// The number as it was written, for decimals that a float would round.
    #[inline]
    pub fn number_text(&mut self) -> Result<&[u8]> {
        self.next_byte()?;
        let length = match token::plain_integer(self.window.bytes()) {
            Some((length, _)) => length,
            None => self.token(token::number_extent)?.0,
        };
        Ok(self.window.take(length))
    }

    pub fn bool(&mut self) -> Result<bool> {
        let value = self.next_byte()? == b't';
        self.word(if value { "true" } else { "false" }).map(|()| value)
    }

    /// Passes over one value of any kind and size, and checks its syntax.
    pub fn skip(&mut self) -> Result<()> {
        match self.peek()? {
            Kind::Null => self.word("null")?,
            Kind::Bool => _ = self.bool()?,
            Kind::Number => _ = self.number_text()?,
            Kind::String => _ = self.string()?,
            Kind::Array => {
                self.begin_array()?;
                while self.next_element()? {
                    self.skip()?;
                }
            }
            Kind::Object => {
                self.begin_object()?;
                while self.next_key()?.is_some() {
                    self.skip()?;
                }
            }
        }
        Ok(())
    }

    /// Whether only white space is left.
    pub fn at_end(&mut self) -> Result<bool> {
        loop {
            let space = self.window.bytes().iter().take_while(|byte| token::is_space(**byte)).count();
            self.window.consume(space);
            if !self.window.bytes().is_empty() {
                return Ok(false);
            }
            if !self.refill()? {
                return Ok(true);
            }
        }
    }

    /// Refuses anything after the document.
    pub fn finish(&mut self) -> Result<()> {
        if self.at_end()? { Ok(()) } else { Err(self.expected("the end of the file")) }
    }

    /// Passes over white space, and shows the byte after it.
    #[inline(always)]
    fn next_byte(&mut self) -> Result<u8> {
        match *self.window.bytes() {
            [byte @ b'!'..=b'~', ..] => Ok(byte),
            [b' ', byte @ b'!'..=b'~', ..] => {
                self.window.consume(1);
                Ok(byte)
            }
            _ => self.next_byte_after_space(),
        }
    }

    #[inline(never)]
    fn next_byte_after_space(&mut self) -> Result<u8> {
        self.at_end()?;
        self.window.bytes().first().copied().ok_or_else(|| self.cut())
    }

    #[inline(always)]
    fn open(&mut self, bracket: u8, what: &'static str) -> Result<()> {
        if self.next_byte()? != bracket {
            return Err(self.expected(what));
        }
        if self.depth == MAX_DEPTH {
            return Err(Error::new(self.offset(), Problem::TooDeep));
        }
        self.window.consume(1);
        self.depth += 1;
        self.fresh = true;
        Ok(())
    }

    #[inline(always)]
    fn next_member(&mut self, closing: u8, what: &'static str) -> Result<bool> {
        let byte = self.next_byte()?;
        let fresh = std::mem::take(&mut self.fresh);
        if byte == closing {
            self.window.consume(1);
            self.depth = self.depth.saturating_sub(1);
            return Ok(false);
        }
        if !fresh {
            if byte != b',' {
                return Err(self.expected(what));
            }
            self.window.consume(1);
        }
        Ok(true)
    }

    fn word(&mut self, word: &'static str) -> Result<()> {
        let (length, ()) = self.token(|bytes| token::word(bytes, word))?;
        self.window.consume(length);
        Ok(())
    }

    /// Scans the next token, with as much of the stream as it takes. The token stays unread.
    #[inline(always)]
    fn token<T>(&mut self, scan: impl Fn(&[u8]) -> token::Scanned<T>) -> Result<(usize, T)> {
        match scan(self.window.bytes()) {
            Ok(token) => Ok(token),
            Err(_) => self.token_across_refills(&scan),
        }
    }

    #[cold]
    fn token_across_refills<T>(&mut self, scan: &dyn Fn(&[u8]) -> token::Scanned<T>) -> Result<(usize, T)> {
        loop {
            match scan(self.window.bytes()) {
                Ok(token) => return Ok(token),
                Err(Stop::Expected { at, what }) => {
                    return Err(Error::new(self.offset() + at as u64, Problem::Expected(what)));
                }
                Err(Stop::Short) if self.window.bytes().len() > MAX_TOKEN_BYTES => {
                    return Err(Error::new(self.offset(), Problem::TooLong));
                }
                Err(Stop::Short) if self.refill()? => {}
                Err(Stop::Short) => return Err(self.cut()),
            }
        }
    }

    /// Reads a token of `length` bytes, and gives the string that stands in quotes at `quoted`.
    #[inline(always)]
    fn take_text(&mut self, length: usize, quoted: Range<usize>, escaped: bool) -> Result<&[u8]> {
        let offset = self.offset();
        let token = self.window.take(length);
        if !escaped {
            return Ok(&token[quoted.start + 1..quoted.end - 1]);
        }
        token::unescape(&token[quoted], &mut self.unescaped)
            .map_err(|_| Error::new(offset, Problem::Expected("a string with valid escapes")))?;
        Ok(&self.unescaped)
    }

    /// Doubles what is held, so that scanning a long token again and again stays linear.
    fn refill(&mut self) -> Result<bool> {
        let held = self.window.bytes().len();
        self.window.fill((2 * held).max(1));
        if self.window.bytes().len() > held {
            return Ok(true);
        }
        match self.window.take_error() {
            None => Ok(false),
            Some(error) if error.kind() == std::io::ErrorKind::UnexpectedEof => Err(self.cut()),
            Some(error) => Err(Error::new(self.end_of_window(), Problem::Unreadable(error))),
        }
    }

    fn cut(&self) -> Error {
        Error::new(self.end_of_window(), Problem::Cut)
    }

    fn end_of_window(&self) -> u64 {
        self.offset() + self.window.bytes().len() as u64
    }
}
