//! Gathers parsed events, in the order of the file, by the track that they belong to.

use hashbrown::{HashMap, HashSet};

use super::event::{Event, Key, Links, Tables};
use super::flows::{Binding, FlowSteps};
use super::gpu::{Gatherer, Header, Wanted};
use super::rules::INVALID_EVENT;
use crate::formats::Detail;
use crate::model::builder::{Drafts, FlowRole, Mark, MarkKind, Span};
use crate::model::rule::common::UNDECODED;
use crate::model::text::number;
use crate::model::verdict::Evidence;
use crate::model::{ArgSpan, ArgValue, CounterValue, Label, LabelId, Ns, Series, StrId, Trace};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum TrackKey {
    Thread { pid: Key, tid: Key },
    ProcessInstants { pid: Key },
    GlobalInstants,
}

/// What ties the events of one asynchronous operation together.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct AsyncKey {
    local_to: Option<Key>,
    category: Option<StrId>,
    id: Key,
}

#[derive(Default)]
pub struct Collector {
    pub trace: Trace,
    pub detail: Detail,
    pub tracks: Drafts<TrackKey>,
    pub async_ids: Drafts<AsyncKey>,
    /// The process of each asynchronous id's first event, in the order of `async_ids`.
    pub async_pids: Vec<Key>,
    /// The offsets of the `X` events that have no `dur`.
    pub unfinished: HashSet<u64>,
    pub flow_steps: FlowSteps,
    /// Samples by process and track name.
    pub counters: HashMap<(Key, StrId), Series>,
    pub process_names: HashMap<Key, StrId>,
    /// By pid and tid.
    pub thread_names: HashMap<(Key, Key), StrId>,
    pub gatherer: Gatherer,
    pub header: Header,
}

/// What one parser's ids are in the trace, as far as they were needed.
#[derive(Default)]
pub struct Imported {
    strings: Vec<Option<StrId>>,
    labels: Vec<Option<LabelId>>,
    wanted: Wanted,
}

/// Turns one parser's ids into the trace's.
struct Import<'a> {
    tables: &'a Tables,
    strings: &'a mut [Option<StrId>],
    labels: &'a mut [Option<LabelId>],
    wanted: &'a mut Wanted,
}

impl Import<'_> {
    #[inline]
    fn text(&mut self, text: StrId, trace: &mut Trace) -> StrId {
        *self.strings[text.index()].get_or_insert_with(|| trace.strings.intern(self.tables.strings.get(text)))
    }

    #[inline(always)]
    fn key(&mut self, key: Key, trace: &mut Trace) -> Key {
        if let Key::Text(text) = key { Key::Text(self.text(text, trace)) } else { key }
    }

    #[inline(always)]
    fn label(&mut self, id: LabelId, trace: &mut Trace) -> LabelId {
        self.labels[id.index()].unwrap_or_else(|| self.new_label(id, trace))
    }

    #[inline(never)]
    fn new_label(&mut self, id: LabelId, trace: &mut Trace) -> LabelId {
        let Label { category, name } = self.tables.labels.get(id);
        let [category, name] = [category, name].map(|text| text.map(|text| self.text(text, trace)));
        *self.labels[id.index()].insert(trace.labels.intern(Label { category, name }))
    }

    fn args(&mut self, span: ArgSpan, trace: &mut Trace) -> ArgSpan {
        for row in span.rows() {
            let (key, value) = self.tables.args.row(row);
            let value = if let ArgValue::Text(text) = value { ArgValue::Text(self.text(text, trace)) } else { value };
            let key = self.text(key, trace);
            trace.args.push(key, value);
        }
        trace.args.take_span()
    }

    fn name(&self, event: &Event) -> &str {
        self.tables.labels.get(event.label).name.map_or("", |name| self.tables.strings.get(name))
    }

    /// Each argument, by its key without `args.`.
    fn values(&self, event: &Event) -> impl Iterator<Item = (&str, ArgValue)> {
        let rows = event.args.rows().map(|row| self.tables.args.row(row));
        rows.filter_map(|(key, value)| Some((self.tables.strings.get(key).strip_prefix("args.")?, value)))
    }
}

