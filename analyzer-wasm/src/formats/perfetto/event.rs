//! Reads one `TrackEvent`, the hot message.

use super::clocks::Time;
use super::decoder::{Decoder, Undecoded};
use super::lanes::{DROPPED, Declaration, Event, Extra, Kind, LaneId, MAX_LABELS, Merging, Rest, Role, Slot};
use super::messages::CounterDescriptor;
use super::rules::{INVALID_EVENT, QUIRK};
use super::sequence::LateName;
use super::tracks::{INSTRUCTION_COUNT, THREAD_TIME};
use crate::formats::wire::{Fields, Malformed, Value, walk};
use crate::model::{ArgSpan, Label, LabelId, StrId};
use crate::verdict::Evidence;

const COUNTER: u64 = 4;
const MAX_EXTRA_COUNTERS: usize = 8;
/// The decoder interns the empty label first.
const NO_LABEL: LabelId = LabelId(0);

/// Buffers that are kept so that no event allocates.
#[derive(Default)]
pub struct Scratch {
    text: Vec<u8>,
    samples: Vec<(LaneId, f64)>,
}

#[derive(Clone, Copy, Default)]
enum Text<'a> {
    #[default]
    Absent,
    Interned(u64),
    Inline(&'a [u8]),
    /// Several categories, which need a second look at the message.
    Several,
}

/// What nearly every event has. The flags say which rarer fields to come back for.
#[derive(Default)]
struct Summary<'a> {
    kind: u64,
    track: Option<u64>,
    name: Text<'a>,
    category: Text<'a>,
    value: Option<f64>,
    has_annotations: bool,
    has_extra_counters: bool,
}

