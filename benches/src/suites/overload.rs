//! `target_wait` beside a fixed number of slots, while the time that tasks take changes eightfold.

mod scenario;

use std::time::Duration;

use scenario::{LENGTH, TARGET, period, pool, run, wait_ms};
use weir_bench_harness::{Cell, Contender, Goal, Metric, Reading, Threads};
use weir_pool::Builder;

const P99: Metric = Metric("ms p99 wait");
const P50: Metric = Metric("ms p50 wait");
const PER_TASK: Metric = Metric("µs per task run");
const REFUSED: Metric = Metric("refused after 100 ms");

/// The time that a pool is given to learn its rate of service.
const COLD_START: Duration = Duration::from_millis(100);

/// A full queue of 1,024 takes 2,048 ms to pass in the slowest phase: about 50 times the 40 ms that
/// `target_wait` is allowed.
const P99_GAIN: f64 = 50.0;
/// Even in the fastest phase it takes 256 ms, which is over 6 times as long.
const P50_GAIN: f64 = 6.0;

pub fn cells(_: &Threads) -> Vec<Cell> {
    vec![overloaded(2.0), overloaded(20.0), half_loaded()]
}

/// A run is long, and is as good as many short ones. Its time goes to sleeping.
fn cell(name: &str, metrics: &[Metric]) -> Cell {
    let cell = Cell::new(format!("overload/{name}"), metrics);
    cell.exactly(1).max_rounds(1).in_any_state()
}

/// `load` times what the workers can do at first.
fn overloaded(load: f64) -> Cell {
    let measure = move |pool: Builder| -> Reading {
        let starts = run(pool, [period(load, 0); 3]).starts;
        let per_task = LENGTH.as_secs_f64() * 1e6 / starts.len() as f64;
        vec![wait_ms(&starts, 99), wait_ms(&starts, 50), per_task]
    };
    let paced = Contender::weir("weir-target", move |_| measure(pool().target_wait(TARGET)))
        .goal(Goal::at_most(2.0 * TARGET.as_millis() as f64))
        .goal(Goal::times(P99_GAIN).on(P99).against(&["weir-1024"]))
        .goal(Goal::times(P50_GAIN).on(P50).against(&["weir-1024"]))
        .goal(Goal::times(0.95).on(PER_TASK).against(&["weir-1024"]));
    cell(&format!("{load}x"), &[P99, P50, PER_TASK])
        .with(Contender::weir("weir-1024", move |_| measure(pool())))
        .with(paced)
}

/// Half of what the workers can do in each phase.
fn half_loaded() -> Cell {
    let measure = |_| {
        let periods = [0, 1, 2].map(|phase| period(0.5, phase));
        let outcome = run(pool().target_wait(TARGET), periods);
        let refused = outcome.refusals.iter().filter(|&&at| at > COLD_START);
        vec![refused.count() as f64, wait_ms(&outcome.starts, 99)]
    };
    cell("half", &[REFUSED, P99])
        .with(Contender::weir("weir-target", measure).goal(Goal::at_most(0.0)))
}
