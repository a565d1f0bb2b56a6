//! What is kept of one rank once its trace is dropped.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::checks::Test;
use crate::checks::reconcile::digest::{hash_text, mix};
use crate::formats::Detail;
use crate::model::collective::{Collective, Library};
use crate::model::verdict::Evidence;
use crate::model::{Clock, Interval, Ns, ProcessId, Trace};
use crate::run::TestFile;

/// How many all-reduces are kept to compare clocks.
const CLOCK_SAMPLES: usize = 15;

/// Calls after which a collective may involve only some of the ranks.
const SPLITS: [&str; 12] = [
    "MPI_Comm_split",
    "MPI_Comm_split_type",
    "MPI_Comm_create",
    "MPI_Comm_create_group",
    "MPI_Comm_create_from_group",
    "MPI_Cart_create",
    "MPI_Cart_sub",
    "MPI_Intercomm_create",
    "MPI_Comm_spawn",
    "shmem_team_split_strided",
    "shmem_team_split_2d",
    "ncclCommSplit",
];
const STARTS: [&str; 3] = ["MPI_Init", "MPI_Init_thread", "shmem_init"];
const ENDS: [&str; 2] = ["MPI_Finalize", "shmem_finalize"];

/// The collectives of one library and communicator.
pub type Channel = (Library, Option<String>);

pub struct Rank<'a> {
    pub file: &'a TestFile,
    /// `None` in a file of one rank, all of whose processes and devices are that rank's.
    process: Option<ProcessId>,
    pub number: Option<u32>,
    pub world_size: Option<u32>,
    pub host: Option<String>,
    pub clock: Clock,
    /// From its first event to its last, on its own clock.
    pub extent: Interval,
    pub steps: Option<(i64, i64)>,
    /// Whether some of its collectives involve only a part of the job, where its trace tells.
    pub has_subgroups: Option<bool>,
    /// It was traced until it left the job.
    pub has_finalized: bool,
    /// It failed a health rule for what it lacks.
    pub is_incomplete: bool,
    /// Whether it has any GPU call or work. `None` in a file of several ranks.
    pub has_gpu_events: Option<bool>,
    pub channels: BTreeMap<Channel, Tally>,
}

pub struct Tally {
    pub count: u64,
    /// Equal for the same collectives in the same order.
    pub sequence: u64,
    /// Equal for the same collectives in any order.
    pub set: u64,
    /// The time within any of them but the first, which takes up the ranks' different starts.
    pub waited: Ns,
    /// From the end of the first to the end of the last.
    pub span: Ns,
    pub all_reduces: Vec<Interval>,
}

impl<'a> Rank<'a> {
    pub fn all_in(file: &'a TestFile, trace: &Trace) -> Vec<Self> {
        let ids = (0..trace.processes.len() as u32).map(ProcessId);
        let numbered: BTreeMap<_, _> =
            ids.rev().filter_map(|id| Some((trace.processes[id.index()].rank?, id))).collect();
        if numbered.is_empty() && trace.collectives.is_empty() {
            return Vec::new();
        }
        let extent =
            trace.bounds().map_or(Interval { start: Ns::ZERO, end: Ns::ZERO }, |(start, end)| Interval { start, end });
        let mut channels = channels(trace, numbered.len() > 1);
        let mentions = |names: &[&str]| names.iter().any(|name| trace.strings.find(name).is_some());
        let numbers = || trace.steps.iter().map(|step| step.number);
        let mut rank = |number: Option<u32>, id: Option<ProcessId>| {
            let key = number.filter(|_| numbered.len() > 1);
            let tally = |(channel, collectives): (Channel, Vec<_>)| (channel, Tally::of(trace, &collectives));
            Self {
                file,
                process: id.filter(|_| numbered.len() > 1),
                number,
                world_size: trace.recording.world_size,
                host: id.and_then(|id| trace.text(trace.processes[id.index()].host)).map(str::to_owned),
                clock: trace.recording.clock,
                extent,
                steps: numbers().min().zip(numbers().max()),
                has_subgroups: trace
                    .recording
                    .has_subgroups
                    .or((mentions(&STARTS) || mentions(&SPLITS)).then(|| mentions(&SPLITS))),
                has_finalized: mentions(&ENDS),
                is_incomplete: trace.is_incomplete(),
                has_gpu_events: (numbered.len() < 2).then_some(trace.gpu.has_events()),
                channels: channels.remove(&key).unwrap_or_default().into_iter().map(tally).collect(),
            }
        };
        if numbered.is_empty() {
            return vec![rank(None, None)];
        }
        numbered.iter().map(|(&number, &id)| rank(Some(number), Some(id))).collect()
    }

