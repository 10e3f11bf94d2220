//! A panic leaves a fork only when all its parts have ended, and nothing is leaked or dropped twice.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::common::{Watchdog, quiet_panic};
use crate::steals::{
    Live, fork_in_every_way, join_stolen, panic_of, paused, pool_of, reporting_to, sized, stolen,
    stolen_back,
};
use crate::support::Log;

#[test]
fn both_halves_run_and_the_first_panic_reaches_the_caller() {
    let _watchdog = Watchdog::new();
    for is_stolen in [false, true] {
        for panics in [[true, false], [false, true], [true, true]] {
            println!("stolen: {is_stolen}, panics: {panics:?}");
            let (handled, ran, live) = (Log::default(), &Log::default(), &Live::default());
            let builder = reporting_to(&handled, sized(1));
            let pool = if is_stolen {
                builder.build().unwrap()
            } else {
                paused(builder)
            };
            let [a, b] = [0, 1].map(|number| {
                let capture = live.make();
                move || {
                    let _capture = capture;
                    ran.add(number);
                    if panics[number as usize] {
                        quiet_panic(number)
                    } else {
                        live.make()
                    }
                }
            });
            let caught = panic_of(|| {
                if is_stolen {
                    join_stolen(&pool, a, b)
                } else {
                    pool.join(a, b)
                }
            });
            assert_eq!(caught, u32::from(!panics[0]));
            assert_eq!((ran.sorted(), live.count()), (vec![0, 1], 0));
            assert_eq!(
                handled.read(),
                Vec::from_iter((panics == [true; 2]).then_some(1))
            );
            assert_eq!(pool.stats().failed, 0);
            pool.resume().unwrap();
            stolen(&pool, || fork_in_every_way(&pool));
        }
    }
}

/// The second half cannot end unless the caller, whose own half has panicked, is waiting and helping.
#[test]
fn a_panic_waits_for_the_stolen_half() {
    let _watchdog = Watchdog::new();
    let (pool, mut written) = (pool_of(1), false);
    let b = || stolen(&pool, || written = true);
    assert_eq!(panic_of(|| join_stolen(&pool, || quiet_panic(1_u32), b)), 1);
    assert!(written);
}

#[test]
fn a_panic_passes_up_through_each_thief() {
    let _watchdog = Watchdog::new();
    let pool = pool_of(1);
    assert_eq!(panic_of(|| stolen_back(&pool, || quiet_panic(1_u32))), 1);
    stolen_back(&pool, || fork_in_every_way(&pool));
}

#[test]
fn a_panic_that_is_caught_inside_a_half_leaves_the_outer_forks_intact() {
    let _watchdog = Watchdog::new();
    for pool in [paused(sized(1)), paused(sized(4)), pool_of(2)] {
        let inner = || {
            pool.join(
                || pool.join(|| quiet_panic(1_u32), || ()),
                || quiet_panic(2_u32),
            )
        };
        let a = || (panic_of(inner), fork_in_every_way(&pool)).0;
        assert_eq!(pool.join(a, || 3), (1, 3));
    }
}

#[test]
fn a_stolen_halfs_panic_fails_the_task_that_forked() {
    let _watchdog = Watchdog::new();
    let handled = Log::default();
    let pool = reporting_to(&handled, sized(2)).build().unwrap();
    let inside = pool.submitter();
    (pool.submit(move || stolen(&inside, || quiet_panic(1_u32)))).unwrap();
    pool.wait().unwrap();
    assert_eq!((pool.stats().failed, handled.read()), (1, vec![1]));
}

#[test]
fn a_loop_starts_no_chunk_after_a_panic() {
    let _watchdog = Watchdog::new();
    for pool in [pool_of(1), paused(sized(3))] {
        let ran = Log::default();
        let body = |chunk: std::ops::Range<usize>| match chunk.start {
            2 => quiet_panic(2_u32),
            number => ran.add(number as u32),
        };
        assert_eq!(panic_of(|| pool.fork_for(0..100, 1, body)), 2);
        assert_eq!(ran.read(), [0, 1]);
    }
}

/// The loop has no end, so the threads that do not panic must be stopped.
#[test]
fn a_panic_on_a_worker_stops_the_other_threads() {
    let _watchdog = Watchdog::new();
    let pool = pool_of(3);
    let on_workers = AtomicUsize::new(0);
    let body = |_| {
        if weir_pool::worker_index().is_some() && on_workers.fetch_add(1, Relaxed) == 0 {
            quiet_panic(1_u32);
        }
    };
    assert_eq!(panic_of(|| pool.fork_for(0..usize::MAX, 1, body)), 1);
}

#[test]
fn a_loops_further_panics_go_to_the_handler() {
    let _watchdog = Watchdog::new();
    let (seen, all) = (Log::default(), Log::default());
    let pool = reporting_to(&seen, sized(3)).build().unwrap();
    let body = |chunk: std::ops::Range<usize>| {
        all.meet(3);
        quiet_panic(chunk.start as u32)
    };
    seen.add(panic_of(|| pool.fork_for(0..3, 1, body)));
    assert_eq!(seen.sorted(), [0, 1, 2]);
}

#[test]
fn a_panic_wins_over_an_error_which_is_dropped() {
    let _watchdog = Watchdog::new();
    let (pool, both, live) = (pool_of(2), Log::default(), Live::default());
    let body = |chunk: std::ops::Range<usize>| match (both.meet(2), chunk.start).1 {
        0 => Err(live.make()),
        _ => quiet_panic(1_u32),
    };
    assert_eq!(panic_of(|| pool.try_fork_for(0..2, 1, body)), 1);
    assert_eq!(live.count(), 0);
}
