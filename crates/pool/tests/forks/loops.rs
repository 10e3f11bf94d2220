//! How a loop is cut into chunks, who runs them, and where it stops.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;

use weir_pool::{Submitter, worker_index};

use crate::common::{Watchdog, eventually};
use crate::steals::{Live, chunks_meet, paused, pool_of, sized, this_thread};
use crate::support::{Busy, Log, on_worker};

/// The chunks that the body was called with, in order.
fn chunks_of(pool: &Submitter, range: Range<usize>, chunk: usize) -> Vec<Range<usize>> {
    let chunks = Mutex::new(Vec::new());
    pool.fork_for(range, chunk, |chunk| chunks.lock().unwrap().push(chunk));
    let mut chunks = chunks.into_inner().unwrap();
    chunks.sort_by_key(|chunk| chunk.start);
    chunks
}

#[track_caller]
fn assert_covered(pool: &Submitter, range: Range<usize>, size: usize) {
    let (chunks, mut next) = (chunks_of(pool, range.clone(), size), range.start);
    for chunk in &chunks {
        let is_full = size == 0 || chunk.len() == size.min(range.end - next);
        let is_right = chunk.start == next && !chunk.is_empty() && is_full;
        assert!(is_right, "{range:?} by {size} gave {chunks:?}");
        next = chunk.end;
    }
    assert_eq!(next, range.end, "{range:?} by {size}");
}

#[test]
fn every_index_is_in_exactly_one_chunk() {
    let _watchdog = Watchdog::new();
    for pool in [1, 2, 3, 8, 13]
        .map(pool_of)
        .into_iter()
        .chain([paused(sized(5))])
    {
        for len in (0..20).chain([63, 64, 65, 1000]) {
            for size in [0, 1, 2, 7, 64, usize::MAX] {
                assert_covered(&pool, 5..5 + len, size);
            }
        }
    }
}

#[test]
fn a_range_may_end_at_the_greatest_index() {
    let _watchdog = Watchdog::new();
    const MAX: usize = usize::MAX;
    for pool in [1, 3, 9].map(pool_of) {
        for size in [0, 1, 7, MAX] {
            assert_covered(&pool, MAX - 100..MAX, size);
        }
        for size in [0, MAX / 5, MAX / 2 + 1, MAX - 1, MAX] {
            assert_covered(&pool, 0..MAX, size);
        }
    }
}

#[test]
fn an_empty_or_reversed_range_calls_nothing() {
    let pool = pool_of(2);
    for (start, end) in [(0, 0), (usize::MAX, usize::MAX), (9, 3), (usize::MAX, 0)] {
        assert_eq!(
            [0, 1].map(|size| chunks_of(&pool, start..end, size).len()),
            [0; 2]
        );
    }
}

#[test]
fn the_chunks_of_a_slice_are_lent_once_with_their_starts() {
    let _watchdog = Watchdog::new();
    let pool = pool_of(3);
    for (len, size) in [(0, 0), (1, 0), (1000, 0), (1000, 7), (10, usize::MAX)] {
        let mut numbers = vec![1; len];
        pool.fork_chunks(&mut numbers, size, |start, chunk| {
            (start..)
                .zip(chunk)
                .for_each(|(index, number)| *number += index);
        });
        assert!(numbers.into_iter().eq(1..=len));
    }
}

#[test]
fn a_slice_of_zero_sized_items_may_have_any_length() {
    let _watchdog = Watchdog::new();
    let total = AtomicUsize::new(0);
    let count = |_, chunk: &mut [()]| _ = total.fetch_add(chunk.len(), Relaxed);
    pool_of(3).fork_chunks(&mut [(); usize::MAX], 0, count);
    assert_eq!(total.into_inner(), usize::MAX);
}

#[test]
fn loops_nest() {
    let _watchdog = Watchdog::new();
    let (pool, mut cube) = (pool_of(3), [[[0; 12]; 12]; 12]);
    pool.fork_chunks(&mut cube, 1, |_, planes| {
        pool.fork_chunks(&mut planes[0], 1, |_, rows| {
            pool.fork_chunks(&mut rows[0], 1, |_, cells| cells[0] += 1);
        });
    });
    assert_eq!(cube, [[[1; 12]; 12]; 12]);
}

#[test]
fn a_loop_has_as_many_threads_as_the_pool_has_workers() {
    let _watchdog = Watchdog::new();
    for workers in [1, 2, 3, 8, 9, 20] {
        let pool = pool_of(workers);
        chunks_meet(&pool, workers);
        on_worker(&pool, move |pool| chunks_meet(pool, workers));
    }
}

#[test]
fn the_caller_takes_the_place_of_one_worker() {
    let _watchdog = Watchdog::new();
    for workers in [1, 2, 4] {
        let (pool, all, threads) = (pool_of(workers), Log::default(), Mutex::new(HashSet::new()));
        // A thread leaves only when no chunk is left, so all that are seen were in the loop together.
        pool.fork_for(0..200, 1, |_| {
            if threads.lock().unwrap().insert(this_thread()) {
                all.meet(workers);
            }
            thread::yield_now();
        });
        let threads = threads.into_inner().unwrap();
        assert!(threads.len() == workers && threads.contains(&this_thread()));
    }
}

