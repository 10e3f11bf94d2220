//! An offer's work is done once, and its owner sees all of it. The model's own threads are the thieves, so
//! no worker can make up for a wake-up that was lost.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use loom::cell::UnsafeCell;
use loom::thread;

use super::race::{check_race, spawn};
use super::{Count, Meeting, Modelled, check, let_workers_sleep, start};
use crate::Pool;
use crate::offers::Stolen;

/// A count of plain memory, which fails the model if two uses of it are not ordered.
#[derive(Default)]
pub(super) struct Plain(UnsafeCell<u32>);

// SAFETY: loom runs one thread at a time, and panics at a data race.
unsafe impl Sync for Plain {}

impl Plain {
    /// Adds one, and returns the new count.
    pub(super) fn bump(&self) -> u32 {
        // SAFETY: as for `Sync`.
        self.0.with_mut(|count| unsafe {
            *count += 1;
            *count
        })
    }
}

/// A pool that makes offers for so many workers, and starts none.
fn threadless(workers: usize) -> Modelled {
    let pool = start(Pool::builder().elastic(0, workers).capacity(1));
    pool.pause().unwrap();
    pool
}

/// Sleeps among the idle workers until it has stolen an offer.
fn await_offer(pool: &Pool) -> Stolen<'_> {
    let mut stolen = None;
    pool.core.sched.idle.wait_until(None, || {
        stolen = pool.core.offers.steal(|| true);
        stolen.is_some()
    });
    stolen.unwrap()
}

/// Works on an offer and lets its owner go on. A thief that `must_leave` runs only one chunk of a loop.
fn run(pool: &Pool, mut stolen: Stolen<'_>, must_leave: bool) {
    stolen.run(&pool.core.offers.claim(), &|| must_leave);
}

/// Looks for an offer once, and returns whether it has worked on one.
fn try_steal(pool: &Pool, must_leave: bool) -> bool {
    let stolen = pool.core.offers.steal(|| true);
    stolen.map(|stolen| run(pool, stolen, must_leave)).is_some()
}

fn serve(pool: &Pool) {
    run(pool, await_offer(pool), false);
}

/// Forks a half that uses what its owner writes before and after.
pub(super) fn join_and_check(pool: &Pool, a: impl FnOnce() + Send, b: impl FnOnce() + Send) {
    let count = Plain::default();
    count.bump();
    let (_, result) = pool.join(a, || {
        count.bump();
        b();
        count.bump()
    });
    assert_eq!((result, count.bump()), (3, 4));
}

/// Runs a loop whose chunks each use what its owner writes before and after.
pub(super) fn loop_and_check(pool: &Pool, chunks: usize, body: impl Fn(usize) + Sync) {
    let counts = Vec::from_iter((0..chunks).map(|_| Plain::default()));
    pool.fork_for(0..chunks, 1, |chunk| {
        body(chunk.start);
        assert_eq!(counts[chunk.start].bump(), 1);
    });
    assert!(counts.iter().all(|count| count.bump() == 2));
}

/// The deque's lock decides, and a thief that wins wakes the owner as it leaves.
#[test]
fn a_steal_against_a_withdrawal() {
    static OUTCOMES: [AtomicUsize; 2] = [const { AtomicUsize::new(0) }; 2];
    check_race(3, |race| {
        let pool = threadless(1);
        let owner = |pool: &Pool| join_and_check(pool, || (), || ());
        let ((), is_stolen) = race.run(&pool, owner, |pool| try_steal(pool, false));
        assert_eq!(pool.core.offers.wanted(), 0);
        OUTCOMES[usize::from(is_stolen)].fetch_add(1, Relaxed);
    });
    assert!(OUTCOMES.iter().all(|count| count.load(Relaxed) > 0));
}

/// The thief takes the outer half while the owner withdraws the inner one from the same deque.
#[test]
fn a_steal_against_nested_withdrawals() {
    check_race(2, |race| {
        let pool = threadless(2);
        let owner =
            |pool: &Pool| join_and_check(pool, || join_and_check(pool, || (), || ()), || ());
        race.run(&pool, owner, |pool| try_steal(pool, false));
        assert_eq!(pool.core.offers.wanted(), 0);
    });
}

