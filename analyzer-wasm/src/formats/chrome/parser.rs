//! Parses events. Most have the keys of an earlier one and differ from it in a few values, so only those are read:
//! comparing bytes is several times as fast as parsing them.

use std::hash::{BuildHasher, Hasher};
use std::ops::Range;

use foldhash::fast::FixedState;
use hashbrown::HashMap;
use wide::u8x16;

use super::event::{Event, Field, Fields, Tables, Values};
use super::gpu;
use crate::formats::Detail;
use crate::io::json::{Kind, Reader, Result};
use crate::io::window::Window;
use crate::model::{ArgSpan, StrId};

/// Some bytes of a file, and the offset of the first.
#[derive(Clone, Copy)]
pub struct Text<'a> {
    pub bytes: &'a [u8],
    pub offset: u64,
}

impl<'a> Text<'a> {
    #[inline]
    fn from(self, offset: u64) -> &'a [u8] {
        &self.bytes[(offset - self.offset) as usize..]
    }

    pub fn reader_at(self, offset: u64) -> Reader<'a> {
        Reader::new(Window::on(self.from(offset), offset))
    }
}

/// An event that was parsed in full.
#[derive(Default)]
struct Template<'a> {
    /// The event, and all that follows it.
    bytes: &'a [u8],
    length: usize,
    holes: Vec<Hole>,
    fields: Fields,
    args: ArgSpan,
    /// Whether `fields` asked for all its arguments, or would have if it had any.
    wants_all_args: bool,
    /// The templates that fitted the event after one like this, the latest first.
    followers: [usize; 2],
}

/// A value of a template, which a later event may spell in another way.
struct Hole {
    bytes: Range<usize>,
    meaning: Meaning,
}

enum Meaning {
    Field(Field),
    Argument { key: StrId, rows: Range<usize> },
}

pub struct Parser<'a> {
    pub values: Values,
    text: Text<'a>,
    /// The first is empty, and fits nothing.
    templates: Vec<Template<'a>>,
    /// By a hash of all that is not in their holes.
    by_outline: HashMap<u64, usize>,
    last: usize,
    holes: Vec<Hole>,
}

impl<'a> Parser<'a> {
    pub fn new(text: Text<'a>, detail: Detail, tables: Tables) -> Self {
        let (values, templates) = (Values::new(tables, detail), vec![Template::default()]);
        Self { values, text, templates, by_outline: HashMap::new(), last: 0, holes: Vec::new() }
    }

    /// Adds nothing for `{}`, with which writers pad the list.
    #[inline(always)]
    pub fn event(&mut self, json: &mut Reader<'a>, events: &mut Vec<Event>) -> Result<()> {
        let origin = json.offset();
        for candidate in self.templates[self.last].followers.into_iter().filter(|&candidate| candidate != 0) {
            let template = &self.templates[candidate];
            let mut fields = template.fields;
            if template.fill(json, &mut self.values, &mut fields).is_some() {
                events.push(self.values.finish(&fields, origin));
                self.follow_with(candidate);
                return Ok(());
            }
            *json = self.text.reader_at(origin);
            self.values.tables.args.drop_untaken();
        }
        self.parse_in_full(json, events)
    }

    #[inline(always)]
    fn follow_with(&mut self, next: usize) {
        let followers = &mut self.templates[std::mem::replace(&mut self.last, next)].followers;
        if followers[0] != next {
            *followers = [next, followers[0]];
        }
    }

    #[inline(never)]
    fn parse_in_full(&mut self, json: &mut Reader<'a>, events: &mut Vec<Event>) -> Result<()> {
        let (origin, mut fields) = (json.offset(), Fields::default());
        let (mut seen, mut is_regular, mut wants_all_args) = (0u32, true, None);
        self.holes.clear();
        json.begin_object()?;
        while let Some(field) = json.next_key()?.map(Field::named) {
            // Of two values for one thing the later counts, even where only the earlier changes.
            let bit = 1 << if field == Field::ScopedId { Field::Id } else { field } as u32;
            is_regular &= field == Field::Other || seen & bit == 0;
            seen |= bit;
            if field == Field::Args {
                let wants_all = *wants_all_args.insert(self.values.wants_all_args(&fields));
                fields.has_args |= wants_all;
                self.arguments(json, origin, wants_all)?;
            } else {
                self.hole(json, origin, |values, json| {
                    values.field(json, field, &mut fields).map(|()| Meaning::Field(field))
                })?;
            }
        }
        if seen == 0 {
            return Ok(());
        }
        let event = *events.push_mut(self.values.finish(&fields, origin));
        if is_regular {
            let (bytes, length) = (self.text.from(origin), (json.offset() - origin) as usize);
            let wants_all_args = wants_all_args.unwrap_or(true);
            self.keep(Template { bytes, length, fields, args: event.args, wants_all_args, ..Template::default() });
        }
        Ok(())
    }

