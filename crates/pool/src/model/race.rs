//! Models that spend all their schedules on one race between two calls.
//!
//! Loom varies the end of a run first, so a model that explored its own checks and its pool's
//! shutdown would reach the cap on schedules before it got to the race.

use std::sync::Arc;

use loom::thread::{self, JoinHandle};

use super::{STACK, check};
use crate::Pool;

/// Says which side of the race goes first, and so is the one that a single preemption interrupts.
pub(super) struct Race {
    is_swapped: bool,
}

/// Checks `model` with each side first. All but its call of [`Race::run`] has one schedule only.
pub(super) fn check_race(preemptions: usize, model: impl Fn(Race) + Copy + Send + Sync + 'static) {
    for is_swapped in [false, true] {
        check(preemptions, move || {
            loom::stop_exploring();
            model(Race { is_swapped });
        });
    }
}

impl Race {
    /// Calls `a` and `b` on two threads, and returns what they do.
    pub(super) fn run<A: Send + 'static, B: Send + 'static>(
        self,
        pool: &Arc<Pool>,
        a: impl FnOnce(&Pool) -> A + Send + 'static,
        b: impl FnOnce(&Pool) -> B + Send + 'static,
    ) -> (A, B) {
        if self.is_swapped {
            let (b, a) = explore(pool, b, a);
            (a, b)
        } else {
            explore(pool, a, b)
        }
    }
}

fn explore<A, B: Send + 'static>(
    pool: &Arc<Pool>,
    first: impl FnOnce(&Pool) -> A,
    second: impl FnOnce(&Pool) -> B + Send + 'static,
) -> (A, B) {
    let other = spawn(pool, second);
    loom::explore();
    let results = (first(pool), other.join().unwrap());
    loom::skip_branch();
    results
}

/// Calls `f` on another thread, and lets that run until it blocks. For use before the race.
pub(super) fn blocked(pool: &Arc<Pool>, f: impl FnOnce(&Pool) + Send + 'static) -> JoinHandle<()> {
    let other = spawn(pool, f);
    thread::yield_now();
    other
}

/// Calls `f` on another thread, which has room on its stack for a pool's calls.
pub(super) fn spawn<R: Send + 'static>(
    pool: &Arc<Pool>,
    f: impl FnOnce(&Pool) -> R + Send + 'static,
) -> JoinHandle<R> {
    let (pool, roomy) = (Arc::clone(pool), thread::Builder::new().stack_size(STACK));
    roomy.spawn(move || f(&pool)).unwrap()
}
