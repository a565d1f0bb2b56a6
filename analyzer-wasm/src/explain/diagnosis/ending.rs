//! Causes in how the program ended.

use tracevet_artifacts::bundle::{Exit, Phase};

use super::{Case, Cause, evidence_of, fault_kind, is_shortfall};
use crate::checks::harness::TEST_PASSED;
use crate::checks::log::{ABNORMAL_END, EXCEPTION, UNFLUSHED};
use crate::checks::record::{ENDING, EXIT, EXPECTED_FAILURE, NOT_STARTED, OWED_FILES, RANK_DIED, TIMEOUT, UNFINISHED};
use crate::model::fault::FaultKind;
use crate::model::report::{CheckReport, Diagnosis};
use crate::model::rule::common::{EMPTY, TRUNCATED, UNCLOSED};
use crate::model::verdict::{Evidence, Place};
use crate::run::BASELINE;
use crate::run::log::{Line, Sign};
use crate::run::signal::Signal;

const KEEP_OUTPUT: &str = "To stop a run and keep its output, send SIGINT first.";
/// Python's exit code after an exception that nothing caught.
const UNCAUGHT: Exit = Exit::Code { code: 1 };
/// Profilers and launchers write up to this many lines after the traceback that ended a script.
const LINES_AFTER_TRACEBACK: u64 = 100;

/// A run that ends early fails every check on its ending, and lacks whatever came later.
fn conclude(case: &Case<'_>, cause: Cause) -> Option<Diagnosis> {
    cause.explaining(case.checks, |check| fault_kind(check) == Some(FaultKind::Failed) || is_shortfall(check))
}

/// The check that says that the program did not end well. A test may want it to fail, and then there is none.
fn bad_ending<'a>(case: &Case<'a>) -> Option<&'a CheckReport> {
    let ids = [TIMEOUT.id, EXIT.id, EXPECTED_FAILURE.id, ENDING.id, ABNORMAL_END.id, TEST_PASSED.id];
    ids.iter().find_map(|id| case.failure(id))
}

fn failed_phase<'a>(case: &Case<'a>) -> Option<&'a Phase> {
    case.test.record()?.phases.iter().find(|phase| !phase.exit.is_success())
}

