//! For each name, a rocprof-sys trace has as many slices as timemory's `wall_clock` has laps.

use std::collections::BTreeMap;

use super::digest::hash_text;
use super::{AGREE, Summary, skip_incomplete};
use crate::checks::Test;
use crate::formats::timemory::{self, THREAD_ROOT, call_trees};
use crate::formats::{Detail, perfetto};
use crate::model::noise::is_sampled_category;
use crate::model::text::counted;
use crate::model::verdict::{Evidence, Verdict, Violations};
use crate::model::{Ns, Trace};
use crate::run::TestFile;

const TRACE_STEM: &str = "perfetto-trace";
const LAPS_STEM: &str = "wall_clock";
/// Slices of other categories, such as those of a GPU, may have no laps.
const ALWAYS_TIMED: [&str; 5] = ["host", "user", "python", "mpi", "pthread"];

#[derive(Clone, Copy, Default)]
struct Tally {
    count: u64,
    /// Slices that have no length or no end: timemory may or may not count them.
    doubtful: u64,
    /// The slice, or the row of timemory's table.
    first: u32,
    is_always_timed: bool,
}

/// By the hash of a name, since a test may have thousands of ranks.
pub struct Counts {
    by_name: BTreeMap<u64, Tally>,
    processes: usize,
}

/// The call tree that was written beside a trace.
fn laps_file<'a>(test: &'a Test, trace: &TestFile) -> Option<&'a TestFile> {
    let (prefix, rest) = trace.name.rsplit_once(TRACE_STEM)?;
    let name = format!("{prefix}{LAPS_STEM}{}.json", rest.split('.').next()?);
    test.output(&name).or_else(|| test.output(&format!("{name}.gz")))
}

impl Counts {
    pub fn of(test: &Test, file: &TestFile, trace: &Trace) -> Option<Self> {
        match file.format?.id {
            id if id == perfetto::FORMAT.id => laps_file(test, file).map(|_| Self::of_slices(trace)),
            id if id == timemory::FORMAT.id && file.name.contains(LAPS_STEM) => Self::of_laps(trace),
            _ => None,
        }
    }

    fn of_slices(trace: &Trace) -> Self {
        let mut by_label = vec![Tally::default(); trace.labels.all().len()];
        for id in trace.slices.ids().rev() {
            let tally = &mut by_label[trace.slices.label(id).index()];
            tally.count += 1;
            tally.doubtful += u64::from(trace.slices.duration(id).unwrap_or_default() == Ns::ZERO);
            tally.first = id.0;
        }
        let mut counts = Self { by_name: BTreeMap::new(), processes: trace.processes.len() };
        for (label, tally) in trace.labels.all().iter().zip(by_label).filter(|(_, tally)| tally.count > 0) {
            let [category, name] = label.texts(&trace.strings);
            if !is_sampled_category(category) {
                counts.add(name, Tally { is_always_timed: ALWAYS_TIMED.contains(&category), ..tally });
            }
        }
        counts
    }

    fn of_laps(trace: &Trace) -> Option<Self> {
        let trees: Vec<_> = call_trees(trace).iter().filter(|tree| tree.metric == LAPS_STEM).collect();
        let mut counts = Self { by_name: BTreeMap::new(), processes: trees.len() };
        for (row, node) in trees.iter().flat_map(|tree| (tree.first_row..).zip(&tree.nodes)) {
            if let Some(name) = trace.text(node.label).filter(|name| *name != THREAD_ROOT && node.laps > 0) {
                counts.add(name, Tally { count: node.laps as u64, first: row as u32, ..Tally::default() });
            }
        }
        (!trees.is_empty()).then_some(counts)
    }

    fn add(&mut self, name: &str, tally: Tally) {
        let own =
            self.by_name.entry(hash_text(name.trim())).or_insert(Tally { first: tally.first, ..Tally::default() });
        own.count = own.count.saturating_add(tally.count);
        own.doubtful += tally.doubtful;
        own.is_always_timed |= tally.is_always_timed;
    }
}

