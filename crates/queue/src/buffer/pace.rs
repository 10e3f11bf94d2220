//! `target_wait`: by Little's law, the limit is the target times the rate of service.
//!
//! The rate that matters is how fast the consumers *can* go, so time in which one of them waited
//! for work must not count. The main measure therefore runs only from a delivery that left no
//! consumer idle to the moment the next one comes back, whether it finds an item or not. A
//! lightly loaded queue may never get there. Where the consumers are known to be alike, as in a
//! pool, one of them is then timed for all. And plain throughput, which cannot be more than the
//! true rate, serves as a floor.
//!
//! | Danger | Answer |
//! |---|---|
//! | Idle periods | They are outside the main measure |
//! | A burst after light load | One worker's time for one item has given the rate |
//! | A cold start | The limit starts at one slot per consumer and grows only with evidence |
//! | A stalled consumer | The limit holds meanwhile, and the stall counts for a few targets at most |
//! | A resize | The measures are scaled at once |

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::Buffer;
use crate::sync::{Mutex, lock};

/// A measure forgets at the pace of one target's time or of this many items, whichever is
/// slower. Fewer would let the chance of single service times shake the limit.
const WINDOW_ITEMS: f64 = 32.0;
/// One interval counts for at most this many targets.
const LONGEST_INTERVAL: f64 = 4.0;
/// Slots gained per item served after a cold start, so that one quick item cannot open the gates.
const SLOTS_PER_ITEM_SEEN: f64 = 2.0;
/// Samples per limit's worth of items: enough to follow a change before the queue turns over.
pub(super) const SAMPLES_PER_LIMIT: usize = 16;

/// A time in nanoseconds, and how many items had been delivered by then.
#[derive(Clone, Copy, Debug)]
struct Mark {
    at: u64,
    delivered: u64,
}

/// One consumer's time on one item.
#[derive(Clone, Copy, Debug)]
struct Solo {
    consumer: usize,
    since: u64,
    /// When the delivery before it was.
    previous: u64,
}

/// Items over time, with the past fading.
#[derive(Debug, Default)]
struct Rate {
    items: f64,
    /// In targets.
    time: f64,
}

impl Rate {
    fn add(&mut self, items: f64, time: f64) {
        self.add_sample(items, time, time);
    }

    /// Adds a measurement that is the only one in `period`, by which the past fades.
    fn add_sample(&mut self, items: f64, time: f64, period: f64) {
        let windows = period.min(items / WINDOW_ITEMS);
        // Close to exp(-windows), for which the C library would need libm.
        let kept = 1.0 / (1.0 + windows + windows * windows / 2.0);
        self.items = self.items * kept + items;
        self.time = self.time * kept + time.min(LONGEST_INTERVAL);
    }

    fn items_per_target(&self) -> f64 {
        if self.time > 0.0 {
            self.items / self.time
        } else {
            0.0
        }
    }
}

/// The controller. It is told the time, so it runs as well on a simulated clock.
#[derive(Debug)]
pub struct Pace {
    target: u64,
    consumers: usize,
    service: Rate,
    throughput: Rate,
    /// The last delivery, if every consumer has been busy since.
    busy_since: Option<Mark>,
    last: Option<Mark>,
    solo: Option<Solo>,
    /// Which consumer is reporting now.
    reporter: usize,
}

impl Pace {
    /// A controller for a target of that many nanoseconds, and one consumer.
    pub fn new(target: u64) -> Self {
        let (service, throughput) = Default::default();
        Self {
            target,
            consumers: 1,
            service,
            throughput,
            busy_since: None,
            last: None,
            solo: None,
            reporter: 0,
        }
    }

    /// Reports an `event` of the calling thread, and returns the limit that is wanted after it.
    pub fn report(&mut self, event: impl FnOnce(&mut Self)) -> u64 {
        self.reporter = this_thread();
        event(self);
        self.limit()
    }

    /// Whether it matters now if a consumer is [`starved`](Self::starved).
    pub fn is_timing(&self) -> bool {
        self.busy_since.is_some() || self.solo.is_some()
    }

