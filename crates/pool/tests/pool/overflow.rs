//! What a full pool does, and what its drop handler may do.

use std::sync::{Arc, Barrier, Mutex, mpsc};
use std::thread;
use std::time::Duration;

use weir_pool::{DropReason, Error, Overflow, Refusal, worker_index};

use crate::kinds::{Kind, Tasks};
use crate::rig::{BRIEF, Gate, LONG, Later, OnDrop, POLICIES, Rig, assert_err, sized};

#[test]
fn the_policy_fires_at_exactly_the_capacity() {
    for overflow in POLICIES {
        for capacity in [1, 3, 100] {
            let (rig, _gate) = Rig::full(overflow, capacity);
            let stats = rig.stats();
            assert_eq!((stats.queued, stats.running), (capacity.into(), 1));
            assert_eq!(rig.log.settled(), []);

            let _ = rig.try_submit(|| {});
            let stats = rig.stats();
            assert_eq!(stats.rejected + stats.dropped, 1, "{overflow:?}");
            assert_eq!(stats.queued, capacity.into());
        }
    }
}

#[test]
fn block_waits_for_room() {
    let (rig, gate) = Rig::full(Overflow::Block, 2);
    let blocked = rig.outside(|pool, log| pool.submit(log.task(2)).is_ok());
    rig.await_blocked_submitter();
    assert_eq!(rig.stats().queued, 2);
    gate.open();
    assert!(blocked.join().unwrap());
    rig.finish();
    assert_eq!(rig.log.ran(), [0, 1, 2]);
}

#[test]
fn the_drop_policies_apply_to_every_kind_of_submit() {
    for (overflow, dropped, ran) in [
        (Overflow::DropNewest, [2, 3, 4], [0, 1]),
        (Overflow::DropOldest, [0, 1, 2], [3, 4]),
    ] {
        let (rig, gate) = Rig::full(overflow, 2);
        rig.submit(rig.log.task(2)).unwrap();
        rig.try_submit(rig.log.task(3)).unwrap();
        rig.submit_timeout(rig.log.task(4), LONG * 9).unwrap();
        let dropped = dropped.map(|id| (id, DropReason::Overflow));
        assert_eq!(rig.log.dropped(), dropped);
        gate.open();
        let stats = rig.finish();
        assert_eq!((stats.dropped_overflow, stats.rejected), (3, 0));
        assert_eq!(rig.log.ran(), ran);
    }
}

#[test]
fn fail_refuses_at_once_whatever_the_timeout() {
    let (rig, _gate) = Rig::full(Overflow::Fail, 2);
    assert_eq!(rig.submit(|| {}).unwrap_err().kind(), Refusal::Full);
    let timed = rig.submit_timeout(|| {}, LONG * 9);
    assert_eq!(timed.unwrap_err().kind(), Refusal::Full);
    assert_eq!((rig.stats().rejected, rig.stats().accepted), (2, 3));
}

#[test]
fn the_caller_runs_the_task_as_the_pools_own() {
    let (rig, _gate) = Rig::full(Overflow::CallerRuns, 1);
    let (pool, (reply, seen)) = (Arc::clone(&rig.pool), mpsc::channel());
    let task = move || {
        assert_err!(pool.wait(), Error::Deadlock);
        assert_err!(pool.shutdown(), Error::Deadlock);
        let seen = (thread::current().id(), worker_index(), pool.stats().running);
        reply.send(seen).unwrap();
    };
    rig.submit(task).unwrap();
    assert_eq!(seen.try_recv(), Ok((thread::current().id(), None, 2)));
    assert_eq!((rig.stats().accepted, rig.stats().completed), (3, 1));
}

#[test]
fn a_try_call_never_runs_the_task() {
    let (rig, _gate) = Rig::full(Overflow::CallerRuns, 1);
    assert!(rig.try_submit(rig.log.task(1)).unwrap_err().is_full());
    let options = rig.task().timeout(Duration::ZERO);
    assert!(options.submit(rig.log.task(2)).unwrap_err().is_full());
    assert_eq!(rig.log.ran(), []);
}

#[test]
fn a_timeout_of_zero_makes_every_submit_a_try_call() {
    for overflow in [Overflow::Block, Overflow::CallerRuns] {
        let ((rig, _gate), zero) = (Rig::full(overflow, 1), Duration::ZERO);
        let group = rig.group().build::<()>().unwrap();
        let refusals = [
            rig.task().timeout(zero).submit(|| {}).unwrap_err().kind(),
            rig.submit_timeout(|| {}, zero).unwrap_err().kind(),
            rig.submit_batch_timeout(&mut vec![|| {}], zero)
                .unwrap_err()
                .kind(),
            group.submit_timeout(|| Ok(()), zero).unwrap_err().kind(),
        ];
        assert_eq!(refusals, [Refusal::Full; 4]);
    }
}

#[test]
fn a_shutdown_waits_for_a_callers_task_and_for_its_children() {
    let (rig, worker) = Rig::full(Overflow::CallerRuns, 1);
    let gate = rig.gate();
    let wait = gate.task();
    let caller = rig.outside(move |pool, log| {
        let (same, child) = (pool.clone(), log.task(1));
        let parent = move || {
            wait();
            same.submit(child).unwrap();
        };
        pool.submit(parent).unwrap();
    });
    gate.await_arrivals(1);
    worker.open();
    assert_err!(rig.shutdown_timeout(BRIEF), Error::Timeout);
    gate.open();
    rig.finish();
    assert_eq!(rig.log.ran(), [0, 1]);
    caller.join().unwrap();
}

