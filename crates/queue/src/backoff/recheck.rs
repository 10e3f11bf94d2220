//! What a consumer does when it has just emptied the queue of a fast producer.
//!
//! Getting in line at once is slow in two ways. The consumer chases the producer's cache line item
//! by item. And once either side has slept, the other finishes its work before the first is awake
//! and sleeps too, for every queueful from then on. So the consumer looks again at intervals, for
//! about as long as a wake-up takes, and does so ever more rarely while that finds nothing.
//!
//! A parker's spin cannot do this: it starts only once the consumer is in line, where the producer
//! pays to wake it, and consumers on a pool or in an async task have no parker.

use std::hint::spin_loop;
use std::ops::RangeInclusive;
use std::time::{Duration, Instant};

/// This many items in a row show a fast producer. After fewer it may be a dialogue.
const STREAK: u64 = 8;
/// The time between looks for each slot of the queue, in which the fastest producer half fills it.
const INTERVAL_PER_SLOT: Duration = Duration::from_nanos(8);
/// The slots that count towards that. Beyond 2 µs a longer interval gains nothing.
const SLOTS: RangeInclusive<usize> = 32..=256;
/// Longer than it takes to wake a thread on an idle core.
const LIMIT: Duration = Duration::from_micros(40);
/// Where looking again never helps, as on one CPU, it then costs under 100 ns for each time it is due.
const MOST_SKIPS: u32 = 511;

/// One consumer's record of whether an empty queue is worth another look.
#[derive(Debug, Default)]
pub struct Recheck {
    /// How many items it has taken since it last found the queue empty.
    streak: u64,
    /// How many times it will not look again: from now, and after the last failure.
    skips_left: u32,
    skips: u32,
}

impl Recheck {
    /// Call this for each item taken.
    #[inline]
    pub fn count_item(&mut self) {
        self.streak += 1;
    }

    /// Call this on finding the queue empty. If an item is worth waiting for, it repeats `look`
    /// until that finds something or the time is up. `capacity` is `None` for an unbounded queue.
    pub fn wait<R>(
        &mut self,
        capacity: impl FnOnce() -> Option<usize>,
        mut look: impl FnMut() -> Option<R>,
    ) -> Option<R> {
        if std::mem::take(&mut self.streak) < STREAK {
            return None;
        }
        if self.skips_left > 0 {
            self.skips_left -= 1;
            return None;
        }
        let slots = capacity().unwrap_or(usize::MAX);
        let interval = INTERVAL_PER_SLOT * slots.clamp(*SLOTS.start(), *SLOTS.end()) as u32;
        let (start, mut look_at) = (Instant::now(), interval);
        while look_at <= LIMIT {
            while start.elapsed() < look_at {
                spin_loop();
            }
            match look() {
                None => look_at += interval,
                found => {
                    self.skips /= 2;
                    return found;
                }
            }
        }
        self.skips = (2 * self.skips + 1).min(MOST_SKIPS);
        self.skips_left = self.skips;
        None
    }
}
