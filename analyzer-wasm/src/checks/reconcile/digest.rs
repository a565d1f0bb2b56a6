//! A trace's events as a few sums, which are equal for equal events in any order.

use std::collections::BTreeMap;

use crate::model::{Ns, SliceId, Trace, TrackId};

/// Events that two writers either both write, or do not.
pub type Domain = &'static str;

/// What of a trace another writer has too.
#[derive(Clone, Copy)]
pub struct View {
    /// The domain of a category and name, and what all writers keep of that name. `None` leaves it out.
    pub label: for<'a> fn(category: &str, name: &'a str) -> Option<(Domain, &'a str)>,
    pub has_track: fn(&Trace, TrackId) -> bool,
}

/// The same on every host, as a report must be.
pub fn hash_text(text: &str) -> u64 {
    text.bytes().fold(0, |hash, byte| mix(hash, byte.into()))
}

/// SplitMix64's finaliser.
pub fn mix(seed: u64, value: i64) -> u64 {
    let mixed = seed.wrapping_add(value as u64).wrapping_add(0x9e37_79b9_7f4a_7c15);
    let mixed = (mixed ^ (mixed >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    mixed ^ (mixed >> 31)
}

#[derive(Clone, Copy)]
pub struct Event {
    pub id: SliceId,
    /// The hash of what the view keeps of its name.
    pub name: u64,
    pub start: Ns,
    pub end: Ns,
}

/// A process id, where the file has one, and a domain.
pub type Part = (Option<i64>, Domain);

/// Calls `visit` with each run of adjacent events of one part.
pub fn for_each_run(trace: &Trace, view: View, mut visit: impl FnMut(Part, &[Event])) {
    const MAX_RUN: usize = 1024;
    let seen = |label: &crate::model::Label| {
        let [category, name] = label.texts(&trace.strings);
        (view.label)(category, name).map(|(domain, name)| (domain, hash_text(name)))
    };
    let labels: Vec<_> = trace.labels.all().iter().map(seen).collect();
    let mut runs: Vec<(Domain, Vec<Event>)> = Vec::new();
    let mut run_of = |domain: Domain| {
        runs.iter().position(|run| run.0 == domain).unwrap_or_else(|| {
            runs.push((domain, Vec::new()));
            runs.len() - 1
        })
    };
    let labels: Vec<_> = labels.into_iter().map(|seen| seen.map(|(domain, name)| (run_of(domain), name))).collect();
    for track in trace.track_ids().filter(|&track| (view.has_track)(trace, track)) {
        let pid = trace.process_of(track).and_then(|process| trace.processes[process.index()].pid);
        let mut flush = |(domain, events): &mut (Domain, Vec<Event>)| {
            visit((pid, *domain), events);
            events.clear();
        };
        for id in trace.slices_on(track) {
            let Some((run, name)) = labels[trace.slices.label(id).index()] else { continue };
            let start = trace.slices.start(id);
            runs[run].1.push(Event { id, name, start, end: trace.slices.end(id).unwrap_or(start) });
            if runs[run].1.len() == MAX_RUN {
                flush(&mut runs[run]);
            }
        }
        runs.iter_mut().filter(|run| !run.1.is_empty()).for_each(&mut flush);
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Sum {
    pub count: u64,
    /// How many have no length.
    pub instants: u64,
    /// Starts and ends count apart, since Perfetto swaps the ends of events that overlap on one track.
    hash: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct PartDigest {
    pub sum: Sum,
    /// The events with the least and the greatest hash, and the earliest. A file that shares one is of the same run.
    least: u64,
    greatest: u64,
    earliest: (Ns, u64),
}

impl PartDigest {
    pub fn anchors(&self) -> [u64; 3] {
        [self.least, self.greatest, self.earliest.1]
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Digest {
    pub parts: BTreeMap<Part, PartDigest>,
}

impl Digest {
    pub fn of(trace: &Trace, view: View) -> Self {
        let mut parts = BTreeMap::new();
        for_each_run(trace, view, |part, events| {
            let empty = PartDigest { sum: Sum::default(), least: u64::MAX, greatest: 0, earliest: (Ns::MAX, u64::MAX) };
            let digest = parts.entry(part).or_insert(empty);
            digest.sum.count += events.len() as u64;
            for event in events {
                digest.sum.instants += u64::from(event.start == event.end);
                let start = mix(event.name, event.start.0);
                let anchor = mix(start, event.end.0);
                digest.sum.hash = digest.sum.hash.wrapping_add(start).wrapping_add(mix(0, event.end.0));
                (digest.least, digest.greatest) = (digest.least.min(anchor), digest.greatest.max(anchor));
                digest.earliest = digest.earliest.min((event.start, anchor));
            }
        });
        Self { parts }
    }
}

/// The sums of the parts that have the same `key`.
pub fn sums_by<'a, K: Ord>(digests: impl IntoIterator<Item = &'a Digest>, key: fn(Part) -> K) -> BTreeMap<K, Sum> {
    let mut sums: BTreeMap<K, Sum> = BTreeMap::new();
    for (&part, digest) in digests.into_iter().flat_map(|digest| &digest.parts) {
        let sum = sums.entry(key(part)).or_default();
        *sum = Sum {
            count: sum.count + digest.sum.count,
            instants: sum.instants + digest.sum.instants,
            hash: sum.hash.wrapping_add(digest.sum.hash),
        };
    }
    sums
}
