//! A report's findings as labelled lines, for the terminal, JUnit and Markdown. The engine groups them.

use std::collections::HashSet;
use std::time::Duration;

use tracevet_analyzer::explain::summary::{self, Finding, Tally, steps};
use tracevet_analyzer::formats::FORMATS;
use tracevet_analyzer::model::Ns;
use tracevet_analyzer::model::names::short_name;
use tracevet_analyzer::model::report::{CheckReport, Diagnosis, Report, TestReport};
use tracevet_analyzer::model::text::{counted, duration, number};
use tracevet_analyzer::model::verdict::{Evidence, Outcome, Place};

const EVIDENCE_SHOWN: usize = 5;
const NAMES_SHOWN: usize = 5;
/// A log line or a row can be any length; the viewer shows the rest.
const QUOTE_CHARACTERS: usize = 240;

/// Each reason for a skip, with the names of its tests.
pub fn skips_by_reason(report: &Report) -> Vec<(&str, String)> {
    let skips = summary::skips(&report.tests).into_iter();
    skips.map(|(reason, tests)| (reason, some_of(tests.iter().map(|test| &test.name)))).collect()
}

/// Each verdict with `outcome` once, for the whole report.
pub fn remarks(report: &Report, outcome: Outcome) -> Vec<Finding<'_>> {
    let of_tests = report.tests.iter().flat_map(|test| summary::remarks(test, outcome)).map(|(_, check)| check);
    Finding::all(report.checks.iter().filter(|check| check.outcome == outcome).chain(of_tests))
}

/// A line for each check of the user's that judged nothing. Several health rules are only counted; `source` lists them.
pub fn unchecked_in_brief(report: &Report, source: &str) -> Vec<String> {
    // A check that calls such a rule has a name of its own.
    let is_health_rule = |Finding { check, .. }: &Finding<'_>| {
        FORMATS.iter().flat_map(|format| format.rules).any(|rule| rule.id == check.id && rule.title == check.name)
    };
    let (rules, own): (Vec<_>, Vec<_>) = remarks(report, Outcome::NotChecked).into_iter().partition(is_health_rule);
    let count = format!("{} had nothing to judge; {source} says why", counted(rules.len() as u64, "health rule"));
    let of_rules = if rules.len() > 1 { vec![count] } else { rules.iter().map(Finding::brief).collect() };
    own.iter().map(Finding::brief).chain(of_rules).collect()
}

/// The files that no check looked at. A bundle's tests say by their own rules which files matter.
pub fn unrecognised(report: &Report) -> Vec<&str> {
    let loose = report.tests.iter().filter(|test| test.case.is_none());
    let unknown = loose.flat_map(|test| {
        let checked: HashSet<_> = test.checks.iter().filter_map(|check| check.file.as_ref()).collect();
        let unread = test.files.iter().filter(move |file| file.format.is_none() && !checked.contains(&file.name));
        unread.filter(|file| !file.name.starts_with("log:"))
    });
    let (names, mut seen) = (report.unrecognised.iter().chain(unknown.map(|file| &file.name)), HashSet::new());
    names.map(String::as_str).filter(|name| seen.insert(*name)).collect()
}

/// `a, b, c and 7 more`
pub fn some_of(names: impl ExactSizeIterator<Item = impl AsRef<str>>) -> String {
    let more = names.len().saturating_sub(NAMES_SHOWN);
    let shown = names.take(NAMES_SHOWN).map(|name| name.as_ref().to_owned()).collect::<Vec<_>>().join(", ");
    if more == 0 { shown } else { format!("{shown} and {} more", number(more as u64)) }
}

