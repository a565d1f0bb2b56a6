//! The kernel's ftrace: markers that programs print, context switches, processor states, and signs of loss.

use hashbrown::HashMap;
use prost::Message;

use super::clocks::{BOOTTIME, MONOTONIC_RAW, SEQUENCE_CLOCKS, Time};
use super::decoder::{Decoder, Undecoded};
use super::fields::{ftrace_bundle, ftrace_event, print, sched_switch};
use super::messages::{Clock, ClockSnapshot, parse};
use super::pending::{PendingId, Waiting};
use super::sched::Switch;
use crate::io::wire::{Fields, Malformed, Value};
use crate::model::builder::{Draft, Slot};
use crate::model::rule::common::DATA_LOSS;
use crate::model::text::counted;
use crate::model::verdict::Evidence;
use crate::model::{CounterValue, Ns};

// `FtraceClock`
const CLOCK_UNSPECIFIED: i32 = 0;
const CLOCK_MONO_RAW: i32 = 4;
// `FtraceStats.Phase`
const START_OF_TRACE: i32 = 1;
/// `FtraceEvent.sched_waking`, under which its compact form is counted too.
const SCHED_WAKING: u64 = 20;

/// Its events are too many to copy, and are walked in place.
#[derive(Clone, PartialEq, Message)]
struct Bundle {
    #[prost(uint32, optional, tag = "1")]
    cpu: Option<u32>,
    #[prost(bool, tag = "3")]
    has_lost_events: bool,
    #[prost(message, optional, tag = "4")]
    compact: Option<CompactSched>,
    #[prost(int32, tag = "5")]
    clock: i32,
    #[prost(int64, optional, tag = "6")]
    ftrace_timestamp: Option<i64>,
    #[prost(int64, optional, tag = "7")]
    boot_timestamp: Option<i64>,
    #[prost(bytes = "vec", repeated, tag = "8")]
    errors: Vec<Vec<u8>>,
    /// From when the processor's events are whole. The second field has replaced the first.
    #[prost(uint64, optional, tag = "9")]
    last_read_timestamp: Option<u64>,
    #[prost(uint64, optional, tag = "10")]
    previous_end_timestamp: Option<u64>,
}

/// A column for each field. Times are deltas, and names are indexes.
#[derive(Clone, PartialEq, Message)]
struct CompactSched {
    #[prost(uint64, repeated, tag = "1")]
    times: Vec<u64>,
    #[prost(int64, repeated, tag = "2")]
    previous_states: Vec<i64>,
    #[prost(int32, repeated, tag = "3")]
    next_tids: Vec<i32>,
    #[prost(int32, repeated, tag = "4")]
    next_priorities: Vec<i32>,
    #[prost(bytes = "vec", repeated, tag = "5")]
    names: Vec<Vec<u8>>,
    #[prost(uint32, repeated, tag = "6")]
    next_names: Vec<u32>,
    #[prost(uint64, repeated, tag = "7")]
    waking_times: Vec<u64>,
}

#[derive(Default)]
struct SchedSwitch<'a> {
    previous_name: &'a [u8],
    previous_tid: i32,
    previous_state: i64,
    next_name: &'a [u8],
    next_tid: i32,
    next_priority: i32,
}

impl<'a> SchedSwitch<'a> {
    fn parse(bytes: &'a [u8]) -> Result<Self, Malformed> {
        let (mut switch, mut fields) = (Self::default(), Fields(bytes));
        while let Some(field) = fields.next_field()? {
            match field {
                (sched_switch::PREV_COMM, Value::Bytes(name)) => switch.previous_name = name,
                (sched_switch::PREV_PID, Value::Varint(tid)) => switch.previous_tid = tid as i32,
                (sched_switch::PREV_STATE, Value::Varint(state)) => switch.previous_state = state as i64,
                (sched_switch::NEXT_COMM, Value::Bytes(name)) => switch.next_name = name,
                (sched_switch::NEXT_PID, Value::Varint(tid)) => switch.next_tid = tid as i32,
                (sched_switch::NEXT_PRIO, Value::Varint(priority)) => switch.next_priority = priority as i32,
                _ => {}
            }
        }
        Ok(switch)
    }
}

/// Each value of the field `number`, up to any damage.
fn values(message: &[u8], number: u64) -> impl Iterator<Item = Result<&[u8], Malformed>> {
    let mut fields = Fields(message);
    std::iter::from_fn(move || fields.next_field().transpose()).filter_map(move |field| match field {
        Ok((own, Value::Bytes(bytes))) if own == number => Some(Ok(bytes)),
        other => other.err().map(Err),
    })
}

/// Of `cpu_frequency` and `cpu_idle`.
#[derive(Clone, PartialEq, Message)]
struct CpuState {
    #[prost(uint32, tag = "1")]
    state: u32,
    #[prost(uint32, tag = "2")]
    cpu: u32,
}

