//! Parses one event. Its ids refer to the tables of the parser, not to the trace's.

use std::io::Write;

use super::time::nanoseconds;
use crate::formats::Detail;
use crate::formats::json::{Kind, Number, Reader, Result};
use crate::model::{ArgSpan, ArgValue, Args, Label, LabelId, Labels, Ns, StrId, Strings};

/// Longer keys of arguments are cut, so that a long key above many values stays cheap.
const MAX_KEY_BYTES: usize = 1024;

/// A pid, a tid or an id, each of which may be a number or a name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Key {
    Number(i64),
    Text(StrId),
}

impl Key {
    /// Ids of texts depend on whether arguments were read, and the order of tracks must not.
    pub fn order(self, strings: &Strings) -> (&str, i64) {
        match self {
            Self::Number(number) => ("", number),
            Self::Text(text) => (strings.get(text), i64::MAX),
        }
    }
}

pub struct Event {
    pub origin: u64,
    /// `ph`.
    pub phase: Option<u8>,
    pub ts: Option<Ns>,
    pub dur: Option<Ns>,
    pub pid: Option<Key>,
    pub tid: Option<Key>,
    pub label: LabelId,
    pub args: ArgSpan,
    /// Boxed, since most events have none of it.
    pub links: Option<Box<Links>>,
    /// Why it cannot be used, as the end of a sentence about it.
    pub problem: Option<&'static str>,
}

#[derive(Clone, Copy, Default)]
pub struct Links {
    pub id: Option<Key>,
    /// The id is unique only within the process.
    pub is_local: bool,
    /// An instant's `s`.
    pub scope: Option<u8>,
    pub binds_to_enclosing: bool,
    pub bind_id: Option<Key>,
    pub flow_in: bool,
    pub flow_out: bool,
}

#[derive(Default)]
pub struct Tables {
    pub strings: Strings,
    pub labels: Labels,
    pub args: Args,
}

pub struct Parser {
    pub tables: Tables,
    detail: Detail,
    /// The key of the argument that is being read.
    path: Vec<u8>,
}

impl Parser {
    pub fn new(detail: Detail) -> Self {
        Self { tables: Tables::default(), detail, path: b"args".to_vec() }
    }

    /// `None` for `{}`, with which writers pad the list.
    #[inline]
    pub fn event(&mut self, json: &mut Reader<'_>) -> Result<Option<Event>> {
        let origin = json.offset();
        let (mut phase, mut ts, mut dur, mut pid, mut tid, mut problem) = (None, None, None, None, None, None);
        let (mut label, mut links, mut is_empty) = (Label::default(), None::<Box<Links>>, true);
        json.begin_object()?;
        while let Some(key) = json.next_key()? {
            is_empty = false;
            match key {
                b"ph" => phase = letter(json)?,
                b"ts" => ts = time(json)?,
                b"dur" => {
                    dur = time(json)?;
                    problem = problem.or(dur.is_none().then_some("has a `dur` that is not a time"));
                }
                b"pid" => pid = self.number_or_name(json)?,
                b"tid" => tid = self.number_or_name(json)?,
                b"name" => label.name = self.text(json)?,
                b"cat" => label.category = self.text(json)?,
                // Metadata and counters are their arguments.
                b"args" if self.detail == Detail::Args || matches!(phase, None | Some(b'M' | b'C')) => {
                    self.args(json)?
                }
                b"id" => links.get_or_insert_default().id = self.id(json)?,
                b"id2" => self.scoped_id(json, links.get_or_insert_default())?,
                b"s" => links.get_or_insert_default().scope = letter(json)?,
                b"bp" => links.get_or_insert_default().binds_to_enclosing = letter(json)? == Some(b'e'),
                b"bind_id" => links.get_or_insert_default().bind_id = self.id(json)?,
                b"flow_in" => links.get_or_insert_default().flow_in = is_true(json)?,
                b"flow_out" => links.get_or_insert_default().flow_out = is_true(json)?,
                _ => json.skip()?,
            }
        }
        let (label, args) = (self.tables.labels.intern(label), self.tables.args.take_span());
        Ok((!is_empty).then_some(Event { origin, phase, ts, dur, pid, tid, label, args, links, problem }))
    }

