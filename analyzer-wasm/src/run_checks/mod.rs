//! What a test's record shows about the run itself.

use serde::{Deserialize, Serialize};

use crate::checker::Test;
use crate::health::{Method, Rule};
use crate::verdict::Verdict;

/// What the runner expects of a run.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RunRules {}

pub static EXIT: Rule = Rule {
    id: "run.exit",
    title: "Every command succeeds",
    cause: "The program or the profiler failed, crashed or hung.",
    remedy: "Read the end of the log.",
    check: Method::Elsewhere,
};

pub fn check(test: &Test) -> Vec<(&'static Rule, Verdict)> {
    let Some(run) = &test.run else { return Vec::new() };
    let Some(record) = &run.record else { return vec![(&EXIT, Verdict::fail("the run ended before this test did"))] };
    let verdicts = record.phases.iter().map(|phase| match phase.exit.is_success() {
        true => Verdict::pass(1),
        false => Verdict::fail(format!("{} {}", phase.name, phase.exit)),
    });
    verdicts.map(|verdict| (&EXIT, verdict)).collect()
}
