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

#[test]
fn a_counter_of_seconds_keeps_its_nanoseconds() {
    let mut reading = Reading::new("pool");
    reading.seconds_counter("busy_seconds_total", "Help.", Duration::new(1 << 40, 7));
    assert_eq!(
        Metrics::new().add("p", &reading).unwrap().to_string(),
        "# HELP weir_pool_busy_seconds_total Help.\n\
         # TYPE weir_pool_busy_seconds_total counter\n\
         weir_pool_busy_seconds_total{name=\"p\"} 1099511627776.000000007\n"
    );
}

#[test]
fn the_parts_of_all_sources_share_their_families() {
    let pool = |keys: &[(&str, u64)]| {
        let mut reading = Reading::new("pool");
        reading.gauge("workers", "Help.", 1);
        for &(key, count) in keys {
            let mut part = Reading::new("pool_key");
            part.gauge("queued", "Help.", count);
            part.counter("accepted_total", "Help.", count * 10);
            reading.add_part(key, part);
        }
        reading
    };
    let mut metrics = Metrics::new();
    metrics.add("a", &pool(&[])).unwrap();
    assert!(!metrics.to_string().contains("key"));
    metrics.add("b", &pool(&[("x", 1), ("\"\n", 2)])).unwrap();
    metrics
        .add_labelled("c", &[("zone", "z")], &pool(&[("x", 3)]))
        .unwrap();
    assert_eq!(
        metrics.to_string(),
        r#"# HELP weir_pool_workers Help.
# TYPE weir_pool_workers gauge
weir_pool_workers{name="a"} 1
weir_pool_workers{name="b"} 1
weir_pool_workers{name="c",zone="z"} 1
# HELP weir_pool_key_queued Help.
# TYPE weir_pool_key_queued gauge
weir_pool_key_queued{name="b",key="x"} 1
weir_pool_key_queued{name="b",key="\"\n"} 2
weir_pool_key_queued{name="c",zone="z",key="x"} 3
# HELP weir_pool_key_accepted_total Help.
# TYPE weir_pool_key_accepted_total counter
weir_pool_key_accepted_total{name="b",key="x"} 10
weir_pool_key_accepted_total{name="b",key="\"\n"} 20
weir_pool_key_accepted_total{name="c",zone="z",key="x"} 30
"#
    );
}
