//! Groups, scopes and the parallel for, beside rayon's; and a serial group, beside a thread.

use std::hint::black_box;
use std::ops::Range;
use std::time::Instant;

use rayon::prelude::*;
use weir_bench_harness::workload::pool::CAPACITY;
use weir_bench_harness::workload::tally::{Tally, record};
use weir_bench_harness::{Cell, Condition, Contender, Goal, Metric, Reading, Threads, per_item};
use weir_bench_peers::pools;
use weir_pool::{Group, Pool};

/// The jobs of one group or scope.
const JOBS: usize = 100_000;

pub fn cells(threads: &Threads) -> Vec<Cell> {
    let workers = threads.workers;
    let under = |condition: Condition| {
        let (level, near) = (Goal::times(1.0), Goal::within(1.1));
        [
            jobs(workers, condition.goal(level)),
            serial(workers, condition.goal(level)),
            loops("groups/for-1m", workers, 1_000_000, condition.goal(near)),
            loops("groups/for-10k", workers, 10_000, condition.goal(near)),
        ]
        .map(|cell| cell.under(condition))
    };
    Condition::ALL.into_iter().flat_map(under).collect()
}

fn rayon(workers: usize) -> rayon::ThreadPool {
    let builder = rayon::ThreadPoolBuilder::new().num_threads(workers);
    builder.build().expect("a rayon pool")
}

fn weir(workers: usize) -> Pool {
    Pool::bounded(workers, CAPACITY).expect("a pool")
}

/// Cuts `0..items` into rounds of `length` and times `run`, which waits for all of a round.
fn in_rounds(items: u64, length: usize, run: impl Fn(Range<usize>)) -> Reading {
    let (tally, start) = (Tally::expect(items), Instant::now());
    for first in (0..items as usize).step_by(length) {
        run(first..(items as usize).min(first + length));
    }
    let reading = per_item(start, items);
    tally.verify();
    reading
}

fn submit_and_wait(group: &Group, numbers: Range<usize>) {
    for n in numbers {
        let job = move || {
            record(n as u64);
            Ok(())
        };
        assert!(group.submit(job).is_ok());
    }
    group.wait().expect("every job to run");
}

/// A group that runs one job at a time, on a pool that has more workers than that.
fn serial(workers: usize, goal: Goal) -> Cell {
    let group = move |items| {
        let pool = weir(workers);
        let group = pool.group().limit(1).build().expect("an open pool");
        in_rounds(items, items as usize, |all| submit_and_wait(&group, all))
    };
    Cell::new("groups/serial", &[Metric::PER_ITEM])
        .with_all(pools::serial())
        .with(Contender::weir("weir-group", group).goal(goal))
}

fn jobs(workers: usize, goal: Goal) -> Cell {
    fn spawn_all(scope: &rayon::Scope<'_>, numbers: Range<usize>) {
        numbers.for_each(|n| scope.spawn(move |_| record(n as u64)));
    }
    let rayon_scope = move |items| {
        let pool = rayon(workers);
        in_rounds(items, JOBS, |all| pool.scope(|scope| spawn_all(scope, all)))
    };
    let rayon_in_place = move |items| {
        let pool = rayon(workers);
        in_rounds(items, JOBS, |all| {
            pool.in_place_scope(|scope| spawn_all(scope, all));
        })
    };
    let scope = move |items| {
        let pool = weir(workers);
        in_rounds(items, JOBS, |all| {
            let outcome =
                pool.scope(|scope| all.for_each(|n| scope.spawn(move || record(n as u64))));
            outcome.expect("an open pool");
        })
    };
    let group = move |items| {
        let pool = weir(workers);
        in_rounds(items, JOBS, |all| {
            submit_and_wait(&pool.group().build().expect("an open pool"), all);
        })
    };
    Cell::new("groups/jobs", &[Metric::PER_ITEM])
        .with(Contender::peer("rayon", rayon_scope))
        .with(Contender::peer("rayon-in-place", rayon_in_place))
        .with(Contender::weir("weir-scope", scope).goal(goal))
        .with(Contender::weir("weir-group", group).goal(goal))
}

/// A few nanoseconds of arithmetic that cannot be vectorised or left out.
#[inline(always)]
fn visit(index: usize) {
    let step = |value: u64, _| (value ^ (value >> 29)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    black_box((0..8).fold(black_box(index as u64), step));
    record(index as u64);
}

fn loops(name: &str, workers: usize, length: usize, goal: Goal) -> Cell {
    let on_rayon = move |items| {
        let pool = rayon(workers);
        in_rounds(items, length, |range| {
            pool.install(|| range.into_par_iter().for_each(visit));
        })
    };
    let on_weir = move |items| {
        let pool = weir(workers);
        in_rounds(items, length, |range| {
            let outcome = pool.parallel_for(range, 0, |chunk| chunk.for_each(visit));
            outcome.expect("an open pool");
        })
    };
    Cell::new(name, &[Metric::PER_ITEM])
        .up_to(20_000_000)
        .with(Contender::peer("rayon", on_rayon))
        .with(Contender::weir("weir", on_weir).goal(goal))
}