#[test]
fn of_two_thieves_one_gets_the_half() {
    check_race(2, |race| {
        let (pool, offered, raced) = (threadless(2), Meeting::of(1), Meeting::of(1));
        let (arrive, awaited) = (offered.visitor(), raced.clone());
        let a = move || {
            arrive();
            awaited.wait()
        };
        let owner = spawn(&pool, move |pool| join_and_check(pool, a, || ()));
        offered.wait();
        let steal = |pool: &Pool| try_steal(pool, false);
        let (first, second) = race.run(&pool, steal, steal);
        assert_ne!(first, second);
        raced.arrive();
        owner.join().unwrap();
    });
}

/// A thief that passes over a deque because it was refilled has been notified again.
#[test]
fn an_offer_that_follows_a_withdrawn_one_wakes_a_thief() {
    check_race(2, |race| {
        let (pool, taken, ran) = (threadless(1), Meeting::of(1), Count::default());
        let count = ran.task();
        let owner = move |pool: &Pool| {
            pool.join(|| (), || ());
            join_and_check(
                pool,
                || taken.wait(),
                || {
                    count();
                    taken.arrive()
                },
            );
        };
        race.run(&pool, owner, move |pool| {
            while ran.get() == 0 {
                serve(pool);
            }
        });
    });
}

/// The only thief is stuck in the inner fork's first half until the owner has taken the second.
#[test]
fn an_offer_inside_a_half_wakes_the_owner_of_that_half() {
    check_race(2, |race| {
        let owner = |pool: &Pool| {
            let (taken, helped) = (Meeting::of(1), Meeting::of(1));
            let half = || {
                taken.arrive();
                join_and_check(pool, || helped.wait(), helped.visitor());
            };
            join_and_check(pool, || taken.wait(), half);
        };
        race.run(&threadless(1), owner, serve);
    });
}

/// The offer is two steals away from the owner, and both thieves are stuck until the owner has taken it.
#[test]
fn an_offer_wakes_the_owners_further_up() {
    check(2, || {
        loom::stop_exploring();
        let (pool, taken) = (threadless(2), Meeting::of(2));
        let (thief_goes, helped) = (Meeting::of(1), Meeting::of(1));
        let thieves = [spawn(&pool, serve), spawn(&pool, serve)];
        let pool: &Pool = &pool;
        pool.join(
            || {
                taken.wait();
                loom::explore();
                thief_goes.arrive();
            },
            || {
                taken.arrive();
                let inner = || {
                    taken.arrive();
                    thief_goes.wait();
                    let help = || {
                        loom::skip_branch();
                        helped.arrive()
                    };
                    join_and_check(pool, || helped.wait(), help);
                };
                pool.join(|| helped.wait(), inner);
            },
        );
        thieves.into_iter().for_each(|thief| thief.join().unwrap());
    });
}

/// Its half is held by a thief for as long as another thread's half is on offer.
#[test]
fn an_owner_that_waits_leaves_an_unrelated_offer_alone() {
    check_race(2, |race| {
        let (pool, offered, stolen) = (threadless(1), Meeting::of(1), Meeting::of(1));
        let (arrive, awaited) = (offered.visitor(), stolen.clone());
        let owner = move |pool: &Pool| {
            _ = pool.join(
                || {
                    arrive();
                    awaited.wait();
                },
                || (),
            )
        };
        race.run(&pool, owner, move |pool| {
            offered.wait();
            let held = pool.core.offers.steal(|| true).unwrap();
            let (_, ran_on) = pool.join(stolen.visitor(), || thread::current().id());
            assert_eq!(ran_on, thread::current().id());
            run(pool, held, false);
        });
    });
}

