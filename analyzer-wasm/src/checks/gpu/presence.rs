//! GPU recordings that hold nothing: no work, or counters that never counted.

use tracevet_artifacts::split_path;

use super::{operations, unread_part};
use crate::checks::expect::Subject;
use crate::formats::xplane;
use crate::model::gpu::{KernelTracing, MissingDevices, Readings};
use crate::model::rule::{FaultKind, Rule};
use crate::model::text::{counted, number};
use crate::model::verdict::{Evidence, Outcome, Place, Verdict};
use crate::model::{Trace, Writer};

/// One or two may be products of empty matrices, which call nothing on the CPU either.
const FEWEST_OPERATIONS: usize = 3;

pub static ABSENT: Rule = Rule {
    id: "gpu.absent",
    title: "A GPU run has GPU events",
    failure: "The trace has no GPU events",
    fault: FaultKind::Absent,
    cause: "The GPU tracer did not start: its library did not load, the driver denied it, or another profiler holds it.",
    remedy: "Look in the log for the tracer's error. Run one GPU profiler at a time, and allow it to trace.",
};

pub fn has_gpu_work(subject: &Subject<'_>) -> Option<Verdict> {
    let gpu = &subject.trace.gpu;
    let is_owed = subject.test.record().is_some_and(|record| record.gpu_traces.contains(&subject.file.name));
    let none = |message, note| {
        let verdict = Verdict::fail(message).comparing("at least 1 kernel, copy or memset", "none");
        verdict.with_evidence(Evidence::new(Place::File, note))
    };
    let recording = &subject.trace.recording;
    // XLA describes the devices that its tracer saw, while PyTorch describes them all.
    let tracer_ran = gpu.calls > 0 || recording.writer == Some(Writer::Xla) && !recording.devices.is_empty();
    match (is_owed, gpu.ops.len()) {
        (true, 0) if tracer_ran && gpu.launches.is_empty() => {
            Some(Verdict::not_checked("the GPU tracer ran, and the program launched nothing"))
        }
        (true, 0) if gpu.tracing != KernelTracing::CountersOnly => Some(none(
            "the program used a GPU while it was traced, and the trace has no kernel, copy or memset",
            "the run owes this file GPU events",
        )),
        (true, ops @ 1..) => Some(Verdict::pass(ops as u64)),
        _ => untraced_operations(subject.trace).or_else(|| {
            let missing =
                gpu.missing_devices.filter(|&it| it != MissingDevices::NotExported || is_all_there_is(subject))?;
            let verdict = none(reading_of(missing), "the tracer describes no device");
            Some(if missing == MissingDevices::Used { verdict } else { verdict.as_warning() })
        }),
    }
}

/// An export tells less than the XPlane beside it, which is judged by itself.
fn is_all_there_is(Subject { test, file, trace, .. }: &Subject<'_>) -> bool {
    let folder = split_path(&file.name).0;
    let has_original =
        test.outputs.iter().any(|other| other.is(&xplane::FORMAT) && split_path(&other.name).0 == folder);
    !has_original && unread_part(trace).is_none()
}

fn reading_of(missing: MissingDevices) -> &'static str {
    match missing {
        MissingDevices::Used => {
            "programs ran on a GPU, and the profile describes none: the GPU tracer was on, but did not start"
        }
        MissingDevices::Wanted => {
            "the GPU tracer was on, and the profile describes no GPU: the tracer did not start, or the host has none"
        }
        MissingDevices::Present => "the host has a GPU, but its tracer did not start: any GPU work is missing",
        MissingDevices::NotExported => {
            "programs ran on a device, and the export describes none: the device's tracer did not start, or was off"
        }
    }
}

fn untraced_operations(trace: &Trace) -> Option<Verdict> {
    let untraced = (!trace.gpu.has_events()).then(|| operations::without_launch(trace));
    let untraced = untraced.filter(|untraced| untraced.len() >= FEWEST_OPERATIONS)?;
    let is_certain = trace.gpu.owes_calls && operations::lacks_cpu_products(trace);
    let violations = operations::violations(trace, &untraced, "ran on a GPU, and has no launch");
    let reading =
        if is_certain { "they were all lost, or removed from the file" } else { "they were lost, or not traced" };
    let count = counted(untraced.len() as u64, "operation");
    let message = format!("at least {count} ran on a GPU, and the trace has no GPU call or kernel: {reading}");
    let verdict = Verdict { violations, ..Verdict::fail(message) };
    Some(if is_certain { verdict } else { verdict.as_warning() })
}

pub static ZERO_COUNTERS: Rule = Rule {
    id: "gpu.zero-counters",
    title: "Hardware counters counted something",
    failure: "Every counter reads zero",
    fault: FaultKind::Wrong,
    cause: "The driver denied the counters, or the GPU's power mode turns them off. Or no kernel did what they count.",
    remedy: "Allow the profiler to read the GPU's counters, and add one that every kernel raises.",
};

pub fn counted_something(trace: &Trace) -> Option<Verdict> {
    let Readings { count, nonzero, first } = trace.gpu.readings;
    if count == 0 || nonzero > 0 {
        return (count > 0).then(|| Verdict::pass(count));
    }
    let place = first.map_or(Place::File, |ts| Place::Span { track_id: None, ts, dur: Default::default() });
    let verdict = Verdict::fail(format!("every counter reading is zero, of {}", number(count)));
    Some(
        Verdict { examined: count, ..verdict }
            .with_evidence(Evidence::new(place, "the first reading is zero"))
            .as_warning(),
    )
}

/// rocprofv3 runs a program once for each set of counters, and a set may count what no kernel does.
pub fn excuse_idle_passes(verdicts: &mut [&mut (&Rule, Verdict)]) {
    let is_of_a_pass = |(rule, verdict): &(&Rule, Verdict)| {
        let folders = ["pmc_", "pass_"];
        rule.id == ZERO_COUNTERS.id
            && verdict.file.iter().any(|file| folders.iter().any(|start| file.starts_with(start)))
    };
    if verdicts.iter().any(|it| is_of_a_pass(it) && it.1.outcome == Outcome::Pass) {
        for (_, zeros) in verdicts.iter_mut().filter(|it| is_of_a_pass(it) && it.1.outcome == Outcome::Warn) {
            let reason = "its counters are zero, but those of another pass of the run are not";
            *zeros = Verdict { file: zeros.file.take(), ..Verdict::not_checked(reason) };
        }
    }
}
