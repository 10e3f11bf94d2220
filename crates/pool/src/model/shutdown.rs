//! Whatever races with a shutdown is refused, or is settled by the time the shutdown returns.

use super::{Count, asleep, beside, check, settled, sized, start};
use crate::{Builder, Error, Overflow, Pool};

type Shutdown = fn(&Pool) -> Result<(), Error>;

/// Submits `tasks` while another thread shuts down. Returns the count of those dropped.
pub(super) fn against_submits(builder: Builder, tasks: usize, shut_down: Shutdown) -> Count {
    let (ran, dropped) = (Count::default(), Count::default());
    let handled = dropped.clone();
    let pool = start(builder.on_drop(move |_, _| handled.task()()));
    // This way round, one preemption puts the whole shutdown inside a submit.
    let counts = [ran.clone(), dropped.clone()];
    let other = beside(&pool, move |pool| {
        shut_down(pool).unwrap();
        counts.iter().map(Count::get).sum::<u64>()
    });
    let accepted = (0..tasks).flat_map(|_| pool.submit(ran.task())).count() as u64;
    let fates = other.join().unwrap();
    assert_eq!((fates, settled(&pool)), (accepted, accepted));
    dropped
}

/// The close suspends the ring, and a submitter that comes to the lock finds the new phase.
#[test]
fn a_drain_against_a_submit() {
    check(2, || {
        assert_eq!(against_submits(sized(1, 1), 1, Pool::shutdown).get(), 0);
    });
}

/// A task that gets in before the close is run or dropped, even if it is still being written.
#[test]
fn an_immediate_shutdown_against_a_submit() {
    check(2, || {
        _ = against_submits(sized(1, 1), 1, Pool::shutdown_now)
    });
}

/// The close also reaches a submitter that has found the pool full.
#[test]
fn a_drain_against_each_policy() {
    use Overflow::{Block, CallerRuns, DropNewest, DropOldest};
    for overflow in [Block, CallerRuns, DropOldest, DropNewest] {
        check(1, move || {
            against_submits(sized(1, 1).overflow(overflow), 2, Pool::shutdown);
        });
    }
}

/// A running task may still submit, and the workers stay for what it adds.
#[test]
fn a_drain_runs_a_tasks_child() {
    check(1, || {
        let (pool, ran) = (asleep(sized(2, 1)), Count::default());
        let (same, child) = (pool.submitter(), ran.task());
        pool.submit(move || same.submit(child).unwrap()).unwrap();
        pool.shutdown().unwrap();
        assert_eq!((ran.get(), settled(&pool)), (1, 2));
    });
}

/// Neither call returns before the workers have gone, whichever of them joins the threads.
#[test]
fn two_shutdowns_against_a_tasks_child() {
    check(1, || {
        let (pool, accepted) = (asleep(sized(1, 1)), Count::default());
        let (same, count) = (pool.submitter(), accepted.task());
        let parent = move || _ = same.submit(|| {}).map(|()| count());
        pool.submit(parent).unwrap();
        let other = beside(&pool, |pool| pool.shutdown_now().map(|()| settled(pool)));
        pool.shutdown().unwrap();
        assert_eq!(settled(&pool), 1 + accepted.get());
        assert_eq!(other.join().unwrap().unwrap(), 1 + accepted.get());
    });
}