    /// `rank 2`, or its file where its number is not known.
    pub fn title(&self) -> String {
        self.number.map_or_else(|| format!("the rank of {}", self.file.name), |number| format!("rank {number}"))
    }

    /// What to add to its times to put them on the clock of `other`, if the two compare.
    pub fn offset_to(&self, other: &Self) -> Option<Ns> {
        let is_elsewhere = self.host.is_some() && other.host.is_some() && self.host != other.host;
        let offset = match (self.clock, other.clock) {
            (Clock::Unix { zero: own }, Clock::Unix { zero }) => own - zero,
            _ if is_elsewhere => return None,
            _ => Ns::ZERO,
        };
        (self.extent.start + offset <= other.extent.end && other.extent.start <= self.extent.end + offset)
            .then_some(offset)
    }

    /// Decodes its file again.
    pub fn reopen(&'a self, test: &Test, channel: &Channel) -> Option<Reopened<'a>> {
        let trace = test.decode(self.file, Detail::Slices)?;
        let key = self.number.filter(|_| self.process.is_some());
        let collectives = channels(&trace, key.is_some()).remove(&key)?.remove(channel).unwrap_or_default();
        Some(Reopened { rank: self, trace, collectives })
    }

    pub fn owns(&self, trace: &Trace, process: Option<ProcessId>) -> bool {
        self.process.is_none() || process.is_some_and(|id| trace.processes[id.index()].rank == self.number)
    }
}

/// A rank with its trace, and its collectives on one channel in the order in which it began them.
pub struct Reopened<'a> {
    pub rank: &'a Rank<'a>,
    pub trace: Arc<Trace>,
    pub collectives: Vec<Collective>,
}

impl Reopened<'_> {
    /// One that never ends lasts until the trace does.
    pub fn times(&self, collective: &Collective) -> Interval {
        let slices = &self.trace.slices;
        Interval {
            start: slices.start(collective.slice),
            end: slices.end(collective.slice).unwrap_or(self.rank.extent.end),
        }
    }

    pub fn evidence(&self, collective: &Collective, note: String) -> Evidence {
        Evidence::slice(&self.trace, collective.slice, note).in_file(&self.rank.file.name)
    }
}

/// By rank, if the file holds several. Sends and receives are left out, since ranks may differ in them.
fn channels(trace: &Trace, is_by_rank: bool) -> BTreeMap<Option<u32>, BTreeMap<Channel, Vec<Collective>>> {
    let mut by_id: BTreeMap<_, Vec<Collective>> = BTreeMap::new();
    for collective in trace.collectives.iter().filter(|collective| !collective.is_point_to_point()) {
        let process = trace.process_of(trace.slices.track(collective.slice)).filter(|_| is_by_rank);
        let rank = process.and_then(|process| trace.processes[process.index()].rank);
        by_id.entry((rank, collective.library, collective.comm)).or_default().push(*collective);
    }
    let mut by_rank: BTreeMap<_, BTreeMap<_, _>> = BTreeMap::from([(None, BTreeMap::new())]);
    for ((rank, library, comm), mut collectives) in by_id {
        collectives.sort_by_key(|collective| collective.sequence);
        by_rank.entry(rank).or_default().insert((library, trace.text(comm).map(str::to_owned)), collectives);
    }
    by_rank
}

/// The size, for the kinds in which every rank must give the same.
pub fn common_size(collective: &Collective) -> Option<u64> {
    collective.elements.filter(|_| matches!(collective.name, "all_reduce" | "broadcast" | "reduce"))
}

impl Tally {
    pub const NONE: Self =
        Self { count: 0, sequence: 0, set: 0, waited: Ns::ZERO, span: Ns::ZERO, all_reduces: Vec::new() };

    fn of(trace: &Trace, collectives: &[Collective]) -> Self {
        let mut tally = Self { count: collectives.len() as u64, ..Self::NONE };
        let mut busy_until = None;
        for collective in collectives {
            let number = if collective.is_numbered { collective.sequence } else { 0 };
            let kind = mix(hash_text(collective.name) ^ number, common_size(collective).map_or(-1, |size| size as i64));
            (tally.sequence, tally.set) = (mix(tally.sequence, kind as i64), tally.set.wrapping_add(kind));
            let start = trace.slices.start(collective.slice);
            let Some(end) = trace.slices.end(collective.slice).filter(|_| collective.waits) else { continue };
            let until: &mut Ns = busy_until.get_or_insert(end);
            if end > *until {
                tally.waited += end - start.max(*until);
                tally.span += end - std::mem::replace(until, end);
            }
            if collective.name == "all_reduce" && tally.all_reduces.len() < CLOCK_SAMPLES {
                tally.all_reduces.push(Interval { start, end });
            }
        }
        tally
    }
}
