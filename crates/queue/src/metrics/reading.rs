//! The table of metrics: each one's name, type and help, and the statistic that it reports.
//!
//! Pools and streams add their own rows to these. Users' dashboards depend on every name.

use std::time::Duration;

use super::Measured;
use crate::histogram::Counts;
use crate::{Percentiles, Receiver, Sender, Stats};

/// The `le` label of each of a histogram's buckets: `histogram::BOUNDS`, in seconds.
#[rustfmt::skip]
const BOUND_LABELS: Counts<&str> = [
    "0.00001", "0.000025", "0.00005",
    "0.0001", "0.00025", "0.0005",
    "0.001", "0.0025", "0.005",
    "0.01", "0.025", "0.05",
    "0.1", "0.25", "0.5",
    "1", "2.5", "5",
    "10", "25", "60",
    "+Inf",
];

/// The metrics of one source. All readings of a kind have the same families, in the same order.
#[derive(Clone, Debug)]
pub struct Reading {
    pub(super) kind: &'static str,
    pub(super) families: Vec<Family>,
    /// Readings of parts of the source, each with the value of its `key` label.
    pub(super) parts: Vec<(String, Reading)>,
}

#[derive(Clone, Debug)]
pub(super) struct Family {
    /// What follows `weir_KIND_`.
    pub(super) name: &'static str,
    pub(super) help: &'static str,
    pub(super) shape: Shape,
    pub(super) samples: Vec<Sample>,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Shape {
    Counter,
    Gauge,
    Summary,
    Histogram,
}

impl Shape {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Counter => "counter",
            Self::Gauge => "gauge",
            Self::Summary => "summary",
            Self::Histogram => "histogram",
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Sample {
    /// What follows the family's name.
    pub(super) suffix: &'static str,
    /// A label besides the source's, and its value.
    pub(super) label: Option<(&'static str, &'static str)>,
    pub(super) value: Value,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Value {
    Number(u64),
    Time(Duration),
    Unlimited,
    /// A percentile of no samples.
    Unknown,
}

impl Value {
    fn suffixed(self, suffix: &'static str) -> Sample {
        Sample {
            suffix,
            label: None,
            value: self,
        }
    }

    fn labelled(self, label: &'static str, value: &'static str) -> Sample {
        Sample {
            label: Some((label, value)),
            ..self.suffixed("")
        }
    }
}

impl Reading {
    /// A reading with no metrics yet.
    pub fn new(kind: &'static str) -> Self {
        let (families, parts) = Default::default();
        Self {
            kind,
            families,
            parts,
        }
    }

    /// The metrics of a queue, or of a stream's buffer.
    #[rustfmt::skip]
    pub fn of_queue(kind: &'static str, stats: &Stats) -> Self {
        let mut reading = Self::of_backlog(kind, stats);
        reading
            .counter("delivered_total", "Items handed to a consumer.", stats.delivered)
            .gauge("weight", "What the waiting items weigh, if they are weighed.", stats.weight);
        reading
    }

    /// The metrics that queues, pools and streams share.
    #[rustfmt::skip]
    pub fn of_backlog(kind: &'static str, stats: &Stats) -> Self {
        let dropped = [
            ("overflow", stats.dropped_overflow),
            ("expired", stats.dropped_expired),
            ("cancelled", stats.dropped_cancelled),
        ].map(|(reason, count)| Value::Number(count).labelled("reason", reason));
        let limit = stats.limit.map_or(Value::Unlimited, |limit| Value::Number(limit as u64));
        let limit = [limit.suffixed("")];
        let mut reading = Self::new(kind);
        reading
            .counter("accepted_total", "Items accepted, including those later dropped.", stats.accepted)
            .counter("rejected_total", "Calls that were refused.", stats.rejected)
            .family("dropped_total", "Accepted items that were dropped.", Shape::Counter, &dropped)
            .gauge("queued", "Items waiting now.", stats.queued)
            .gauge("queued_peak", "The most items that waited at once.", stats.peak)
            .family("limit", "The length at which the overflow policy applies now.", Shape::Gauge, &limit)
            .seconds_counter("blocked_seconds_total", "Time that producers waited for room.", stats.blocked)
            .summary("wait_seconds", "How long items waited, from samples.", &stats.wait)
            .histogram("wait_duration_seconds", "How long items waited, from samples, in buckets.", &stats.wait)
            .longest("wait_max_seconds", "The longest wait ever sampled.", &stats.wait);
        reading
    }

    /// Adds a count that only rises.
    pub fn counter(&mut self, name: &'static str, help: &'static str, count: u64) -> &mut Self {
        let sample = Value::Number(count).suffixed("");
        self.family(name, help, Shape::Counter, &[sample])
    }

    /// Adds a time that only rises. `name` ends in `_seconds_total`.
    pub fn seconds_counter(
        &mut self,
        name: &'static str,
        help: &'static str,
        time: Duration,
    ) -> &mut Self {
        let sample = Value::Time(time).suffixed("");
        self.family(name, help, Shape::Counter, &[sample])
    }

    /// Adds a number that may fall.
    pub fn gauge(&mut self, name: &'static str, help: &'static str, number: u64) -> &mut Self {
        let sample = Value::Number(number).suffixed("");
        self.family(name, help, Shape::Gauge, &[sample])
    }

    /// Adds the percentiles, sum and count of some times.
    pub fn summary(
        &mut self,
        name: &'static str,
        help: &'static str,
        times: &Percentiles,
    ) -> &mut Self {
        let quantile = |share, time| match times.count {
            0 => Value::Unknown.labelled("quantile", share),
            _ => Value::Time(time).labelled("quantile", share),
        };
        let samples = [
            quantile("0.5", times.p50),
            quantile("0.9", times.p90),
            quantile("0.99", times.p99),
            Value::Time(times.total).suffixed("_sum"),
            Value::Number(times.count).suffixed("_count"),
        ];
        self.family(name, help, Shape::Summary, &samples)
    }

    /// Adds the buckets, sum and count of some times.
    pub fn histogram(
        &mut self,
        name: &'static str,
        help: &'static str,
        times: &Percentiles,
    ) -> &mut Self {
        let (mut samples, mut items) = (Vec::new(), 0);
        for (bound, count) in BOUND_LABELS.iter().zip(&times.counts) {
            items += count;
            samples.push(Sample {
                suffix: "_bucket",
                ..Value::Number(items).labelled("le", bound)
            });
        }
        samples.push(Value::Time(times.total).suffixed("_sum"));
        // It must equal the last bucket, and the source may have replaced `times.count`.
        samples.push(Value::Number(items).suffixed("_count"));
        self.family(name, help, Shape::Histogram, &samples)
    }

    /// Adds the longest of some times. It is no quantile of the summary, because it never fades.
    pub fn longest(
        &mut self,
        name: &'static str,
        help: &'static str,
        times: &Percentiles,
    ) -> &mut Self {
        let sample = Value::Time(times.max).suffixed("");
        self.family(name, help, Shape::Gauge, &[sample])
    }

    /// Adds the metrics of a part of the source, under the source's labels and the label `key`.
    ///
    /// `part` has a kind that no source has, such as `pool_key`, and no parts of its own. `key` may
    /// be any text, but the caller must give each part of a kind a different one.
    pub fn add_part(&mut self, key: &str, part: Self) -> &mut Self {
        debug_assert!(part.kind != self.kind && part.parts.is_empty());
        self.parts.push((key.to_owned(), part));
        self
    }

    // Out of line: a copy for each row of the table would only make the C library larger.
    #[inline(never)]
    fn family(
        &mut self,
        name: &'static str,
        help: &'static str,
        shape: Shape,
        samples: &[Sample],
    ) -> &mut Self {
        self.families.push(Family {
            name,
            help,
            shape,
            samples: samples.to_vec(),
        });
        self
    }
}

impl<T> Measured for Sender<T> {
    fn reading(&self) -> Reading {
        Reading::of_queue("queue", &self.stats())
    }
}

impl<T> Measured for Receiver<T> {
    fn reading(&self) -> Reading {
        Reading::of_queue("queue", &self.stats())
    }
}
