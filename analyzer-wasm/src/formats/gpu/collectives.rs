//! Finds the collectives of MPI, SHMEM, NCCL, RCCL and gloo, and gives each operation one name.

use std::iter::successors;

use hashbrown::HashMap;

use super::PerLabel;
use crate::model::collective::{Collective, Library};
use crate::model::gpu::{GpuOp, OpKind};
use crate::model::{LabelId, SliceId, StrId, Trace};

/// How the libraries spell each operation, in lower case and without `_`. A longer spelling precedes any that it holds.
const OPERATIONS: [(&str, &str); 17] = [
    ("reducescatter", "reduce_scatter"),
    ("allreduce", "all_reduce"),
    ("allgather", "all_gather"),
    ("alltoall", "all_to_all"),
    ("broadcast", "broadcast"),
    ("bcast", "broadcast"),
    ("barrier", "barrier"),
    ("gather", "gather"),
    ("scatter", "scatter"),
    ("reduce", "reduce"),
    ("exscan", "exclusive_scan"),
    ("scan", "scan"),
    ("collectivepermute", "send_recv"),
    ("sendrecv", "send_recv"),
    ("send", "send"),
    ("recv", "recv"),
    ("coalesced", "coalesced"),
];
/// How far above a slice its collective call is looked for.
const MAX_DEPTH: usize = 16;

fn squeezed(name: &str) -> String {
    name.chars().filter(|letter| !matches!(letter, '_' | '-')).map(|letter| letter.to_ascii_lowercase()).collect()
}

/// The operation that `name` mentions anywhere.
fn operation_in(name: &str) -> Option<&'static str> {
    let name = squeezed(name);
    OPERATIONS.iter().find(|(spelling, _)| name.contains(spelling)).map(|&(_, operation)| operation)
}

/// The operation of which `call` is a variant, such as `Alltoallv`, and not `Reduce_local` or `Bcast_init`.
fn operation_called(call: &str) -> Option<&'static str> {
    let is_variant = |spelling| call.strip_prefix(spelling).is_some_and(|rest| ["", "v", "w", "block"].contains(&rest));
    OPERATIONS.iter().find(|(spelling, _)| is_variant(spelling)).map(|&(_, operation)| operation)
}

/// What the name of a host's call tells of its collective.
#[derive(Clone, Copy)]
pub struct Named {
    name: &'static str,
    library: Library,
    waits: bool,
}

impl Named {
    pub fn of_call(category: &str, name: &str) -> Option<Self> {
        let after = |starts: &[&str]| starts.iter().find_map(|start| name.strip_prefix(start));
        if let Some(call) = after(&["MPI_", "PMPI_"]) {
            return Self::of_mpi(&squeezed(call.trim_end_matches("_c")));
        }
        // rocprofiler-sdk leaves the library's prefix out of these names.
        let is_shmem = || ["rocshmem_api", "ROCSHMEM_API", "shmem"].iter().any(|domain| category.contains(domain));
        if let Some(call) = after(&["shmem_", "rocshmem_", "nvshmem_", "nvshmemx_"]).or(is_shmem().then_some(name)) {
            return Self::of_shmem(call);
        }
        let (name, library) = match (after(&["nccl:"]), after(&["gloo:"]), after(&["mpi:"])) {
            (Some(call), ..) => (operation_in(call)?, Library::Nccl),
            (_, Some(call), _) => (operation_in(call)?, Library::Gloo),
            (.., Some(call)) => (operation_in(call)?, Library::Mpi),
            _ => (operation_called(&squeezed(after(&["nccl"])?))?, Library::Nccl),
        };
        Some(Self { name, library, waits: library != Library::Nccl })
    }

    fn of_mpi(call: &str) -> Option<Self> {
        let blocking = operation_called(call);
        let name = blocking.or_else(|| operation_called(call.strip_prefix('i')?))?;
        let is_collective = !matches!(name, "send" | "recv" | "send_recv");
        is_collective.then_some(Self { name, library: Library::Mpi, waits: blocking.is_some() })
    }

    fn of_shmem(call: &str) -> Option<Self> {
        let name = match operation_in(call) {
            Some("reduce") => "all_reduce",
            Some(name @ ("barrier" | "broadcast" | "all_to_all")) => name,
            _ if call.ends_with("_to_all") => "all_reduce",
            _ if call.starts_with("sync") || call.starts_with("team_sync") => "barrier",
            _ if call.contains("collect") && !call.contains("collective") => "all_gather",
            _ => return None,
        };
        Some(Self { name, library: Library::Shmem, waits: !call.ends_with("_on_stream") })
    }
}

/// What a writer says of a collective, beyond its name.
#[derive(Clone, Copy)]
pub struct Described {
    pub slice: SliceId,
    pub library: Library,
    /// In the writer's own spelling.
    pub name: Option<StrId>,
    pub comm: Option<StrId>,
    pub sequence: Option<u64>,
    pub elements: Option<u64>,
}

