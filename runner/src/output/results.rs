//! A report of which only the failures have to be in memory.

use std::borrow::Cow;
use std::io;

use serde::ser::{Error, Serialize, SerializeSeq, Serializer};
use tracevet_analyzer::report::{Report, Status, TestReport};

use crate::spool::{Spool, Spooled};

pub struct Results {
    /// A test that did not fail may lack its commands, checks and files here.
    pub outline: Report,
    /// The whole report of each such test, by position.
    spooled: Vec<Option<Spooled<TestReport>>>,
}

/// Takes the reports of a run's tests, in order.
pub struct Collector {
    tests: Vec<TestReport>,
    spooled: Vec<Option<Spooled<TestReport>>>,
    spool: Spool,
}

impl Collector {
    pub fn new(tests: usize) -> Self {
        Self { tests: Vec::with_capacity(tests), spooled: Vec::with_capacity(tests), spool: Spool::default() }
    }

    pub fn push(&mut self, test: TestReport) {
        if test.outcome == Status::Fail {
            self.tests.push(test);
            self.spooled.push(None);
        } else {
            self.tests.push(TestReport { commands: Vec::new(), checks: Vec::new(), files: Vec::new(), ..test.clone() });
            self.spooled.push(Some(self.spool.put(test)));
        }
    }

    /// Brings a test's report back into memory, to be changed.
    pub fn recall(&mut self, position: usize) -> io::Result<&mut TestReport> {
        if let Some(whole) = self.spooled[position].take() {
            self.tests[position] = whole.get()?.into_owned();
        }
        Ok(&mut self.tests[position])
    }

    pub fn finish(self) -> Results {
        Results { outline: Report::new(self.tests, Vec::new(), Vec::new()), spooled: self.spooled }
    }
}

impl From<Report> for Results {
    fn from(report: Report) -> Self {
        Self { outline: report, spooled: Vec::new() }
    }
}

impl Results {
    /// Each test's whole report.
    pub fn tests(&self) -> impl Iterator<Item = io::Result<Cow<'_, TestReport>>> {
        self.outline.tests.iter().enumerate().map(|(position, test)| match self.spooled.get(position) {
            Some(Some(whole)) => whole.get(),
            _ => Ok(Cow::Borrowed(test)),
        })
    }
}

/// As the whole report.
impl Serialize for Results {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Report { format, outcome, checks, unrecognised, .. } = &self.outline;
        let (checks, unrecognised) = (checks.clone(), unrecognised.clone());
        Report { format: *format, outcome: *outcome, tests: Tests(self), checks, unrecognised }.serialize(serializer)
    }
}

struct Tests<'a>(&'a Results);

impl Serialize for Tests<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut list = serializer.serialize_seq(Some(self.0.outline.tests.len()))?;
        self.0.tests().try_for_each(|test| list.serialize_element(&test.map_err(S::Error::custom)?))?;
        list.end()
    }
}
