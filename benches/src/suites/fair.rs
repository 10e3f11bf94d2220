//! Fair keys: what quiet keys get beside a flood, how the workers' time is shared, and what a key costs.

mod scenario;

use std::ops::Range;
use std::time::{Duration, Instant};

use scenario::{COST, FLOOD, TARGET, WORKERS, pool, run, tenant};
use weir_bench_harness::machine::peak_memory;
use weir_bench_harness::workload::arrivals::{Arrival, Record, merge, p99_ms};
use weir_bench_harness::workload::pool::CAPACITY;
use weir_bench_harness::workload::tally::{Tally, record};
use weir_bench_harness::{Cell, Contender, Goal, Metric, Reading, Threads, per_item};
use weir_pool::{Builder, Overflow, Pool};

const QUIET_P99: Metric = Metric("ms p99, quiet keys");
const QUIET_LOST: Metric = Metric("quiet tasks lost");
const FLOOD_P99: Metric = Metric("ms p99, flood");
const BUSY: Metric = Metric("% busy");
const SHARE_ERROR: Metric = Metric("% off the due ratio");
const RATIO: Metric = Metric("ratio of times");
const OUT_OF_ORDER: Metric = Metric("out of order");
const FLOOD_LOST: Metric = Metric("% of flood refused");

const RUN: Range<Duration> = Duration::ZERO..Duration::from_secs(3);
/// The part of a run in which the workers' time is added up.
const STEADY: Range<Duration> = Duration::from_millis(500)..RUN.end;
const TWICE_TARGET_MS: f64 = 2e3 * TARGET.as_secs_f64();

pub fn cells(threads: &Threads) -> Vec<Cell> {
    let not_fair = Contender::weir("weir-not-fair", |_| flood(Overflow::Fail, false));
    vec![
        flood_cell("fail", Overflow::Fail).with(not_fair),
        flood_cell("block", Overflow::Block),
        flood_cell("drop-newest", Overflow::DropNewest),
        flood_cell("drop-oldest", Overflow::DropOldest),
        flood_cell("caller-runs", Overflow::CallerRuns),
        shares("costs", [1, 10], 1),
        shares("weights", [5, 5], 3),
        key_limit(),
        distinct_keys(threads.workers),
        memory(threads.workers),
        waiting_keys(),
    ]
}

/// A cell with one long run, whose time goes to sleeping.
fn cell(name: &str, metrics: &[Metric]) -> Cell {
    let cell = Cell::new(format!("fair/{name}"), metrics);
    cell.exactly(1).max_rounds(1).in_any_state()
}

fn build(pool: Builder) -> Pool {
    pool.build().expect("the pool starts")
}

/// Ten keys, each with `load` times what the workers can do.
fn quiet_keys(load: f64) -> Vec<Arrival> {
    merge((1..=10).map(|index| tenant(FLOOD + index, load, COST, RUN)))
}

/// The flood's records, and those of the other keys.
fn split(records: &[Record]) -> (Vec<Record>, Vec<Record>) {
    records.iter().partition(|r| r.arrival.class == FLOOD)
}

/// The share of all the workers' time that these tasks took in the steady part of the run.
fn share_of_time(records: &[Record]) -> f64 {
    let clip = |time: Duration| time.clamp(STEADY.start, STEADY.end);
    let time: Duration = records
        .iter()
        .map(|r| clip(r.ended) - clip(r.started))
        .sum();
    time.div_duration_f64(STEADY.end - STEADY.start) / WORKERS as f64
}

fn flood(policy: Overflow, is_fair: bool) -> Reading {
    let (flood, quiet) = (tenant(FLOOD, 20.0, COST, RUN), quiet_keys(0.02));
    let pool = build(pool(is_fair).overflow(policy));
    let records = run(pool, is_fair, &[&flood, &quiet]);
    let (flood_ran, quiet_ran) = split(&records);
    vec![
        p99_ms(&quiet_ran),
        (quiet.len() - quiet_ran.len()) as f64,
        p99_ms(&flood_ran),
        100.0 * share_of_time(&records),
    ]
}

fn flood_cell(name: &str, policy: Overflow) -> Cell {
    let weir = Contender::weir("weir-fair", move |_| flood(policy, true))
        .goal(Goal::at_most(3.0 * COST.as_millis() as f64))
        .goal(Goal::at_most(0.0).on(QUIET_LOST))
        .goal(Goal::at_most(TWICE_TARGET_MS).on(FLOOD_P99))
        .goal(Goal::at_least(95.0).on(BUSY));
    let metrics = [QUIET_P99, QUIET_LOST, FLOOD_P99, BUSY];
    cell(&format!("flood/{name}"), &metrics).with(weir)
}

