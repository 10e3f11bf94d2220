//! Chooses which items to time, and keeps the peak length, at the cost of one comparison per send.
//!
//! The items are cut into blocks, and one item of each block, chosen at random, is timed for all of
//! it. So no rhythm in the work can keep step with the samples. The *span* of a block is 1 while the
//! samples are within their budget of time, and doubles for every few that are beyond it. A burst
//! is thus timed closely however fast it comes, and a block is never more than a small part of it.
//!
//! Everything here is Relaxed. A thread that is preempted while it plans only moves a sample.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::pace::SAMPLES_PER_LIMIT;

/// The budget is one sample in this time. One costs about 200 ns in all, so this keeps them under
/// 1% of a fast queue's time, while a queue below 20,000 items a second times every item.
const SAMPLE_INTERVAL_NS: u64 = 50_000;
/// How far a [thorough](Meter::thorough) meter may get ahead of its budget before the span grows.
const FREE_DEBT_NS: u64 = 512 * SAMPLE_INTERVAL_NS;
/// The span doubles each time that the samples get this much further ahead.
const DEBT_PER_DOUBLING_NS: u64 = 32 * SAMPLE_INTERVAL_NS;
/// The most items that one sample stands for, so that a queue that slows down soon notices.
const MAX_SPAN: u64 = 1024;
/// A growing queue is measured again after growing by this fraction: measuring reads the
/// receivers' cache line. The peak is thus exact up to this length, and within 1% beyond.
const PEAK_PRECISION: u64 = 128;
/// A fast queue that stays below its peak is measured at most this many times per sample.
const PEAK_CHECKS_PER_SAMPLE: u64 = 16;

/// See the module's description.
#[derive(Debug, Default)]
pub struct Meter(Marks);

#[derive(Debug, Default)]
struct Marks {
    /// The lower of `next_sample` and `next_peak`: below this serial there is nothing to do.
    horizon: AtomicU64,
    next_sample: AtomicU64,
    next_peak: AtomicU64,
    /// The span and the end of the block that has the next sample. The span is 0 if there is none yet.
    span: AtomicU64,
    block_end: AtomicU64,
    /// The time at which the budget will have paid for the samples so far.
    paid_at: AtomicU64,
    free_debt: u64,
    peak: AtomicU64,
    /// The longest span that `target_wait` can do with, or 0 if it is not in use.
    paced_span: AtomicU64,
}

impl Meter {
    /// One that times the first few hundred items of a burst in full. That is for a pool's waits, since
    /// few of its tasks may be left to start when the rest have been cancelled or have expired.
    pub fn thorough() -> Self {
        let free_debt = FREE_DEBT_NS;
        Self(Marks {
            free_debt,
            ..Marks::default()
        })
    }

    #[inline(always)]
    pub(super) fn is_due(&self, serial: u64) -> bool {
        !cfg!(loom) && serial >= self.0.horizon.load(Relaxed)
    }

    /// Samples often enough for `target_wait` to steer a queue that has this limit.
    pub fn follow_limit(&self, limit: u64) {
        let span = (limit / SAMPLES_PER_LIMIT).max(1);
        self.0.paced_span.store(span, Relaxed);
    }

    /// Whether item `serial` may be a [`sample`](Self::sample).
    #[inline]
    pub fn wants_sample(&self, serial: u64) -> bool {
        !cfg!(loom) && serial >= self.0.next_sample.load(Relaxed)
    }

    /// How many items from `serial` on are sure not to be, if no other thread uses the meter.
    #[inline]
    pub fn until_sample(&self, serial: u64) -> u64 {
        match cfg!(loom) {
            true => u64::MAX,
            false => self.0.next_sample.load(Relaxed).saturating_sub(serial),
        }
    }

    /// How many items the one with this serial stands for: a power of two, or 0 if it is no sample.
    pub fn sample(&self, serial: u64, now: u64) -> u32 {
        let marks = &self.0;
        // Of several senders that find a sample due, only one may take it.
        let claim = |due| (serial >= due).then_some(serial + MAX_SPAN);
        if (marks.next_sample.fetch_update(Relaxed, Relaxed, claim)).is_err() {
            return 0;
        }
        if marks.span.load(Relaxed) == 0 && self.start_block(serial, now) > serial {
            return 0;
        }
        let span = marks.span.load(Relaxed);
        let most_debt = marks.free_debt + u64::from(MAX_SPAN.ilog2() + 1) * DEBT_PER_DOUBLING_NS;
        let paid_at = marks.paid_at.load(Relaxed).clamp(now, now + most_debt);
        marks.paid_at.store(paid_at + SAMPLE_INTERVAL_NS, Relaxed);
        self.start_block(marks.block_end.load(Relaxed).max(serial + 1), now);
        span as u32
    }

    /// Plans the block that begins with item `start`, and returns the serial of its sample.
    fn start_block(&self, start: u64, now: u64) -> u64 {
        let marks = &self.0;
        let most = match marks.paced_span.load(Relaxed) {
            0 => MAX_SPAN,
            span => span.min(MAX_SPAN),
        };
        let doublings = marks
            .paid_at
            .load(Relaxed)
            .saturating_sub(now + marks.free_debt)
            / DEBT_PER_DOUBLING_NS;
        let span = 1 << doublings.min(most.ilog2().into());
        // The clock's last digits are the chance, and the multiplication spreads them.
        let chance = (start ^ now).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40;
        let chosen = start + chance % span;
        marks.span.store(span, Relaxed);
        marks.block_end.store(start + span, Relaxed);
        marks.next_sample.store(chosen, Relaxed);
        chosen
    }

    /// Measures the length with item `serial` in, if it could be a new peak, and sets the horizon.
    pub(super) fn plan(&self, serial: u64, capacity: Option<usize>, taken: impl FnOnce() -> u64) {
        let marks = &self.0;
        if serial >= marks.next_peak.load(Relaxed) {
            let (len, peak) = (
                (serial + 1).saturating_sub(taken()),
                marks.peak.load(Relaxed),
            );
            let skip = if capacity.is_some_and(|capacity| peak >= capacity as u64) {
                u64::MAX
            } else if len > peak {
                self.raise_peak(len) / PEAK_PRECISION
            } else {
                (peak - len).max(marks.span.load(Relaxed) / PEAK_CHECKS_PER_SAMPLE)
            };
            marks
                .next_peak
                .store(skip.saturating_add(serial + 1), Relaxed);
        }
        let next = marks
            .next_peak
            .load(Relaxed)
            .min(marks.next_sample.load(Relaxed));
        marks.horizon.store(next, Relaxed);
    }

    /// Notes a length that was seen, and returns the peak.
    #[inline]
    pub(super) fn raise_peak(&self, len: u64) -> u64 {
        match self.0.peak.load(Relaxed) {
            peak if peak >= len => peak,
            _ => self.0.peak.fetch_max(len, Relaxed).max(len),
        }
    }

    /// Notes that the queue has gone quiet, so that the next item starts a block of the span due then.
    pub fn pause(&self) {
        let marks = &self.0;
        if marks.span.load(Relaxed) > 1 {
            for mark in [
                &marks.span,
                &marks.next_sample,
                &marks.next_peak,
                &marks.horizon,
            ] {
                mark.store(0, Relaxed);
            }
        }
    }
}
