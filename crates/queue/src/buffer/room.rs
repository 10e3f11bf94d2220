//! How a sender waits for room: when it spins, and how much room it sleeps for.

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::Buffer;
use crate::wait::Goal;

/// A blocked sender stays awake if, while it held off, one slot in this many came free. At that rate
/// half the queue drains in less time than a few wake-ups take.
const SLOTS_PER_WANTED: usize = 16;
/// Or this many slots, since the time that it holds off has a limit.
const MOST_WANTED: usize = 64;

/// A patient sender is woken when half the queue is left, or this many items if that is fewer: enough
/// work of a microsecond each to last while it wakes.
const LEFT_AT_WAKE_UP: usize = 192;

/// The length at which a sender that found `len` items ahead of it is worth waking.
pub(super) fn low_water(len: usize) -> usize {
    len.div_ceil(2).min(LEFT_AT_WAKE_UP)
}

impl<T> Buffer<T> {
    /// Blocks until an `attempt` succeeds (true) or until `deadline` (false). `len` is how many items
    /// the sender is waiting behind.
    pub(super) fn wait_for_room(
        &self,
        attempt: &mut dyn FnMut() -> bool,
        len: &dyn Fn() -> usize,
        weight: u64,
        deadline: Option<Instant>,
    ) -> bool {
        let mut goal = Room {
            buffer: self,
            attempt,
            len,
            weight,
        };
        self.senders.wait(&mut goal, deadline).is_some()
    }
}

/// A blocked sender's goal.
struct Room<'a, T> {
    buffer: &'a Buffer<T>,
    attempt: &'a mut dyn FnMut() -> bool,
    len: &'a dyn Fn() -> usize,
    weight: u64,
}

impl<T> Goal for Room<'_, T> {
    type Output = ();

    fn attempt(&mut self) -> Option<()> {
        (self.attempt)().then_some(())
    }

    fn surplus(&self) -> usize {
        self.buffer.sender_surplus()
    }

    fn traffic(&self) -> u64 {
        self.buffer.store.taken()
    }

    fn worth_waiting_for(&self) -> Option<u64> {
        let buffer = self.buffer;
        let len = (self.len)();
        let many = (len - low_water(len)) as u64;
        let sent = buffer.store.sent();
        let since_last = sent.saturating_sub(buffer.tally.sent_at_block.swap(sent, Relaxed));
        // Receivers that emptied the queue while the last sender woke up are worth waking for at once.
        // Patience would save no wake-up, and its timer costs about as much as one.
        let is_slow = since_last < len as u64;
        (many > 1 && is_slow && buffer.scale.is_none()).then(|| buffer.store.taken() + many)
    }

    fn is_near(&self) -> bool {
        let share = |slots: usize| (slots / SLOTS_PER_WANTED).min(MOST_WANTED);
        // With no room at all, the receivers may be waking up, or waiting for this core.
        self.buffer
            .capacity()
            .is_some_and(|slots| share(slots) <= 1)
            || !(1..share((self.len)())).contains(&self.buffer.sender_surplus())
    }

    fn is_peer_searching(&self) -> bool {
        self.buffer.receivers.has_searcher()
    }

    fn hold_off(&self) -> Duration {
        self.buffer.hold_off_time()
    }

    fn before_sleep(&self) -> Option<Instant> {
        self.buffer.retry_put_at(self.weight)
    }
}
