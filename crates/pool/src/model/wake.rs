//! No task waits while a worker is idle, and no submitter while there is room.

use std::sync::Arc;
use std::task::{Context, Wake, Waker};

use super::Route::{Listed, Ring};
use super::race::check_race;
use super::stand_in::{run_one, threadless};
use super::{Count, Meeting, asleep, beside, check, sized, start};
use crate::{Pool, Priority};

/// A worker looks for a job once more after it has put itself on the idle list.
#[test]
fn a_task_reaches_a_worker_that_is_going_to_sleep() {
    check(2, || {
        let (pool, done) = (start(sized(1, 1)), Meeting::of(1));
        pool.submit(done.visitor()).unwrap();
        done.wait();
    });
}

/// A submit wakes nobody while a worker is searching, so that worker must wake the next.
#[test]
fn two_tasks_that_meet_get_a_worker_each() {
    check(1, || {
        let (pool, both) = (asleep(sized(2, 2)), Meeting::of(2));
        pool.submit(both.member()).unwrap();
        pool.submit(both.member()).unwrap();
        both.wait();
    });
}

/// A batch wakes one worker, which wakes another for the task that it leaves.
#[test]
fn the_one_wake_up_of_a_batch_is_passed_on() {
    check(1, || {
        let (pool, both) = (asleep(sized(2, 2)), Meeting::of(2));
        let mut tasks = vec![both.member(), both.member()];
        pool.submit_batch(&mut tasks).unwrap();
        both.wait();
    });
}

/// A worker that has found a job passes on for what is left in any lane.
#[test]
fn tasks_in_different_lanes_get_a_worker_each() {
    check(1, || {
        let (pool, both) = (asleep(sized(2, 1).priorities(true)), Meeting::of(2));
        let (low, inner) = (pool.task().priority(Priority::Low), both.member());
        low.unwrap().submit(both.member()).unwrap();
        crate::raw::spawn_internal(&pool, |_| inner());
        both.wait();
    });
}

/// A submitter looks for room once more after it has put itself on the wait list.
#[test]
fn blocked_submitters_go_on() {
    check(1, || {
        let (pool, done) = (asleep(sized(1, 1)), Meeting::of(3));
        let task = done.visitor();
        let other = beside(&pool, |pool| pool.submit(task).unwrap());
        pool.submit(done.visitor()).unwrap();
        pool.submit(done.visitor()).unwrap();
        done.wait();
        other.join().unwrap();
    });
}

/// A lane's first listed job makes the fence that pairs with the worker's.
#[test]
fn a_listed_job_reaches_a_worker_that_is_going_to_sleep() {
    check(2, || {
        let (pool, done) = (start(sized(1, 1)), Meeting::of(1));
        Listed.spawn(&pool, done.visitor());
        done.wait();
        loom::skip_branch();
    });
}

/// A job that is listed behind another makes no fence, and relies on the first one's worker to pass on.
#[test]
fn two_jobs_that_meet_get_a_worker_each_wherever_they_wait() {
    for routes in [[Listed, Listed], [Ring, Listed], [Listed, Ring]] {
        check(1, move || {
            let (pool, both) = (asleep(sized(2, 2)), Meeting::of(2));
            for route in routes {
                route.spawn(&pool, both.member());
            }
            both.wait();
            loom::skip_branch();
        });
    }
}

/// The submitter may be anywhere on its way to sleep, so the remover must fence.
#[test]
fn a_listed_job_that_leaves_a_full_pool_wakes_a_submitter() {
    for is_cancelled in [false, true] {
        check_race(2, move |race| {
            let pool = threadless(1);
            let listed = Listed.spawn(&pool, || {});
            let remove = move |pool: &_| match is_cancelled {
                true => assert!(listed.cancel()),
                false => assert!(run_one(pool)),
            };
            race.run(&pool, remove, |pool| pool.submit(|| {}).unwrap());
        });
    }
}

/// While the ring is open, the pool can fill up after the remover has measured it.
#[test]
fn a_listed_job_that_leaves_as_the_ring_fills_wakes_a_submitter() {
    check_race(1, |race| {
        let pool = threadless(3);
        let listed = Listed.spawn(&pool, || {});
        pool.submit(|| {}).unwrap();
        race.run(
            &pool,
            move |_| assert!(listed.cancel()),
            |pool| (0..2).for_each(|_| pool.submit(|| {}).unwrap()),
        );
    });
}

/// The job leaves the ring after the barrier is set, so the two must be read in that order.
#[test]
fn a_job_that_is_being_unloaded_still_shows_as_work() {
    check_race(1, |race| {
        let pool = threadless(2);
        pool.submit(|| {}).unwrap();
        let second = Ring.spawn(&pool, || {});
        let look = |pool: &Pool| assert!(pool.core.sched.has_any_work());
        race.run(&pool, look, move |_| assert!(second.cancel()));
    });
}

/// The listed job was behind a half-written one, which another worker has since taken from the ring.
#[test]
fn a_worker_does_not_sleep_on_a_listed_job_that_it_could_not_reach() {
    check_race(2, |race| {
        let (pool, ran) = (threadless(2), Count::default());
        let task = ran.task();
        let (_, stays_awake) = race.run(
            &pool,
            |pool| pool.submit(|| {}).map(|()| run_one(pool)).unwrap(),
            |pool| {
                Listed.spawn(pool, task);
                run_one(pool) || pool.core.sched.before_sleep().is_some()
            },
        );
        assert!(stays_awake || ran.get() == 1);
    });
}

/// Only the first job leaves a full lane, and the future that it wakes may not be polled for long.
#[test]
fn each_listed_job_that_leaves_wakes_a_future() {
    check_race(1, |race| {
        let (pool, woken) = (threadless(2), Count::default());
        let [first, second] = [(); 2].map(|()| Listed.spawn(&pool, || {}));
        let mut futures = [(); 2].map(|()| Box::pin(pool.submit_async(|| {})));
        let waker = Waker::from(Arc::new(woken.clone()));
        for future in &mut futures {
            let cx = &mut Context::from_waker(&waker);
            assert!(future.as_mut().poll(cx).is_pending());
        }
        race.run(&pool, move |_| first.cancel(), move |_| second.cancel());
        assert_eq!(woken.get(), 2);
    });
}

impl Wake for Count {
    fn wake(self: Arc<Self>) {
        self.task()();
    }
}
