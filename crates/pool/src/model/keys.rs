//! A submitter that waits under its key's own limit is woken, and a serial key's next job gets a worker.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use loom::sync::atomic::AtomicUsize;

use super::race::check_race;
use super::stand_in::{run_all, run_one, take_one};
use super::{Meeting, Modelled, asleep, check, sized, start};
use crate::{Builder, Handle, Pool};

/// A fair pool with no thread, as [`threadless`](super::stand_in::threadless) makes a plain one.
fn threadless(builder: Builder) -> Modelled {
    let pool = start(builder.elastic(0, 1).fair(true));
    pool.pause().unwrap();
    pool
}

fn spawn(pool: &Pool, key: u64) -> Handle<()> {
    pool.task().key(key).spawn(|| {}).unwrap()
}

/// Two jobs of key 1, each of which fails unless it sees the write of the one before it. The meeting is
/// over when the second has run.
fn series(pool: &Pool) -> Meeting {
    let (ran, done) = (Arc::new(AtomicUsize::new(0)), Meeting::of(1));
    for number in 0..2 {
        let (ran, done) = (Arc::clone(&ran), done.clone());
        let step = move || {
            let before = ran.load(Relaxed);
            ran.store(before + 1, Relaxed);
            if number == 1 {
                done.arrive();
            }
            assert_eq!(before, number);
        };
        pool.task().key(1).submit(step).unwrap();
    }
    done
}

/// The key is still running that job, so it keeps its sub-queue and its wait list.
#[test]
fn the_start_of_a_keys_job_wakes_its_submitter() {
    check_race(2, |race| {
        let pool = threadless(sized(1, 2));
        spawn(&pool, 1);
        let (_, run) = race.run(&pool, |pool| drop(spawn(pool, 1)), take_one);
        run.unwrap()(&pool);
    });
}

/// The key's last job leaves, and its wait list goes with its sub-queue, which another key then takes.
#[test]
fn a_submitter_is_woken_when_its_key_is_forgotten() {
    for is_cancelled in [false, true] {
        check_race(2, move |race| {
            let pool = threadless(sized(1, 2));
            let only = spawn(&pool, 1);
            let replace = move |pool: &Pool| {
                assert!(if is_cancelled {
                    only.cancel()
                } else {
                    run_one(pool)
                });
                spawn(pool, 2);
            };
            race.run(&pool, |pool| drop(spawn(pool, 1)), replace);
        });
    }
}

/// Key 1 may hold two of the four slots only while no other key holds any.
#[test]
fn another_keys_departure_wakes_a_submitter_whose_limit_it_raises() {
    check_race(2, |race| {
        let pool = threadless(sized(1, 4));
        spawn(&pool, 1);
        let other = spawn(&pool, 2);
        race.run(
            &pool,
            |pool| drop(spawn(pool, 1)),
            move |_| assert!(other.cancel()),
        );
    });
}

#[test]
fn a_serial_keys_job_sees_the_last_on_whichever_thread_it_runs() {
    check_race(2, |race| {
        let pool = threadless(sized(1, 4).key_limit(1));
        series(&pool);
        race.run(&pool, run_all, run_all);
        let stats = pool.stats();
        assert_eq!((stats.completed, stats.failed), (2, 0));
    });
}

#[test]
fn a_worker_runs_or_publishes_the_job_that_its_key_frees() {
    check(1, || {
        let pool = asleep(sized(2, 4).fair(true).key_limit(1));
        series(&pool).wait();
        loom::skip_branch();
    });
}

/// A guest does not look for another job, and the worker may have looked while that one was held.
#[test]
fn a_keys_job_that_a_guest_frees_wakes_a_worker() {
    check_race(1, |race| {
        let pool = start(sized(1, 4).fair(true).key_limit(1));
        pool.pause().unwrap();
        let done = series(&pool);
        let run_first = take_one(&pool).unwrap();
        race.run(&pool, run_first, |pool| pool.resume().unwrap());
        done.wait();
    });
}
