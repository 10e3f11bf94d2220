//! What a queue reports about itself.

use std::fmt;
use std::time::Duration;

use crate::histogram::Counts;

/// A queue's counters and measurements.
///
/// The counters are exact: at rest, `accepted = delivered + dropped + queued`. While other threads
/// use the queue the fields are read one after another, so that sum may be off by what is in flight.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Stats {
    /// Items that a send gave to the queue, including those that it then dropped.
    pub accepted: u64,
    /// Send calls that were refused. A batch that stops short counts once.
    pub rejected: u64,
    /// Items handed to a receiver.
    pub delivered: u64,
    /// Accepted items that were dropped: the sum of the next three.
    pub dropped: u64,
    /// Items dropped by the overflow policy.
    pub dropped_overflow: u64,
    /// Items dropped for outstaying `max_wait`.
    pub dropped_expired: u64,
    /// Items dropped because nobody was left to take them.
    pub dropped_cancelled: u64,
    /// Items waiting now.
    pub queued: u64,
    /// The most items that waited at once. It is exact once a send has found every slot taken.
    /// Otherwise it may be 1% short, or miss a brief rise of up to 64 items in a fast queue.
    pub peak: u64,
    /// The length at which the overflow policy applies now, if there is one.
    pub limit: Option<usize>,
    /// What the waiting items weigh, if the queue has a `max_weight`.
    pub weight: u64,
    /// The time that senders have spent waiting for room, added up, including those waiting now.
    pub blocked: Duration,
    /// How long delivered items waited. Rendezvous queues and timers hold no items, and have none.
    pub wait: Percentiles,
}

/// A distribution of times, from samples.
///
/// Up to about 20,000 items a second every item is timed; beyond that, as few as one in 1,024, at random.
/// The percentiles are within 6%, and follow recent traffic: a sample loses half its weight each
/// minute. All are zero before the first sample.
#[derive(Clone, Copy, Default)]
#[non_exhaustive]
pub struct Percentiles {
    /// The median.
    pub p50: Duration,
    /// Nine in ten took no longer.
    pub p90: Duration,
    /// Ninety-nine in a hundred took no longer.
    pub p99: Duration,
    /// The longest ever sampled.
    pub max: Duration,
    /// How many items all the samples ever taken stand for. Where not every item is timed, that
    /// may be off by a few percent.
    pub count: u64,
    /// The estimated sum of those items' times.
    pub total: Duration,
    /// What `Metrics` reports as a histogram. Users can neither read nor set it, so `Debug` and
    /// `PartialEq` leave it out.
    pub(crate) counts: Counts,
}

impl fmt::Debug for Percentiles {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Percentiles")
            .field("p50", &self.p50)
            .field("p90", &self.p90)
            .field("p99", &self.p99)
            .field("max", &self.max)
            .field("count", &self.count)
            .field("total", &self.total)
            .finish()
    }
}

impl PartialEq for Percentiles {
    fn eq(&self, other: &Self) -> bool {
        let public = |of: &Self| ([of.p50, of.p90, of.p99, of.max, of.total], of.count);
        public(self) == public(other)
    }
}