/// Two keys each send twice what the workers can do. The second has `weight`.
fn shares(name: &str, costs_ms: [u64; 2], weight: u32) -> Cell {
    let measure = move |_| {
        let costs = costs_ms.map(Duration::from_millis);
        let first = tenant(FLOOD, 2.0, costs[0], RUN);
        let second = tenant(FLOOD + 1, 2.0, costs[1], RUN);
        let pool = build(pool(true));
        pool.set_key_weight(FLOOD + 1, weight).expect("a fair pool");
        let records = run(pool, true, &[&first, &second]);
        let (first, second) = split(&records);
        let ratio = share_of_time(&second) / share_of_time(&first);
        let error = (ratio / f64::from(weight) - 1.0).abs();
        vec![100.0 * error, ratio, 100.0 * share_of_time(&records)]
    };
    let weir = Contender::weir("weir-fair", measure).goal(Goal::at_most(10.0));
    cell(name, &[SHARE_ERROR, RATIO, BUSY]).with(weir)
}

/// The pool has 80% of what it can do. Half of that is one key's, and is too much for one worker.
fn key_limit() -> Cell {
    let measure = |_| {
        let (flood, quiet) = (tenant(FLOOD, 0.4, COST, RUN), quiet_keys(0.04));
        let mut records = run(build(pool(true).key_limit(1)), true, &[&flood, &quiet]);
        // In each key, a task must have ended before the one that was sent after it starts.
        records.sort_by_key(|record| (record.arrival.class, record.sent));
        let out_of_order = records.windows(2).filter(|pair| {
            pair[0].arrival.class == pair[1].arrival.class && pair[1].started < pair[0].ended
        });
        let (flood_ran, quiet_ran) = split(&records);
        vec![
            out_of_order.count() as f64,
            (quiet.len() - quiet_ran.len()) as f64,
            p99_ms(&flood_ran),
            100.0 * (1.0 - flood_ran.len() as f64 / flood.len() as f64),
        ]
    };
    let weir = Contender::weir("weir-fair", measure)
        .goal(Goal::at_most(0.0))
        .goal(Goal::at_most(0.0).on(QUIET_LOST))
        .goal(Goal::at_most(TWICE_TARGET_MS).on(FLOOD_P99));
    let metrics = [OUT_OF_ORDER, QUIET_LOST, FLOOD_P99, FLOOD_LOST];
    cell("key-limit", &metrics).with(weir)
}

/// Times `items` empty tasks, which `submit_all` submits, until the last has run.
fn empty_tasks(pool: &Pool, items: u64, submit_all: impl FnOnce()) -> Reading {
    let (tally, start) = (Tally::expect(items), Instant::now());
    submit_all();
    pool.wait().expect("the pool is open");
    let reading = per_item(start, items);
    tally.verify();
    reading
}

fn submit_keyed(pool: &Pool, key: u64, number: u64) {
    assert!(pool.task().key(key).submit(move || record(number)).is_ok());
}

fn bounded(workers: usize) -> Builder {
    Pool::builder().workers(workers).capacity(CAPACITY)
}

/// Every task has a key of its own.
fn with_new_keys(workers: usize, items: u64) -> Reading {
    let pool = build(bounded(workers).fair(true));
    empty_tasks(&pool, items, || {
        (0..items).for_each(|n| submit_keyed(&pool, n + 1, n))
    })
}

fn distinct_keys(workers: usize) -> Cell {
    let plain = move |items| {
        let pool = build(bounded(workers));
        let submit = |n| assert!(pool.submit(move || record(n)).is_ok());
        empty_tasks(&pool, items, || (0..items).for_each(submit))
    };
    let keyed = Contender::weir("weir-fair", move |items| with_new_keys(workers, items));
    Cell::new("fair/keys/distinct", &[Metric::PER_ITEM])
        .exactly(1_000_000)
        .max_rounds(3)
        .with(keyed.goal(Goal::within(10.0).against(&["weir-plain"])))
        .with(Contender::weir("weir-plain", plain))
}

/// How much higher memory peaks with a million keys than with ten thousand.
fn memory(workers: usize) -> Cell {
    let measure = move |items| {
        with_new_keys(workers, 10_000);
        let before = peak_memory();
        with_new_keys(workers, items);
        vec![peak_memory() - before]
    };
    // A byte kept for each key would exceed this.
    let weir = Contender::weir("weir-fair", measure).goal(Goal::at_most(0.9));
    cell("keys/memory", &[Metric::GROWTH])
        .exactly(1_000_000)
        .with(weir)
}

/// Tasks are dealt to the keys while the pool is paused, so all the keys wait until near the end.
fn waiting_keys() -> Cell {
    let among = |name, keys: u64| {
        Contender::weir(name, move |items| {
            let pool = build(Pool::builder().workers(1).unbounded().fair(true));
            pool.pause().expect("the pool is open");
            empty_tasks(&pool, items, || {
                (0..items).for_each(|n| submit_keyed(&pool, n % keys + 1, n));
                pool.resume().expect("the pool is open");
            })
        })
    };
    let goal = Goal::within(2.0).against(&["weir-10-keys"]);
    cell("keys/waiting", &[Metric::PER_ITEM])
        .exactly(200_000)
        .max_rounds(5)
        .with(among("weir-10000-keys", 10_000).goal(goal))
        .with(among("weir-10-keys", 10))
}
