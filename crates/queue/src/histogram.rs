//! Percentiles of durations, recorded by any number of threads without a lock.
//!
//! A sample is counted twice: in a fine bucket that fades, for the percentiles, and under one of a
//! few fixed bounds, for Prometheus's histograms. Those counts never fade.
//!
//! All of it is Relaxed: a reading that meets a recording may be off by that one sample.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use crate::stats::Percentiles;

/// Each doubling is split in 2^3 buckets, so a bucket's middle is within 6% of its values.
const PRECISION_BITS: u32 = 3;
/// Nanoseconds up to 2^47, which is a day and a half, have buckets of their own.
const BUCKETS: usize = 45 << PRECISION_BITS;
/// Samples lose half their weight in this time, so that an old queue still shows a new overload.
/// They fade only when another comes, so a quiet queue keeps its last figures.
const HALF_LIFE: Duration = Duration::from_secs(60);
/// The weight of one item, which leaves room to halve it several times.
const ITEM: u64 = 256;

/// The fixed bounds, in nanoseconds. Histograms add up across processes only if their bounds are
/// the same, so these must not change from one release to the next.
#[rustfmt::skip]
pub(crate) const BOUNDS: [u64; 21] = [
    10_000, 25_000, 50_000,
    100_000, 250_000, 500_000,
    1_000_000, 2_500_000, 5_000_000,
    10_000_000, 25_000_000, 50_000_000,
    100_000_000, 250_000_000, 500_000_000,
    1_000_000_000, 2_500_000_000, 5_000_000_000,
    10_000_000_000, 25_000_000_000, 60_000_000_000,
];

/// For each bound, the items that took no longer than it and longer than the bound before. The last
/// count is of those that took longer than every bound.
pub(crate) type Counts<T = u64> = [T; BOUNDS.len() + 1];

/// A distribution of durations. It takes no memory until the first sample.
#[derive(Debug, Default)]
pub struct Histogram(OnceLock<Box<Samples>>);

#[derive(Debug)]
struct Samples {
    start: Instant,
    /// The half-lives from `start` that have been applied.
    halvings: AtomicU64,
    max: AtomicU64,
    counts: Counts<AtomicU64>,
    /// The bits of an `f64` of seconds: a busy queue would overflow an integer of nanoseconds.
    total: AtomicU64,
    buckets: [AtomicU64; BUCKETS],
}

impl Histogram {
    /// Records, at time `now`, a sample of `nanos` that stands for `items` items.
    pub fn record(&self, nanos: u64, items: u32, now: Instant) {
        let samples = self.0.get_or_init(|| {
            let (halvings, max, counts, total) = Default::default();
            let buckets = [const { AtomicU64::new(0) }; BUCKETS];
            Box::new(Samples {
                start: now,
                halvings,
                max,
                counts,
                total,
                buckets,
            })
        });
        samples.fade(now);
        samples.buckets[bucket(nanos)].fetch_add(u64::from(items) * ITEM, Relaxed);
        let exceeded = BOUNDS.partition_point(|&bound| bound < nanos);
        samples.counts[exceeded].fetch_add(items.into(), Relaxed);
        samples.max.fetch_max(nanos, Relaxed);
        let seconds = nanos as f64 * f64::from(items) / 1e9;
        let add = |total| Some((f64::from_bits(total) + seconds).to_bits());
        let _always_ok = samples.total.fetch_update(Relaxed, Relaxed, add);
    }

    /// The figures so far.
    pub fn percentiles(&self) -> Percentiles {
        let Some(samples) = self.0.get() else {
            return Percentiles::default();
        };
        let weights = samples
            .buckets
            .each_ref()
            .map(|weight| weight.load(Relaxed));
        let counts: Counts = samples.counts.each_ref().map(|count| count.load(Relaxed));
        let max = samples.max.load(Relaxed);
        let total = f64::from_bits(samples.total.load(Relaxed));
        let all: u64 = weights.iter().sum();
        let [p50, p90, p99] = [50, 90, 99].map(|percent| {
            let mut below = 0;
            let found = weights.iter().position(|weight| {
                below += u128::from(*weight);
                below * 100 >= u128::from(all) * percent
            });
            Duration::from_nanos(found.map_or(0, middle).min(max))
        });
        let total = Duration::try_from_secs_f64(total).unwrap_or(Duration::MAX);
        Percentiles {
            p50,
            p90,
            p99,
            max: Duration::from_nanos(max),
            count: counts.iter().sum(),
            total,
            counts,
        }
    }
}