#[derive(Clone, PartialEq, Message)]
pub struct FtraceStats {
    #[prost(int32, tag = "1")]
    phase: i32,
    #[prost(message, repeated, tag = "2")]
    cpus: Vec<CpuStats>,
}

#[derive(Clone, PartialEq, Message)]
struct CpuStats {
    #[prost(uint64, tag = "1")]
    cpu: u64,
    #[prost(uint64, tag = "3")]
    overrun: u64,
    #[prost(uint64, tag = "4")]
    commit_overrun: u64,
    #[prost(uint64, tag = "8")]
    dropped_events: u64,
}

#[derive(Default)]
pub struct Ftrace {
    pub switches: Vec<Switch>,
    pub markers: Vec<(Ns, PendingId, Slot)>,
    /// By machine and processor, from when its events are whole. A ring buffer keeps more of a quiet processor's.
    whole_from: HashMap<(u32, u32), Option<Time>>,
    /// By machine and processor. The kernel's counts of lost events go on from one trace to the next.
    lost_at_start: HashMap<(u32, u64), u64>,
}

/// For recognition, as a trace that no tracing service wrote may begin with a bare bundle.
pub fn is_ftrace_bundle(bytes: &[u8]) -> bool {
    let has_time = |event| matches!(Fields(event).next_field(), Ok(Some((ftrace_event::TIMESTAMP, Value::Varint(_)))));
    parse(bytes).is_ok_and(|bundle: Bundle| {
        bundle.cpu.is_some()
            && values(bytes, ftrace_bundle::EVENT).next().is_some_and(|event| event.is_ok_and(has_time))
    })
}

impl Decoder {
    pub fn ftrace_bundle(&mut self, bytes: &[u8], origin: u64) -> Result<(), Malformed> {
        let bundle: Bundle = parse(bytes)?;
        let Some(cpu) = bundle.cpu else {
            self.invalid(origin, "ftrace bundle", "no processor");
            return Ok(());
        };
        let losses = [(bundle.has_lost_events, "overflowed"), (!bundle.errors.is_empty(), "could not all be read")];
        for (_, what) in losses.into_iter().filter(|loss| loss.0) {
            let note = format!("the kernel's ftrace buffer of processor {cpu} {what} before byte {origin}");
            self.trace.report(&DATA_LOSS, || Evidence::bytes(origin, 0, note));
        }
        let clock = self.ftrace_clock(&bundle);
        let whole_from = bundle.previous_end_timestamp.or(bundle.last_read_timestamp);
        let whole_from = || whole_from.map(|time| self.clocks.read(time, clock, self.sequence.key));
        self.ftrace.whole_from.entry((self.sequence.key.machine, cpu)).or_insert_with(whole_from);
        if let Some(compact) = &bundle.compact {
            self.compact_switches(compact, cpu, clock, origin)?;
        }
        values(bytes, ftrace_bundle::EVENT).try_for_each(|event| self.ftrace_event(event?, cpu, clock, origin))
    }

    /// Before every processor's events are whole, a slice may have lost its end with those of another processor.
    pub fn crop_ftrace(&mut self) {
        let known = |time: &Option<Time>| if let Some(Time::Known(ts)) = time { Some(*ts) } else { None };
        let Some(start) = self.ftrace.whole_from.values().filter_map(known).max() else { return };
        self.ftrace.switches.retain(|switch| switch.ts >= start);
        for &(_, track, slot) in self.ftrace.markers.iter().filter(|&&(ts, ..)| ts < start && ts != Draft::NO_TIME) {
            self.tracks[track].draft.set_time(slot, Draft::NO_TIME);
        }
    }

    /// A clock that only the kernel has stands as one of the sequence's, with a snapshot in the bundle.
    fn ftrace_clock(&mut self, bundle: &Bundle) -> u32 {
        let id = match bundle.clock {
            CLOCK_UNSPECIFIED => return BOOTTIME,
            CLOCK_MONO_RAW => MONOTONIC_RAW,
            _ => SEQUENCE_CLOCKS.start,
        };
        if let Some((own, boot)) = bundle.ftrace_timestamp.zip(bundle.boot_timestamp) {
            let clocks = [(id, own), (BOOTTIME, boot)].map(|(id, time)| Clock {
                id,
                timestamp: time as u64,
                ..Clock::default()
            });
            self.clocks.add_snapshot(&ClockSnapshot { clocks: clocks.into(), primary_clock: None }, self.sequence.key);
        }
        id
    }

    /// `None` also for what the kernel's buffer held before tracing started.
    fn ftrace_time(&mut self, timestamp: Option<u64>, clock: u32, origin: u64) -> Option<Time> {
        let time = timestamp.map(|timestamp| self.clocks.read(timestamp, clock, self.sequence.key));
        let time = self.usable(time, "ftrace event", origin)?;
        (!matches!(time, Time::Known(ts) if Some(ts) < self.loss.started)).then_some(time)
    }

