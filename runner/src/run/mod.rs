//! Runs the tests of a schedule, several at a time, and checks each as it ends.

mod attempt;
mod interrupt;
mod queue;

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroUsize;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

use tracevet_analyzer::checker::{Artifact, Options, check_test};
use tracevet_analyzer::report::{Report, Status, TestReport};
use tracevet_artifacts::FileTree;
use tracevet_artifacts::bundle::{Baseline, Facts, PLAN_FILE, Plan, TESTS_FOLDER};
use tracevet_artifacts::output::OutputFolder;
use tracevet_artifacts::secrets::Secrets;

use self::attempt::{Finished, Slot};
use self::interrupt::Interrupt;
use self::queue::Queue;
use crate::output::Progress;
use crate::plan::{Schedule, Task};

/// What the job slots share.
struct Run<'a> {
    plan: &'a Plan,
    tasks: &'a [Task],
    folder: &'a OutputFolder,
    secrets: Secrets,
    facts: Arc<Facts>,
    rule_files: Arc<BTreeMap<String, String>>,
    interrupt: Arc<Interrupt>,
    progress: Progress,
    state: Mutex<State<'a>>,
    changed: Condvar,
}

struct State<'a> {
    queue: Queue<'a>,
    finished: Vec<Option<Finished>>,
    /// Why the run could not go on, such as a full disk.
    error: Option<anyhow::Error>,
}

/// What a test takes from those that ran before it.
struct Earlier {
    /// Why a test that it needs gives it nothing.
    lack: Option<String>,
    baseline: Option<Baseline>,
}

/// The report is the one that checking the bundle gives. With an error, it holds the tests that ended before it.
pub fn run(
    schedule: Schedule,
    folder: &mut OutputFolder,
    jobs: NonZeroUsize,
) -> anyhow::Result<(Report, Option<anyhow::Error>)> {
    let Schedule { mut plan, tasks } = schedule;
    let (mut secrets, interrupt) = (Secrets::from_environment(), Interrupt::listen()?);
    // A check may quote a credential of the suite's, and must be masked as the log that it reads is.
    let own = tasks.iter().flat_map(|task| &task.record.environment).filter(|variable| variable.layer == "test");
    for (name, value) in own.map(|variable| (&variable.name, &variable.value)).collect::<BTreeSet<_>>() {
        secrets.add_variable(name, value.as_bytes());
    }
    folder.begin(&mut plan, &secrets)?;
    let finished = tasks.iter().map(|_| None).collect();
    let run = Run {
        plan: &plan,
        tasks: &tasks,
        folder,
        secrets,
        facts: Arc::new(plan.facts.clone()),
        rule_files: Arc::new(plan.rule_files.clone()),
        interrupt,
        progress: Progress::start("Running", tasks.len()),
        state: Mutex::new(State { queue: Queue::new(&tasks, &plan.tests), finished, error: None }),
        changed: Condvar::new(),
    };
    std::thread::scope(|scope| {
        for _ in 1..jobs.get().min(tasks.len()) {
            scope.spawn(|| run.work());
        }
        run.work();
    });
    run.interrupt.note_end_of_tests();
    if run.interrupt.is_raised() {
        run.progress.note("the run was stopped; keeping the results so far");
    }
    let State { queue, mut finished, error } = run.state.into_inner().unwrap_or_else(PoisonError::into_inner);
    // A later test was handed these files and may have changed them, so their reports are made again.
    for index in tasks.iter().flat_map(|task| &task.needs).filter_map(|name| queue.index_of(name)) {
        finished[index] = None;
    }
    let reports = finished.into_iter().map(|finished| finished.filter(|test| !test.outputs_removed)).collect();
    drop((run.progress, queue));
    drop((plan, tasks));
    Ok((report(folder, reports)?, error))
}

fn report(folder: &OutputFolder, finished: Vec<Option<Finished>>) -> anyhow::Result<Report> {
    let parts = [PLAN_FILE, TESTS_FOLDER].map(|name| folder.path().join(name));
    let parts: Vec<_> = parts.into_iter().filter(|path| path.exists()).collect();
    let artifact = Artifact::open(FileTree::from_paths(&parts)?, &Options::default())?;
    let known =
        finished.into_iter().map(|finished| finished.map(|test| test.report)).chain(std::iter::repeat_with(|| None));
    let reports: Vec<TestReport> =
        artifact.tests.iter().zip(known).map(|(test, known)| known.unwrap_or_else(|| check_test(test))).collect();
    Ok(artifact.report(reports))
}

impl<'a> Run<'a> {
    fn work(&self) {
        let mut slot = Slot::new(self);
        while let Some((index, earlier)) = self.next() {
            self.progress.started(&self.plan.tests[index].name);
            let result = slot.run(index, &earlier);
            let mut state = self.state();
            state.queue.finish(index);
            match result {
                Ok(finished) => {
                    self.progress.finished(&finished.report);
                    state.finished[index] = Some(finished);
                }
                Err(error) => {
                    state.error.get_or_insert(error.context(format!("cannot run {}", self.plan.tests[index].name)));
                    self.interrupt.raise();
                }
            }
            self.changed.notify_all();
        }
    }

    /// Waits for a test that may start. `None` when none is left to.
    fn next(&self) -> Option<(usize, Earlier)> {
        let mut state = self.state();
        while !state.queue.is_empty() && !self.interrupt.is_raised() {
            if let Some(index) = state.queue.start_next() {
                return Some((index, state.earlier(&self.tasks[index])));
            }
            state = self.changed.wait(state).unwrap_or_else(PoisonError::into_inner);
        }
        None
    }

    fn state(&self) -> MutexGuard<'_, State<'a>> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State<'_> {
    fn earlier(&self, task: &Task) -> Earlier {
        let finished = |name: &String| self.finished[self.queue.index_of(name)?].as_ref();
        let lack = task.needs.iter().find_map(|name| match finished(name).map(|test| test.report.outcome) {
            Some(Status::Pass) => None,
            Some(Status::Skip) => Some(format!("it needs {name}, which was skipped")),
            _ => Some(format!("it needs {name}, which failed")),
        });
        Earlier { lack, baseline: task.baseline.as_ref().and_then(finished).and_then(|test| test.ending.clone()) }
    }
}
