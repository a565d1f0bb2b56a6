//! Links the slices that share a flow id.

use super::pending::PendingId;
use super::tracks::Built;
use crate::io::parallel::both;
use crate::model::builder::{FlowStep, Placed, Tag, WORTH_THREADS};
use crate::model::{Flow, LabelId, Ns, SliceId, Slices, Trace};

/// What an event does with a flow id. Only legacy events `Start` or `Receive`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Use {
    Start,
    /// Takes the flow from the slice before, if there is one, and hands it on.
    Step,
    /// Takes it, and leaves it with the slice before.
    Receive,
    Terminate,
}

/// Where a legacy flow event is, and whether it means the slice around it and not the next.
pub type Binding = (PendingId, bool);

#[derive(Default)]
pub struct Flows {
    /// In the order of the file.
    uses: Vec<(u64, Tag, Use)>,
    tags: usize,
    /// Legacy events that are a flow's steps and no slices, by machine, id and label.
    pub steps: Vec<FlowStep<(u32, u64, LabelId), Binding>>,
}

impl Flows {
    /// For the event that gets [`Self::next_tag`].
    pub fn add(&mut self, machine: u32, id: u64, what: Use) {
        // Each machine has its own ids, and a field for it would make every use half as large again.
        self.uses.push((id ^ u64::from(machine).wrapping_mul(0x9e37_79b9_7f4a_7c15), Tag::new(self.tags), what));
    }

    pub fn next_tag(&mut self) -> Tag {
        self.tags += 1;
        Tag::new(self.tags - 1)
    }

    /// Links the slices that `build`, which is told the number of tags, adds. Another core sorts the uses meanwhile.
    pub fn link(self, trace: &mut Trace, build: impl FnOnce(&mut Trace, usize) -> Built + Send) -> Built {
        let Self { mut uses, tags, steps } = self;
        let (built, ()) = both(uses.len(), || build(trace, tags), || uses.sort_unstable_by_key(|&(id, ..)| id));

        trace.flows.extend(follow(&mut uses, &built.placed, &trace.slices));
        drop(uses);
        trace.connect_flows(steps, |finder, &FlowStep { ts, at: (track, is_enclosed), .. }| match is_enclosed {
            true => finder.enclosing(built.tracks(track), ts, Ns::ZERO),
            false => finder.next(built.tracks(track), ts),
        });
        built
    }
}

/// `uses` are in the order of their ids. Their slices lie all over memory, so every core takes a share.
fn follow(uses: &mut [(u64, Tag, Use)], placed: &Placed, slices: &Slices) -> Vec<Flow> {
    let middle = uses.get(uses.len() / 2).map_or(0, |&(id, ..)| uses.partition_point(|other| other.0 < id));
    if middle >= WORTH_THREADS {
        let (first, second) = uses.split_at_mut(middle);
        let (mut flows, more) = rayon::join(|| follow(first, placed, slices), || follow(second, placed, slices));
        flows.extend(more);
        return flows;
    }
    let mut flows = Vec::new();
    for uses in uses.chunk_by_mut(|a, b| a.0 == b.0).filter(|uses| uses.len() > 1) {
        uses.sort_unstable_by_key(|&(_, tag, what)| (placed.get(tag).map(|(ts, _)| ts), tag, what));
        let mut previous: Option<SliceId> = None;
        for (slice, what) in uses.iter().filter_map(|&(_, tag, what)| Some((placed.slice(tag)?, what))) {
            if let Some(previous) = previous.filter(|_| what != Use::Start) {
                let backwards = slices.start(slice) < slices.start(previous);
                let (from, to) = if backwards { (slice, previous) } else { (previous, slice) };
                flows.push(Flow { from, to });
            }
            previous = match what {
                Use::Start | Use::Step => Some(slice),
                Use::Receive => previous,
                Use::Terminate => None,
            };
        }
    }
    flows
}
