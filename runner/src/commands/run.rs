//! `tracevet run`

use std::io::Write;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use anyhow::Context;
use serde_json::json;
use tracevet_analyzer::checks::rules::LoadError;
use tracevet_analyzer::model::report::Report;
use tracevet_artifacts::output::OutputFolder;

use crate::document::Origin;
use crate::exit::Exit;
use crate::history::HistoryArgs;
use crate::output::style::{FAINT, NAME, WARN, inert};
use crate::output::{self, Artifacts, ReportArgs};
use crate::plan::{Policy, Schedule, Setup};
use crate::run::Ended;
use crate::suite::{self, Filter, Launcher, Suite};

pub const DEFAULT_OUT: &str = "tracevet-out";
const COMMAND_LINE: &str = "the command line";

const EXAMPLES: &str = "\
Examples:
  tracevet run                                       Run tracevet.toml
  tracevet run suite.toml -j 4 --tag mpi --out out
  tracevet run --rerun artifact.zip                  Run what failed in CI
  tracevet run --profiler pytorch --launcher torchrun --procs 4 -- train.py
  tracevet run --profiler rocprof-sys --modes sampling,sys_run -- ./app 100";

/// Run a suite or a program under a profiler, check its output and write the artifacts
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The suite's file
    #[arg(default_value = suite::DEFAULT_FILE, conflicts_with = "program")]
    suite: PathBuf,
    /// The folder for bundle.zip, report.html, junit.xml, summary.md, history.jsonl and the tests' own files
    #[arg(long, value_name = "DIR", default_value = DEFAULT_OUT)]
    out: PathBuf,
    #[command(flatten)]
    report: ReportArgs,
    /// How many tests to run at once
    #[arg(long, short, value_name = "N", default_value = "1")]
    jobs: NonZeroUsize,
    /// Show each test's commands and variables, and run nothing
    #[arg(long)]
    dry_run: bool,
    /// Leave only the unpacked run, for a later merge
    #[arg(long)]
    unpacked: bool,
    /// Supervise the tests of another `tracevet run`
    #[arg(long, hide = true)]
    supervise: bool,
    #[command(flatten)]
    filter: Filter,
    #[command(flatten)]
    policy: Policy,
    #[command(flatten)]
    history: HistoryArgs,
    #[command(flatten)]
    single: Single,
}

#[derive(clap::Args)]
#[command(next_help_heading = "With no suite")]
struct Single {
    /// A built-in profiler's name, or a TOML file [default: rocprof-sys]
    #[arg(long, value_name = "P", requires = "program")]
    profiler: Option<String>,
    /// What starts the ranks [default: mpi]
    #[arg(long, requires = "procs")]
    launcher: Option<Launcher>,
    /// Run the program as this many ranks
    #[arg(long, value_name = "N", requires = "program")]
    procs: Option<u32>,
    /// The program and its arguments
    #[arg(last = true, value_name = "PROGRAM")]
    program: Vec<String>,
}

pub fn run(args: Args) -> anyhow::Result<Exit> {
    if args.supervise {
        return crate::process::serve().map(|()| Exit::Success);
    }
    let history = args.history.read();
    if !args.dry_run {
        OutputFolder::clear_unless_input(&args.out, &args.filter.rerun)?;
    }
    let history = history?;
    let mut schedule = schedule(&args).map_err(without_generated_suite)?;
    if args.dry_run {
        return show(&schedule, args.report.json).map(|()| Exit::Success);
    }
    // An empty shard is written, since `merge` counts on it.
    let is_rerun = args.filter.rerun.is_some();
    if schedule.tasks.is_empty() && (is_rerun || args.filter.shard().is_none()) {
        let why = if is_rerun { "none of the chosen tests had failed" } else { "no test fits the filters" };
        output::Progress::start("Running", 0).note(&format!("{why}, so nothing is written to {}", args.out.display()));
        return output::finish(&Report::new(Vec::new(), Vec::new(), Vec::new()), None, args.report);
    }
    schedule.plan.accepts_slower = args.history.accept_slower;
    let mut folder = OutputFolder::open(&args.out)?;
    let Ended { plan, report, error } = crate::run::run(schedule, history, &mut folder, args.jobs)?;
    let exit = output::finish(&report, (!args.unpacked).then_some(Artifacts::OfRun(&folder, &plan)), args.report);
    error.map_or(exit, Err)
}

