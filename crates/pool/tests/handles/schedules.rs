//! Delayed and periodic tasks.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use weir_pool::DropReason::{Cancelled, Expired};
use weir_pool::{Error, Overflow, Pool, Repeat, is_cancelled, worker_index};

use crate::support::*;

#[test]
fn delayed_tasks_run_on_a_worker_in_order_and_never_early() {
    watched(|| {
        let (pool, (ran, runs)) = (Logged::with_workers(1), mpsc::channel());
        pool.task().delay(Duration::MAX).submit(boom).unwrap();
        for n in 1..=5 {
            let (ran, due) = (ran.clone(), Instant::now() + n * BRIEFLY);
            let task = move || {
                ran.send((n, Instant::now() >= due, worker_index()))
                    .unwrap()
            };
            pool.task().delay(n * BRIEFLY).submit(task).unwrap();
        }
        (1..=5).for_each(|n| assert_eq!(runs.recv().unwrap(), (n, true, Some(0))));
        pool.wait().unwrap();
        assert_eq!(pool.counts(), [5, 5, 0, 0, 1]);
    });
}

#[test]
fn a_due_task_passes_every_policy() {
    watched(|| {
        use Overflow::*;
        for policy in [Block, DropNewest, DropOldest, Fail, CallerRuns] {
            let pool = Logged::new(Pool::builder().workers(1).capacity(1).overflow(policy));
            let hold = pool.hold();
            pool.submit(|| ()).unwrap();
            let due = pool.task().delay(BRIEFLY).spawn(worker_index).unwrap();
            eventually(|| pool.counts() == [3, 0, 0, 2, 0]);
            drop(hold);
            assert_eq!((due.wait().unwrap(), pool.drops()), (Some(0), vec![]));
        }
    });
}

#[test]
fn a_due_task_starts_a_worker_in_an_empty_elastic_pool() {
    watched(|| {
        let pool = Logged::new(Pool::builder().elastic(0, 1));
        assert_eq!(
            pool.task()
                .delay(BRIEFLY)
                .spawn(|| 7)
                .unwrap()
                .wait()
                .unwrap(),
            7
        );
    });
}

#[test]
fn a_cancelled_delay_reaches_the_drop_handler() {
    watched(|| {
        let pool = Logged::with_workers(1);
        let handle = pool.task().delay(AGES).spawn(boom).unwrap();
        assert_eq!(pool.counts(), [0, 0, 0, 0, 1]);
        assert!(handle.cancel());
        assert_eq!(
            (pool.counts(), pool.drops()),
            ([1, 0, 1, 0, 0], vec![Cancelled])
        );
        assert_eq!(
            pool.task()
                .delay(BRIEFLY)
                .spawn(|| 7)
                .unwrap()
                .wait()
                .unwrap(),
            7
        );
    });
}

#[test]
fn a_shutdown_accounts_for_what_is_not_due() {
    watched(|| {
        for shutdown in [Pool::shutdown, Pool::shutdown_now] {
            let (pool, owned) = (Logged::with_workers(1), Arc::new(()));
            let (later, captured) = (pool.task().delay(AGES), Arc::clone(&owned));
            let repeat = Repeat::fixed_delay(AGES).unwrap();
            let periodic = later
                .repeat(repeat, move || drop(Arc::clone(&captured)))
                .unwrap();
            let delayed = later.spawn(boom).unwrap();
            later.submit(boom).unwrap();
            shutdown(&pool).unwrap();
            assert_eq!(
                (pool.counts(), pool.drops()),
                ([2, 0, 2, 0, 0], vec![Cancelled; 2])
            );
            assert_eq!(Arc::strong_count(&owned), 1);
            assert_eq!(
                [periodic.wait(), delayed.wait()].map(reason),
                [Cancelled; 2]
            );
            assert!(later.submit(boom).unwrap_err().is_closed());
            assert!(later.repeat(repeat, boom).unwrap_err().is_closed());
            assert_eq!(pool.stats().rejected, 2);
        }
    });
}

#[test]
fn a_second_shutdown_waits_for_the_drop_handler_of_the_first() {
    watched(|| {
        let (entered, entry) = mpsc::channel();
        let gate = Arc::new(std::sync::Barrier::new(2));
        let held = Arc::clone(&gate);
        let builder = Pool::builder().workers(1).on_drop(move |_, _| {
            entered.send(()).unwrap();
            held.wait();
        });
        let pool = builder.build().unwrap();
        pool.task().delay(AGES).submit(boom).unwrap();
        let second = std::thread::scope(|threads| {
            threads.spawn(|| pool.shutdown().unwrap());
            entry.recv().unwrap();
            let second = pool.shutdown_timeout(10 * BRIEFLY);
            gate.wait();
            second
        });
        assert!(matches!(second, Err(Error::Timeout)));
    });
}

#[test]
fn timers_that_race_cancels_and_a_shutdown_meet_one_end_each() {
    watched(|| {
        for round in 0..40 {
            let pool = Logged::with_workers(2);
            let delayed = |n: u64| pool.task().delay(Duration::from_micros(1 + n * round));
            let handles: Vec<_> = (0..100).map(|n| delayed(n).spawn(|| ()).unwrap()).collect();
            handles
                .iter()
                .step_by(3)
                .for_each(|handle| _ = handle.cancel());
            pool.shutdown().unwrap();
            let outcomes = handles
                .into_iter()
                .map(|mut handle| handle.try_wait().unwrap());
            let ran = outcomes.filter(Result::is_ok).count() as u64;
            assert_eq!(pool.counts(), [100, ran, 100 - ran, 0, 0]);
            assert_eq!(pool.drops().len() as u64, 100 - ran);
        }
    });
}

