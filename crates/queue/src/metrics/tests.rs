//! The text of readings whose every figure is known.

use std::time::{Duration, Instant};

use super::*;
use crate::histogram::{BOUNDS, Histogram};

impl Measured for Reading {
    fn reading(&self) -> Reading {
        self.clone()
    }
}

#[test]
fn a_histogram_counts_the_records_up_to_each_bound() {
    let records = BOUNDS.map(|bound| [(bound, 2), (bound + 1, 3)]).concat();
    let histogram = Histogram::default();
    for &(nanos, items) in &records {
        histogram.record(nanos, items, Instant::now());
    }
    let mut times = histogram.percentiles();
    (times.count, times.total) = (1, Duration::from_millis(1500));
    let mut reading = Reading::new("pool");
    reading.histogram("run_seconds", "Help.", &times);

    let mut expected = "# HELP weir_pool_run_seconds Help.\n\
                        # TYPE weir_pool_run_seconds histogram\n"
        .to_owned();
    for bound in BOUNDS {
        let within = records.iter().filter(|(nanos, _)| *nanos <= bound);
        let (le, items) = (bound as f64 / 1e9, within.map(|r| r.1).sum::<u32>());
        expected += &format!("weir_pool_run_seconds_bucket{{name=\"p\",le=\"{le}\"}} {items}\n");
    }
    expected += "weir_pool_run_seconds_bucket{name=\"p\",le=\"+Inf\"} 105\n\
                 weir_pool_run_seconds_sum{name=\"p\"} 1.500000000\n\
                 weir_pool_run_seconds_count{name=\"p\"} 105\n";
    let text = Metrics::new().add("p", &reading).unwrap().to_string();
    assert_eq!(text, expected);
}
