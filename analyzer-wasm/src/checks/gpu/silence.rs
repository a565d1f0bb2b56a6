//! Losses that leave no launch without its kernel, since both are gone or no kernel was owed.

use hashbrown::HashSet;

use super::{operations, when};
use crate::model::gpu::{Fate, LaunchKind, Source};
use crate::model::rule::{FaultKind, Rule};
use crate::model::text::{counted, number};
use crate::model::verdict::{Evidence, Verdict, Violations};
use crate::model::{SliceId, Trace, Writer};

/// Fewer operations or copies than this may well have had no work.
const TELLING_COUNT: usize = 10;

pub static WENT_SILENT: Rule = Rule {
    id: "gpu.went-silent",
    title: "GPU tracing lasts as long as the recording",
    failure: "GPU tracing stops before the recording does",
    fault: FaultKind::Lost,
    cause: "The profiler's buffer for GPU events filled, which stops calls and kernels together. Or the program turned GPU tracing off.",
    remedy: "Profile fewer steps, or enlarge the profiler's buffer for GPU events.",
};

/// Only PyTorch's profiler goes on recording the operations above the launches. It ends with a wait for the GPU.
pub fn went_silent(trace: &Trace) -> Option<Verdict> {
    trace.recording.writer.filter(|&writer| writer == Writer::Kineto)?;
    let (gpu, slices) = (&trace.gpu, &trace.slices);
    let calls = gpu.launches.iter().map(|launch| launch.slice).chain(gpu.device_syncs.iter().map(|sync| sync.slice));
    let last_call = calls.map(|call| slices.start(call)).max()?;
    let later = trace.track_ids().filter(|&track| !trace.track(track).is_counter).flat_map(|track| {
        let rows = trace.track(track).rows.clone();
        (slices.first_not_early(rows.clone(), |start| start <= last_call)..rows.end).map(SliceId)
    });
    let mut later: Vec<_> = later.filter(|&slice| trace.slice_category(slice) == Some("cpu_op")).collect();
    if later.len() >= TELLING_COUNT {
        let launching: HashSet<_> =
            gpu.launches.iter().filter_map(|launch| Some(slices.label(slices.parent(launch.slice)?))).collect();
        later.retain(|&slice| launching.contains(&slices.label(slice)));
    }
    if later.len() < TELLING_COUNT {
        return Some(gap(trace).unwrap_or(Verdict::pass(gpu.launches.len() as u64)));
    }
    let message = format!(
        "the last GPU call is {}, and {} of kinds that launched work follow it: GPU tracing stopped, or was turned off",
        when(trace, last_call, last_call),
        counted(later.len() as u64, "operation")
    );
    Some(at_operations(trace, &later, message))
}

/// CUPTI records the flush with which a program pauses it.
fn gap(trace: &Trace) -> Option<Verdict> {
    // Kernels that lost only their launches have a rule of their own.
    let has_orphans = || trace.gpu.ops.iter().any(|op| matches!(op.source, Source::Lost | Source::PerhapsNotTraced));
    if !trace.gpu.owes_calls || trace.strings.find("Buffer Flush").is_some() || has_orphans() {
        return None;
    }
    let start = |slice: &SliceId| trace.slices.start(*slice);
    let mut silent = Some(operations::without_launch(trace)).filter(|silent| silent.len() >= TELLING_COUNT)?;
    // An idle expert's product of empty matrices launches nothing either, and returns far sooner.
    let quickest = operations::quickest_launching_product(trace)?;
    silent.retain(|&slice| trace.slices.duration(slice).is_some_and(|time| time + time >= quickest));
    let mut launches: Vec<_> = trace.gpu.launches.iter().map(|launch| start(&launch.slice)).collect();
    silent.sort_by_key(start);
    launches.sort_unstable();
    let launches_before = |slice: &SliceId| launches.partition_point(|&launch| launch < start(slice));
    let run =
        silent.chunk_by(|a, b| launches_before(a) == launches_before(b)).find(|run| run.len() >= TELLING_COUNT)?;
    let message = format!(
        "{} in a row ran on a GPU and have no launch, {}: GPU tracing stopped for a while",
        counted(run.len() as u64, "operation"),
        when(trace, start(run.first()?), start(run.last()?))
    );
    Some(at_operations(trace, run, message))
}

fn at_operations(trace: &Trace, slices: &[SliceId], message: String) -> Verdict {
    let violations = operations::violations(trace, slices, "has no launch");
    Verdict { violations, examined: trace.gpu.launches.len() as u64, ..Verdict::fail(message) }.as_warning()
}

/// CUDA's tracer records copies with kernels. ROCm does small copies on the host, and XLA's calls have other names.
pub fn lost_every_copy(trace: &Trace) -> Option<Verdict> {
    let copies = trace.gpu.launches.iter().filter(|launch| launch.kind == LaunchKind::Copy);
    let copies = copies.filter(|copy| !matches!(copy.fate, Fate::Captured | Fate::Failed));
    let name = |slice| trace.slice_name(slice).unwrap_or_default();
    let is_idle = copies.clone().all(|copy| copy.fate == Fate::NoWork && name(copy.slice).starts_with("cu"));
    let count = Some(copies.clone().count()).filter(|&count| is_idle && count >= TELLING_COUNT)?;
    let message =
        format!("none of {} calls to copy has its copy: copies were lost, or not traced", number(count as u64));
    let violations = Violations::of(copies, |copy| {
        Evidence::slice(trace, copy.slice, format!("`{}` has no copy", name(copy.slice)))
    });
    Some(Verdict { violations, examined: count as u64, ..Verdict::fail(message) }.as_warning())
}