impl Decoder {
    #[inline(always)]
    fn summarise<'a>(&mut self, body: &'a [u8]) -> Result<Summary<'a>, Malformed> {
        let mut event = Summary::default();
        walk!(body, usually [9 VARINT, 3 VARINT, 10 VARINT, 23 BYTES, 11 VARINT], then any [4 BYTES], |field| {
            match field {
                (9, Value::Varint(kind)) => event.kind = kind,
                (4, _) => event.has_annotations = true,
                (11, Value::Varint(uuid)) => event.track = Some(uuid),
                (10, Value::Varint(iid)) => event.name = Text::Interned(iid),
                (23, Value::Bytes(name)) => event.name = Text::Inline(name),
                (3, Value::Varint(iid)) if matches!(event.category, Text::Absent) => {
                    event.category = Text::Interned(iid)
                }
                (22, Value::Bytes(name)) if matches!(event.category, Text::Absent) => {
                    event.category = Text::Inline(name)
                }
                (3 | 22, _) => event.category = Text::Several,
                (30, Value::Varint(value)) => event.value = Some(value as i64 as f64),
                (44, Value::Fixed64(bits)) => event.value = Some(f64::from_bits(bits)),
                (number @ (47 | 48), ids) => ids.for_each_fixed64(|id| self.flows.mark(id, number == 48))?,
                (number @ (36 | 42), ids) => ids.for_each_varint(|id| self.flows.mark(id, number == 42))?,
                (12 | 46 | 17 | 20, _) => event.has_extra_counters = true,
                _ => {}
            }
        });
        Ok(event)
    }

    #[inline(always)]
    pub fn event(&mut self, body: &[u8], time: Option<Time>, origin: u64) -> Result<(), Malformed> {
        let first_flow = self.flows.count();
        let event = self.summarise(body)?;
        let (time, ts) = match time {
            Some(time @ Time::Known(ts @ 0..)) if self.sequence.id != 0 => (time, ts),
            Some(time @ Time::Unconverted(..)) if self.sequence.id != 0 => (time, DROPPED),
            _ => {
                self.reject(event.kind, time, origin);
                return Ok(());
            }
        };
        let sequence = &self.sequence;
        let uuid = event.track.or(sequence.state.defaults.track_uuid).or(sequence.thread).unwrap_or(0);
        let lane = self.lanes.find_or_add(uuid);
        if event.kind == COUNTER || event.has_extra_counters {
            if !self.read_samples(body, &event, uuid, lane, origin)? {
                return Ok(());
            }
            for index in 0..self.scratch.samples.len() {
                let (lane, value) = self.scratch.samples[index];
                let slot = self.lanes.push_sample(lane, ts, value);
                self.convert_later(slot, time, origin);
            }
        }
        let kind = match event.kind {
            1 => Kind::Begin,
            2 => Kind::End,
            3 => Kind::Instant,
            COUNTER => return Ok(()),
            other => {
                self.skip_undecoded(Undecoded::Event(other), origin);
                return Ok(());
            }
        };

        let category = self.category(event.category, body, origin)?;
        let name = match event.name {
            Text::Interned(iid) => self.sequence.state.names.get(iid),
            Text::Inline(name) => Some(self.trace.strings.intern(name)),
            Text::Absent | Text::Several => None,
        };
        let label = match (category, name) {
            (None, None) => NO_LABEL,
            _ if self.trace.labels.all().len() >= MAX_LABELS => {
                self.damage(origin, 0, "the trace passes the limit of 33 million distinct names");
                return Ok(());
            }
            _ => self.trace.labels.intern(Label { category, name }),
        };
        let args = match &mut self.annotations {
            Some(annotations) if event.has_annotations => annotations.read(body, &self.sequence.state, &mut self.trace),
            _ => ArgSpan::default(),
        };
        let flows = first_flow..self.flows.count();
        let rest = if args.is_empty() && flows.is_empty() {
            Rest::Origin(origin)
        } else {
            self.lanes.extras.push(Extra { origin, args, flows });
            Rest::Extra(self.lanes.extras.len() - 1)
        };
        let slot = self.lanes.push_event(lane, Event::new(ts, kind, label, rest));
        self.convert_later(slot, time, origin);
        if let (Text::Interned(iid), None) = (event.name, name) {
            self.sequence.state.late_names.push(LateName { iid, category, slot, origin });
        }
        Ok(())
    }

    #[inline(always)]
    fn convert_later(&mut self, slot: Slot, time: Time, origin: u64) {
        if let Time::Unconverted(clock, ts) = time {
            self.unconverted.push((slot, clock, ts, origin));
        }
    }

    #[cold]
    fn reject(&mut self, kind: u64, time: Option<Time>, origin: u64) {
        let (rule, lack) = match time {
            _ if self.sequence.id == 0 => (&INVALID_EVENT, "no sequence id"),
            // Legacy events carry their own times.
            None if kind == 0 => return self.skip_undecoded(Undecoded::Event(kind), origin),
            None => (&INVALID_EVENT, "no timestamp"),
            Some(_) => (if kind == COUNTER { &QUIRK } else { &INVALID_EVENT }, "a negative timestamp"),
        };
        let what = if kind == COUNTER { "counter sample" } else { "event" };
        self.trace.report(rule, || Evidence::bytes(origin, 0, format!("the {what} at byte {origin} has {lack}")));
    }

    #[inline(always)]
    fn category(&mut self, category: Text<'_>, body: &[u8], origin: u64) -> Result<Option<StrId>, Malformed> {
        match category {
            Text::Absent => Ok(None),
            Text::Inline(name) => Ok(Some(self.trace.strings.intern(name))),
            Text::Interned(iid) => match self.sequence.state.categories.get(iid) {
                Some(known) => Ok(Some(known)),
                None => self.join_categories(body, origin),
            },
            Text::Several => self.join_categories(body, origin),
        }
    }

    /// Interned categories come first. An unknown one is left out, unless it is the only one.
    #[inline(never)]
    fn join_categories(&mut self, body: &[u8], origin: u64) -> Result<Option<StrId>, Malformed> {
        let mut text = std::mem::take(&mut self.scratch.text);
        text.clear();
        let (mut count, mut unknown) = (0, None);
        for wanted in [3, 22] {
            let mut fields = Fields(body);
            while let Some((number, value)) = fields.next_field()? {
                let mut add = |name: Option<&[u8]>| {
                    count += 1;
                    text.extend(name.into_iter().flat_map(|name| name.iter().chain(b",")));
                };
                match value {
                    _ if number != wanted => {}
                    Value::Bytes(name) if number == 22 => add(Some(name)),
                    iids => iids.for_each_varint(|iid| {
                        let name = self.sequence.state.categories.get(iid);
                        unknown = if name.is_none() { Some(iid) } else { unknown };
                        add(self.trace.text(name).map(str::as_bytes));
                    })?,
                }
            }
        }
        text.pop();
        if let Some(iid) = unknown {
            self.unresolved(origin, format_args!("category {iid}"));
            if count == 1 {
                text = format!("unknown({iid})").into_bytes();
            }
        }
        let category = (!text.is_empty()).then(|| self.trace.strings.intern(&text));
        self.scratch.text = text;
        Ok(category)
    }

    /// Leaves the event's counter values in the scratch list. False if a bad one drops the event.
    #[inline(never)]
    fn read_samples(
        &mut self,
        body: &[u8],
        event: &Summary<'_>,
        uuid: u64,
        lane: LaneId,
        origin: u64,
    ) -> Result<bool, Malformed> {
        self.scratch.samples.clear();
        if event.kind == COUNTER && !self.add_sample(uuid, event.value.unwrap_or_default(), origin) {
            return Ok(false);
        }
        if !event.has_extra_counters {
            return Ok(true);
        }
        // The first of each pair is for integers, the second for doubles.
        let (mut values, mut tracks) = ([Vec::new(), Vec::new()], [Vec::new(), Vec::new()]);
        let mut fields = Fields(body);
        while let Some(field) = fields.next_field()? {
            match field {
                (12, items) => items.for_each_varint(|value| values[0].push(value as i64 as f64))?,
                (46, items) => items.for_each_fixed64(|bits| values[1].push(f64::from_bits(bits)))?,
                (31, items) => items.for_each_varint(|uuid| tracks[0].push(uuid))?,
                (45, items) => items.for_each_varint(|uuid| tracks[1].push(uuid))?,
                (17, Value::Varint(us)) => self.add_thread_sample(lane, THREAD_TIME, us as f64 * 1e3, origin),
                (20, Value::Varint(count)) => self.add_thread_sample(lane, INSTRUCTION_COUNT, count as f64, origin),
                _ => {}
            }
        }
        let defaults = &self.sequence.state.defaults;
        for (own, default) in tracks.iter_mut().zip([&defaults.extra_int_tracks, &defaults.extra_double_tracks]) {
            if own.is_empty() {
                own.extend(default.iter().take(MAX_EXTRA_COUNTERS));
            }
        }
        for (values, tracks) in values.into_iter().zip(tracks) {
            if values.len() > tracks.len().min(MAX_EXTRA_COUNTERS) {
                let note = format!("the event at byte {origin} has more counter values than counter tracks");
                self.trace.report(&INVALID_EVENT, || Evidence::bytes(origin, 0, note));
                return Ok(false);
            }
            if !values.into_iter().zip(tracks).all(|(value, uuid)| self.add_sample(uuid, value, origin)) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// False unless a counter descriptor came earlier in the file.
    fn add_sample(&mut self, uuid: u64, mut value: f64, origin: u64) -> bool {
        let declared =
            self.lanes.find(uuid).and_then(|id| Some((id, self.lanes.all[id.index()].declaration.as_ref()?.role)));
        let Some((lane, Role::Counter(counter))) = declared else {
            self.unresolved(origin, format_args!("counter track {uuid}"));
            return false;
        };
        if counter.multiplier > 0 {
            value *= counter.multiplier as f64;
        }
        if counter.is_incremental {
            let sum = self.sequence.state.counter_sums.entry(lane).or_default();
            *sum += value;
            value = *sum;
        }
        self.scratch.samples.push((lane, value));
        true
    }

    fn add_thread_sample(&mut self, lane: LaneId, builtin_type: i32, value: f64, origin: u64) {
        let counter = *self.thread_counters.entry((lane, builtin_type)).or_insert_with(|| {
            let role = Role::Counter(CounterDescriptor { builtin_type, ..CounterDescriptor::default() });
            let parent = self.lanes.all[lane.index()].uuid;
            self.lanes.add_hidden(Declaration {
                role,
                parent,
                name: None,
                owner_name: None,
                merging: Merging::Never,
                origin,
            })
        });
        self.scratch.samples.push((counter, value));
    }
}
