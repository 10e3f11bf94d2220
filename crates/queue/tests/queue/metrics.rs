//! Statistics as Prometheus text, and for the `metrics` crate.

use weir_queue::{Builder, Metrics, Overflow, bounded, unbounded};

use crate::support::Ends;

/// Accepted 7, dropped 4, delivered 1, queued 2, peak 3.
fn used() -> Ends<u64> {
    let queue = Builder::new().capacity(3).overflow(Overflow::DropNewest);
    let (tx, rx) = queue.max_weight(100, |&n| n).build().unwrap();
    (10..17).for_each(|n| tx.send(n).unwrap());
    rx.recv().unwrap();
    (tx, rx)
}

fn value(text: &str, series: &str) -> f64 {
    let mut values = text.lines().filter_map(|line| line.strip_prefix(series));
    let value = values.next().unwrap_or_else(|| panic!("no {series}"));
    assert_eq!(values.next(), None, "{series} twice");
    value.trim().parse().unwrap()
}

#[test]
fn the_text_has_the_statistics_of_when_a_queue_was_added() {
    let ((tx, rx), mut metrics) = (used(), Metrics::new());
    assert_eq!(metrics.to_string(), "");
    metrics.add("q", &tx).unwrap();
    let wait = rx.stats().wait;
    rx.recv().unwrap();
    let text = metrics.to_string();
    for (series, expected) in [
        (r#"accepted_total{name="q"}"#, 7.0),
        (r#"rejected_total{name="q"}"#, 0.0),
        (r#"delivered_total{name="q"}"#, 1.0),
        (r#"dropped_total{name="q",reason="overflow"}"#, 4.0),
        (r#"dropped_total{name="q",reason="expired"}"#, 0.0),
        (r#"queued{name="q"}"#, 2.0),
        (r#"queued_peak{name="q"}"#, 3.0),
        (r#"limit{name="q"}"#, 3.0),
        (r#"weight{name="q"}"#, 23.0),
        (r#"wait_seconds_count{name="q"}"#, wait.count as f64),
        (r#"wait_seconds_sum{name="q"}"#, wait.total.as_secs_f64()),
        (
            r#"wait_duration_seconds_bucket{name="q",le="+Inf"}"#,
            wait.count as f64,
        ),
        (
            r#"wait_duration_seconds_count{name="q"}"#,
            wait.count as f64,
        ),
        (r#"wait_max_seconds{name="q"}"#, wait.max.as_secs_f64()),
        (
            r#"wait_seconds{name="q",quantile="0.99"}"#,
            wait.p99.as_secs_f64(),
        ),
    ] {
        let found = value(&text, &format!("weir_queue_{series}"));
        assert!((found - expected).abs() < 1e-10, "{series} is {found}");
    }
}

#[test]
fn no_limit_is_infinite_and_no_sample_is_not_a_number() {
    let (_tx, rx) = unbounded::<u8>();
    let text = Metrics::new().add("q", &rx).unwrap().to_string();
    assert!(text.contains("weir_queue_limit{name=\"q\"} +Inf\n"));
    assert!(text.contains("weir_queue_wait_seconds{name=\"q\",quantile=\"0.5\"} NaN\n"));
}

#[test]
fn a_name_stays_text() {
    let (_tx, rx) = bounded::<u8>(0);
    let text = |name| Metrics::new().add(name, &rx).unwrap().to_string();
    assert_eq!(
        text("a\"} 1\nforged{b=\"\\ñ\\"),
        text("plain").replace("plain", r#"a\"} 1\nforged{b=\"\\ñ\\"#)
    );
}

#[test]
fn an_empty_or_repeated_name_is_refused_and_changes_nothing() {
    let ((tx, rx), mut metrics) = (used(), Metrics::new());
    let before = metrics.add("b", &tx).unwrap().add("a", &tx).unwrap();
    let before = before.to_string();
    for (name, why) in [
        ("b", r#"there is already a queue named "b""#),
        ("", "a queue's name may not be empty"),
    ] {
        assert_eq!(metrics.add(name, &rx).unwrap_err().to_string(), why);
    }
    assert_eq!(metrics.to_string(), before);
}

#[test]
fn labels_are_on_every_series_and_their_values_stay_text() {
    let (_tx, rx) = bounded::<u8>(0);
    let mut metrics = Metrics::new();
    let labels = [("zone", "a\"} 1\nforged{b=\"\\ñ\\"), ("_Shard9", "7")];
    metrics.add_labelled("q", &labels, &rx).unwrap();
    let plain = Metrics::new().add("q", &rx).unwrap().to_string();
    let all = r#"name="q",_Shard9="7",zone="a\"} 1\nforged{b=\"\\ñ\\""#;
    assert_eq!(metrics.to_string(), plain.replace(r#"name="q""#, all));
}

#[test]
fn sources_share_a_name_only_if_their_labels_differ() {
    let ((tx, _rx), mut metrics) = (used(), Metrics::new());
    metrics.add("q", &tx).unwrap();
    for labels in [&[("a", "1")][..], &[("a", "2")], &[("a", "1"), ("b", "2")]] {
        metrics.add_labelled("q", labels, &tx).unwrap();
    }
    let before = metrics.to_string();
    assert!(before.contains(
        "# TYPE weir_queue_queued gauge\n\
         weir_queue_queued{name=\"q\"} 2\n\
         weir_queue_queued{name=\"q\",a=\"1\"} 2\n\
         weir_queue_queued{name=\"q\",a=\"1\",b=\"2\"} 2\n\
         weir_queue_queued{name=\"q\",a=\"2\"} 2\n#"
    ));
    // Neither their order nor an empty value makes labels differ.
    for labels in [[("b", "2"), ("a", "1")], [("a", "1"), ("b", "")]] {
        let error = metrics.add_labelled("q", &labels, &tx).unwrap_err();
        let why = r#"there is already a queue named "q" with the same labels"#;
        assert_eq!(error.to_string(), why);
    }
    assert!(metrics.add_labelled("q", &[("a", "")], &tx).is_err());
    assert_eq!(metrics.to_string(), before);
}

#[test]
fn a_bad_label_name_is_refused_and_changes_nothing() {
    let ((tx, _rx), mut metrics) = (used(), Metrics::new());
    let malformed = ["", "9a", "a-b", "a:b", "a b", "añ", "a\n", "a=\"1\",b"];
    let own = ["name", "reason", "quantile", "le", "key", "bound"];
    for (names, why) in [
        (&malformed[..], "does not match [a-zA-Z_][a-zA-Z0-9_]*"),
        (
            &["__", "__name__"],
            "starts with __, which Prometheus reserves",
        ),
        (&own, "is one of Weir's own"),
        (&["good"], "is given twice"),
    ] {
        for name in names {
            for value in ["", "1"] {
                let added = metrics.add_labelled("q", &[("good", value), (name, value)], &tx);
                let expected = format!("the label name {name:?} {why}");
                assert_eq!(added.unwrap_err().to_string(), expected);
            }
        }
    }
    assert_eq!(metrics.to_string(), "");
}

#[cfg(feature = "metrics")]
mod recorder {
    use std::collections::BTreeMap;
    use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
    use std::sync::{Arc, Mutex};

    use ::metrics::{Counter, Gauge, Histogram, Key, KeyName, Metadata, SharedString, Unit};

    use super::*;

    /// Each series by its name in the text: whether it is a counter, and its bits.
    #[derive(Default)]
    struct Kept(Mutex<BTreeMap<String, (bool, Arc<AtomicU64>)>>);

    impl Kept {
        fn cell(&self, key: &Key, is_counter: bool) -> Arc<AtomicU64> {
            let labels = key.labels().map(|l| format!("{}={:?}", l.key(), l.value()));
            let labels = labels.collect::<Vec<_>>().join(",");
            let mut kept = self.0.lock().unwrap();
            let entry = kept.entry(format!("{}{{{labels}}}", key.name()));
            entry.or_insert((is_counter, Arc::default())).1.clone()
        }
    }

    impl ::metrics::Recorder for Kept {
        fn describe_counter(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
        fn describe_gauge(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
        fn describe_histogram(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}

        fn register_counter(&self, key: &Key, _: &Metadata<'_>) -> Counter {
            Counter::from_arc(self.cell(key, true))
        }

        fn register_gauge(&self, key: &Key, _: &Metadata<'_>) -> Gauge {
            Gauge::from_arc(self.cell(key, false))
        }

        fn register_histogram(&self, key: &Key, _: &Metadata<'_>) -> Histogram {
            panic!("{key} is a histogram")
        }
    }

    /// Checks that `record` reports each finite sample of the text, under what `rename` makes of
    /// its series, and nothing else. Returns the series that are counters.
    fn check(record: fn(&Metrics), rename: fn(&str) -> String) -> Vec<String> {
        let (busy, idle, mut metrics) = (used(), unbounded::<u8>(), Metrics::new());
        metrics.add("busy", &busy.0).unwrap();
        metrics
            .add_labelled("idle", &[("zone", "a")], &idle.0)
            .unwrap();
        let kept = Kept::default();
        // Twice, which must not double the counters.
        ::metrics::with_local_recorder(&kept, || (0..2).for_each(|_| record(&metrics)));

        let (text, mut kept) = (metrics.to_string(), kept.0.into_inner().unwrap());
        let is_finite = |line: &&str| line.ends_with(|last: char| last.is_ascii_digit());
        let mut counters = Vec::new();
        for line in text.lines().filter(is_finite) {
            let (series, expected) = line.split_once(' ').unwrap();
            let series = rename(series);
            let (is_counter, bits) = kept.remove(&series).expect(&series);
            let found = match bits.load(Relaxed) {
                count if is_counter => count as f64,
                bits => f64::from_bits(bits),
            };
            assert!(
                (found - expected.parse::<f64>().unwrap()).abs() < 1e-10,
                "{series}"
            );
            counters.extend(is_counter.then_some(series));
        }
        assert!(kept.is_empty(), "{kept:?}");
        counters
    }

    #[test]
    fn record_verbatim_keeps_the_names_of_the_text() {
        let counters = check(Metrics::record_verbatim, str::to_owned);
        let is_counter = |name| counters.contains(&format!("weir_queue_{name}{{name=\"busy\"}}"));
        assert!(is_counter("accepted_total") && is_counter("wait_seconds_count"));
        assert!(!is_counter("queued") && !is_counter("blocked_seconds_total"));
    }

    #[test]
    fn record_renames_only_what_does_not_suit_a_counter_or_a_gauge() {
        let counters = check(Metrics::record, |series| {
            [
                ("_seconds_total", "_seconds"),
                (
                    r#"_seconds{name="busy",quantile="0.5"}"#,
                    r#"_p50_seconds{name="busy"}"#,
                ),
                (
                    r#"_seconds{name="busy",quantile="0.9"}"#,
                    r#"_p90_seconds{name="busy"}"#,
                ),
                (
                    r#"_seconds{name="busy",quantile="0.99"}"#,
                    r#"_p99_seconds{name="busy"}"#,
                ),
                ("_seconds_sum", "_sum_seconds"),
                ("_seconds_count", "_items_total"),
                ("_seconds_bucket", "_bucket_total"),
                (",le=", ",bound="),
            ]
            .iter()
            .fold(series.to_owned(), |series, (old, new)| {
                series.replace(old, new)
            })
        });
        assert!(counters.iter().all(|series| series.contains("_total{")));
    }
}
