//! A lane's ring and its listed jobs share one capacity, which is neither exceeded nor undercut.

use std::time::Duration;

use super::Route::{Listed, Ring};
use super::race::check_race;
use super::stand_in::{run_one, threadless};
use crate::{CancelToken, Pool};

/// Submits through the ring until the pool refuses. Returns how many tasks it accepted.
fn fill(pool: &Pool) -> usize {
    std::iter::from_fn(|| pool.try_submit(|| {}).ok()).count()
}

/// Tries to list one job. Returns how many the pool accepted.
fn try_to_list(pool: &Pool) -> usize {
    let token = CancelToken::new();
    let options = pool.task().token(&token).timeout(Duration::ZERO);
    options.submit(|| {}).is_ok().into()
}

/// Listing suspends the ring, even one that was resumed, and lowers its limit before anyone resumes it.
#[test]
fn a_ring_submitter_and_a_listing_one_fill_the_pool_exactly() {
    for (room, is_resumed) in [(1, false), (2, false), (1, true)] {
        check_race(2, move |race| {
            let pool = threadless(if is_resumed { room + 2 } else { room });
            if is_resumed {
                Listed.spawn(&pool, || {});
                pool.submit(|| {}).unwrap();
            }
            let (in_ring, listed) = race.run(&pool, fill, try_to_list);
            assert_eq!(in_ring + listed, room);
        });
    }
}

/// To reach the second job the cancel unloads the first, whose slot must not pass for room.
#[test]
fn a_job_that_is_being_unloaded_keeps_its_room() {
    check_race(2, |race| {
        let pool = threadless(2);
        pool.submit(|| {}).unwrap();
        let second = Ring.spawn(&pool, || {});
        let (accepted, ()) = race.run(&pool, fill, move |_| assert!(second.cancel()));
        assert_eq!(accepted + fill(&pool), 1);
    });
}

/// One job has left, but the ring's next slot is another, which a worker may still be emptying.
#[test]
fn a_pool_below_its_limit_refuses_nothing() {
    for is_cancelled in [false, true] {
        check_race(1, move |race| {
            let pool = threadless(2);
            pool.submit(|| {}).unwrap();
            let second = Ring.spawn(&pool, || {});
            race.run(&pool, run_one, move |pool| {
                match is_cancelled {
                    true => assert!(second.cancel()),
                    false => assert!(run_one(pool)),
                }
                pool.try_submit(|| {}).unwrap();
            });
            assert_eq!(fill(&pool), 1);
        });
    }
}

/// The ring's limit rises again, by one and only once.
#[test]
fn a_listed_job_gives_its_room_back_to_the_ring() {
    check_race(2, |race| {
        let pool = threadless(3);
        Listed.spawn(&pool, || {});
        pool.submit(|| {}).unwrap();
        let (_, accepted) = race.run(&pool, run_one, fill);
        assert!(accepted >= 1);
        assert_eq!(accepted + fill(&pool), 2);
    });
}
