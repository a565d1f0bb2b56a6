//! Decodes one stream on several cores, in batches.
//!
//! Each batch stays on the core that read it, and the cores take turns with the stream and with the
//! decoder: moving a batch between their caches can cost more than making it.

use std::sync::{Mutex, mpsc};

use rayon::prelude::*;

/// They make about 3 MB. A shorter stream is over sooner than threads start.
const BATCHES_ALONE: usize = 24;
/// A stream that is known to be this long is shared at once.
const LONG_BYTES: u64 = 1 << 20;

/// Batches grow with the stream: a short one should touch little memory, and a long one change cores seldom.
pub fn batch_bytes(offset: u64) -> usize {
    (offset / 4).clamp(16 * 1024, 256 * 1024) as usize
}

/// Takes each batch through three steps, of which the first and the last see the batches in order.
///
/// The stream has at least `known_bytes`. `fill` returns false with the last batch. `take` returns how many cores suit the rest of the stream.
/// No step may use rayon, as a thread that waits there could pick up a later batch and wait for itself.
pub fn relay<T: Default>(
    known_bytes: u64,
    mut fill: impl FnMut(&mut T) -> bool + Send,
    work: impl Fn(&mut T) + Sync,
    mut take: impl FnMut(&mut T) -> usize + Send,
) {
    let (mut first, mut cores) = (T::default(), 1);
    for _ in 0..if known_bytes < LONG_BYTES { BATCHES_ALONE } else { 1 } {
        let has_more = fill(&mut first);
        work(&mut first);
        cores = take(&mut first);
        if !has_more {
            return;
        }
    }
    drop(first);
    // `take` is the baton: the core that has one batch hands it to the core that has the next.
    let (hand_on, baton) = mpsc::sync_channel(1);
    let _ = hand_on.send(take);
    let start = Mutex::new(Some((fill, baton)));
    let run = |core: usize| -> Option<()> {
        let mut batch = T::default();
        loop {
            let (hand_on, next_baton) = mpsc::sync_channel(1);
            let mut start = start.lock().ok()?;
            let (mut fill, baton) = start.take()?;
            *start = fill(&mut batch).then_some((fill, next_baton));
            drop(start);
            work(&mut batch);
            // Only a panic elsewhere drops the baton, and rayon passes that on.
            let mut take = baton.recv().ok()?;
            let cores = take(&mut batch);
            hand_on.send(take).ok()?;
            if core >= cores.max(1) {
                return None;
            }
        }
    };
    (0..cores.clamp(1, rayon::current_num_threads())).into_par_iter().with_max_len(1).for_each(|core| _ = run(core));
}
