//! Tasks that submit to their own pool, and Weir's own work on it.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use weir_pool::raw::{self, Turn};
use weir_pool::{Error, Overflow, Pool, Refusal, Submitter};

use crate::rig::{BRIEF, LONG, POLICIES, Rig, assert_err, sized};

#[test]
fn a_tree_of_tasks_never_blocks_on_its_own_pool() {
    fn branch(pool: &Submitter, depth: u32, leaves: &Arc<AtomicU32>) {
        if depth == 0 {
            leaves.fetch_add(1, SeqCst);
            return;
        }
        for _ in 0..2 {
            let (same, leaves) = (pool.clone(), Arc::clone(leaves));
            let child = move || branch(&same, depth - 1, &leaves);
            pool.submit(child).unwrap();
        }
    }

    for overflow in [Overflow::Block, Overflow::CallerRuns] {
        for workers in [1, 4] {
            let rig = Rig::new(sized(workers, 1).overflow(overflow));
            let leaves = Arc::default();
            branch(&rig, 10, &leaves);
            rig.wait().unwrap();
            assert_eq!((leaves.load(SeqCst), rig.finish().completed), (1024, 2046));
        }
    }
}

#[test]
fn what_does_not_fit_shows_as_queued_and_goes_first() {
    let rig = Rig::new(sized(1, 2));
    let (refusal, queued) = rig.on_worker(|pool, log| {
        pool.submit_batch(&mut log.tasks(0..4)).unwrap();
        pool.submit_timeout(log.task(4), LONG * 9).unwrap();
        let refusal = pool.try_submit(log.task(5)).unwrap_err().kind();
        (refusal, pool.stats().queued)
    });
    assert_eq!((refusal, queued), (Refusal::Full, 5));
    rig.finish();
    assert_eq!(rig.log.ran(), [2, 3, 4, 0, 1]);
}

/// Long enough for the short paths, which samples do not take.
#[test]
fn a_run_of_spills_changes_no_rule() {
    const RUN: u32 = 3000;
    let rig = Rig::new(sized(1, 1));
    let refused = rig.on_worker(|pool, log| {
        let refused = (0..RUN).filter(|&id| {
            pool.submit(log.task(id)).unwrap();
            pool.try_submit(|| ()).is_err_and(|error| error.is_full())
        });
        refused.count()
    });
    rig.wait().unwrap();
    assert_eq!(refused, RUN as usize);
    // The one in the pool's own slot is passed over, but not for long.
    let mut ran = rig.log.ran();
    let turn = ran.iter().position(|&id| id == 0).unwrap();
    assert!((1..=40).contains(&turn), "{turn}");
    ran.remove(turn);
    assert_eq!(ran, Vec::from_iter(1..RUN));
}

#[test]
fn under_other_policies_a_worker_is_like_any_submitter() {
    for overflow in [Overflow::Fail, Overflow::DropNewest, Overflow::DropOldest] {
        let rig = Rig::new(sized(1, 2).overflow(overflow));
        let stats = rig.on_worker(|pool, log| {
            let _ = pool.submit_batch(&mut log.tasks(0..3));
            pool.stats()
        });
        assert_eq!((stats.queued, stats.rejected + stats.dropped), (2, 1));
    }
}

#[test]
fn inner_work_does_not_starve_outside_tasks() {
    fn again(pool: Submitter, stop: Arc<AtomicBool>) {
        if !stop.load(SeqCst) {
            raw::spawn_internal(&pool.clone(), move |_| again(pool, stop));
        }
    }

    let (rig, stop) = (Rig::new(sized(1, 1)), Arc::<AtomicBool>::default());
    again(rig.submitter(), Arc::clone(&stop));
    rig.submit(move || stop.store(true, SeqCst)).unwrap();
    rig.wait().unwrap();
}

#[test]
fn no_policy_or_time_limit_touches_weirs_own_work() {
    for overflow in POLICIES {
        let builder = sized(1, 1).overflow(overflow).max_wait(BRIEF * 20);
        let (rig, (reply, turns)) = (Rig::new(builder), mpsc::channel());
        rig.pause().unwrap();
        rig.queue([0]);
        for reply in [reply.clone(), reply] {
            raw::spawn_internal(&rig, move |turn| {
                reply.send((turn, weir_pool::worker_index())).unwrap();
            });
        }
        assert_err!(rig.wait_timeout(BRIEF * 21), Error::Timeout);
        rig.resume().unwrap();
        assert_eq!(Vec::from_iter(turns), [(Turn::Run, Some(0)); 2]);
    }
}

#[test]
fn weirs_own_work_hears_of_a_shutdown_once_and_never_meets_the_handler() {
    for shut_down in [Pool::shutdown_timeout, Pool::shutdown_now_timeout] {
        let ((handled, drops), (reply, turns)) = (mpsc::channel(), mpsc::channel());
        let rig = Rig::plain(sized(1, 1).on_drop(move |_, why| handled.send(why).unwrap()));
        let (gate, before) = (rig.occupy(1), reply.clone());
        raw::spawn_internal(&rig, move |turn| before.send(turn).unwrap());
        assert_err!(shut_down(&rig, Duration::ZERO), Error::Timeout);
        raw::spawn_internal(&rig, move |turn| reply.send(turn).unwrap());
        gate.open();
        rig.finish();
        assert_eq!(Vec::from_iter(turns), [Turn::Stopped; 2]);
        assert_eq!(drops.try_iter().count(), 0);
    }
}

#[test]
fn a_task_cannot_wait_for_its_own_pool() {
    let rig = Rig::new(sized(2, 1));
    let results = rig.on_worker(|pool, _| {
        [
            pool.wait(),
            pool.wait_timeout(BRIEF),
            pool.shutdown(),
            pool.shutdown_timeout(BRIEF),
            pool.shutdown_now(),
            pool.shutdown_now_timeout(BRIEF),
        ]
    });
    for result in results {
        assert_err!(result, Error::Deadlock);
    }
    rig.queue([0]);
    assert_eq!(rig.finish().completed, 2);
}
