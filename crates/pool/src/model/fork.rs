//! Forks on real workers: an offer finds one that is idle, and survives a pause or a shutdown.
//!
//! A first half that waits for the second turns an offer that woke nobody into a deadlock.

use std::sync::Arc;
use std::time::Duration;

use super::offers::{Plain, join_and_check, loop_and_check};
use super::race::spawn;
use super::{Count, Meeting, asleep, check, settled, sized, start};
use crate::{Pool, worker_index};

/// Forks a half that a worker has to take.
fn join_stolen(pool: &Pool, half: impl FnOnce() + Send) {
    let taken = Meeting::of(1);
    join_and_check(
        pool,
        || taken.wait(),
        || {
            taken.arrive();
            half()
        },
    );
}

#[test]
fn an_offer_arrives_as_the_worker_falls_asleep() {
    check(2, || join_stolen(&start(sized(1, 1)), || ()));
}

/// The second offer may find the worker still searching, and wake nobody.
#[test]
fn an_offer_arrives_as_the_worker_leaves_the_one_before() {
    check(2, || {
        let pool = asleep(sized(1, 1));
        join_stolen(&pool, || ());
        join_stolen(&pool, || ());
    });
}

/// The first worker is searching when the second offer comes, so it must pass the wake-up on.
#[test]
fn two_offers_get_a_worker_each() {
    check(1, || {
        let (pool, all) = (asleep(sized(2, 1)), Meeting::of(3));
        let pool: &Pool = &pool;
        pool.join(|| pool.join(all.member(), all.member()), all.member());
    });
}

/// A worker that was woken for the offer may take the task instead.
#[test]
fn an_offer_and_a_task_get_a_worker_each() {
    check(1, || {
        let (pool, all) = (asleep(sized(2, 1)), Meeting::of(3));
        let pool: &Pool = &pool;
        let a = || {
            pool.submit(all.member()).unwrap();
            all.member()();
        };
        pool.join(a, all.member());
    });
}

#[test]
fn an_offer_arrives_as_the_last_worker_retires() {
    check(2, || {
        let pool = start(sized(1, 1).elastic(0, 1).idle_timeout(Duration::ZERO));
        join_stolen(&pool, || ());
        join_stolen(&pool, || ());
    });
}

/// One worker is held. The first chunk waits for the two others, and for a task that one of them submits.
#[test]
fn a_worker_leaves_a_loop_for_a_task_and_comes_back() {
    check(1, || {
        loom::stop_exploring();
        let (pool, held, others) = (start(sized(2, 1)), Meeting::of(2), Meeting::of(3));
        let (arrive, awaited) = (held.visitor(), others.clone());
        pool.submit(move || {
            arrive();
            awaited.wait()
        })
        .unwrap();
        held.member()();
        loom::explore();
        let pool: &Pool = &pool;
        loop_and_check(pool, 3, |chunk| match chunk {
            0 => others.wait(),
            1 => others.arrive(),
            _ => {
                pool.submit(others.visitor()).unwrap();
                others.arrive()
            }
        });
    });
}

/// The worker goes from the last task straight to a half, which lasts until the wait has returned.
#[test]
fn a_wait_for_the_pool_does_not_wait_for_a_stolen_half() {
    check(1, || {
        let (pool, offered, waited) = (asleep(sized(1, 1)), Meeting::of(1), Meeting::of(1));
        let (pool, awaited): (&Pool, _) = (&pool, offered.clone());
        pool.submit(move || awaited.wait()).unwrap();
        let a = || {
            offered.arrive();
            pool.wait().unwrap();
            waited.arrive();
        };
        pool.join(a, || waited.wait());
    });
}

/// The worker asks again under the deque's lock, since it may have found the offer after the pause.
#[test]
fn no_half_is_stolen_after_a_pause() {
    check(2, || {
        let pool = start(sized(1, 1));
        pool.pause().unwrap();
        join_and_check(&pool, || (), || assert_eq!(worker_index(), None));
    });
}

#[test]
fn a_resume_has_the_worker_see_an_offer() {
    check(2, || {
        let (pool, taken) = (asleep(sized(1, 1)), Meeting::of(1));
        let pool: &Pool = &pool;
        pool.pause().unwrap();
        let a = || {
            pool.resume().unwrap();
            taken.wait()
        };
        join_and_check(pool, a, taken.visitor());
    });
}

#[test]
fn a_fork_against_a_pause() {
    check(2, || {
        let pool = asleep(sized(1, 1));
        let pauser = spawn(&pool, |pool| pool.pause().unwrap());
        join_and_check(&pool, || (), || ());
        loom::skip_branch();
        pauser.join().unwrap();
    });
}

/// The fork completes, and a half that the worker took has ended before the shutdown returns.
#[test]
fn a_fork_against_a_shutdown() {
    for shut_down in [Pool::shutdown, Pool::shutdown_now] {
        check(2, move || {
            let (pool, on_worker) = (asleep(sized(1, 1)), Arc::new(Plain::default()));
            let (pool, read_later): (&Pool, _) = (&pool, || _ = on_worker.bump());
            let a = || {
                shut_down(pool).unwrap();
                read_later()
            };
            join_and_check(pool, a, || _ = worker_index().map(|_| on_worker.bump()));
            assert_eq!(settled(pool), 0);
        });
    }
}

/// The caller has taken the only worker's half, which waits for a task that only that worker can run.
#[test]
fn a_caller_that_stands_in_for_the_worker_has_it_run_a_task() {
    check(1, || {
        let (pool, ran) = (asleep(sized(1, 1)), Count::default());
        let pool: &Pool = &pool;
        let wait = || pool.spawn(ran.task()).unwrap().wait().unwrap();
        join_stolen(pool, || join_stolen(pool, wait));
        assert_eq!(ran.get(), 1);
    });
}

/// The same when the half is on another pool's worker, and the offer of help is made in that pool.
#[test]
fn a_thief_in_another_pool_has_the_owner_run_a_task() {
    check(1, || {
        let (own, other, ran) = (asleep(sized(1, 1)), asleep(sized(1, 1)), Count::default());
        let (inside, other_inside, task) = (own.submitter(), Arc::clone(&other), ran.task());
        let wait = move || inside.spawn(task).unwrap().wait().unwrap();
        let forker = own.spawn(move || join_stolen(&other_inside, wait));
        forker.unwrap().wait().unwrap();
        assert_eq!(ran.get(), 1);
    });
}