#[test]
fn a_periodic_task_never_overlaps_itself_and_survives_its_panics() {
    watched(|| {
        for repeat in [Repeat::fixed_rate, Repeat::fixed_delay] {
            let (pool, (ran, runs)) = (Logged::with_workers(3), mpsc::channel());
            let busy = AtomicBool::new(false);
            let task = move || {
                ran.send(busy.swap(true, SeqCst)).unwrap();
                std::thread::sleep(BRIEFLY);
                busy.store(false, SeqCst);
                boom();
            };
            let handle = pool
                .task()
                .repeat(repeat(BRIEFLY / 20).unwrap(), task)
                .unwrap();
            let mut overlaps: Vec<_> = runs.iter().take(5).collect();
            handle.cancel();
            assert_eq!(reason(handle.wait()), Cancelled);
            overlaps.extend(runs.try_iter());
            assert_eq!(runs.try_recv(), Err(mpsc::TryRecvError::Disconnected));
            assert!(!overlaps.contains(&true));
            let stats = pool.stats();
            assert_eq!([stats.completed, stats.failed], [overlaps.len() as u64; 2]);
            assert_eq!((pool.panics(), pool.drops()), (overlaps.len(), vec![]));
            assert_eq!(stats.scheduled + stats.queued + stats.running, 0);
        }
    });
}

#[test]
fn a_fixed_delay_counts_from_the_end_of_a_run() {
    watched(|| {
        let (pool, (ran, runs)) = (Logged::with_workers(2), mpsc::channel());
        let task = move || {
            let start = Instant::now();
            std::thread::sleep(BRIEFLY);
            ran.send((start, Instant::now())).unwrap();
        };
        drop(
            pool.task()
                .repeat(Repeat::fixed_delay(2 * BRIEFLY).unwrap(), task)
                .unwrap(),
        );
        let times: Vec<_> = runs.iter().take(5).collect();
        assert!(
            times
                .windows(2)
                .all(|pair| pair[1].0 >= pair[0].1 + 2 * BRIEFLY)
        );
        pool.shutdown().unwrap();
    });
}

#[test]
fn a_schedule_cancelled_in_mid_run_ends_after_that_run() {
    watched(|| {
        let (pool, (ran, runs)) = (Logged::with_workers(2), mpsc::channel());
        let task = move || {
            ran.send(1).unwrap();
            eventually(is_cancelled);
            ran.send(2).unwrap();
        };
        let handle = pool
            .task()
            .repeat(Repeat::fixed_rate(BRIEFLY).unwrap(), task)
            .unwrap();
        assert!(runs.recv() == Ok(1) && !handle.cancel());
        assert_eq!(reason(handle.wait()), Cancelled);
        assert_eq!(
            (runs.iter().collect(), pool.counts()),
            (vec![2], [1, 1, 0, 0, 0])
        );
    });
}

#[test]
fn a_queued_firing_is_dropped_by_a_cancel_and_run_by_a_drain() {
    watched(|| {
        let pool = Logged::with_workers(1);
        let (hold, repeat) = (pool.hold(), Repeat::fixed_rate(BRIEFLY).unwrap());
        let [cancelled, drained] = [(); 2].map(|()| pool.task().repeat(repeat, || ()).unwrap());
        eventually(|| pool.counts() == [3, 0, 0, 2, 0]);
        assert!(cancelled.cancel());
        assert_eq!(pool.counts(), [3, 0, 1, 1, 0]);
        pool.shutdown_timeout(BRIEFLY).unwrap_err();
        drop(hold);
        assert_eq!(reason(drained.wait()), Cancelled);
        assert_eq!((pool.counts(), pool.drops()), ([3, 2, 1, 0, 0], vec![]));
    });
}

#[test]
fn a_deadline_ends_a_schedule() {
    watched(|| {
        let pool = Logged::with_workers(1);
        let options = pool.task().deadline(Instant::now() + 3 * BRIEFLY);
        let handle = options
            .repeat(Repeat::fixed_rate(BRIEFLY).unwrap(), || ())
            .unwrap();
        assert_eq!(reason(handle.wait()), Expired);
    });
}

#[test]
fn a_zero_period_is_refused_and_a_huge_one_is_not() {
    watched(|| {
        for repeat in [Repeat::fixed_rate, Repeat::fixed_delay] {
            assert!(
                repeat(Duration::ZERO)
                    .unwrap_err()
                    .to_string()
                    .contains("period")
            );
            let pool = Logged::with_workers(1);
            drop(
                pool.task()
                    .repeat(repeat(Duration::MAX).unwrap(), || ())
                    .unwrap(),
            );
            eventually(|| pool.counts() == [1, 1, 0, 0, 1]);
        }
    });
}

#[test]
fn no_shutdown_ends_while_another_is_releasing_a_periodic_task() {
    struct Release(Arc<std::sync::Barrier>);
    impl Drop for Release {
        fn drop(&mut self) {
            self.0.wait();
            self.0.wait();
        }
    }
    watched(|| {
        let pool = Pool::bounded(1, 1).unwrap();
        let steps = Arc::new(std::sync::Barrier::new(2));
        let release = Release(Arc::clone(&steps));
        let (every, task) = (Repeat::fixed_rate(AGES).unwrap(), move || _ = &release);
        pool.task().delay(AGES).repeat(every, task).unwrap();
        std::thread::scope(|threads| {
            threads.spawn(|| pool.shutdown().unwrap());
            steps.wait();
            let early = pool.shutdown_timeout(BRIEFLY * 50);
            steps.wait();
            assert!(matches!(early, Err(Error::Timeout)));
            pool.shutdown().unwrap();
        });
    });
}
