//! What a log says went wrong.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, PoisonError};

use tracevet_artifacts::split_path;

use super::{Collector, Test, Verdicts};
use crate::model::rule::{FaultKind, Rule};
use crate::model::verdict::{Evidence, Verdict, Violations};
use crate::model::{Trace, Writer, text};
use crate::run::log::{Line, Log, Sign};
use crate::run::{OUT_VARIABLE, TestFile, is_merged};

pub static ABNORMAL_END: Rule = Rule {
    id: "log.abnormal-end",
    title: "The log shows no crash, signal or timeout",
    failure: "The log shows a crash, a signal or a timeout",
    fault: FaultKind::Failed,
    cause: "The program crashed, failed or was stopped, so its output holds only a part of the run.",
    remedy: "Read the log there. If the run was stopped on purpose, waive this rule.",
};

pub static UNFLUSHED: Rule = Rule {
    id: "log.unflushed",
    title: "Every process that was profiled wrote its output",
    failure: "A process wrote no output",
    fault: FaultKind::Failed,
    cause: "The profiler writes its files as a process ends, and this process was killed first.",
    remedy: "Find what ended the process.",
};

pub static EXCEPTION: Rule = Rule {
    id: "log.exception",
    title: "The script raised no exception",
    failure: "The script raised an exception",
    fault: FaultKind::Failed,
    cause: "The profiler prints a script's exception and then exits with code 0, so the output holds only a part of the run.",
    remedy: "Read the traceback in the log, and fix the script.",
};

pub static TRACER_FAILED: Rule = Rule {
    id: "log.tracer-failed",
    title: "The GPU's tracer started",
    failure: "The GPU's tracer did not start",
    fault: FaultKind::Lost,
    cause: "The profiler went on without its tracer, so the trace looks like that of a program that used no GPU.",
    remedy: "Read the log there.",
};

pub static DATA_LOSS: Rule = Rule {
    id: "log.data-loss",
    title: "The profiler reported no loss",
    failure: "The profiler reported lost data",
    fault: FaultKind::Lost,
    cause: "A buffer filled, records were dropped or a write failed. The files may look whole all the same.",
    remedy: "Enlarge the profiler's buffer, or trace fewer events.",
};

static UNBALANCED: Rule = Rule {
    id: "log.unbalanced",
    title: "The profiler saw every call end",
    failure: "Some calls never ended",
    fault: FaultKind::Lost,
    cause: "Calls were still open at exit, and the profiler left them out of its files.",
    remedy: "End each region and join each thread before exit.",
};

static WARNING: Rule = Rule {
    id: "log.warning",
    title: "The profiler doubted none of its records",
    failure: "The profiler doubted some of its records",
    fault: FaultKind::Wrong,
    cause: "It corrected a time that could not be right, or gave up on work that had not finished.",
    remedy: "Read the log there, and do not rely on the records that it names.",
};

static MISSING_FILE: Rule = Rule {
    id: "log.missing-file",
    title: "Every trace that the log names is there",
    failure: "A trace that the log names is missing",
    fault: FaultKind::Absent,
    cause: "The profiler said that it wrote the file. It was deleted, was never finished, or was left out of the copy.",
    remedy: "Copy the whole output folder, after the job has ended.",
};

pub static RULES: &[&Rule] =
    &[&ABNORMAL_END, &UNFLUSHED, &EXCEPTION, &TRACER_FAILED, &DATA_LOSS, &UNBALANCED, &WARNING, &MISSING_FILE];

/// Whether each writer of a test's traces recorded GPU work. `None` stands for those that are not known.
type Writers = BTreeMap<Option<Writer>, bool>;

struct Logs<'a> {
    test: &'a Test,
    writers: Mutex<Writers>,
}

pub fn start(test: &Test) -> Box<dyn Collector + '_> {
    Box::new(Logs { test, writers: Mutex::default() })
}

impl Collector for Logs<'_> {
    fn file(&self, file: &TestFile, trace: &Trace) {
        if file.format.is_some_and(|format| format.has_timeline()) {
            let mut writers = self.writers.lock().unwrap_or_else(PoisonError::into_inner);
            *writers.entry(trace.recording.writer).or_default() |= !trace.gpu.ops.is_empty();
        }
    }

    fn finish(self: Box<Self>) -> Verdicts {
        check(self.test, &self.writers.into_inner().unwrap_or_else(PoisonError::into_inner))
    }
}

