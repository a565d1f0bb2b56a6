//! Where the time went, summed by name.

use hashbrown::HashMap;
use tracevet_analyzer::model::{Ns, SliceId};

use super::board::Board;
use super::timeline::Timeline;
use crate::protocol::{Grouping, Measure, SliceRef, Total, Totals, TotalsPage};

const TOTALS_SHOWN: usize = 300;
const NO_OPERATION: &str = "(no recorded operation)";

#[derive(Clone, Copy, Default)]
struct Sum {
    count: u64,
    /// Of every slice, so a recursive call is in it several times.
    lengths: Ns,
    /// Of the slices that lie in none of their own name.
    total: Ns,
    in_children: Ns,
    longest: (Ns, SliceRef),
    unclosed: u64,
    cut: u64,
}

impl Sum {
    fn add(&mut self, other: Self) {
        self.count += other.count;
        self.lengths += other.lengths;
        self.total += other.total;
        self.in_children += other.in_children;
        self.longest = self.longest.max(other.longest);
        self.unclosed += other.unclosed;
        self.cut += other.cut;
    }

    fn measure(&self, measure: Measure) -> i64 {
        match measure {
            Measure::Name => 0,
            Measure::Count => self.count as i64,
            Measure::Total => self.total.0,
            Measure::SelfTime => (self.lengths - self.in_children).0.max(0),
            Measure::Mean => self.lengths.0 / self.count as i64,
            Measure::Longest => self.longest.0.0,
        }
    }
}

/// A sum for each of the trace's labels, and then one for GPU work that no known operation launched.
fn sums_by_label(timeline: &Timeline, query: &Totals) -> Vec<Sum> {
    let (trace, index) = (timeline.trace(), timeline.decoded.index());
    let (slices, labels) = (&trace.slices, trace.labels.all().len());
    let (from, to) = query.window.map_or((index.start, index.end), |at| (timeline.time(at.from), timeline.time(at.to)));
    let label_for = |id: SliceId| match query.grouping {
        _ if !query.filter.admits(trace, id) => None,
        Grouping::Name => Some(slices.label(id).index()),
        Grouping::Kernel => trace.gpu.op(id).map(|_| slices.label(id).index()),
        Grouping::Operation => {
            let operation = trace.gpu.op(id)?.launch().and_then(|launch| trace.operation_of(launch));
            Some(operation.map_or(labels, |operation| slices.label(operation).index()))
        }
    };
    // Kernels that overlap on a stream look nested, but each takes its own time.
    let has_calls = query.grouping == Grouping::Name;
    let mut sums = vec![Sum::default(); labels + 1];
    for lane in index.lanes.iter().flatten() {
        let first = lane.seek(0, from);
        let in_reach = lane.ids[first..].iter().zip(&lane.ends[first..]);
        for (&id, &end) in in_reach.take_while(|&(&id, _)| slices.start(id) <= to) {
            let length = end.min(to) - slices.start(id).max(from);
            if let Some(label) = label_for(id) {
                sums[label].add(Sum {
                    count: 1,
                    lengths: length,
                    total: if has_calls && index.is_recursive(trace, id) { Ns::ZERO } else { length },
                    in_children: Ns::ZERO,
                    longest: (length, timeline.reference(id)),
                    unclosed: slices.end(id).is_none().into(),
                    cut: (slices.start(id) < from || end > to).into(),
                });
            }
            if let Some(label) = slices.parent(id).filter(|_| has_calls).and_then(label_for) {
                sums[label].in_children += length;
            }
        }
    }
    sums
}

pub fn totals(board: &Board, query: &Totals) -> TotalsPage {
    let mut by_name = HashMap::<(&str, &str), Sum>::new();
    for timeline in query.filter.timelines(board) {
        let trace = timeline.trace();
        let text = |id| trace.text(id).unwrap_or_default();
        let names = trace.labels.all().iter().map(|label| (text(label.name), text(label.category)));
        for (name, sum) in names.chain([(NO_OPERATION, "")]).zip(sums_by_label(timeline, query)) {
            if sum.count > 0 {
                by_name.entry(name).and_modify(|all| all.add(sum)).or_insert(sum);
            }
        }
    }
    let needle = query.needle.to_lowercase();
    let is_wanted = |name: &str| needle.is_empty() || name.to_lowercase().contains(&needle);
    let mut sums: Vec<_> = by_name.into_iter().filter(|((name, _), _)| is_wanted(name)).collect();
    sums.sort_unstable_by_key(|(name, sum)| (sum.measure(query.order.by), *name));
    if query.order.descending {
        sums.reverse();
    }
    let rows = sums.iter().take(TOTALS_SHOWN).map(|&((name, category), sum)| Total {
        name: match board.slice(sum.longest.1) {
            Ok((timeline, id)) if query.grouping != Grouping::Operation => timeline.label(id),
            _ => name.to_owned(),
        },
        whole_name: name.to_owned(),
        category: category.to_owned(),
        count: sum.count,
        total: sum.total,
        self_time: Ns(sum.measure(Measure::SelfTime)),
        mean: Ns(sum.measure(Measure::Mean)),
        longest: sum.longest.0,
        longest_slice: sum.longest.1,
        unclosed: sum.unclosed,
        cut: sum.cut,
    });
    let mut rows: Vec<_> = rows.collect();
    // Kernels that differ only in their templates' arguments have one short name.
    let is_shared = |own: &Total| rows.iter().any(|it| it.name == own.name && it.whole_name != own.whole_name);
    for index in Vec::from_iter((0..rows.len()).filter(|&index| is_shared(&rows[index]))) {
        rows[index].name = rows[index].whole_name.clone();
    }
    TotalsPage { rows, names: sums.len(), slices: sums.iter().map(|(_, sum)| sum.count).sum() }
}
