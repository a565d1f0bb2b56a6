//! rocprofv3's samples of the GPU's program counter, which the schema has from 3.1.

use rusqlite::Connection;

use crate::formats::sqlite::quoted;
use crate::model::{Ns, Trace};

pub const TABLE: &str = "rocpd_gpu_pc_sample";

/// A sample's event has the event of its kernel as its parent.
pub fn read(connection: &Connection, suffix: &str, trace: &mut Trace) -> rusqlite::Result<()> {
    let [samples, events, kernels, symbols] =
        [TABLE, "rocpd_event", "rocpd_kernel_dispatch", "rocpd_info_kernel_symbol"]
            .map(|table| quoted(&format!("{table}{suffix}")));
    let mut statement = connection.prepare(&format!(
        "SELECT sample.timestamp, symbol.display_name, sample.code_object_offset FROM {samples} sample
         LEFT JOIN {events} event ON event.id = sample.event_id
         LEFT JOIN {kernels} kernel ON kernel.event_id = event.parent_id
         LEFT JOIN {symbols} symbol ON symbol.id = kernel.kernel_id"
    ))?;
    let samples = statement.query_map([], |row| {
        let kernel = row.get_ref(1)?.as_bytes().ok().map(|name| trace.strings.intern(name));
        let address = row.get::<_, Option<i64>>(2)?.map(|offset| offset as u64);
        Ok(trace.stacks.of_gpu(Ns(row.get(0)?), kernel, None, address))
    });
    let samples = samples?.collect::<rusqlite::Result<Vec<_>>>()?;
    trace.records_read += samples.len() as u64;
    trace.stacks.add_samples(samples);
    Ok(())
}
