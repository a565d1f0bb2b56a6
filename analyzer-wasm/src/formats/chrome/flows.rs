//! Ties flow events to slices. A flow that lacks a start or an end is healthy: PyTorch writes many.

use hashbrown::HashMap;

use super::collect::LaneKey;
use super::event::Key;
use super::pair::MAX_SEARCH_DEPTH;
use crate::model::{Flow, LabelId, Ns, SliceId, Trace, TrackId};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct FlowKey {
    pub id: Key,
    /// `None` for a `bind_id`.
    pub label: Option<LabelId>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Start,
    Step,
    End,
}

/// Which slice of its thread a flow event means.
#[derive(Clone, Copy)]
pub enum Binding {
    Enclosing,
    Next,
    /// The one at this byte offset.
    WrittenAt(u64),
}

pub struct FlowStep {
    pub key: FlowKey,
    pub ts: Ns,
    pub role: Role,
    pub lane: LaneKey,
    pub binding: Binding,
}

pub fn connect(mut steps: Vec<FlowStep>, track_of: impl Fn(LaneKey) -> Option<TrackId>, trace: &mut Trace) {
    steps.sort_by_key(|step| step.ts);
    let mut latest: HashMap<FlowKey, SliceId> = HashMap::new();
    // An end may be written before a start of the same time, and an id may be used again after its end.
    for moment in steps.chunk_by(|a, b| a.ts == b.ts) {
        let mut early = Vec::new();
        let mut follow = |step: &FlowStep, slice, trace: &mut Trace| {
            let from = latest.get(&step.key).copied().filter(|_| step.role != Role::Start);
            trace.flows.extend(from.map(|from| Flow { from, to: slice }));
            if step.role == Role::Start || step.role == Role::Step && from.is_some() {
                latest.insert(step.key, slice);
            }
            from.is_some() || step.role == Role::Start
        };
        for step in moment {
            let Some(slice) = track_of(step.lane).and_then(|track| bind(step, track, trace)) else { continue };
            if !follow(step, slice, trace) {
                early.push((step, slice));
            }
        }
        for (step, slice) in early {
            follow(step, slice, trace);
        }
    }
}

fn bind(step: &FlowStep, track: TrackId, trace: &Trace) -> Option<SliceId> {
    let slices = &trace.slices;
    let rows = trace.track(track).rows.clone();
    let starts = &slices.starts()[rows.start as usize..rows.end as usize];
    let first_row_not =
        |is_before: &dyn Fn(Ns) -> bool| rows.start + starts.partition_point(|&start| is_before(start)) as u32;
    let from_now = || (first_row_not(&|start| start < step.ts)..rows.end).map(SliceId);
    match step.binding {
        Binding::Next => from_now().next(),
        Binding::WrittenAt(origin) => {
            from_now().take_while(|&slice| slices.start(slice) == step.ts).find(|&slice| slices.origin(slice) == origin)
        }
        Binding::Enclosing => {
            let latest = (rows.start..first_row_not(&|start| start <= step.ts)).next_back().map(SliceId);
            let holds = |slice: &SliceId| slices.end(*slice).is_none_or(|end| end >= step.ts);
            // rocprof rounds times down to microseconds, which can put the event just past its slice.
            std::iter::successors(latest, |&slice| slices.parent(slice)).take(MAX_SEARCH_DEPTH).find(holds).or(latest)
        }
    }
}
