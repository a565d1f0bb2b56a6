//! Ranks that are missing, where only the numbers in the files' names tell.

use std::collections::{BTreeMap, BTreeSet};

use crate::checks::{Test, unread};
use crate::model::fault::{Fault, FaultKind};
use crate::model::names::rank_named_in;
use crate::model::text;
use crate::model::verdict::{Evidence, Place, Verdict};
use crate::run::{Series, TestFile};

/// One warning for each set of missing numbers, however many kinds of file lack them.
pub fn check(test: &Test) -> Vec<Verdict> {
    let (numbered, mut reported) = (unread::numbered(test), BTreeSet::new());
    // A name can also hold a time or a process id, in which some ranks happen to agree.
    let pattern = |&(before, after): &Series<'_>| {
        format!("{before}\0{}", after.replace(|letter: char| letter.is_ascii_digit(), ""))
    };
    let mut present: BTreeMap<String, BTreeSet<u32>> = BTreeMap::new();
    numbered.iter().for_each(|(series, files)| present.entry(pattern(series)).or_default().extend(files.keys()));
    let of_series = |((before, after), files): (&Series<'_>, &BTreeMap<u32, &TestFile>)| {
        let ((&first, example), &last) = (files.first_key_value()?, files.keys().next_back()?);
        let stem = before.trim_end_matches(['-', '_']).to_lowercase();
        let from = if stem.ends_with("rank") || stem.ends_with("perfetto-trace") { 0 } else { first };
        // Process ids and times are numbers too, but are neither low nor dense.
        if files.len() < 2 || from > 1 || last as usize >= 2 * files.len() {
            return None;
        }
        let present = present.get(&pattern(&(before, after)))?;
        let missing: Vec<u32> = (from..last).filter(|number| !present.contains(number)).collect();
        let lack = format!("`{before}N{after}`, unless that number is no rank or was left out on purpose");
        (!missing.is_empty() && reported.insert(missing.clone())).then(|| warning(&missing, &lack, example))
    };
    let verdicts: Vec<_> = numbered.iter().filter_map(of_series).collect();
    if verdicts.is_empty() { Vec::from_iter(by_word(test)) } else { verdicts }
}

/// For names such as `rank3/trace.json` or `rank-3-4021.pftrace`, which differ in more than the rank.
fn by_word(test: &Test) -> Option<Verdict> {
    let files = test.outputs.iter().filter(|file| unread::is_measurement(file));
    let present: BTreeMap<u32, &TestFile> = files.filter_map(|file| Some((rank_named_in(&file.name)?, file))).collect();
    let (&last, example) =
        present.last_key_value().filter(|&(&last, _)| (last as usize) < 2 * present.len() && present.len() > 1)?;
    let missing: Vec<u32> = (0..last).filter(|number| !present.contains_key(number)).collect();
    (!missing.is_empty()).then(|| warning(&missing, "trace, unless that was meant", example))
}

fn warning(missing: &[u32], lack: &str, example: &TestFile) -> Verdict {
    let ranks = text::ranks(missing);
    Verdict::fail(format!("{ranks} left no {lack}"))
        .with_evidence(Evidence::new(Place::File, "another file of the series").in_file(&example.name))
        .with_fault(Fault::from(FaultKind::Absent).about(ranks))
        .as_warning()
}
