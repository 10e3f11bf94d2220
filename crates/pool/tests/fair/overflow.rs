//! A key holds no more slots than it leaves free, and the policy acts only on the key at its limit.

use std::thread;

use weir_pool::{DropReason, Overflow, Refusal};

use crate::support::{AGES, POLICIES, Rig, fair, watched};

#[test]
fn a_key_takes_half_of_the_slots_that_the_others_leave() {
    watched(|| {
        for keys in [
            [1, 2, 3, 4, 5, 6, 7],
            [0, 1, 2, 3, 4, 5, 6],
            [6, 0, 5, 4, 3, 2, 1],
        ] {
            let rig = Rig::paused(fair(1, 32));
            assert_eq!(keys.map(|key| rig.fill(key)), [16, 8, 4, 2, 1, 1, 0]);
            assert_eq!((rig.stats().queued, rig.stats().peak), (32, 32));
        }
    });
}

#[test]
fn a_pool_of_one_slot_takes_one_task() {
    watched(|| {
        let rig = Rig::paused(fair(1, 1));
        assert_eq!([1, 2, 0].map(|key| rig.fill(key)), [1, 0, 0]);
    });
}

#[test]
fn under_a_target_wait_each_key_starts_at_the_initial_limit() {
    watched(|| {
        let rig = Rig::paused(fair(1, 1024).target_wait(AGES).initial_limit(10));
        assert_eq!([1, 2, 0].map(|key| rig.fill(key)), [10; 3]);
    });
}

#[test]
fn a_key_at_its_limit_keeps_no_other_out() {
    for policy in POLICIES {
        watched(move || {
            let rig = Rig::flooded(policy);
            [2, 0, 3].into_iter().for_each(|key| rig.add(key, [0]));
            let stats = rig.stats();
            assert_eq!((stats.queued, stats.dropped, stats.completed), (7, 0, 0));
        });
    }
}

#[test]
fn each_policy_acts_on_the_key_at_its_limit() {
    let cases = [
        (Overflow::Fail, Err(Refusal::Full), [0, 1, 2, 3], 0),
        (Overflow::DropNewest, Ok(()), [0, 1, 2, 3], 1),
        (Overflow::DropOldest, Ok(()), [1, 2, 3, 4], 1),
    ];
    for (policy, outcome, survivors, drops) in cases {
        for (flood, quiet) in [(1, 2), (0, 2), (1, 0)] {
            watched(move || {
                // The quiet key has the pool's oldest task.
                let rig = Rig::paused(fair(1, 9).overflow(policy));
                rig.add(quiet, [0]);
                rig.add(flood, 0..4);
                assert_eq!(rig.offer(flood, 4), outcome);
                rig.run();
                assert_eq!(rig.ran(flood), survivors);
                assert_eq!(rig.ran(quiet), [0]);
                assert_eq!(rig.drops(), vec![DropReason::Overflow; drops]);
            });
        }
    }
}

#[test]
fn drop_oldest_evicts_the_pools_oldest_for_a_newcomer_to_a_full_pool() {
    watched(|| {
        let rig = Rig::paused(fair(1, 3).overflow(Overflow::DropOldest));
        (1..=4).for_each(|key| rig.add(key, [0]));
        rig.run();
        assert_eq!(rig.keys_run(), [2, 3, 4]);
    });
}

#[test]
fn a_caller_runs_the_oldest_task_of_its_own_key() {
    watched(|| {
        let rig = Rig::paused(fair(1, 9).overflow(Overflow::CallerRuns));
        rig.add(2, [0]);
        let oldest = rig.task().key(1).spawn(|| thread::current().id()).unwrap();
        rig.add(1, 1..6);
        assert_eq!(oldest.wait().unwrap(), thread::current().id());
        assert_eq!((rig.ran(1), rig.ran(2)), (vec![1], vec![]));
        rig.run();
        assert_eq!(rig.ran(1), [1, 2, 3, 4, 5]);
    });
}
