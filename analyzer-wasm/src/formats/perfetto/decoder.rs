//! Reads one packet: its sequence's state, its time, and whichever payload it has.

use std::collections::BTreeMap;

use hashbrown::HashMap;
use prost::Message;

use super::annotations::Annotations;
use super::clocks::{ClockKey, Clocks, Time};
use super::event::Scratch;
use super::flows::Flows;
use super::lanes::{DROPPED, LaneId, Lanes, MAX_LABELS, Slot};
use super::loss::Loss;
use super::messages::{ClockSnapshot, PacketDefaults, ServiceEvent, TraceStats, TrackDescriptor};
use super::sequence::{Sequence, State};
use super::{framing, tracks};
use crate::formats::Detail;
use crate::formats::wire::{Malformed, Value, walk};
use crate::health::common::{DAMAGED, UNDECODED, UNRESOLVED_ID};
use crate::model::{Label, Ns, Trace};
use crate::text::counted;
use crate::verdict::Evidence;

const STATE_CLEARED: u64 = 1;
const NEEDS_STATE: u64 = 2;

#[derive(Default)]
struct Packet<'a> {
    timestamp: Option<u64>,
    clock: Option<u32>,
    sequence: u64,
    flags: u64,
    previous_dropped: bool,
    first_on_sequence: bool,
    interned: Option<&'a [u8]>,
    defaults: Option<&'a [u8]>,
    /// The one field that says what kind of packet this is.
    payload: Option<(u64, &'a [u8])>,
}

impl<'a> Packet<'a> {
    #[inline(always)]
    fn parse(body: &'a [u8]) -> Result<Self, Malformed> {
        let mut packet = Self::default();
        walk!(body, usually [8 VARINT, 58 VARINT, 13 VARINT, 11 BYTES, 12 BYTES, 3 VARINT, 10 VARINT, 79 VARINT], |field| {
            match field {
                (8, Value::Varint(timestamp)) => packet.timestamp = Some(timestamp),
                (58, Value::Varint(clock)) => packet.clock = Some(clock as u32),
                (10, Value::Varint(sequence)) => packet.sequence = sequence,
                (13, Value::Varint(flags)) => packet.flags |= flags,
                (41, Value::Varint(1..)) => packet.flags |= STATE_CLEARED,
                (42, Value::Varint(causes)) => packet.previous_dropped = causes != 0,
                (87, Value::Varint(first)) => packet.first_on_sequence = first != 0,
                (12, Value::Bytes(data)) => packet.interned = Some(data),
                (59, Value::Bytes(data)) => packet.defaults = Some(data),
                // An unknown field beside an event is not a second payload.
                (number, Value::Bytes(data)) if number == 11 || packet.payload.is_none() => {
                    packet.payload = Some((number, data));
                }
                _ => {}
            }
        });
        Ok(packet)
    }
}

/// What is not decoded: a packet's field number, or an event's type.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Undecoded {
    Packet(u64),
    Event(u64),
}

#[derive(Default)]
pub struct Decoder {
    pub trace: Trace,
    pub loss: Loss,
    pub lanes: Lanes,
    pub flows: Flows,
    /// Present when arguments are wanted.
    pub annotations: Option<Annotations>,
    /// The sequence of the packet in hand; the others wait in `idle_sequences`.
    pub sequence: Box<Sequence>,
    pub scratch: Scratch,
    /// The lanes of thread times and instruction counts, by the event's lane and the counter's type.
    pub thread_counters: HashMap<(LaneId, i32), LaneId>,
    pub unconverted: Vec<(Slot, ClockKey, Ns, u64)>,
    idle_sequences: HashMap<u64, Box<Sequence>>,
    clocks: Clocks,
    /// How many of each kind, and where the first is.
    undecoded: BTreeMap<Undecoded, (u64, u64)>,
}

fn cold<M: Message + Default>(bytes: &[u8]) -> Result<M, Malformed> {
    M::decode(bytes).map_err(|_| Malformed)
}

impl Decoder {
    pub fn new(detail: Detail) -> Self {
        let mut decoder = Self { annotations: (detail == Detail::Args).then(Annotations::default), ..Self::default() };
        decoder.trace.labels.intern(Label::default());
        decoder
    }

    #[cold]
    pub fn damage(&mut self, offset: u64, length: u64, what: &str) {
        self.trace.report(&DAMAGED, || Evidence::bytes(offset, length, format!("at byte {offset}, {what}")));
    }

    #[cold]
    pub fn unresolved(&mut self, origin: u64, what: std::fmt::Arguments<'_>) {
        self.trace.report(&UNRESOLVED_ID, || {
            Evidence::bytes(origin, 0, format!("the packet at byte {origin} uses {what}, which is not defined"))
        });
    }

    pub fn skip_undecoded(&mut self, kind: Undecoded, origin: u64) {
        self.undecoded.entry(kind).or_insert((0, origin)).0 += 1;
    }

