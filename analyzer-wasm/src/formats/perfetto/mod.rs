//! Perfetto traces, read as Perfetto's trace processor reads them.
//!
//! Several cores split and parse the packets (`piece`), and each event is filed under its track (`pending`). At the end
//! of the file the tracks get their owners, and go to the model's builder (`tracks`).

mod annotations;
mod batches;
mod clocks;
mod counters;
mod decoder;
mod event;
mod fields;
mod flows;
mod framing;
mod ftrace;
mod gpu;
mod legacy;
mod loss;
mod markers;
mod messages;
pub mod mpi;
mod owners;
mod packet;
mod pending;
mod piece;
mod rocm;
mod rules;
mod sched;
mod sequence;
mod stacks;
mod tracks;

use super::{Content, Encoding, Format, Input};
use crate::model::Trace;
use crate::model::rule::common;

pub static FORMAT: Format = Format {
    id: "perfetto",
    title: "Perfetto trace",
    recognise: framing::starts_with_packets,
    usual_names: &["*.pftrace", "*.perfetto-trace", "perfetto-trace*.proto", "merged.proto"],
    decode,
    rules: &[
        &common::TRUNCATED,
        &common::DAMAGED,
        &common::DATA_LOSS,
        &common::EMPTY,
        &common::UNCLOSED,
        &common::STRAY_END,
        &common::UNRESOLVED_ID,
        &rules::INVALID_EVENT,
        &common::REVERSED,
        &common::CROSSED,
        &rules::QUIRK,
        &common::UNDECODED,
    ],
    content: Content::Timeline,
    encoding: Encoding::Protobuf,
    recording_of: None,
};

fn decode(input: Input<'_>) -> Trace {
    let mut decoder = decoder::Decoder::new(input.detail);
    decoder.read_file(input.file);
    let mut trace = decoder.finish();
    rocm::fill(&mut trace);
    trace
}
