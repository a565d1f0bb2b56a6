//! Causes that lose data while the program itself ends well.

use std::collections::BTreeSet;

use super::{Case, Cause, calls, evidence_of, is_shortfall};
use crate::checks::log;
use crate::checks::reconcile::{AGREE, SHARED_FILE};
use crate::checks::record::OWED_FILES;
use crate::checks::storage::FILE_CHANGED;
use crate::explain::outline::is_main_thread;
use crate::formats::Format;
use crate::model::report::{CheckReport, Diagnosis};
use crate::model::rule::common::{DAMAGED, DATA_LOSS, STRAY_END, TRUNCATED, UNCLOSED};
use crate::model::text::{counted, duration};
use crate::model::verdict::{Evidence, Outcome, Place};
use crate::run::TestFile;
use crate::run::log::Sign;

/// The shortfalls in the files that `faults` are about, and in sums over several files.
pub fn lacks_events_of<'a>(
    case: &'a Case<'_>,
    faults: impl Iterator<Item = &'a CheckReport>,
) -> impl Fn(&CheckReport) -> bool {
    let files: BTreeSet<_> = faults.filter_map(|check| check.file.as_deref()).collect();
    move |check| {
        let mut shown_in = check.evidence.iter().filter_map(|evidence| evidence.file.as_deref());
        let is_in_files =
            check.file.as_deref().is_none_or(|file| files.contains(file) || shown_in.any(|it| files.contains(it)));
        case.reads_events(check) && is_shortfall(check) && is_in_files
    }
}

pub fn damaged_in_transit(case: &Case<'_>) -> Option<Diagnosis> {
    let check = case.failure(FILE_CHANGED.id)?;
    let message = format!("{} changed after the test ended: {}", check.file.as_deref()?, check.message);
    let changed: BTreeSet<_> = case.failures().filter(|it| it.id == check.id).map(|it| &it.file).collect();
    Cause::new("bundle-damaged", "The artifact was damaged after the run", message, check.remedy.clone()?)
        .shown_by(evidence_of(check))
        .explaining(case.checks, |other| changed.contains(&other.file) || is_shortfall(other))
}

pub fn shared_file(case: &Case<'_>) -> Option<Diagnosis> {
    let (message, evidence): (_, Vec<_>) = match case.failure(SHARED_FILE.id) {
        Some(check) => (check.message.clone(), evidence_of(check).collect()),
        None => {
            // Every rank ended well, and all that they left is one trace whose name has no rank in it.
            let procs = case.test.record()?.launch.as_ref().map(|launch| launch.procs).filter(|&procs| procs > 1)?;
            case.failure(OWED_FILES.id)?;
            let traces = || case.test.outputs.iter().filter(|file| file.format.is_some_and(Format::has_timeline));
            let is_alone =
                |own: &TestFile| traces().filter(|other| own.format.is_some_and(|it| other.is(it))).count() == 1;
            let is_unnumbered = |name: &str| !tracevet_artifacts::split_path(name).1.contains(char::is_numeric);
            let only = traces().filter(|file| is_unnumbered(&file.name)).find(|file| is_alone(file))?;
            let evidence = Evidence::new(Place::File, "its name holds no rank or process id").in_file(&only.name);
            (format!("{procs} ranks ended well and left one {}", only.name), vec![evidence])
        }
    };
    let message = message + ": each writer overwrote the one before";
    let remedy = case.context.remedy(SHARED_FILE.id, None).unwrap_or(SHARED_FILE.remedy);
    Cause::new("shared-file", "Several processes wrote one file", message, remedy)
        .shown_by(evidence)
        .explaining(case.checks, |check| {
            [SHARED_FILE.id, DAMAGED.id].contains(&check.id.as_str()) || is_shortfall(check)
        })
}

pub fn buffer_full(case: &Case<'_>) -> Option<Diagnosis> {
    // A loss that is waived still explains what is missing.
    let losses = || case.checks.iter().filter(|check| check.id == DATA_LOSS.id && check.outcome >= Outcome::Warn);
    let follows = lacks_events_of(case, losses());
    // A full buffer leaves a stretch of time with no events.
    let gap = |evidence: Evidence| match evidence.partner.as_ref()?.place {
        Place::Span { ts, dur, .. } => Some((evidence, ts, dur)),
        _ => None,
    };
    let Some((check, (evidence, ts, length))) = losses().find_map(|it| Some((it, evidence_of(it).find_map(gap)?)))
    else {
        let check = losses().next()?;
        let message = format!("events were lost on their way to the file: {}", check.message);
        let cause = Cause::new("events-dropped", "The profiler dropped events", message, check.remedy.clone()?);
        return cause.shown_by(evidence_of(check)).explaining(case.checks, follows);
    };
    let trace = case.trace_of(check)?;
    let end = if trace.bounds().is_none_or(|(first, _)| ts < first) { "first" } else { "last" };
    let effect = case.failures().filter(|check| follows(check)).find_map(|check| calls::absence(case, check));
    let effect = effect.map(|effect| effect + " because ").unwrap_or_default();
    let message = format!("{effect}{}, which held the {end} {}", evidence.note, duration(length));
    let size = case.context.authors(trace.recording.writer).find_map(|author| author.buffer_size.as_ref());
    let remedy = match (size, size.and_then(|name| case.context.settings.get(name))) {
        (_, Some(size)) => format!("Raise {}, which is {}, or trace fewer events.", size.name, size.value),
        (Some(name), None) => format!("Raise {name}, or trace fewer events."),
        (None, None) => check.remedy.clone()?,
    };
    let cause = Cause::new("buffer-full", "The trace buffer filled", message, remedy);
    cause.shown_by([evidence]).explaining(case.checks, follows)
}

