//! Reads one packet: its sequence's state, its time, and whichever payload it has.

use std::collections::BTreeMap;

use hashbrown::HashMap;

use super::annotations::Annotations;
use super::clocks::{ClockKey, Clocks, NO_CLOCK, Time};
use super::fields::trace_packet::*;
use super::flows::Flows;
use super::framing::Batch;
use super::ftrace::Ftrace;
use super::gpu::GpuNames;
use super::loss::Loss;
use super::messages::{PacketDefaults, ProcessDescriptor, ProcessTree, ThreadDescriptor, TrackDescriptor, parse};
use super::packet::{Has, Packet, Rare};
use super::pending::{PendingId, PendingTracks, Waiting};
use super::rules::INVALID_EVENT;
use super::sequence::{References, Sequence, SequenceKey, SequenceThread, State};
use super::{sched, tracks};
use crate::formats::Detail;
use crate::io::parallel::both;
use crate::io::wire::Malformed;
use crate::model::builder::Draft;
use crate::model::rule::common::{DAMAGED, UNDECODED, UNRESOLVED_ID};
use crate::model::text::counted;
use crate::model::verdict::Evidence;
use crate::model::{CallsiteId, CounterValue, Label, Ns, StackSample, Trace};

/// What is not decoded.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Undecoded {
    Packet { field: u64 },
    Event { kind: u32 },
    LegacyEvent { phase: u8 },
    Ftrace { field: u64 },
}

#[derive(Default)]
pub struct Decoder {
    pub trace: Trace,
    pub loss: Loss,
    pub tracks: PendingTracks,
    pub flows: Flows,
    pub clocks: Clocks,
    pub ftrace: Ftrace,
    pub gpu: GpuNames,
    /// Each with a track of its thread.
    pub stack_samples: Vec<(Ns, PendingId, Option<CallsiteId>)>,
    /// Present when arguments are wanted.
    pub annotations: Option<Annotations>,
    /// What gives an event arguments or a tag.
    pub details_wanted: Has,
    /// The sequence of the packet in hand; the others wait in `idle_sequences`.
    pub sequence: Box<Sequence>,
    /// These two are kept so that no event allocates.
    pub category_text: Vec<u8>,
    pub event_samples: Vec<(PendingId, CounterValue)>,
    unconverted: Vec<(Waiting, ClockKey, Ns, u64)>,
    /// The host's sequence in hand, while its plain events need no look at its state.
    routine_sequence: Option<u32>,
    idle_sequences: HashMap<SequenceKey, Box<Sequence>>,
    /// How many of each kind, and where the first is.
    undecoded: BTreeMap<Undecoded, (u64, u64)>,
}

