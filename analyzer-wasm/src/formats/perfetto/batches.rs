//! Gives a batch's packets to the decoder, and reports what lay between and after them.

use std::io::Read;
use std::sync::atomic::{AtomicBool, Ordering};

use tracevet_artifacts::File;

use super::decoder::Decoder;
use super::framing::{Batch, Ending, Gap};
use super::packet::Packet;
use super::piece::Piece;
use super::rules::QUIRK;
use crate::io::relay::relay;
use crate::io::window::{MAX_RECORD_BYTES, Window, report_failed_read};
use crate::model::rule::common::{DAMAGED, TRUNCATED};
use crate::model::text::counted;
use crate::model::verdict::Evidence;

/// Fewer zeros than this cannot have replaced a packet.
const HARMLESS_ZEROS: u64 = 8;
/// A table of more strings than this is larger than a core's cache.
const MANY_STRINGS: usize = 50_000;
/// After a piece that fails, this much is read in order, and as much again as came before.
const IN_ORDER_BYTES: u64 = 1 << 20;
/// Filing the packets under their tracks is a third of the work, and is done in order, so more would only wait.
const MOST_CORES: usize = 4;

impl Decoder {
    pub fn read_file(&mut self, file: &File) {
        let mut window = Window::open(file);
        let mut has_more = true;
        while has_more {
            self.read_pieces(&mut window, file.size());
            let known_bytes = file.size().saturating_sub(window.offset());
            let pieces_from = 2 * window.offset() + IN_ORDER_BYTES;
            let fill = |batch: &mut Batch| {
                has_more = batch.refill(&mut window);
                has_more && window.offset() < pieces_from
            };
            relay(known_bytes, fill, |_| {}, |batch| self.take(batch).min(2));
        }
    }

    /// Reads for as long as each piece holds whole packets.
    fn read_pieces(&mut self, window: &mut Window<'_>, known_bytes: u64) {
        let (has_failed, mut unread) = (AtomicBool::new(false), Vec::new());
        let fill = |piece: &mut Piece| piece.refill(window) && !has_failed.load(Ordering::Relaxed);
        relay(known_bytes, fill, Piece::parse, |piece| {
            if piece.is_whole && !has_failed.load(Ordering::Relaxed) {
                return self.take(&piece.batch);
            }
            has_failed.store(true, Ordering::Relaxed);
            unread.extend(&piece.batch.bytes);
            1
        });
        window.put_back(&unread);
    }

    /// Gives how many cores suit the rest of the file.
    fn take(&mut self, batch: &Batch) -> usize {
        let before = self.trace.strings.len();
        self.batch(batch, None);
        let adds_many = self.trace.strings.len() - before > batch.packets.len() / 8;
        // Writes all over a large table would move it between the caches.
        if before > MANY_STRINGS && adds_many { 1 } else { MOST_CORES }
    }

    /// Compressed packets all take the offset of the packet that they are `inside`.
    fn batch(&mut self, batch: &Batch, inside: Option<u64>) {
        let mut rest = batch.packets.as_slice();
        for &gap in &batch.gaps {
            let before = rest.split_off(..rest.partition_point(|packet| packet.origin < gap.offset));
            self.packets(before.unwrap_or_default(), batch, inside);
            self.gap(gap, inside);
        }
        self.packets(rest, batch, inside);
        match (&batch.ending, inside) {
            (Some((ending, end)), None) => self.end_file(ending, *end),
            (None | Some((Ending::Whole, _)), _) => {}
            (Some(_), Some(origin)) => self.damage(origin, 0, "a batch of compressed packets does not unpack"),
        }
    }

    #[inline(never)]
    fn packets(&mut self, packets: &[Packet], batch: &Batch, inside: Option<u64>) {
        self.trace.records_read += packets.len() as u64;
        for packet in packets {
            let origin = inside.unwrap_or(packet.origin);
            if self.packet(packet, batch, origin, inside.is_some()).is_err() {
                self.damage(origin, 0, "a packet holds a message that could not be read");
            }
        }
    }

    pub fn read_compressed(&mut self, packets: impl Read + Send, origin: u64) {
        // Real ones are about 500 KB, so this only stops a bomb.
        let (mut window, mut batch) = (Window::new(packets.take(MAX_RECORD_BYTES as u64)), Batch::default());
        while batch.ending.is_none() {
            batch.refill(&mut window);
            self.batch(&batch, Some(origin));
        }
        if window.offset() >= MAX_RECORD_BYTES as u64 {
            self.damage(origin, 0, "compressed packets unpack to more than the limit of 512 MiB");
        }
    }

    #[cold]
    fn gap(&mut self, Gap { offset, length, is_zeros }: Gap, inside: Option<u64>) {
        let origin = inside.unwrap_or(offset);
        if !is_zeros {
            return self.damage(origin, length, &format!("{} could not be read as packets", counted(length, "byte")));
        }
        self.trace.report(if length < HARMLESS_ZEROS { &QUIRK } else { &DAMAGED }, || {
            let zeros = counted(length, "zero byte");
            Evidence::bytes(origin, length, format!("{zeros} between packets at byte {origin}"))
        });
    }

    fn end_file(&mut self, ending: &Ending, end: u64) {
        match *ending {
            Ending::Whole => self.loss.end_session(&mut self.trace, end),
            Ending::Cut { offset } => self.trace.report(&TRUNCATED, || {
                Evidence::bytes(offset, end - offset, format!("the file ends inside the packet at byte {offset}"))
            }),
            Ending::Failed(ref error) => report_failed_read(&mut self.trace, end, error),
        }
    }
}
