//! `target_wait`: by Little's law, the limit is the target times the rate of service.
//!
//! The rate that matters is how fast the consumers *could* go. That is the rate at which they do go,
//! plus what their idle time would be worth at the mean cost of an item. While none is idle it is
//! plain throughput, which needs no model and notices a consumer that is stuck. Under light load it
//! is the cost alone. Only finished work is reported, so cancelled and expired items count for nothing.
//!
//! | Danger | Answer |
//! |---|---|
//! | A cold start | The limit leaves its first value only as fast as evidence comes |
//! | Uneven work | The measures remember longer, and the limit leaves room for a bad run |
//! | A stalled consumer | The limit holds meanwhile, and the stall counts for a few targets at most |
//! | A resize | The measures are scaled at once |
//!
//! [`Pace`] is the arithmetic, for pools and queues alike. A pool knows its workers and times their
//! jobs. A queue has to infer both, which `consumers` does, with `batches` for those that take many
//! items at once. All are told the time, so they run as well on a simulated clock.
//!
//! Inside, times are in targets, so a rate is also a limit.

mod batches;
mod consumers;
#[cfg(test)]
mod tests;

pub(super) use consumers::Pacer;

/// The measures forget at the pace of one target's time or of this many items, whichever is slower.
/// Fewer would let the chance of single service times shake the limit.
const WINDOW_ITEMS: f64 = 32.0;
/// An item that takes this many times the mean is slow. While such items keep coming, a window is long
/// enough to hold this many of them, unless they are so far apart that each is a stall of its own.
const SLOW: f64 = 4.0;
const SLOW_PER_WINDOW: f64 = 8.0;
const LONGEST_GAP: f64 = 512.0;
/// One interval counts for at most this many targets.
const LONGEST_INTERVAL: f64 = 4.0;
/// A run of items that is this many standard deviations slow still passes within this many targets.
/// The promise is two, and the rest is for wake-ups and for the error of the measures.
const DEVIATIONS: f64 = 3.5;
const SLOWEST_RUN: f64 = 1.7;
/// If items that go ahead leave less of the consumers than this, that part comes at regular intervals.
const LEAST_LEFT: f64 = 0.2;
/// Slots gained for each item served after a cold start, so that one quick item cannot open the gates.
const SLOTS_PER_ITEM_SEEN: f64 = 2.0;
/// The items served after which an initial limit holds no longer.
const ITEMS_TO_LEAVE_START: f64 = 8.0;
/// That a usage costs more than is usual is believed by half after this many of its items.
const ITEMS_OF_DOUBT: f64 = 4.0;
/// Samples per limit's worth of items: enough to follow a change before the queue turns over.
pub(super) const SAMPLES_PER_LIMIT: u64 = 16;

/// What is left of the past after so many windows. It is close to `exp(-windows)`, for which the C
/// library would need libm.
fn kept(windows: f64) -> f64 {
    1.0 / (1.0 + windows + windows * windows / 2.0)
}

/// Two to the power of the whole part of `doublings`, or else something as good as infinite.
fn doubled(doublings: f64) -> f64 {
    (1_u64 << (doublings as u32).min(62)) as f64
}

/// Some work that has been finished.
#[derive(Clone, Copy, Debug)]
pub struct Service {
    /// How many items it was.
    pub items: u64,
    /// How many of them were timed, and in how many nanoseconds of the consumers' time.
    pub timed: u64,
    /// See `timed`.
    pub nanos: u64,
}

impl Service {
    /// One item, which took this long.
    pub fn one(nanos: u64) -> Self {
        let (items, timed) = (1, 1);
        Self {
            items,
            timed,
            nanos,
        }
    }
}

/// The time that one consumer takes over an item.
#[derive(Clone, Copy, Debug, Default)]
struct Cost {
    mean: f64,
    variance: f64,
    /// The items behind those, with the past fading, and all that there ever were.
    items: f64,
    seen: f64,
    /// The items since the last slow one, and the usual number between two, or else 0.
    since_slow: f64,
    gap: f64,
}

