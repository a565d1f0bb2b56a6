//! Lays the gathered events out on tracks.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use hashbrown::HashMap;

use super::collect::{AsyncMark, Collector, Lane, LaneKey};
use super::event::Key;
use super::flows;
use super::pair::{Paired, pair};
use crate::model::{Ns, Owner, ProcessId, StrId, Trace, TrackId};

pub fn lay_out(collector: Collector) -> Trace {
    let Collector { trace, lanes, lane_rows, async_marks, flow_steps, counters, process_names, thread_names, .. } =
        collector;
    let mut layout = Layout { trace, process_names, thread_names, processes: HashMap::new() };
    layout.trace.slices.reserve(lanes.iter().map(|lane| lane.spans.len() + lane.marks.len() / 2).sum());
    let add_lane = |lane| layout.add_lane(lane).0..layout.trace.tracks.len() as u32;
    let tracks: Vec<_> = lanes.into_iter().map(add_lane).collect();
    layout.add_async(async_marks);

    let mut counters: Vec<_> = counters.into_iter().collect();
    counters.sort_by_key(|&((pid, name), _)| (pid.order(&layout.trace.strings), layout.trace.strings.get(name)));
    for ((pid, name), samples) in counters {
        let owner = Owner::Process(layout.process(pid));
        layout.trace.add_counter_track(Some(name), owner, samples);
    }
    flows::connect(flow_steps, |lane| lane_rows.get(&lane).map_or(0..0, |&row| tracks[row].clone()), &mut layout.trace);
    layout.trace
}

struct Layout {
    trace: Trace,
    process_names: HashMap<Key, StrId>,
    thread_names: HashMap<(Key, Key), StrId>,
    processes: HashMap<Key, ProcessId>,
}

/// One asynchronous operation: a slice and all within it.
struct Operation {
    pid: Key,
    name: Option<StrId>,
    start: Ns,
    end: Ns,
    rows: Range<usize>,
}

impl Layout {
    fn process(&mut self, key: Key) -> ProcessId {
        *self.processes.entry(key).or_insert_with(|| {
            let name = self.process_names.get(&key).copied();
            match key {
                Key::Number(pid) => self.trace.add_process(Some(pid), name),
                Key::Text(text) => self.trace.add_process(None, name.or(Some(text))),
            }
        })
    }

    fn thread(&mut self, pid: Key, tid: Key) -> Owner {
        // uftrace names a thread as if it were a process.
        let name = self.thread_names.get(&(pid, tid)).or(self.thread_names.get(&(tid, tid))).copied();
        let process = Some(self.process(pid));
        Owner::Thread(match tid {
            Key::Number(tid) => self.trace.add_thread(tid, name, process),
            // A thread that has only a name gets a number that no system uses.
            Key::Text(text) => {
                self.trace.add_thread(-1 - self.trace.threads.len() as i64, name.or(Some(text)), process)
            }
        })
    }

    fn add_lane(&mut self, Lane { key, mut spans, mut marks }: Lane) -> TrackId {
        let (name, owner) = match key {
            LaneKey::Thread { pid, tid } => (None, self.thread(pid, tid)),
            LaneKey::ProcessInstants { pid } => (Some("Process instants"), Owner::Process(self.process(pid))),
            LaneKey::GlobalInstants => (Some("Global instants"), Owner::Global),
        };
        let name = name.map(|name| self.trace.strings.intern(name));
        marks.sort_by_key(|mark| mark.ts);
        let track = self.trace.add_track(name, owner);
        pair(marks, &mut self.trace);
        if spans.is_empty() {
            return track;
        }
        spans.append(&mut self.trace.take_newest_track());
        self.trace.add_track_with_overflow(name, owner, &mut spans)
    }

    /// Operations of one name share as few tracks as hold them without overlap.
    fn add_async(&mut self, mut marks: Vec<AsyncMark>) {
        marks.sort_by_key(|one| (one.key, one.mark.ts));
        // Ids of texts depend on whether arguments were read, and the order of findings must not.
        let mut by_id: Vec<_> = marks.chunk_by(|a, b| a.key == b.key).collect();
        by_id.sort_by_key(|same_id| same_id[0].mark.origin);
        let (scratch, mut pids) = (self.trace.add_track(None, Owner::Global), Vec::new());
        for same_id in by_id {
            pair(same_id.iter().map(|one| one.mark), &mut self.trace);
            pids.resize(self.trace.track(scratch).rows.len(), same_id[0].pid);
        }
        let paired = Paired::take(scratch, &mut self.trace);
        let mut operations: Vec<Operation> = Vec::new();
        for ((row, span), pid) in paired.spans.iter().enumerate().zip(pids) {
            let end = span.end.unwrap_or(Ns::MAX);
            match operations.last_mut() {
                Some(outer) if paired.parent_distances[row] > 0 => {
                    (outer.rows.end, outer.end) = (row + 1, outer.end.max(end))
                }
                _ => {
                    let name = self.trace.labels.get(span.label).name;
                    operations.push(Operation { pid, name, start: span.start, end, rows: row..row + 1 });
                }
            }
        }
        operations.sort_by_key(|one| {
            (
                one.pid.order(&self.trace.strings),
                self.trace.text(one.name),
                one.start,
                paired.spans[one.rows.start].origin,
            )
        });
        for same_name in operations.chunk_by(|a, b| (a.pid, a.name) == (b.pid, b.name)) {
            let owner = Owner::Process(self.process(same_name[0].pid));
            for track in pack(same_name) {
                self.trace.add_track(same_name[0].name, owner);
                track.into_iter().for_each(|operation| paired.push_slices(operation.rows.clone(), &mut self.trace));
            }
        }
    }
}

/// `operations` are in the order of their starts.
fn pack(operations: &[Operation]) -> Vec<Vec<&Operation>> {
    let mut tracks: Vec<Vec<&Operation>> = Vec::new();
    let mut busy_until: BinaryHeap<Reverse<(Ns, usize)>> = BinaryHeap::new();
    for operation in operations {
        let is_free = busy_until.peek().is_some_and(|Reverse((end, _))| *end <= operation.start);
        let track = if is_free && let Some(Reverse((_, track))) = busy_until.pop() {
            track
        } else {
            tracks.push(Vec::new());
            tracks.len() - 1
        };
        tracks[track].push(operation);
        busy_until.push(Reverse((operation.end, track)));
    }
    tracks
}
