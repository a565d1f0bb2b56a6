//! What a profiler, and the system around it, say in a log about how a run went.

use std::collections::BTreeMap;
use std::str::FromStr;
use std::sync::Arc;

use memchr::memchr;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::TestFile;
use super::knowledge::{self, Knowledge, LogLine};
use super::signal::Signal;
use crate::io::HEAD_BYTES;
use crate::io::log_search::{Hit, scan};
use crate::model::Writer;
use crate::model::verdict::{Evidence, Place, Violations};

/// What a line of a log means. Each names the groups that its pattern should capture.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Sign {
    /// The profiler's `version`.
    Version,
    /// The profiler began to record.
    Started,
    /// The process `pid` began to write its files.
    Finalizing,
    /// The process `pid` is the `rank` of a job of `size` ranks.
    Rank,
    /// A thread of the process `pid` used so many `seconds` of processor time.
    ThreadTime,
    /// The program forked, and the profiler may lose a begin meanwhile.
    Forked,
    /// The profiler chose the functions to instrument.
    Instrumenting,
    /// It instrumented at least one.
    Instrumented,
    /// The process `pid` writes the trace or database at `path`.
    Writes,
    /// A summary lists the trace or database at `path`.
    Lists,
    /// The program called `exit` with this `code`.
    CalledExit,
    /// The program exited with an error.
    FailedExit,
    /// The process `pid` got the `signal` of this number.
    Signal,
    /// The profiler's watchdog fired after so many `seconds`.
    Watchdog,
    /// The script raised the exception in `text`, and the profiler swallowed it.
    Exception,
    /// The last line of a Python traceback. The program may have caught it.
    Raised,
    /// More calls had `begun` than `ended`, and the profiler left the open ones out.
    Unbalanced,
    /// More calls had `begun` than `ended`, and the profiler aborted.
    UnbalancedAbort,
    /// The GPU's tracer did not start.
    TracerFailed,
    /// A buffer filled, and events were lost.
    BufferFull,
    /// Records were dropped for another reason.
    Dropped,
    /// An output could not be written.
    WriteFailed,
    /// Some records may be wrong.
    Warning,
    /// The profiler refused a setting.
    UnknownSetting,
    /// It could not read its config file.
    MissingConfig,
    /// It refused an option.
    RejectedOption,
    /// The launcher refused to run as root.
    RefusedRoot,
    /// The launcher names the `rank` that ended the job.
    RankDied,
    DiskFull,
    /// The loader cannot find the library in `text`.
    NoLibrary,
}

impl Sign {
    /// Those that show that the program never ran.
    pub const SET_UP_ERRORS: [Self; 4] =
        [Self::UnknownSetting, Self::MissingConfig, Self::RejectedOption, Self::RefusedRoot];
}

/// One match of a [`Sign`].
pub struct Line {
    pub sign: Sign,
    /// From 1.
    pub number: u64,
    pub text: String,
    pub remedy: Option<String>,
    /// What writes the traces of the profiler that printed it.
    pub writer: Option<Writer>,
    file: Arc<str>,
    groups: Vec<(String, String)>,
}

impl Line {
    fn new((meaning, writer): (&LogLine, Option<Writer>), file: &Arc<str>, hit: &mut Hit<'_>) -> Self {
        let (remedy, file) = (meaning.remedy.clone(), file.clone());
        Self { sign: meaning.sign, number: hit.line(), text: hit.shown(), remedy, writer, file, groups: hit.groups() }
    }

    /// Empty if the pattern has no such group.
    pub fn get(&self, group: &str) -> &str {
        self.groups.iter().find(|(name, _)| name == group).map_or("", |(_, value)| value.trim())
    }

    pub fn parse<T: FromStr>(&self, group: &str) -> Option<T> {
        self.get(group).parse().ok()
    }

    /// The line without the time and the place that its logger put first.
    pub fn words(&self) -> &str {
        self.text.split_once("] ").map_or(&*self.text, |(_, words)| words).trim()
    }

    pub fn signal(&self) -> Option<Signal> {
        self.parse("signal").map(Signal)
    }

    pub fn evidence(&self, note: impl Into<String>) -> Evidence {
        Evidence::new(Place::Line { line: self.number, text: self.text.clone() }, note).in_file(&*self.file)
    }
}

pub struct Log {
    pub file: String,
    /// In lines.
    pub length: u64,
    pub last_line: Option<Evidence>,
    /// The profilers that wrote in it.
    pub profilers: Vec<Arc<Knowledge>>,
    /// In order; the first [`Violations::KEPT`] of each sign.
    lines: Vec<Line>,
    counts: BTreeMap<Sign, u64>,
}

