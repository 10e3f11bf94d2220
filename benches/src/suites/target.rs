//! `target_wait` under many loads, beside the fixed size that turns out best for each.
//!
//! One thread feeds the same arrivals to all the sizes at once, so they also share the machine's noise.

mod servers;

use std::ops::Range;
use std::time::Duration;

use servers::{Limit, SPECIAL, Server, TARGET, WORKERS};
use weir_bench_harness::workload::arrivals::{
    Arrival, Clock, Log, Random, Record, merge, p99_ms, poisson,
};
use weir_bench_harness::{Cell, Contender, Goal, Metric, Reading, Threads};

const OF_ALLOWED: Metric = Metric("% of allowed p99 wait");
const THROUGHPUT: Metric = Metric("% of best size's work");
const P99: Metric = Metric("ms p99 wait");
const BEST_P99: Metric = Metric("ms at best size");
const BEST_SIZE: Metric = Metric("best size");
const REFUSED: Metric = Metric("refused needlessly");

/// The mean time of a task, unless a set-up has its own.
const COST: Duration = ms(5);
/// The tasks a second that the workers can do.
const FULL_LOAD: f64 = WORKERS as f64 / COST.as_secs_f64();
/// The tasks that the workers start within the target.
const USUAL_SIZE: usize = WORKERS * (TARGET.as_millis() / COST.as_millis()) as usize;
/// The fixed sizes that are tried, as multiples of the one that arithmetic suggests.
const SIZES: [f64; 6] = [0.025, 0.125, 0.25, 0.5, 1.0, 1.5];
const RUN: Range<Duration> = ms(0)..ms(3000);
/// Tasks that are due before this are not counted.
const WARM_UP: Duration = ms(500);

const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

/// A load, and what serves it.
struct Setup {
    server: Box<dyn Fn(Limit) -> Server>,
    arrivals: Box<dyn Fn() -> Vec<Arrival>>,
    /// The size that arithmetic suggests.
    size: usize,
    /// The class whose tasks could all start in time, so that none should be refused.
    spared: Option<u64>,
}

impl Setup {
    fn new(
        server: impl Fn(Limit) -> Server + 'static,
        arrivals: impl Fn() -> Vec<Arrival> + 'static,
    ) -> Self {
        Self {
            server: Box::new(server),
            arrivals: Box::new(arrivals),
            size: USUAL_SIZE,
            spared: None,
        }
    }

    fn around(self, size: usize) -> Self {
        Self { size, ..self }
    }

    fn sparing(self, class: u64) -> Self {
        let spared = Some(class);
        Self { spared, ..self }
    }
}

pub fn cells(_: &Threads) -> Vec<Cell> {
    let steady = |percent: u32| {
        let arrivals = move || load(0, f64::from(percent) / 100.0);
        let setup = Setup::new(servers::plain(WORKERS), arrivals);
        cell(&format!("poisson-{percent}"), setup)
    };
    let mut cells = Vec::from([50, 80, 95, 200].map(steady));
    cells.extend([
        cell("bimodal", bimodal()),
        cell("64-workers", many_workers()),
        cell("elastic", Setup::new(servers::elastic, || load(0, 2.0))),
        cell("group", limited_group()),
        cell(
            "cancelled",
            Setup::new(servers::cancelling, mostly_unwanted),
        ),
        cell("expired", Setup::new(servers::expiring, mostly_unwanted)),
        cell("idle-consumers", idle_consumers()),
        cell("batch-near", batches(ms(45))),
        cell("batch-above", batches(ms(110))),
        cell("burst", burst_after_trickle()),
    ]);
    // Before fair keys, a pool with priorities could not have a target.
    if cfg!(feature = "fair") {
        cells.push(cell("priorities", priorities()));
    }
    cells
}

/// `share` of what the workers can do, in tasks of exponentially distributed times.
fn load(class: u64, share: f64) -> Vec<Arrival> {
    poisson(class, share * FULL_LOAD, RUN, |r| r.exponential(COST))
}

fn burst(due: Duration, tasks: usize, cost: Duration) -> Vec<Arrival> {
    let class = 0;
    vec![Arrival { due, class, cost }; tasks]
}

/// One task in ten takes 41 ms and the rest 1 ms, which keeps the usual mean.
fn bimodal() -> Setup {
    let cost = |random: &mut Random| ms(if random.uniform() < 0.1 { 41 } else { 1 });
    let arrivals = move || poisson(0, 2.0 * FULL_LOAD, RUN, cost);
    Setup::new(servers::plain(WORKERS), arrivals)
}

/// The tasks are longer, to keep the threads' wake-ups within what two CPUs can do.
fn many_workers() -> Setup {
    let (workers, cost) = (64, ms(40));
    let full_load = workers as f64 / cost.as_secs_f64();
    let arrivals = move || poisson(0, 2.0 * full_load, RUN, |r| r.exponential(cost));
    let size = (full_load * TARGET.as_secs_f64()) as usize;
    Setup::new(servers::plain(workers), arrivals).around(size)
}

/// The group gets twice what its one worker can do, and the other tasks leave workers idle.
fn limited_group() -> Setup {
    let arrivals = || merge([load(0, 0.3), load(SPECIAL, 2.0 / WORKERS as f64)]);
    Setup::new(servers::with_serial_group, arrivals).sparing(0)
}

/// The high and normal priorities fit, and the low one overloads the pool.
fn priorities() -> Setup {
    let arrivals = || merge([load(0, 0.2), load(1, 0.3), load(2, 1.5)]);
    Setup::new(servers::with_priorities, arrivals).sparing(0)
}

