//! Chrome trace JSON, as JAX, PyTorch, viztracer, uftrace and rocprof write it.
//!
//! Events mean what they do in Perfetto. The list is cut into pieces that are parsed side by side
//! (`pieces`, `parser`), gathered in order (`collect`), and laid out on tracks (`tracks`).

mod collect;
mod event;
mod flows;
mod gpu;
mod guesses;
mod mend;
mod parser;
mod pieces;
mod quirks;
mod recognition;
mod rules;
mod template;
mod time;
mod tracks;

use collect::Collector;
use recognition::recognise;
pub(super) use recognition::search;
use rules::{INVALID_EVENT, NOT_UTF8, UNESCAPED, UNRETURNED, UNTERMINATED};

use super::{Content, Encoding, Format, Input};
use crate::io::json::{self, Kind, Reader};
use crate::io::window::Window;
use crate::model::rule::common::{DAMAGED, DATA_LOSS, EMPTY, STRAY_END, TRUNCATED, UNCLOSED, UNDECODED};
use crate::model::text::{counted, number};
use crate::model::verdict::Evidence;
use crate::model::{Severity, Stat, Trace, Writer};

pub static FORMAT: Format = Format {
    id: "chrome-json",
    title: "Chrome trace JSON",
    recognise,
    usual_names: &["*.trace.json"],
    decode,
    rules: &[
        &TRUNCATED,
        &DAMAGED,
        &DATA_LOSS,
        &INVALID_EVENT,
        &UNESCAPED,
        &NOT_UTF8,
        &EMPTY,
        &UNCLOSED,
        &STRAY_END,
        &crate::model::rule::common::REVERSED,
        &UNRETURNED,
        &UNTERMINATED,
        &UNDECODED,
    ],
    content: Content::Timeline,
    encoding: Encoding::Text,
    recording_of: None,
};

fn decode(input: Input<'_>) -> Trace {
    let mut collector = Collector::new(input.detail);
    let mut json = Reader::new(Window::open(input.file));
    if let Err(error) = read_document(&mut json, input.file.size(), &mut collector) {
        let place = format!("after {}", counted(collector.trace.records_read, "event"));
        error.report(&mut collector.trace, &place);
    }
    tracks::lay_out(collector)
}

fn read_document(json: &mut Reader<'_>, size: u64, collector: &mut Collector) -> json::Result<()> {
    if json.peek()? == Kind::Array {
        if !pieces::read_events(json, size, collector)? {
            let length = json.offset();
            let note = format!("the list of events ends at byte {} without a `]`", number(length));
            collector.trace.report(&UNTERMINATED, || Evidence::bytes(length - 1, 1, note));
        }
        return json.finish();
    }
    let mut has_events = false;
    json.for_each_key(|json, key| {
        let (kind, offset) = (json.peek()?, json.offset());
        if key == "viztracer_metadata" {
            collector.trace.recording.writer = Some(Writer::Viztracer);
        }
        match (key, kind) {
            ("traceEvents", _) if std::mem::replace(&mut has_events, true) => {
                Err(json.expected("one `traceEvents` only"))
            }
            // A list that the file's end leaves open is a cut, which the next key's absence shows.
            ("traceEvents", _) => pieces::read_events(json, size, collector).map(drop),
            ("viztracer_metadata", Kind::Object) => json.at_key("overflow", |json| {
                let overflowed = json.scalar_text()?.is_some_and(|overflow| overflow == "true");
                let (name, severity) = ("viztracer_overflow", Severity::DataLoss);
                collector.trace.stats.push(Stat { name, index: None, severity, value: overflowed.into() });
                if overflowed {
                    let note = "viztracer's buffer overflowed and lost the earliest events; raise --tracer_entries";
                    collector.trace.report(&DATA_LOSS, || Evidence::bytes(offset, json.offset() - offset, note));
                }
                Ok(())
            }),
            ("systemTraceEvents", Kind::String) => {
                if !json.string()?.is_empty() {
                    collector
                        .trace
                        .report(&UNDECODED, || Evidence::bytes(offset, 1, "`systemTraceEvents` is not read"));
                }
                Ok(())
            }
            ("samples", Kind::Array) => json.for_each_element(|json| {
                collector.trace.undecoded += 1;
                collector.trace.report(&UNDECODED, || Evidence::bytes(offset, 1, "`samples` is not read"));
                json.skip()
            }),
            _ => collector.header.read(key, json, &mut collector.trace),
        }
    })?;
    json.finish()
}
