//! Parses events: against a template where one fits, and else in full.

use super::event::{Event, Field, Fields, Values};
use super::gpu;
use super::guesses::Guesses;
use super::template::{Hole, Meaning, Signature, Template};
use crate::io::json::{Kind, Reader, Result};
use crate::io::window::Window;

/// A longer event is not worth a template.
const MAX_TEMPLATE_BYTES: usize = 64 * 1024;

/// Some bytes of a file, and the offset of the first.
#[derive(Clone, Copy)]
pub struct Text<'a> {
    pub bytes: &'a [u8],
    pub offset: u64,
}

impl<'a> Text<'a> {
    #[inline]
    pub fn between(self, start: u64, end: u64) -> &'a [u8] {
        &self.bytes[(start - self.offset) as usize..(end - self.offset) as usize]
    }

    pub fn reader_at(self, offset: u64) -> Reader<'a> {
        Reader::new(Window::on(&self.bytes[(offset - self.offset) as usize..], offset))
    }
}

/// It outlives a piece of the file, since what it learns from one serves the next.
#[derive(Default)]
pub struct Parser {
    pub values: Values,
    guesses: Guesses,
    holes: Vec<Hole>,
}

impl Parser {
    /// Adds nothing for `{}`, with which writers pad the list. `json` reads `text`.
    #[inline(always)]
    pub fn event<'a>(&mut self, text: Text<'a>, json: &mut Reader<'a>, events: &mut Vec<Event>) -> Result<()> {
        let origin = json.offset();
        for guess in self.guesses.for_next_event() {
            let Some(guess) = guess else { continue };
            let template = self.guesses.get(guess);
            let mut fields = template.fields;
            let signature = template.fill((text, json), &mut self.values, &mut fields);
            if let Some(like) = signature.and_then(|signature| self.guesses.stand_in(signature, guess)) {
                events.push(self.values.finish(&fields, origin));
                self.guesses.follow_with(like);
                return Ok(());
            }
            *json = text.reader_at(origin);
            self.values.tables.args.drop_untaken();
            // It fitted, but is worth a template of its own.
            if signature.is_some() {
                break;
            }
        }
        self.parse_in_full(&mut Place { text, json, origin, first_row: self.values.tables.args.row_count() }, events)
    }

    #[inline(never)]
    fn parse_in_full(&mut self, place: &mut Place<'_, '_>, events: &mut Vec<Event>) -> Result<()> {
        let (mut fields, mut seen, mut is_regular, mut wants_all_args) = (Fields::default(), 0u32, true, None);
        self.holes.clear();
        place.json.begin_object()?;
        while let Some(field) = place.json.next_key()?.map(Field::named) {
            // Of two values for one thing the later counts, even where only the earlier changes.
            let bit = 1 << if field == Field::ScopedId { Field::Id } else { field } as u32;
            is_regular &= field == Field::Other || seen & bit == 0;
            seen |= bit;
            if field == Field::Args {
                let wants_all = *wants_all_args.insert(self.values.wants_all_args(&fields));
                fields.has_args |= wants_all;
                self.arguments(place, wants_all)?;
            } else {
                self.hole(place, |values, json| {
                    values.field(json, field, &mut fields).map(|()| Meaning::Field(field))
                })?;
            }
        }
        if seen == 0 {
            return Ok(());
        }
        let rows = events.push_mut(self.values.finish(&fields, place.origin)).args.rows();
        let (bytes, wants_all) =
            (place.text.between(place.origin, place.json.offset()), wants_all_args.unwrap_or(true));
        if is_regular && bytes.len() <= MAX_TEMPLATE_BYTES {
            let signature = Signature::of(bytes, &self.holes, wants_all);
            let id = self.guesses.find(signature).or_else(|| {
                let args = rows.map(|row| self.values.tables.args.row(row));
                let new = || Template::new(bytes, &self.holes, fields, args, signature, wants_all);
                self.guesses.can_afford_more().then(|| self.guesses.add(new()))
            });
            id.into_iter().for_each(|id| self.guesses.follow_with(id));
        }
        Ok(())
    }

    fn arguments(&mut self, place: &mut Place<'_, '_>, wants_all: bool) -> Result<()> {
        if place.json.peek()? != Kind::Object {
            // This is no hole, since an object in its place would be read in another way.
            let key = self.values.argument_key(None);
            return self.values.argument(place.json, key);
        }
        let first_row = place.first_row;
        let next_row = |values: &Values| (values.tables.args.row_count() - first_row) as u32;
        place.json.begin_object()?;
        while let Some(member) = place.json.next_key()? {
            if wants_all || gpu::is_wanted(member) {
                let key = self.values.argument_key(Some(member));
                self.hole(place, |values, json| {
                    let first = next_row(values);
                    values.argument(json, key).map(|()| Meaning::Argument { key, rows: first..next_row(values) })
                })?;
            } else {
                self.hole(place, |_, json| json.skip().map(|()| Meaning::Field(Field::Other)))?;
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn hole<'a>(
        &mut self,
        Place { text, json, origin, .. }: &mut Place<'_, 'a>,
        read: impl FnOnce(&mut Values, &mut Reader<'a>) -> Result<Meaning>,
    ) -> Result<()> {
        json.peek()?;
        let start = json.offset();
        let meaning = read(&mut self.values, json)?;
        self.holes.push(Hole::new((start - *origin) as usize, text.between(start, json.offset()), meaning));
        Ok(())
    }
}

/// Where the event is that is being parsed in full.
struct Place<'r, 'a> {
    text: Text<'a>,
    json: &'r mut Reader<'a>,
    origin: u64,
    /// Of its arguments.
    first_row: usize,
}
