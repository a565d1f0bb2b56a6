//! Finds the tests in a file tree and checks them.

mod artifact;
mod combine;
mod contents;
mod harness;
mod loose;
mod options;
mod parallel;
mod parts;
mod schedule;
mod shards;
mod storage;
mod test;
mod waive;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

pub use artifact::{Artifact, ArtifactError};
pub use combine::combine;
pub use contents::Contents;
pub use options::Options;
pub use parallel::map_within_memory;
pub use schedule::is_merged;
pub use storage::{RULES as BUNDLE_RULES, Storage};
pub use test::{Run, Test, TestFile};
pub use waive::{UNUSED_WAIVER, UnusedWaiver, WaiverUse};

use crate::diagnosis::diagnose;
use crate::expect::Subject;
use crate::formats::Detail;
use crate::health::Rule;
use crate::model::Trace;
use crate::profiler_log::{self, Log};
use crate::reconcile::Reconciler;
use crate::report::{CheckReport, FileReport, Status, TestReport};
use crate::rules::Over;
use crate::run_checks;
use crate::verdict::{Outcome, Verdict};
use schedule::{Scheduled, Work};

/// How much evidence a report holds for each check.
pub const EVIDENCE_LIMIT: usize = 10;

pub fn check_test(test: &Test) -> TestReport {
    check_test_and(test, |_, _| {})
}

/// Shows each trace to `visit` too, before it is dropped.
pub fn check_test_and(test: &Test, visit: impl Fn(&TestFile, &Trace) + Sync) -> TestReport {
    let checker = Checker::new(test);
    map_within_memory(
        &checker.files(),
        |file| file.file.size(),
        |file| {
            if let Some(trace) = test.decode(file, checker.detail(file)) {
                visit(file, &trace);
                checker.file(file, &Arc::new(trace));
            }
        },
    );
    checker.finish()
}

/// What one decoded file gave, kept so that its trace can be dropped.
#[derive(Default)]
struct FileResults {
    health: Vec<CheckReport>,
    /// By the position of the expectation in the schedule.
    expectations: BTreeMap<usize, Vec<Verdict>>,
}

/// Checks one test in steps, for a caller that decodes its files and may keep them:
/// [`Self::file`] for each of [`Self::files`], in any order, then [`Self::finish`].
pub struct Checker<'a> {
    test: &'a Test,
    schedule: Vec<Scheduled<'a>>,
    evidence_limit: usize,
    reconciler: Reconciler<'a>,
    results: Mutex<BTreeMap<String, FileResults>>,
}

impl<'a> Checker<'a> {
    pub fn new(test: &'a Test) -> Self {
        let (schedule, reconciler) = (schedule::of(test), Reconciler::new(test));
        Self { test, schedule, evidence_limit: EVIDENCE_LIMIT, reconciler, results: Mutex::default() }
    }

    pub fn with_evidence_limit(self, evidence_limit: usize) -> Self {
        Self { evidence_limit, ..self }
    }