/// What ended badly.
fn subject(case: &Case<'_>) -> &'static str {
    if failed_phase(case).is_some_and(|phase| phase.background) { "the background process" } else { "the program" }
}

fn lost_output(case: &Case<'_>) -> &'static str {
    let lacks_files = [OWED_FILES.id, TRUNCATED.id, EMPTY.id].iter().any(|id| case.failure(id).is_some());
    if lacks_files { " before the profiler had written its files" } else { "" }
}

/// The exception that ended the program. After one rank's, the other ranks and the launcher raise their own.
fn fatal_exception<'a>(case: &'a Case<'_>) -> Option<&'a Line> {
    failed_phase(case).filter(|phase| phase.exit == UNCAUGHT)?;
    let mut late = case
        .context
        .logs
        .iter()
        .flat_map(|log| log.lines(Sign::Raised).filter(|line| line.number + LINES_AFTER_TRACEBACK >= log.length));
    if case.failure(RANK_DIED.id).is_some() { late.next() } else { late.last() }
}

fn naming(exception: Option<&Line>, mut cause: Cause) -> Cause {
    if let Some(line) = exception {
        cause.message += &format!("; its log has the exception {}", line.text);
        cause.evidence.retain(|evidence| !matches!(evidence.place, Place::Line { line: at, .. } if at == line.number));
        cause.evidence.insert(0, line.evidence("the exception"));
    }
    cause
}

fn remedy_of<'a>(line: &'a Line, usual: &'a str) -> &'a str {
    line.remedy.as_deref().unwrap_or(usual)
}

pub fn set_up_error(case: &Case<'_>) -> Option<Diagnosis> {
    let line =
        bad_ending(case).and(case.context.logs.iter().find_map(|log| log.lines_of(&Sign::SET_UP_ERRORS).next()))?;
    let (id, title) = match line.sign {
        Sign::UnknownSetting => ("unknown-setting", "The profiler refused a setting"),
        Sign::MissingConfig => ("missing-config", "The profiler could not read its config file"),
        Sign::RefusedRoot => ("refused-root", "The launcher refused to run as root"),
        _ => ("rejected-option", "The profiler refused an option"),
    };
    let message = format!("the program never ran, and the log says: {}", line.words());
    let cause = Cause::new(id, title, message, remedy_of(line, "Correct the test's set-up."));
    conclude(case, cause.shown_by([line.evidence("the set-up is refused")]))
}

pub fn exception(case: &Case<'_>) -> Option<Diagnosis> {
    let check = case.failure(EXCEPTION.id)?;
    let cause = Cause::new("exception", EXCEPTION.failure, &check.message, EXCEPTION.remedy);
    conclude(case, cause.shown_by(evidence_of(check)))
}

pub fn not_started(case: &Case<'_>) -> Option<Diagnosis> {
    let check = case.failure(NOT_STARTED.id)?;
    let remedy = check.remedy.as_deref().unwrap_or(NOT_STARTED.remedy);
    conclude(case, Cause::new("not-started", "The program did not start", &check.message, remedy))
}

pub fn interrupted(case: &Case<'_>) -> Option<Diagnosis> {
    case.failure(UNFINISHED.id)?;
    let message = "the runner was stopped before this test ended";
    conclude(case, Cause::new("interrupted", "The run was interrupted", message, UNFINISHED.remedy))
}

pub fn library_missing(case: &Case<'_>) -> Option<Diagnosis> {
    let line = bad_ending(case).and(case.line(Sign::NoLibrary))?;
    let message = format!("the program never ran, because the loader cannot find {}", line.get("text"));
    let remedy = "Install the library, or add its folder to LD_LIBRARY_PATH in the test's `env`.";
    let cause = Cause::new("library-missing", "A shared library is missing", message, remedy);
    conclude(case, cause.shown_by([line.evidence("the loader gives up")]))
}

pub fn disk_full(case: &Case<'_>) -> Option<Diagnosis> {
    let line = case.line(Sign::DiskFull).filter(|_| bad_ending(case).is_some() || !lost_output(case).is_empty())?;
    let remedy = "Free some space, or put the output and TMPDIR on a larger disk.";
    let cause = Cause::new("disk-full", "The disk was full", "a write failed because the disk was full", remedy);
    conclude(case, cause.shown_by([line.evidence("a write fails")]))
}

/// A test whose only mode is `baseline`, such as a script that judges another test's output, is compared with nothing.
fn is_plain_command(case: &Case<'_>) -> bool {
    case.test.run.as_ref().is_some_and(|run| run.planned.mode == BASELINE && run.planned.name == run.planned.case)
}

pub fn fails_without_profiler(case: &Case<'_>) -> Option<Diagnosis> {
    if is_plain_command(case) {
        return None;
    }
    let (check, exit) = (case.failure(EXIT.id).or(case.failure(TIMEOUT.id))?, &failed_phase(case)?.exit);
    let remedy = "Fix the program or its input first: it fails with no profiler attached.";
    let cause = |message| {
        let cause = Cause::new("program-fails", "The program fails without the profiler too", message, remedy);
        naming(fatal_exception(case), cause.shown_by(evidence_of(check)))
    };
    let subject = subject(case);
    let rank = case.failure(RANK_DIED.id).map(|died| format!(" after {}", died.message)).unwrap_or_default();
    if case.test.run.as_ref()?.planned.mode == BASELINE {
        return conclude(case, cause(format!("{subject} {exit}{rank} with no profiler attached")));
    }
    let baseline = case.test.record()?.baseline.as_ref()?;
    let is_alike = match (&baseline.exit, exit) {
        (Exit::Timeout { .. }, Exit::Timeout { .. }) => true,
        (alone, profiled) => alone == profiled || Signal::of(alone).is_some_and(|it| Signal::of(profiled) == Some(it)),
    };
    let message =
        format!("{subject} {exit}{rank}, and does so in {} too, so the profiler is not to blame", baseline.test);
    let alone = Evidence::new(Place::File, format!("in {}, the program {}", baseline.test, baseline.exit));
    conclude(case, cause(message).shown_by([alone])).filter(|_| is_alike)
}

pub fn timeout(case: &Case<'_>) -> Option<Diagnosis> {
    // Ranks that wait for one that has crashed run out of time too.
    let check = bad_ending(case).filter(|_| case.context.crash().is_none())?;
    let (what, evidence): (_, Vec<_>) = if check.id == TIMEOUT.id {
        (check.message.clone(), evidence_of(check).collect())
    } else {
        let line = case.line(Sign::Watchdog)?;
        let what =
            format!("the profiler's watchdog stopped the program at its limit of {} s", line.parse::<f64>("seconds")?);
        (what, vec![line.evidence("the watchdog fires, and prints each thread's stack")])
    };
    let cause = Cause::new("timeout", "The program ran out of time", what + lost_output(case), TIMEOUT.remedy);
    conclude(case, cause.shown_by(evidence))
}

pub fn aborted_by_profiler(case: &Case<'_>) -> Option<Diagnosis> {
    let line = bad_ending(case).and(case.line(Sign::UnbalancedAbort))?;
    let [begun, ended] = ["begun", "ended"].map(|group| line.get(group));
    let message = format!("the profiler aborted at exit, because {begun} calls had begun and only {ended} had ended");
    let remedy = remedy_of(line, "Join every thread and end every region before exit.");
    let cause = Cause::new("open-calls-abort", "The profiler aborted on calls that never ended", message, remedy);
    let open = case.failure(UNCLOSED.id).into_iter().flat_map(evidence_of);
    conclude(case, cause.shown_by([line.evidence("the profiler's own check fails")]).shown_by(open))
}

fn recorded_signal(case: &Case<'_>) -> Option<Signal> {
    Signal::of(&failed_phase(case)?.exit)
}

fn then_hung(case: &Case<'_>) -> &'static str {
    let has_hung = case.failure(TIMEOUT.id).is_some() || case.line(Sign::Watchdog).is_some();
    if has_hung { ", and only then did the job hang" } else { "" }
}

pub fn rank_died(case: &Case<'_>) -> Option<Diagnosis> {
    let (died, ending) = (case.failure(RANK_DIED.id), bad_ending(case)?);
    let signalled = case.context.logs.iter().find_map(|log| {
        let line = log.lines(Sign::Signal).next()?;
        let rank = log.rank_of(line.get("pid"))?;
        Some((format!("rank {rank} died of {}", line.signal()?), line.evidence(format!("rank {rank} gets the signal"))))
    });
    let signal = recorded_signal(case).map(|signal| format!(" of {signal}")).unwrap_or_default();
    let mut message =
        signalled.as_ref().map(|found| found.0.clone()).or_else(|| Some(died?.message.clone() + &signal))?;
    message += match then_hung(case) {
        "" if case.failure(OWED_FILES.id).or(case.failure(UNFLUSHED.id)).is_some() => {
            ", and the job ended before every rank had written its files"
        }
        hung => hung,
    };
    let evidence = signalled.map(|found| found.1).into_iter().chain(evidence_of(died.unwrap_or(ending)));
    let mut cause = Cause::new("rank-died", "A rank died", message, RANK_DIED.remedy).shown_by(evidence);
    cause.evidence.dedup_by(|a, b| a.place == b.place);
    conclude(case, naming(fatal_exception(case), cause))
}

/// What follows for the profiler's part, where the same program ran alone.
fn against_baseline(case: &Case<'_>) -> &'static str {
    match case.test.record().and_then(|record| record.baseline.as_ref()) {
        Some(baseline) if baseline.exit.is_success() => "It ends well without the profiler, so suspect the profiler.",
        Some(_) => "Without the profiler it fails in another way.",
        None if is_plain_command(case) => "No profiler was attached.",
        None => "Run it in the `baseline` mode too, to see whether the profiler is to blame.",
    }
}

pub fn signal(case: &Case<'_>) -> Option<Diagnosis> {
    let (check, line) = (bad_ending(case)?, case.line(Sign::Signal));
    let signal =
        case.context.crash().and_then(Line::signal).or(recorded_signal(case)).or(line.and_then(Line::signal))?;
    let (subject, lost) = (subject(case), lost_output(case));
    let cause = if signal.is_crash() {
        let message = format!("{subject} crashed with {signal}{lost}{}", then_hung(case));
        let remedy = format!("Read the backtrace in the log. {}", against_baseline(case));
        Cause::new("crash", "The program crashed", message, remedy)
    } else {
        let sender = if signal == Signal::KILL { "the out-of-memory killer" } else { "a person" };
        let mut remedy = format!("Find what sent it: a job's time limit, a launcher, or {sender}.");
        remedy.extend((signal != Signal::INTERRUPT).then(|| format!(" {KEEP_OUTPUT}")));
        Cause::new("killed", "The program was killed", format!("{subject} was killed by {signal}{lost}"), remedy)
    };
    let evidence = line.map_or_else(|| evidence_of(check).collect(), |line| vec![line.evidence("the signal arrives")]);
    conclude(case, cause.shown_by(evidence))
}

/// The end of the log tells apart the many reasons for one exit code. An exception says more than a profiler's line.
fn last_words<'a>(case: &Case<'a>, exception: Option<&Line>) -> Option<&'a str> {
    case.failure(EXIT.id)?.evidence.iter().find_map(|evidence| {
        let Place::Line { line, text } = &evidence.place else { return None };
        let adds_something = exception.is_none_or(|it| it.number != *line && !case.context.is_profilers_line(text));
        adds_something.then(|| text.trim())
    })
}

pub fn exit_code(case: &Case<'_>) -> Option<Diagnosis> {
    let check = case.failure(EXIT.id).or(case.failure(ABNORMAL_END.id))?;
    let exception = fatal_exception(case);
    let message = format!("{}{}", check.message, lost_output(case));
    let remedy = format!("Read the end of the log. {}", against_baseline(case));
    let cause = Cause::new("exit-code", "The command failed", message, remedy).shown_by(evidence_of(check));
    let mut cause = naming(exception, cause);
    cause.message.extend(last_words(case, exception).map(|text| format!("; its log ends with: {text}")));
    conclude(case, cause)
}

/// The profiler catches the signals of a crash, so silence means one that it cannot or does not catch.
pub fn unflushed(case: &Case<'_>) -> Option<Diagnosis> {
    let check = case.failure(UNFLUSHED.id)?;
    let message = format!("{}, as happens on SIGKILL or SIGTERM", check.message);
    let remedy =
        format!("Find what ended it: a job's time limit, a launcher, or the out-of-memory killer. {KEEP_OUTPUT}");
    conclude(case, Cause::new("killed", "The program was killed", message, remedy).shown_by(evidence_of(check)))
}