#[test]
fn the_handler_can_run_a_dropped_task() {
    let builder = sized(1, 1).overflow(Overflow::DropOldest);
    let rig = Rig::plain(builder.on_drop(|task, _| task.run()));
    let _gate = rig.occupy(1);
    rig.queue(0..2);
    assert_eq!(rig.log.ran(), [0]);
    assert_eq!((rig.stats().dropped, rig.stats().completed), (1, 0));
}

#[test]
fn a_handler_that_submits_again_is_refused_and_does_not_recurse() {
    for overflow in [Overflow::DropNewest, Overflow::DropOldest] {
        let (later, (reply, results)) = (Later::default(), mpsc::channel());
        let pool = later.clone();
        let rig = Rig::plain(sized(1, 1).overflow(overflow).on_drop(move |task, _| {
            let pool = pool.get().unwrap();
            assert_err!(pool.wait(), Error::Deadlock);
            assert_err!(pool.shutdown(), Error::Deadlock);
            let again = pool.submit(|| task.run()).map_err(|error| error.kind());
            reply.send(again).unwrap();
        }));
        later.set(&rig);
        let _gate = rig.occupy(1);
        rig.queue(0..2);
        assert_eq!(Vec::from_iter(results.try_iter()), [Err(Refusal::Full)]);
        assert_eq!((rig.stats().dropped, rig.stats().rejected), (1, 1));
    }
}

#[test]
fn without_a_handler_a_destructor_has_the_same_rules() {
    let rig = Rig::plain(sized(1, 1).overflow(Overflow::DropNewest));
    let (_gate, refusal) = (rig.occupy(1), Arc::new(Mutex::new(None)));
    rig.queue([0]);
    let (pool, slot) = (rig.submitter(), Arc::clone(&refusal));
    let owned = OnDrop(move || *slot.lock().unwrap() = pool.submit(|| {}).err().map(|e| e.kind()));
    rig.submit(move || drop(owned)).unwrap();
    assert_eq!(*refusal.lock().unwrap(), Some(Refusal::Full));
}

#[test]
fn handlers_hold_no_lock_and_a_wait_covers_them() {
    let gate = Gate::default();
    let held = gate.clone();
    let builder = sized(1, 1).overflow(Overflow::DropOldest);
    let rig = Rig::plain(builder.on_drop(move |_, _| held.pass()));
    let worker = rig.occupy(1);
    rig.queue([0]);
    // One at a time: otherwise the second may take the place that the first has just made.
    let evictors = [1, 2].map(|id| {
        let evictor = rig.outside(move |pool, log| pool.submit(log.task(id)).is_ok());
        gate.await_arrivals(id as usize);
        evictor
    });
    worker.open();
    assert_err!(rig.wait_timeout(BRIEF), Error::Timeout);
    gate.open();
    rig.wait().unwrap();
    assert_eq!(evictors.map(|thread| thread.join().unwrap()), [true; 2]);
}

#[test]
fn a_wait_for_the_pool_waits_for_the_drop_handler() {
    let handler = Gate::default();
    let inside = handler.clone();
    let rig = Rig::plain(sized(1, 1).on_drop(move |_, _| inside.pass()));
    let past = std::time::Instant::now() - BRIEF;
    rig.task().deadline(past).submit(|| {}).unwrap();
    handler.await_arrivals(1);
    let early = rig.wait_timeout(BRIEF);
    handler.open();
    assert_err!(early, Error::Timeout);
    rig.wait().unwrap();
}

#[test]
fn drop_oldest_refuses_no_try_call_however_many_threads_make_them() {
    const THREADS: usize = 10;
    const EACH: usize = 2000;
    // Plain tasks alone never leave the lock-free path.
    for kinds in [&[Kind::Plain][..], &Kind::ALL] {
        for (capacity, held) in [(1, 0), (1, 2), (4, 0), (4, 2)] {
            let rig = Rig::new(sized(2, capacity).overflow(Overflow::DropOldest));
            let (gate, start) = (rig.occupy(held), Barrier::new(THREADS));
            thread::scope(|scope| {
                for &kind in kinds.iter().cycle().take(THREADS) {
                    let (tasks, start, log) = (Tasks::new(&rig, kind), &start, &rig.log);
                    scope.spawn(move || {
                        start.wait();
                        for _ in 0..EACH {
                            assert_eq!(tasks.try_submit(log.task(0)), Ok(()), "{kind:?}");
                        }
                    });
                }
            });
            gate.open();
            let stats = rig.finish();
            assert_eq!(stats.accepted, (THREADS * EACH + held) as u64);
            assert_eq!((stats.rejected, stats.dropped), (0, stats.dropped_overflow));
            assert_eq!(rig.log.settled().len(), THREADS * EACH);
        }
    }
}

#[test]
fn drop_oldest_refuses_no_try_call_while_the_oldest_is_out_of_reach() {
    let rig = Rig::new(sized(1, 1).overflow(Overflow::DropOldest));
    rig.occupy(1);
    let (preempted, submitter) = rig.preempt_submitter(0);
    rig.try_submit(rig.log.task(1)).unwrap();
    assert_eq!(rig.log.dropped(), [(1, DropReason::Overflow)]);
    preempted.open();
    submitter.join().unwrap();
}
