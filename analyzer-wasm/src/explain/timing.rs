//! Where a trace's time went: by kernel, by launching operation, by step and by call.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use hashbrown::HashMap;

use crate::model::measure::{Measure, MeasureKind};
use crate::model::names::{lasting_name, short_name};
use crate::model::noise::{ids_in, is_paced_by_time, is_sampled_category, without_ids};
use crate::model::verdict::Evidence;
use crate::model::{LabelId, Ns, Role, SliceId, Trace};

/// How many measures of one kind a file keeps. Its totals count them all.
const MEASURES_KEPT: usize = 256;
/// A quartile is taken from at most this many calls, evenly spread.
const CALLS_KEPT: usize = 128;

/// The calls of one measure, in nanoseconds.
#[derive(Clone, Default)]
pub struct Timing {
    pub calls: u64,
    pub total: f64,
    /// The total if every call took as long as the lower quartile. A busy host delays some calls, and seldom those.
    pub undisturbed: f64,
    /// The variance of the total that follows from the calls' own spread, and its degrees of freedom.
    pub variance: f64,
    pub freedom: f64,
    /// The longest call.
    pub evidence: Option<Evidence>,
}

impl Timing {
    fn add(&mut self, other: &Self) {
        self.calls += other.calls;
        self.total += other.total;
        self.undisturbed += other.undisturbed;
        self.variance += other.variance;
        self.freedom += other.freedom;
    }
}

#[derive(Clone, Default)]
pub struct Timings(pub BTreeMap<Measure, Timing>);

impl Timings {
    /// `file` is the name that its evidence gets.
    pub fn of(trace: &Trace, file: &str) -> Self {
        let mut gatherer = Gatherer { trace, file, timings: Self::default() };
        gatherer.add_gpu_work();
        gatherer.add_calls();
        gatherer.add_steps();
        gatherer.timings
    }

    pub fn merge(&mut self, other: Self) {
        other.0.into_iter().for_each(|(measure, timing)| self.add(measure, timing));
    }

    fn add(&mut self, measure: Measure, timing: Timing) {
        match self.0.entry(measure) {
            Entry::Occupied(mut known) => known.get_mut().add(&timing),
            Entry::Vacant(place) => drop(place.insert(timing)),
        }
    }

    pub fn get(&self, kind: MeasureKind) -> Option<&Timing> {
        self.0.get(&kind.into())
    }
}

/// Sums up the calls of one measure as they come.
#[derive(Default)]
struct Tally {
    calls: u64,
    total: f64,
    squares: f64,
    /// One call in `2 ^ thinnings`.
    kept: Vec<Ns>,
    thinnings: u32,
    longest: Option<(Ns, SliceId)>,
}

impl Tally {
    #[inline]
    fn add(&mut self, slice: SliceId, time: Ns) {
        let time = time.max(Ns::ZERO);
        if self.calls.trailing_zeros() >= self.thinnings {
            self.keep(time);
        }
        self.calls += 1;
        self.total += time.as_f64();
        self.squares += time.as_f64() * time.as_f64();
        self.longest = self.longest.max(Some((time, slice)));
    }

    #[cold]
    fn keep(&mut self, time: Ns) {
        if self.kept.len() == CALLS_KEPT {
            self.kept = self.kept.iter().copied().step_by(2).collect();
            self.thinnings += 1;
        }
        self.kept.push(time);
    }

    fn timing(&mut self) -> Timing {
        let (calls, quartile) = (self.calls as f64, (self.kept.len() - 1) / 4);
        let spread = (self.squares - self.total * self.total / calls).max(0.0) / (calls - 1.0).max(1.0);
        Timing {
            calls: self.calls,
            total: self.total,
            undisturbed: self.kept.select_nth_unstable(quartile).1.as_f64() * calls,
            variance: spread * calls,
            freedom: calls - 1.0,
            evidence: None,
        }
    }
}

/// A slice's label, and those of what it lies within.
type Key = (LabelId, [Option<LabelId>; 2]);

struct Gatherer<'a> {
    trace: &'a Trace,
    file: &'a str,
    timings: Timings,
}