/// Twice the work that can be done, among four times as many tasks that never run. Those stop
/// for the last second, when a limit that had counted them as service would be five times too high.
fn mostly_unwanted() -> Vec<Arrival> {
    let unwanted = poisson(SPECIAL, 8.0 * FULL_LOAD, RUN.start..ms(2000), |_| COST);
    merge([load(0, 2.0), unwanted])
}

/// Items take longer than the target, but each burst finds every consumer waiting.
fn idle_consumers() -> Setup {
    let arrivals = || merge((1..20).map(|index| burst(ms(150) * index, 20, ms(100))));
    let setup = Setup::new(servers::queue(32, 1), arrivals);
    setup.around(20).sparing(0)
}

/// One consumer takes `cost` for a batch of any size up to 100, and is sent twice what it can do.
fn batches(cost: Duration) -> Setup {
    const BATCH: usize = 100;
    let per_second = 2.0 * BATCH as f64 / cost.as_secs_f64();
    let arrivals = move || poisson(0, per_second, ms(0)..50 * cost, |_| cost);
    Setup::new(servers::queue(1, BATCH), arrivals).around(BATCH)
}

/// A dozen single tasks, and then a burst whose last task can start after 38 ms.
fn burst_after_trickle() -> Setup {
    let cost = ms(2);
    let arrivals = move || {
        let trickle = (0..12).map(|index| burst(ms(40) * index, 1, cost));
        merge(trickle.chain([burst(WARM_UP, 80, cost)]))
    };
    let setup = Setup::new(servers::plain(WORKERS), arrivals);
    setup.around(100).sparing(0)
}

fn cell(name: &str, setup: Setup) -> Cell {
    let mut metrics = vec![OF_ALLOWED, THROUGHPUT, P99, BEST_P99, BEST_SIZE];
    let mut goals = vec![Goal::at_most(100.0), Goal::at_least(95.0).on(THROUGHPUT)];
    if setup.spared.is_some() {
        metrics.push(REFUSED);
        goals.push(Goal::at_most(0.0).on(REFUSED));
    }
    let weir = Contender::weir("weir-target", move |_| measure(&setup));
    let cell = Cell::new(format!("target/{name}"), &metrics);
    let cell = cell.exactly(1).max_rounds(1).in_any_state();
    cell.with(goals.into_iter().fold(weir, Contender::goal))
}

/// How one server did after the warm-up.
struct Outcome {
    /// That of the class which waited longest.
    p99_ms: f64,
    /// The sum of the costs of the tasks that ran, in seconds.
    work: f64,
    records: Vec<Record>,
}

impl Outcome {
    fn of(mut records: Vec<Record>) -> Self {
        records.retain(|record| record.arrival.due >= WARM_UP);
        records.sort_by_key(|record| record.arrival.class);
        let classes = records.chunk_by(|a, b| a.arrival.class == b.arrival.class);
        Self {
            p99_ms: classes.map(p99_ms).fold(0.0, f64::max),
            work: records.iter().map(|r| r.arrival.cost.as_secs_f64()).sum(),
            records,
        }
    }
}

fn run(setup: &Setup, arrivals: &[Arrival], limits: &[Limit]) -> Vec<Outcome> {
    let start = |&limit| ((setup.server)(limit), Log::default());
    let servers: Vec<_> = limits.iter().map(start).collect();
    let clock = Clock::start();
    for arrival in arrivals {
        clock.wait_for(arrival);
        for (server, log) in &servers {
            server.offer(log.task(clock, *arrival));
        }
    }
    let finish = |(server, log): (Server, Log)| {
        server.finish();
        Outcome::of(log.take())
    };
    servers.into_iter().map(finish).collect()
}

fn measure(setup: &Setup) -> Reading {
    let arrivals = (setup.arrivals)();
    let sizes = SIZES.map(|factor| (setup.size as f64 * factor).ceil() as usize);
    let limits = [&[Limit::Target][..], &sizes.map(Limit::Fixed)].concat();
    let outcomes = run(setup, &arrivals, &limits);
    let (paced, fixed) = outcomes.split_first().expect("the target's outcome");

    // The best size does the most work among those that keep to twice the target. If none does, it
    // is chosen among those within a tenth of the shortest wait, which noise could put in any order.
    let twice = 2e3 * TARGET.as_secs_f64();
    let shortest = fixed.iter().map(|o| o.p99_ms).fold(f64::INFINITY, f64::min);
    let longest = if shortest <= twice {
        twice
    } else {
        1.1 * shortest
    };
    let candidates = fixed.iter().zip(sizes).filter(|(o, _)| o.p99_ms <= longest);
    // Of equals `max_by` takes the last, which after `rev` is the smallest size.
    let best = candidates
        .rev()
        .max_by(|(a, _), (b, _)| a.work.total_cmp(&b.work));
    let (best, size) = best.expect("the size with the shortest wait");

    let mut reading = vec![
        (100.0 * paced.p99_ms / best.p99_ms.max(twice)).round(),
        100.0 * paced.work / best.work,
        paced.p99_ms,
        best.p99_ms,
        size as f64,
    ];
    reading.extend(setup.spared.map(|class| {
        let counts = |arrival: &&Arrival| arrival.class == class && arrival.due >= WARM_UP;
        let ran = paced.records.iter().map(|record| &record.arrival);
        (arrivals.iter().filter(counts).count() - ran.filter(counts).count()) as f64
    }));
    reading
}
