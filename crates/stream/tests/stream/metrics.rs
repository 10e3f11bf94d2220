//! One page of metrics for sources of every kind.

use weir_pool::Pool;
use weir_stream::{HotPublisher, Metrics};

#[test]
fn each_kind_has_its_own_families_and_its_own_names() {
    let pool = Pool::bounded(1, 9).unwrap();
    (0..3).for_each(|_| pool.submit(|| ()).unwrap());
    pool.submit(|| std::panic::resume_unwind(Box::new(())))
        .unwrap();
    pool.wait().unwrap();
    let hot: HotPublisher<u8> = HotPublisher::new(2).unwrap();
    assert!((0..3).all(|n| hot.offer(n).is_ok()));
    let feed = hot.feed();
    assert!((0..5).all(|n| hot.offer(n).is_ok()));
    let (queue, _receiver) = weir_queue::bounded::<u8>(6);

    let mut metrics = Metrics::new();
    metrics.add("x", &pool).unwrap().add("x", &hot).unwrap();
    metrics.add("x", &feed.monitor()).unwrap();
    metrics.add("x", &queue).unwrap();
    metrics.add("y", &pool.submitter()).unwrap();
    assert!(metrics.add("y", &pool).is_err());

    let (text, waits) = (metrics.to_string(), pool.stats().wait.count);
    for lines in [
        "# TYPE weir_pool_completed_total counter\n\
         weir_pool_completed_total{name=\"x\"} 4\n\
         weir_pool_completed_total{name=\"y\"} 4",
        r#"weir_pool_accepted_total{name="x"} 4"#,
        r#"weir_pool_failed_total{name="x"} 1"#,
        r#"weir_pool_limit{name="x"} 9"#,
        &format!(r#"weir_pool_wait_duration_seconds_count{{name="x"}} {waits}"#),
        "# TYPE weir_pool_run_duration_seconds histogram",
        r#"weir_stream_wait_duration_seconds_count{name="x"} 0"#,
        r#"weir_pool_workers{name="x"} 1"#,
        r#"weir_publisher_published_total{name="x"} 8"#,
        r#"weir_publisher_dropped_total{name="x"} 3"#,
        r#"weir_publisher_subscribers{name="x"} 1"#,
        r#"weir_stream_queued{name="x"} 2"#,
        r#"weir_queue_limit{name="x"} 6"#,
    ] {
        assert!(text.contains(&format!("{lines}\n")), "{lines} in {text}");
    }
}
