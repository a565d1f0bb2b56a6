//! Health rules: what holds for any healthy output. They are always on.

pub mod common;

use crate::model::Trace;
use crate::verdict::Verdict;

/// What the user is told about a rule. `check` finds its violations.
pub struct Rule {
    pub id: &'static str,
    /// What holds when it passes, such as "No data was lost".
    pub title: &'static str,
    /// Why it usually fails.
    pub cause: &'static str,
    pub remedy: &'static str,
    pub check: Method,
}

pub enum Method {
    /// Fails on what the decoder passed to [`Trace::report`].
    FailOnFindings,
    /// The same, for oddities that healthy tools produce.
    WarnOnFindings,
    Scan(fn(&Trace) -> Verdict),
    /// Judged for a whole test or archive, by the module that declares the rule.
    Elsewhere,
}

impl Rule {
    pub fn apply(&self, trace: &Trace) -> Option<Verdict> {
        match self.check {
            Method::FailOnFindings => Some(self.findings(trace)),
            Method::WarnOnFindings => Some(self.findings(trace).as_warning()),
            Method::Scan(scan) => Some(scan(trace)),
            Method::Elsewhere => None,
        }
    }

    /// Fails on what the decoder reported under this rule.
    pub fn findings(&self, trace: &Trace) -> Verdict {
        Verdict::from_violations(trace.records_read, trace.findings.get(self.id).cloned().unwrap_or_default())
    }
}
