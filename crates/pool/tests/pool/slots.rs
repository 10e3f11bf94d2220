//! A job that leaves out of turn gives up its slot at once, although no worker comes by.

use std::thread;
use std::time::Instant;

use weir_pool::DropReason::{Cancelled, Expired};
use weir_pool::{Builder, CancelToken, Overflow, Pool, Refusal, Repeat, Submitter};

use crate::kinds::{Kind, Tasks};
use crate::rig::{BRIEF, Log, Rig, eventually, sized};

const SLOTS: u32 = 4;
const ROUNDS: u32 = 20;

/// A pool that refuses at `SLOTS` tasks, and one that never does.
fn builders(workers: usize) -> [Builder; 2] {
    let bounded = sized(workers, SLOTS as usize).overflow(Overflow::Fail);
    [bounded, Pool::builder().workers(workers).unbounded()]
}

/// Submits `SLOTS` tasks to an empty pool, and checks that a bounded one takes no more.
#[track_caller]
fn fill(tasks: &Tasks, log: &Log) {
    assert_eq!(tasks.pool.stats().queued, 0);
    for id in 0..SLOTS {
        assert_eq!(tasks.try_submit(log.task(id)), Ok(()));
    }
    if tasks.pool.stats().limit.is_some() {
        assert_eq!(tasks.try_submit(|| {}), Err(Refusal::Full));
    }
}

/// Checks that the pool never held more than `SLOTS` jobs, and that all of those are free now.
#[track_caller]
fn assert_all_free(pool: &Submitter) {
    let peak = pool.stats().peak;
    assert!(peak <= SLOTS.into(), "it held {peak}");
    fill(&Tasks::new(pool, Kind::Plain), &Log::default());
}

fn cancel_rounds(pool: &Pool, log: &Log, kind: Kind) {
    for round in 1..=ROUNDS {
        let tasks = Tasks::new(pool, kind);
        fill(&tasks, log);
        tasks.cancel();
        assert_eq!(log.dropped().len() as u32, round * SLOTS, "{kind:?}");
    }
    assert_all_free(pool);
}

#[test]
fn cancelled_from_outside() {
    for kind in Kind::CANCELLABLE {
        for rig in builders(1).map(Rig::new) {
            rig.occupy(1);
            cancel_rounds(&rig, &rig.log, kind);
        }
    }
}

#[test]
fn cancelled_on_a_worker() {
    for kind in Kind::CANCELLABLE {
        for rig in builders(1).map(Rig::new) {
            rig.on_worker(move |pool, log| cancel_rounds(pool, log, kind));
        }
    }
}

#[test]
fn run_by_the_worker_that_submitted_them() {
    for kind in Kind::AWAITABLE {
        for rig in builders(1).map(Rig::new) {
            let outside = Tasks::new(&rig, kind);
            rig.on_worker(move |pool, log| {
                for _ in 0..ROUNDS {
                    for tasks in [&outside, &Tasks::new(pool, kind)] {
                        fill(tasks, log);
                        assert!(tasks.wait());
                    }
                }
                assert_all_free(pool);
            });
            assert_eq!(rig.log.ran().len() as u32, 2 * ROUNDS * SLOTS);
        }
    }
}

#[test]
fn submitted_from_outside_and_run_by_a_waiter() {
    for kind in Kind::AWAITABLE {
        for rig in builders(1).map(Rig::new) {
            rig.on_worker(move |pool, log| {
                for _ in 0..ROUNDS {
                    let submit = || {
                        let tasks = Tasks::new(pool, kind);
                        fill(&tasks, log);
                        tasks
                    };
                    assert!(thread::scope(|s| s.spawn(submit).join().unwrap()).wait());
                }
                assert_all_free(pool);
            });
        }
    }
}

#[test]
fn jobs_of_scopes_and_loops() {
    for rig in builders(2).map(Rig::new) {
        rig.occupy(1);
        rig.on_worker(|pool, log| {
            for _ in 0..ROUNDS {
                pool.scope(|s| (0..2).for_each(|id| s.spawn(log.task(id))))
                    .unwrap();
                pool.parallel_for(0..2, 1, |_| log.task(0)()).unwrap();
            }
            assert_all_free(pool);
        });
        assert_eq!(rig.log.ran().len() as u32, 4 * ROUNDS);
    }
}

#[test]
fn expired_by_max_wait() {
    for kind in Kind::ALL {
        for builder in builders(1) {
            let rig = Rig::new(builder.max_wait(BRIEF));
            rig.occupy_in_spite_of_max_wait();
            let tasks = Tasks::new(&rig, kind);
            for round in 0..3 {
                for id in 0..SLOTS {
                    assert_eq!(tasks.try_submit(rig.log.task(id)), Ok(()), "{kind:?}");
                }
                assert!(rig.log.dropped().len() as u32 >= round * SLOTS);
                assert!(rig.stats().queued <= SLOTS.into());
                thread::sleep(2 * BRIEF);
            }
            assert!(rig.log.dropped().iter().all(|&(_, why)| why == Expired));
        }
    }
}

