//! What a queue can tell about its consumers, which it sees only when they take or wait.
//!
//! There are taken to be as many as have lately waited at once. Those that are not waiting are busy,
//! each with the last items that it took, and all earlier items have been served. To [`Pace`] they are
//! one consumer, which is idle in the part that they are.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::batches::{Batch, Batches};
use super::{Pace, Service, Share, Usage};
use crate::buffer::{Buffer, MAX_CAPACITY};
use crate::sync::{Mutex, lock};

/// The consumers are counted anew once each has taken items about this often.
const TAKES_PER_COUNT: f64 = 256.0;
/// What is known of batches is forgotten after this many items have been taken in other ways.
const ITEMS_WITHOUT_BATCH: u64 = 1024;

/// The state of a queue at the time of an event.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Moment {
    pub(super) now: u64,
    pub(super) delivered: u64,
    pub(super) len: usize,
}

#[derive(Debug)]
pub(crate) struct Consumers {
    pace: Pace,
    usage: Usage,
    /// How many there are, and the most that have waited at once since the last count.
    count: usize,
    most_waiting: usize,
    /// About how often they have taken items since then.
    takes: f64,
    /// Those that are waiting, and how many items they would take together.
    waiting: usize,
    wanted: u64,
    /// One has found nothing and is not waiting, so it is polling, or is about to wait.
    is_polling: bool,
    /// As of the last event: its time, the items delivered, and the part of the consumers that was busy.
    last: (u64, u64, f64),
    /// How many items one of them last took.
    size: usize,
    /// The items reported as served, and the busy time that has yet to be.
    served: u64,
    busy_time: f64,
    batches: Batches,
    /// The batch that is adding up, how many calls it has, and the items delivered by the last of those.
    batch: Batch,
    calls: usize,
    last_call: u64,
}

impl Consumers {
    pub(crate) fn new(target: u64, initial_limit: Option<usize>) -> Self {
        Self {
            pace: Pace::new(target, initial_limit),
            usage: Usage::default(),
            count: 1,
            most_waiting: 1,
            takes: 0.0,
            waiting: 0,
            wanted: 0,
            is_polling: true,
            last: (0, 0, 0.0),
            size: 1,
            served: 0,
            busy_time: 0.0,
            batches: Batches::default(),
            batch: Batch::default(),
            calls: 0,
            last_call: 0,
        }
    }

    /// A consumer has taken `size` items, of the `asked`.
    pub(crate) fn took(&mut self, at: Moment, size: usize, asked: usize) {
        let was_full = (size + at.len) as u64 >= self.limit();
        self.advance(at, size);
        (self.is_polling, self.size) = (false, size);
        if asked > 1 {
            self.batch.size += size as f64;
            self.batch.asked += asked as f64;
            self.batch.was_full |= was_full;
            (self.calls, self.last_call) = ((self.calls + 1) % self.count, at.delivered);
            if self.calls == 0 {
                self.batches.took(std::mem::take(&mut self.batch));
            }
        } else if at.delivered > self.last_call + ITEMS_WITHOUT_BATCH {
            self.batches = Batches::default();
        }
        // If it was waiting, it has yet to say that it no longer is.
        self.report(at, self.waiting.saturating_sub(1));
    }

    /// A consumer has found nothing.
    pub(crate) fn found_none(&mut self, at: Moment) {
        self.advance(at, 0);
        self.is_polling = true;
        self.report(at, self.waiting.max(1));
    }

    /// A consumer has begun to wait for up to `asked` items.
    pub(crate) fn begin_wait(&mut self, at: Moment, asked: usize) {
        self.advance(at, 0);
        (self.waiting, self.is_polling) = (self.waiting + 1, false);
        self.wanted += asked.min(MAX_CAPACITY) as u64;
        self.most_waiting = self.most_waiting.max(self.waiting);
        self.set_count(self.count.max(self.waiting));
        self.report(at, self.waiting);
    }

    /// It has stopped, with or without an item.
    pub(crate) fn end_wait(&mut self, at: Moment, asked: usize) {
        // With nothing delivered since the last event, it has given up, and has no work to do.
        self.is_polling |= self.served == at.delivered;
        self.advance(at, self.size);
        self.waiting -= 1;
        self.wanted -= asked.min(MAX_CAPACITY) as u64;
        self.report(at, self.waiting);
    }

    /// Batches that are made of different numbers of calls cannot be compared.
    fn set_count(&mut self, count: usize) {
        if std::mem::replace(&mut self.count, count) != count {
            (self.batches, self.batch, self.calls) = Default::default();
        }
    }