impl Described {
    pub fn bare(slice: SliceId, library: Library) -> Self {
        Self { slice, library, name: None, comm: None, sequence: None, elements: None }
    }
}

pub fn find(trace: &mut Trace, calls: &HashMap<LabelId, Named>, mut described: Vec<Described>) {
    described.extend(nccl_kernels(trace).map(|op| Described::bare(op.slice, Library::Nccl)));
    described.sort_by_key(|one| one.slice);
    described.dedup_by_key(|one| one.slice);
    let mut names = HashMap::new();
    let is_call = |one: &&Described| calls.contains_key(&trace.slices.label(one.slice));
    let on_devices = described.iter().filter(|one| !is_call(one) && one.library != Library::Gloo);
    let mut found: Vec<_> = on_devices.map(|one| on_device(trace, one, calls, &mut names)).collect();
    if !calls.is_empty() {
        let has_nccl_kernels = found.iter().any(|one| one.library == Library::Nccl);
        let on_host = trace.slices.ids().filter_map(|slice| on_host(trace, slice, calls, &described));
        found.extend(on_host.filter(|one| !(has_nccl_kernels && one.library == Library::Nccl)));
    }
    number(trace, &mut found);
    found.sort_by_key(|one| one.slice);
    found.dedup_by_key(|one| one.slice);
    trace.collectives = found;
}

fn nccl_kernels(trace: &Trace) -> impl Iterator<Item = &GpuOp> {
    const STARTS: [&str; 5] = ["ncclKernel", "ncclDevKernel", "ncclSym", "rcclGenericKernel", "mscclKernel"];
    let is_nccl = |_: &str, name: &str| STARTS.iter().any(|start| name.trim_start_matches("void ").starts_with(start));
    let mut known = PerLabel::default();
    trace.gpu.ops.iter().filter(move |op| op.kind == OpKind::Kernel && known.get(trace, op.slice, is_nccl))
}

/// The innermost collective call that is `slice` or lies around it.
fn call_around(trace: &Trace, slice: SliceId, calls: &HashMap<LabelId, Named>) -> Option<Named> {
    let outwards = successors(Some(slice), |&slice| trace.slices.parent(slice)).take(MAX_DEPTH);
    outwards.into_iter().find_map(|slice| calls.get(&trace.slices.label(slice)).copied())
}

/// `names` keeps the operation that each text mentions.
fn on_device(
    trace: &Trace,
    described: &Described,
    calls: &HashMap<LabelId, Named>,
    names: &mut HashMap<StrId, Option<&'static str>>,
) -> Collective {
    let Described { slice, library, name, comm, sequence, elements } = *described;
    let mut mentioned_in =
        |text: StrId| *names.entry(text).or_insert_with(|| operation_in(trace.strings.get(text).split('(').next()?));
    // A kernel's own name is the last resort: one kernel serves several operations.
    let name = (name.and_then(&mut mentioned_in))
        .or_else(|| Some(call_around(trace, trace.gpu.op(slice)?.launch()?, calls)?.name))
        .or_else(|| mentioned_in(trace.labels.get(trace.slices.label(slice)).name?))
        .unwrap_or("unknown");
    let (is_numbered, sequence) = (sequence.is_some(), sequence.unwrap_or_default());
    Collective { slice, name, library, comm, sequence, is_numbered, elements, waits: true }
}

fn on_host(
    trace: &Trace,
    slice: SliceId,
    calls: &HashMap<LabelId, Named>,
    described: &[Described],
) -> Option<Collective> {
    let Named { name, library, waits } = *calls.get(&trace.slices.label(slice))?;
    // One call is often recorded twice, as `MPI_Barrier` around `PMPI_Barrier`.
    let is_inner = trace.slices.parent(slice).and_then(|parent| call_around(trace, parent, calls)).is_some();
    let own = described.binary_search_by_key(&slice, |one| one.slice).ok().map(|row| described[row]);
    let Described { comm, elements, .. } = own.unwrap_or(Described::bare(slice, library));
    (!is_inner).then_some(Collective { slice, name, library, comm, sequence: 0, is_numbered: false, elements, waits })
}

/// Counts in the order in which the host asked for them, which streams may not keep.
fn number(trace: &Trace, collectives: &mut [Collective]) {
    let launch = |slice| trace.gpu.op(slice).and_then(GpuOp::launch).unwrap_or(slice);
    collectives.sort_by_cached_key(|one| (trace.slices.start(launch(one.slice)), trace.slices.start(one.slice)));
    let mut counts = HashMap::new();
    for one in collectives.iter_mut().filter(|one| !one.is_numbered) {
        let process = trace.process_of(trace.slices.track(one.slice));
        let device = trace.gpu.op(one.slice).and_then(|op| trace.gpu.queue(op).device);
        let count = counts.entry((process, device, one.library, one.comm, one.is_point_to_point())).or_insert(0);
        one.sequence = std::mem::replace(count, *count + 1);
    }
}
