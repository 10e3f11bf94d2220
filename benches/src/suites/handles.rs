//! Tasks with handles, and tasks with delays.

use std::time::{Duration, Instant};

use tokio::runtime::{Builder, Runtime};
use weir_bench_harness::workload::pool::{CAPACITY, some_with_results};
use weir_bench_harness::workload::tally::record;
use weir_bench_harness::{Cell, Condition, Contender, Goal, Metric, Reading, Threads, per_item};
use weir_bench_peers::pools;
use weir_pool::Pool;

/// Tasks submitted before the first of them is waited for.
const BATCH: u64 = 1000;

/// The numbers of pending timers that are compared.
const FEW: u64 = 1000;
const MANY: u64 = 100_000;

const SLOWDOWN: Metric = Metric("times the cost with 1,000 pending");
/// The logarithms differ by 1.67, and the larger map no longer fits the caches. A cost that was
/// linear in the number of timers would give 100, and one in its root 10.
const LOGARITHMIC: f64 = 4.0;

pub fn cells(threads: &Threads) -> Vec<Cell> {
    let workers = threads.workers;
    let spawn = |condition: Condition| {
        let weir = Contender::weir("weir", move |items| weir_spawn(workers, items));
        Cell::new("handles/spawn", &[Metric::PER_ITEM])
            .with(Contender::peer("tokio", move |items| {
                tokio_spawn(workers, items)
            }))
            .with(weir.goal(condition.goal(Goal::times(3.0))))
            .under(condition)
    };
    let weir = Contender::weir("weir", |_| scaling(weir_timers));
    let timers = Cell::new("handles/timers", &[Metric::PER_ITEM, SLOWDOWN])
        .with(Contender::peer("tokio", |_| scaling(tokio_timers)))
        .with(weir.goal(Goal::at_most(LOGARITHMIC).on(SLOWDOWN)))
        .exactly(MANY);
    let mut cells = Vec::from(Condition::ALL.map(spawn));
    cells.extend(Condition::ALL.map(|condition| one_in_100(workers, condition)));
    cells.push(timers);
    cells
}

/// Shows whether a few tasks with handles slow down the plain tasks around them.
fn one_in_100(workers: usize, condition: Condition) -> Cell {
    let weir = move |items| {
        let pool = Pool::bounded(workers, CAPACITY).expect("a pool");
        let spawn = |number| {
            let task = move || {
                record(number);
                number
            };
            pool.spawn(task).expect("room")
        };
        some_with_results(
            items,
            |number| assert!(pool.submit(move || record(number)).is_ok()),
            spawn,
            |handle| handle.wait().expect("a result"),
        )
    };
    Cell::new("handles/one-in-100", &[Metric::PER_ITEM])
        .with_all(pools::with_results(workers))
        .with(Contender::weir("weir", weir).goal(condition.goal(Goal::times(1.0))))
        .under(condition)
}

fn batches(items: u64) -> impl Iterator<Item = std::ops::Range<u64>> {
    let starts = (0..items).step_by(BATCH as usize);
    starts.map(move |start| start..items.min(start + BATCH))
}

fn weir_spawn(workers: usize, items: u64) -> Reading {
    let pool = Pool::bounded(workers, CAPACITY).expect("a pool");
    let (mut handles, start) = (Vec::new(), Instant::now());
    for batch in batches(items) {
        handles.extend((batch.clone()).map(|n| pool.spawn(move || n).expect("room")));
        for (n, handle) in batch.zip(handles.drain(..)) {
            assert_eq!(handle.wait().expect("a result"), n);
        }
    }
    per_item(start, items)
}

/// Without a limit tokio would start hundreds of threads, and be slower.
fn runtime(workers: usize) -> Runtime {
    let mut builder = Builder::new_current_thread();
    builder.max_blocking_threads(workers).enable_time();
    builder.build().expect("a runtime")
}

fn tokio_spawn(workers: usize, items: u64) -> Reading {
    runtime(workers).block_on(async {
        let (mut handles, start) = (Vec::new(), Instant::now());
        for batch in batches(items) {
            handles.extend((batch.clone()).map(|n| tokio::task::spawn_blocking(move || n)));
            for (n, handle) in batch.zip(handles.drain(..)) {
                assert_eq!(handle.await.expect("a result"), n);
            }
        }
        per_item(start, items)
    })
}

/// `timers` sets and cancels [`MANY`] delayed tasks, the given number at a time.
fn scaling(timers: fn(u64) -> Reading) -> Reading {
    let (few, many) = (timers(FEW)[0], timers(MANY)[0]);
    vec![many, many / few]
}

/// Scattered over the second hour from now, so that none fires.
fn delay(n: u64) -> Duration {
    const HOUR_MS: u64 = 3_600_000;
    const PRIME: u64 = 2_654_435_761;
    Duration::from_millis(HOUR_MS + n * PRIME % HOUR_MS)
}

fn weir_timers(pending: u64) -> Reading {
    let pool = Pool::bounded(1, CAPACITY).expect("a pool");
    let (mut handles, start) = (Vec::new(), Instant::now());
    for _ in 0..MANY / pending {
        let set = |n| pool.task().delay(delay(n)).spawn(|| ()).expect("a timer");
        handles.extend((0..pending).map(set));
        assert_eq!(pool.stats().scheduled, pending);
        handles
            .drain(..)
            .for_each(|handle| assert!(handle.cancel()));
    }
    per_item(start, MANY)
}

fn tokio_timers(pending: u64) -> Reading {
    runtime(1).block_on(async {
        let (mut handles, start) = (Vec::new(), Instant::now());
        for _ in 0..MANY / pending {
            handles.extend((0..pending).map(|n| tokio::spawn(tokio::time::sleep(delay(n)))));
            // Tasks are polled in order, and a sleep is pending only once it has been.
            tokio::spawn(async {}).await.expect("a result");
            handles.iter().for_each(|handle| handle.abort());
            for handle in handles.drain(..) {
                assert!(handle.await.is_err());
            }
        }
        per_item(start, MANY)
    })
}
