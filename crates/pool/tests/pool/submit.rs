//! Submitting: each task runs once and in order, and none waits while a worker is idle.

use std::cell::Cell;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use weir_pool::{Builder, Error, Overflow, Pool, Refusal, SubmitError, Submitter, Task};

use crate::rig::{BRIEF, LONG, POLICIES, Rig, assert_err, eventually, sized};

fn each_store(workers: usize) -> [Builder; 3] {
    let unbounded = Pool::builder().workers(workers).unbounded();
    [sized(workers, 1), sized(workers, 100), unbounded]
}

#[test]
fn one_worker_keeps_each_submitters_order() {
    for builder in each_store(1) {
        let rig = Rig::new(builder);
        std::thread::scope(|scope| {
            scope.spawn(|| rig.queue(0..500));
            rig.queue(500..1000);
        });
        rig.finish();
        let (first, second): (Vec<u32>, Vec<u32>) = rig.log.ran().iter().partition(|&&id| id < 500);
        assert_eq!([first, second].concat(), Vec::from_iter(0..1000_u32));
    }
}

#[test]
fn every_task_is_settled_once_or_handed_back() {
    for overflow in POLICIES {
        let rig = Rig::new(sized(3, 5).overflow(overflow));
        let submitters = [0, 1000, 2000].map(|first| {
            rig.outside(move |pool, log| {
                let accepted = |&id: &u32| match id % 3 {
                    0 => pool.submit(log.task(id)).is_ok(),
                    1 => pool.try_submit(log.task(id)).is_ok(),
                    _ => pool.submit_timeout(log.task(id), BRIEF / 100).is_ok(),
                };
                Vec::from_iter((first..first + 1000).filter(accepted))
            })
        });
        let accepted = submitters.map(|thread| thread.join().unwrap()).concat();
        let stats = rig.finish();
        assert_eq!(rig.log.settled(), accepted, "{overflow:?}");
        assert_eq!(stats.completed, rig.log.ran().len() as u64);
        assert_eq!(stats.accepted, accepted.len() as u64);
        assert_eq!(stats.rejected, 3000 - stats.accepted);
    }
}

#[test]
fn as_many_tasks_as_workers_all_start() {
    for builder in each_store(6) {
        let rig = Rig::new(builder);
        for round in 0..50 {
            let gate = rig.gate();
            let mut tasks = Vec::from_iter((0..6).map(|_| gate.task()));
            if round % 2 == 0 {
                rig.submit_batch(&mut tasks).unwrap();
            }
            tasks.into_iter().for_each(|task| rig.submit(task).unwrap());
            gate.await_arrivals(6);
            gate.open();
        }
    }
}

#[test]
fn no_task_waits_behind_a_long_one() {
    let rig = Rig::new(sized(2, 100));
    let (gate, both) = (rig.gate(), rig.occupy(2));
    rig.submit(gate.task()).unwrap();
    rig.queue(0..50);
    both.open();
    eventually(|| rig.log.ran().len() == 50);
}

#[test]
fn tasks_behind_a_preempted_submitter_all_start_when_it_returns() {
    let rig = Rig::new(sized(3, 8));
    let (preempted, submitter) = rig.preempt_submitter(0);
    let gate = rig.gate();
    (0..3).for_each(|_| rig.submit(gate.task()).unwrap());
    assert_err!(rig.wait_timeout(BRIEF), Error::Timeout);
    preempted.open();
    gate.await_arrivals(3);
    submitter.join().unwrap();
}

#[test]
fn one_free_slot_is_enough_for_a_blocked_submitter() {
    let rig = Rig::new(sized(1, 64));
    let (first, second) = (rig.occupy(1), rig.gate());
    rig.submit(second.task()).unwrap();
    rig.queue(1..64);
    let blocked = rig.outside(|pool, log| pool.submit(log.task(64)).is_ok());
    rig.await_blocked_submitter();
    first.open();
    assert!(blocked.join().unwrap());
    // Its slot was free before it had started.
    second.await_arrivals(1);
    assert_eq!(rig.stats().queued, 64);
}

#[test]
fn a_refused_task_comes_back_and_can_still_run() {
    let (rig, _gate) = Rig::full(Overflow::Block, 1);
    let full = rig.try_submit(rig.log.task(7)).unwrap_err();
    assert!(full.is_full() && !full.is_closed());
    assert_eq!(full.to_string(), "the pool is full");
    let late = rig.submit_timeout(full.into_inner(), BRIEF).unwrap_err();
    assert_eq!((late.kind(), late.is_full()), (Refusal::Timeout, true));
    late.into_inner()();
    assert_eq!((rig.log.ran(), rig.stats().rejected), (vec![7], 2));
}