    fn ftrace_event(&mut self, event: &[u8], cpu: u32, clock: u32, origin: u64) -> Result<(), Malformed> {
        let (mut fields, mut timestamp, mut tid, mut payload) = (Fields(event), None, 0, None);
        while let Some(field) = fields.next_field()? {
            match field {
                (ftrace_event::TIMESTAMP, Value::Varint(value)) => timestamp = Some(value),
                (ftrace_event::PID, Value::Varint(value)) => tid = value as i64,
                (number, Value::Bytes(bytes)) => payload = Some((number, bytes)),
                _ => {}
            }
        }
        let Some(((field, payload), time)) = payload.zip(self.ftrace_time(timestamp, clock, origin)) else {
            return Ok(());
        };
        match field {
            ftrace_event::PRINT => {
                let text = values(payload, print::BUF).try_fold(&[][..], |_, text| text)?;
                if self.marker(text, tid, time, origin).is_none() {
                    self.skip_undecoded(Undecoded::Ftrace { field }, origin);
                }
            }
            ftrace_event::SCHED_SWITCH => {
                let switch = SchedSwitch::parse(payload)?;
                let previous = Some(self.scheduled_thread(switch.previous_tid, switch.previous_name));
                let (next, previous_state) =
                    (self.scheduled_thread(switch.next_tid, switch.next_name), switch.previous_state);
                self.add_switch(
                    Switch { previous, previous_state, ..self.switch_to(next, switch.next_priority, cpu) },
                    time,
                    origin,
                );
            }
            ftrace_event::CPU_FREQUENCY | ftrace_event::CPU_IDLE => {
                let CpuState { state, cpu } = parse(payload)?;
                let name =
                    self.trace.strings.intern(if field == ftrace_event::CPU_IDLE { "cpuidle" } else { "cpufreq" });
                let track = self.tracks.counter(None, name, cpu);
                self.at(time, origin, |this, ts| this.tracks.push_sample(track, ts, CounterValue::Int(state.into())));
            }
            _ => self.skip_undecoded(Undecoded::Ftrace { field }, origin),
        }
        Ok(())
    }

    fn compact_switches(&mut self, compact: &CompactSched, cpu: u32, clock: u32, origin: u64) -> Result<(), Malformed> {
        compact
            .waking_times
            .iter()
            .for_each(|_| self.skip_undecoded(Undecoded::Ftrace { field: SCHED_WAKING }, origin));
        let mut timestamp = 0_u64;
        for (row, &delta) in compact.times.iter().enumerate() {
            let name = compact.next_names.get(row).and_then(|&index| compact.names.get(index as usize));
            let columns =
                (compact.previous_states.get(row), compact.next_tids.get(row), compact.next_priorities.get(row), name);
            let (Some(&previous_state), Some(&tid), Some(&priority), Some(name)) = columns else {
                return Err(Malformed);
            };
            timestamp = timestamp.wrapping_add(delta);
            if let Some(time) = self.ftrace_time(Some(timestamp), clock, origin) {
                let next = self.scheduled_thread(tid, name);
                self.add_switch(Switch { previous_state, ..self.switch_to(next, priority, cpu) }, time, origin);
            }
        }
        Ok(())
    }

    fn scheduled_thread(&mut self, tid: i32, name: &[u8]) -> PendingId {
        let thread = self.tracks.system_thread(None, tid.into());
        let known = self.tracks[thread].declaration.as_ref().and_then(|own| self.trace.text(own.owner_name));
        if known.map(str::as_bytes) != Some(name) {
            self.name_owner(thread, Some(name));
        }
        thread
    }

    fn switch_to(&self, next: PendingId, priority: i32, cpu: u32) -> Switch {
        Switch {
            ts: Ns::ZERO,
            machine: self.sequence.key.machine,
            cpu,
            previous: None,
            previous_state: 0,
            next,
            priority,
        }
    }

    fn add_switch(&mut self, switch: Switch, time: Time, origin: u64) {
        self.at(time, origin, |this, ts| {
            this.ftrace.switches.push(Switch { ts, ..switch });
            Waiting::Switch(this.ftrace.switches.len() - 1)
        });
    }

    pub fn ftrace_stats(&mut self, stats: FtraceStats, origin: u64) {
        for CpuStats { cpu, overrun, commit_overrun, dropped_events } in stats.cpus {
            let (key, lost) = (
                (self.sequence.key.machine, cpu),
                overrun.saturating_add(commit_overrun).saturating_add(dropped_events),
            );
            if stats.phase == START_OF_TRACE {
                self.ftrace.lost_at_start.insert(key, lost);
            } else if let Some(before) = self.ftrace.lost_at_start.remove(&key).filter(|&before| lost > before) {
                let note =
                    format!("the kernel's ftrace buffer of processor {cpu} lost {}", counted(lost - before, "event"));
                self.trace.report(&DATA_LOSS, || Evidence::bytes(origin, 0, note));
            }
        }
    }
}