    /// Whether [`found_none`](Self::found_none) would be news.
    fn is_busy(&self) -> bool {
        !self.is_polling && self.waiting == 0
    }

    /// Adds the busy time since the last event. This one accounts for `taken` items.
    fn advance(&mut self, at: Moment, taken: usize) {
        let (then, delivered, busy) = self.last;
        let interval = at.now.saturating_sub(then) as f64;
        let mut time = interval * busy;
        if self.is_polling {
            // A fast queue reports only some of its takes, so the consumer may have been busy unseen.
            let unseen = at.delivered.saturating_sub(delivered + taken as u64);
            let cost = self.pace.cost.mean * self.pace.target;
            time = (time + unseen as f64 * cost).min(interval);
        }
        if interval > 0.0 {
            self.pace.set_idle(then, 1.0 - time / interval);
        }
        self.busy_time += time;
        self.batch.time_before += time / self.pace.target;
    }

    /// Tells the controller what has been served, given that `idle` consumers have nothing in hand.
    fn report(&mut self, at: Moment, idle: usize) {
        // One that leaves an item waiting is not idle: a future may be woken and then never polled.
        let idle_now = self
            .waiting
            .max(self.is_polling.into())
            .saturating_sub(at.len);
        let idle_part = idle_now as f64 / self.count as f64;
        self.pace.set_idle(at.now, idle_part);
        let (then, counted, _) = self.last;
        self.last = (at.now.max(then), at.delivered, 1.0 - idle_part);

        let in_hand = (self.count - idle).saturating_mul(self.size) as u64;
        let items = at
            .delivered
            .saturating_sub(in_hand.saturating_add(self.served));
        if items > 0 {
            self.served += items;
            let nanos = std::mem::take(&mut self.busy_time) as u64;
            let service = Service {
                items,
                timed: items,
                nanos,
            };
            self.pace.served(at.now, &mut self.usage, service);
        }
        self.takes += at.delivered.saturating_sub(counted) as f64 / self.size as f64;
        if self.takes > TAKES_PER_COUNT * self.count as f64 {
            let count = std::mem::replace(&mut self.most_waiting, self.waiting.max(1));
            self.set_count(count);
            self.takes = 0.0;
        }
    }

    /// What the rate allows, but never less than the consumers take at once.
    pub(crate) fn limit(&self) -> u64 {
        let share = Share {
            free: self.pace.spare(),
            least: 0.0,
            most: f64::INFINITY,
            ahead: 0.0,
        };
        let by_rate = self.pace.limit(&self.usage, share);
        self.batches.limit(by_rate).max(self.wanted).max(1)
    }
}

/// The controller of a queue, shared by its consumers.
pub(crate) struct Pacer {
    consumers: Mutex<Consumers>,
    /// See [`Consumers::is_busy`]. A hint, which spares a polling consumer the lock.
    is_busy: AtomicBool,
}

impl Pacer {
    pub(crate) fn new(target: u64, initial_limit: Option<usize>) -> Self {
        Self {
            consumers: Mutex::new(Consumers::new(target, initial_limit)),
            is_busy: AtomicBool::new(false),
        }
    }
}

impl<T> Buffer<T> {
    /// Tells the controller, if there is one, of an event, and applies the limit it then wants.
    #[inline]
    pub(crate) fn steer(&self, event: impl Fn(&mut Consumers, Moment)) {
        if let Some(pacer) = &self.pacer {
            self.steer_with(pacer, &event);
        }
    }

    /// Whether there is a `target_wait`.
    pub(crate) fn is_steered(&self) -> bool {
        self.pacer.is_some()
    }

    /// Tells it that a consumer came for an item and found none.
    #[inline]
    pub(crate) fn note_empty(&self) {
        if (self.pacer.as_ref()).is_some_and(|pacer| pacer.is_busy.load(Relaxed)) {
            self.steer(Consumers::found_none);
        }
    }

    #[cold]
    fn steer_with(&self, pacer: &Pacer, event: &dyn Fn(&mut Consumers, Moment)) {
        let mut consumers = lock(&pacer.consumers);
        let (now, delivered, len) = (self.now(), self.delivered(), self.len());
        event(
            &mut consumers,
            Moment {
                now,
                delivered,
                len,
            },
        );
        let has_risen = self.entry.limit.pace(consumers.limit());
        pacer.is_busy.store(consumers.is_busy(), Relaxed);
        self.entry.meter.follow_limit(self.entry.limit.current());
        drop(consumers);
        if has_risen {
            self.senders.pass_on(self.store.taken(), || self.room());
        }
    }
}