impl Collector {
    pub fn new(detail: Detail) -> Self {
        Self { detail, ..Self::default() }
    }

    /// The ids in `events` refer to `tables`.
    pub fn add_all(&mut self, tables: &Tables, Imported { strings, labels, wanted }: &mut Imported, events: &[Event]) {
        strings.resize(tables.strings.len(), None);
        labels.resize(tables.labels.all().len(), None);
        let mut import = Import { tables, strings, labels, wanted };
        self.trace.records_read += events.len() as u64;
        for event in events {
            if let Err(problem) = self.add(event, &mut import) {
                let note = || format!("the event `{}` at byte {} {problem}", import.name(event), number(event.origin));
                self.trace.report(&INVALID_EVENT, || Evidence::bytes(event.origin, 1, note()));
            }
        }
    }

    #[inline]
    fn add(&mut self, event: &Event, import: &mut Import<'_>) -> Result<(), &'static str> {
        let phase = event.phase.ok_or("has no `ph`")?;
        let pid = event.pid.map_or(Key::Number(0), |pid| import.key(pid, &mut self.trace));
        let tid = event.tid.map_or(pid, |tid| import.key(tid, &mut self.trace));
        let thread = TrackKey::Thread { pid, tid };
        let own_links = event.links.map(|row| import.tables.links[row as usize]);
        let links = || own_links.unwrap_or_default();
        let (origin, ts) = (event.origin, event.ts.ok_or("has no `ts` that is a time"));
        match phase {
            b'X' => {
                if event.has_bad_dur {
                    return Err("has a `dur` that is not a time");
                }
                let start = ts?;
                let end = event
                    .dur
                    .map(|dur| start.checked_add(dur).ok_or("ends beyond 64 bits of nanoseconds"))
                    .transpose()?;
                if end.is_none() {
                    self.unfinished.insert(origin);
                }
                let (label, args) = self.content(event, import);
                let tag = Some((start, event.label, event.args))
                    .filter(|_| !event.args.is_empty())
                    .and_then(|event| self.gatherer.read(event, import.tables, import.wanted, &mut self.trace.strings));
                self.tracks.of(thread).spans.push(Span { start, end, label, origin, args, tag });
            }
            b'B' => self.add_mark(thread, MarkKind::Begin, ts?, event, import),
            b'E' => self.add_mark(thread, MarkKind::End, ts?, event, import),
            b'i' | b'I' | b'R' => {
                let track = match links().scope {
                    Some(b'g') => TrackKey::GlobalInstants,
                    Some(b'p') => TrackKey::ProcessInstants { pid },
                    _ => thread,
                };
                self.add_mark(track, MarkKind::Instant, ts?, event, import);
            }
            b'b' => self.add_async(pid, MarkKind::Begin, ts?, event, links(), import)?,
            b'e' => self.add_async(pid, MarkKind::End, ts?, event, links(), import)?,
            b'n' => self.add_async(pid, MarkKind::Instant, ts?, event, links(), import)?,
            b's' | b't' | b'f' => {
                let (id, ts) = (links().id.ok_or("has no `id`")?, ts?);
                // PyTorch's are a third of its events, and its arguments link the same slices.
                if self.header.is_kineto && self.detail < Detail::Flows {
                    return Ok(());
                }
                let key = (Some(import.label(event.label, &mut self.trace)), import.key(id, &mut self.trace));
                let (role, at) = match phase {
                    b's' => (FlowRole::Start, Binding::Enclosing(thread)),
                    b't' => (FlowRole::Step, Binding::Enclosing(thread)),
                    _ if links().binds_to_enclosing => (FlowRole::End, Binding::Enclosing(thread)),
                    _ => (FlowRole::End, Binding::Next(thread)),
                };
                self.flow_steps.add(key, ts, role, at);
            }
            b'C' => self.add_samples(pid, ts?, event, links(), import)?,
            b'M' => self.add_name(pid, tid, event, import),
            _ => {
                let note = || format!("events of phase `{}` are not read", phase.escape_ascii());
                self.trace.undecoded += 1;
                self.trace.report(&UNDECODED, || Evidence::bytes(origin, 1, note()));
            }
        }
        if let (b'X' | b'B', Some(Links { bind_id: Some(id), flow_in, flow_out, .. })) = (phase, own_links) {
            let role = match (flow_in, flow_out) {
                (true, true) => FlowRole::Step,
                (true, false) => FlowRole::End,
                (false, true) => FlowRole::Start,
                (false, false) => return Ok(()),
            };
            let key = (None, import.key(id, &mut self.trace));
            self.flow_steps.add(key, ts?, role, Binding::WrittenAt(origin));
        }
        Ok(())
    }

    #[inline(always)]
    fn content(&mut self, event: &Event, import: &mut Import<'_>) -> (LabelId, ArgSpan) {
        let label = import.label(event.label, &mut self.trace);
        (label, if self.detail == Detail::Args { import.args(event.args, &mut self.trace) } else { ArgSpan::default() })
    }

    #[inline(always)]
    fn mark(&mut self, kind: MarkKind, ts: Ns, event: &Event, import: &mut Import<'_>) -> Mark {
        let (label, args) = self.content(event, import);
        Mark { kind, ts, label, origin: event.origin, args, tag: None }
    }

    #[inline(always)]
    fn add_mark(&mut self, track: TrackKey, kind: MarkKind, ts: Ns, event: &Event, import: &mut Import<'_>) {
        let mark = self.mark(kind, ts, event, import);
        self.tracks.of(track).push(mark);
    }

    fn add_async(
        &mut self,
        pid: Key,
        kind: MarkKind,
        ts: Ns,
        event: &Event,
        links: Links,
        import: &mut Import<'_>,
    ) -> Result<(), &'static str> {
        let id = import.key(links.id.ok_or("has no `id`")?, &mut self.trace);
        let mark = self.mark(kind, ts, event, import);
        let category = self.trace.labels.get(mark.label).category;
        let draft = self.async_ids.of(AsyncKey { local_to: links.is_local.then_some(pid), category, id });
        self.async_pids.extend((draft.event_count() == 0).then_some(pid));
        draft.push(mark);
        Ok(())
    }

