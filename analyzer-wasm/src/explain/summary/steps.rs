//! The way through a test's evidence: where to begin, and what comes next.
//!
//! A step is a place. A check's count of violations is another number: a slice that is missing has no place.

use std::collections::HashSet;

use super::finding::likeness;
use crate::checks::EVIDENCE_LIMIT;
use crate::model::fault::FaultKind;
use crate::model::report::{CheckReport, Status, TestReport};
use crate::model::verdict::{Evidence, Outcome, Place};
use crate::run::is_merged_name;

/// One piece of evidence.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Step {
    /// An index into the test's checks; `None` for its diagnosis.
    pub check: Option<usize>,
    pub index: usize,
}

/// The evidence that the report holds for a check, or with `None` for the diagnosis.
pub fn listed(test: &TestReport, check: Option<usize>) -> &[Evidence] {
    match check {
        Some(index) => test.checks.get(index).map_or(&[], |check| &check.evidence),
        None => test.diagnosis.as_ref().map_or(&[], |diagnosis| &diagnosis.evidence),
    }
}

/// Whether the check may have found more places than a report holds.
pub fn may_have_more(check: &CheckReport) -> bool {
    check.evidence.len() >= EVIDENCE_LIMIT
}

pub fn is_timed(place: &Place) -> bool {
    matches!(place, Place::Slice { .. } | Place::Span { .. })
}

/// The places of one piece of evidence in its own file, the more telling first: lost time says more than bytes.
pub fn places(evidence: &Evidence) -> Vec<&Place> {
    let partner = evidence.partner.as_deref().filter(|partner| partner.file.is_none() || partner.file == evidence.file);
    let mut places: Vec<_> = [evidence].into_iter().chain(partner).map(|evidence| &evidence.place).collect();
    places.dedup_by(|a, b| is_timed(a) && is_timed(b) || std::mem::discriminant(*a) == std::mem::discriminant(*b));
    places.sort_by_key(|place| matches!(place, Place::Bytes { .. } | Place::File));
    places
}

fn is_on_timeline(evidence: &Evidence) -> bool {
    places(evidence).into_iter().any(is_timed)
}

/// The best first look at a test: at its cause, else at a failure, else at a warning about a slice or a loss.
pub fn first(test: &TestReport) -> Option<Step> {
    let of_check = |is_wanted: &dyn Fn(&CheckReport) -> bool| {
        let wanted = test.checks.iter().enumerate().filter(|(_, check)| !check.evidence.is_empty() && is_wanted(check));
        let (check, _) = wanted.min_by_key(|(_, check)| check.file.as_deref().is_some_and(is_merged_name))?;
        Some(Step { check: Some(check), index: 0 })
    };
    let of_cause = |is_wanted: fn(&Evidence) -> bool| {
        Some(Step { check: None, index: listed(test, None).iter().position(is_wanted)? })
    };
    // A log tells that data was lost, but a timeline shows which.
    let shows_loss = |check: &CheckReport| {
        let is_loss = check.fault.as_ref().is_some_and(|fault| fault.kind == FaultKind::Lost);
        is_loss && is_on_timeline(&check.evidence[0])
    };
    let names_slice = |check: &CheckReport| matches!(check.evidence[0].place, Place::Slice { .. });
    let explained = test.diagnosis.iter().flat_map(|diagnosis| &diagnosis.explains);
    let explained: HashSet<_> = explained.filter_map(|&index| Some(&test.checks.get(index)?.id)).collect();
    // A cause quotes only the first few places of a check.
    let quoted = listed(test, None);
    let first_quoted = quoted.iter().find(|it| is_on_timeline(it));
    let is_quoted = |check: &CheckReport| {
        let own = &check.evidence[0];
        let is_first = first_quoted
            .is_some_and(|it| it.place == own.place && it.file.as_ref() == own.file.as_ref().or(check.file.as_ref()));
        is_first && explained.contains(&check.id) && check.evidence.len() > quoted.len()
    };
    of_check(&is_quoted)
        .or_else(|| of_cause(is_on_timeline))
        .or_else(|| of_check(&|check| check.outcome.is_failure() && explained.contains(&check.id) && shows_loss(check)))
        .or_else(|| of_cause(|_| true))
        .or_else(|| of_check(&|check| check.outcome.is_failure()))
        .or_else(|| of_check(&|check| check.outcome == Outcome::Warn && (names_slice(check) || shows_loss(check))))
}

/// The checks that give the verdict of `check` on each of the test's files, and have places to show.
pub fn across_files(test: &TestReport, check: usize) -> Vec<usize> {
    let own = test.checks.get(check).map(likeness);
    let with_places = test.checks.iter().enumerate().filter(|(_, other)| !other.evidence.is_empty());
    with_places.filter(|&(_, other)| Some(likeness(other)) == own).map(|(index, _)| index).collect()
}

impl Step {
    /// Stands for the last step of a check whose number of places is not yet known.
    pub const LAST: usize = usize::MAX;

    /// `count` is the number of places of this step's check. Past either end, the way leads on to the next file.
    pub fn neighbour(self, test: &TestReport, count: usize, backwards: bool) -> Self {
        let inside = if backwards { self.index.checked_sub(1) } else { self.index.checked_add(1) };
        if let Some(index) = inside.filter(|&index| index < count) {
            return Self { index, ..self };
        }
        let check = self.check.map(|own| {
            let files = across_files(test, own);
            let (before, after) = (files.iter().rfind(|&&other| other < own), files.iter().find(|&&other| other > own));
            *if backwards { before.or(files.last()) } else { after.or(files.first()) }.unwrap_or(&own)
        });
        let last = if check == self.check { count.saturating_sub(1) } else { Self::LAST };
        Self { check, index: if backwards { last } else { 0 } }
    }
}

/// A slice or a span that evidence names.
#[derive(Clone, Copy)]
pub struct Timed<'a> {
    pub file: &'a str,
    pub evidence: &'a Evidence,
}

/// The slices and spans of `evidence` and of its partner. `file` is that of its check.
pub fn timed<'a>(evidence: &'a Evidence, file: Option<&'a str>) -> impl Iterator<Item = Timed<'a>> {
    let file = evidence.file.as_deref().or(file);
    let both = [evidence].into_iter().chain(evidence.partner.as_deref()).filter(|evidence| is_timed(&evidence.place));
    both.filter_map(move |evidence| Some(Timed { file: evidence.file.as_deref().or(file)?, evidence }))
}

/// What a timeline marks: the places of the cause, and of each failure. Where nothing failed, those of each warning.
///
/// A list that was cut short is left out, since its few places would look like the only ones.
pub fn marked(test: &TestReport) -> impl Iterator<Item = Timed<'_>> {
    let least = if test.outcome == Status::Fail { Outcome::Fail } else { Outcome::Warn };
    let noted = test.checks.iter().filter(move |check| check.outcome >= least || check.waived.is_some());
    let of_checks = noted
        .filter(|check| !may_have_more(check))
        .flat_map(|check| check.evidence.iter().flat_map(|it| timed(it, check.file.as_deref())));
    listed(test, None).iter().flat_map(|evidence| timed(evidence, None)).chain(of_checks)
}
