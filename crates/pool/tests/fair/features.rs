//! Keys together with the pool's other features.

use std::convert::Infallible;
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use weir_pool::DropReason::{Cancelled, Expired};
use weir_pool::{CancelToken, Error, Overflow, Repeat, TaskError};

use crate::support::{AGES, BRIEFLY, Rig, eventually, fair, watched};

#[test]
fn handles_tokens_and_deadlines_take_out_only_their_own_tasks() {
    watched(|| {
        let (rig, token) = (Rig::paused(fair(1, 64)), CancelToken::new());
        let of = |key| rig.task().key(key);
        let [_, cancelled, last] = [0, 1, 2].map(|n| of(1).spawn(rig.job(1, n)).unwrap());
        for key in [1, 2] {
            of(key).token(&token).submit(rig.job(key, 3)).unwrap();
        }
        let late = of(1).deadline(Instant::now()).spawn(rig.job(1, 4)).unwrap();
        assert!(cancelled.cancel());
        token.cancel();
        assert_eq!(rig.loads(9), [(1, 3, 0)]);
        thread::sleep(BRIEFLY);
        rig.run();
        last.wait().unwrap();
        assert!(matches!(late.wait(), Err(TaskError::Dropped(Expired))));
        assert_eq!((rig.ran(1), rig.ran(2)), (vec![0, 2], vec![]));
        assert_eq!(rig.drops(), [Cancelled, Cancelled, Cancelled, Expired]);
    });
}

#[test]
fn an_old_handle_cannot_cancel_the_task_of_a_later_key() {
    watched(|| {
        let rig = Rig::new(fair(1, 8));
        let old = rig.task().key(1).spawn(|| {}).unwrap();
        rig.run();
        eventually(|| rig.loads(9).is_empty());
        rig.pause().unwrap();
        rig.add(2, [0]);
        assert!(!old.cancel());
        rig.run();
        assert_eq!(rig.ran(2), [0]);
    });
}

#[test]
fn no_key_starts_a_task_after_max_wait() {
    watched(|| {
        let rig = Rig::paused(fair(2, 64).max_wait(BRIEFLY));
        (0..4).for_each(|key| rig.add(key, 0..2));
        thread::sleep(2 * BRIEFLY);
        rig.run();
        assert_eq!((rig.keys_run(), rig.drops()), (vec![], vec![Expired; 8]));
    });
}

#[test]
fn a_delayed_task_goes_behind_its_keys_others_whatever_the_limit() {
    watched(|| {
        let rig = Rig::flooded(Overflow::Fail);
        let delayed = rig.task().key(1).delay(BRIEFLY);
        delayed.submit(rig.job(1, 4)).unwrap();
        let cancelled = delayed.spawn(rig.job(1, 5)).unwrap();
        eventually(|| rig.stats().scheduled == 0);
        assert_eq!(rig.loads(9), [(1, 6, 0)]);
        assert!(cancelled.cancel());
        rig.run();
        assert_eq!(rig.ran(1), [0, 1, 2, 3, 4]);
    });
}

#[test]
fn a_delayed_task_is_not_evicted_and_does_not_expire() {
    watched(|| {
        let builder = fair(1, 4).overflow(Overflow::DropOldest);
        let rig = Rig::paused(builder.max_wait(BRIEFLY));
        let delayed = rig.task().key(1).delay(BRIEFLY);
        delayed.submit(rig.job(1, 0)).unwrap();
        eventually(|| rig.stats().scheduled == 0);
        rig.add(1, 1..5);
        thread::sleep(2 * BRIEFLY);
        rig.run();
        assert_eq!(rig.ran(1), [0]);
    });
}

#[test]
fn a_periodic_task_runs_under_its_key() {
    watched(|| {
        let rig = Rig::new(fair(2, 8).key_limit(1));
        rig.set_key_name(1, Some("one")).unwrap();
        let (held, (tick, ticks)) = (rig.hold(1), mpsc::channel());
        let repeat = Repeat::fixed_rate(BRIEFLY).unwrap();
        let options = rig.task().key(1);
        let schedule = options.repeat(repeat, move || tick.send(()).unwrap());
        eventually(|| rig.loads(9) == [(1, 1, 1)]);
        assert!(ticks.try_recv().is_err());
        drop(held);
        (0..3).for_each(|_| ticks.recv().unwrap());
        schedule.unwrap().cancel();
        rig.shutdown().unwrap();
        let (key, all) = (rig.key_stats(1).unwrap(), rig.stats());
        assert_eq!((key.completed, key.dropped), (all.completed, all.dropped));
    });
}

