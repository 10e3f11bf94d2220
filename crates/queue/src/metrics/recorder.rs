//! Passes a snapshot to the recorder of the `metrics` crate.

use ::metrics::{Label, Unit, counter, describe_counter, describe_gauge, gauge};

use super::reading::{Family, Sample, Shape, Value};
use super::{Metrics, Row};

/// What a sample is recorded as: the part of its name after `weir_KIND_`, and its own label.
type Series = (String, Option<(&'static str, &'static str)>);
type Naming = fn(&Family, &Sample) -> Series;

impl Metrics {
    /// Reports the snapshot to the installed recorder of the `metrics` crate, version 0.25. It needs
    /// the `metrics` feature.
    ///
    /// That crate has no fractional counters, and takes no ready-made summaries or histograms. So
    /// every time is a gauge of seconds, and some series are renamed, because Prometheus keeps
    /// their names for those types. For the wait, and likewise for the other times:
    ///
    /// | In the text | Recorded as |
    /// |---|---|
    /// | `blocked_seconds_total` | `blocked_seconds` |
    /// | `wait_seconds{quantile}` | `wait_p50_seconds`, `wait_p90_seconds`, `wait_p99_seconds` |
    /// | `wait_seconds_sum` | `wait_sum_seconds` |
    /// | `wait_seconds_count` | `wait_items_total` |
    /// | `wait_duration_seconds_bucket{le}` | `wait_duration_bucket_total{bound}` |
    /// | `wait_duration_seconds_sum` | `wait_duration_sum_seconds` |
    /// | `wait_duration_seconds_count` | `wait_duration_items_total` |
    ///
    /// A value that the text gives as `+Inf` or `NaN` is left out.
    pub fn record(&self) {
        self.record_as(conforming);
    }

    /// Like [`record`](Self::record), but under exactly the names and labels that the text has, as
    /// `record` did in Weir 0.1.0. The same queries then work on both, but `promtool check metrics`
    /// objects to an exporter's page, on which those names have the wrong types.
    pub fn record_verbatim(&self) {
        self.record_as(verbatim);
    }

    fn record_as(&self, naming: Naming) {
        for row in self.rows() {
            for family in &row.reading.families {
                record_family(&row, family, naming);
            }
        }
    }
}

fn verbatim(family: &Family, sample: &Sample) -> Series {
    (format!("{}{}", family.name, sample.suffix), sample.label)
}

/// Names that Prometheus's conventions allow for plain counters and gauges.
fn conforming(family: &Family, sample: &Sample) -> Series {
    let stem = family
        .name
        .trim_end_matches("_total")
        .trim_end_matches("_seconds");
    match (sample.suffix, sample.label, sample.value) {
        ("_sum", ..) => (format!("{stem}_sum_seconds"), None),
        ("_count", ..) => (format!("{stem}_items_total"), None),
        (_, Some(("le", bound)), _) => (format!("{stem}_bucket_total"), Some(("bound", bound))),
        (_, Some(("quantile", share)), _) => {
            let percent = share.trim_start_matches("0.");
            (format!("{stem}_p{percent:0<2}_seconds"), None)
        }
        // It becomes a gauge, whose name may not end in `_total`.
        (_, label, Value::Time(_)) => (format!("{stem}_seconds"), label),
        _ => verbatim(family, sample),
    }
}

fn record_family(row: &Row<'_>, family: &Family, naming: Naming) {
    for sample in &family.samples {
        let (name, label) = naming(family, sample);
        let metric = format!("weir_{}_{name}", row.reading.kind);
        let owned = |&(label, value): &(&str, &str)| Label::new(label.to_owned(), value.to_owned());
        let labels: Vec<_> = row.labels.iter().chain(&label).map(owned).collect();
        match (sample.value, family.shape) {
            (Value::Number(number), Shape::Gauge) => {
                describe_gauge!(metric.clone(), family.help);
                gauge!(metric, labels).set(number as f64);
            }
            (Value::Number(count), Shape::Counter | Shape::Summary | Shape::Histogram) => {
                describe_counter!(metric.clone(), family.help);
                counter!(metric, labels).absolute(count);
            }
            (Value::Time(time), _) => {
                describe_gauge!(metric.clone(), Unit::Seconds, family.help);
                gauge!(metric, labels).set(time);
            }
            (Value::Unlimited | Value::Unknown, _) => {}
        }
    }
}