    /// Each numeric argument is a series of its own.
    fn add_samples(
        &mut self,
        pid: Key,
        ts: Ns,
        event: &Event,
        links: Links,
        import: &Import<'_>,
    ) -> Result<(), &'static str> {
        let id = match links.id {
            Some(Key::Text(id)) => [" id: ", import.tables.strings.get(id)],
            _ => ["", ""],
        };
        // Bazel writes `{}` for a moment at which it has nothing to count.
        let mut result =
            if event.has_args && event.args.is_empty() { Ok(()) } else { Err("has no number in its `args`") };
        for (series, value) in import.values(event) {
            let value = match value {
                ArgValue::Int(value) => Some(CounterValue::Int(value)),
                ArgValue::Uint(value) => Some(value.into()),
                ArgValue::Real(value) => Some(CounterValue::Real(value)),
                ArgValue::Text(text) => {
                    let text = import.tables.strings.get(text);
                    text.parse().map(CounterValue::Int).or_else(|_| text.parse().map(CounterValue::Real)).ok()
                }
                _ => None,
            };
            if let Some(value) = value {
                let track = self.trace.strings.intern([import.name(event), id[0], id[1], " ", series].concat());
                self.counters.entry((pid, track)).or_default().0.push((ts, value));
                result = Ok(());
            }
        }
        result
    }

    fn add_name(&mut self, pid: Key, tid: Key, event: &Event, import: &mut Import<'_>) {
        let Some((_, ArgValue::Text(name))) = import.values(event).find(|(key, _)| *key == "name") else { return };
        let name = import.text(name, &mut self.trace);
        match import.name(event) {
            "process_name" => _ = self.process_names.insert(pid, name),
            "thread_name" => _ = self.thread_names.insert((pid, tid), name),
            _ => {}
        }
    }
}
