//! Chooses which items to time, and keeps the peak length, at the cost of one comparison per send.
//!
//! Everything here is Relaxed. Senders may overwrite each other's plans, which only moves a sample.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crossbeam_utils::CachePadded;

use super::pace::SAMPLES_PER_LIMIT;

/// The time to aim for between samples. One costs about 200 ns in all, so this keeps them under
/// 1% of a fast queue's time, while a queue below 20,000 items a second times every item.
const SAMPLE_INTERVAL_NS: u64 = 50_000;
/// The most items that one sample stands for, so that a queue that slows down soon notices.
const MAX_SPAN: u64 = 1024;
/// A growing queue is measured again after growing by this fraction: measuring reads the
/// receivers' cache line. The peak is thus exact up to this length, and within 1% beyond.
const PEAK_PRECISION: u64 = 128;
/// A fast queue that stays below its peak is measured at most this many times per sample.
const PEAK_CHECKS_PER_SAMPLE: u64 = 16;

/// See the module's description.
#[derive(Debug, Default)]
pub struct Meter(CachePadded<Marks>);

#[derive(Debug, Default)]
struct Marks {
    /// The lower of `next_sample` and `next_peak`: below this serial there is nothing to do.
    horizon: AtomicU64,
    next_sample: AtomicU64,
    next_peak: AtomicU64,
    /// The span and the time of the last sample. The span is 0 after a pause.
    span: AtomicU64,
    sampled_at: AtomicU64,
    peak: AtomicU64,
    /// The longest span that `target_wait` can do with, or 0 if it is not in use.
    paced_span: AtomicU64,
}

impl Meter {
    #[inline(always)]
    pub(super) fn is_due(&self, serial: u64) -> bool {
        !cfg!(loom) && serial >= self.0.horizon.load(Relaxed)
    }

    /// Samples often enough for `target_wait` to steer a queue that has this limit.
    pub fn follow_limit(&self, limit: u64) {
        let span = (limit / SAMPLES_PER_LIMIT as u64).max(1);
        self.0.paced_span.store(span, Relaxed);
    }

    /// Whether item `serial` is to be a [`sample`](Self::sample).
    #[inline]
    pub fn wants_sample(&self, serial: u64) -> bool {
        !cfg!(loom) && serial >= self.0.next_sample.load(Relaxed)
    }

    /// Makes item `serial` a sample, and returns how many items it stands for: a power of two.
    pub fn sample(&self, serial: u64, now: u64) -> u32 {
        let marks = &self.0;
        let most = match marks.paced_span.load(Relaxed) {
            0 => MAX_SPAN,
            span => span,
        };
        let last = marks.span.load(Relaxed);
        let elapsed = now.saturating_sub(marks.sampled_at.load(Relaxed)).max(1);
        // At most doubling, so that the last sample of a burst does not outweigh the burst.
        let wanted = (last * SAMPLE_INTERVAL_NS / elapsed)
            .min(last * 2)
            .min(most);
        let span = 1 << wanted.clamp(1, MAX_SPAN).ilog2();
        marks.span.store(span, Relaxed);
        marks.sampled_at.store(now, Relaxed);
        marks.next_sample.store(serial + span, Relaxed);
        span as u32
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

    /// Notes that the queue has gone quiet, so that the next item is a sample.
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
