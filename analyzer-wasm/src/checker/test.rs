//! One test's files and rules: all that a check may depend on.

use std::collections::BTreeMap;
use std::sync::Arc;

use tracevet_artifacts::bundle::{Facts, HarnessResult, PlannedTest, Record};
use tracevet_artifacts::{File, FileTree};

use crate::formats::{Detail, Format, Input};
use crate::model::Trace;
use crate::rules::Rules;

#[derive(Clone)]
pub struct TestFile {
    /// Relative to the test's output folder; a phase's log is `log:<phase>`.
    pub name: String,
    pub file: File,
    pub format: Option<&'static Format>,
}

impl TestFile {
    pub fn is(&self, format: &Format) -> bool {
        self.format.is_some_and(|own| own.id == format.id)
    }
}

/// How the runner ran a test.
#[derive(Clone)]
pub struct Run {
    pub planned: PlannedTest,
    /// `None` when the run ended before the test did.
    pub record: Option<Record>,
}

#[derive(Clone)]
pub struct Test {
    pub name: String,
    /// `None` for loose files.
    pub run: Option<Run>,
    /// Present when another harness ran the test.
    pub harness: Option<HarnessResult>,
    pub storage: super::Storage,
    /// Sorted by name.
    pub outputs: Vec<TestFile>,
    /// In the order of the phases.
    pub logs: Vec<TestFile>,
    pub rules: Rules,
    pub facts: Arc<Facts>,
    /// The text of each rule file that a check names, by that name.
    pub rule_files: Arc<BTreeMap<String, String>>,
    pub tree: Arc<FileTree>,
}

impl Test {
    pub fn files(&self) -> impl Iterator<Item = &TestFile> {
        self.logs.iter().chain(&self.outputs)
    }

    pub fn file(&self, name: &str) -> Option<&TestFile> {
        self.files().find(|file| file.name == name)
    }

    pub fn output(&self, name: &str) -> Option<&TestFile> {
        self.outputs.get(self.outputs.binary_search_by(|file| file.name.as_str().cmp(name)).ok()?)
    }

    pub fn output_bytes(&self) -> u64 {
        self.outputs.iter().map(|file| file.file.size()).sum()
    }

    pub fn record(&self) -> Option<&Record> {
        self.run.as_ref()?.record.as_ref()
    }

    /// `None` when the file is in no format we know.
    pub fn decode(&self, file: &TestFile, detail: Detail) -> Option<Trace> {
        Some((file.format?.decode)(Input { file: &file.file, tree: &self.tree, detail }))
    }
}
