//! What Nsight Systems says of its own CUDA tracer.

use super::Tables;
use crate::formats::sqlite::Select;
use crate::model::rule::{FaultKind, FileRule, Rule};
use crate::model::text::{counted, number};
use crate::model::verdict::{Evidence, Place, Verdict};
use crate::model::{Severity, Stat, Trace};

pub static DIAGNOSTICS: FileRule = Rule {
    id: "nsight.diagnostics",
    title: "Nsight Systems reports no trouble with CUDA tracing",
    failure: "Nsight Systems reports trouble with CUDA tracing",
    fault: FaultKind::Lost,
    cause: "The CUDA tracer did not start or dropped events. A program that does not use CUDA gets the first of these messages too.",
    remedy: "Use an Nsight Systems that supports your driver, run no other GPU profiler beside it, and let the program exit normally.",
}
.scanned_by(judge);

const TABLE: &str = "DIAGNOSTIC_EVENT";
const ERROR: i64 = 3;
/// How many errors the tracer gave, in a recording that has no CUDA event.
const FATAL_ERRORS: &str = "nsight_fatal_cuda_errors";

/// Whole recordings have it too, so it tells only if there is no GPU work.
const NOT_ALL: &str = "Not all CUDA events might have been collected";
const SIGNS_OF_LOSS: [&str; 2] = ["incomplete CUPTI events dropped", "CUPTI events might be missing"];
/// Each process without CUDA gets it, so it tells only if no process has any.
const NOT_STARTED: &str = "CUDA profiling might have not been started";
/// The rest is a process's count of the rows in [`COUNTED_TABLES`].
const COLLECTED: &str = "Number of CUDA events collected:";
const COUNTED_TABLES: &str = "CUPTI_ACTIVITY_KIND_";

fn judge(trace: &Trace) -> Verdict {
    match trace.stats.iter().find(|stat| stat.name == FATAL_ERRORS) {
        None => Verdict::not_checked("the export has no diagnostics"),
        Some(Stat { value: 0, .. }) => DIAGNOSTICS.findings(trace).as_warning(),
        Some(_) => DIAGNOSTICS.findings(trace),
    }
}

pub fn read(tables: &mut Tables<'_>, trace: &mut Trace) {
    let has_cuda = trace.gpu.has_events();
    let (mut messages, mut fatal, mut collected) = (0, 0, 0u64);
    tables.for_each(Select::all(TABLE, &["text", tables.if_present(TABLE, "severity")]), |row| {
        let said = String::from_utf8_lossy(row.text(0));
        let is_error = row.get::<Option<i64>>(1)? == Some(ERROR) && said.contains("CUPTI");
        let count = said.strip_prefix(COLLECTED).and_then(|count| count.trim().trim_end_matches('.').parse().ok());
        (messages, collected) = (messages + 1, collected.saturating_add(count.unwrap_or(0)));
        fatal += u64::from(is_error && !has_cuda);
        let is_cut_off = trace.gpu.ops.is_empty() && said.contains(NOT_ALL);
        if is_error
            || is_cut_off
            || SIGNS_OF_LOSS.iter().any(|sign| said.contains(sign))
            || !has_cuda && said.contains(NOT_STARTED)
        {
            let place = Place::Row { columns: vec!["text".to_owned()], values: vec![said.as_ref().into()] };
            trace.report(&DIAGNOSTICS, || Evidence::new(place, format!("Nsight Systems says: {said}")));
        }
        Ok(())
    });
    if messages > 0 {
        trace.stats.push(Stat { name: FATAL_ERRORS, index: None, severity: Severity::Error, value: fatal });
    }
    if trace.gpu.calls + (trace.gpu.ops.len() as u64) < collected {
        let rows = tables.rows_in(|table| table.starts_with(COUNTED_TABLES));
        let note = format!(
            "Nsight Systems collected {}, and the export holds {}: the rest were lost, or left out on export",
            counted(collected, "CUDA event"),
            number(rows)
        );
        if rows < collected {
            trace.report(&DIAGNOSTICS, || Evidence::new(Place::File, note));
        }
    }
}