impl Decoder {
    pub fn new(detail: Detail) -> Self {
        let mut decoder = Self { annotations: (detail == Detail::Args).then(Annotations::default), ..Self::default() };
        decoder.details_wanted = if detail == Detail::Args { Has::FLOWS | Has::ANNOTATIONS } else { Has::FLOWS };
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

    #[cold]
    pub fn invalid(&mut self, origin: u64, what: &str, fault: &str) {
        self.trace
            .report(&INVALID_EVENT, || Evidence::bytes(origin, 0, format!("the {what} at byte {origin} has {fault}")));
    }

    pub fn skip_undecoded(&mut self, kind: Undecoded, origin: u64) {
        self.undecoded.entry(kind).or_insert((0, origin)).0 += 1;
    }

    #[inline(always)]
    pub fn packet(
        &mut self,
        packet: &Packet,
        batch: &Batch,
        origin: u64,
        is_compressed: bool,
    ) -> Result<(), Malformed> {
        const TELLING: Has = Has::EVENT
            .union(Has::MESSAGES)
            .union(Has::STATE_CLEARED)
            .union(Has::PREVIOUS_DROPPED)
            .union(Has::UNCOMMON_FIELDS);
        let is_routine = self.routine_sequence == Some(packet.sequence) && packet.has & TELLING == Has::EVENT;
        if is_routine || self.all_but_event(packet, batch, origin, is_compressed)? {
            self.event(packet, batch, origin)?;
        }
        Ok(())
    }

    /// True if a plain event is left to read.
    #[inline(never)]
    fn all_but_event(
        &mut self,
        packet: &Packet,
        batch: &Batch,
        origin: u64,
        is_compressed: bool,
    ) -> Result<bool, Malformed> {
        let rare = batch.rare_fields(packet);
        let machine = rare.iter().find_map(|&field| if let Rare::Machine(id) = field { Some(id) } else { None });
        self.routine_sequence = None;
        self.enter_sequence(SequenceKey { machine: machine.unwrap_or(0), id: packet.sequence }, packet.has, origin);
        let (mut payload, has_event) = (None, packet.has.contains(Has::EVENT));
        for &field in rare {
            let Rare::Message { number, bytes } = field else { continue };
            match (u64::from(number), bytes.get(&batch.bytes)) {
                (INTERNED_DATA, data) if self.sequence.valid => {
                    self.sequence.state.intern(data, &mut self.trace.strings, self.annotations.is_some())?;
                }
                (INTERNED_DATA, _) => {}
                (DEFAULTS, defaults) => {
                    let defaults: PacketDefaults = parse(defaults)?;
                    self.sequence.state.default_clock = defaults.clock_id.unwrap_or(NO_CLOCK);
                    self.sequence.state.defaults = defaults.event.unwrap_or_default();
                }
                // A damaged length that happens to end where a packet does takes in the packets after its own,
                // whose tag is this field's.
                (FTRACE_EVENTS, _) if has_event => return Err(Malformed),
                // An unknown field beside an event is not a second payload.
                other => payload = payload.or(Some(other).filter(|_| !has_event)),
            }
        }
        if let Some((CLOCK_SNAPSHOT, snapshot)) = payload {
            self.clocks.add_snapshot(&parse(snapshot)?, self.sequence.key);
        } else if packet.has.contains(Has::NEED_OF_STATE) && !self.sequence.valid {
            self.loss.skip(self.sequence.key, origin);
        } else if packet.has.contains(Has::UNCOMMON_FIELDS) {
            self.uncommon_event(packet, batch, origin)?;
        } else if has_event {
            self.routine_sequence = (self.sequence.valid && machine.is_none()).then_some(packet.sequence);
            return Ok(true);
        } else {
            // An incremental clock moves on with every packet.
            let time = self.time(packet);
            if let Some((number, payload)) = payload {
                self.other_payload(number, payload, time, origin, is_compressed)?;
            }
        }
        Ok(false)
    }

    fn enter_sequence(&mut self, key: SequenceKey, has: Has, origin: u64) {
        if key != self.sequence.key {
            let new = || Box::new(Sequence { key, ..Sequence::default() });
            let previous = std::mem::replace(&mut self.sequence, self.idle_sequences.remove(&key).unwrap_or_else(new));
            self.idle_sequences.insert(previous.key, previous);
            self.tracks.enter_machine(key.machine);
        }
        let first = self.sequence.session.replace(self.loss.session) != Some(self.loss.session);
        if has.contains(Has::PREVIOUS_DROPPED) && !first && !has.contains(Has::FIRST_ON_SEQUENCE) {
            self.loss.gap(key, origin);
        }
        if has.contains(Has::STATE_CLEARED) {
            self.clear_state();
        } else if has.contains(Has::PREVIOUS_DROPPED) {
            (self.sequence.valid, self.sequence.references) = (false, None);
            self.sequence.state.counter_sums.clear();
        }
    }

    #[inline(always)]
    pub fn time(&mut self, packet: &Packet) -> Option<Time> {
        let clock = if packet.has.contains(Has::CLOCK) { packet.clock } else { self.sequence.state.default_clock };
        packet.has.contains(Has::TIMESTAMP).then(|| self.clocks.read(packet.timestamp, clock, self.sequence.key))
    }

    /// Has `file` put something at `time`. A time that no snapshot converts yet is set at the end of the file.
    #[inline(always)]
    pub fn at(&mut self, time: Time, origin: u64, file: impl FnOnce(&mut Self, Ns) -> Waiting) {
        let waiting = file(self, if let Time::Known(ts) = time { ts } else { Draft::NO_TIME });
        if let Time::Unconverted(clock, ts) = time {
            self.unconverted.push((waiting, clock, ts, origin));
        }
    }

    /// `None`, and reported, unless `time` can place the `what` that has it.
    pub fn usable(&mut self, time: Option<Time>, what: &str, origin: u64) -> Option<Time> {
        match time {
            None => self.invalid(origin, what, "no timestamp"),
            Some(Time::Known(Ns(..0))) => self.invalid(origin, what, "a negative timestamp"),
            _ => return time,
        }
        None
    }

    #[inline(never)]
    fn other_payload(
        &mut self,
        field: u64,
        payload: &[u8],
        time: Option<Time>,
        origin: u64,
        is_compressed: bool,
    ) -> Result<(), Malformed> {
        match field {
            TRACK_DESCRIPTOR => {
                let descriptor: TrackDescriptor = parse(payload)?;
                let track = self.tracks.declare(&descriptor, &mut self.trace.strings, origin);
                if let Some((track, thread)) = track.zip(descriptor.thread) {
                    self.enter_thread(track, &thread);
                }
            }
            THREAD_DESCRIPTOR => {
                let thread: ThreadDescriptor = parse(payload)?;
                let track = self.tracks.thread(Some(thread.pid), thread.tid);
                self.name_owner(track, thread.name.as_deref());
                self.enter_thread(track, &thread);
            }
            PROCESS_DESCRIPTOR => {
                let process: ProcessDescriptor = parse(payload)?;
                let track = self.tracks.process(process.pid);
                self.name_owner(track, process.name.as_deref());
            }
            PROCESS_TREE => self.process_tree(parse(payload)?),
            FTRACE_EVENTS => self.ftrace_bundle(payload, origin)?,
            FTRACE_STATS => self.ftrace_stats(parse(payload)?, origin),
            GPU_RENDER_STAGE_EVENT => self.render_stage(parse(payload)?, time, origin),
            GPU_COUNTER_EVENT => self.gpu_counters(parse(payload)?, time, origin),
            PERF_SAMPLE => self.perf_sample(parse(payload)?, time, origin),
            STREAMING_PROFILE_PACKET => self.streaming_profile(parse(payload)?, origin),
            TRACE_CONFIG => self.loss.start_session(&mut self.trace, origin),
            TRACE_STATS => self.loss.stats(parse(payload)?, origin, payload.len() as u64),
            SERVICE_EVENT => {
                if let (event, Some(Time::Known(ts))) = (parse(payload)?, time) {
                    self.loss.service_event(event, ts);
                }
            }
            COMPRESSED_PACKETS | ZSTD_COMPRESSED_PACKETS if is_compressed => {
                self.damage(origin, 0, "compressed packets hold more compressed packets");
            }
            COMPRESSED_PACKETS => self.read_compressed(flate2::bufread::ZlibDecoder::new(payload), origin),
            ZSTD_COMPRESSED_PACKETS => {
                let batch = ruzstd::decoding::StreamingDecoder::new(payload).map_err(|_| Malformed)?;
                self.read_compressed(batch, origin);
            }
            // These describe the recording, and hold no events.
            SYNCHRONIZATION_MARKER | SYSTEM_INFO | EXTENSION_DESCRIPTOR | TRACE_UUID | RANGE_OF_INTEREST => {}
            TRACE_PROVENANCE | TRACE_ATTRIBUTES => {}
            _ => self.skip_undecoded(Undecoded::Packet { field }, origin),
        }
        Ok(())
    }

    fn enter_thread(&mut self, track: PendingId, thread: &ThreadDescriptor) {
        self.sequence.thread = Some(SequenceThread { pid: thread.pid, track });
        self.sequence.references = Some(References {
            time: Ns::from_micros(thread.reference_timestamp_us),
            thread_ns: thread.reference_thread_time_us.saturating_mul(1000),
            instructions: thread.reference_instruction_count,
        });
    }

    pub fn name_owner(&mut self, track: PendingId, name: Option<&[u8]>) {
        self.tracks.name_owner(track, name.filter(|name| !name.is_empty()).map(|name| self.trace.strings.intern(name)));
    }

    fn process_tree(&mut self, tree: ProcessTree) {
        for process in tree.processes {
            let track = self.tracks.process(process.pid);
            self.name_owner(track, process.command_line.first().map(Vec::as_slice));
            self.tracks.system_thread(Some(process.pid), process.pid.into());
        }
        for thread in tree.threads {
            let track = self.tracks.system_thread(thread.pid, thread.tid.into());
            self.name_owner(track, thread.name.as_deref());
        }
    }

    #[cold]
    fn clear_state(&mut self) {
        let state = std::mem::take(&mut self.sequence.state);
        self.resolve_late_names(state);
        self.sequence.valid = true;
    }

    fn resolve_late_names(&mut self, state: State) {
        for late in state.late_names {
            match (state.names.get(late.iid), late.event) {
                (None, _) => self.unresolved(late.origin, format_args!("name {}", late.iid)),
                (name, Some((track, slot))) => {
                    let label = self.trace.labels.intern(Label { category: late.category, name });
                    self.tracks[track].draft.set_label(slot, label);
                }
                (_, None) => {}
            }
        }
    }

    fn convert_late_times(&mut self) {
        for (waiting, clock, time, origin) in std::mem::take(&mut self.unconverted) {
            let Some(ts @ Ns(0..)) = self.clocks.convert_late(clock, time) else {
                self.unresolved(origin, format_args!("clock {}", clock.id));
                continue;
            };
            match waiting {
                Waiting::Event(track, slot) => self.tracks[track].draft.set_time(slot, ts),
                Waiting::Sample(track, index) => self.tracks[track].samples.0[index].0 = ts,
                Waiting::Switch(index) => self.ftrace.switches[index].ts = ts,
                Waiting::Stack(index) => self.stack_samples[index].0 = ts,
            }
        }
    }

    pub fn finish(mut self) -> Trace {
        let mut sequences: Vec<_> = self.idle_sequences.drain().map(|(_, sequence)| sequence).collect();
        sequences.push(std::mem::take(&mut self.sequence));
        sequences.sort_by_key(|sequence| sequence.key);
        for sequence in sequences {
            self.resolve_late_names(sequence.state);
        }
        self.convert_late_times();
        self.crop_ftrace();
        let Self { mut trace, tracks, flows, loss, undecoded, ftrace, stack_samples, .. } = self;
        let build = || flows.link(&mut trace, |trace, tags| tracks::build(trace, tracks, tags));
        let (built, switches) = both(ftrace.switches.len(), build, || sched::in_order(ftrace.switches));
        sched::add_table(&mut trace, switches, &built);
        let timed = stack_samples.into_iter().filter(|&(ts, ..)| ts != Draft::NO_TIME);
        trace.stacks.add_samples(timed.map(|(ts, track, callsite)| StackSample {
            ts,
            thread: built.thread(track),
            callsite,
        }));
        loss.report(&mut trace);
        for (kind, (count, origin)) in undecoded {
            trace.undecoded += count;
            let what = match kind {
                Undecoded::Packet { field } => format!("{} with TracePacket field {field}", counted(count, "packet")),
                Undecoded::Event { kind } => format!("{} of type {kind}", counted(count, "event")),
                Undecoded::LegacyEvent { phase } => {
                    format!("{} of phase `{}`", counted(count, "legacy event"), phase.escape_ascii())
                }
                Undecoded::Ftrace { field } => format!("{} with FtraceEvent field {field}", counted(count, "event")),
            };
            trace.report(&UNDECODED, || Evidence::bytes(origin, 0, format!("not decoded: {what}")));
        }
        trace
    }
}
