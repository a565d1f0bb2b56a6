//! An event, and how each of its values is read. Its ids refer to the tables of the parser, not to the trace's.

use std::io::Write;

use super::gpu;
use super::time::{nanoseconds, plain_nanoseconds};
use crate::formats::Detail;
use crate::io::json::{Kind, Number, Reader, Result};
use crate::model::{ArgSpan, ArgValue, Args, Label, LabelId, Labels, MAX_KEY_BYTES, Ns, StrId, Strings};

/// A pid, a tid or an id, each of which may be a number or a name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Key {
    Number(i64),
    Text(StrId),
}

impl Key {
    /// Ids of texts depend on whether arguments were read, and the order of tracks must not.
    pub fn order(self, strings: &Strings) -> (Option<&str>, i64) {
        match self {
            Self::Number(number) => (None, number),
            Self::Text(text) => (Some(strings.get(text)), 0),
        }
    }
}

#[derive(Clone, Copy)]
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
    /// Its row of [`Tables::links`], since most events have none.
    pub links: Option<u32>,
    /// It has a `dur`, which is not a time.
    pub has_bad_dur: bool,
    /// Known only of counters and metadata. They may be empty.
    pub has_args: bool,
}

/// An event that is being read.
#[derive(Clone, Copy, Default)]
pub struct Fields {
    pub phase: Option<u8>,
    pub ts: Option<Ns>,
    pub dur: Option<Ns>,
    pub pid: Option<Key>,
    pub tid: Option<Key>,
    pub label: Label,
    pub links: Option<Links>,
    pub has_bad_dur: bool,
    /// It has `args`, and all of them are read.
    pub has_args: bool,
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
    pub links: Vec<Links>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Field {
    Phase,
    Ts,
    Dur,
    Pid,
    Tid,
    Name,
    Category,
    Args,
    Id,
    ScopedId,
    Scope,
    BindingPoint,
    BindId,
    FlowIn,
    FlowOut,
    Other,
}

impl Field {
    pub fn named(key: &[u8]) -> Self {
        match key {
            b"ph" => Self::Phase,
            b"ts" => Self::Ts,
            b"dur" => Self::Dur,
            b"pid" => Self::Pid,
            b"tid" => Self::Tid,
            b"name" => Self::Name,
            b"cat" => Self::Category,
            b"args" => Self::Args,
            b"id" => Self::Id,
            b"id2" => Self::ScopedId,
            b"s" => Self::Scope,
            b"bp" => Self::BindingPoint,
            b"bind_id" => Self::BindId,
            b"flow_in" => Self::FlowIn,
            b"flow_out" => Self::FlowOut,
            _ => Self::Other,
        }
    }
}

/// Reads values into `tables`.
#[derive(Default)]
pub struct Values {
    pub tables: Tables,
    pub detail: Detail,
    /// The key of the argument that is being read.
    path: Vec<u8>,
}

impl Values {
    /// Reads any field but `args`.
    #[inline(always)]
    pub fn field(&mut self, json: &mut Reader<'_>, field: Field, fields: &mut Fields) -> Result<()> {
        match field {
            Field::Phase => fields.phase = letter(json)?,
            Field::Ts => fields.ts = time(json)?,
            Field::Dur => {
                fields.dur = time(json)?;
                fields.has_bad_dur = fields.dur.is_none();
            }
            Field::Pid => fields.pid = self.number_or_name(json)?,
            Field::Tid => fields.tid = self.number_or_name(json)?,
            Field::Name => fields.label.name = self.text(json)?,
            Field::Category => fields.label.category = self.text(json)?,
            Field::Args | Field::Other if json.peek()? == Kind::Number => _ = json.number_text()?,
            Field::Args | Field::Other => json.skip()?,
            _ => self.link(json, field, fields.links.get_or_insert_default())?,
        }
        Ok(())
    }

    /// The event has the arguments that were read since the last.
    #[inline(always)]
    pub fn finish(&mut self, fields: &Fields, origin: u64) -> Event {
        let Fields { phase, ts, dur, pid, tid, has_bad_dur, has_args, .. } = *fields;
        let links = fields.links.map(|links| {
            self.tables.links.push(links);
            self.tables.links.len() as u32 - 1
        });
        let (label, args) = (self.tables.labels.intern(fields.label), self.tables.args.take_span());
        Event { origin, phase, ts, dur, pid, tid, label, args, links, has_bad_dur, has_args }
    }

