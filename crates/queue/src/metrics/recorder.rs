//! Passes a snapshot to the recorder of the `metrics` crate.

use ::metrics::{Label, Unit, counter, describe_counter, describe_gauge, gauge};

use super::reading::{Family, Shape, Value};
use super::{Metrics, Row};

impl Metrics {
    /// Reports the snapshot to the installed recorder of the `metrics` crate, version 0.25, under
    /// the names and labels that the text has. It needs the `metrics` feature.
    ///
    /// That crate has no summaries and no fractional counters, so every time is a gauge of seconds.
    /// What the text gives as `+Inf` or `NaN` is left out.
    pub fn record(&self) {
        for row in self.rows() {
            for family in &row.reading.families {
                record_family(&row, family);
            }
        }
    }
}

fn record_family(row: &Row<'_>, family: &Family) {
    for sample in &family.samples {
        let metric = format!("weir_{}_{}{}", row.reading.kind, family.name, sample.suffix);
        let owned = |&(label, value): &(&str, &str)| Label::new(label.to_owned(), value.to_owned());
        let labels: Vec<_> = row.labels.iter().chain(&sample.label).map(owned).collect();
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
