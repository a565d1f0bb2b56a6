//! Two steps of decoding, each of which must go in order, on two cores.
//!
//! The cores swap steps, not batches: moving a batch between their caches can cost more than filling it.

use std::sync::Mutex;

/// A stream this short is over sooner than threads start.
const BATCHES_ALONE: usize = 128;

/// How many cores suit the rest of the stream.
#[derive(PartialEq)]
pub enum Cores {
    /// The second step writes all over a large table, which would move between the caches.
    One,
    Two,
}

/// Calls `fill` until it returns false, and `take` on each batch that it filled, in order.
///
/// Neither may use rayon, as a thread that waits there could pick up the other half of this work.
pub fn relay<T: Default>(mut fill: impl FnMut(&mut T) -> bool + Send, mut take: impl FnMut(&T) -> Cores + Send) {
    let mut first = T::default();
    for _ in 0..BATCHES_ALONE {
        let has_more = fill(&mut first);
        take(&first);
        if !has_more {
            return;
        }
    }
    drop(first);
    let (filler, taker) = (Mutex::new(Some(fill)), Mutex::new(take));
    let run = |needs: Cores| {
        let mut batch = T::default();
        while let Ok(mut filler) = filler.lock()
            && let Some(fill) = filler.as_mut()
        {
            if !fill(&mut batch) {
                *filler = None;
            }
            // Holding one lock until the next is taken keeps the batches in order.
            let Ok(mut take) = taker.lock() else { break };
            drop(filler);
            if take(&batch) == Cores::One && needs == Cores::Two {
                break;
            }
        }
    };
    rayon::join(|| run(Cores::One), || run(Cores::Two));
}
