//! Summaries of a test's files, made while it is checked, so that each file is decoded once.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use super::diagnosis::diagnose;
use crate::checks::{Test, check_test_and};
use crate::formats::timemory::call_trees;
use crate::formats::{FORMATS, Format};
use crate::model::Trace;
use crate::model::report::TestReport;
use crate::run::{TestFile, is_merged};

/// What is kept of one file.
pub struct Summary<T> {
    /// Absent unless the file is one rank's.
    pub rank: Option<u32>,
    pub content: T,
}

/// For each format of a test, in the order in which checks prefer them: its files' summaries, by their names.
pub type Summaries<T> = Vec<(&'static Format, Vec<Summary<T>>)>;

/// Takes a test's decoded files, in any order and from any thread.
pub struct Surveyor<'a, T> {
    test: &'a Test,
    /// The ids of the formats of which the test has a file that is not a merged one.
    unmerged: Vec<&'static str>,
    /// By the file's position among the test's outputs.
    summaries: Mutex<BTreeMap<usize, Summary<T>>>,
}

impl<'a, T> Surveyor<'a, T> {
    pub fn new(test: &'a Test) -> Self {
        let has_own_files = |format: &&&Format| test.outputs.iter().any(|file| file.is(format) && !is_merged(file));
        let unmerged = FORMATS.iter().filter(has_own_files).map(|format| format.id).collect();
        Self { test, unmerged, summaries: Mutex::default() }
    }

    /// Passes over a file that only repeats others. `summarise` gets the file's position among the outputs.
    pub fn add(&self, file: &TestFile, trace: &Trace, summarise: impl FnOnce(u32) -> T) {
        let repeats_ranks = is_merged(file) && file.format.is_some_and(|format| self.unmerged.contains(&format.id));
        if let Ok(position) = self.test.outputs.binary_search_by(|other| other.name.cmp(&file.name))
            && !(repeats_ranks || repeats_laps(self.test, file, trace))
        {
            let summary = Summary { rank: trace.only_rank(), content: summarise(position as u32) };
            self.summaries.lock().unwrap_or_else(PoisonError::into_inner).insert(position, summary);
        }
    }

    pub fn finish(self) -> Summaries<T> {
        let mut by_format: Summaries<T> = FORMATS.iter().map(|&format| (format, Vec::new())).collect();
        for (position, summary) in self.summaries.into_inner().unwrap_or_else(PoisonError::into_inner) {
            if let Some((_, own)) = by_format.iter_mut().find(|(format, _)| self.test.outputs[position].is(format)) {
                own.push(summary);
            }
        }
        by_format.retain(|(_, summaries)| !summaries.is_empty());
        by_format
    }
}

pub struct Survey<'a, T> {
    pub test: &'a Test,
    pub report: TestReport,
    pub summaries: Summaries<T>,
}

impl<'a, T: Send> Survey<'a, T> {
    /// `summarise` gets each trace, and its file's position among the test's outputs.
    pub fn of(test: &'a Test, summarise: impl Fn(&Trace, u32) -> T + Sync) -> Self {
        let surveyor = Surveyor::new(test);
        let visit = |file: &TestFile, trace: &Trace| surveyor.add(file, trace, |position| summarise(trace, position));
        let report = check_test_and(test, diagnose, visit);
        Self { test, report, summaries: surveyor.finish() }
    }
}

/// timemory's other metrics repeat the calls of `wall_clock`, and mix samples in.
fn repeats_laps(test: &Test, file: &TestFile, trace: &Trace) -> bool {
    call_trees(trace).first().is_some_and(|tree| {
        let sibling = file.name.replace(&tree.metric, "wall_clock");
        sibling != file.name && test.output(&sibling).is_some()
    })
}
