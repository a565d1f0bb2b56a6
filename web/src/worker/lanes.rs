//! An index that finds the slice or sample at any pixel without looking at its neighbours.

use std::cell::OnceCell;

use tracevet_analyzer::model::{Flow, Ns, Sample, SliceId, Trace};

/// How many lanes an overlapping slice tries before it gets a new one.
const LANES_TRIED: usize = 64;
const PEAK_FAN_OUT: usize = 32;

/// Slices that do not overlap, so that their ends are in order too.
#[derive(Default)]
pub struct Lane {
    pub ids: Vec<SliceId>,
    pub ends: Vec<Ns>,
}

impl Lane {
    /// Of slices that overlap, it keeps the first. `end` is that of the trace.
    pub fn without_overlaps(trace: &Trace, mut slices: Vec<SliceId>, end: Ns) -> Self {
        slices.sort_by_key(|&id| trace.slices.start(id));
        let mut lane = Self::default();
        for id in slices {
            let start = trace.slices.start(id);
            if lane.ends.last().is_none_or(|&last| last <= start) {
                lane.ids.push(id);
                lane.ends.push(trace.slices.end(id).unwrap_or(end).max(start));
            }
        }
        lane
    }

    /// The first slice from `first` on that ends at `time` or later. It costs the log of the distance.
    pub fn seek(&self, first: usize, time: Ns) -> usize {
        let rest = self.ends.get(first..).unwrap_or_default();
        let mut reach = 1;
        while rest.get(reach - 1).is_some_and(|&end| end < time) {
            reach *= 4;
        }
        let skipped = reach / 4;
        first + skipped + rest[skipped..reach.min(rest.len())].partition_point(|&end| end < time)
    }
}

/// The greatest value in any run of a counter's samples.
#[derive(Default)]
pub struct Peaks {
    /// Each level holds the peaks of the one before, which for the first is the samples.
    levels: Vec<Vec<f64>>,
    pub range: (f64, f64),
}

fn peak(values: impl Iterator<Item = f64>) -> f64 {
    values.fold(f64::NEG_INFINITY, f64::max)
}

impl Peaks {
    fn new(samples: &[Sample]) -> Self {
        let finite = samples.iter().map(|sample| sample.value).filter(|value| value.is_finite());
        let range = finite.fold((0.0, 0.0), |(low, high): (f64, f64), value| (low.min(value), high.max(value)));
        let first: Vec<f64> = samples.chunks(PEAK_FAN_OUT).map(|run| peak(run.iter().map(|at| at.value))).collect();
        let next = |level: &Vec<f64>| {
            (level.len() > 1).then(|| level.chunks(PEAK_FAN_OUT).map(|run| peak(run.iter().copied())).collect())
        };
        Self { levels: std::iter::successors(Some(first), next).collect(), range }
    }

    pub fn between(&self, samples: &[Sample], mut first: usize, mut end: usize) -> f64 {
        let mut best = f64::NEG_INFINITY;
        let mut level: Option<usize> = None;
        while first < end {
            let value = |index: usize| level.map_or_else(|| samples[index].value, |level| self.levels[level][index]);
            let inner_first = first.next_multiple_of(PEAK_FAN_OUT).min(end);
            let inner_end = (end / PEAK_FAN_OUT * PEAK_FAN_OUT).max(inner_first);
            best = best.max(peak((first..inner_first).chain(inner_end..end).map(value)));
            (first, end) = (inner_first / PEAK_FAN_OUT, inner_end / PEAK_FAN_OUT);
            level = Some(level.map_or(0, |level| level + 1));
        }
        best
    }
}

pub struct Index {
    pub start: Ns,
    pub end: Ns,
    pub has_events: bool,
    /// By track.
    pub lanes: Vec<Vec<Lane>>,
    pub peaks: Vec<Peaks>,
    lane_of: Vec<u32>,
    is_recursive: OnceCell<Vec<bool>>,
    /// Both ends of every flow, as a time and an index into the trace's flows, in order.
    pub flow_ends: Vec<(Ns, u32)>,
}

