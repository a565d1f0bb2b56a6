//! A rank that keeps the others waiting. It spends the least time in collectives, so no common clock is needed.

use super::activity;
use super::jobs::{Group, titles};
use super::summary::{Rank, Reopened};
use crate::checks::Test;
use crate::model::fault::Fault;
use crate::model::rule::{FaultKind, Rule};
use crate::model::text::duration;
use crate::model::verdict::Verdict;
use crate::model::{Interval, Ns};

/// The others must wait this long in all, and for this share of their time.
const LEAST_WAIT: Ns = Ns::from_millis(20);
const LEAST_SHARE: f64 = 0.25;

pub static STRAGGLER: Rule = Rule {
    id: "ranks.straggler",
    title: "No rank keeps the others waiting",
    failure: "A rank keeps the others waiting",
    fault: FaultKind::Wrong,
    cause: "One rank has more work than the others, or a slower device, disk or host.",
    remedy: "Look at what the late rank does before each collective. Spread that work over the ranks, or move it off their path.",
};

pub fn check(test: &Test, group: &Group<'_>) -> Option<Verdict> {
    let mut ranks = group.parties(|tally| tally.set).into_iter().next().filter(|ranks| ranks.len() > 1)?;
    let waited = |rank| group.tally(rank).waited;
    ranks.sort_by_key(|&rank| waited(rank));
    let span = ranks.iter().map(|rank| group.tally(rank).span).max().filter(|&span| span > Ns::ZERO)?;
    // A whole host can be late, but most ranks cannot be.
    let gap_before = |place: usize| waited(ranks[place]) - waited(ranks[place - 1]);
    let split = (1..=ranks.len() / 2).max_by_key(|&place| gap_before(place))?;
    let ((late, others), wait) = (ranks.split_at(split), gap_before(split));
    if wait < LEAST_WAIT || wait.as_f64() < span.as_f64() * LEAST_SHARE {
        return Some(Verdict::pass(ranks.len() as u64));
    }
    let verb = if late.len() == 1 { "keeps" } else { "keep" };
    let message =
        format!("{} {verb} {} waiting for {} of {}", titles(late), titles(others), duration(wait), duration(span));
    let mut verdict = Verdict::fail(message).in_file(&late[0].file.name);
    verdict.examined = ranks.len() as u64;
    show_longest_wait(test, group, [late[0], others[others.len() - 1]], &mut verdict);
    Some(verdict.with_fault(Fault::from(FaultKind::Wrong).about(titles(late))).as_warning())
}

/// Finds where the late rank spent longest between collectives, beyond what the waiting one did.
fn show_longest_wait(test: &Test, group: &Group<'_>, ranks: [&Rank<'_>; 2], verdict: &mut Verdict) -> Option<()> {
    let [late, waiting] = [ranks[0].reopen(test, group.channel)?, ranks[1].reopen(test, group.channel)?];
    let before = |rank: &Reopened<'_>, place: usize| Interval {
        start: rank.times(&rank.collectives[place - 1]).end,
        end: rank.times(&rank.collectives[place]).start,
    };
    let inside = |rank: &Reopened<'_>, place: usize| rank.times(&rank.collectives[place]).length();
    let places = 1..late.collectives.len().min(waiting.collectives.len());
    let delay = |place: usize| before(&late, place).length() - before(&waiting, place).length();
    let place = places.clone().max_by_key(|&place| delay(place))?;
    // The root of a broadcast need not wait, so the wait can come a few collectives later.
    let mut nearby = place..places.end.min(place + 4);
    let longest = nearby.clone().map(|place| inside(&waiting, place)).max()?;
    let waits_at = nearby.find(|&place| inside(&waiting, place) + inside(&waiting, place) >= longest)?;
    let collective = &waiting.collectives[waits_at];
    let note =
        format!("{} waits {} in `{}`", waiting.rank.title(), duration(inside(&waiting, waits_at)), collective.name);
    let wait = waiting.evidence(collective, note);
    let gap = before(&late, place);
    let first = match activity::during(&late, gap)
        .or_else(|| activity::during(&late, Interval { start: gap.end - delay(place), ..gap }))
    {
        Some(activity) => {
            verdict.message += &format!("; meanwhile {} is in {}", late.rank.title(), activity.name);
            activity.evidence
        }
        None => late
            .evidence(&late.collectives[place], format!("{} comes {} late", late.rank.title(), duration(delay(place)))),
    };
    verdict.violations.evidence.push(first.with_partner(wait));
    Some(())
}
