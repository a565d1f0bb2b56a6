//! Several files of one run as one trace, on one clock. It holds what the common tables and the roles show.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::formats::gpu;
use crate::model::collective::Collective;
use crate::model::gpu::{GpuOp, Launch, Queue, QueueId, Source};
use crate::model::{
    ArgValue, CallsiteId, Clock, CounterValue, Flow, Frame, Label, LabelId, NewSlice, Ns, Owner, Process, ProcessId,
    SliceId, StackSample, Step, StrId, Strings, Thread, ThreadId, Trace,
};

#[derive(Default)]
pub struct Joined {
    trace: Trace,
    /// When time 0 was, for the first file that says. The other files are moved to it.
    zero: Option<Ns>,
    /// The hosts whose clocks count from their own boot.
    booted: BTreeSet<String>,
}

/// Turns the ids and times of one file into those of the whole.
struct Renumbering<'a> {
    part: &'a Trace,
    shift: Ns,
    processes: u32,
    threads: u32,
    slices: u32,
}

impl Renumbering<'_> {
    fn text(&self, strings: &mut Strings, id: Option<StrId>) -> Option<StrId> {
        self.part.text(id).map(|text| strings.intern(text))
    }

    fn process(&self, id: ProcessId) -> ProcessId {
        ProcessId(id.0 + self.processes)
    }

    fn thread(&self, id: ThreadId) -> ThreadId {
        ThreadId(id.0 + self.threads)
    }

    fn slice(&self, id: SliceId) -> SliceId {
        SliceId(id.0 + self.slices)
    }
}

impl Joined {
    /// Adds the files of one process, and gives the row of each one's first slice. Most writers have one such file.
    pub fn add(&mut self, parts: &[Arc<Trace>]) -> Vec<u32> {
        let firsts: Vec<u32> = parts.iter().map(|part| self.add_file(part)).collect();
        let linkable = firsts.iter().zip(parts).filter(|(_, part)| !part.gpu.keys.is_empty());
        let (of_calls, of_work): (Vec<_>, Vec<_>) = linkable.partition(|(_, part)| part.gpu.ops.is_empty());
        let calls: Vec<&Trace> = of_calls.iter().map(|(_, part)| &***part).collect();
        for (first, work) in of_work {
            let linked = gpu::Joined::new(work, &calls);
            for op in &linked.trace.gpu.ops {
                let own = self.trace.gpu.ops.binary_search_by_key(&SliceId(first + op.slice.0), |op| op.slice);
                if let (Ok(own), Some((file, launch))) = (own, op.launch().and_then(|launch| linked.source_of(launch)))
                {
                    self.trace.gpu.ops[own].source = Source::Launch(SliceId(of_calls[file].0 + launch.0));
                }
            }
        }
        firsts
    }

    fn add_file(&mut self, part: &Trace) -> u32 {
        let shift = match part.recording.clock {
            Clock::Unix { zero } => zero - *self.zero.get_or_insert(zero),
            Clock::Boot => {
                self.booted.extend(part.processes.iter().filter_map(|it| part.text(it.host)).map(str::to_owned));
                Ns::ZERO
            }
            Clock::Unknown => Ns::ZERO,
        };
        let whole = &mut self.trace;
        let [processes, threads, slices] =
            [whole.processes.len(), whole.threads.len(), whole.slices.len()].map(|n| n as u32);
        let new = Renumbering { part, shift, processes, threads, slices };
        add_owners(whole, &new);
        add_tracks(whole, &new);
        add_slice_facts(whole, &new);
        add_stacks(whole, &new);
        whole.records_read += part.records_read;
        whole.recording.writer = part.recording.writer;
        whole.stats.extend(&part.stats);
        for (&rule, found) in &part.findings {
            whole.findings.entry(rule).or_default().count += found.count;
        }
        slices
    }

    /// Whether the files' times compare. Those that count from the boots of different hosts do not.
    pub fn has_one_clock(&self) -> bool {
        self.booted.len() < 2
    }

    pub fn finish(self) -> Trace {
        self.trace
    }
}

fn add_owners(whole: &mut Trace, new: &Renumbering<'_>) {
    for process in &new.part.processes {
        let [name, title, host] =
            [process.name, process.title, process.host].map(|id| new.text(&mut whole.strings, id));
        whole.processes.push(Process { name, title, host, ..*process });
    }
    for thread in &new.part.threads {
        let (name, process) = (new.text(&mut whole.strings, thread.name), thread.process.map(|id| new.process(id)));
        whole.threads.push(Thread { name, process, ..*thread });
    }
}

