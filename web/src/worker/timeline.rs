//! One file's part of a timeline: its tracks, and where each slice lies.

use std::collections::BTreeMap;
use std::rc::Rc;

use tracevet_analyzer::model::names::short_name;
use tracevet_analyzer::model::{Ns, Owner, ProcessId, SliceId, Trace, TrackId};

use super::decoded::Decoded;
use super::lanes::Lane;
use crate::protocol::{FileOutline, Picked, Row, SliceRef, Spot, TrackGroup, TrackOutline, Window};

pub struct Timeline {
    pub decoded: Rc<Decoded>,
    pub file: u32,
    /// The time, on this file's clock, that lies at 0 on the timeline.
    pub origin: Ns,
    /// Its times have nothing to do with the other files', so it is drawn as if they began together.
    pub has_own_clock: bool,
    /// The timeline has other files too.
    pub is_one_of_many: bool,
}

impl Timeline {
    pub fn trace(&self) -> &Trace {
        &self.decoded.trace
    }

    pub fn name(&self, id: SliceId) -> &str {
        self.trace().slice_name(id).unwrap_or_default()
    }

    /// Its name, shortened if it is a kernel's. XLA names a launch after its kernel.
    pub fn label(&self, id: SliceId) -> String {
        let is_kernel = self.trace().gpu.op(id).is_some() || self.trace().gpu.launch(id).is_some();
        if is_kernel { short_name(self.name(id)) } else { self.name(id).to_owned() }
    }

    pub fn rank(&self) -> Option<u32> {
        self.trace().only_rank()
    }

    /// `Rank 2`, in a file that holds several ranks.
    pub fn rank_title(&self, process: ProcessId) -> Option<String> {
        let rank = self.trace().processes[process.index()].rank.filter(|_| self.rank().is_none())?;
        Some(format!("Rank {rank}"))
    }

    pub fn process_title(&self, process: ProcessId) -> String {
        self.rank_title(process).unwrap_or_else(|| self.trace().process_title(process))
    }

    pub fn position(&self, time: Ns) -> f64 {
        (time - self.origin).as_f64()
    }

    /// The first whole nanosecond that is not before `position`.
    pub fn time(&self, position: f64) -> Ns {
        self.origin + Ns(position.ceil() as i64)
    }

    /// A slice that is never closed reaches the end of the trace.
    pub fn end(&self, id: SliceId) -> Ns {
        let slices = &self.trace().slices;
        slices.end(id).unwrap_or(self.decoded.index().end).max(slices.start(id))
    }

    pub fn lane(&self, row: Row) -> Option<&Lane> {
        match row.track {
            Some(track) => self.decoded.index().lanes.get(track as usize)?.get(row.lane as usize),
            None => self.decoded.digest().0.get(row.lane as usize).map(|(_, lane)| lane),
        }
    }

    pub fn window(&self, id: SliceId) -> Window {
        Window { from: self.position(self.trace().slices.start(id)), to: self.position(self.end(id)) }
    }

    pub fn reference(&self, id: SliceId) -> SliceRef {
        SliceRef { file: self.file, id: id.0 }
    }

    pub fn spot(&self, id: SliceId) -> Spot {
        let (track, lane) = (Some(self.trace().slices.track(id).0), self.decoded.index().lane_of(id));
        Spot {
            slice: self.reference(id),
            row: Row { file: self.file, track, lane },
            digest_lane: self.is_one_of_many.then(|| self.decoded.digest().lane_of(id, self.end(id))).flatten(),
            window: self.window(id),
        }
    }

    pub fn picked(&self, id: SliceId) -> Picked {
        Picked { spot: self.spot(id), name: self.label(id), duration: self.trace().slices.duration(id) }
    }

    /// If the file holds several ranks, that of the slice `lead` comes first.
    pub fn outline(&self, title: String, lead: Option<SliceId>) -> FileOutline {
        let index = self.decoded.index();
        let digest = self.is_one_of_many.then(|| &self.decoded.digest().0).into_iter().flatten();
        FileOutline {
            file: self.file,
            title,
            is_rank: self.rank().is_some(),
            origin: Some(self.origin),
            bounds: index.has_events.then(|| Window { from: self.position(index.start), to: self.position(index.end) }),
            has_own_clock: self.has_own_clock,
            digest: digest.map(|&(title, _)| title.to_owned()).collect(),
            groups: self.groups(lead),
        }
    }

    fn groups(&self, lead: Option<SliceId>) -> Vec<TrackGroup> {
        let (trace, index) = (self.trace(), self.decoded.index());
        let lead =
            lead.and_then(|id| trace.process_of(trace.slices.track(id))).filter(|&id| self.rank_title(id).is_some());
        let mut groups = BTreeMap::<_, Vec<TrackId>>::new();
        for id in trace.track_ids().filter(|&id| !trace.track(id).rows.is_empty()) {
            let process = trace.process_of(id);
            groups.entry((process.is_none(), process != lead, process)).or_default().push(id);
        }
        let groups = groups.into_iter().map(|((_, _, process), mut tracks)| {
            tracks.sort_by_key(|&id| {
                let (track, tid) = (trace.track(id), trace.thread_of(id).map(|thread| thread.tid));
                (track.is_counter, !matches!(track.owner, Owner::Thread(_)), tid)
            });
            let tracks = tracks.into_iter().map(|id| TrackOutline {
                id: id.0,
                title: trace.track_title(id),
                lanes: index.lanes[id.index()].len() as u32,
                range: trace.track(id).is_counter.then(|| index.peaks[id.index()].range),
            });
            let title = process.map_or("Global tracks".to_owned(), |id| self.process_title(id));
            TrackGroup { title, tracks: tracks.collect() }
        });
        groups.collect()
    }

    pub fn pick(&self, row: Row, window: Window) -> Option<Picked> {
        let (lane, middle) = (self.lane(row)?, window.at(0.5));
        let after = lane.seek(0, self.time(middle));
        let distance = |&id: &SliceId| {
            let Window { from, to } = self.window(id);
            (from - middle).max(middle - to).max(0.0)
        };
        let neighbours = lane.ids.iter().take(after + 1).skip(after.saturating_sub(1)).copied();
        let near = neighbours.filter(|id| distance(id) <= window.length() / 2.0);
        near.min_by(|a, b| distance(a).total_cmp(&distance(b))).map(|id| self.picked(id))
    }

    /// The value that the counter in `row` has at `position`.
    pub fn sample(&self, row: Row, position: f64) -> Option<f64> {
        let track = self.trace().track_ids().find(|id| Some(id.0) == row.track)?;
        let (samples, time) = (self.trace().samples_on(track), self.time(position));
        Some(samples[..samples.partition_point(|sample| sample.ts <= time)].last()?.value)
    }
}
