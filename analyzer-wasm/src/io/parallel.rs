//! Uses every core without holding more traces than memory allows.

use rayon::prelude::*;

use crate::model::builder::WORTH_THREADS;

/// How many bytes of input are worked on at once, unless one item is larger.
const BYTES_IN_FLIGHT: u64 = 1 << 30;

/// Maps `items` in parallel, keeping their order. In the browser it runs on the calling thread.
pub fn map_within_memory<T: Sync, R: Send>(
    items: &[T],
    size: impl Fn(&T) -> u64,
    map: impl Fn(&T) -> R + Sync,
) -> Vec<R> {
    let mut results = Vec::with_capacity(items.len());
    let mut rest = items;
    while !rest.is_empty() {
        let mut total = 0u64;
        let fits = |item: &&T| {
            total = total.saturating_add(size(item));
            total <= BYTES_IN_FLIGHT
        };
        let batch;
        (batch, rest) = rest.split_at(rest.iter().take_while(fits).count().max(1));
        match batch {
            // Starting the threads would cost more than a small file does.
            [only] => results.push(map(only)),
            _ => results.par_extend(batch.par_iter().map(&map)),
        }
    }
    results
}

/// Does two jobs, side by side if they deal with enough `events`.
pub fn both<A: Send, B: Send>(events: usize, a: impl FnOnce() -> A + Send, b: impl FnOnce() -> B + Send) -> (A, B) {
    if events < WORTH_THREADS { (a(), b()) } else { rayon::join(a, b) }
}
