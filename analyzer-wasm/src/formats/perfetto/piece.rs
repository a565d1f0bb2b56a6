//! A stretch of the stream that any core can split and parse.
//!
//! Where a packet begins cannot be known without reading all before it, so a piece ends at a guess. If it then holds
//! anything but whole packets, the guess was wrong or the file is damaged, and only [`Batch::refill`] can go on.

use super::framing::{Batch, guess_last_start};
use crate::io::relay::batch_bytes;
use crate::io::window::Window;

#[derive(Default)]
pub struct Piece {
    pub batch: Batch,
    offset: u64,
    /// It is thought to end where a packet does, and after [`Self::parse`] it is known to.
    pub is_whole: bool,
}

impl Piece {
    /// False if no piece can follow it.
    pub fn refill(&mut self, window: &mut Window<'_>) -> bool {
        self.offset = window.offset();
        self.batch.clear();
        self.is_whole =
            window.take_piece(batch_bytes(self.offset), &mut self.batch.bytes, guess_last_start) == Some(true);
        self.is_whole
    }

    pub fn parse(&mut self) {
        self.is_whole = self.is_whole && self.batch.parse_own_bytes(self.offset);
    }
}