fn check(test: &Test, writers: &Writers) -> Verdicts {
    // A test that provokes a failure gets whatever follows from it.
    if test.rules.run.expect_failure.is_some() {
        return Vec::new();
    }
    let context = test.context();
    let mut verdicts = Vec::new();
    for log in &context.logs {
        // A record or a harness knows better how a test ended, and whether it was meant to.
        let ending = if test.run.is_none() && test.harness.is_none() { ending(test, log) } else { Default::default() };
        let missing = missing_files(test, log).map(|verdict| (&MISSING_FILE, verdict));
        let reports = reported(log).map(|(rule, mut verdict)| {
            if rule.id == TRACER_FAILED.id && only_a_bystander_failed(log, writers) {
                verdict.message += "; that profiler left no trace here, and another one recorded GPU work";
                verdict = verdict.as_warning();
            }
            (rule, verdict)
        });
        let found = ending.into_iter().chain(reports).chain(missing);
        verdicts.extend(
            found.map(|(rule, verdict)| (rule, Verdict { examined: log.length, ..verdict }.in_file(&log.file))),
        );
    }
    verdicts
}

/// One tool holds the GPU's tracer, and a second that is refused does its recording no harm.
fn only_a_bystander_failed(log: &Log, writers: &Writers) -> bool {
    // A trace that is too damaged to name its writer may be the refused profiler's.
    !writers.contains_key(&None)
        && writers.values().any(|&has_gpu_work| has_gpu_work)
        && log.lines(Sign::TracerFailed).all(|line| line.writer.is_some() && !writers.contains_key(&line.writer))
}

/// Whether the file is the log of a failed run, which may have left nothing else.
pub fn shows_fault(file: &TestFile) -> bool {
    Log::recognise(file).is_some_and(|log| {
        abnormal_end(&log).or_else(|| unflushed(&log, 0)).is_some()
            || reported(&log).any(|(_, verdict)| verdict.outcome.is_failure())
    })
}

fn in_own_file(evidence: Evidence) -> Evidence {
    Evidence { file: None, ..evidence }
}

/// Profilers hide such lines at some log levels, so a quiet log gives no pass.
fn reported(log: &Log) -> impl Iterator<Item = (&'static Rule, Verdict)> {
    const REPORTS: [(&Rule, &[Sign]); 5] = [
        (&EXCEPTION, &[Sign::Exception]),
        (&TRACER_FAILED, &[Sign::TracerFailed]),
        (&DATA_LOSS, &[Sign::BufferFull, Sign::Dropped, Sign::WriteFailed]),
        (&UNBALANCED, &[Sign::Unbalanced]),
        (&WARNING, &[Sign::Warning]),
    ];
    REPORTS.into_iter().filter_map(|(rule, signs)| {
        let first = log.lines_of(signs).next()?;
        let lines = Violations::of(log.lines_of(signs), |line| in_own_file(line.evidence(report(line))));
        let verdict = Verdict { remedy: first.remedy.clone(), ..Verdict::from_violations(log.length, lines) };
        Some((rule, if first.sign == Sign::Warning { verdict.as_warning() } else { verdict }))
    })
}

fn report(line: &Line) -> String {
    match line.sign {
        Sign::Exception => format!("the script raised {}", line.get("text")),
        Sign::Unbalanced => format!("{} calls began, and only {} ended", line.get("begun"), line.get("ended")),
        _ => format!("the log says: {}", line.words()),
    }
}

/// The files that hold what one process recorded.
fn recordings(test: &Test) -> impl Iterator<Item = &TestFile> {
    test.outputs.iter().filter(|file| file.format.is_some_and(|format| format.has_timeline()) && !is_merged(file))
}

