//! The times in a pool's statistics, against the tasks' own records.
//!
//! A thread may be preempted between the pool's reading of the clock and the task's. So each time has
//! two records, one that lies within what the pool can have measured and one that encloses it.

use std::sync::{Arc, Barrier, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use weir_pool::{Builder, Metrics, Overflow, Percentiles, Pool};

use crate::common::{BRIEFLY, LONG, Watchdog};

const FAST: Duration = Duration::from_micros(100);
const SLOW: Duration = Duration::from_millis(10);

/// When a task started and ended, and on which thread.
type Run = (thread::ThreadId, Instant, Instant);

#[track_caller]
fn assert_between(reported: Percentiles, mut least: Vec<Duration>, mut most: Vec<Duration>) {
    let count = least.len();
    let is_within = |time, least: Duration, most: Duration| {
        let is_within = (least.mul_f64(0.9)..=most.mul_f64(1.1)).contains(&time);
        assert!(
            is_within,
            "{time:?} is outside {least:?} to {most:?}: {reported:?}"
        );
    };
    assert!(
        reported.count.abs_diff(count as u64) <= count as u64 / 10,
        "{count}: {reported:?}"
    );
    is_within(reported.total, least.iter().sum(), most.iter().sum());
    least.sort_unstable();
    most.sort_unstable();
    for (time, percent) in [(reported.p50, 50), (reported.p90, 90), (reported.p99, 99)] {
        // Older samples weigh a little less, which may move a quantile to the next rank.
        let rank = count * percent / 100;
        is_within(
            time,
            least[rank.saturating_sub(2)],
            most[(rank + 1).min(count - 1)],
        );
    }
}

/// Submits bursts to a paused pool of one worker, and lets it run each. A task sleeps for the time that
/// `load` gives for its number, or misses its deadline if there is none.
fn check(
    builder: fn() -> Builder,
    bursts: usize,
    size: usize,
    load: fn(usize) -> Option<Duration>,
) {
    let _watchdog = Watchdog::new();
    for is_fair in [false, true] {
        let pool = builder().workers(1).fair(is_fair).build().unwrap();
        let [mut least_run, mut most_run, mut least_wait, mut most_wait] =
            [const { Vec::new() }; 4];
        for _ in 0..bursts {
            let runs = Arc::<Mutex<Vec<(usize, Run)>>>::default();
            pool.pause().unwrap();
            let mut submits = Vec::new();
            for number in 0..size {
                let (runs, before) = (Arc::clone(&runs), Instant::now());
                let task = move || {
                    let start = Instant::now();
                    thread::sleep(load(number).unwrap());
                    let run = (thread::current().id(), start, Instant::now());
                    runs.lock().unwrap().push((number, run));
                };
                match load(number) {
                    Some(_) => pool.submit(task).unwrap(),
                    None => pool.task().deadline(before).submit(task).unwrap(),
                }
                submits.push((before, Instant::now()));
            }
            thread::sleep(BRIEFLY);
            let mut last_end = Instant::now();
            pool.resume().unwrap();
            pool.wait_timeout(LONG).unwrap();
            // The worker reads the clock after it has counted its last task.
            thread::sleep(BRIEFLY);
            let (runs, over) = (runs.lock().unwrap(), Instant::now());
            for (index, &(number, (thread, start, end))) in runs.iter().enumerate() {
                let (before, after) = submits[number];
                let (earliest, latest) = match thread == thread::current().id() {
                    true => (before, after),
                    false => {
                        let next = runs.get(index + 1).map_or(over, |(_, run)| run.1);
                        (std::mem::replace(&mut last_end, end), next)
                    }
                };
                least_run.push(end - start);
                most_run.push(latest - earliest);
                least_wait.push(earliest.saturating_duration_since(after));
                most_wait.push(start - before);
            }
        }
        let stats = pool.stats();
        assert_eq!(stats.run.count, least_run.len() as u64);
        assert_between(stats.run, least_run, most_run);
        assert_between(stats.wait, least_wait, most_wait);
    }
}

#[test]
fn slow_and_fast_tasks_alternate() {
    check(Pool::builder, 1, 128, |number| {
        Some([FAST, SLOW][number % 2])
    });
}

#[test]
fn two_in_a_hundred_are_slow() {
    check(Pool::builder, 1, 500, |number| {
        Some(if number % 50 == 49 { 5 * SLOW } else { FAST })
    });
}

#[test]
fn tasks_come_in_bursts() {
    check(Pool::builder, 10, 30, |_| Some(BRIEFLY));
}

#[test]
fn the_caller_runs_most() {
    let builder = || Pool::builder().capacity(16).overflow(Overflow::CallerRuns);
    check(builder, 1, 128, |number| Some([FAST, SLOW][number % 2]));
}

#[test]
fn a_task_that_its_caller_runs_counts_as_a_wait_of_zero() {
    let builder = Pool::builder().workers(1).capacity(1);
    let pool = builder.overflow(Overflow::CallerRuns).build().unwrap();
    pool.pause().unwrap();
    (0..10).for_each(|_| pool.submit(|| thread::sleep(BRIEFLY)).unwrap());
    pool.shutdown().unwrap();
    let wait = pool.stats().wait;
    assert!(wait.count == 10 && wait.p50 < BRIEFLY, "{wait:?}");
}

#[test]
fn most_expire() {
    check(Pool::builder, 1, 500, |number| {
        (number % 10 == 9).then_some(SLOW)
    });
}

#[test]
fn busy_rises_while_every_worker_is_in_a_long_task() {
    let _watchdog = Watchdog::new();
    for is_fair in [false, true] {
        let (start, builder) = (Instant::now(), Pool::builder().workers(3).fair(is_fair));
        let (pool, gate) = (builder.build().unwrap(), Arc::new(Barrier::new(4)));
        for gate in vec![Arc::clone(&gate); 3] {
            pool.submit(move || (0..2).for_each(|_| _ = gate.wait()))
                .unwrap();
        }
        let read = || {
            let text = Metrics::new().add("jobs", &pool).unwrap().to_string();
            let line = text
                .lines()
                .find(|line| line.starts_with("weir_pool_busy_seconds_total"));
            let seconds = line.and_then(|line| line.rsplit(' ').next()?.parse().ok());
            [
                pool.stats().busy,
                Duration::from_secs_f64(seconds.unwrap_or(0.0)),
            ]
        };
        gate.wait();
        let before = read();
        thread::sleep(SLOW);
        let after = read();
        gate.wait();
        for (before, after) in before.into_iter().zip(after) {
            assert!(after >= before + 3 * SLOW, "{before:?}, then {after:?}");
            assert!(after <= 3 * start.elapsed());
        }
    }
}
