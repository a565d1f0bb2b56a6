//! Which of a test's files a panel shows.

use std::collections::HashSet;

use tracevet_analyzer::explain::summary::steps;
use tracevet_analyzer::formats::{self, FORMATS, Format};
use tracevet_analyzer::model::report::{FileReport, TestReport};
use tracevet_analyzer::model::verdict::{Outcome, Place};
use tracevet_analyzer::run::is_merged_name;

use crate::protocol::Traces;

pub fn format_of(file: &FileReport) -> Option<&'static Format> {
    formats::by_id(file.format.as_deref()?)
}

pub fn has_timeline(file: &FileReport) -> bool {
    format_of(file).is_some_and(Format::has_timeline)
}

pub fn opens_in_perfetto(test: &TestReport, name: &str) -> bool {
    test.files.iter().find(|file| file.name == name).and_then(format_of).is_some_and(Format::opens_in_perfetto)
}

pub fn is_text(file: &FileReport) -> bool {
    is_log(file) || file.name.ends_with(".txt")
}

fn is_log(file: &FileReport) -> bool {
    file.name.starts_with("log:") || file.name.ends_with(".log")
}

/// The files on which a check gave `outcome` or worse.
fn noted(test: &TestReport, outcome: Outcome) -> HashSet<&str> {
    test.checks.iter().filter(|check| check.outcome >= outcome).filter_map(|check| check.file.as_deref()).collect()
}

/// Among those that `suits`: one that failed, in the format that checks prefer, or else a log.
pub fn most_telling(test: &TestReport, suits: impl Fn(&FileReport) -> bool) -> Option<&FileReport> {
    let failed = noted(test, Outcome::Fail);
    test.files.iter().filter(|file| suits(file)).min_by_key(|file| {
        let preference = FORMATS.iter().position(|format| Some(format.id) == file.format.as_deref());
        (!failed.contains(&*file.name), preference.unwrap_or(FORMATS.len()), is_merged_name(&file.name), !is_log(file))
    })
}

/// The files that share a timeline with `chosen`: all of its format. Those that checks point at come first.
pub fn traces_with(test: &TestReport, chosen: &FileReport) -> Traces {
    // A merged trace repeats its ranks.
    let kind = |file: &FileReport| (file.format.clone(), is_merged_name(&file.name));
    let mut files: Vec<&str> =
        test.files.iter().filter(|file| kind(file) == kind(chosen)).map(|file| &*file.name).collect();
    let first = steps::first(test).map(|step| (&steps::listed(test, step.check)[step.index], step.check));
    let lead =
        first.and_then(|(evidence, check)| evidence.file.as_deref().or_else(|| test.checks[check?].file.as_deref()));
    let (failed, warned) = (noted(test, Outcome::Fail), noted(test, Outcome::Warn));
    let urgency =
        |name: &str| [lead == Some(name), failed.contains(name), warned.contains(name)].iter().position(|&is| is);
    // By length first, so that rank 10 follows rank 9.
    files.sort_by_cached_key(|&name| (urgency(name).unwrap_or(usize::MAX), name.len(), name));
    let flagged = files.partition_point(|name| urgency(name).is_some());
    let lead = match first.map(|(evidence, _)| &evidence.place) {
        Some(&Place::Slice { id, .. }) if lead == files.first().copied() => Some(id),
        _ => None,
    };
    Traces { test: test.name.clone(), files: files.into_iter().map(str::to_owned).collect(), flagged, lead }
}

#[cfg(test)]
mod tests {
    use super::super::results::tests::three_ranks_with_the_last_failing;
    use super::*;

    #[test]
    fn the_failing_rank_is_shown_first_and_the_rest_in_order() {
        let test = three_ranks_with_the_last_failing();
        assert_eq!(most_telling(&test, has_timeline).unwrap().name, "rank-11");
        assert_eq!(*traces_with(&test, &test.files[0]).files, ["rank-11", "rank-9", "rank-10"]);
    }
}
