//! Times recursions that fork in two at every step, and checks their results.

use std::hint::black_box;
use std::thread;
use std::time::{Duration, Instant};

use super::tree::{self, Node};
use super::{WARM_UP, mix, random};
use crate::machine::peak_memory;
use crate::workload::sum_below;
use crate::{Metric, Reading};

/// The wall time of a whole recursion.
pub const WHOLE: Metric = Metric("ms in all");

const NODES: u64 = 1_000_000;
const NUMBERS: u64 = 4_000_000;
const NAP: Duration = Duration::from_millis(100);

/// What a cell measures.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Load {
    /// fib(30) with no cut-off. An item is a join.
    Fib,
    /// The sum of a balanced tree. An item is a node.
    Tree,
    /// The sum of a tree that splits 1:99 at every node.
    Lopsided,
    /// A quicksort. An item is a number.
    Sort,
    /// One join on an idle pool, whose halves each sleep for 100 ms.
    Sleep,
    /// How far the peak of resident memory rises from before the pool starts until fib(30) ends.
    Memory,
}

impl Load {
    /// What [`run`] returns.
    pub fn metrics(self) -> &'static [Metric] {
        match self {
            Self::Fib | Self::Tree | Self::Lopsided | Self::Sort => &[Metric::PER_ITEM, WHOLE],
            Self::Sleep => &[WHOLE],
            Self::Memory => &[Metric::GROWTH],
        }
    }
}

/// One pass.
#[derive(Debug)]
pub enum Job<'a> {
    /// Returns that Fibonacci number.
    Fib(u32),
    /// Returns the sum of the tree's values.
    Sum(&'a Node),
    /// Sorts the numbers, and returns 0.
    Sort(&'a mut [u32]),
    /// Joins two halves that each sleep this long, and returns how many of them ran.
    Sleep(Duration),
}

/// Measures `load` for about `millis`, and at least once. `start` starts a pool, and returns a
/// function that owns the pool and performs jobs on it.
///
/// # Panics
/// If the result of any pass is wrong.
pub fn run<P: Fn(Job<'_>) -> u64>(load: Load, millis: u64, start: impl FnOnce() -> P) -> Reading {
    let least = Duration::from_millis(millis);
    match load {
        Load::Fib => {
            let perform = warm(start());
            repeat(least, fibonacci(31) - 1, || fib(&perform, 30))
        }
        Load::Tree | Load::Lopsided => {
            let root = tree::grow(NODES, if load == Load::Tree { 50 } else { 1 });
            let perform = warm(start());
            let pass = || timed(&perform, Job::Sum(&root), sum_below(NODES));
            repeat(least, NODES, pass)
        }
        Load::Sort => {
            let mut seed = 0;
            let input: Vec<u32> = (0..NUMBERS).map(|_| random(&mut seed)).collect();
            let perform = warm(start());
            repeat(least, NUMBERS, || sort(&perform, &input))
        }
        Load::Sleep => {
            let perform = warm(start());
            // Longer than any contender spins, so that the second half needs a wake-up.
            thread::sleep(Duration::from_millis(30));
            vec![timed(&perform, Job::Sleep(NAP), 2).as_secs_f64() * 1e3]
        }
        Load::Memory => {
            let before = peak_memory();
            let perform = start();
            fib(&perform, 30);
            vec![peak_memory() - before]
        }
    }
}

/// Keeps a new pool busy with small recursions, since a whole pass takes some peers a long time.
fn warm<P: Fn(Job<'_>) -> u64>(perform: P) -> P {
    repeat(WARM_UP, 1, || fib(&perform, 20));
    perform
}

/// Repeats `pass` until the times that it returns add up to `least`, and returns their mean.
fn repeat(least: Duration, items: u64, mut pass: impl FnMut() -> Duration) -> Reading {
    let (mut total, mut passes) = (pass(), 1);
    while total < least {
        total += pass();
        passes += 1;
    }
    let nanos = (total / passes).as_nanos() as f64;
    vec![nanos / items as f64, nanos / 1e6]
}

fn timed(perform: impl Fn(Job<'_>) -> u64, job: Job<'_>, expected: u64) -> Duration {
    let start = Instant::now();
    let result = black_box(perform(black_box(job)));
    let time = start.elapsed();
    assert_eq!(result, expected, "a recursion's result");
    time
}

fn fib(perform: impl Fn(Job<'_>) -> u64, n: u32) -> Duration {
    timed(perform, Job::Fib(n), fibonacci(n))
}

fn fibonacci(n: u32) -> u64 {
    (0..n).fold((0, 1), |(a, b), _| (b, a + b)).0
}

/// Sorts a copy of `input`. The copying and the checks are not timed.
fn sort(perform: impl Fn(Job<'_>) -> u64, input: &[u32]) -> Duration {
    let checksum = |numbers: &[u32]| {
        let hashes = numbers.iter().map(|&number| mix(number.into()));
        hashes.fold(0, u64::wrapping_add)
    };
    let mut numbers = input.to_vec();
    let time = timed(perform, Job::Sort(&mut numbers), 0);
    assert!(numbers.is_sorted(), "the numbers are out of order");
    assert_eq!(checksum(&numbers), checksum(input), "the numbers changed");
    time
}

#[cfg(test)]
mod tests {
    use super::*;

    fn join<A, B>((): (), a: impl FnOnce(()) -> A, b: impl FnOnce(()) -> B) -> (A, B) {
        (a(()), b(()))
    }

    crate::recursions!(());

    fn serial(job: Job<'_>) -> u64 {
        perform((), job)
    }

    #[test]
    fn the_recursions_pass_their_checks() {
        fib(serial, 10);
        timed(serial, Job::Sum(&tree::grow(500, 1)), sum_below(500));
        timed(serial, Job::Sleep(Duration::ZERO), 2);
        let mut seed = 0;
        let input: Vec<u32> = (0..20_000).map(|_| random(&mut seed)).collect();
        sort(serial, &input);
    }

    #[test]
    #[should_panic = "a recursion's result"]
    fn a_wrong_result_fails() {
        fib(|_| 54, 10);
    }

    #[test]
    #[should_panic = "out of order"]
    fn a_sort_that_does_nothing_fails() {
        sort(|_| 0, &[2, 1]);
    }

    #[test]
    #[should_panic = "the numbers changed"]
    fn a_sort_that_loses_a_number_fails() {
        let overwrite = |job: Job<'_>| {
            if let Job::Sort(numbers) = job {
                numbers.fill(1);
            }
            0
        };
        sort(overwrite, &[2, 1]);
    }
}
