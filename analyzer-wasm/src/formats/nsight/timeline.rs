//! Calls, NVTX ranges and GPU work as slices, and sampled stacks.

use std::collections::BTreeMap;

use hashbrown::HashMap;

use super::{STRINGS_TABLE, Tables};
use crate::formats::Detail;
use crate::formats::gpu::{self, CallKind, Keys, Linker, Work};
use crate::formats::sqlite::{Row, Select};
use crate::model::builder::{Drafts, Heading, Span, Style, Tag, TrackBuilder};
use crate::model::gpu::{KernelTracing, OpKind};
use crate::model::{ArgValue, Frame, Label, LabelId, Ns, Owner, ProcessId, StackSample, ThreadId, Trace};

const RUNTIME: &str = "CUPTI_ACTIVITY_KIND_RUNTIME";
const HAS_THREAD: &str = "globalTid NOT NULL";

/// Each table of calls, its column of names, and its category.
const CALLS: [(&str, &str, &str); 7] = [
    ("OSRT_API", "nameId", "os_runtime"),
    ("CUBLAS_EVENTS", "nameId", "cublas"),
    ("CUDNN_EVENTS", "nameId", "cudnn"),
    ("MPI_P2P_EVENTS", "textId", "mpi"),
    ("MPI_COLLECTIVES_EVENTS", "textId", "mpi"),
    ("MPI_START_WAIT_EVENTS", "textId", "mpi"),
    ("MPI_OTHER_EVENTS", "textId", "mpi"),
];

/// Each table of GPU work, its kind, its category, and its names: ids of strings, or text.
const WORK: [(&str, OpKind, &str, &str); 4] = [
    ("CUPTI_ACTIVITY_KIND_KERNEL", OpKind::Kernel, "kernel", "demangledName"),
    ("CUPTI_ACTIVITY_KIND_MEMCPY", OpKind::Copy, "gpu_memcpy", COPY_NAMES),
    ("CUPTI_ACTIVITY_KIND_MEMSET", OpKind::Memset, "gpu_memset", "'Memset'"),
    // Unless its nodes are traced, a whole graph is one row.
    ("CUPTI_ACTIVITY_KIND_GRAPH_TRACE", OpKind::Kernel, "cuda_graph", "'Graph ' || graphId"),
];
const COPY_NAMES: &str = "CASE copyKind WHEN 1 THEN 'Memcpy HtoD' WHEN 2 THEN 'Memcpy DtoH' WHEN 8 THEN 'Memcpy DtoD' WHEN 10 THEN 'Memcpy PtoP' ELSE 'Memcpy' END";

// NVTX's `eventType`.
const MARK: i64 = 34;
const PUSHED_RANGE: i64 = 59;
const STARTED_RANGE: i64 = 60;

/// A global id holds the thread in its low 24 bits, and the process in the next 24.
const ID_BITS: u32 = 24;
const ID_MASK: i64 = (1 << ID_BITS) - 1;

/// Where calls are made or work runs.
#[derive(Clone, Copy)]
struct Site {
    heading: Heading,
    process: ProcessId,
    /// Its kind, device and stream; `None` for a thread.
    work: Option<(OpKind, i64, i64)>,
}

/// What a tagged slice is to the linker.
struct Link {
    key: u64,
    /// Its row of [`Timeline::sites`].
    site: u32,
    has_failed: bool,
}

struct Timeline<'a> {
    trace: &'a mut Trace,
    detail: Detail,
    /// The table also holds the environment, so only the names that events use enter the trace.
    strings: HashMap<i64, Vec<u8>>,
    /// The category of the table in hand, and its labels by the ids of their names.
    category: &'static str,
    labels: HashMap<i64, LabelId>,
    processes: BTreeMap<i64, ProcessId>,
    threads: BTreeMap<i64, ThreadId>,
    drafts: Drafts<Heading>,
    sites: Vec<Site>,
    links: Vec<Link>,
}