impl Cost {
    /// Adds `service`, which took `time` in all and came `windows` after the last.
    fn add(&mut self, service: Service, time: f64, windows: f64) {
        let (items, is_first) = (service.items as f64, self.seen == 0.0);
        self.since_slow += items;
        if time > SLOW * items * self.mean && !is_first {
            let gap = std::mem::take(&mut self.since_slow);
            self.gap = match gap > LONGEST_GAP {
                true => 0.0,
                false => self.gap + (gap - self.gap) / 4.0,
            };
        }
        self.items = self.items * kept(windows.min(items / self.window())) + items;
        self.seen += items;
        let (share, surprise) = (items / self.items, time / items - self.mean);
        self.mean += share * surprise;
        // The mean of several items varies that much less than one.
        let square = surprise * surprise * service.timed as f64;
        self.variance = (1.0 - share) * (self.variance + share * square);
    }

    /// The variance over the square of the mean: 0 for even work, and 1 for exponential.
    fn unevenness(&self) -> f64 {
        self.variance / (self.mean * self.mean).max(f64::MIN_POSITIVE)
    }

    fn window(&self) -> f64 {
        match self.since_slow < SLOW_PER_WINDOW * self.gap {
            true => WINDOW_ITEMS.max(SLOW_PER_WINDOW * self.gap),
            false => WINDOW_ITEMS,
        }
    }
}

/// The service that some of the items have had lately: those of a priority, a group or a key.
#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    items: f64,
    time: f64,
    /// The controller's age when those last faded.
    age: f64,
    cost: Cost,
}

/// How many consumers some of the items could have.
#[derive(Clone, Copy, Debug)]
pub struct Share {
    /// Those that they could have besides the ones that they use.
    pub free: f64,
    /// The fewest and the most in all, whatever they use.
    pub least: f64,
    /// See `least`.
    pub most: f64,
    /// Those that are used by items that go ahead of them, which makes their service less even.
    pub ahead: f64,
}

/// The controller. Its caller gives times in nanoseconds.
#[derive(Debug)]
pub struct Pace {
    target: f64,
    initial_limit: f64,
    consumers: f64,
    /// How many consumers have been idle since `idle_since`.
    idle: f64,
    idle_since: u64,
    /// When service was last reported, and the idle time of all consumers from then to `idle_since`.
    served_at: u64,
    new_idle_time: f64,
    /// The time that the measures cover, and the consumers' idle time in it, with the past fading.
    time: f64,
    idle_time: f64,
    /// How many windows have passed.
    age: f64,
    /// Of all items. It stands in for that of a [`Usage`] of which little is known.
    cost: Cost,
    /// How often the limit may have doubled since the start.
    doublings: f64,
}

impl Pace {
    /// A controller for one consumer, which is idle.
    pub fn new(target: u64, initial_limit: Option<usize>) -> Self {
        Self {
            target: target as f64,
            initial_limit: initial_limit.unwrap_or(1) as f64,
            consumers: 1.0,
            idle: 1.0,
            idle_since: 0,
            served_at: 0,
            new_idle_time: 0.0,
            time: 0.0,
            idle_time: 0.0,
            age: 0.0,
            cost: Cost::default(),
            doublings: 0.0,
        }
    }

    /// That many equal consumers now share the work.
    pub fn set_consumers(&mut self, consumers: usize) {
        let consumers = consumers.max(1) as f64;
        // What was done took the time that it would take them.
        self.time *= self.consumers / consumers;
        self.consumers = consumers;
    }

    /// That many consumers are idle from `now` on.
    pub fn set_idle(&mut self, now: u64, idle: f64) {
        self.new_idle_time += self.idle * self.since(self.idle_since, now);
        (self.idle, self.idle_since) = (idle, now.max(self.idle_since));
    }

    /// Reports service that has just ended.
    pub fn served(&mut self, now: u64, usage: &mut Usage, service: Service) {
        let items = service.items;
        self.set_idle(now, self.idle);
        let interval = self.since(self.served_at, now);
        self.served_at = self.idle_since;
        let counted = interval.min(LONGEST_INTERVAL);
        let idle_time = std::mem::take(&mut self.new_idle_time);
        let windows = interval.min(items as f64 / self.cost.window());
        self.age += windows;
        self.time = self.time * kept(windows) + counted;
        self.idle_time *= kept(windows);
        if idle_time > 0.0 && interval > 0.0 {
            self.idle_time += (idle_time / interval).min(self.consumers) * counted;
            // Of items that run side by side the quick ones end first, so only a whole round of them
            // is evidence.
            self.doublings += items as f64 / (self.consumers - self.idle).max(1.0);
        }
        self.cost.add(service, self.work(service), windows);
        self.add_to(usage, service);
    }

