//! The parallel for.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Mutex;

use weir_pool::{Error, Overflow, Submitter, is_cancelled};

use crate::support::*;

fn chunks(pool: &Submitter, range: Range<usize>, chunk: usize) -> Vec<Range<usize>> {
    let seen = Mutex::new(Vec::new());
    let note = |chunk| seen.lock().unwrap().push(chunk);
    pool.parallel_for(range, chunk, note).unwrap();
    let mut seen = seen.into_inner().unwrap();
    seen.sort_by_key(|chunk| chunk.start);
    seen
}

#[test]
fn chunks_cover_the_range_once() {
    const MAX: usize = usize::MAX;
    under_each_policy(|policy| {
        let pool = pool(3, 1, policy);
        assert_eq!(chunks(&pool, 5..15, 4), [5..9, 9..13, 13..15]);
        assert_eq!(chunks(&pool, 3..3, 0), []);
        assert_eq!(chunks(&pool, Range { start: 9, end: 3 }, 1), []);
        assert_eq!(chunks(&pool, 0..MAX, MAX - 1), [0..MAX - 1, MAX - 1..MAX]);
        for len in [1, 2, 97, 10_000] {
            let indices = chunks(&pool, 0..len, 0).into_iter().flatten();
            assert!(indices.eq(0..len));
        }
    });
}

#[test]
fn every_worker_takes_part() {
    watched(|| {
        let (pool, met) = (pool(4, 1, Overflow::Block), Log::default());
        pool.parallel_for(0..4, 0, |_| met.meet(4)).unwrap();
        assert_eq!(met.read().len(), 4);
    });
}

#[test]
fn loops_nest() {
    under_each_policy(|policy| {
        for workers in [1, 3] {
            let (pool, cells) = (pool(workers, 1, policy), Log::default());
            let row = |row: Range<usize>| {
                let cell = |column: Range<usize>| cells.add((row.start * 20 + column.start) as u32);
                pool.parallel_for(0..20, 1, cell).unwrap();
            };
            pool.parallel_for(0..20, 1, row).unwrap();
            assert_eq!(cells.sorted(), Vec::from_iter(0..400));
        }
    });
}

#[test]
fn a_panic_stops_the_loop_and_is_resumed() {
    watched(|| {
        let (pool, met) = (pool(2, 1, Overflow::Block), Log::default());
        let body = |chunk: Range<usize>| {
            met.meet(2);
            if chunk.start == 0 {
                resume_unwind(Box::new(3_u32));
            }
            eventually(is_cancelled);
        };
        let outcome = catch_unwind(AssertUnwindSafe(|| pool.parallel_for(0..100, 1, body)));
        assert_eq!(outcome.unwrap_err().downcast_ref(), Some(&3_u32));
        assert_eq!(met.read().len(), 2);
    });
}

#[test]
fn other_tasks_get_their_turn_during_a_loop() {
    watched(|| {
        let (pool, ran) = (pool(1, 1, Overflow::Block), Log::default());
        let outside = group(&pool);
        let body = |chunk: Range<usize>| match chunk.start {
            0 => outside.submit(ran.job(1)).unwrap(),
            1 => ran.add(2),
            _ => {}
        };
        pool.parallel_for(0..1000, 1, body).unwrap();
        assert_eq!(ran.read(), [1, 2]);
    });
}

#[test]
fn a_scope_gets_its_turn_during_a_loop() {
    watched(|| {
        let (pool, ran) = (pool(1, 1, Overflow::Block), Log::default());
        let outcome = pool.scope(|scope| {
            let body = |chunk: Range<usize>| match chunk.start {
                0 => scope.spawn(|| ran.add(1)),
                _ => ran.add(2),
            };
            pool.parallel_for(0..2, 1, body).unwrap();
        });
        outcome.unwrap();
        assert_eq!(ran.read(), [1, 2]);
    });
}

#[test]
fn a_drain_finishes_a_loop_and_an_immediate_shutdown_ends_it() {
    watched(|| {
        for now in [false, true] {
            let (pool, steps) = (pool(1, 1, Overflow::Block), Log::default());
            std::thread::scope(|threads| {
                let running = threads.spawn(|| pool.parallel_for(0..10, 1, |_| steps.meet(2)));
                steps.await_len(1);
                let stopped = match now {
                    true => pool.shutdown_now_timeout(BRIEFLY),
                    false => pool.shutdown_timeout(BRIEFLY),
                };
                assert!(matches!(stopped, Err(Error::Timeout)));
                steps.add(0);
                let cut_short = matches!(running.join().unwrap(), Err(Error::Closed));
                assert_eq!(
                    (cut_short, steps.read().len()),
                    (now, if now { 2 } else { 11 })
                );
            });
            let late = pool.parallel_for(0..1, 0, |_| panic!("it was refused"));
            assert!(matches!(late, Err(Error::Closed)));
        }
    });
}

#[test]
fn a_loop_in_a_task_queues_nothing_per_chunk_while_another_task_waits() {
    let pool = pool(1, 4, Overflow::Block);
    let (own, (done, finished)) = (pool.submitter(), std::sync::mpsc::channel());
    let task = move || {
        own.submit(|| ()).unwrap();
        own.parallel_for(0..1000, 1, |_| ()).unwrap();
        done.send(own.stats().accepted).unwrap();
    };
    pool.submit(task).unwrap();
    // The task, the one that it queued, and the loop's one job.
    assert_eq!(finished.recv_timeout(LONG), Ok(3));
}