    /// The files to decode.
    pub fn files(&self) -> Vec<&'a TestFile> {
        self.test.outputs.iter().filter(|file| file.format.is_some()).collect()
    }

    /// How much of `file` its checks need.
    pub fn detail(&self, file: &TestFile) -> Detail {
        let readers = self.schedule.iter().filter_map(|scheduled| scheduled.reader_of(file));
        readers.map(|expectation| expectation.detail()).max().unwrap_or(Detail::NoArgs)
    }

    pub fn file(&self, file: &TestFile, trace: &Arc<Trace>) {
        self.reconciler.file(file, trace);
        let mut results = FileResults::default();
        let readers = self.schedule.iter().filter(|scheduled| scheduled.reader_of(file).is_some());
        let called: Vec<_> = readers.filter_map(|scheduled| Some(scheduled.expectation.rule()?.id)).collect();
        for rule in file.format.iter().flat_map(|format| format.rules).filter(|rule| !called.contains(&rule.id)) {
            results.health.extend(rule.apply(trace).map(|verdict| rule_report(rule, self.settle(verdict, file))));
        }
        if file.format.is_some_and(|format| format.only_describes_a_run()) {
            results.health.retain(|check| check.outcome.is_failure());
        }
        let subject = Subject::new(self.test, file, trace);
        for (position, scheduled) in self.schedule.iter().enumerate() {
            if let Some(expectation) = scheduled.reader_of(file) {
                let verdicts = expectation.check(&subject).into_iter().map(|verdict| self.settle(verdict, file));
                results.expectations.insert(position, verdicts.collect());
            }
        }
        self.results.lock().unwrap_or_else(PoisonError::into_inner).insert(file.name.clone(), results);
    }

    fn settle(&self, mut verdict: Verdict, file: &TestFile) -> Verdict {
        verdict.file.get_or_insert_with(|| file.name.clone());
        verdict.violations.evidence.truncate(self.evidence_limit);
        verdict.violations.evidence.shrink_to_fit();
        verdict
    }

    pub fn finish(self) -> TestReport {
        let test = self.test;
        let mut results = self.results.into_inner().unwrap_or_else(PoisonError::into_inner);
        let of_whole_test =
            run_checks::check(test).into_iter().chain(harness::check(test)).chain(storage::check_masking(test));
        let mut checks: Vec<_> = of_whole_test.map(|(rule, verdict)| rule_report(rule, verdict)).collect();
        checks.extend(results.values_mut().flat_map(|file| std::mem::take(&mut file.health)));
        let logs = Log::of_profiler(test);
        let across_files = profiler_log::check(test, &logs).into_iter().chain(self.reconciler.finish(&logs));
        checks.extend(across_files.map(|(rule, verdict)| rule_report(rule, verdict)));
        for (position, Scheduled { check, name, key, expectation, work }) in self.schedule.into_iter().enumerate() {
            let verdicts = match work {
                Work::Decided(verdict) => vec![*verdict],
                Work::Test(expectation) => expectation.check(test, check),
                Work::Files(reader, files) => {
                    let by_file = results.values_mut().filter_map(|file| file.expectations.remove(&position));
                    match check.over.unwrap_or_default() {
                        Over::Each if parts::are_parts(&files) => parts::where_found(by_file),
                        over => reader.combine(over, by_file.collect()),
                    }
                }
            };
            checks.extend(verdicts.into_iter().map(|mut verdict| {
                let name = match (name, verdict.name.take()) {
                    (Some(check), Some(part)) => format!("{check}: {part}"),
                    (check, part) => check.map(str::to_owned).or(part).unwrap_or_else(|| expectation.describe()),
                };
                match expectation.rule() {
                    Some(rule) => rule_report(rule, verdict.named(name)),
                    None => check_report(key, name, verdict),
                }
            }));
        }
        for check in &mut checks {
            check.evidence.truncate(self.evidence_limit);
            waive::apply(test, check);
        }
        storage::settle(test, |damage| test_report(test, damage.into_iter().chain(checks).collect()))
    }
}

pub fn rule_report(rule: &Rule, verdict: Verdict) -> CheckReport {
    let mut report = check_report(rule.id, verdict.name.clone().unwrap_or_else(|| rule.title.to_owned()), verdict);
    if report.outcome >= Outcome::Warn {
        report.cause = Some(rule.cause.to_owned());
        report.remedy.get_or_insert_with(|| rule.remedy.to_owned());
    }
    report
}

fn check_report(id: &str, name: String, verdict: Verdict) -> CheckReport {
    let Verdict { outcome, file, message, expected, actual, examined, violations, near_misses, remedy, .. } = verdict;
    let (id, evidence, violations) = (id.to_owned(), violations.evidence, violations.count);
    CheckReport {
        id,
        name,
        outcome,
        file,
        message,
        expected,
        actual,
        examined,
        violations,
        evidence,
        near_misses,
        remedy,
        cause: None,
        waived: None,
    }
}

fn test_report(test: &Test, checks: Vec<CheckReport>) -> TestReport {
    let (planned, record) = (test.run.as_ref().map(|run| &run.planned), test.record());
    let phases = record.map_or(&[][..], |record| &record.phases);
    let outcome = Status::of(&checks);
    let file = |file: &TestFile| FileReport {
        name: file.name.clone(),
        size: file.file.size(),
        format: file.format.map(|format| format.id.to_owned()),
    };
    TestReport {
        name: test.name.clone(),
        outcome,
        case: planned.map(|planned| planned.case.clone()),
        mode: planned.map(|planned| planned.mode.clone()),
        skip_reason: record.and_then(|record| record.skipped.clone()),
        flaky: outcome == Status::Pass && record.is_some_and(|record| record.earlier_failures > 0),
        quarantined: planned.is_some_and(|planned| planned.quarantined),
        wall_ns: phases
            .iter()
            .filter(|phase| !phase.background)
            .map(|phase| phase.usage.wall_ns)
            .reduce(u64::saturating_add),
        overhead: record.and_then(run_checks::Overhead::of),
        commands: phases.iter().map(|phase| phase.command.clone()).collect(),
        diagnosis: diagnose(test, &checks),
        checks,
        files: test.files().map(file).collect(),
    }
}
