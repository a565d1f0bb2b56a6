//! Writes protobuf messages, and small Perfetto traces, byte by byte.

use std::ops::Range;

#[derive(Clone, Default)]
pub struct Proto(pub Vec<u8>);

pub fn proto() -> Proto {
    Proto::default()
}

impl Proto {
    fn varint(mut self, mut value: u64) -> Self {
        while value >= 0x80 {
            self.0.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.0.push(value as u8);
        self
    }

    pub fn int(self, field: u64, value: u64) -> Self {
        self.varint(field << 3).varint(value)
    }

    pub fn fixed(self, field: u64, bits: u64) -> Self {
        self.varint(field << 3 | 1).raw(bits.to_le_bytes())
    }

    pub fn bytes(self, field: u64, bytes: impl AsRef<[u8]>) -> Self {
        self.varint(field << 3 | 2).varint(bytes.as_ref().len() as u64).raw(bytes)
    }

    pub fn raw(mut self, bytes: impl AsRef<[u8]>) -> Self {
        self.0.extend(bytes.as_ref());
        self
    }
}

impl AsRef<[u8]> for Proto {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

/// A trace on sequence 1. Events go to the track, and take the category, that was chosen last.
#[derive(Clone)]
pub struct TraceBuilder {
    file: Proto,
    track: u64,
    category: &'static str,
}

impl TraceBuilder {
    /// Starts on thread 1, `main`, of process 100.
    pub fn new() -> Self {
        Self { file: proto(), track: 0, category: "host" }.packet(proto().int(13, 1)).thread(1, "main")
    }

    pub fn packet(mut self, packet: Proto) -> Self {
        self.file = self.file.bytes(1, proto().int(10, 1).raw(packet));
        self
    }

    pub fn raw(mut self, bytes: &[u8]) -> Self {
        self.file = self.file.raw(bytes);
        self
    }

    /// Declares the track `uuid` with the other fields of `descriptor`, and moves to it.
    pub fn track(self, uuid: u64, descriptor: Proto) -> Self {
        Self { track: uuid, ..self.packet(proto().bytes(60, descriptor.int(1, uuid))) }
    }

    pub fn thread(self, tid: u64, name: &str) -> Self {
        self.track(tid, proto().bytes(4, proto().int(1, 100).int(2, tid).bytes(5, name)))
    }

    pub fn category(self, category: &'static str) -> Self {
        Self { category, ..self }
    }

    pub fn event(self, ts: u64, event: Proto) -> Self {
        let event = event.int(11, self.track);
        self.packet(proto().int(8, ts).bytes(11, event))
    }

    /// `fields` are further fields of the event, such as [`int_arg`].
    pub fn begin_with(self, name: &str, ts: u64, fields: Proto) -> Self {
        let event = fields.int(9, 1).bytes(22, self.category).bytes(23, name);
        self.event(ts, event)
    }

    pub fn begin(self, name: &str, ts: u64) -> Self {
        self.begin_with(name, ts, proto())
    }

    pub fn end(self, ts: u64) -> Self {
        self.event(ts, proto().int(9, 2))
    }

    pub fn slice_with(self, name: &str, time: Range<u64>, fields: Proto) -> Self {
        self.begin_with(name, time.start, fields).end(time.end)
    }

    pub fn slice(self, name: &str, time: Range<u64>) -> Self {
        self.slice_with(name, time, proto())
    }

    /// A counter track with a sample at times 0, 1, 2 and so on.
    pub fn counter(self, uuid: u64, name: &str, values: &[f64]) -> Self {
        let declared = self.track(uuid, proto().bytes(2, name).bytes(8, ""));
        (0..)
            .zip(values)
            .fold(declared, |trace, (ts, value)| trace.event(ts, proto().int(9, 4).fixed(44, value.to_bits())))
    }

    pub fn finish(self) -> Vec<u8> {
        self.file.0
    }
}

pub fn int_arg(name: &str, value: i64) -> Proto {
    proto().bytes(4, proto().bytes(10, name).int(4, value as u64))
}

pub fn text_arg(name: &str, value: &str) -> Proto {
    proto().bytes(4, proto().bytes(10, name).bytes(6, value))
}

pub fn flow(id: u64) -> Proto {
    proto().fixed(47, id)
}
