//! Rules that several formats share.

use super::{Method, Rule};
use crate::model::Trace;
use crate::text::counted;
use crate::verdict::{Evidence, Place, Verdict, Violations};

pub static TRUNCATED: Rule = Rule {
    id: "file.truncated",
    title: "The file is whole",
    cause: "The writer was killed or ran out of disk before it finished, or the download was cut.",
    remedy: "Download the artifact again. If the file is still cut, look in the log for a crash, a kill or a full disk.",
    check: Method::FailOnFindings,
};

pub static DAMAGED: Rule = Rule {
    id: "file.damaged",
    title: "The file is well formed",
    cause: "Several processes wrote to one file, a transfer changed its bytes, or the writer has a bug.",
    remedy: "Give each process its own output file, and copy the file as binary data.",
    check: Method::FailOnFindings,
};

pub static DATA_LOSS: Rule = Rule {
    id: "trace.data-loss",
    title: "No data was lost",
    cause: "The trace buffer filled, or the program wrote events faster than the profiler could store them.",
    remedy: "Enlarge the profiler's buffer (for rocprof-sys, ROCPROFSYS_PERFETTO_BUFFER_SIZE_KB), or trace fewer events.",
    check: Method::FailOnFindings,
};

pub static UNRESOLVED_ID: Rule = Rule {
    id: "trace.unresolved-id",
    title: "Every id resolves",
    cause: "An event refers to a name, track or clock that the file never defines. The definition was lost or never written.",
    remedy: "Fix any data loss first. If there is none, the profiler wrote an id without its definition.",
    check: Method::FailOnFindings,
};

pub static UNDECODED: Rule = Rule {
    id: "trace.undecoded",
    title: "Every kind of record was decoded",
    cause: "The file holds kinds of data that tracevet does not read, so no check has seen them.",
    remedy: "Nothing is wrong with the file. Use the format's own viewer for that data.",
    check: Method::WarnOnFindings,
};

pub static EMPTY: Rule = Rule {
    id: "trace.empty",
    title: "The trace holds events",
    cause: "Tracing was off, no category was enabled, or the program ended before anything was written.",
    remedy: "Check that tracing and the categories you need are enabled, and that the program ran to its end.",
    check: Method::Scan(holds_events),
};

fn holds_events(trace: &Trace) -> Verdict {
    match trace.slices.len() + trace.counters.len() {
        0 => Verdict::fail("the trace holds no slices and no counter samples")
            .comparing("at least 1 event", "none")
            .with_evidence(Evidence::new(Place::File, format!("{} read", counted(trace.records_read, "record")))),
        events => Verdict::pass(events as u64),
    }
}

pub static UNCLOSED: Rule = Rule {
    id: "slice.unclosed",
    title: "Every slice ends",
    cause: "The program exited, crashed or was killed inside a region, a thread still ran at exit, or an end was lost.",
    remedy: "End each region and join each thread before exit. If the program exits inside them on purpose, waive it: \
             allow = [{ rule = \"slice.unclosed\", max = 1, reason = \"exits inside a region\" }]",
    check: Method::Scan(slices_end),
};

fn slices_end(trace: &Trace) -> Verdict {
    let open = trace.slices.unclosed();
    let violations = Violations::of(open, |id| {
        Evidence::slice(trace, id, format!("`{}` never ends", trace.slice_name(id).unwrap_or_default()))
    });
    let actual = counted(violations.count, "unclosed slice");
    Verdict::from_violations(trace.slices.len() as u64, violations).comparing("0 unclosed slices", actual)
}

pub static STRAY_END: Rule = Rule {
    id: "slice.stray-end",
    title: "Every end has a begin",
    cause: "A region was ended twice, on another thread or under another name, or its begin was lost.",
    remedy: "End each region once, on the thread that began it. Fix any data loss first.",
    check: Method::FailOnFindings,
};
