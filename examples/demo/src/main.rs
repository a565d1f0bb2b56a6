//! Reads blocks on one thread and filters them on four others, traced by Perfetto's SDK.
//!
//! `TRACE_FILE` turns tracing on; `TRACE_BUFFER_KB` and `TRACE_FILL_POLICY` shape its buffer, and
//! `TRACE_CATEGORIES` limits what it records. A flag plants a [`Fault`].

use std::env;
use std::fs::File;
use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::mpsc::{self, Receiver};
use std::thread;

use perfetto_sdk::track_event::{EventContext, TrackEventCounter, TrackEventDebugArg, TrackEventFlow, TrackEventTrack};
use perfetto_sdk::{scoped_track_event, track_event_counter};
use pipeline::{Recording, Result, WhenFull};

perfetto_sdk::track_event_categories! {
    pub mod perfetto_te_ns {
        ("io", "Reading and uploading", []),
        ("compute", "Work on a block", []),
    }
}

const WORKERS: usize = 4;
const BLOCKS: u64 = 200;
const SMOOTHING_PASSES: u64 = 3;

static BLOCKS_IN_FLIGHT: AtomicI64 = AtomicI64::new(0);

struct Block {
    id: u64,
    samples: Vec<u32>,
}

/// All but the last two leave the exit code at 0.
#[derive(Clone, Copy, PartialEq)]
enum Fault {
    /// A thread is still inside a call at exit.
    HangUploader,
    /// Another call replaces `checksum`.
    FastChecksum,
    /// `checksum` is one level deeper.
    NestChecksum,
    /// The trace is saved inside a region of the main thread.
    SaveInRegion,
    /// These end the program before its trace is saved.
    Abort,
    Hang,
}

const FLAGS: [(&str, Fault); 6] = [
    ("--hang-uploader", Fault::HangUploader),
    ("--fast-checksum", Fault::FastChecksum),
    ("--nest-checksum", Fault::NestChecksum),
    ("--save-in-region", Fault::SaveInRegion),
    ("--abort", Fault::Abort),
    ("--hang", Fault::Hang),
];

fn main() -> Result<()> {
    let usage = || format!("usage: pipeline [{}]", FLAGS.map(|flag| flag.0).join("] ["));
    let fault = |given| FLAGS.iter().find(|flag| flag.0 == given).map(|flag| flag.1).ok_or_else(usage);
    let faults = env::args().skip(1).map(fault).collect::<std::result::Result<Vec<_>, _>>()?;
    pipeline::init();
    perfetto_te_ns::register()?;
    let recording = start_recording()?;
    upload_manifest(faults.contains(&Fault::HangUploader))?;
    let checksum = run(&faults)?;
    if faults.contains(&Fault::Abort) {
        std::process::abort();
    }
    while faults.contains(&Fault::Hang) {
        thread::park();
    }
    println!("filtered {BLOCKS} blocks on {WORKERS} threads, checksum {checksum:08x}");
    let save = || recording.map_or(Ok(()), Recording::save);
    if faults.contains(&Fault::SaveInRegion) {
        scoped_track_event!("io", "shut_down");
        return save();
    }
    save()
}

fn start_recording() -> Result<Option<Recording>> {
    let Some(path) = env::var_os("TRACE_FILE") else { return Ok(None) };
    let buffer_kb = env::var("TRACE_BUFFER_KB").map_or(Ok(4096), |text| text.parse())?;
    let when_full = match env::var("TRACE_FILL_POLICY").as_deref() {
        Ok("ring") => WhenFull::OverwriteOldest,
        Ok("discard") | Err(_) => WhenFull::DropNewest,
        Ok(other) => return Err(format!("TRACE_FILL_POLICY is {other:?}, not \"discard\" or \"ring\"").into()),
    };
    Recording::start(File::create(path)?, buffer_kb, when_full).map(Some)
}