/// Owners that shared a deque would share its wait list, and a thief that left might wake the wrong one.
#[test]
fn two_owners_get_a_deque_each() {
    for has_free_deque in [false, true] {
        check(1, move || {
            loom::stop_exploring();
            let (pool, last) = (threadless(1), Arc::new(AtomicUsize::new(0)));
            if has_free_deque {
                pool.join(|| (), || ());
            }
            let (offered, stolen) = (Meeting::of(2), Meeting::of(1));
            let mut owners = [0, 1].map(|number| {
                let (arrive, stolen, last) = (offered.visitor(), stolen.clone(), last.clone());
                let a = move || {
                    arrive();
                    stolen.wait();
                };
                Some(spawn(&pool, move |pool| {
                    pool.join(a, || last.store(number, Relaxed));
                }))
            });
            loom::explore();
            offered.wait();
            loom::skip_branch();
            let held = [(); 2].map(|()| pool.core.offers.steal(|| true).unwrap());
            stolen.arrive();
            let_workers_sleep();
            for offer in held {
                run(&pool, offer, false);
                owners[last.load(Relaxed)].take().unwrap().join().unwrap();
            }
        });
    }
}

#[test]
fn each_chunk_runs_once_whoever_claims_it() {
    check_race(2, |race| {
        let owner = |pool: &Pool| loop_and_check(pool, 3, |_| ());
        race.run(&threadless(2), owner, |pool| try_steal(pool, false));
    });
}

/// An offer that has been withdrawn stays so, or the deque would be left with a pointer to it.
#[test]
fn a_thief_leaves_a_loop_as_its_owner_withdraws_it() {
    for workers in [2, 3] {
        check_race(2, move |race| {
            let pool = threadless(workers);
            let owner = |pool: &Pool| loop_and_check(pool, 3, |_| ());
            race.run(&pool, owner, |pool| {
                try_steal(pool, true) && try_steal(pool, true)
            });
            assert_eq!(pool.core.offers.wanted(), 0);
        });
    }
}

/// The owner is stuck in its first chunk until thieves have run the two others.
#[test]
fn a_thief_that_leaves_a_loop_wakes_another() {
    check_race(2, |race| {
        let (pool, others) = (threadless(2), Meeting::of(2));
        let (offered, first) = (Meeting::of(1), Meeting::of(1));
        let (has_offered, awaited) = (offered.clone(), first.clone());
        let owner = spawn(&pool, move |pool| {
            loop_and_check(pool, 3, |chunk| match chunk {
                0 => {
                    has_offered.arrive();
                    others.wait()
                }
                _ => others.arrive(),
            });
        });
        offered.wait();
        let leave = move |pool: &Pool| {
            let stolen = pool.core.offers.steal(|| true).unwrap();
            first.arrive();
            run(pool, stolen, true);
        };
        race.run(&pool, leave, move |pool| (awaited.wait(), serve(pool)));
        owner.join().unwrap();
    });
}

/// The thief's part starts at chunk 2, which may fail first.
#[test]
fn the_lowest_error_wins_and_the_chunks_below_it_run() {
    check_race(2, |race| {
        let owner = |pool: &Pool| {
            let first = Plain::default();
            let outcome = pool.try_fork_for(0..4, 1, |chunk| match chunk.start {
                0 => Ok(_ = first.bump()),
                number => Err(number),
            });
            assert_eq!((outcome, first.bump()), (Err(1), 2));
        };
        race.run(&threadless(2), owner, |pool| try_steal(pool, false));
    });
}

/// The owner's deque has enough until the thief comes, so the steal must tell the owner to offer again.
#[test]
fn an_owner_offers_a_pending_half_after_a_steal() {
    check_race(2, |race| {
        let owner = |pool: &Pool| {
            let (outer, inner) = (Meeting::of(1), Meeting::of(1));
            let later = || {
                outer.wait();
                pool.join(|| inner.wait(), || ());
            };
            pool.join(|| pool.join(later, inner.visitor()), outer.visitor());
        };
        race.run(&threadless(1), owner, |pool| {
            (0..2).for_each(|_| serve(pool))
        });
    });
}