pub fn read(tables: &mut Tables<'_>, trace: &mut Trace, detail: Detail) {
    let (strings, category, labels, processes, threads, drafts, sites, links) = Default::default();
    let mut timeline = Timeline { trace, detail, strings, category, labels, processes, threads, drafts, sites, links };
    tables.for_each(Select::all(STRINGS_TABLE, &["id", "value"]), |row| {
        timeline.strings.insert(row.get(0)?, row.text(1).to_vec());
        Ok(())
    });
    timeline.read_ranges(tables);
    timeline.read_calls(tables);
    timeline.read_work(tables);
    timeline.read_samples(tables);
    timeline.read_names(tables);
    timeline.finish();
}

impl Timeline<'_> {
    fn process(&mut self, global_id: i64) -> ProcessId {
        let add = || self.trace.add_process(Some(global_id >> ID_BITS & ID_MASK), None);
        *self.processes.entry(global_id >> ID_BITS).or_insert_with(add)
    }

    fn thread_id(&mut self, global_id: i64) -> ThreadId {
        let process = self.process(global_id);
        let add = || self.trace.add_thread(global_id & ID_MASK, None, Some(process));
        *self.threads.entry(global_id).or_insert_with(add)
    }

    fn thread(&mut self, global_id: i64) -> Heading {
        Heading { name: None, owner: Owner::Thread(self.thread_id(global_id)) }
    }

    fn begin_table(&mut self, category: &'static str) {
        self.category = category;
        self.labels.clear();
    }

    #[inline]
    fn label(&mut self, row: &Row<'_>, column: usize) -> LabelId {
        let mut intern = |name: &[u8]| {
            let name = match self.category {
                "cuda_runtime" => without_version(name),
                "nvtx" => without_call_number(name),
                _ => name,
            };
            let [category, name] = [self.category.as_bytes(), name].map(|text| Some(self.trace.strings.intern(text)));
            self.trace.labels.intern(Label { category, name })
        };
        match row.value(column).as_i64() {
            Ok(id) => {
                *self.labels.entry(id).or_insert_with(|| intern(self.strings.get(&id).map_or(&[], Vec::as_slice)))
            }
            Err(_) => intern(row.text(column)),
        }
    }

    /// `row` begins with a start, an end and a name.
    #[inline]
    fn add(&mut self, heading: Heading, row: &Row<'_>, link: Option<Link>) -> rusqlite::Result<()> {
        let (start, end) = (Ns(row.get(0)?), row.get::<Option<i64>>(1)?.map(Ns));
        if let Some(Link { key, .. }) = link.as_ref().filter(|_| self.detail == Detail::Args) {
            let name = self.trace.strings.intern("args.correlation");
            self.trace.args.push(name, ArgValue::Uint(*key));
        }
        let (label, args) = (self.label(row, 2), self.trace.args.take_span());
        let tag = link.is_some().then(|| Tag::new(self.links.len()));
        self.links.extend(link);
        self.trace.records_read += 1;
        self.drafts.of(heading).push_span(Span { start, end, label, origin: 0, args, tag });
        Ok(())
    }

    /// `row` goes on with a global id and a correlation id.
    #[inline]
    fn add_linked(&mut self, site: u32, row: &Row<'_>, has_failed: bool) -> rusqlite::Result<()> {
        let key = row.get::<Option<i64>>(4)?.unwrap_or(0) as u64;
        self.add(self.sites[site as usize].heading, row, Some(Link { key, site, has_failed }))
    }

    fn add_site(&mut self, global_id: i64, work: Option<(OpKind, i64, i64)>) -> u32 {
        let process = self.process(global_id);
        let heading = match work {
            None => self.thread(global_id),
            Some((_, device, stream)) => {
                let name = self.trace.strings.intern(format!("GPU {device} stream {stream}"));
                Heading { name: Some(name), owner: Owner::Process(process) }
            }
        };
        self.sites.push(Site { heading, process, work });
        self.sites.len() as u32 - 1
    }

    fn read_ranges(&mut self, tables: &mut Tables<'_>) {
        let end = format!("iif(eventType = {MARK}, start, end)");
        let name = format!("coalesce(text, {})", tables.if_present("NVTX_EVENTS", "textId"));
        let filter = format!("eventType IN ({MARK}, {PUSHED_RANGE}, {STARTED_RANGE}) AND {HAS_THREAD}");
        self.begin_table("nvtx");
        tables.for_each(
            Select::all("NVTX_EVENTS", &["start", &end, &name, "globalTid", "eventType"]).filter(&filter),
            |row| {
                // Such a range can end on another thread, and need not nest.
                let heading = match row.get(4)? {
                    STARTED_RANGE => Heading {
                        name: Some(self.trace.strings.intern("NVTX")),
                        owner: Owner::Process(self.process(row.get(3)?)),
                    },
                    _ => self.thread(row.get(3)?),
                };
                self.add(heading, row, None)
            },
        );
    }

    fn read_calls(&mut self, tables: &mut Tables<'_>) {
        let columns =
            ["start", "end", "nameId", "globalTid", "correlationId", tables.if_present(RUNTIME, "returnValue")];
        let mut sites = HashMap::new();
        self.begin_table("cuda_runtime");
        tables.for_each(Select::all(RUNTIME, &columns), |row| {
            let Some(thread) = row.get(3)? else { return Ok(()) };
            let site = *sites.entry(thread).or_insert_with(|| self.add_site(thread, None));
            self.add_linked(site, row, row.get::<Option<bool>>(5)? == Some(true))
        });
        for (table, name, category) in CALLS {
            self.begin_table(category);
            tables.for_each(Select::all(table, &["start", "end", name, "globalTid"]).filter(HAS_THREAD), |row| {
                let heading = self.thread(row.get(3)?);
                self.add(heading, row, None)
            });
        }
    }

    fn read_work(&mut self, tables: &mut Tables<'_>) {
        let only = self.sites.first().filter(|first| self.sites.iter().all(|site| site.process == first.process));
        let only = self.processes.iter().find(|(_, id)| only.is_some_and(|site| site.process == **id));
        let caller = only.map_or(0, |(id, _)| id << ID_BITS);
        for (table, kind, category, name) in WORK {
            let process = tables.if_present(table, "globalPid");
            let columns = ["start", "end", name, process, "correlationId", "deviceId", "streamId"];
            let mut sites = HashMap::new();
            self.begin_table(category);
            tables.for_each(Select::all(table, &columns), |row| {
                let queue @ (process, device, stream) =
                    (row.get::<Option<i64>>(3)?.unwrap_or(caller), row.get(5)?, row.get(6)?);
                let site = *sites.entry(queue).or_insert_with(|| self.add_site(process, Some((kind, device, stream))));
                self.add_linked(site, row, false)
            });
        }
    }

    fn read_samples(&mut self, tables: &mut Tables<'_>) {
        let (mut callsites, mut samples) = (HashMap::new(), Vec::new());
        tables.for_each(
            Select::all("SAMPLING_CALLCHAINS", &["id", "symbol", "module"]).order("id DESC, stackDepth DESC"),
            |row| {
                let [name, module] = [row.get::<i64>(1)?, row.get(2)?]
                    .map(|id| self.strings.get(&id).map(|text| self.trace.strings.intern(text)));
                let callsite = callsites.entry(row.get::<i64>(0)?).or_insert(None);
                *callsite = Some(self.trace.stacks.callsite(*callsite, Frame { name, module, address: None }));
                Ok(())
            },
        );
        tables.for_each(Select::all("COMPOSITE_EVENTS", &["id", "start", "globalTid"]).filter(HAS_THREAD), |row| {
            let (callsite, thread) =
                (callsites.get(&row.get::<i64>(0)?).copied().flatten(), self.thread_id(row.get(2)?));
            samples.push(StackSample { ts: Ns(row.get(1)?), thread: Some(thread), callsite });
            Ok(())
        });
        self.trace.records_read += samples.len() as u64;
        self.trace.stacks.add_samples(samples);
    }

    /// These tables also list the host's other processes, which are left out.
    fn read_names(&mut self, tables: &mut Tables<'_>) {
        tables.for_each(Select::all("PROCESSES", &["globalPid", "name"]).filter("globalPid NOT NULL"), |row| {
            if let Some(process) = self.processes.get(&(row.get::<i64>(0)? >> ID_BITS)) {
                self.trace.processes[process.index()].name = Some(self.trace.strings.intern(row.text(1)));
            }
            Ok(())
        });
        tables.for_each(Select::all("ThreadNames", &["globalTid", "nameId"]).filter(HAS_THREAD), |row| {
            let global_id: i64 = row.get(0)?;
            if let (Some(thread), Some(name)) =
                (self.threads.get(&global_id).copied(), self.strings.get(&row.get::<i64>(1)?))
            {
                self.trace.threads[thread.index()].name = Some(self.trace.strings.intern(name));
                let rank = name.strip_prefix(b"MPI Rank ").and_then(|rank| str::from_utf8(rank).ok()?.parse().ok());
                self.set_rank(global_id, rank);
            }
            Ok(())
        });
        tables.for_each(Select::all("MPI_RANKS", &["globalTid", "rank"]), |row| {
            self.set_rank(row.get(0)?, row.get(1)?);
            Ok(())
        });
    }

    fn set_rank(&mut self, global_id: i64, rank: Option<u32>) {
        if let Some(process) = self.processes.get(&(global_id >> ID_BITS)).filter(|_| rank.is_some()) {
            self.trace.processes[process.index()].rank = rank;
        }
    }

    fn finish(self) {
        let Self { trace, drafts, sites, links, .. } = self;
        let mut builder = TrackBuilder::new(trace, Style { has_overflow_track: true, ..Style::PLAIN }, links.len());
        builder.add_all(drafts);
        let (placed, mut linker) = (builder.placed, Linker::new(Keys::Counted));
        // One tracer records both the calls and the kernels.
        if !links.is_empty() {
            trace.gpu.tracing = KernelTracing::On;
        }
        for (index, Link { key, site, has_failed }) in links.into_iter().enumerate() {
            let Some(slice) = placed.slice(Tag::new(index)) else { continue };
            let (process, work) = (Some(sites[site as usize].process), sites[site as usize].work);
            match work {
                None if has_failed => linker.add_call_as(CallKind::Other, process, key, slice),
                None => linker.add_call(trace, process, key, slice),
                Some((kind, device, stream)) => {
                    linker.add_work(Work { process, key, slice, kind, device: Some(device), stream: Some(stream) });
                }
            }
        }
        drop(placed);
        linker.finish(trace);
        gpu::conclude(trace, Vec::new());
    }
}

/// `cudaMemcpy` of `cudaMemcpy_v3020`. The `_v2` of the driver's calls is part of their names.
fn without_version(name: &[u8]) -> &[u8] {
    let digits = name.iter().rev().take_while(|byte| byte.is_ascii_digit()).count();
    name[..name.len() - digits].strip_suffix(b"_v").filter(|_| digits >= 4).unwrap_or(name)
}

/// `aten::mm` of `aten::mm, seq = 3, op_id = 17`, as PyTorch's `emit_nvtx` numbers each call.
fn without_call_number(name: &[u8]) -> &[u8] {
    let numbers = [", seq = ", ", op_id = "].into_iter().filter_map(|mark| memchr::memmem::find(name, mark.as_bytes()));
    &name[..numbers.min().unwrap_or(name.len())]
}

#[cfg(test)]
mod tests {
    use super::without_call_number;

    #[test]
    fn the_calls_of_one_operation_have_one_name() {
        for name in ["aten::mm", "aten::mm, op_id = 17", "aten::mm, seq = 3, op_id = 17, sizes = [[2, 2]]"] {
            assert_eq!(without_call_number(name.as_bytes()), b"aten::mm");
        }
    }
}