    #[inline]
    fn text(&mut self, json: &mut Reader<'_>) -> Result<Option<StrId>> {
        let text = match json.peek()? {
            Kind::String => json.string()?,
            Kind::Number => json.number_text()?,
            _ => return json.skip().map(|()| None),
        };
        Ok((!text.is_empty()).then(|| self.tables.strings.intern(text)))
    }

    #[inline]
    fn id(&mut self, json: &mut Reader<'_>) -> Result<Option<Key>> {
        Ok(match json.peek()? {
            Kind::Number => Some(Key::Number(match json.number()? {
                Number::Int(value) => value,
                Number::Uint(value) => value as i64,
                Number::Real(value) => value as i64,
            })),
            Kind::String => Some(Key::Text(json.interned(&mut self.tables.strings)?)),
            _ => json.skip().map(|()| None)?,
        })
    }

    /// rocprof writes one process as `2` in its name's event and as `"2"` in the others.
    #[inline]
    fn number_or_name(&mut self, json: &mut Reader<'_>) -> Result<Option<Key>> {
        Ok(match self.id(json)? {
            Some(Key::Text(text)) => Some(self.tables.strings.get(text).parse().map_or(Key::Text(text), Key::Number)),
            other => other,
        })
    }

    fn scoped_id(&mut self, json: &mut Reader<'_>, links: &mut Links) -> Result<()> {
        if json.peek()? != Kind::Object {
            return json.skip();
        }
        json.for_each_key(|json, scope| self.id(json).map(|id| (links.id, links.is_local) = (id, scope == "local")))
    }

    /// Flattens a value into rows keyed as in Perfetto: `args.sizes[0].bytes`.
    fn args(&mut self, json: &mut Reader<'_>) -> Result<()> {
        let length = self.path.len();
        let value = match json.peek()? {
            Kind::Object => {
                json.begin_object()?;
                while let Some(key) = json.next_key()? {
                    self.path.push(b'.');
                    self.path.extend_from_slice(&key[..key.len().min(MAX_KEY_BYTES)]);
                    self.args(json)?;
                    self.path.truncate(length);
                }
                return Ok(());
            }
            Kind::Array => {
                let mut index = 0;
                return json.for_each_element(|json| {
                    // Writing to memory cannot fail.
                    let _ = write!(self.path, "[{index}]");
                    index += 1;
                    self.args(json).map(|()| self.path.truncate(length))
                });
            }
            Kind::Null => return json.skip(),
            Kind::Bool => ArgValue::Bool(json.bool()?),
            Kind::String => ArgValue::Text(json.interned(&mut self.tables.strings)?),
            Kind::Number => match json.number()? {
                Number::Int(value) => ArgValue::Int(value),
                Number::Uint(value) => ArgValue::Uint(value),
                Number::Real(value) => ArgValue::Real(value),
            },
        };
        let key = self.tables.strings.intern(&self.path[..length.min(MAX_KEY_BYTES)]);
        self.tables.args.push(key, value);
        Ok(())
    }
}

#[inline]
fn letter(json: &mut Reader<'_>) -> Result<Option<u8>> {
    if json.peek()? == Kind::String { Ok(json.string()?.first().copied()) } else { json.skip().map(|()| None) }
}

fn is_true(json: &mut Reader<'_>) -> Result<bool> {
    if json.peek()? == Kind::Bool { json.bool() } else { json.skip().map(|()| false) }
}

#[inline]
fn time(json: &mut Reader<'_>) -> Result<Option<Ns>> {
    match json.peek()? {
        Kind::Number => json.number_text().map(nanoseconds),
        Kind::String => json.string().map(nanoseconds),
        _ => json.skip().map(|()| None),
    }
}