fn add_tracks(whole: &mut Trace, new: &Renumbering<'_>) {
    let (part, slices) = (new.part, &new.part.slices);
    let label = |label: &Label| {
        let [category, name] = [label.category, label.name].map(|id| new.text(&mut whole.strings, id));
        whole.labels.intern(Label { category, name })
    };
    let labels: Vec<_> = part.labels.all().iter().map(label).collect();
    for (own, &label) in (0..).map(LabelId).zip(&labels) {
        part.label_roles.get(own).into_iter().for_each(|role| whole.label_roles.set(label, role));
    }
    for (id, track) in part.track_ids().zip(&part.tracks) {
        let name = new.text(&mut whole.strings, track.name);
        let owner = match track.owner {
            Owner::Thread(thread) => Owner::Thread(new.thread(thread)),
            Owner::Process(process) => Owner::Process(new.process(process)),
            Owner::Global => Owner::Global,
        };
        if track.is_counter {
            let samples = part.samples_on(id).iter().map(|sample| {
                (
                    sample.ts + new.shift,
                    sample.large_integer().map_or(CounterValue::Real(sample.value), CounterValue::Int),
                )
            });
            whole.add_counter_track(name, owner, samples);
            continue;
        }
        whole.add_track(name, owner);
        for slice in part.slices_on(id) {
            whole.push_slice(NewSlice {
                start: slices.start(slice) + new.shift,
                end: slices.end(slice).map(|end| end + new.shift),
                label: labels[slices.label(slice).index()],
                parent: slices.parent(slice).map(|parent| new.slice(parent)),
                origin: slices.origin(slice),
            });
        }
    }
}

fn add_slice_facts(whole: &mut Trace, new: &Renumbering<'_>) {
    let part = new.part;
    for slice in part.slices.ids() {
        for (key, value) in part.args.of(slice) {
            let mut own = |id| whole.strings.intern(part.strings.get(id));
            let value = if let ArgValue::Text(text) = value { ArgValue::Text(own(text)) } else { value };
            whole.args.push(own(key), value);
        }
        let span = whole.args.take_span();
        whole.args.attach(new.slice(slice), span);
    }
    whole.flows.extend(part.flows.iter().map(|flow| Flow { from: new.slice(flow.from), to: new.slice(flow.to) }));
    whole.steps.extend(part.steps.iter().map(|step| Step { slice: new.slice(step.slice), ..*step }));
    let first_queue = whole.gpu.queues.len() as u32;
    let renumbered = |queue: &Queue| Queue { process: queue.process.map(|process| new.process(process)), ..*queue };
    whole.gpu.queues.extend(part.gpu.queues.iter().map(renumbered));
    whole.gpu.ops.extend(part.gpu.ops.iter().map(|op| GpuOp {
        slice: new.slice(op.slice),
        source: op.launch().map_or(op.source, |launch| Source::Launch(new.slice(launch))),
        queue: QueueId(first_queue + op.queue.0),
        ..*op
    }));
    whole.gpu.launches.extend(part.gpu.launches.iter().map(|launch| Launch {
        slice: new.slice(launch.slice),
        process: launch.process.map(|process| new.process(process)),
        ..*launch
    }));
    for collective in &part.collectives {
        let comm = new.text(&mut whole.strings, collective.comm);
        whole.collectives.push(Collective { slice: new.slice(collective.slice), comm, ..*collective });
    }
}

fn add_stacks(whole: &mut Trace, new: &Renumbering<'_>) {
    let (stacks, mut callsites) = (&new.part.stacks, Vec::<CallsiteId>::new());
    for callsite in &stacks.callsites {
        let frame = stacks.frames[callsite.frame.index()];
        let [name, module] = [frame.name, frame.module].map(|id| new.text(&mut whole.strings, id));
        let parent = callsite.parent.map(|parent| callsites[parent.index()]);
        callsites.push(whole.stacks.callsite(parent, Frame { name, module, ..frame }));
    }
    whole.stacks.samples.extend(stacks.samples.iter().map(|sample| StackSample {
        ts: sample.ts + new.shift,
        thread: sample.thread.map(|thread| new.thread(thread)),
        callsite: sample.callsite.map(|callsite| callsites[callsite.index()]),
    }));
}
