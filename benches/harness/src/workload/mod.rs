//! The work that contenders are given, written once so that it is the same for all.

pub mod arrivals;
pub mod footprint;
pub mod fork;
pub mod pool;
pub mod queue;
pub mod tally;
pub mod work;

use std::ops::Range;
use std::sync::Barrier;
use std::thread;
use std::time::Instant;

/// The size of every batch.
pub const BATCH: usize = 64;

/// The part of `0..items` that falls to the `index`th of `parts` threads.
pub fn share(items: u64, index: usize, parts: usize) -> Range<u64> {
    let bound = |index| items * index as u64 / parts as u64;
    bound(index)..bound(index + 1)
}

/// The sum of `0..items`, which the numbers of all tasks or items must add up to.
pub fn sum_below(items: u64) -> u64 {
    (u128::from(items) * u128::from(items.saturating_sub(1)) / 2) as u64
}

/// Runs each job on a thread of its own, once all the threads exist.
/// Returns when the first job began, and what each returned.
pub fn together<T: Send>(jobs: Vec<impl FnOnce() -> T + Send>) -> (Instant, Vec<T>) {
    let barrier = Barrier::new(jobs.len());
    let (starts, results): (Vec<Instant>, Vec<T>) = thread::scope(|scope| {
        let spawn = |job| {
            scope.spawn(|| {
                barrier.wait();
                (Instant::now(), or_exit(job))
            })
        };
        let threads: Vec<_> = jobs.into_iter().map(spawn).collect();
        threads
            .into_iter()
            .map(|thread| thread.join().expect("a job's thread"))
            .unzip()
    });
    (starts.into_iter().min().expect("at least one job"), results)
}

/// Ends the run if `job` panics, since the other threads would wait for it for ever.
fn or_exit<T>(job: impl FnOnce() -> T) -> T {
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(job))
        .unwrap_or_else(|_| std::process::exit(1))
}