#[test]
fn found_past_their_deadline_by_a_waiter() {
    for rig in builders(1).map(Rig::new) {
        rig.on_worker(|pool, log| {
            let late = pool.task().deadline(Instant::now() - BRIEF);
            for id in 0..ROUNDS {
                late.spawn(log.task(id)).unwrap().wait().unwrap_err();
            }
            assert_all_free(pool);
        });
        let expired = Vec::from_iter((0..ROUNDS).map(|id| (id, Expired)));
        assert_eq!(rig.log.dropped(), expired);
    }
}

#[test]
fn periodic_runs_that_are_cancelled_when_due() {
    for rig in builders(1).map(Rig::new) {
        rig.occupy(1);
        for _ in 0..ROUNDS {
            let repeat = Repeat::fixed_rate(BRIEF).unwrap();
            let schedule = rig.task().repeat(repeat, || {}).unwrap();
            eventually(|| rig.stats().queued == 1);
            schedule.cancel();
            assert!(schedule.is_finished());
            assert_eq!((rig.stats().queued, rig.stats().scheduled), (0, 0));
        }
        assert_all_free(&rig);
    }
}

#[test]
fn periodic_runs_by_a_waiter() {
    for rig in builders(1).map(Rig::new) {
        rig.on_worker(|pool, _| {
            let (token, mut runs) = (CancelToken::new(), 0);
            let stop = token.clone();
            let run = move || {
                runs += 1;
                if runs == ROUNDS {
                    stop.cancel();
                }
            };
            let repeat = Repeat::fixed_delay(BRIEF / 50).unwrap();
            let schedule = pool.task().token(&token).repeat(repeat, run).unwrap();
            schedule.wait().unwrap_err();
            assert_eq!(pool.stats().completed, ROUNDS.into());
            assert_all_free(pool);
        });
    }
}

#[test]
fn a_blocked_submitter_gets_the_slot_of_a_cancelled_job() {
    for kind in Kind::CANCELLABLE {
        let rig = Rig::new(sized(1, 2));
        let (gate, tasks) = (rig.occupy(1), Tasks::new(&rig, kind));
        rig.queue([0]);
        tasks.submit(rig.log.task(1));
        let blocked = rig.outside(|pool, log| pool.submit(log.task(2)).unwrap());
        rig.await_blocked_submitter();
        tasks.cancel();
        eventually(|| blocked.is_finished());
        gate.open();
        rig.finish();
        assert_eq!(rig.log.ran(), [0, 2]);
        assert_eq!(rig.log.dropped(), [(1, Cancelled)]);
    }
}

#[test]
fn a_job_behind_a_preempted_submitter_can_be_cancelled() {
    for kind in Kind::CANCELLABLE {
        let rig = Rig::new(sized(1, 4).overflow(Overflow::Fail));
        let (gate, tasks) = (rig.occupy(1), Tasks::new(&rig, kind));
        let (preempted, submitter) = rig.preempt_submitter(0);
        tasks.submit(rig.log.task(1));
        rig.queue([2]);
        let cancel = thread::spawn(move || tasks.cancel());
        // The outcome is the same either way, but the cancel should mostly come first.
        thread::sleep(4 * BRIEF);
        preempted.open();
        submitter.join().unwrap();
        cancel.join().unwrap();
        assert_eq!(rig.log.dropped(), [(1, Cancelled)], "{kind:?}");
        rig.queue([3, 4]);
        assert!(rig.try_submit(|| {}).unwrap_err().is_full());
        gate.open();
        rig.finish();
        assert_eq!(rig.log.ran(), [0, 2, 3, 4], "{kind:?}");
    }
}

#[test]
fn a_worker_can_wait_for_a_job_behind_a_preempted_submitter() {
    for kind in Kind::AWAITABLE {
        let rig = Rig::new(sized(1, 4));
        let tasks = Tasks::new(&rig, kind);
        let awaited = tasks.clone();
        let (gate, result) = rig.occupy_then(move |_, log| (awaited.wait(), log.ran()));
        let (preempted, submitter) = rig.preempt_submitter(0);
        tasks.submit(rig.log.task(1));
        rig.queue([2]);
        gate.open();
        // The outcome is the same either way, but the wait should mostly come first.
        thread::sleep(4 * BRIEF);
        preempted.open();
        submitter.join().unwrap();
        assert_eq!(result(), (true, vec![1]), "{kind:?}");
        rig.finish();
        assert_eq!(rig.log.ran(), [1, 0, 2], "{kind:?}");
    }
}
