//! What counts towards the limit of `target_wait`, and whom it applies to.

use std::convert::Infallible;
use std::sync::{Arc, Barrier, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use weir_pool::{Builder, Overflow, Pool, Priority};

use crate::common::{BRIEFLY, LONG, watched_for};

const AGES: Duration = Duration::from_secs(3600);

fn steered(workers: usize, target: Duration) -> Builder {
    let builder = Pool::builder().workers(workers).overflow(Overflow::Fail);
    builder.target_wait(target)
}

/// Returns how many tasks the pool accepted.
fn fill(pool: &Pool, priority: Priority) -> usize {
    let options = pool.task().priority(priority).unwrap();
    std::iter::from_fn(|| options.submit(|| {}).ok()).count()
}

#[test]
fn a_first_burst_is_taken_up_to_the_initial_limit_or_the_capacity() {
    for (capacity, accepted) in [(1000, 40), (30, 30)] {
        let builder = steered(2, BRIEFLY).capacity(capacity).priorities(true);
        let pool = builder.initial_limit(40).build().unwrap();
        pool.pause().unwrap();
        for priority in [Priority::High, Priority::Normal, Priority::Low] {
            assert_eq!(fill(&pool, priority), accepted, "{priority:?}");
        }
    }
}

#[test]
fn slow_tasks_bring_the_initial_limit_down() {
    let pool = steered(1, 5 * BRIEFLY).initial_limit(500).build().unwrap();
    pool.pause().unwrap();
    (0..50).for_each(|_| pool.submit(|| thread::sleep(BRIEFLY)).unwrap());
    pool.resume().unwrap();
    pool.wait_timeout(LONG).unwrap();
    assert!(pool.stats().limit.unwrap() <= 10, "{:?}", pool.stats());
}

#[test]
fn a_burst_that_meets_the_target_is_taken_after_a_trickle() {
    let pool = steered(2, AGES).build().unwrap();
    for _ in 0..12 {
        pool.submit(|| thread::sleep(BRIEFLY)).unwrap();
        pool.wait_timeout(LONG).unwrap();
        thread::sleep(BRIEFLY);
    }
    (0..100).for_each(|_| pool.submit(|| {}).unwrap());
}

#[test]
fn a_limited_groups_backlog_refuses_nobody_else_and_its_waits_are_reported() {
    for is_fair in [false, true] {
        watched_for(LONG, move || {
            let builder = steered(2, AGES).fair(is_fair).initial_limit(8);
            let pool = builder.build().unwrap();
            let [slow, other] =
                [(); 2].map(|()| pool.group().limit(1).build::<Infallible>().unwrap());
            let ((release, released), (started, start)) = (mpsc::channel::<()>(), mpsc::channel());
            let hold = move || {
                started.send(()).unwrap();
                released.recv().unwrap_err();
                Ok(())
            };
            slow.submit(hold).unwrap();
            start.recv().unwrap();
            let backlog = std::iter::from_fn(|| slow.submit(|| Ok(())).ok()).count();
            assert_eq!(backlog, 8);

            pool.spawn(|| {}).unwrap().wait().unwrap();
            other.submit(|| Ok(())).unwrap();
            other.wait().unwrap();
            let held = 10 * BRIEFLY;
            thread::sleep(held);
            drop(release);
            pool.shutdown().unwrap();
            let wait = pool.stats().wait;
            assert!(
                wait.total >= 8 * held && wait.p50 >= held * 9 / 10,
                "{wait:?}"
            );
        });
    }
}

/// The tasks that run take 2 ms or more, so at most 20 of them fit in the target.
#[test]
fn tasks_that_are_cancelled_or_expire_are_no_service() {
    for (is_fair, is_cancelled) in [(false, false), (false, true), (true, false), (true, true)] {
        let builder = steered(1, 20 * BRIEFLY).fair(is_fair).initial_limit(500);
        let pool = builder.build().unwrap();
        let options = pool.task().key(is_fair.into());
        if is_fair {
            pool.set_key_name(1, Some("one")).unwrap();
        }
        pool.pause().unwrap();
        for _ in 0..40 {
            options.submit(|| thread::sleep(BRIEFLY)).unwrap();
            for _ in 0..9 {
                match is_cancelled {
                    true => assert!(options.spawn(|| {}).unwrap().cancel()),
                    false => (options.clone().deadline(Instant::now()).submit(|| {})).unwrap(),
                }
            }
        }
        pool.resume().unwrap();
        pool.wait_timeout(LONG).unwrap();
        let stats = pool.key_stats(1).unwrap_or(pool.stats());
        assert!(
            stats.dropped == 360 && stats.limit.unwrap() <= 30,
            "{stats:?}"
        );
    }
}

#[test]
fn idle_workers_take_a_burst_however_short_the_target() {
    for is_fair in [false, true] {
        watched_for(LONG, move || {
            let pool = steered(8, Duration::from_micros(1))
                .fair(is_fair)
                .build()
                .unwrap();
            let (options, all) = (pool.task().key(is_fair.into()), Arc::new(Barrier::new(8)));
            for all in vec![all; 8] {
                options.submit(move || _ = all.wait()).unwrap();
            }
        });
    }
}