fn upload_manifest(hangs: bool) -> Result<()> {
    let (sent, wait_until_sent) = mpsc::channel();
    let uploader = thread::Builder::new().name("uploader".into()).spawn(move || {
        // Flushing commits the begin event even if this thread never writes again.
        scoped_track_event!("io", "upload_manifest", |event: &mut EventContext| {
            event.set_flush();
        });
        sent.send(()).expect("the main thread waits for this");
        if hangs {
            loop {
                thread::park();
            }
        }
    })?;
    wait_until_sent.recv()?;
    if !hangs {
        uploader.join().map_err(|_| "the uploader panicked")?;
    }
    Ok(())
}

fn run(faults: &[Fault]) -> Result<u32> {
    scoped_track_event!("io", "run");
    let gauge = &TrackEventTrack::register_counter_track("blocks in flight", TrackEventTrack::process_track_uuid())?;
    thread::scope(|scope| {
        let (mut queues, mut workers) = (Vec::new(), Vec::new());
        for index in 0..WORKERS {
            let (queue, blocks) = mpsc::sync_channel(4);
            let builder = thread::Builder::new().name(format!("worker-{index}"));
            workers.push(builder.spawn_scoped(scope, move || work(blocks, gauge, faults))?);
            queues.push(queue);
        }
        for (id, queue) in (1..=BLOCKS).zip(queues.iter().cycle()) {
            let block = read_block(id);
            count_in_flight(gauge, 1);
            queue.send(block)?;
        }
        drop(queues);
        workers.into_iter().try_fold(0, |total, worker| Ok(total ^ worker.join().map_err(|_| "a worker panicked")?))
    })
}

fn read_block(id: u64) -> Block {
    let length = 40_000 + id * 7919 % 60_000;
    scoped_track_event!("io", "read_block", |event: &mut EventContext| {
        event.add_debug_arg("bytes", TrackEventDebugArg::Uint64(length * 4));
        event.set_flow(&TrackEventFlow::process_scoped_flow(id));
    });
    Block { id, samples: (0..length).map(|index| ((index + id) * 2_654_435_761 % 65_521) as u32).collect() }
}

fn work(blocks: Receiver<Block>, gauge: &TrackEventTrack, faults: &[Fault]) -> u32 {
    let mut total = 0;
    for Block { id, mut samples } in blocks {
        scoped_track_event!("compute", "filter_block", |event: &mut EventContext| {
            event.add_debug_arg("block", TrackEventDebugArg::Uint64(id));
            event.set_terminating_flow(&TrackEventFlow::process_scoped_flow(id));
        });
        for _ in 0..SMOOTHING_PASSES {
            smooth(&mut samples);
        }
        let sum = if faults.contains(&Fault::FastChecksum) { checksum_fast } else { checksum };
        total ^= if faults.contains(&Fault::NestChecksum) {
            scoped_track_event!("compute", "verify");
            sum(&samples)
        } else {
            sum(&samples)
        };
        count_in_flight(gauge, -1);
    }
    total
}

fn smooth(samples: &mut [u32]) {
    scoped_track_event!("compute", "smooth");
    let mut level = 0;
    for sample in samples {
        level = (level * 3 + *sample) / 4;
        *sample = level;
    }
}

fn checksum(samples: &[u32]) -> u32 {
    scoped_track_event!("compute", "checksum");
    samples.iter().fold(0x811c_9dc5, |hash, sample| (hash ^ sample).wrapping_mul(0x0100_0193))
}

fn checksum_fast(samples: &[u32]) -> u32 {
    scoped_track_event!("compute", "checksum_fast");
    samples.iter().fold(0, |sum, &sample| sum.wrapping_add(sample))
}

fn count_in_flight(gauge: &TrackEventTrack, change: i64) {
    let count = BLOCKS_IN_FLIGHT.fetch_add(change, Ordering::Relaxed) + change;
    track_event_counter!("io", |event: &mut EventContext| {
        event.set_track(gauge).set_counter(TrackEventCounter::Int64(count));
    });
}
