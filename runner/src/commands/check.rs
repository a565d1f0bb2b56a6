//! `tracevet check`

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow};
use serde_json::Value;
use tracevet_analyzer::checker::{Artifact, Options};
use tracevet_analyzer::diagnosis::explain_with_baseline;
use tracevet_analyzer::report::Report;
use tracevet_analyzer::rules::Waiver;
use tracevet_artifacts::FileTree;
use tracevet_artifacts::output::OutputFolder;

use super::diff::open_run;
use crate::exit::Exit;
use crate::output::{self, Artifacts, Progress, ReportArgs};
use crate::repack::{Shards, repack};

const EXAMPLES: &str = "\
Examples:
  tracevet check perfetto-trace-0.proto                 The health rules alone
  tracevet check results.json --rules rocshmem          With a built-in pack
  tracevet check artifact.zip --out report              Turn any CI artifact into a report
  tracevet check output --allow slice.unclosed=1        Waive one known defect";

/// Check a bundle, an archive, a folder or a file
///
/// A bundle is checked afresh by the rules inside it. Loose files make one test for each folder of outputs.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// What to check; `-` reads standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    rules: RuleArgs,
    /// A good run of the same tests; what changed since then helps to explain each failure
    #[arg(long, value_name = "GOOD")]
    baseline: Option<PathBuf>,
    /// Write bundle.zip, report.html, junit.xml and summary.md here
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    report: ReportArgs,
}

/// What to check beyond the rules that the input holds.
#[derive(clap::Args)]
pub struct RuleArgs {
    /// More checks: a TOML file of [[check]], a rocpd JSON rule file, or a built-in pack
    #[arg(long, value_name = "FILE_OR_NAME")]
    rules: Vec<PathBuf>,
    /// Turn a rule's failure into a warning, up to MAX violations in a file
    #[arg(long, value_name = "RULE[=MAX]", value_parser = parse_waiver)]
    allow: Vec<Waiver>,
    /// A fact about the host that made the files, such as gpu=1 or gpu_category=instinct,apu
    #[arg(long, value_name = "NAME=VALUE", value_parser = parse_fact)]
    fact: Vec<(String, Value)>,
}

impl RuleArgs {
    pub fn load(self) -> anyhow::Result<Options> {
        let mut options = Options { facts: self.fact.into_iter().collect(), ..Options::default() };
        options.rules.allow = self.allow;
        for path in &self.rules {
            add_rules(&mut options, path)?;
        }
        Ok(options)
    }
}

fn add_rules(options: &mut Options, path: &Path) -> anyhow::Result<()> {
    let name = path.to_string_lossy();
    if (path.is_dir() || !path.exists()) && !name.contains(['/', '.']) {
        return options.add_pack(&name).map_err(|problem| anyhow!("{name} is no rules file, and {problem}"));
    }
    let read = |path: &Path| fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()));
    let earlier_checks = options.rules.checks.len();
    options.add_rules(&name, &read(path)?)?;
    let named = options.rules.checks[earlier_checks..].iter_mut().filter_map(|check| check.rocpd_rules.as_mut());
    for file in named.flat_map(|files| &mut files.0.0).filter(|file| **file != name) {
        // Two rules files may each name a `rules.json` of their own.
        *file = path.with_file_name(&*file).to_string_lossy().into_owned();
        let text = read(Path::new(file)).with_context(|| format!("{name} names a rule file"))?;
        options.rule_files.insert(file.clone(), text);
    }
    Ok(())
}

fn parse_waiver(text: &str) -> Result<Waiver, &'static str> {
    // A check's own name may hold `=`.
    let limited = text.rsplit_once('=').and_then(|(rule, max)| Some((rule, Some(max.parse().ok()?))));
    match limited.unwrap_or((text, None)) {
        ("", _) => Err("name a rule, such as slice.unclosed"),
        (rule, max) => Ok(Waiver { rule: rule.into(), max, reason: "allowed on the command line".into(), when: None }),
    }
}

fn parse_fact(text: &str) -> Result<(String, Value), &'static str> {
    let (name, value) = text.split_once('=').filter(|(name, _)| !name.is_empty()).ok_or("write NAME=VALUE")?;
    // A version such as 6.10 must stay text.
    let scalar = |text: &str| match (text.parse::<i64>(), text.parse::<bool>()) {
        (Ok(number), _) => Value::from(number),
        (_, Ok(flag)) => flag.into(),
        _ => text.into(),
    };
    Ok((name.to_owned(), if value.contains(',') { value.split(',').map(scalar).collect() } else { scalar(value) }))
}

pub fn run(args: Args) -> anyhow::Result<Exit> {
    let options = args.rules.load()?;
    let baseline = args.baseline.map(|path| open_run(&path, &options)).transpose()?;
    match &args.out {
        Some(out) => check_into(out, &args.paths, &options, Shards::Any, baseline.as_ref(), args.report),
        None => {
            let artifact = Artifact::open(FileTree::from_paths(&args.paths)?, &options)?;
            let mut report = Progress::check(&artifact);
            if let Some(good) = &baseline {
                explain(&mut report, &artifact, good);
            }
            output::finish(&report.into(), None, args.report)
        }
    }
}

fn explain(report: &mut Report, artifact: &Artifact, good: &Artifact) {
    let unmatched = explain_with_baseline(report, artifact, good);
    if !unmatched.is_empty() {
        output::warn(&format!("the baseline has nothing in common with {}", output::some_of(unmatched.iter())));
    }
}

/// Checks `paths` and writes the four artifacts to `out`.
pub fn check_into(
    out: &Path,
    paths: &[PathBuf],
    options: &Options,
    shards: Shards,
    baseline: Option<&Artifact>,
    args: ReportArgs,
) -> anyhow::Result<Exit> {
    let tree = FileTree::from_paths_except(paths, Some(out))?;
    let folder = OutputFolder::open(out)?;
    let mut report = repack(&tree, options, shards, &folder)?;
    if let Some(good) = baseline {
        explain(&mut report, &Artifact::open(folder.open_zip()?, &Options::default())?, good);
    }
    output::finish(&report.into(), Some(Artifacts::OfZip(&folder)), args)
}
