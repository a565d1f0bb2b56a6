//! What PyTorch's profiler writes beside the list of events.

use crate::io::json::{Kind, Reader, Result};
use crate::model::gpu::MissingDevices;
use crate::model::rule::common::DATA_LOSS;
use crate::model::verdict::{Evidence, Verdict};
use crate::model::{Clock, Ns, StrId, Trace};

/// Parts of the lines of its log that admit to lost events. Some builds copy the log into the file.
const ADMISSIONS: [&str; 3] = ["stopped early? = 1", "] Dropped ", "CUPTI initialization failed"];
/// This one says that tracing ends, which in some versions it does not.
const BUFFER_LIMIT: &str = "Exceeded max GPU buffer count";
const CUPTI_13: u32 = 130_000;
/// How soon after its last sync the profiler ends its own span.
const CLOSING_TIME: Ns = Ns::from_millis(10);

#[derive(Default)]
pub struct Header {
    pub is_kineto: bool,
    /// Once CUPTI has started, the profiler names a process for each possible GPU, even if it records the CPU alone.
    pub names_only_the_host: bool,
    /// CUPTI counts its requests for buffers as overhead.
    pub notes_buffer_requests: bool,
    base_time: Option<Ns>,
    rank: Option<u32>,
    host: Option<StrId>,
    group_count: Option<u32>,
    /// How many ranks each listed process group has.
    group_sizes: Vec<u32>,
    /// The first line with [`BUFFER_LIMIT`].
    buffer_full: Option<Evidence>,
}

fn number<T: std::str::FromStr>(json: &mut Reader<'_>) -> Result<Option<T>> {
    Ok(json.scalar_text()?.and_then(|text| text.parse().ok()))
}

/// Reads the value of `wanted` in each object of a list.
fn in_each(json: &mut Reader<'_>, wanted: &str, mut read: impl FnMut(&mut Reader<'_>) -> Result<()>) -> Result<()> {
    json.for_each_element(
        |json| if json.peek()? == Kind::Object { json.at_key(wanted, &mut read) } else { json.skip() },
    )
}

impl Header {
    /// Reads or skips the value of a top-level key.
    pub fn read(&mut self, key: &str, json: &mut Reader<'_>, trace: &mut Trace) -> Result<()> {
        self.is_kineto |=
            matches!(key, "deviceProperties" | "baseTimeNanoseconds" | "distributedInfo" | "computeProperties");
        match (key, json.peek()?) {
            ("baseTimeNanoseconds", _) => self.base_time = number(json)?.map(Ns),
            ("cupti_version", _) => {
                let version = number(json)?.unwrap_or(0);
                // PyTorch asks CUPTI for calls even in a recording of the CPU alone.
                trace.gpu.owes_calls = version > 0;
                self.notes_buffer_requests = version >= CUPTI_13;
            }
            ("host_name", Kind::String) => self.host = Some(json.interned(&mut trace.strings)?),
            ("distributedInfo", Kind::Object) => json.for_each_key(|json, key| self.read_ranks(key, json, trace))?,
            ("deviceProperties", Kind::Array) => in_each(json, "name", |json| {
                trace.recording.devices.extend(json.scalar_text()?.map(|name| trace.strings.intern(name)));
                Ok(())
            })?,
            ("INFO" | "WARNING" | "ERROR", Kind::Array) => {
                json.for_each_element(|json| self.read_log_line(json, trace))?
            }
            _ => json.skip()?,
        }
        Ok(())
    }

    fn read_ranks(&mut self, key: &str, json: &mut Reader<'_>, trace: &mut Trace) -> Result<()> {
        match (key, json.peek()?) {
            ("rank", _) => self.rank = number(json)?,
            ("world_size", _) => trace.recording.world_size = number(json)?,
            ("pg_count", _) => self.group_count = number(json)?,
            ("pg_config", Kind::Array) => {
                in_each(json, "pg_size", |json| number(json).map(|size| self.group_sizes.extend(size as Option<u32>)))?
            }
            _ => json.skip()?,
        }
        Ok(())
    }

    pub fn describe(&self, trace: &mut Trace) {
        // In a file of merged ranks, the header is that of the first.
        if trace.processes.iter().all(|process| process.rank.is_none()) {
            trace.processes.iter_mut().for_each(|process| (process.rank, process.host) = (self.rank, self.host));
        }
        let has_gpu = trace.gpu.owes_calls && !trace.recording.devices.is_empty();
        let is_blind = has_gpu && self.names_only_the_host && !trace.gpu.has_events();
        trace.gpu.missing_devices = is_blind.then_some(MissingDevices::Present);
        // Older files have no base, and count from 1970 themselves.
        let shown = trace
            .slices
            .times()
            .next()
            .map(|(_, start, _)| Clock::showing(start))
            .filter(|&clock| clock != Clock::Boot);
        let zero = self.base_time.or(self.rank.map(|_| Ns::ZERO));
        let recording = &mut trace.recording;
        recording.clock = shown.or(zero.map(|zero| Clock::Unix { zero })).unwrap_or_default();
        // A rank lists only the groups that it is in.
        let is_in_all = self.group_count.is_none_or(|count| count as usize <= self.group_sizes.len());
        let world_size = recording.world_size.filter(|_| !self.group_sizes.is_empty());
        recording.has_subgroups =
            world_size.map(|world| !is_in_all || self.group_sizes.iter().any(|&size| size < world));
    }

    fn read_log_line(&mut self, json: &mut Reader<'_>, trace: &mut Trace) -> Result<()> {
        let offset = json.offset();
        let line = json.scalar_text()?.unwrap_or_default();
        let evidence = || Evidence::bytes(offset, json.offset() - offset, format!("the profiler says: {line}"));
        if line.contains(BUFFER_LIMIT) {
            self.buffer_full.get_or_insert_with(evidence);
        } else if ADMISSIONS.iter().any(|part| line.contains(part)) {
            trace.report(&DATA_LOSS, evidence);
        }
        Ok(())
    }

    /// A full buffer is lost data, unless the sync with which the profiler stops was still recorded.
    pub fn check_buffer(&self, trace: &mut Trace) -> Option<Verdict> {
        let evidence = self.buffer_full.clone()?;
        let last_sync = trace.gpu.device_syncs.iter().filter_map(|sync| trace.slices.end(sync.slice)).max();
        // The window ends only after the buffers were flushed, and the profiler's span before.
        let spans = trace.slices.times().filter(|&(slice, ..)| trace.slice_category(slice) == Some("Trace"));
        if spans
            .filter_map(|(_, _, end)| end)
            .max()
            .zip(last_sync)
            .is_some_and(|(stop, sync)| stop - sync < CLOSING_TIME)
        {
            let message = "the profiler says that its GPU buffer filled, but it recorded calls up to its stop";
            return Some(Verdict::fail(message).with_evidence(evidence).as_warning());
        }
        trace.report(&DATA_LOSS, || evidence);
        None
    }
}