#[test]
fn closures_of_any_size_and_alignment_are_intact_and_dropped_once() {
    #[repr(align(128))]
    struct Aligned(u8);

    fn round<T: Send + 'static>(make: fn() -> T, intact: fn(&T) -> bool) {
        let rig = Rig::plain(sized(1, 1).overflow(Overflow::DropNewest));
        let (gate, owner) = (rig.occupy(1), Arc::new(intact));
        for _runs_then_is_dropped in 0..2 {
            let (value, intact) = (make(), Arc::clone(&owner));
            rig.submit(move || assert!(intact(&value))).unwrap();
        }
        gate.open();
        let stats = rig.finish();
        assert_eq!((stats.completed, stats.failed, stats.dropped), (2, 0, 1));
        assert_eq!(Arc::strong_count(&owner), 1);
    }

    round(|| [7_usize; 2], |words| *words == [7; 2]);
    round(|| [7_usize; 3], |words| *words == [7; 3]);
    // With the pointer beside them: the ends of the sizes whose memory is reused.
    round(|| [7_u8; 56], |bytes| *bytes == [7; 56]);
    round(|| [7_u8; 57], |bytes| *bytes == [7; 57]);
    round(|| [7_u8; 504], |bytes| *bytes == [7; 504]);
    round(|| [7_u8; 505], |bytes| *bytes == [7; 505]);
    round(|| [7_u8; 5000], |bytes| *bytes == [7; 5000]);
    round(|| u128::MAX, |wide| *wide == u128::MAX);
    round(|| Aligned(7), |a| a.0 == 7 && (&raw const *a).is_aligned());
}

#[test]
fn large_closures_do_not_meet_in_reused_memory() {
    fn task<const WORDS: usize>(number: usize) -> impl FnOnce() + Send {
        let words = [number; WORDS];
        move || assert_eq!(std::hint::black_box(words), [words[0]; WORDS])
    }

    let rig = Rig::plain(sized(3, 16).overflow(Overflow::DropOldest));
    std::thread::scope(|threads| {
        for _ in 0..3 {
            threads.spawn(|| {
                for number in 0..3000 {
                    rig.submit(task::<5>(number)).unwrap();
                    rig.submit(task::<8>(number)).unwrap();
                    rig.submit(task::<9>(number)).unwrap();
                }
            });
        }
    });
    let stats = rig.finish();
    assert_eq!((stats.completed + stats.dropped, stats.failed), (27_000, 0));
}

#[test]
fn wait_covers_queued_and_running_tasks_and_leaves_the_pool_open() {
    let rig = Rig::new(sized(2, 10));
    rig.wait_timeout(Duration::ZERO).unwrap();
    let (gate, _) = rig.occupy_then(|pool, log| pool.submit(log.task(0)).is_ok());
    assert_err!(rig.wait_timeout(BRIEF), Error::Timeout);
    gate.open();
    for id in 1..300 {
        rig.wait().unwrap();
        assert_eq!(rig.log.ran().len(), id as usize);
        rig.queue([id]);
    }
}

#[test]
fn every_waiter_is_woken() {
    let rig = Rig::new(sized(1, 1));
    let gate = rig.occupy(1);
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| rig.wait().unwrap());
        }
        assert_err!(rig.wait_timeout(BRIEF), Error::Timeout);
        gate.open();
    });
}

#[test]
fn pools_are_independent() {
    let (stuck, _gate) = Rig::full(Overflow::Block, 1);
    let (free, other) = (Rig::new(sized(1, 1)), Rig::new(sized(1, 1)));
    let (stuck_pool, other_pool) = (stuck.submitter(), Arc::clone(&other.pool));
    // A worker is an outsider to other pools: it may wait for them, and has no inner lane there.
    let (refusal, stopped) = free.on_worker(move |_, _| {
        let refusal = stuck_pool.submit_timeout(|| {}, BRIEF).unwrap_err().kind();
        (refusal, other_pool.shutdown())
    });
    assert_eq!(refusal, Refusal::Timeout);
    stopped.unwrap();
    assert_eq!(free.finish().completed, 1);
}

#[test]
fn a_refusal_converts_to_anyhow_even_if_the_task_is_not_sync() {
    fn submit(pool: &Pool, reply: mpsc::Sender<u8>) -> anyhow::Result<()> {
        let not_sync = Cell::new(7);
        pool.submit(move || reply.send(not_sync.get()).unwrap())?;
        Ok(())
    }

    let (rig, (reply, replies)) = (Rig::new(sized(1, 1)), mpsc::channel());
    submit(&rig, reply.clone()).unwrap();
    assert_eq!(replies.recv_timeout(LONG), Ok(7));
    rig.finish();
    let error = submit(&rig, reply).unwrap_err();
    assert_eq!(error.to_string(), "the pool is shut down");
}

/// Losing one of these would break users' code.
const _: () = {
    const fn sendable<T: Send>() {}
    const fn shareable<T: Send + Sync>() {}
    const fn unwind_safe<T: UnwindSafe + RefUnwindSafe>() {}
    sendable::<(Builder, Task)>();
    shareable::<(Pool, Submitter, Error, SubmitError<Cell<u8>>)>();
    unwind_safe::<(Pool, Submitter)>();
};