/// The built-in profilers whose mark is anywhere in the file.
fn profilers_in(file: &TestFile) -> Vec<Arc<Knowledge>> {
    let head = if file.format.is_none() { file.file.head(HEAD_BYTES) } else { Vec::new() };
    if head.is_empty() {
        return Vec::new();
    }
    let marked = |knowledge: &Arc<Knowledge>| Some((knowledge.clone(), knowledge.log_mark.as_ref()?.compiled().ok()?));
    let (profilers, marks): (Vec<_>, Vec<_>) = knowledge::built_in().values().filter_map(marked).unzip();
    // A program or a core dump holds the profiler's lines too, as it would print them.
    if memchr(0, &head).is_some() && !marks.iter().any(|mark| mark.is_match(&head)) {
        return Vec::new();
    }
    let mut is_found = vec![false; marks.len()];
    // What could be read of a damaged file still counts.
    _ = scan(&file.file, &Vec::from_iter(marks.iter().map(|mark| &**mark)), |hit| {
        is_found[hit.pattern] = true;
        false
    });
    profilers.into_iter().zip(is_found).filter_map(|(profiler, is_found)| is_found.then_some(profiler)).collect()
}

/// Among loose files, any file in no format can be a log.
pub fn is_from_profiler(file: &TestFile) -> bool {
    !profilers_in(file).is_empty()
}

impl Log {
    /// `None` unless a built-in profiler wrote in the file.
    pub fn recognise(file: &TestFile) -> Option<Self> {
        let profilers = profilers_in(file);
        (!profilers.is_empty()).then(|| Self::search(file, profilers))
    }

    /// The log of a command, which ran under the profiler `own`.
    pub fn read(file: &TestFile, own: Option<&Arc<Knowledge>>) -> Self {
        let others = profilers_in(file).into_iter().filter(|other| own.is_none_or(|own| !Arc::ptr_eq(own, other)));
        Self::search(file, own.cloned().into_iter().chain(others).collect())
    }

    fn search(file: &TestFile, profilers: Vec<Arc<Knowledge>>) -> Self {
        let speakers = profilers.iter().map(|profiler| &**profiler).chain([knowledge::system()]);
        let known = speakers.flat_map(|speaker| speaker.log.iter().map(|line| (line, speaker.writer)));
        let compiled =
            known.filter(|_| file.file.size() > 0).filter_map(|it| Some((it, it.0.r#match.compiled().ok()?)));
        let (meanings, patterns): (Vec<_>, Vec<_>) = compiled.unzip();
        let (name, mut lines, mut counts) = (Arc::from(file.name.as_str()), Vec::new(), BTreeMap::<_, u64>::new());
        let end = scan(&file.file, &Vec::from_iter(patterns.iter().map(|pattern| &**pattern)), |hit| {
            let count = counts.entry(meanings[hit.pattern].0.sign).or_default();
            *count += 1;
            lines.extend((*count <= Violations::KEPT as u64).then(|| Line::new(meanings[hit.pattern], &name, hit)));
            true
        });
        lines.sort_by_key(|line| line.number);
        // Two profilers may know one line, and so may two patterns, of which the first is the more exact.
        lines.dedup_by(|a, b| (a.number, a.sign) == (b.number, b.sign) && a.groups == b.groups);
        let end = end.unwrap_or_default();
        let last_line = end.last_line.map(|line| line.in_file(&file.name));
        Self { file: file.name.clone(), length: end.lines, last_line, profilers, lines, counts }
    }

    pub fn count(&self, sign: Sign) -> u64 {
        self.counts.get(&sign).copied().unwrap_or_default()
    }

    pub fn lines(&self, sign: Sign) -> impl Iterator<Item = &Line> {
        self.lines.iter().filter(move |line| line.sign == sign)
    }

    pub fn lines_of<'a>(&'a self, signs: &'a [Sign]) -> impl Iterator<Item = &'a Line> {
        self.lines.iter().filter(|line| signs.contains(&line.sign))
    }

    /// Whether one of its profilers has a line for the sign.
    pub fn can_show(&self, sign: Sign) -> bool {
        self.profilers.iter().flat_map(|profiler| &profiler.log).any(|line| line.sign == sign)
    }

    /// A crash that came before any timeout, and so is not the watchdog's doing.
    pub fn crash(&self) -> Option<&Line> {
        let first = self.lines_of(&[Sign::Signal, Sign::Watchdog]).next()?;
        first.signal()?.is_crash().then_some(first)
    }

    /// The rank of the process `pid`, in a job of several.
    pub fn rank_of(&self, pid: &str) -> Option<u32> {
        self.lines(Sign::Rank).find(|line| line.get("pid") == pid && line.get("size") != "1")?.parse("rank")
    }
}
