//! The rule for formats in which a slice states both its ends.

use crate::health::{Method, Rule};
use crate::model::Trace;
use crate::text::duration;
use crate::verdict::{Evidence, Verdict, Violations};

pub static REVERSED: Rule = Rule {
    id: "slice.negative-duration",
    title: "No slice ends before it starts",
    cause: "The two times came from different clocks, or the end was never filled in.",
    remedy: "Look in the log for clock warnings. If the same operation is always affected, report it to the profiler.",
    check: Method::Scan(run_forwards),
};

fn run_forwards(trace: &Trace) -> Verdict {
    let reversed = trace
        .slices
        .times()
        .filter_map(|(id, start, end)| Some((id, end.filter(|&end| end < start)?.saturating_sub(start))));
    let violations = Violations::of(reversed, |(id, ns)| {
        let name = trace.slice_name(id).unwrap_or_default();
        Evidence::slice(trace, id, format!("`{name}` ends {} before it starts", duration(ns.saturating_neg())))
    });
    Verdict::from_violations(trace.slices.len() as u64, violations)
}