fn ending(test: &Test, log: &Log) -> Verdicts {
    let mut by_format: BTreeMap<_, u64> = BTreeMap::new();
    recordings(test).for_each(|file| *by_format.entry(file.format.map(|format| format.id)).or_default() += 1);
    let has_measurements = test.outputs.iter().filter_map(|file| file.format).any(|it| !it.only_describes_a_run());
    let writers = by_format.into_values().max().unwrap_or(has_measurements.into());
    let faults =
        [(&ABNORMAL_END, Sign::Signal, abnormal_end(log)), (&UNFLUSHED, Sign::Started, unflushed(log, writers))];
    let judge = |(rule, needed, fault): (_, _, Option<Evidence>)| match fault {
        Some(evidence) => Some((rule, Verdict::fail(&evidence.note).with_evidence(in_own_file(evidence)))),
        // A clean log alone shows nothing about the output.
        None => (has_measurements && log.can_show(needed)).then(|| (rule, Verdict::pass(log.length))),
    };
    faults.into_iter().filter_map(judge).collect()
}

fn abnormal_end(log: &Log) -> Option<Evidence> {
    let first = |sign| log.lines(sign).next();
    let signal = |line: &Line| Some(line.evidence(format!("a process got {}", line.signal()?)));
    let timeout = |line: &Line| Some(line.evidence(format!("it timed out after {} s", line.parse::<f64>("seconds")?)));
    let refusal = || log.lines_of(&Sign::SET_UP_ERRORS).next().map(|line| line.evidence(report(line)));
    (log.crash().and_then(signal))
        .or_else(|| timeout(first(Sign::Watchdog)?))
        .or_else(|| signal(first(Sign::Signal)?))
        .or_else(|| Some(first(Sign::UnbalancedAbort)?.evidence("the profiler aborted")))
        .or_else(refusal)
        .or_else(|| Some(first(Sign::FailedExit)?.evidence("the program failed")))
}

/// `writers` is how many processes left files.
fn unflushed(log: &Log, writers: u64) -> Option<Evidence> {
    let finished = log.count(Sign::Finalizing).max(writers);
    if finished == 0 && log.count(Sign::Started) > 0 {
        let note = "the profiler started, and the log ends before it wrote anything".to_owned();
        return Some(Evidence { note, ..log.last_line.clone()? });
    }
    if finished >= log.count(Sign::Rank) {
        return None;
    }
    let pids = |sign| log.lines(sign).map(|line| line.get("pid")).collect::<BTreeSet<_>>();
    let flushed = pids(Sign::Finalizing);
    let lost: Vec<_> = log.lines(Sign::Rank).filter(|line| !flushed.contains(line.get("pid"))).collect();
    let ranks: BTreeSet<u32> = lost.iter().filter_map(|line| line.parse("rank")).collect();
    // One process announces its rank again for each communicator.
    let line = lost.first().filter(|_| pids(Sign::Rank).len() as u64 > finished)?;
    Some(line.evidence(format!("{} started and wrote nothing", text::ranks(&Vec::from_iter(ranks)))))
}

fn missing_files(test: &Test, log: &Log) -> Option<Verdict> {
    // A log that was kept without any of its run's files has lost none.
    test.outputs.iter().find(|file| file.format.is_some())?;
    let context = test.context();
    let out = test.run.as_ref().and_then(|_| context.settings.get(OUT_VARIABLE)).map_or("", |out| out.value.as_str());
    let mut by_folder: BTreeMap<&str, BTreeMap<&str, &Line>> = BTreeMap::new();
    for line in log.lines_of(&[Sign::Writes, Sign::Lists]).filter(|line| line.get("path").starts_with(out)) {
        let (folder, name) = split_path(line.get("path"));
        by_folder.entry(folder).or_default().entry(name).or_insert(line);
    }
    let first_name = |file: &TestFile| split_path(&file.name).1.trim_end_matches(".gz").to_owned();
    let present: BTreeSet<_> = test.outputs.iter().map(first_name).collect();
    // A log of several runs names the folders of the others too.
    let is_one_run = by_folder.len() == 1;
    by_folder.retain(|_, files| is_one_run || files.keys().any(|name| present.contains(*name)));
    let named: BTreeMap<_, _> = by_folder.into_values().flatten().collect();
    let absent = named.iter().filter(|(name, _)| !present.contains(**name));
    let absent = Violations::of(absent, |(name, line)| {
        in_own_file(line.evidence(format!("the log says that {name} was written, and it is not there")))
    });
    // A file that the log does not name may be one of them, renamed.
    let unnamed = recordings(test).filter(|file| !named.contains_key(first_name(file).as_str())).count();
    (absent.count > unnamed as u64).then(|| Verdict::from_violations(log.length, absent))
}