impl Index {
    pub fn new(trace: &Trace) -> Self {
        let bounds = trace.bounds();
        let (start, end) = bounds.unwrap_or_default();
        let mut lane_of = vec![0; trace.slices.len()];
        let mut lanes_of_track = |track| {
            let mut lanes: Vec<Lane> = Vec::new();
            for id in trace.slices_on(track) {
                let begins = trace.slices.start(id);
                let highest = trace.slices.parent(id).map_or(0, |parent| lane_of[parent.index()] as usize + 1);
                let is_free = |&lane: &usize| lanes[lane].ends.last().is_none_or(|&last| last <= begins);
                let lane = (highest..lanes.len()).take(LANES_TRIED).find(is_free).unwrap_or(lanes.len());
                if lane == lanes.len() {
                    lanes.push(Lane::default());
                }
                lanes[lane].ids.push(id);
                lanes[lane].ends.push(trace.slices.end(id).unwrap_or(end).max(begins));
                lane_of[id.index()] = lane as u32;
            }
            lanes
        };
        let lanes = trace.track_ids().map(&mut lanes_of_track).collect();
        let peaks = trace.track_ids().map(|track| Peaks::new(trace.samples_on(track))).collect();
        // Each half is mostly in order already.
        let ends =
            |end: fn(&Flow) -> SliceId| trace.flows.iter().map(move |flow| trace.slices.start(end(flow))).zip(0..);
        let mut flow_ends: Vec<_> = ends(|flow| flow.from).chain(ends(|flow| flow.to)).collect();
        flow_ends.sort();
        Self {
            start,
            end,
            has_events: bounds.is_some(),
            lanes,
            peaks,
            lane_of,
            is_recursive: OnceCell::new(),
            flow_ends,
        }
    }

    pub fn lane_of(&self, id: SliceId) -> u32 {
        self.lane_of[id.index()]
    }

    /// Whether the slice lies inside another of its name and category.
    pub fn is_recursive(&self, trace: &Trace, id: SliceId) -> bool {
        self.is_recursive.get_or_init(|| recursive_calls(trace))[id.index()]
    }
}

fn recursive_calls(trace: &Trace) -> Vec<bool> {
    let (slices, mut stack) = (&trace.slices, Vec::new());
    let mut open_calls = vec![0_u32; trace.labels.all().len()];
    let is_recursive = |id| {
        while let Some(ended) = stack.pop_if(|top| Some(*top) != slices.parent(id)) {
            open_calls[slices.label(ended).index()] -= 1;
        }
        stack.push(id);
        let calls = &mut open_calls[slices.label(id).index()];
        *calls += 1;
        *calls > 1
    };
    slices.ids().map(is_recursive).collect()
}

#[cfg(test)]
mod tests {
    use tracevet_analyzer::model::{CounterValue, TrackId};

    use super::*;

    #[test]
    fn seek_agrees_with_a_scan() {
        let lane = Lane { ids: Vec::new(), ends: (0..300).map(|index| Ns(index / 2)).collect() };
        for (first, time) in (0..305).flat_map(|first| (-1..155).map(move |time| (first, time))) {
            let scanned = (first..300).find(|&index| lane.ends[index] >= Ns(time)).unwrap_or(first.max(300));
            assert_eq!(lane.seek(first, Ns(time)), scanned, "from {first} to {time}");
        }
    }

    #[test]
    fn peaks_agree_with_a_scan() {
        let sample = |ts| Sample::new(Ns(ts), CounterValue::Int(ts * 7919 % 2503), TrackId(0));
        let samples: Vec<_> = (0..2500).map(sample).collect();
        let peaks = Peaks::new(&samples);
        for (first, end) in
            (0..2500).step_by(61).flat_map(|first| (first..=2500).step_by(47).map(move |end| (first, end)))
        {
            assert_eq!(peaks.between(&samples, first, end), peak(samples[first..end].iter().map(|at| at.value)));
        }
    }
}
