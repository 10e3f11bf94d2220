//! Tasks that wait for handles.

use std::sync::{Arc, Barrier, Mutex, mpsc};
use std::time::Instant;

use weir_pool::DropReason::{Cancelled, Expired};
use weir_pool::{Handle, Pool, Repeat, Submitter, TaskError, is_cancelled, worker_index};

use crate::support::*;

/// Runs `parent` on the pool's only worker.
fn on_worker<T: Send + 'static>(pool: &Logged, parent: fn(Submitter) -> T) -> T {
    let shared = pool.submitter();
    pool.spawn(move || parent(shared)).unwrap().wait().unwrap()
}

#[test]
fn every_worker_waits_for_a_child() {
    watched(|| {
        let pool = Logged::new(Pool::builder().workers(4).capacity(1));
        let all_busy = Arc::new(Barrier::new(4));
        let parents = [0, 1, 2, 3].map(|n| {
            let (shared, all_busy) = (pool.submitter(), Arc::clone(&all_busy));
            let parent = move || {
                all_busy.wait();
                shared.spawn(move || n).unwrap().wait().unwrap()
            };
            pool.spawn(parent).unwrap()
        });
        assert_eq!(parents.map(|parent| parent.wait().unwrap()), [0, 1, 2, 3]);
        assert_eq!(pool.counts(), [8, 8, 0, 0, 0]);
    });
}

#[test]
fn a_waiter_does_not_run_a_sibling_that_wants_its_lock() {
    watched(|| {
        let pool = Logged::with_workers(1);
        let sibling = on_worker(&pool, |pool| {
            let lock = Arc::new(Mutex::new(0));
            let (wanted, mut held) = (Arc::clone(&lock), lock.lock().unwrap());
            let sibling = pool.spawn(move || *wanted.lock().unwrap()).unwrap();
            *held = pool
                .spawn(|| worker_index().unwrap() + 7)
                .unwrap()
                .wait()
                .unwrap();
            assert_eq!(pool.stats().queued, 1);
            sibling
        });
        assert_eq!(sibling.wait().unwrap(), 7);
    });
}

#[test]
fn a_timed_wait_does_not_run_the_task() {
    watched(|| {
        let ran = on_worker(&Logged::with_workers(1), |pool| {
            pool.spawn(|| ()).unwrap().wait_timeout(BRIEFLY).is_some()
        });
        assert!(!ran);
    });
}

#[test]
fn a_worker_of_another_pool_does_not_run_the_task() {
    watched(|| {
        let (theirs, ours) = (Logged::with_workers(1), Logged::with_workers(1));
        let hold = theirs.hold();
        let task = theirs.spawn(|| std::thread::current().id()).unwrap();
        let waiter = move || task.wait().unwrap() == std::thread::current().id();
        let mut waiter = ours.spawn(waiter).unwrap();
        assert!(waiter.wait_timeout(10 * BRIEFLY).is_none());
        drop(hold);
        assert!(!waiter.wait().unwrap());
    });
}

#[test]
fn a_waiter_keeps_to_the_deadline_and_contains_the_panic() {
    watched(|| {
        let pool = Logged::with_workers(1);
        on_worker(&pool, |pool| {
            let deadline = Instant::now();
            let late = pool.task().deadline(deadline).spawn(|| ()).unwrap();
            let_pass(deadline);
            assert_eq!(reason(late.wait()), Expired);
            assert!(matches!(
                pool.spawn(boom).unwrap().wait(),
                Err(TaskError::Panicked(_))
            ));
        });
        assert_eq!((pool.counts(), pool.stats().failed), ([3, 2, 1, 0, 0], 1));
    });
}

#[test]
fn the_only_worker_waits_for_a_delayed_child() {
    watched(|| {
        on_worker(&Logged::with_workers(1), |pool| {
            let start = Instant::now();
            let child = pool.task().delay(5 * BRIEFLY).spawn(Instant::now).unwrap();
            assert!(child.wait().unwrap() >= start + 5 * BRIEFLY);
        });
    });
}

#[test]
fn the_only_worker_waits_for_a_schedule_until_the_shutdown() {
    watched(|| {
        let pool = Logged::with_workers(1);
        let (shared, (ran, runs)) = (pool.submitter(), mpsc::channel());
        let parent = move || {
            let repeat = Repeat::fixed_rate(BRIEFLY).unwrap();
            shared
                .task()
                .repeat(repeat, move || ran.send(()).unwrap())
                .unwrap()
                .wait()
        };
        let parent = pool.spawn(parent).unwrap();
        assert_eq!(runs.iter().take(3).count(), 3);
        pool.shutdown().unwrap();
        assert_eq!(reason(parent.wait().unwrap()), Cancelled);
    });
}

#[test]
fn children_run_while_a_shutdown_drains() {
    watched(|| {
        let pool = Logged::with_workers(1);
        let (hold, shared) = (pool.hold(), pool.submitter());
        let parent = pool
            .spawn(move || shared.spawn(|| 7).unwrap().wait().unwrap())
            .unwrap();
        pool.shutdown_timeout(BRIEFLY).unwrap_err();
        drop(hold);
        assert_eq!(parent.wait().unwrap(), 7);
    });
}

#[test]
fn an_immediate_shutdown_drops_the_child() {
    watched(|| {
        let pool = Logged::with_workers(1);
        let (shared, (spawned, spawn)) = (pool.submitter(), mpsc::channel());
        let parent = move || {
            let child = shared.spawn(|| ()).unwrap();
            spawned.send(()).unwrap();
            eventually(is_cancelled);
            child.wait()
        };
        let parent = pool.spawn(parent).unwrap();
        spawn.recv().unwrap();
        pool.shutdown_now().unwrap();
        assert_eq!(reason(parent.wait().unwrap()), Cancelled);
    });
}

#[test]
fn a_task_cannot_wait_for_itself() {
    watched(|| {
        let pool = Logged::with_workers(1);
        let ((give, own), (tell, told)) = (mpsc::channel::<Handle<()>>(), mpsc::channel());
        let task = move || tell.send(own.recv().unwrap().wait()).unwrap();
        give.send(pool.spawn(task).unwrap()).unwrap();
        assert!(matches!(told.recv().unwrap(), Err(TaskError::Deadlock)));
    });
}

#[test]
fn a_waiter_keeps_to_max_wait_even_if_the_task_went_past_a_full_queue() {
    watched(|| {
        let pool = Logged::new(
            Pool::builder()
                .workers(1)
                .capacity(1)
                .max_wait(BRIEFLY * 25),
        );
        let shared = pool.submitter();
        let parent = move || {
            loop {
                let start = Instant::now();
                let [queued, spilled] = [1, 2].map(|n| shared.spawn(move || n).unwrap());
                // Otherwise the first may have expired, and made room for the second.
                if start.elapsed() < BRIEFLY * 25 {
                    let_pass(Instant::now() + BRIEFLY * 25);
                    return (reason(queued.wait()), reason(spilled.wait()));
                }
                let_pass(Instant::now() + BRIEFLY * 25);
            }
        };
        // A delayed task does not expire.
        let outcome = pool.task().delay(BRIEFLY).spawn(parent).unwrap().wait();
        assert_eq!(outcome.unwrap(), (Expired, Expired));
    });
}