    fn arguments(&mut self, json: &mut Reader<'a>, origin: u64, wants_all: bool) -> Result<()> {
        let argument = |key| {
            move |values: &mut Values, json: &mut Reader<'a>| {
                let first = values.tables.args.row_count();
                values.argument(json, key)?;
                Ok(Meaning::Argument { key, rows: first..values.tables.args.row_count() })
            }
        };
        if json.peek()? != Kind::Object {
            // This is no hole, since an object in its place would be read in another way.
            let key = self.values.argument_key(None);
            return self.values.argument(json, key);
        }
        json.begin_object()?;
        while let Some(member) = json.next_key()? {
            if wants_all || gpu::is_wanted(member) {
                let key = self.values.argument_key(Some(member));
                self.hole(json, origin, argument(key))?;
            } else {
                self.hole(json, origin, |_, json| json.skip().map(|()| Meaning::Field(Field::Other)))?;
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn hole(
        &mut self,
        json: &mut Reader<'a>,
        origin: u64,
        read: impl FnOnce(&mut Values, &mut Reader<'a>) -> Result<Meaning>,
    ) -> Result<()> {
        json.peek()?;
        let start = (json.offset() - origin) as usize;
        let meaning = read(&mut self.values, json)?;
        self.holes.push(Hole { bytes: start..(json.offset() - origin) as usize, meaning });
        Ok(())
    }

    /// It replaces any earlier template with the same keys.
    fn keep(&mut self, mut template: Template<'a>) {
        let (mut outline, mut at) = (FixedState::default().build_hasher(), 0);
        for hole in &self.holes {
            outline.write(&template.bytes[std::mem::replace(&mut at, hole.bytes.end)..hole.bytes.start]);
        }
        outline.write_u8(template.wants_all_args.into());
        let row = *self.by_outline.entry(outline.finish()).or_insert_with(|| {
            self.templates.push(Template::default());
            self.templates.len() - 1
        });
        let earlier = &mut self.templates[row];
        template.followers = earlier.followers;
        template.holes = std::mem::replace(&mut self.holes, std::mem::take(&mut earlier.holes));
        *earlier = template;
        self.follow_with(row);
    }
}

impl Template<'_> {
    /// Reads the next event into `fields`, which are the template's. `None` if it differs outside the holes.
    #[inline(always)]
    fn fill(&self, json: &mut Reader<'_>, values: &mut Values, fields: &mut Fields) -> Option<()> {
        let (mut at, mut holes, mut rows) = (0, self.holes.iter(), self.args.rows());
        loop {
            let differs_at = at + common_length(&self.bytes[at..], json.window().bytes(), self.length - at);
            if differs_at >= self.length {
                break;
            }
            // A difference just after a value may be more of it, as in `12` and `123`.
            let hole = holes.find(|hole| hole.bytes.end >= differs_at).filter(|hole| hole.bytes.start <= differs_at)?;
            json.window().consume(hole.bytes.start - std::mem::replace(&mut at, hole.bytes.end));
            match &hole.meaning {
                &Meaning::Field(field) => values.field(json, field, fields).ok()?,
                Meaning::Argument { key, rows: own } => {
                    values.tables.args.repeat(std::mem::replace(&mut rows.start, own.end)..own.start);
                    values.argument(json, *key).ok()?;
                }
            }
        }
        json.window().consume(self.length - at);
        values.tables.args.repeat(rows);
        let is_alike = (fields.phase, fields.label) == (self.fields.phase, self.fields.label);
        (is_alike || self.wants_all_args || !values.wants_all_args(fields)).then_some(())
    }
}

/// How many bytes `a` and `b` have in common at their start. Past `enough` it may stop counting.
#[inline(always)]
fn common_length(a: &[u8], b: &[u8], enough: usize) -> usize {
    let mut length = 0;
    for (a, b) in a.as_chunks::<16>().0.iter().zip(b.as_chunks::<16>().0) {
        let same = u8x16::from_array(*a).simd_eq(u8x16::from_array(*b)).to_bitmask() as u16;
        if same != u16::MAX || length >= enough {
            return length + same.trailing_ones() as usize;
        }
        length += 16;
    }
    length + a[length..].iter().zip(&b[length..]).take_while(|(a, b)| a == b).count()
}