impl Samples {
    fn fade(&self, now: Instant) {
        let due = now.saturating_duration_since(self.start).as_secs() / HALF_LIFE.as_secs();
        if due > self.halvings.load(Relaxed) {
            let owed = due
                .saturating_sub(self.halvings.fetch_max(due, Relaxed))
                .min(63);
            for bucket in &self.buckets {
                let _always_ok =
                    bucket.fetch_update(Relaxed, Relaxed, |weight| Some(weight >> owed));
            }
        }
    }
}

fn bucket(nanos: u64) -> usize {
    let shift = (nanos | 1).ilog2().saturating_sub(PRECISION_BITS);
    (((shift as usize) << PRECISION_BITS) + (nanos >> shift) as usize).min(BUCKETS - 1)
}

fn middle(bucket: usize) -> u64 {
    let shift = (bucket >> PRECISION_BITS).saturating_sub(1);
    let low = ((bucket - (shift << PRECISION_BITS)) as u64) << shift;
    low + (1 << shift) / 2
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bucket_is_within_its_precision() {
        for nanos in
            (0..2000).chain((11..47).flat_map(|log| [(1 << log) - 1, 1 << log, 3 << (log - 1)]))
        {
            assert!(
                middle(bucket(nanos)).abs_diff(nanos) <= nanos / 16,
                "{nanos}"
            );
        }
        assert_eq!(bucket(u64::MAX), BUCKETS - 1);
    }

    #[test]
    fn samples_count_for_their_span() {
        let (histogram, now) = (Histogram::default(), Instant::now());
        assert_eq!(histogram.percentiles(), Percentiles::default());
        histogram.record(5, 80, now);
        histogram.record(10, 15, now);
        histogram.record(1000, 5, now);
        let found = histogram.percentiles();
        let nanos = [found.p50, found.p90, found.p99, found.max].map(|time| time.as_nanos());
        assert_eq!(
            (nanos, found.count, found.total.as_nanos()),
            ([5, 10, 992, 1000], 100, 5550)
        );
    }

    #[test]
    fn old_samples_fade_but_stay_counted() {
        let (histogram, now) = (Histogram::default(), Instant::now());
        histogram.record(5, 1000, now);
        histogram.record(9, 10, now + HALF_LIFE);
        assert_eq!(histogram.percentiles().p50.as_nanos(), 5);
        histogram.record(9, 10, now + HALF_LIFE * 10);
        let found = histogram.percentiles();
        assert_eq!((found.p50.as_nanos(), found.count), (9, 1020));
        assert_eq!(found.counts[0], 1020);
    }

    #[test]
    fn a_bound_includes_itself_and_not_a_nanosecond_more() {
        for (index, bound) in BOUNDS.into_iter().enumerate() {
            let (histogram, now) = (Histogram::default(), Instant::now());
            histogram.record(bound - 1, 1, now);
            histogram.record(bound, 2, now);
            histogram.record(bound + 1, 4, now);
            let mut expected: Counts = Default::default();
            (expected[index], expected[index + 1]) = (3, 4);
            assert_eq!(histogram.percentiles().counts, expected, "{bound}");
        }
    }

    #[test]
    fn the_shortest_and_the_longest_times_are_counted_by_their_spans() {
        let (histogram, now) = (Histogram::default(), Instant::now());
        histogram.record(0, 1, now);
        histogram.record(0, 2, now);
        histogram.record(u64::MAX, 4, now);
        let Percentiles { counts, count, .. } = histogram.percentiles();
        assert_eq!((counts[0], counts[BOUNDS.len()], count), (3, 4, 7));
    }

    #[test]
    fn the_counts_are_neither_printed_nor_compared() {
        let mut times = Percentiles::default();
        times.counts[0] = 1;
        assert_eq!(times, Percentiles::default());
        assert_eq!(
            format!("{times:?}"),
            "Percentiles { p50: 0ns, p90: 0ns, p99: 0ns, max: 0ns, count: 0, total: 0ns }"
        );
    }
}
