//! rocprofv3 writes one process as several CSV files, one for each domain. A kernel is not missing
//! because the file of HIP calls lacks it.

use std::collections::BTreeMap;

use super::TestFile;
use crate::formats::rocprof_csv;
use crate::verdict::{Outcome, Verdict};

pub fn are_parts(files: &[&TestFile]) -> bool {
    files.iter().all(|file| file.is(&rocprof_csv::FORMAT))
}

/// What the names of one process's files share: `node/1234_` of `node/1234_hip_api_trace.csv`.
fn process_of(name: &str) -> &str {
    let domains = ["kernel_trace.", "memory_copy_trace.", "memory_allocation_trace.", "scratch_memory_trace."];
    let library = || Some(name[..name.rfind("_api_trace.")?].rfind(['_', '/']).map_or(0, |before| before + 1));
    let start = domains.iter().chain(&["counter_collection."]).find_map(|domain| name.rfind(domain));
    &name[..start.or_else(library).unwrap_or(name.len())]
}

/// For each process, the verdicts of the files in which something matched; if none did, one verdict.
pub fn where_found(by_file: impl Iterator<Item = Vec<Verdict>>) -> Vec<Verdict> {
    let mut claims: BTreeMap<(String, usize), Vec<Verdict>> = BTreeMap::new();
    for (position, verdict) in by_file.flat_map(|verdicts| verdicts.into_iter().enumerate()) {
        let process = process_of(verdict.file.as_deref().unwrap_or_default()).to_owned();
        claims.entry((process, position)).or_default().push(verdict);
    }
    let of_process = |verdicts: Vec<Verdict>| {
        let is_blind = |verdict: &Verdict| verdict.outcome == Outcome::NotChecked;
        let (empty, found): (Vec<_>, Vec<_>) =
            verdicts.into_iter().partition(|verdict| is_blind(verdict) || matches!(verdict.counted, Some((_, 0))));
        let most_telling = empty.into_iter().min_by_key(|verdict| (is_blind(verdict), verdict.near_misses.is_empty()));
        if found.is_empty() { Vec::from_iter(most_telling) } else { found }
    };
    claims.into_values().flat_map(of_process).collect()
}
