//! Rules that several formats share.

use super::{FaultKind, FileRule, Rule};
use crate::model::text::{counted, duration};
use crate::model::verdict::{Evidence, Place, Verdict, Violations};
use crate::model::{Role, SliceId, Trace, Writer};

pub static TRUNCATED: FileRule = Rule {
    id: "file.truncated",
    title: "The file is whole",
    failure: "The file is cut short",
    fault: FaultKind::Lost,
    cause: "The writer was killed or ran out of disk before it finished, or the download was cut.",
    remedy: "Look in the log for a crash, a kill or a full disk. If it shows none, download the artifact again.",
}
.failing_on_findings();

pub static DAMAGED: FileRule = Rule {
    id: "file.damaged",
    title: "The file is well formed",
    failure: "The file is damaged",
    fault: FaultKind::Damaged,
    cause: "Several processes wrote to one file, a transfer changed its bytes, or the writer has a bug.",
    remedy: "Give each process its own output file, and copy the file as binary data.",
}
.failing_on_findings();

pub static DATA_LOSS: FileRule = Rule {
    id: "trace.data-loss",
    title: "No data was lost",
    failure: "Data was lost",
    fault: FaultKind::Lost,
    cause: "The trace buffer filled, or the program wrote events faster than the profiler could store them.",
    remedy: "Enlarge the profiler's buffer, or trace fewer events.",
}
.scanned_by(lost_nothing);

fn lost_nothing(trace: &Trace) -> Verdict {
    match DATA_LOSS.findings(trace) {
        verdict if verdict.violations.is_empty() && trace.stats.is_empty() => {
            Verdict::not_checked("the file keeps no count of what its writer lost")
        }
        verdict => verdict,
    }
}

pub static UNRESOLVED_ID: FileRule = Rule {
    id: "trace.unresolved-id",
    title: "Every id resolves",
    failure: "An id is never defined",
    fault: FaultKind::Lost,
    cause: "An event refers to a name, track or clock that the file never defines. The definition was lost or never written.",
    remedy: "Fix any data loss first. If there is none, the profiler wrote an id without its definition.",
}.failing_on_findings();

pub static UNDECODED: FileRule = Rule {
    id: "trace.undecoded",
    title: "Every kind of record was decoded",
    failure: "Some records were not decoded",
    fault: FaultKind::Wrong,
    cause: "The file holds kinds of data that tracevet does not read, so no check has seen them.",
    remedy: "Nothing is wrong with the file. Use the format's own viewer for that data.",
}
.warning_on_findings();

pub static EMPTY: FileRule = Rule {
    id: "trace.empty",
    title: "The trace holds events",
    failure: "The trace holds no events",
    fault: FaultKind::Absent,
    cause: "Tracing was off, no category was enabled, or the program ended before anything was written.",
    remedy: "Check that tracing and the categories you need are enabled, and that the program ran to its end.",
}
.scanned_by(holds_events);

/// For a writer that leaves a file for every process, even one that did nothing that is traced. The warning becomes a
/// failure if no other file of the test holds events.
pub static EMPTY_UNLESS_IDLE: FileRule = EMPTY.rule.scanned_by(|trace| holds_events(trace).as_warning());

fn holds_events(trace: &Trace) -> Verdict {
    // PyTorch's profiler waits for the GPU as it stops.
    let is_closing_sync = |slice| trace.recording.writer == Some(Writer::Kineto) && trace.has_role(slice, Role::Sync);
    let is_own = |slice| trace.is_echo(slice) || is_closing_sync(slice);
    match trace.event_count() {
        events @ 1.. if events == trace.slices.len() as u64 && trace.slices.ids().all(is_own) => {
            Verdict::fail(format!("the trace holds only {} of the profiler's own", counted(events, "event")))
                .comparing("at least 1 event of the program's", "none")
                .with_evidence(Evidence::slice(trace, SliceId(0), "the profiler wrote this about itself"))
        }
        0 => Verdict::fail("the file holds no event")
            .comparing("at least 1 event", "none")
            .with_evidence(Evidence::new(Place::File, format!("{} read", counted(trace.records_read, "record")))),
        events => Verdict::pass(events),
    }
}

pub static UNCLOSED: FileRule = Rule {
    id: "slice.unclosed",
    title: "Every slice ends",
    failure: "A slice never ends",
    fault: FaultKind::Absent,
    cause: "The program exited, crashed or was killed inside a region, a thread still ran at exit, or an end was lost.",
    remedy: "End each region and join each thread before exit. If the program exits inside them on purpose, waive it: \
             allow = [{ rule = \"slice.unclosed\", max = 1, reason = \"exits inside a region\" }]",
}
.scanned_by(slices_end);

fn slices_end(trace: &Trace) -> Verdict {
    let open = trace.unclosed_slices();
    let violations = Violations::of(open, |id| {
        Evidence::slice(trace, id, format!("`{}` never ends", trace.slice_name(id).unwrap_or_default()))
    });
    let actual = counted(violations.count, "unclosed slice");
    Verdict::from_violations(trace.slices.len() as u64, violations).comparing("0 unclosed slices", actual)
}

pub static STRAY_END: FileRule = Rule {
    id: "slice.stray-end",
    title: "Every end has a begin",
    failure: "An end has no begin",
    fault: FaultKind::Absent,
    cause: "A region was ended twice, on another thread or under another name, or its begin was lost.",
    remedy: "End each region once, on the thread that began it. Fix any data loss first.",
}
.failing_on_findings();

pub static REVERSED: FileRule = Rule {
    id: "slice.negative-duration",
    title: "No slice ends before it starts",
    failure: "A slice ends before it starts",
    fault: FaultKind::Wrong,
    cause: "The two times came from different clocks, or one of them was never filled in.",
    remedy: "Look in the log for clock warnings. If the same operation is always affected, report it to the profiler.",
}
.scanned_by(run_forwards);

fn run_forwards(trace: &Trace) -> Verdict {
    let reversed =
        trace.slices.times().filter_map(|(id, start, end)| Some((id, end.filter(|&end| end < start)? - start)));
    let violations = Violations::of(reversed, |(id, ns)| {
        let name = trace.slice_name(id).unwrap_or_default();
        Evidence::slice(trace, id, format!("`{name}` ends {} before it starts", duration(-ns)))
    });
    Verdict::from_violations(trace.slices.len() as u64, violations)
}

pub static CROSSED: FileRule = Rule {
    id: "slice.crossed",
    title: "Slices end in the reverse order of their begins",
    failure: "Slices end out of order",
    fault: FaultKind::Wrong,
    cause: "A region was ended by name while one inside it was still open, so the inner one was cut short.",
    remedy: "End the inner region first, or put regions that overlap on separate tracks.",
}
.warning_on_findings();