/// One labelled fact about a failure. The text may have several lines.
pub type Detail = (&'static str, String);

pub fn details(Finding { check, others }: &Finding<'_>) -> Vec<Detail> {
    let label = if check.outcome == Outcome::Error { "broken" } else { "failed" };
    let mut details = vec![(label, format!("{}: {}", check.id, check.message))];
    details.push(check.failure.clone().map_or(("should hold", check.name.clone()), |failure| ("fault", failure)));
    details.extend(check.file.clone().map(|file| ("file", file)));
    details.extend(comparison(check));
    details.extend(evidence_details(&check.evidence, &check.message));
    if let more @ 1.. = check.evidence.len().saturating_sub(EVIDENCE_SHOWN) {
        let bound = if steps::may_have_more(check) { "at least " } else { "" };
        details.push(("", format!("and {bound}{}", counted(more as u64, "more place"))));
    }
    let also = |other: &&CheckReport| format!("{}: {}", other.file.as_deref().unwrap_or_default(), other.message);
    details.extend(others.iter().take(NAMES_SHOWN).map(|other| ("also in", also(other))));
    if let more @ 1.. = others.len().saturating_sub(NAMES_SHOWN) {
        details.push(("", format!("and {}", counted(more as u64, "more file"))));
    }
    details.extend(check.cause.clone().map(|cause| ("why", cause)));
    details.extend(check.remedy.clone().map(|remedy| ("remedy", remedy)));
    details
}

fn comparison(check: &CheckReport) -> impl Iterator<Item = Detail> {
    let expected = check.expected.clone().map(|expected| ("expected", expected));
    let actual = check.actual.clone().map(|actual| ("actual", actual));
    expected.into_iter().chain(actual).chain(check.near_misses.iter().map(|miss| ("near miss", miss.clone())))
}

/// A failed test in paragraphs: its cause with the failures that follow from it, each other failure, its commands.
pub fn paragraphs(test: &TestReport) -> Vec<Vec<Detail>> {
    let (explained, others) = Finding::failures(test);
    let mut paragraphs = Vec::from_iter(test.diagnosis.as_ref().map(|cause| cause_details(cause, &explained)));
    paragraphs.extend(others.iter().map(details));
    let trends = test.trends().iter().filter(|trend| trend.is_about_a_failure());
    paragraphs
        .extend(Some(Vec::from_iter(trends.map(|trend| ("history", trend.to_string())))).filter(|it| !it.is_empty()));
    if !test.commands.is_empty() {
        paragraphs.push(test.commands.iter().map(|command| ("command", shell_line(command))).collect());
    }
    paragraphs
}

fn cause_details(diagnosis: &Diagnosis, explained: &[Finding<'_>]) -> Vec<Detail> {
    let mut details = vec![("cause", diagnosis.message.clone())];
    details.extend(evidence_details(&diagnosis.evidence, &diagnosis.message));
    details.push(("remedy", diagnosis.remedy.clone()));
    for finding in explained {
        details.push(("explains", finding.brief()));
        details.extend(comparison(finding.check).map(|(label, text)| ("", format!("  {label}: {text}"))));
    }
    details
}

fn shell_line(command: &[String]) -> String {
    // Quoting fails only on a NUL, which no argument that was run can hold.
    shlex::try_join(command.iter().map(String::as_str)).unwrap_or_else(|_| command.join(" "))
}

/// A note that `said` already holds is left out.
fn evidence_details(evidence: &[Evidence], said: &str) -> impl Iterator<Item = Detail> {
    let details = evidence.iter().take(EVIDENCE_SHOWN).flat_map(move |evidence| {
        let partner = evidence.partner.as_deref().map(|partner| ("beside", describe(partner, &evidence.note)));
        std::iter::once(("evidence", describe(evidence, said))).chain(partner)
    });
    details.filter(|(_, text)| !text.is_empty())
}

pub fn describe(evidence: &Evidence, said: &str) -> String {
    let place = match &evidence.place {
        Place::Slice { name, track, ts, dur, .. } => {
            let length = dur.map_or_else(String::new, |dur| format!(" for {}", duration(dur)));
            let name = if name.len() > QUOTE_CHARACTERS { short_name(name) } else { name.clone() };
            format!("slice \"{}\" on {} at ts {}{length}", clipped(&name), clipped(track), ts.0)
        }
        Place::Span { ts, dur: Ns::ZERO, .. } => format!("ts {}", ts.0),
        Place::Span { ts, dur, .. } => format!("{} from ts {}", duration(*dur), ts.0),
        Place::Bytes { offset, .. } => format!("byte {}", number(*offset)),
        Place::Line { line, text } => format!("line {line} \"{}\"", clipped(text)),
        Place::Record { table, row, field: None, .. } => format!("{table}[{row}]"),
        Place::Record { table, row, field: Some(field), .. } => format!("{table}[{row}].{field}"),
        Place::Row { columns, values } => {
            let cells = columns.iter().zip(values).map(|(column, value)| format!("{column} = {value}"));
            clipped(&cells.collect::<Vec<_>>().join(", "))
        }
        Place::File => String::new(),
    };
    let quoted = evidence.note.split_once(": ").map(|(_, words)| words);
    let quotes_line =
        matches!((&evidence.place, quoted), (Place::Line { text, .. }, Some(words)) if text.ends_with(words));
    let is_repeated = said.contains(&evidence.note) || evidence.note == place || quotes_line;
    let note = if is_repeated { String::new() } else { clipped(&evidence.note) };
    let parts = [evidence.file.as_deref().unwrap_or_default(), &place, &note];
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(": ")
}

fn clipped(text: &str) -> String {
    match text.char_indices().nth(QUOTE_CHARACTERS) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

pub fn tally(report: &Report) -> Tally {
    Tally::of(&report.tests, &report.checks)
}

/// The failures that belong to no test, such as damage to the archive.
pub fn outside_tests(report: &Report) -> Vec<Finding<'_>> {
    Finding::all(report.checks.iter().filter(|check| check.outcome.is_failure()))
}

pub fn wall_time(test: &TestReport) -> Option<Duration> {
    test.wall_ns.map(Duration::from_nanos)
}
