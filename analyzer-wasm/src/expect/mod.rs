//! Expectations: what this workload must show. Each kind is one key of a `[[check]]`.

pub mod call;

use std::sync::Arc;

use crate::checker::{Test, TestFile};
use crate::formats::Detail;
use crate::model::Trace;
use crate::rules::Check;
use crate::verdict::Verdict;

/// One decoded file under check.
pub struct Subject<'a> {
    pub test: &'a Test,
    pub file: &'a TestFile,
    pub trace: &'a Arc<Trace>,
}

pub trait Expectation: Sync {
    /// What must hold, in a few words; the check's name when the user gave none.
    fn describe(&self) -> String;

    /// Refuses, as it is loaded, an expectation that contradicts itself or can assert nothing.
    fn validate(&self) -> Result<(), String>;

    fn scope(&self) -> Scope<'_>;
}

pub enum Scope<'a> {
    /// Reads one decoded file at a time. The checker picks the files and combines the verdicts.
    Trace(&'a dyn TraceExpectation),
    /// Reads the test as a whole: its file names, logs or record.
    Test(&'a dyn TestExpectation),
}

pub trait TraceExpectation: Sync {
    fn check(&self, subject: &Subject<'_>) -> Vec<Verdict>;

    /// The ids of the formats that it can read, best first; empty for any that has a timeline.
    fn formats(&self) -> &'static [&'static str] {
        &[]
    }

    fn detail(&self) -> Detail {
        Detail::NoArgs
    }
}

pub trait TestExpectation: Sync {
    fn check(&self, test: &Test, check: &Check) -> Vec<Verdict>;
}
