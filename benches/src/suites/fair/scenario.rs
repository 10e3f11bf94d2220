//! Tenants that share four workers. The class of an arrival is its key.

use std::ops::Range;
use std::thread;
use std::time::Duration;

use weir_bench_harness::workload::arrivals::{Arrival, Clock, Log, Record, poisson};
use weir_pool::{Builder, Overflow, Pool, worker_index};

pub const WORKERS: usize = 4;
pub const TARGET: Duration = Duration::from_millis(50);
pub const COST: Duration = Duration::from_millis(5);
/// The key that sends too much.
pub const FLOOD: u64 = 1;

/// A pool that refuses at its limit.
pub fn pool(is_fair: bool) -> Builder {
    let pool = Pool::builder().workers(WORKERS).fair(is_fair);
    pool.target_wait(TARGET).overflow(Overflow::Fail)
}

/// Poisson arrivals that would take `load` times all the workers' time.
pub fn tenant(key: u64, load: f64, cost: Duration, during: Range<Duration>) -> Vec<Arrival> {
    let per_second = load * WORKERS as f64 / cost.as_secs_f64();
    poisson(key, per_second, during, |_| cost)
}

/// Submits each schedule from a thread of its own, and returns the records of what the workers ran.
/// The tasks have keys only if `is_fair`.
pub fn run(pool: Pool, is_fair: bool, schedules: &[&[Arrival]]) -> Vec<Record> {
    let (clock, log) = (Clock::start(), Log::default());
    let submit_all = |schedule: &[Arrival]| {
        let end = schedule.last().map_or(Duration::ZERO, |last| last.due);
        for arrival in schedule {
            // A flood that the policy holds back would otherwise go on for twenty times as long.
            if arrival.class == FLOOD && clock.now() > end {
                break;
            }
            clock.wait_for(arrival);
            let (task, cost) = (log.task(clock, *arrival), arrival.cost);
            let key = if is_fair { arrival.class } else { 0 };
            _ = pool.task().key(key).submit(move || match worker_index() {
                Some(_) => task.run(),
                // Under `CallerRuns`: the pool had no room for it, so it leaves no record.
                None => thread::sleep(cost),
            });
        }
    };
    thread::scope(|threads| {
        for schedule in schedules {
            threads.spawn(|| submit_all(schedule));
        }
    });
    pool.shutdown().expect("the pool stops");
    log.take()
}
