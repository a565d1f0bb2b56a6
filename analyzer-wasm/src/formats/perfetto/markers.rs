//! The markers that programs write to ftrace, such as `B|1636|draw` and `E|1636`.

use super::clocks::Time;
use super::decoder::Decoder;
use super::event::NO_LABEL;
use super::pending::{Declaration, Key, Kind, PendingId, Waiting};
use crate::model::builder::{Mark, MarkKind};
use crate::model::{ArgSpan, CounterValue, Label};

impl Decoder {
    /// `None` for text that is no marker.
    pub fn marker(&mut self, mut text: &[u8], tid: i64, time: Time, origin: u64) -> Option<()> {
        while let [rest @ .., b'\n' | b'\0'] = text {
            text = rest;
        }
        let is_bar = |byte: &u8| *byte == b'|';
        let mut parts = text.splitn(3, is_bar);
        let (phase, pid, rest) = (parts.next()?, parts.next().and_then(number), parts.next().unwrap_or_default());
        // Most markers are begins and ends, which have no further fields.
        let fields: Vec<_> =
            if matches!(phase, b"B" | b"E") { Vec::new() } else { rest.split(is_bar).take(3).collect() };
        // The kernel's own markers give 0 as their process.
        let mut thread = |pid: Option<i32>| self.tracks.system_thread(pid.filter(|&pid| pid != 0), tid);
        let (track, kind, name) = match (phase, &fields[..]) {
            (b"B", _) => (thread(Some(pid?)), MarkKind::Begin, Some(rest)),
            (b"E", _) => (thread(pid), MarkKind::End, None),
            (b"I", &[name, ..]) => (thread(Some(pid?)), MarkKind::Instant, Some(name)),
            (b"S", &[name, cookie, ..]) => (self.async_track(pid?, name, number(cookie)?), MarkKind::Begin, Some(name)),
            (b"F", &[name, cookie, ..]) => (self.async_track(pid?, name, number(cookie)?), MarkKind::End, None),
            (b"G", &[track, name, cookie]) => {
                (self.async_track(pid?, track, number(cookie)?), MarkKind::Begin, Some(name))
            }
            (b"H", &[track, .., cookie]) => (self.async_track(pid?, track, number(cookie)?), MarkKind::End, None),
            // No begin has this cookie, so the instant nests in nothing.
            (b"N", &[track, name, ..]) => (self.async_track(pid?, track, i64::MIN), MarkKind::Instant, Some(name)),
            (b"C", &[name, value, ..]) => {
                let (value, process) = (CounterValue::Int(number(value)?), self.tracks.process(pid?));
                let track = self.tracks.counter(Some(process), self.trace.strings.intern(name), 0);
                self.at(time, origin, |this, ts| this.tracks.push_sample(track, ts, value));
                return Some(());
            }
            _ => return phase.starts_with(b"trace_event_clock_sync:").then_some(()),
        };
        let name = name.map(|name| self.trace.strings.intern(name));
        let label = name.map_or(NO_LABEL, |_| self.trace.labels.intern(Label { category: None, name }));
        // ftrace records a running system, so its first and last markers may lack their partners.
        self.tracks[track].draft.starts_midway = true;
        self.at(time, origin, |this, ts| {
            let mark = Mark { kind, ts, label, origin, args: ArgSpan::default(), tag: None };
            let slot = this.tracks[track].draft.push(mark);
            this.ftrace.markers.push((ts, track, slot));
            Waiting::Event(track, slot)
        });
        Some(())
    }

    fn async_track(&mut self, pid: i32, name: &[u8], cookie: i64) -> PendingId {
        let (process, name) = (Some(self.tracks.process(pid)), Some(self.trace.strings.intern(name)));
        let key = Key::Async { process, scope: name, id: cookie as u64 };
        self.tracks.find_or_add(key, Some(Declaration::implied(Kind::Plain, process, name)))
    }
}

fn number<T: std::str::FromStr>(text: &[u8]) -> Option<T> {
    str::from_utf8(text).ok()?.parse().ok()
}
