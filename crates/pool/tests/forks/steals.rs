//! Ways to decide which thread runs a part of a fork, and values that count their drops.
//!
//! A program's halves may not wait for each other. These do, where the test knows that a thread is free.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicIsize, Ordering::Relaxed};
use std::thread::{self, ThreadId};

use weir_pool::{Builder, Pool, Submitter};

use crate::support::Log;

pub fn sized(workers: usize) -> Builder {
    Pool::builder().workers(workers)
}

pub fn pool_of(workers: usize) -> Pool {
    sized(workers).build().unwrap()
}

/// A pool whose forks are offered as usual, and never stolen.
pub fn paused(builder: Builder) -> Pool {
    let pool = builder.build().unwrap();
    pool.pause().unwrap();
    pool
}

pub fn this_thread() -> ThreadId {
    thread::current().id()
}

/// A `join` that calls `a` once another thread has taken `b`.
pub fn join_stolen<A: Send, B: Send>(
    pool: &Submitter,
    a: impl FnOnce() -> A + Send,
    b: impl FnOnce() -> B + Send,
) -> (A, B) {
    let both = Log::default();
    pool.join(
        || {
            both.meet(2);
            a()
        },
        || {
            both.meet(2);
            b()
        },
    )
}

/// Calls `half` on the thread that steals it.
pub fn stolen<R: Send>(pool: &Submitter, half: impl FnOnce() -> R + Send) -> R {
    join_stolen(pool, || (), half).1
}

/// Has the only worker fork `half`, which the calling thread then steals as it waits.
pub fn stolen_back<R: Send>(pool: &Submitter, half: impl FnOnce() -> R + Send) -> R {
    let caller = this_thread();
    let checked = || {
        assert_eq!(this_thread(), caller);
        half()
    };
    stolen(pool, || stolen(pool, checked))
}

/// Forks two levels deep, and returns once all four leaves have run at the same time.
pub fn four_leaves_meet(pool: &Submitter) {
    let all = Log::default();
    let pair = || pool.join(|| all.meet(4), || all.meet(4));
    pool.join(pair, pair);
}

/// Runs a loop that ends only if so many threads are in it at the same time.
pub fn chunks_meet(pool: &Submitter, threads: usize) {
    let all = Log::default();
    pool.fork_for(0..threads, 1, |_| all.meet(threads));
}

pub fn fib(pool: &Submitter, n: u32) -> u64 {
    if n < 2 {
        return n.into();
    }
    let (a, b) = pool.join(|| fib(pool, n - 1), || fib(pool, n - 2));
    a + b
}

/// Makes a fork of each kind, and checks the results.
pub fn fork_in_every_way(pool: &Submitter) {
    assert_eq!(fib(pool, 12), 144);
    let mut numbers = [0; 100];
    pool.fork_chunks(&mut numbers, 1, |index, chunk| chunk[0] += index);
    assert!(numbers.into_iter().eq(0..100));
    assert!(pool.fork_map(&numbers, |n| n + 1).into_iter().eq(1..101));
    assert!(pool.fork_map_iter(0..100, 30, |n| n + 1).eq(1..101));
    let sum = pool.fork_reduce(0..100, Iterator::sum::<usize>, |a, b| a + b);
    assert_eq!(sum, Some(4950));
}

/// The number that `call` panics with.
#[track_caller]
pub fn panic_of<R>(call: impl FnOnce() -> R) -> u32 {
    let outcome = catch_unwind(AssertUnwindSafe(call));
    number_in(outcome.err().expect("it did not panic"))
}

fn number_in(payload: Box<dyn Any + Send>) -> u32 {
    *payload.downcast().expect("it is another panic")
}

/// Has the panic handler add the numbers that it gets to `handled`.
pub fn reporting_to(handled: &Log, builder: Builder) -> Builder {
    let handled = handled.clone();
    builder.on_panic(move |payload| handled.add(number_in(payload)))
}

/// Counts the values that it has made and that are not dropped yet. A second drop takes it below that.
#[derive(Debug, Default)]
pub struct Live(AtomicIsize);

#[derive(Debug)]
pub struct Counted<'a>(&'a Live);

impl Live {
    pub fn make(&self) -> Counted<'_> {
        self.0.fetch_add(1, Relaxed);
        Counted(self)
    }

    pub fn count(&self) -> isize {
        self.0.load(Relaxed)
    }
}

impl Drop for Counted<'_> {
    fn drop(&mut self) {
        self.0.0.fetch_sub(1, Relaxed);
    }
}
