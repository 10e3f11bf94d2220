//! At most so many tasks of one key run at once.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use weir_pool::{Overflow, TaskError};

use crate::support::{BRIEFLY, POLICIES, Rig, eventually, fair, quiet_panic, watched};

#[test]
fn the_limit_is_reached_and_holds_back_only_its_key() {
    watched(|| {
        let rig = Rig::new(fair(4, 16).key_limit(2));
        let [first, _second] = [1, 1].map(|key| rig.hold(key));
        rig.add(1, [0]);
        rig.task().key(2).spawn(|| {}).unwrap().wait().unwrap();
        assert_eq!(rig.loads(1), [(1, 1, 2)]);
        drop(first);
        eventually(|| rig.ran(1) == [0]);
    });
}

#[test]
fn key_zero_is_exempt() {
    watched(|| {
        let rig = Rig::new(fair(3, 16).key_limit(1));
        let _held = [0; 3].map(|key| rig.hold(key));
    });
}

#[test]
fn no_policy_exceeds_the_limit_or_breaks_a_serial_keys_order() {
    for (policy, limit) in POLICIES.into_iter().flat_map(|p| [(p, 1), (p, 2)]) {
        watched(move || {
            let rig = Rig::new(fair(4, 16).key_limit(limit).overflow(policy));
            let submit = |key| {
                let running = Arc::new(AtomicUsize::new(0));
                for job in (0..200).map(|number| rig.job(key, number)) {
                    let running = Arc::clone(&running);
                    let outcome = rig.task().key(key).submit(move || {
                        assert!(running.fetch_add(1, SeqCst) < limit);
                        job();
                        thread::yield_now();
                        running.fetch_sub(1, SeqCst);
                    });
                    assert!(outcome.is_ok() || policy == Overflow::Fail);
                }
            };
            thread::scope(|scope| (1..=2).for_each(|key| _ = scope.spawn(move || submit(key))));
            rig.run();
            assert_eq!(rig.stats().failed, 0);
            assert!(limit > 1 || (1..=2).all(|key| rig.ran(key).is_sorted()));
        });
    }
}

#[test]
fn a_caller_waits_while_its_key_is_running_all_it_may() {
    watched(|| {
        let rig = Rig::new(fair(1, 2).key_limit(1).overflow(Overflow::CallerRuns));
        let held = rig.hold(1);
        rig.add(1, [0]);
        let caller = rig.block(1, 1);
        assert_eq!(rig.ran(1), []);
        drop(held);
        caller.join().unwrap().unwrap();
        rig.run();
        assert_eq!(rig.ran(1), [0, 1]);
    });
}

#[test]
fn a_panic_frees_the_key() {
    watched(|| {
        let rig = Rig::new(fair(2, 16).key_limit(1));
        rig.task().key(1).submit(|| quiet_panic(())).unwrap();
        rig.add(1, [0]);
        rig.run();
        assert_eq!((rig.ran(1), rig.stats().failed), (vec![0], 1));
    });
}

#[test]
fn a_worker_that_waits_for_a_task_first_runs_the_earlier_ones_of_its_key() {
    watched(|| {
        let rig = Rig::new(fair(1, 64).key_limit(1));
        let inside = rig.clone();
        let parent = rig.task().key(1).spawn(move || {
            inside.add(3, [0]);
            inside.add(2, 0..3);
            let child = inside.task().key(2).spawn(inside.job(2, 3)).unwrap();
            inside.add(2, [4]);
            child.wait().unwrap();
            (inside.ran(2), inside.ran(3))
        });
        assert_eq!(parent.unwrap().wait().unwrap(), (vec![0, 1, 2, 3], vec![]));
        rig.run();
    });
}

#[test]
fn a_worker_waits_for_a_key_that_another_is_running() {
    watched(|| {
        let rig = Rig::new(fair(2, 64).key_limit(1));
        let (held, inside) = (rig.hold(2), rig.clone());
        let parent = move || inside.task().key(2).spawn(|| 7).unwrap().wait();
        let parent = rig.task().key(1).spawn(parent).unwrap();
        eventually(|| rig.loads(1) == [(2, 1, 1)]);
        thread::sleep(BRIEFLY);
        assert!(!parent.is_finished());
        drop(held);
        assert_eq!(parent.wait().unwrap().unwrap(), 7);
    });
}

#[test]
fn a_wait_for_a_child_of_the_same_serial_key_is_a_deadlock() {
    for delay in [Duration::ZERO, BRIEFLY] {
        watched(move || {
            let rig = Rig::new(fair(2, 64).key_limit(1));
            let inside = rig.clone();
            let parent = rig.task().key(1).spawn(move || {
                let options = inside.task().key(1).delay(delay);
                options.spawn(inside.job(1, 0)).unwrap().wait()
            });
            let outcome = parent.unwrap().wait().unwrap();
            assert!(matches!(outcome, Err(TaskError::Deadlock)), "{outcome:?}");
            rig.run();
            assert_eq!(rig.ran(1), [0]);
        });
    }
}

/// The parent runs on the submitter's thread, which is no worker.
#[test]
fn a_task_that_a_caller_runs_gets_that_deadlock_too() {
    watched(|| {
        let rig = Rig::new(fair(1, 2).key_limit(1).overflow(Overflow::CallerRuns));
        let (held, inside) = (rig.hold(2), rig.clone());
        let parent = move || inside.task().key(1).spawn(|| {}).unwrap().wait();
        let parent = rig.task().key(1).spawn(parent).unwrap();
        let releaser = thread::spawn({
            let rig = rig.clone();
            move || {
                eventually(|| rig.stats().accepted == 4);
                drop(held);
            }
        });
        rig.add(1, [0]);
        releaser.join().unwrap();
        assert!(matches!(parent.wait().unwrap(), Err(TaskError::Deadlock)));
    });
}

/// The parent and the child that it runs hold both of the key's permits, on one thread.
#[test]
fn a_wait_by_the_thread_that_holds_all_of_a_keys_permits_is_a_deadlock() {
    watched(|| {
        let rig = Rig::new(fair(1, 64).key_limit(2));
        let (outer, inner) = (rig.clone(), rig.clone());
        let child = move || inner.task().key(1).spawn(|| {}).unwrap().wait();
        let parent = move || outer.task().key(1).spawn(child).unwrap().wait().unwrap();
        let outcome = rig.task().key(1).spawn(parent).unwrap().wait().unwrap();
        assert!(matches!(outcome, Err(TaskError::Deadlock)), "{outcome:?}");
        rig.run();
    });
}