#[test]
fn groups_scopes_and_batches_belong_to_key_zero() {
    watched(|| {
        let rig = Rig::paused(fair(2, 64).key_limit(1));
        let serial = rig.group().limit(1).build::<Infallible>().unwrap();
        let free = rig.group().build::<Infallible>().unwrap();
        for number in 0..4 {
            let job = rig.job(100, number);
            let job = move || {
                job();
                Ok(())
            };
            serial.submit(job).unwrap();
            free.submit(|| Ok(())).unwrap();
        }
        let mut batch = Vec::from_iter((0..4).map(|number| rig.job(0, number)));
        rig.submit_batch(&mut batch).unwrap();
        assert_eq!(rig.loads(9), [(0, 12, 0)]);
        rig.resume().unwrap();
        serial.wait().unwrap();
        free.wait().unwrap();
        assert_eq!(rig.ran(100), [0, 1, 2, 3]);

        let inside = rig.clone();
        let scoped = move || inside.scope(|s| (0..100).for_each(|n| s.spawn(inside.job(101, n))));
        let scoped = rig.task().key(1).spawn(scoped).unwrap();
        scoped.wait().unwrap().unwrap();
        rig.scope(|s| s.spawn(rig.job(101, 100))).unwrap();
        assert_eq!(rig.ran(101).len(), 101);
        eventually(|| rig.loads(9).is_empty());
    });
}

#[test]
fn a_task_submits_beyond_its_keys_limit_and_keeps_the_order() {
    watched(|| {
        let rig = Rig::new(fair(1, 2));
        let inside = rig.clone();
        let parent = move || (0..3).for_each(|key| inside.add(key, 0..20));
        rig.task().key(1).submit(parent).unwrap();
        rig.run();
        (0..3).for_each(|key| assert_eq!(rig.ran(key), Vec::from_iter(0..20)));
    });
}

#[test]
fn a_drain_runs_every_key_and_what_its_tasks_add() {
    watched(|| {
        let rig = Rig::paused(fair(2, 64).key_limit(1));
        let inside = rig.clone();
        let parent = move || [1, 3].into_iter().for_each(|key| inside.add(key, 5..10));
        rig.task().key(1).submit(parent).unwrap();
        (0..3).for_each(|key| rig.add(key, 0..5));
        rig.shutdown().unwrap();
        assert_eq!(rig.ran(1), Vec::from_iter(0..10));
        assert_eq!((rig.stats().completed, rig.loads(9)), (26, vec![]));
    });
}

#[test]
fn an_immediate_shutdown_drops_the_tasks_of_every_key() {
    watched(|| {
        let rig = Rig::new(fair(1, 64).key_limit(1));
        let held = rig.hold(1);
        (0..3).for_each(|key| rig.add(key, 0..3));
        rig.task().key(4).delay(AGES).submit(|| {}).unwrap();
        let outcome = rig.shutdown_now_timeout(BRIEFLY);
        assert!(matches!(outcome, Err(Error::Timeout)));
        drop(held);
        rig.shutdown_now().unwrap();
        assert_eq!((rig.keys_run(), rig.drops()), (vec![], vec![Cancelled; 10]));
        assert_eq!(rig.loads(9), []);
    });
}

#[test]
fn a_pause_holds_back_the_task_that_a_key_frees() {
    watched(|| {
        let rig = Rig::new(fair(2, 8).key_limit(1));
        let held = rig.hold(1);
        rig.add(1, [0]);
        rig.pause().unwrap();
        drop(held);
        eventually(|| rig.loads(9) == [(1, 1, 0)]);
        thread::sleep(BRIEFLY);
        assert_eq!(rig.ran(1), []);
        rig.run();
        assert_eq!(rig.ran(1), [0]);
    });
}

#[test]
fn a_worker_that_is_resized_away_passes_its_key_on() {
    watched(|| {
        let rig = Rig::new(fair(1, 64).key_limit(1));
        let first = rig.hold(1);
        rig.resize(3).unwrap();
        let others = [2, 3].map(|key| rig.hold(key));
        (1..=3).for_each(|key| rig.add(key, 0..5));
        rig.resize(1).unwrap();
        drop((first, others));
        rig.run();
        (1..=3).for_each(|key| assert_eq!(rig.ran(key), [0, 1, 2, 3, 4]));
    });
}

#[test]
fn an_elastic_pool_grows_for_keys_and_shrinks_again() {
    watched(|| {
        let builder = fair(1, 64).key_limit(1).elastic(0, 3);
        let rig = Rig::new(builder.idle_timeout(Duration::from_micros(100)));
        for round in 1..=3 {
            let held = [1, 2, 3].map(|key| rig.hold(key));
            rig.add(1, 0..5);
            drop(held);
            eventually(|| rig.ran(1).len() == 5 * round && rig.stats().workers == 0);
        }
    });
}
