//! One trace, made of a file of kernels or copies and the files of calls that launched them.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::{Keys, Linker, Work};
use crate::model::gpu::{Doubt, KernelTracing, OpKind, Queue};
use crate::model::{Label, NewSlice, Ns, Owner, SliceId, Trace};

pub struct Joined {
    /// The slices and tracks of the file of work keep their ids.
    pub trace: Trace,
    first_call: usize,
    /// For each call, the position of its file and its id there.
    sources: Vec<(usize, SliceId)>,
}

impl Joined {
    pub fn new(work: &Trace, calls: &[&Trace]) -> Self {
        let mut trace = Trace::default();
        trace.recording.clock = work.recording.clock;
        trace.recording.writer = work.recording.writer;
        trace.findings.extend(
            calls.iter().chain([&work]).flat_map(|part| part.findings.keys()).map(|&rule| (rule, Default::default())),
        );
        let mut linker = Linker::new(Keys::Counted);
        for track in work.track_ids() {
            let name = trace.strings.intern(work.track_title(track));
            trace.add_track(Some(name), Owner::Global);
            work.slices_on(track).for_each(|slice| _ = copy(work, slice, None, &mut trace));
        }
        for &(slice, key) in &work.gpu.keys {
            if let Some(op) = work.gpu.op(slice) {
                let Queue { device, stream, .. } = work.gpu.queue(op);
                linker.add_work(Work { process: None, key, slice, kind: op.kind, device, stream });
            }
        }
        let mut joined = Self { first_call: trace.slices.len(), trace, sources: Vec::new() };
        joined.add_calls(calls, &mut linker);
        let trace = &mut joined.trace;
        linker.finish(trace);
        trace.gpu.skips.clone_from(&work.gpu.skips);
        trace.gpu.doubt = is_excerpt(work, calls).then_some(Doubt::Excerpt);
        if work.gpu.ops.iter().all(|op| op.kind != OpKind::Kernel) {
            trace.gpu.tracing = KernelTracing::InAnotherFile;
        }
        joined
    }

    /// One track for each thread, so that a call nests in those of other files.
    fn add_calls(&mut self, parts: &[&Trace], linker: &mut Linker) {
        let mut threads: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (position, part) in parts.iter().enumerate() {
            for &(slice, key) in &part.gpu.keys {
                let tid = part.thread_of(part.slices.track(slice)).map_or(0, |thread| thread.tid);
                let order = (part.slices.start(slice), Reverse(part.slices.end(slice).unwrap_or(Ns::MAX)));
                threads.entry(tid).or_default().push((order, position, slice, key));
            }
        }
        for (tid, mut calls) in threads {
            calls.sort_unstable();
            let thread = self.trace.add_thread(tid, None, None);
            self.trace.add_track(None, Owner::Thread(thread));
            let mut open: Vec<(SliceId, Ns)> = Vec::new();
            for ((_, Reverse(end)), position, slice, key) in calls {
                while open.pop_if(|outer| outer.1 < end).is_some() {}
                let call = copy(parts[position], slice, open.last().map(|outer| outer.0), &mut self.trace);
                open.push((call, end));
                self.sources.push((position, slice));
                super::rocm::add_call(&self.trace, linker, None, key, call);
            }
        }
    }

    /// The position of a call's file, and its id there; `None` for the work's own slices.
    pub fn source_of(&self, slice: SliceId) -> Option<(usize, SliceId)> {
        self.sources.get(slice.index().checked_sub(self.first_call)?).copied()
    }
}

fn copy(from: &Trace, slice: SliceId, parent: Option<SliceId>, to: &mut Trace) -> SliceId {
    let [category, name] =
        [from.slice_category(slice), from.slice_name(slice)].map(|text| Some(to.strings.intern(text?)));
    let (start, end, origin) = (from.slices.start(slice), from.slices.end(slice), from.slices.origin(slice));
    let label = to.labels.intern(Label { category, name });
    to.push_slice(NewSlice { start, end, label, parent, origin })
}

/// Every traced call takes the next key, so with most keys absent, rows or whole files were left out.
fn is_excerpt(work: &Trace, calls: &[&Trace]) -> bool {
    let keys = calls.iter().chain([&work]).flat_map(|part| &part.gpu.keys).map(|&(_, key)| key);
    let mut keys: Vec<_> = keys.filter(|&key| key != 0).collect();
    keys.sort_unstable();
    keys.dedup();
    keys.first().zip(keys.last()).is_some_and(|(first, last)| (keys.len() as u64) < (last - first) / 2)
}