pub fn file_cut(case: &Case<'_>) -> Option<Diagnosis> {
    let check = case.failure(TRUNCATED.id)?;
    let message = format!("{} is cut short: {}", check.file.as_deref()?, check.message);
    let line = case.line(Sign::WriteFailed);
    let remedy = line.as_ref().and_then(|line| line.remedy.as_deref()).unwrap_or(TRUNCATED.remedy);
    let follows = lacks_events_of(case, case.failures().filter(|check| check.id == TRUNCATED.id));
    let is_only_loss = line.is_some() && case.line(Sign::BufferFull).or(case.line(Sign::Dropped)).is_none();
    Cause::new("file-cut", "A file is cut short", message, remedy)
        .shown_by(evidence_of(check).chain(line.as_ref().map(|line| line.evidence("a write failed"))))
        .explaining(case.checks, |check| follows(check) || is_only_loss && check.id == log::DATA_LOSS.id)
}

pub fn unclosed(case: &Case<'_>) -> Option<Diagnosis> {
    let check = case.failure(UNCLOSED.id)?;
    let trace = case.trace_of(check)?;
    let open: Vec<_> = trace.unclosed_slices().collect();
    let tracks: BTreeSet<_> = open.iter().map(|&id| trace.slices.track(id)).collect();
    let on_main = tracks.iter().map(|&track| is_main_thread(&trace, track)).collect::<Option<Vec<_>>>()?;
    let cause = if on_main.contains(&true) {
        let line = case.line(Sign::CalledExit);
        let how = line.as_ref().map_or("ended".to_owned(), |line| format!("called exit({})", line.get("code")));
        let message = format!("the program {how} while its main thread was inside a region that it never ended");
        let cause = Cause::new("exit-inside-region", "The program ended inside a region", message, UNCLOSED.remedy);
        cause.shown_by(line.map(|line| line.evidence("the program exits")))
    } else {
        let (threads, name) = (counted(tracks.len() as u64, "thread"), trace.slice_name(*open.last()?)?);
        let message = format!("the trace ended with {threads} still inside a call, such as `{name}`");
        Cause::new("threads-still-running", "Threads were still inside a call at exit", message, UNCLOSED.remedy)
    };
    cause.shown_by(evidence_of(check)).explaining(case.checks, |other| other.id == UNCLOSED.id)
}

pub fn lost_in_fork(case: &Case<'_>) -> Option<Diagnosis> {
    let (check, line) = (case.failure(STRAY_END.id)?, case.line(Sign::Forked)?);
    let message = format!("{}: the program forked, and the profiler can lose a begin during a fork", check.message);
    let remedy = line.remedy.as_deref().unwrap_or(STRAY_END.remedy);
    Cause::new("lost-in-fork", "The profiler lost a begin during a fork", message, remedy)
        .shown_by(evidence_of(check).chain([line.evidence("the program forks")]))
        .explaining(case.checks, |other| other.id == STRAY_END.id)
}

pub fn writer_dropped(case: &Case<'_>) -> Option<Diagnosis> {
    let check = case.failure(AGREE.id)?;
    let message = format!("the program ran once, and its files differ: {}", check.message);
    Cause::new("writers-disagree", "The files of one run disagree", message, check.remedy.clone()?)
        .shown_by(evidence_of(check))
        .explaining(case.checks, {
            // Only a call that the other file has can be missing through this.
            let follows = lacks_events_of(case, case.failures().filter(|check| check.id == AGREE.id));
            let is_named = |other: &CheckReport| {
                let name = calls::wanted(case, other).and_then(|selector| selector.name.as_ref()?.as_exact());
                let is_it = |place: &Place| matches!(place, Place::Slice { name: own, .. } if Some(&**own) == name);
                name.is_none() || check.evidence.iter().any(|evidence| is_it(&evidence.place))
            };
            move |other| follows(other) && is_named(other)
        })
}