impl Gatherer<'_> {
    /// A collective is left out, since its time is mostly a wait for other ranks.
    fn add_gpu_work(&mut self) {
        let (trace, label) = (self.trace, |slice| self.trace.slices.label(slice));
        let mut kernels: HashMap<Key, Tally> = HashMap::new();
        let mut by_operation: BTreeMap<SliceId, (Key, Ns)> = BTreeMap::new();
        for op in trace.gpu.ops.iter().filter(|op| !trace.has_role(op.slice, Role::Collective)) {
            let Some(time) = trace.slices.duration(op.slice) else { continue };
            let within = op.launch().and_then(|launch| trace.operation_of(launch)).map(|operation| {
                let ((name, [marker, _]), total) = by_operation.entry(operation).or_insert_with(|| {
                    let marker = trace.callers(operation).find(|&caller| trace.has_role(caller, Role::Marker));
                    ((label(operation), [marker.map(label), None]), Ns::ZERO)
                });
                *total += time;
                [Some(*name), *marker]
            });
            kernels.entry((label(op.slice), within.unwrap_or_default())).or_default().add(op.slice, time);
        }
        let mut operations: HashMap<Key, Tally> = HashMap::new();
        for (slice, (key, time)) in by_operation {
            operations.entry(key).or_default().add(slice, time);
        }
        self.add_tallies(MeasureKind::Kernel, kernels, Some(MeasureKind::GpuTime));
        self.add_tallies(MeasureKind::Operation, operations, None);
    }

    fn add_calls(&mut self) {
        let (trace, slices) = (self.trace, &self.trace.slices);
        let uses = LabelUse::of_all(trace);
        let mut calls: HashMap<Key, Tally> = HashMap::new();
        for track in trace.track_ids() {
            // Backwards, a call comes after those inside it. This holds their time, by their depth.
            let mut inner: Vec<Ns> = Vec::new();
            for slice in trace.slices_on(track).rev() {
                let (depth, time, label) = (slices.depth(slice) as usize, slices.duration(slice), slices.label(slice));
                inner.resize(inner.len().max(depth + 2), Ns::ZERO);
                let inside = std::mem::take(&mut inner[depth + 1]);
                inner[depth] += time.unwrap_or(inside);
                if let (Some(time), LabelUse::Work) = (time, uses[label.index()])
                    && !trace.is_echo(slice)
                {
                    let caller = slices.parent(slice).map(|parent| slices.label(parent));
                    let caller = caller.filter(|caller| uses[caller.index()] != LabelUse::Step);
                    calls.entry((label, [caller, None])).or_default().add(slice, time - inside);
                }
            }
        }
        self.add_tallies(MeasureKind::Call, calls, Some(MeasureKind::HostTime));
    }

    fn add_steps(&mut self) {
        let mut steps = Tally::default();
        for step in &self.trace.steps {
            self.trace.slices.duration(step.slice).into_iter().for_each(|time| steps.add(step.slice, time));
        }
        if steps.calls > 0 {
            let timing = Timing { evidence: self.evidence(&steps, None), ..steps.timing() };
            self.timings.add(MeasureKind::Step.into(), timing);
        }
    }

    fn add_tallies(&mut self, kind: MeasureKind, tallies: HashMap<Key, Tally>, sum: Option<MeasureKind>) {
        let mut tallies: Vec<_> = tallies.into_iter().collect();
        // Sums of floats depend on their order, which a hash map's must not decide.
        tallies.sort_unstable_by(|a, b| b.1.total.total_cmp(&a.1.total).then(a.0.cmp(&b.0)));
        let (trace, ids, mut all) = (self.trace, ids_in(self.trace), Timing::default());
        let text = |label: LabelId| trace.text(trace.labels.get(label).name).unwrap_or_default();
        let name_of = |label: LabelId| without_ids(&lasting_name(text(label)), &ids);
        for (position, ((label, within), tally)) in tallies.iter_mut().enumerate() {
            let timing = tally.timing();
            all.add(&timing);
            if position < MEASURES_KEPT {
                let name = if kind == MeasureKind::Kernel { short_name(text(*label)) } else { name_of(*label) };
                let within: Vec<_> = within.iter().flatten().map(|&outer| name_of(outer)).collect();
                let evidence = self.evidence(tally, within.first().filter(|_| kind == MeasureKind::Kernel));
                self.timings.add(Measure { kind, name, within }, Timing { evidence, ..timing });
            }
        }
        if let Some(sum) = sum.filter(|_| all.calls > 0) {
            self.timings.add(sum.into(), all);
        }
    }

    fn evidence(&self, tally: &Tally, launcher: Option<&String>) -> Option<Evidence> {
        let which = if tally.calls == 1 { "the only one".into() } else { format!("the longest of {}", tally.calls) };
        let launcher = launcher.map(|operation| format!(" that `{operation}` launched")).unwrap_or_default();
        Some(Evidence::slice(self.trace, tally.longest?.1, which + &launcher).in_file(self.file))
    }
}

/// What the slices of a label mean for the host's time.
#[derive(Clone, Copy, PartialEq, Eq)]
enum LabelUse {
    Work,
    /// It waits for something else, runs on a device, or was only sampled.
    Other,
    /// Its name may change with each step, so it is no call's caller.
    Step,
}

impl LabelUse {
    /// Indexed by label.
    fn of_all(trace: &Trace) -> Vec<Self> {
        let of_label = |(id, label): (u32, &crate::model::Label)| match trace.label_roles.get(LabelId(id)) {
            Some(Role::Sync | Role::Sample) => Self::Other,
            _ if trace.text(label.name).is_some_and(is_paced_by_time) => Self::Other,
            _ if trace.text(label.category).is_some_and(is_sampled_category) => Self::Other,
            _ => Self::Work,
        };
        let mut uses: Vec<_> = (0..).zip(trace.labels.all()).map(of_label).collect();
        let others = trace.gpu.ops.iter().map(|op| op.slice).chain(trace.collectives.iter().map(|each| each.slice));
        others.for_each(|slice| uses[trace.slices.label(slice).index()] = Self::Other);
        trace.steps.iter().for_each(|step| uses[trace.slices.label(step.slice).index()] = Self::Step);
        uses
    }
}
