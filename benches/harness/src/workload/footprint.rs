//! What a pool or a queue costs before it has done any work.

use std::time::Instant;

use super::pool::Pool;
use super::tally::{Tally, record};
use crate::{Metric, Reading, machine};

/// The workers of a pool that is started and stopped.
pub const WORKERS: usize = 4;
/// The wall time of one start and stop.
pub const PER_POOL: Metric = Metric("ns per pool");
/// What the allocator has handed out, its own headers included.
pub const BYTES: Metric = Metric("bytes");

/// Times `rounds` calls of `round`, which starts [`WORKERS`] threads, has one of them [`record`] the
/// number given, and joins them.
///
/// # Panics
/// If a task was lost or ran twice.
pub fn start_and_stop(rounds: u64, round: impl Fn(u64)) -> Reading {
    let (tally, start) = (Tally::expect(rounds), Instant::now());
    (0..rounds).for_each(round);
    let reading = crate::per_item(start, rounds);
    tally.verify();
    reading
}

/// [`start_and_stop`] for a pool that joins its workers when it is dropped.
pub fn start_and_stop_pool<P: Pool>(rounds: u64, start: impl Fn() -> P) -> Reading {
    start_and_stop(rounds, |number| start().submit(move || record(number)))
}

/// The heap that each of `count` values from `make` holds.
pub fn heap_of_each<T>(count: u64, make: impl Fn() -> T) -> Reading {
    let mut kept = Vec::with_capacity(count as usize);
    let before = machine::heap_in_use();
    kept.extend((0..count).map(|_| make()));
    let grown = machine::heap_in_use() - before;
    std::hint::black_box(kept);
    vec![grown as f64 / count as f64]
}
