//! Finds the tests in a file tree: those of its bundles, and one for each folder of loose outputs.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Deserialize;
use tracevet_artifacts::bundle::{self, BundledTest, Facts, LOGS_FOLDER, OUTPUT_FOLDER};
use tracevet_artifacts::{File, FileTree, OpenError, split_path};

use super::{Options, Run, Test, TestFile, check_test, map_within_memory, rule_report, waive};
use crate::formats;
use crate::health::{Method, Rule};
use crate::report::{CheckReport, Report, TestReport};
use crate::rules::Rules;
use crate::verdict::{Evidence, Verdict};

pub static ARCHIVE_DAMAGED: Rule = Rule {
    id: "archive.damaged",
    title: "The archive is whole",
    cause: "The download was cut, or the job died while it wrote the archive.",
    remedy: "Download the artifact again.",
    check: Method::Elsewhere,
};

#[derive(Debug, thiserror::Error)]
pub enum ArtifactError {
    #[error(transparent)]
    Open(#[from] OpenError),
    #[error("the bundle's checks for {test} cannot be read")]
    Rules { test: String, source: serde_json::Error },
}

pub struct Artifact {
    pub tests: Vec<Test>,
    checks: Vec<CheckReport>,
    unrecognised: Vec<String>,
}

impl Artifact {
    pub fn open(tree: FileTree, options: &Options) -> Result<Self, ArtifactError> {
        let found = bundle::find(&tree)?;
        let mut tests = Vec::new();
        for bundle in found.bundles {
            let facts = Arc::new(bundle.plan.facts.into_iter().chain(options.facts.clone()).collect());
            let rule_files = Arc::new(bundle.plan.rule_files.into_iter().chain(options.rule_files.clone()).collect());
            for test in bundle.tests {
                let mut test = Test::of_bundle(test, &facts, &rule_files)?;
                test.rules.checks.extend(options.rules.checks.iter().cloned());
                test.rules.allow.extend(options.rules.allow.iter().cloned());
                tests.push(test);
            }
        }
        let damage = found.loose.damage().iter().map(|damage| {
            let mut verdict = Verdict::fail(&damage.message).in_file(&damage.archive);
            verdict.violations.evidence.extend(damage.offset.map(|offset| Evidence::bytes(offset, 0, &damage.message)));
            rule_report(&ARCHIVE_DAMAGED, verdict)
        });
        let mut artifact = Self { tests, checks: damage.collect(), unrecognised: Vec::new() };
        artifact.add_loose_tests(Arc::new(found.loose), options);
        Ok(artifact)
    }

    fn add_loose_tests(&mut self, tree: Arc<FileTree>, options: &Options) {
        let formats: Vec<_> = tree.files().iter().map(formats::recognise).collect();
        let recognised = tree.files().iter().zip(&formats).filter(|(_, format)| format.is_some());
        let mut folders: BTreeMap<&str, Vec<TestFile>> =
            recognised.map(|(file, _)| (run_folder(file.path()), Vec::new())).collect();
        for (file, format) in tree.files().iter().zip(formats) {
            let parent =
                |folder: &&str| folder.strip_suffix('/').map(|folder| folder.len() - split_path(folder).1.len());
            let path = file.path();
            let mut around = std::iter::successors(Some(run_folder(path)), |folder| Some(&path[..parent(folder)?]));
            match around.find(|folder| folders.contains_key(folder)) {
                Some(folder) => {
                    let name = path[folder.len()..].to_owned();
                    folders.entry(folder).or_default().push(TestFile { name, file: file.clone(), format });
                }
                None => self.unrecognised.push(path.to_owned()),
            }
        }
        let (facts, rule_files) = (Arc::new(options.facts.clone()), Arc::new(options.rule_files.clone()));
        for (folder, outputs) in folders {
            let name = match (folder.strip_suffix('/'), outputs.iter().find(|file| file.format.is_some())) {
                (None, Some(first)) => first.name.clone(),
                (folder, _) => folder.unwrap_or_default().to_owned(),
            };
            let (rules, facts, rule_files, tree) =
                (options.rules.clone(), facts.clone(), rule_files.clone(), tree.clone());
            self.tests.push(Test { name, run: None, outputs, logs: Vec::new(), rules, facts, rule_files, tree });
        }
    }

    pub fn check(&self) -> Report {
        let size = |test: &Test| test.outputs.iter().map(|file| file.file.size()).sum();
        self.report(map_within_memory(&self.tests, size, check_test))
    }

    /// `tests` holds the report of each of [`Self::tests`], in order.
    pub fn report(&self, mut tests: Vec<TestReport>) -> Report {
        waive::warn_of_unused(&self.tests, &mut tests);
        Report::new(tests, self.checks.clone(), self.unrecognised.clone())
    }
}

/// The folder of the run that wrote `path`: profilers put some of their files in subfolders.
fn run_folder(path: &str) -> &str {
    let folder = split_path(path).0;
    let starts_a_part = |&at: &usize| at == 0 || folder[..at].ends_with('/');
    let session = folder.rfind("plugins/profile/").filter(starts_a_part);
    let causal = || folder.strip_suffix("causal/").map(str::len).filter(|at| *at > 0 && starts_a_part(at));
    &folder[..session.or_else(causal).unwrap_or(folder.len())]
}

impl Test {
    /// `facts` and `rule_files` are the plan's.
    pub fn of_bundle(
        test: BundledTest,
        facts: &Arc<Facts>,
        rule_files: &Arc<BTreeMap<String, String>>,
    ) -> Result<Self, ArtifactError> {
        let BundledTest { planned, record, files, .. } = test;
        let name = planned.name.clone();
        let rules = Option::<Rules>::deserialize(&planned.rules)
            .map_err(|source| ArtifactError::Rules { test: name.clone(), source })?;
        let output = |file: &File| TestFile {
            name: file.path()[OUTPUT_FOLDER.len() + 1..].to_owned(),
            file: file.clone(),
            format: formats::recognise(file),
        };
        let outputs = files.below(&format!("{OUTPUT_FOLDER}/")).iter().map(output).collect();
        let log = |file: &File| {
            let phase = file.path()[LOGS_FOLDER.len() + 1..].strip_suffix(".log")?;
            Some(TestFile { name: format!("log:{phase}"), file: file.clone(), format: None })
        };
        let mut logs: Vec<_> = files.below(&format!("{LOGS_FOLDER}/")).iter().filter_map(log).collect();
        let phases = record.as_ref().map_or(&[][..], |record| &record.phases);
        logs.sort_by_key(|log| phases.iter().position(|phase| log.name.strip_prefix("log:") == Some(&phase.name)));
        let (run, rules, tree) = (Some(Run { planned, record }), rules.unwrap_or_default(), Arc::new(files));
        Ok(Self { name, run, outputs, logs, rules, facts: facts.clone(), rule_files: rule_files.clone(), tree })
    }
}