    /// A consumer took an item, the `delivered`th.
    pub fn took(&mut self, at: u64, delivered: u64, others_idle: bool) {
        let mark = Mark { at, delivered };
        let is_next = delivered == self.reported() + 1;
        self.end_solo(at, is_next);
        if is_next && others_idle && self.consumers > 1 {
            self.solo.get_or_insert(Solo {
                consumer: self.reporter,
                since: at,
                previous: self.last.map_or(at, |last| last.at),
            });
        }
        if self.last.is_some_and(|last| delivered <= last.delivered) {
            return; // Overtaken by a later report.
        }
        self.end_busy_spell(mark);
        if let Some(last) = self.last.replace(mark) {
            let (items, time) = self.between(last, mark);
            self.throughput.add(items, time);
        }
        self.busy_since = Some(mark).filter(|_| !others_idle);
    }

    /// A consumer came back and found nothing. It would have taken one more.
    pub fn starved(&mut self, at: u64, delivered: u64) {
        self.end_solo(at, delivered == self.reported());
        self.end_busy_spell(Mark {
            at,
            delivered: delivered + 1,
        });
    }

    /// That many equal consumers now share the work.
    pub fn set_consumers(&mut self, consumers: usize) {
        let consumers = consumers.max(1);
        let change = consumers as f64 / self.consumers as f64;
        self.service.items *= change;
        // More consumers do not bring more items.
        self.throughput.items *= change.min(1.0);
        self.consumers = consumers;
        // That consumer may be one that leaves.
        self.solo = None;
    }

    /// How many items had been delivered at the last report.
    fn reported(&self) -> u64 {
        self.last.map_or(0, |last| last.delivered)
    }

    /// Counts the solo if its consumer is the one that is back. Unless every delivery was
    /// reported, that consumer may have served any number of items meanwhile.
    fn end_solo(&mut self, at: u64, all_reported: bool) {
        let ends = |solo: &mut Solo| solo.consumer == self.reporter || !all_reported;
        if let Some(solo) = self.solo.take_if(ends).filter(|_| all_reported) {
            let [time, period] = [solo.since, solo.previous].map(|start| self.targets(start, at));
            let share = time.min(LONGEST_INTERVAL) / self.consumers as f64;
            self.service.add_sample(1.0, share, period);
        }
    }

    fn end_busy_spell(&mut self, end: Mark) {
        if let Some(start) = self.busy_since.take() {
            let (items, time) = self.between(start, end);
            self.service.add(items, time);
        }
    }

    fn between(&self, start: Mark, end: Mark) -> (f64, f64) {
        let items = end.delivered.saturating_sub(start.delivered);
        (items as f64, self.targets(start.at, end.at))
    }

    fn targets(&self, start: u64, end: u64) -> f64 {
        end.saturating_sub(start) as f64 / self.target as f64
    }

    fn limit(&self) -> u64 {
        let measured = self
            .service
            .items_per_target()
            .max(self.throughput.items_per_target());
        let trusted = self.consumers as f64 + self.reported() as f64 * SLOTS_PER_ITEM_SEEN;
        (measured.min(trusted).round() as u64).max(self.consumers as u64)
    }
}

/// The controller, shared by the consumers.
pub(super) struct Pacer {
    pace: Mutex<Pace>,
    /// Whether a busy spell or a solo is being timed. A hint, which spares idle consumers the lock.
    timing: AtomicBool,
}

impl Pacer {
    pub(super) fn new(target: u64) -> Self {
        Self {
            pace: Mutex::new(Pace::new(target)),
            timing: AtomicBool::new(false),
        }
    }

    pub(super) fn is_timing(&self) -> bool {
        self.timing.load(Relaxed)
    }
}

/// A number that no other living thread has. `thread::current` would allocate on a C thread.
fn this_thread() -> usize {
    thread_local!(static PLACE: u8 = const { 0 });
    PLACE.with(|place| std::ptr::from_ref(place).addr())
}

impl<T> Buffer<T> {
    /// Tells the controller, if there is one, of an event, and applies the limit it then wants.
    pub(super) fn steer(&self, event: impl FnOnce(&mut Pace)) {
        let Some(pacer) = &self.pacer else { return };
        let mut pace = lock(&pacer.pace);
        let rose = self.limit.pace(pace.report(event));
        pacer.timing.store(pace.is_timing(), Relaxed);
        self.meter.follow_limit(self.limit.current());
        drop(pace);
        if rose {
            self.senders.pass_on(self.store.taken(), || self.room());
        }
    }
}

#[cfg(test)]
mod tests;
