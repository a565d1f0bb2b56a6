//! The calls that prove that launched work had finished.

use hashbrown::HashMap;

use super::interval;
use crate::model::gpu::OpKind;
use crate::model::{Ns, ProcessId, SliceId, Trace};

pub struct Syncs {
    /// By host process and start.
    calls: Vec<(Option<ProcessId>, Ns, SliceId)>,
}

impl Syncs {
    /// A sync does not name its device, so it proves something only in a process that runs kernels on one.
    pub fn of(trace: &Trace) -> Self {
        let (mut runs_kernels, mut devices) = (vec![false; trace.gpu.queues.len()], HashMap::new());
        let kernels = trace.gpu.ops.iter().take_while(|_| !trace.gpu.device_syncs.is_empty());
        kernels.filter(|op| op.kind == OpKind::Kernel).for_each(|op| runs_kernels[op.queue.index()] = true);
        for (queue, _) in trace.gpu.queues.iter().zip(runs_kernels).filter(|&(_, runs_kernels)| runs_kernels) {
            let (first, has_others) = devices.entry(queue.process).or_insert((queue.device, false));
            *has_others |= *first != queue.device;
        }
        let syncs = trace
            .gpu
            .device_syncs
            .iter()
            .filter(|sync| devices.get(&sync.process).is_none_or(|&(_, has_others)| !has_others));
        let ended = syncs.map(|sync| sync.slice).filter(|&slice| trace.slices.end(slice).is_some());
        let mut calls: Vec<_> =
            ended.map(|slice| (host_process(trace, slice), trace.slices.start(slice), slice)).collect();
        calls.sort_unstable();
        Self { calls }
    }

    /// The first sync that began after `launch` returned.
    pub fn after(&self, trace: &Trace, launch: SliceId) -> Option<SliceId> {
        self.calls.first()?;
        let (process, returned) = (host_process(trace, launch), interval(trace, launch).end);
        let &(own, _, sync) =
            self.calls.get(self.calls.partition_point(|call| (call.0, call.1) < (process, returned)))?;
        (own == process).then_some(sync)
    }
}

fn host_process(trace: &Trace, call: SliceId) -> Option<ProcessId> {
    trace.process_of(trace.slices.track(call))
}
