//! Records this process's track events to a file, with Perfetto's in-process backend.

use std::error::Error;
use std::fs::File;
use std::io::Write;
use std::sync::mpsc;
use std::time::Duration;

use perfetto_sdk::heap_buffer::HeapBuffer;
use perfetto_sdk::pb_msg::{PbMsg, PbMsgWriter};
use perfetto_sdk::producer::{Backends, Producer, ProducerInitArgsBuilder};
use perfetto_sdk::protos::config::data_source_config::DataSourceConfig;
use perfetto_sdk::protos::config::trace_config::{
    BufferConfigFillPolicy, TraceConfig, TraceConfigBufferConfig, TraceConfigDataSource,
};
use perfetto_sdk::protos::config::track_event::track_event_config::TrackEventConfig;
use perfetto_sdk::tracing_session::TracingSession;
use perfetto_sdk::track_event::TrackEvent;

pub type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// The SDK drops packets when its shared memory fills. A program that writes more must flush.
const SHARED_MEMORY_KB: u32 = 32 * 1024;

/// Call it once, before registering categories.
pub fn init() {
    let producer = ProducerInitArgsBuilder::new().backends(Backends::IN_PROCESS).shmem_size_hint_kb(SHARED_MEMORY_KB);
    Producer::init(producer.build());
    TrackEvent::init();
}

/// What a full buffer does.
#[derive(Clone, Copy)]
pub enum WhenFull {
    DropNewest,
    OverwriteOldest,
}

pub struct Recording {
    session: TracingSession,
    file: File,
}

impl Recording {
    pub fn start(file: File, buffer_kb: u32, when_full: WhenFull) -> Result<Self> {
        let mut session = TracingSession::in_process()?;
        session.setup(&config(buffer_kb, when_full)?);
        session.start_blocking();
        Ok(Self { session, file })
    }

    pub fn flush(&mut self) {
        self.session.flush_blocking(Duration::from_secs(60));
    }

    pub fn save(mut self) -> Result<()> {
        self.flush();
        self.session.stop_blocking();
        let (written, results) = mpsc::channel();
        let file = self.file;
        self.session.read_trace_blocking(move |bytes, _| drop(written.send((&file).write_all(bytes))));
        Ok(results.try_iter().collect::<std::io::Result<()>>()?)
    }
}

fn config(buffer_kb: u32, when_full: WhenFull) -> Result<Vec<u8>> {
    let writer = PbMsgWriter::new();
    let heap = HeapBuffer::new(writer.stream_writer());
    let mut msg = PbMsg::new(&writer)?;
    let mut config = TraceConfig { msg: &mut msg };
    config.set_buffers(|buffer: &mut TraceConfigBufferConfig| {
        buffer.set_size_kb(buffer_kb);
        buffer.set_fill_policy(match when_full {
            WhenFull::DropNewest => BufferConfigFillPolicy::Discard,
            WhenFull::OverwriteOldest => BufferConfigFillPolicy::RingBuffer,
        });
    });
    config.set_data_sources(|source: &mut TraceConfigDataSource| {
        source.set_config(|source: &mut DataSourceConfig| {
            source.set_name("track_event");
            source.set_track_event_config(|events: &mut TrackEventConfig| match std::env::var("TRACE_CATEGORIES") {
                Ok(list) => {
                    events.set_disabled_categories("*");
                    list.split(',').for_each(|category| _ = events.set_enabled_categories(category));
                }
                Err(_) => _ = events.set_enabled_categories("*"),
            });
        });
    });
    msg.finalize();
    let mut bytes = vec![0; writer.stream_writer().get_written_size()];
    heap.copy_into(&mut bytes);
    Ok(bytes)
}
