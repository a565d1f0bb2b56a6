//! Says why an operation whose key no call has is without its launch.

use hashbrown::{HashMap, HashSet};

use super::scope::Call;
use super::{CallKind, Keys};
use crate::model::gpu::{GpuOp, LaunchKind, OpKind, Source};
use crate::model::{Ns, Trace, Writer};

/// PyTorch launches its own kernels through the runtime, whose launches its profiler always records.
const PYTORCH_KERNEL: &str = "at::native::";

/// Replaces [`Source::Lost`] wherever there is another reading.
/// `calls`, and the keys and rows of `ops` in `rows`, are in the order of their keys.
pub fn explain(trace: &Trace, keys: Keys, calls: &[Call], rows: &[(u64, usize)], ops: &mut [GpuOp]) {
    if ops.iter().all(|op| op.source != Source::Lost) {
        return;
    }
    let has = |wanted: fn(CallKind) -> bool| calls.iter().any(|call| wanted(call.kind));
    let is_pytorch = trace.recording.writer == Some(Writer::Kineto);
    let linked = || ops.iter().filter(|op| op.launch().is_some());
    // ROCm's tools can trace any subset of the calls.
    let traces_launches =
        has(|kind| kind.launch().is_some()) || linked().next().is_some() || is_pytorch && !calls.is_empty();
    let traces_graphs = has(|kind| kind == CallKind::Launch(LaunchKind::Graph));
    let traces_every_kernel = has(|kind| kind == CallKind::Doorbell);
    let linked_labels: HashSet<_> = linked().map(|op| trace.slices.label(op.slice)).collect();
    // Some versions of rocprof draw flows to kernels alone.
    let links_copies = keys != Keys::Flows || linked().any(|op| op.kind != OpKind::Kernel);
    let opening = Opening::of(trace, keys, calls, ops);
    let unseen_until = is_pytorch.then(|| launched_unseen_until(trace, calls, ops)).flatten();
    let last_key = calls.last().filter(|_| keys == Keys::Counted).map_or(u64::MAX, |call| call.key);

    let keyed = rows
        .chunk_by(|a, b| a.0 == b.0)
        .flat_map(|siblings| siblings.iter().map(|&(key, row)| (key, row, siblings.len() > 1)));
    for (key, row, shares_key) in keyed {
        let op = &mut ops[row];
        if op.source != Source::Lost {
            continue;
        }
        let is_kernel = op.kind == OpKind::Kernel;
        let is_known_kernel = || {
            linked_labels.contains(&trace.slices.label(op.slice))
                || is_pytorch && trace.slice_name(op.slice).is_some_and(|name| name.contains(PYTORCH_KERNEL))
        };
        op.source = match () {
            () if Some(trace.slices.start(op.slice)) < unseen_until => Source::PerhapsNotTraced,
            () if !traces_launches || !is_kernel && !links_copies => Source::NotTraced,
            () if opening.follows(trace, op, key) => Source::BeforeWindow,
            () if is_kernel && traces_every_kernel => Source::Lost,
            // Older writers record a graph's kernels, but not its launch.
            () if shares_key && !traces_graphs => Source::PerhapsNotTraced,
            () if key > last_key || is_kernel && (shares_key || is_known_kernel()) => Source::Lost,
            // cuFFT and cuSOLVER copy through calls of the driver, which PyTorch does not record.
            () if is_pytorch && !is_kernel => Source::NotTraced,
            // A library that launches through the driver, or another runtime, does so for all its kernels.
            () => Source::PerhapsNotTraced,
        };
    }
}

/// Work that was queued before a recording runs back to back. If what precedes the first call often waits, the host was
/// launching it, and this is the time of that call.
fn launched_unseen_until(trace: &Trace, calls: &[Call], ops: &[GpuOp]) -> Option<Ns> {
    const WAIT: Ns = Ns::from_micros(25);
    const TELLING_COUNT: usize = 10;
    let first_call = calls.iter().map(|call| trace.slices.start(call.slice)).min().unwrap_or(Ns::MAX);
    let times = ops.iter().filter_map(|op| Some((trace.slices.start(op.slice), trace.slices.end(op.slice)?)));
    let mut early: Vec<_> = times.filter(|&(start, _)| start < first_call).collect();
    early.sort_unstable();
    let (mut busy_until, mut waits) = (early.first()?.0, 0);
    for &(start, end) in &early {
        waits += usize::from(start > busy_until + WAIT);
        busy_until = busy_until.max(end);
    }
    (waits >= TELLING_COUNT && 3 * waits > early.len()).then_some(first_call)
}

/// Where a recording's calls begin.
enum Opening {
    Key(u64),
    Time(Ns),
    /// By device, the start of its first operation that has a launch. A device runs its work in order.
    FirstLinked(HashMap<Option<i64>, Ns>),
}

impl Opening {
    fn of(trace: &Trace, keys: Keys, calls: &[Call], ops: &[GpuOp]) -> Self {
        match keys {
            Keys::Counted => Self::Key(calls.iter().map(|call| call.key).find(|&key| key != 0).unwrap_or_default()),
            Keys::Flows => Self::Time(calls.iter().map(|call| trace.slices.start(call.slice)).min().unwrap_or(Ns::MIN)),
            Keys::Hashes => {
                let mut firsts = HashMap::new();
                for op in ops.iter().filter(|op| op.launch().is_some()) {
                    let first = firsts.entry(trace.gpu.queue(op).device).or_insert(Ns::MAX);
                    *first = trace.slices.start(op.slice).min(*first);
                }
                Self::FirstLinked(firsts)
            }
        }
    }

    /// Whether the launch of `op` came before the opening.
    fn follows(&self, trace: &Trace, op: &GpuOp, key: u64) -> bool {
        let start = trace.slices.start(op.slice);
        match self {
            Self::Key(first) => key < *first,
            Self::Time(first) => start < *first,
            Self::FirstLinked(firsts) => firsts.get(&trace.gpu.queue(op).device).is_none_or(|&first| start < first),
        }
    }
}