/// A name's slices and its laps.
type Dispute = (Option<Tally>, Option<Tally>);

fn disputes(slices: &Counts, laps: &Counts) -> Vec<Dispute> {
    let mut disputes = Vec::new();
    let mut only_laps: BTreeMap<u64, Vec<Tally>> = BTreeMap::new();
    for (_, tally) in laps.by_name.iter().filter(|(name, _)| !slices.by_name.contains_key(name)) {
        only_laps.entry(tally.count).or_default().push(*tally);
    }
    for (name, own) in &slices.by_name {
        let other = laps.by_name.get(name).copied();
        // The two may demangle or shorten one name differently.
        let is_respelt = other.is_none() && only_laps.get_mut(&own.count).and_then(Vec::pop).is_some();
        let agrees = (own.count - own.doubtful..=own.count).contains(&other.map_or(0, |other| other.count));
        if !agrees && !is_respelt && (other.is_some() || own.is_always_timed) {
            disputes.push((Some(*own), other));
        }
    }
    disputes.extend(only_laps.into_values().flatten().map(|laps| (None, Some(laps))));
    disputes.sort_by_key(|(slices, laps)| (laps.map(|laps| laps.first), slices.map(|slices| slices.first)));
    disputes
}

pub fn check(test: &Test, summaries: &[Summary<'_>]) -> Vec<Verdict> {
    let context = test.context();
    let compare = |trace: &Summary<'_>| {
        let (slices, file) = (trace.laps.as_ref()?, laps_file(test, trace.file)?);
        let tree = &summaries[summaries.binary_search_by_key(&&file.name, |summary| &summary.file.name).ok()?];
        // A build with MPI gathers the trees of all ranks into one file.
        let laps = tree.laps.as_ref().filter(|laps| laps.processes == 1 || laps.processes == slices.processes)?;
        let (examined, disputes) = (laps.by_name.len() as u64, disputes(slices, laps));
        let verdict = match skip_incomplete([trace, tree]) {
            Some(skipped) => return Some(skipped),
            None if disputes.is_empty() => Verdict::pass(examined),
            None => match context.excuse(AGREE.id, Some(timemory::FORMAT.id), || None) {
                Some(reason) => Verdict::not_checked(reason),
                None => Verdict::from_violations(examined, violations(test, [trace.file, file], disputes)),
            },
        };
        Some(verdict.in_file(&trace.file.name))
    };
    summaries.iter().filter_map(compare).collect()
}

fn violations(test: &Test, files: [&TestFile; 2], disputes: Vec<Dispute>) -> Violations {
    let [trace, tree] = files.map(|file| test.decode(file, Detail::Slices).unwrap_or_default());
    let labels: Vec<_> = call_trees(&tree).iter().flat_map(|each| &each.nodes).map(|node| node.label).collect();
    Violations::of(disputes, |(slices, laps)| {
        let slice = slices.map(|slices| crate::model::SliceId(slices.first));
        let label = || tree.text(*labels.get(laps?.first as usize)?);
        let name = label().or_else(|| trace.slice_name(slice?)).unwrap_or_default();
        let [slice_count, lap_count] =
            [(slices, "slice"), (laps, "lap")].map(|(tally, noun)| counted(tally.map_or(0, |tally| tally.count), noun));
        let note = format!("`{name}` has {slice_count} in {}, and {lap_count} in {}", files[0].name, files[1].name);
        let node = laps.map(|laps| tree.row_evidence(timemory::TABLE, laps.first as usize, "laps", &note));
        let node = node.map(|node| node.in_file(&files[1].name));
        match (slice.map(|id| Evidence::slice(&trace, id, &note).in_file(&files[0].name)), node) {
            (Some(slice), Some(node)) => slice.with_partner(Evidence { note: format!("{lap_count} in all"), ..node }),
            (slice, node) => slice.or(node).unwrap_or_else(|| Evidence::new(crate::model::verdict::Place::File, note)),
        }
    })
}