    #[inline(always)]
    pub fn packet(&mut self, body: &[u8], origin: u64, in_batch: bool) -> Result<(), Malformed> {
        let packet = Packet::parse(body)?;
        self.trace.records_read += 1;
        if packet.sequence != self.sequence.id {
            self.switch_sequence(packet.sequence);
        }
        let first = self.sequence.session.replace(self.loss.session) != Some(self.loss.session);
        if packet.previous_dropped && !first && !packet.first_on_sequence {
            self.loss.gap(packet.sequence, origin);
        }
        if packet.flags & STATE_CLEARED != 0 {
            self.clear_state();
        } else if packet.previous_dropped {
            self.sequence.valid = false;
            self.sequence.state.counter_sums.clear();
        }
        if let Some(defaults) = packet.defaults {
            let defaults: PacketDefaults = cold(defaults)?;
            self.sequence.state.default_clock = defaults.clock_id;
            self.sequence.state.defaults = defaults.event.unwrap_or_default();
        }
        if let Some(data) = packet.interned.filter(|_| self.sequence.valid) {
            self.sequence.state.intern(data, &mut self.trace.strings, self.annotations.is_some())?;
        }
        if let Some((6, snapshot)) = packet.payload {
            self.clocks.add_snapshot(&cold::<ClockSnapshot>(snapshot)?, packet.sequence);
            return Ok(());
        }
        if packet.flags & NEEDS_STATE != 0 && !self.sequence.valid {
            self.loss.skip(packet.sequence, origin);
            return Ok(());
        }
        let clock = packet.clock.or(self.sequence.state.default_clock);
        let time = packet.timestamp.map(|timestamp| self.clocks.read(timestamp, clock, packet.sequence));
        match packet.payload {
            Some((11, event)) => self.event(event, time, origin),
            Some((number, payload)) => self.other_payload(number, payload, time, origin, in_batch),
            None => Ok(()),
        }
    }

    #[inline(never)]
    fn other_payload(
        &mut self,
        number: u64,
        payload: &[u8],
        time: Option<Time>,
        origin: u64,
        in_batch: bool,
    ) -> Result<(), Malformed> {
        match number {
            60 => {
                let descriptor: TrackDescriptor = cold(payload)?;
                if descriptor.thread.is_some() {
                    self.sequence.thread = descriptor.uuid;
                }
                tracks::declare(&mut self.lanes, &mut self.trace.strings, &descriptor, origin);
            }
            33 => self.loss.start_session(&mut self.trace, origin),
            35 => self.loss.stats(cold::<TraceStats>(payload)?, origin, payload.len() as u64),
            69 => {
                let event: ServiceEvent = cold(payload)?;
                if let Some(Time::Known(ts)) = time {
                    self.loss.service_event(event, ts);
                }
            }
            50 | 133 if in_batch => self.damage(origin, 0, "compressed packets hold more compressed packets"),
            50 => framing::read_compressed(self, flate2::bufread::ZlibDecoder::new(payload), origin),
            133 => {
                let batch = ruzstd::decoding::StreamingDecoder::new(payload).map_err(|_| Malformed)?;
                framing::read_compressed(self, batch, origin);
            }
            // These describe the recording, and hold no events.
            36 | 45 | 72 | 89 | 90 | 124 | 126 => {}
            _ => self.skip_undecoded(Undecoded::Packet(number), origin),
        }
        Ok(())
    }

    fn switch_sequence(&mut self, id: u64) {
        let next = self.idle_sequences.remove(&id).unwrap_or_else(|| Box::new(Sequence { id, ..Sequence::default() }));
        let previous = std::mem::replace(&mut self.sequence, next);
        self.idle_sequences.insert(previous.id, previous);
    }

    #[cold]
    fn clear_state(&mut self) {
        let state = std::mem::take(&mut self.sequence.state);
        self.resolve_late_names(state);
        self.sequence.valid = true;
    }

    fn resolve_late_names(&mut self, state: State) {
        for late in state.late_names {
            match state.names.get(late.iid).filter(|_| self.trace.labels.all().len() < MAX_LABELS) {
                Some(name) => {
                    let label = self.trace.labels.intern(Label { category: late.category, name: Some(name) });
                    self.lanes.set_label(late.slot, label);
                }
                None => self.unresolved(late.origin, format_args!("name {}", late.iid)),
            }
        }
    }

    pub fn finish(mut self) -> Trace {
        let mut sequences: Vec<_> = self.idle_sequences.drain().map(|(_, sequence)| sequence).collect();
        sequences.push(std::mem::take(&mut self.sequence));
        sequences.sort_by_key(|sequence| sequence.id);
        for sequence in sequences {
            self.resolve_late_names(sequence.state);
        }
        for (slot, clock, time, origin) in std::mem::take(&mut self.unconverted) {
            let converted = self.clocks.convert_late(clock, time).filter(|&ts| ts >= 0);
            if converted.is_none() {
                self.unresolved(origin, format_args!("clock {}", clock.id));
            }
            self.lanes.set_time(slot, converted.unwrap_or(DROPPED));
        }
        let Self { mut trace, lanes, mut flows, loss, undecoded, .. } = self;
        tracks::build(&mut trace, lanes, &mut flows);
        flows.link(&mut trace);
        loss.report(&mut trace);
        for (kind, (count, origin)) in undecoded {
            let what = match kind {
                Undecoded::Packet(number) => format!("{} with TracePacket field {number}", counted(count, "packet")),
                Undecoded::Event(0) => counted(count, "legacy event"),
                Undecoded::Event(kind) => format!("{} of type {kind}", counted(count, "event")),
            };
            trace.report(&UNDECODED, || Evidence::bytes(origin, 0, format!("not decoded: {what}")));
        }
        trace
    }
}
