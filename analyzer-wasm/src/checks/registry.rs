//! Every rule, and how it is judged: one module and one line of [`REGISTRY`] for each set of them.

use tracevet_artifacts::Damage;
use tracevet_artifacts::bundle::Bundle;

use super::expect::Subject;
use super::expect::call::Call;
use super::{
    Test, empty, gpu, harness, history, log, packing, profiler, ranks, reconcile, record, shards, storage, unread,
    waive,
};
use crate::model::Trace;
use crate::model::rule::Rule;
use crate::model::verdict::Verdict;
use crate::run::TestFile;

pub type Verdicts = Vec<(&'static Rule, Verdict)>;

/// A report lists a test's checks in this order, and then the user's own.
pub static REGISTRY: &[RuleSet] = &[
    RuleSet::new("runs", record::RULES, Judge::Test(record::check)),
    RuleSet::new("other harnesses", &[&harness::TEST_PASSED], Judge::Test(harness::check)),
    RuleSet::new("files", &[&unread::UNREAD], Judge::Test(unread::check)),
    // Each format lists its own.
    RuleSet::new("files", &[], Judge::Trace(rules_of_format)),
    RuleSet::new("files", &[&packing::GZIPPED_TWICE], Judge::Test(packing::check)),
    RuleSet::new("traces of GPU work", gpu::RULES, Judge::Trace(gpu::check)),
    RuleSet::new("logs", log::RULES, Judge::Traces(log::start)),
    RuleSet::new("profilers", profiler::TEST_RULES, Judge::Test(profiler::check_test)),
    RuleSet::new("profilers", profiler::TRACE_RULES, Judge::Trace(profiler::check_trace)),
    RuleSet::new("several files", reconcile::RULES, Judge::Traces(reconcile::start)),
    RuleSet::new("the ranks of a job", ranks::RULES, Judge::Traces(ranks::start)),
    RuleSet::new(
        "artifacts",
        &[&storage::ARCHIVE_DAMAGED, &storage::ARCHIVE_UNSUPPORTED],
        Judge::Damage(storage::of_damage),
    ),
    RuleSet::new("artifacts", &[&shards::SHARD_MISSING], Judge::Bundles(shards::missing)),
    RuleSet::new("artifacts", &[&storage::FILE_CHANGED, &storage::CREDENTIAL, &storage::NOT_RECHECKED], Judge::Report),
    RuleSet::new("runs with a history", history::RULES, Judge::History),
    RuleSet::new("waivers", &[&waive::UNUSED_WAIVER], Judge::Report),
    RuleSet::new("checks that call it", Call::RULES, Judge::Call),
];

pub struct RuleSet {
    /// What its rules are about, for the reference.
    pub applies_to: &'static str,
    pub rules: &'static [&'static Rule],
    pub judge: Judge,
}

impl RuleSet {
    const fn new(applies_to: &'static str, rules: &'static [&'static Rule], judge: Judge) -> Self {
        Self { applies_to, rules, judge }
    }
}

/// What a set of rules is shown.
pub enum Judge {
    /// A test's record, logs and file names.
    Test(fn(&Test) -> Verdicts),
    /// Each decoded file, with its test.
    Trace(fn(&Subject<'_>) -> Verdicts),
    /// All of a test's decoded files, of which it keeps summaries.
    Traces(for<'a> fn(&'a Test) -> Box<dyn Collector + 'a>),
    /// Each fault of an archive.
    Damage(fn(&Damage) -> (&'static Rule, Verdict)),
    /// All the bundles of an input.
    Bundles(fn(&[Bundle]) -> Verdicts),
    /// The finished report, after waivers, so that no waiver excuses it.
    Report,
    /// A test's report and its earlier runs, in `explain`.
    History,
    /// What a user's check hands it.
    Call,
}

/// Judges several files together without holding their traces.
pub trait Collector: Sync {
    /// Called once for each decoded file, in any order and from any thread.
    fn file(&self, file: &TestFile, trace: &Trace);

    fn finish(self: Box<Self>) -> Verdicts;
}

fn rules_of_format(subject: &Subject<'_>) -> Verdicts {
    let Some(format) = subject.file.format else { return Vec::new() };
    let verdicts = format.rules.iter().map(|&rule| (&rule.rule, rule.apply(subject.trace)));
    let verdicts = verdicts.filter(|(_, verdict)| verdict.outcome.is_failure() || !format.only_describes_a_run());
    empty::withhold_if_all_undecoded(subject.trace, verdicts.collect())
}
