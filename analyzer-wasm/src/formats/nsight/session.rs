//! What an export says of its own recording: the clock, the host and its GPUs.

use super::Tables;
use crate::formats::sqlite::Select;
use crate::model::{Clock, Interval, Ns, Trace, Writer};

pub fn read(tables: &mut Tables<'_>, trace: &mut Trace) {
    trace.recording.writer = Some(Writer::Nsight);
    tables.for_each(Select::all("TARGET_INFO_SESSION_START_TIME", &["utcEpochNs"]), |row| {
        trace.recording.clock = Clock::Unix { zero: Ns(row.get(0)?) };
        Ok(())
    });
    tables.for_each(Select::all("ANALYSIS_DETAILS", &["duration"]), |row| {
        trace.recording.window = Some(Interval { start: Ns::ZERO, end: Ns(row.get(0)?) });
        Ok(())
    });
    tables.for_each(Select::all("TARGET_INFO_SYSTEM_ENV", &["value"]).filter("name = 'Hostname'"), |row| {
        let host = trace.strings.intern(row.text(0));
        trace.processes.iter_mut().for_each(|process| process.host = Some(host));
        Ok(())
    });
    tables.for_each(Select::all("TARGET_INFO_GPU", &["name"]), |row| {
        trace.recording.devices.push(trace.strings.intern(row.text(0)));
        Ok(())
    });
}