/// One chunk lasts until all the others have run, those dealt to its own thread too.
#[test]
fn uneven_work_is_shared_out() {
    let _watchdog = Watchdog::new();
    for workers in [2, 3, 10] {
        let pool = pool_of(workers);
        for slow in [0, 1, 50, 99] {
            let others = Log::default();
            pool.fork_for(0..100, 1, |chunk| match chunk.start == slow {
                true => others.await_len(99),
                false => others.add(0),
            });
        }
    }
}

/// The caller stays in its first chunk, and one worker is busy, so the other has to do all the rest.
#[test]
fn a_worker_leaves_a_loop_for_a_task_and_comes_back() {
    let _watchdog = Watchdog::new();
    let (pool, order) = (pool_of(2), Log::default());
    let (_busy, has_begun) = (Busy::worker(&pool), Log::default());
    pool.fork_for(0..11, 1, |_| {
        if worker_index().is_none() {
            has_begun.add(0);
            return order.await_len(20);
        }
        has_begun.await_len(1);
        order.add(0);
        let job = order.job(1);
        pool.submit(move || job().unwrap()).unwrap();
    });
    assert_eq!(order.read(), [0, 1].repeat(10));
}

#[test]
fn a_task_starts_during_an_endless_loop_that_has_every_worker() {
    let _watchdog = Watchdog::new();
    let (pool, threads, ran) = (pool_of(3), Log::default(), Log::default());
    let (inside, seen, stop) = (pool.submitter(), threads.clone(), ran.clone());
    let endless = pool.spawn(move || {
        inside.try_fork_for(0..usize::MAX, 1, |_| {
            let index = worker_index().unwrap() as u32;
            if !seen.read().contains(&index) {
                seen.add(index);
            }
            thread::yield_now();
            stop.read().is_empty().then_some(()).ok_or(())
        })
    });
    eventually(|| threads.read().len() == 3);
    pool.spawn(ran.job(0)).unwrap().wait().unwrap().unwrap();
    assert_eq!(endless.unwrap().wait().unwrap(), Err(()));
}

/// The lowest chunk that fails is the last to do so.
#[test]
fn the_lowest_error_is_returned_and_all_chunks_below_it_have_run() {
    let _watchdog = Watchdog::new();
    for workers in [2, 4, 10] {
        let (pool, ran, failed, live) = (
            pool_of(workers),
            Log::default(),
            Log::default(),
            Live::default(),
        );
        let outcome = pool.try_fork_for(0..100, 1, |chunk| match chunk.start {
            0 => {
                failed.await_len(1);
                Ok(())
            }
            number @ 1..7 => {
                ran.add(number as u32);
                Ok(())
            }
            number => Err((number, live.make(), failed.add(0))),
        });
        assert_eq!((outcome.as_ref().unwrap_err().0, live.count()), (7, 1));
        assert_eq!(ran.sorted(), [1, 2, 3, 4, 5, 6]);
    }
}

#[test]
fn a_higher_error_that_comes_later_is_dropped() {
    struct Error<'a>(usize, &'a Log);
    impl Drop for Error<'_> {
        fn drop(&mut self) {
            self.1.add(self.0 as u32);
        }
    }
    let _watchdog = Watchdog::new();
    let (pool, all, dropped) = (pool_of(3), Log::default(), Log::default());
    // Of the two lower errors one is dropped, after which the lowest is known to have been kept.
    let outcome = pool.try_fork_for(0..3, 1, |chunk| {
        all.meet(3);
        dropped.await_len(usize::from(chunk.start == 2));
        Err(Error(chunk.start, &dropped))
    });
    assert_eq!(dropped.read(), [1, 2]);
    assert!(matches!(outcome, Err(Error(0, _))));
}

#[test]
fn no_chunk_above_an_error_starts_after_it() {
    let _watchdog = Watchdog::new();
    for pool in [pool_of(1), paused(sized(4))] {
        let mut numbers = [0; 10];
        let outcome = pool.try_fork_chunks(&mut numbers, 2, |start, chunk| {
            chunk.fill(1);
            if start == 4 { Err(start) } else { Ok(()) }
        });
        assert_eq!((outcome, numbers), (Err(4), [1, 1, 1, 1, 1, 1, 0, 0, 0, 0]));
    }
    let fail_first = |chunk: Range<usize>| if chunk.start == 0 { Err(()) } else { Ok(()) };
    assert_eq!(
        pool_of(4).try_fork_for(0..usize::MAX, 1, fail_first),
        Err(())
    );
}

/// Chunks that the pool has sized may be merged, but not once they have turned out to be slow.
#[test]
fn a_slow_first_chunk_keeps_the_pools_own_chunks_small() {
    let _watchdog = Watchdog::new();
    let (pool, sizes) = (paused(sized(2)), Log::default());
    pool.fork_for(0..6400, 0, |chunk| {
        if chunk.start == 0 {
            thread::sleep(std::time::Duration::from_millis(1));
        }
        sizes.add(chunk.len() as u32);
    });
    assert_eq!(sizes.read(), [100; 64]);
}
