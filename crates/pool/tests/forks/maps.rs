//! The forks that give results in order.

use std::cell::Cell;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::common::{Watchdog, quiet_panic};
use crate::steals::{Live, panic_of, paused, pool_of, sized};
use crate::support::Log;

#[test]
fn a_map_keeps_the_order_of_its_items() {
    let _watchdog = Watchdog::new();
    for pool in [1, 3, 9].map(pool_of) {
        for len in [0, 1, 2, 97, 3000] {
            let words = Vec::from_iter((0..len).map(|number| number.to_string()));
            assert_eq!(pool.fork_map(&words, String::as_str), words);
            assert_eq!(pool.fork_map(&words, String::clone), words);
        }
    }
}

/// The first item is the last to be mapped.
#[test]
fn the_maps_keep_the_order_although_the_items_end_in_another() {
    let _watchdog = Watchdog::new();
    let pool = pool_of(2);
    let first_ends_last = || {
        let others = Log::default();
        move |number: usize| {
            if number == 0 {
                others.await_len(9)
            } else {
                others.add(0)
            }
            number
        }
    };
    let (numbers, map) = (Vec::from_iter(0..10), first_ends_last());
    assert_eq!(pool.fork_map(&numbers, |&number| map(number)), numbers);
    assert!(pool.fork_map_iter(0..10, 0, first_ends_last()).eq(0..10));
    let map = first_ends_last();
    let list = |chunk: Range<usize>| Vec::from_iter(chunk.map(&map));
    assert_eq!(
        pool.fork_reduce(0..10, list, |a, b| [a, b].concat()),
        Some(numbers)
    );
}

#[test]
fn zero_sized_results_are_dropped_once() {
    static DROPS: AtomicUsize = AtomicUsize::new(0);
    struct Nothing;
    impl Drop for Nothing {
        fn drop(&mut self) {
            DROPS.fetch_add(1, Relaxed);
        }
    }
    let _watchdog = Watchdog::new();
    let results = pool_of(3).fork_map(&[(); 1000], |()| Nothing);
    assert_eq!((results.len(), DROPS.load(Relaxed)), (1000, 0));
    drop(results);
    assert_eq!(DROPS.load(Relaxed), 1000);
}

#[test]
fn a_map_that_fails_or_panics_drops_its_results_once() {
    let _watchdog = Watchdog::new();
    let (numbers, live) = (Vec::from_iter(0..1000_u32), &Live::default());
    for pool in [pool_of(1), pool_of(3), paused(sized(3))] {
        for bad in [0, 1, 500, 999] {
            let map = |&number: &u32| {
                if number < bad {
                    Ok(live.make())
                } else {
                    Err(number)
                }
            };
            assert_eq!(pool.try_fork_map(&numbers, map).unwrap_err(), bad);
            assert_eq!(live.count(), 0);

            let map = |&number: &u32| {
                if number == bad {
                    quiet_panic(bad)
                } else {
                    live.make()
                }
            };
            assert_eq!(panic_of(|| pool.fork_map(&numbers, map)), bad);
            assert_eq!(live.count(), 0);

            let items = numbers.iter().map(|number| (number, live.make()));
            let results = pool.fork_map_iter(items, 300, |(number, _item)| map(number));
            assert_eq!(panic_of(|| Vec::from_iter(results)), bad);
            assert_eq!(live.count(), 0);
        }
        let results = pool.fork_map(&numbers, |_| live.make());
        assert_eq!((live.count(), drop(results), live.count()), (1000, (), 0));
    }
}

#[test]
fn a_map_drops_the_results_beyond_its_error_too() {
    let _watchdog = Watchdog::new();
    let (pool, others, live) = (pool_of(2), Log::default(), Live::default());
    let outcome = pool.try_fork_map(&Vec::from_iter(0..10), |&number| match number {
        0 => Err((others.await_len(9), live.count()).1),
        _ => Ok((live.make(), others.add(0))),
    });
    assert_eq!((outcome.unwrap_err(), live.count()), (9, 0));
}

#[test]
fn an_iterator_is_taken_a_window_at_a_time_and_only_when_asked() {
    let _watchdog = Watchdog::new();
    let pool = pool_of(2);
    for (window, size) in [(1, 1), (7, 7), (0, 512)] {
        // A cell is not `Sync`, so only the calling thread can be taking the items.
        let (taken, mapped) = (Cell::new(0), AtomicUsize::new(0));
        let endless = (0..).inspect(|_| taken.set(taken.get() + 1));
        let mut results = pool.fork_map_iter(endless, window, |n| {
            mapped.fetch_add(1, Relaxed);
            n
        });
        assert_eq!(taken.get(), 0);
        for number in 0..3 * size {
            assert_eq!(results.next(), Some(number));
            let due = (number / size + 1) * size;
            assert_eq!((taken.get(), mapped.load(Relaxed)), (due, due));
        }
    }
}

#[test]
fn an_iterator_ends_with_its_items_whatever_the_window() {
    let _watchdog = Watchdog::new();
    let pool = pool_of(3);
    for window in [0, 1, 5, usize::MAX] {
        for len in [0, 4, 5, 6, 10] {
            // It would go on after its first `None`.
            let mut next = 0;
            let items = std::iter::from_fn(|| {
                Some(next).filter(|&n| {
                    next += 1;
                    n != len
                })
            });
            let mut results = pool.fork_map_iter(items, window, |n| n);
            assert!(results.by_ref().eq(0..len) && results.next().is_none());
        }
    }
}

#[test]
fn an_iterator_that_is_dropped_early_drops_its_window() {
    let _watchdog = Watchdog::new();
    let (pool, live) = (pool_of(2), Live::default());
    let mut results = pool.fork_map_iter(std::iter::repeat_with(|| live.make()), 10, |item| item);
    drop(results.next());
    assert_eq!((live.count(), drop(results), live.count()), (9, (), 0));
}

#[test]
fn a_reduction_goes_from_left_to_right_over_the_same_chunks_each_time() {
    let _watchdog = Watchdog::new();
    let (running, serial) = (pool_of(3), paused(sized(3)));
    for range in [0..1, 3..1000, usize::MAX - 1000..usize::MAX, 0..usize::MAX] {
        let chunks = [&running, &serial].map(|pool| {
            pool.fork_reduce(
                range.clone(),
                |chunk| vec![chunk],
                |mut left, right| {
                    assert!(right.len() == 1 && left.last().unwrap().end == right[0].start);
                    left.extend(right);
                    left
                },
            )
        });
        assert_eq!(chunks[0], chunks[1]);
        let chunks = chunks[0].as_ref().unwrap();
        assert_eq!(chunks[0].start..chunks.last().unwrap().end, range);
    }
}

#[test]
fn a_reduction_of_nothing_is_none() {
    for (start, end) in [(0, 0), (9, 3)] {
        assert_eq!(
            pool_of(2).fork_reduce(start..end, |_| 1, |a, b| a + b),
            None
        );
    }
}

#[test]
fn a_reduction_that_fails_gives_the_first_error_and_drops_the_rest() {
    let _watchdog = Watchdog::new();
    let (pool, live) = (pool_of(3), Live::default());
    let map = |mut chunk: Range<usize>| chunk.find(|&n| n >= 500).map_or(Ok(live.make()), Err);
    assert_eq!(
        pool.try_fork_reduce(0..1000, map, |a, _| a).unwrap_err(),
        500
    );
    let combine = |_, _| quiet_panic(1_u32);
    assert_eq!(
        panic_of(|| pool.fork_reduce(0..1000, |_| live.make(), combine)),
        1
    );
    assert_eq!(live.count(), 0);
}
