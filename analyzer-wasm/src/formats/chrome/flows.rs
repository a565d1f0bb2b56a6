//! Finds the slices that flow events mean.

use std::ops::Range;

use hashbrown::HashMap;

use super::collect::TrackKey;
use super::event::Key;
use crate::model::builder::{FlowRole, FlowStep};
use crate::model::{Keyed, LabelId, Ns, Trace};

/// rocprof rounds a start and a duration down to microseconds, which can put an event just past its slice.
pub const ROUNDING: Ns = Ns::from_micros(2);

/// `T` names a thread.
#[derive(Clone, Copy)]
pub enum Binding<T> {
    Enclosing(T),
    Next(T),
    /// The slice at this byte offset.
    WrittenAt(u64),
}

/// An id after its event's label, which a `bind_id` lacks.
type FlowKey = (Option<LabelId>, Key);

#[derive(Default)]
pub struct FlowSteps {
    steps: Vec<FlowStep<FlowKey, Binding<u32>>>,
    /// A third of PyTorch's events are steps, so each names its thread by a number.
    threads: Keyed<TrackKey, ()>,
}

impl FlowSteps {
    pub fn add(&mut self, key: FlowKey, ts: Ns, role: FlowRole, at: Binding<TrackKey>) {
        let mut number = |thread| self.threads.row_of(thread) as u32;
        let at = match at {
            Binding::Enclosing(thread) => Binding::Enclosing(number(thread)),
            Binding::Next(thread) => Binding::Next(number(thread)),
            Binding::WrittenAt(origin) => Binding::WrittenAt(origin),
        };
        self.steps.push(FlowStep { key, ts, role, at });
    }

    /// A thread may have two tracks, as slices that overlap are on a second.
    pub fn connect(self, tracks: &HashMap<TrackKey, Range<u32>>, trace: &mut Trace) {
        let (mut by_origin, threads) = (HashMap::new(), self.threads.into_vec());
        if self.steps.iter().any(|step| matches!(step.at, Binding::WrittenAt(_))) {
            by_origin.extend(trace.slices.ids().map(|slice| (trace.slices.origin(slice), slice)));
        }
        let by_thread: Vec<_> = threads.iter().map(|(key, ())| tracks.get(key).cloned().unwrap_or_default()).collect();
        let tracks = |thread: u32| by_thread[thread as usize].clone();
        trace.connect_flows(self.steps, |finder, step| match step.at {
            Binding::WrittenAt(origin) => by_origin.get(&origin).copied(),
            Binding::Next(thread) => finder.next(tracks(thread), step.ts),
            Binding::Enclosing(thread) => {
                [Ns::ZERO, ROUNDING].into_iter().find_map(|slack| finder.enclosing(tracks(thread), step.ts, slack))
            }
        });
    }
}