fn schedule(args: &Args) -> anyhow::Result<Schedule> {
    let suite = args.single.suite(&args.filter.modes)?.map_or_else(|| Suite::read(&args.suite), Ok)?;
    Schedule::new(&suite, &args.filter, &args.policy, &args.out)
}

/// The user never saw the TOML that stands for the command line, so a place in it tells nothing.
fn without_generated_suite(error: anyhow::Error) -> anyhow::Error {
    match error.downcast_ref::<LoadError>() {
        Some(LoadError { file, message, .. }) if file == COMMAND_LINE => anyhow::anyhow!("{message}"),
        _ => error,
    }
}

impl Single {
    /// The suite that the command line stands for, if it names a program.
    fn suite(&self, modes: &[String]) -> anyhow::Result<Option<Suite>> {
        let Some((target, args)) = self.program.split_first() else { return Ok(None) };
        let name = Path::new(target).file_name().context("the program has no name")?.to_string_lossy();
        // As in a shell, a bare name is looked up on PATH first.
        let target = crate::host::on_path(target)
            .filter(|_| !target.contains('/'))
            .map_or(target.clone(), |path| path.display().to_string());
        let mut test = toml::Table::new();
        test.extend([
            ("name".into(), (*name).into()),
            ("target".into(), target.into()),
            ("args".into(), args.to_vec().into()),
        ]);
        test.extend(self.profiler.clone().map(|profiler| ("profiler".into(), profiler.into())));
        test.extend((!modes.is_empty()).then(|| ("modes".into(), modes.to_vec().into())));
        if let Some(procs) = self.procs {
            let launcher = self.launcher.unwrap_or(Launcher::Mpi).name();
            test.extend([("launcher".into(), launcher.into()), ("procs".into(), procs.into())]);
        }
        let origin = Origin::of_text(COMMAND_LINE.into(), format!("[[test]]\n{test}"), std::env::current_dir()?);
        Suite::load(origin, None).map(Some)
    }
}

fn show(schedule: &Schedule, as_json: bool) -> anyhow::Result<()> {
    let commands = |setup: &Setup| {
        let steps = setup.job.background.iter().map(|background| &background.step).chain(&setup.job.steps);
        steps.map(|step| step.command.clone()).collect::<Vec<_>>()
    };
    let mut tests = Vec::new();
    for (test, task) in schedule.plan.tests.iter().zip(&schedule.tasks) {
        let setup = &task.setup;
        let (commands, mut secrets) = (commands(setup), schedule.secrets.clone());
        commands.iter().for_each(|command| secrets.add_command(command));
        let (commands, variables) = secrets.mask_fields(&(commands, setup.record.environment.clone()))?;
        tests.push((&test.name, setup, commands, variables));
    }
    if as_json {
        let tests = tests.iter().map(|(name, setup, commands, variables)| {
            json!({ "name": name, "commands": commands, "working_directory": setup.job.working_directory.to_string_lossy(),
                "environment": variables, "withheld": setup.record.withheld, "obstacle": setup.obstacle() })
        });
        return output::print_data(&format!("{:#}\n", json!({ "tests": tests.collect::<Vec<_>>() })));
    }
    let quoted = |word: &String| inert(&shlex::try_quote(word).unwrap_or(word.into()));
    output::to_stdout(|out: &mut dyn Write| {
        for (name, setup, commands, variables) in &tests {
            writeln!(out, "{NAME}{}{NAME:#}", inert(name))?;
            if let Some(obstacle) = setup.obstacle() {
                writeln!(out, "  {WARN}will not run:{WARN:#} {}", inert(obstacle))?;
            }
            for variable in variables {
                let (name, value, layer) = (inert(&variable.name), quoted(&variable.value), &variable.layer);
                writeln!(out, "  {FAINT}{name}={value}  # {layer}{FAINT:#}")?;
            }
            for command in commands {
                writeln!(out, "  $ {}", command.iter().map(quoted).collect::<Vec<_>>().join(" "))?;
            }
        }
        Ok(())
    })
}
