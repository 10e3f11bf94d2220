//! The random choices that the scenarios share.

use std::pin::pin;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use crate::book::Records;

/// The most items in a round.
pub const MOST_ITEMS: usize = 1 << 20;

/// A capacity from which threads seldom sleep, so that a round can afford [`MOST_ITEMS`].
pub const ROOMY: usize = 1000;

/// A seeded source of choices.
#[derive(Debug)]
pub struct Dice(fastrand::Rng);

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self(fastrand::Rng::with_seed(seed))
    }

    /// Dice for another thread.
    pub fn fork(&mut self) -> Self {
        Self(self.0.fork())
    }

    pub fn below(&mut self, bound: usize) -> usize {
        self.0.usize(..bound)
    }

    pub fn up_to(&mut self, most: usize) -> usize {
        self.0.usize(1..=most)
    }

    pub fn one_in(&mut self, chances: usize) -> bool {
        self.below(chances) == 0
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    /// From 1 to `most`, with every order of magnitude as likely as any other.
    pub fn size(&mut self, most: usize) -> usize {
        let bound = most >> self.0.u32(..=most.ilog2());
        self.up_to(bound)
    }

    /// A time short enough to run out just as something else happens.
    pub fn moment(&mut self) -> Duration {
        Duration::from_micros(self.size(300) as u64)
    }

    /// Cuts `records` into runs of up to `longest`.
    pub fn runs(
        &mut self,
        mut records: Records,
        longest: usize,
    ) -> impl Iterator<Item = Records> + use<> {
        let mut dice = self.fork();
        std::iter::from_fn(move || {
            let run;
            (run, records) = records.split_at(dice.size(longest).min(records.len()));
            (!run.is_empty()).then_some(run)
        })
    }
}

/// Polls a future once and drops it, as the loser of an async select is.
pub fn poll_once<F: Future>(future: F) -> Poll<F::Output> {
    pin!(future).poll(&mut Context::from_waker(Waker::noop()))
}

/// A panic that is part of the plan, and so passes the panic hook by.
pub fn planned_panic() -> ! {
    std::panic::resume_unwind(Box::new("planned"))
}