    /// Adds service that is also reported through [`served`](Self::served) to a second usage.
    pub fn add_to(&self, usage: &mut Usage, service: Service) {
        let (time, windows) = (self.work(service), self.age - usage.age);
        usage.items = usage.items * kept(windows) + service.items as f64;
        usage.time = usage.time * kept(windows) + time;
        usage.age = self.age;
        usage.cost.add(service, time, windows);
    }

    /// How many consumers have lately been idle, on average.
    pub fn spare(&self) -> f64 {
        let (time, idle_time) = self.covered();
        if time > 0.0 {
            idle_time / time
        } else {
            self.idle
        }
    }

    /// How many items of `usage` have lately been served in a target's time, and how many consumers
    /// that has taken.
    pub fn rate_and_consumers(&self, usage: &Usage) -> (f64, f64) {
        match self.covered() {
            (time, _) if time > 0.0 => {
                let scale = kept(self.age - usage.age) / time;
                (usage.items * scale, usage.time * scale)
            }
            _ => (0.0, 0.0),
        }
    }

    /// How many items of `usage` may wait. It may be 0: a caller has its own floor.
    pub fn limit(&self, usage: &Usage, share: Share) -> u64 {
        let start = self.initial_limit.max(self.consumers);
        let seen = self.cost.seen;
        if seen == 0.0 {
            return start as u64;
        }
        let (cost, unevenness) = self.cost_of(usage);
        let rate = (self.rate_and_consumers(usage).0 + share.free / cost)
            .max(share.least.max(self.idle) / cost)
            .min(share.most / cost);
        // As for the lower class in a queue with priorities, and four times that since the measured
        // rate swings with them too, and a flood fills the queue at the top of each swing.
        let ahead = share.ahead / (self.consumers - share.ahead).max(self.consumers * LEAST_LEFT);
        let unevenness = unevenness + 4.0 * (1.0 + unevenness) * ahead;
        // The largest n for which n + margin * sqrt(n) items are served in that time.
        let margin = DEVIATIONS * unevenness.sqrt();
        let root = ((margin * margin + 4.0 * SLOWEST_RUN * rate).sqrt() - margin) / 2.0;
        let lowest = self.initial_limit * (1.0 - seen / ITEMS_TO_LEAVE_START);
        let highest = start * doubled(self.doublings) + seen * SLOTS_PER_ITEM_SEEN;
        (rate.min(root * root).min(highest).max(lowest) + 0.5) as u64
    }

    /// The mean and the unevenness. Until its own items are many, the mean is drawn to that of all.
    fn cost_of(&self, Usage { cost, .. }: &Usage) -> (f64, f64) {
        let usual = self.cost.mean;
        let mean = match cost.mean > usual {
            true => usual + (cost.mean - usual) * cost.seen / (cost.seen + ITEMS_OF_DOUBT),
            false => cost.mean.max(usual / doubled(cost.seen)),
        };
        let known = if cost.seen < WINDOW_ITEMS {
            &self.cost
        } else {
            cost
        };
        (mean.max(1.0 / self.target), known.unevenness())
    }

    /// The time that the measures cover, and the idle time in it. Since the last service only idle
    /// time counts, so that a stall does not lower the limit and a rest does raise it.
    fn covered(&self) -> (f64, f64) {
        let rest = (self.new_idle_time / self.consumers).min(LONGEST_INTERVAL);
        (self.time + rest, self.idle_time + rest * self.consumers)
    }

    fn work(
        &self,
        Service {
            items,
            timed,
            nanos,
        }: Service,
    ) -> f64 {
        (nanos as f64 * items as f64 / timed as f64 / self.target)
            .min(LONGEST_INTERVAL * self.consumers)
    }

    fn since(&self, start: u64, end: u64) -> f64 {
        end.saturating_sub(start) as f64 / self.target
    }
}