    #[inline(always)]
    fn link(&mut self, json: &mut Reader<'_>, field: Field, links: &mut Links) -> Result<()> {
        match field {
            Field::Id => links.id = self.id(json)?,
            Field::ScopedId => self.scoped_id(json, links)?,
            Field::Scope => links.scope = letter(json)?,
            Field::BindingPoint => links.binds_to_enclosing = letter(json)? == Some(b'e'),
            Field::BindId => links.bind_id = self.id(json)?,
            Field::FlowIn => links.flow_in = is_true(json)?,
            Field::FlowOut => links.flow_out = is_true(json)?,
            _ => json.skip()?,
        }
        Ok(())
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

    #[inline(always)]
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
        (links.id, links.is_local) = (None, false);
        if json.peek()? != Kind::Object {
            return json.skip();
        }
        json.for_each_key(|json, scope| self.id(json).map(|id| (links.id, links.is_local) = (id, scope == "local")))
    }

    /// Otherwise only those that the model needs are read.
    #[inline]
    pub fn wants_all_args(&self, fields: &Fields) -> bool {
        let [category, name] = fields.label.texts(&self.tables.strings);
        // Metadata and counters are their arguments.
        self.detail == Detail::Args
            || matches!(fields.phase, None | Some(b'M' | b'C'))
            || gpu::needs_all_arguments(category, name)
    }

    /// The key under which a member of `args` is kept, or `args` itself if it is no object.
    pub fn argument_key(&mut self, member: Option<&[u8]>) -> StrId {
        self.path.clear();
        self.path.extend(b"args");
        member.into_iter().for_each(|key| self.enter(key));
        self.key()
    }

    #[inline(always)]
    pub fn argument(&mut self, json: &mut Reader<'_>, key: StrId) -> Result<()> {
        if !matches!(json.peek()?, Kind::Object | Kind::Array) {
            return self.scalar(json, key);
        }
        self.path.clear();
        self.path.extend(self.tables.strings.get(key).as_bytes());
        self.flatten(json)
    }

    fn enter(&mut self, key: &[u8]) {
        self.path.push(b'.');
        self.path.extend(&key[..key.len().min(MAX_KEY_BYTES)]);
    }

    fn key(&mut self) -> StrId {
        self.tables.strings.intern(&self.path[..self.path.len().min(MAX_KEY_BYTES)])
    }

    /// Flattens a value into rows keyed as in Perfetto: `args.sizes[0].bytes`.
    fn flatten(&mut self, json: &mut Reader<'_>) -> Result<()> {
        let length = self.path.len();
        match json.peek()? {
            Kind::Object => {
                json.begin_object()?;
                while let Some(key) = json.next_key()? {
                    self.enter(key);
                    self.flatten(json)?;
                    self.path.truncate(length);
                }
                Ok(())
            }
            Kind::Array => {
                let mut index = 0;
                json.for_each_element(|json| {
                    // Writing to memory cannot fail.
                    let _ = write!(self.path, "[{index}]");
                    index += 1;
                    self.flatten(json).map(|()| self.path.truncate(length))
                })
            }
            _ => {
                let key = self.key();
                self.scalar(json, key)
            }
        }
    }

    #[inline(always)]
    fn scalar(&mut self, json: &mut Reader<'_>, key: StrId) -> Result<()> {
        let value = match json.peek()? {
            Kind::Bool => ArgValue::Bool(json.bool()?),
            Kind::String => ArgValue::Text(json.interned(&mut self.tables.strings)?),
            Kind::Number => match json.number()? {
                Number::Int(value) => ArgValue::Int(value),
                Number::Uint(value) => ArgValue::Uint(value),
                Number::Real(value) => ArgValue::Real(value),
            },
            _ => return json.skip(),
        };
        self.tables.args.push(key, value);
        Ok(())
    }
}

#[inline(always)]
fn letter(json: &mut Reader<'_>) -> Result<Option<u8>> {
    if let [b'"', letter @ (b'A'..=b'Z' | b'a'..=b'z'), b'"', ..] = *json.window().bytes() {
        json.window().consume(3);
        return Ok(Some(letter));
    }
    if json.peek()? == Kind::String { Ok(json.string()?.first().copied()) } else { json.skip().map(|()| None) }
}

fn is_true(json: &mut Reader<'_>) -> Result<bool> {
    if json.peek()? == Kind::Bool { json.bool() } else { json.skip().map(|()| false) }
}

#[inline(always)]
fn time(json: &mut Reader<'_>) -> Result<Option<Ns>> {
    if let Some((length, time)) = plain_nanoseconds(json.window().bytes()) {
        json.window().consume(length);
        return Ok(Some(time));
    }
    match json.peek()? {
        Kind::Number => json.number_text().map(nanoseconds),
        Kind::String => json.string().map(nanoseconds),
        _ => json.skip().map(|()| None),
    }
}
