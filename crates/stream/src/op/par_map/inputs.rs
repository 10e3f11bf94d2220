//! The inputs that wait for a runner, first in and about first out.
//!
//! One queue would do, but its head would move between cores with every item, which costs a
//! microsecond's work up to a quarter of its speed. So items are dealt out to a queue for each runner.
//!
//! They are not `ArrayQueue`s, whose `pop` spins without yielding while a pusher is preempted.

use crossbeam_queue::SegQueue;

pub(super) struct Inputs<T>(Box<[SegQueue<T>]>);

impl<T> Inputs<T> {
    pub(super) fn new(runners: usize) -> Self {
        Self((0..runners).map(|_| SegQueue::new()).collect())
    }

    #[inline]
    pub(super) fn push(&self, runner: usize, input: T) {
        self.0[runner].push(input);
    }

    /// The oldest of this runner's, or else any other: none waits while a runner is free.
    #[inline]
    pub(super) fn pop(&self, runner: usize) -> Option<T> {
        let (before, from_own) = self.0.split_at(runner);
        from_own.iter().chain(before).find_map(SegQueue::pop)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.iter().all(SegQueue::is_empty)
    }
}
