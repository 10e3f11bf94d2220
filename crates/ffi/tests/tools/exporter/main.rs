//! Prints a page of metrics for sources of every kind: the exporter's if the argument is `record`
//! or `record_verbatim`, and Weir's own if it is `text`.

use std::env;
use std::error::Error;

use metrics_exporter_prometheus::PrometheusBuilder;
use weir_pool::Pool;
use weir_stream::{Flow, HotPublisher, Metrics};

fn main() -> Result<(), Box<dyn Error>> {
    // Each source has some waits, because a quantile of none is not recorded.
    let (tx, rx) = weir_queue::bounded(4);
    tx.send(1)?;
    rx.recv()?;
    let (_tx, idle) = weir_queue::unbounded::<u8>();
    let pool = Pool::bounded(1, 4)?;
    pool.submit(|| ())?;
    pool.wait()?;
    let publisher: HotPublisher<u8> = HotPublisher::new(4)?;
    let feed = publisher.feed();
    let monitor = feed.monitor();
    assert!(publisher.offer(1).is_ok());
    publisher.close();
    assert_eq!(feed.last(), Ok(Some(1)));

    let labels = [("zone", "say \"hi\"} 1\nC:\\new año"), ("shard", "1")];
    let mut metrics = Metrics::new();
    metrics
        .add("x", &idle)?
        .add_labelled("x", &labels, &rx)?
        .add_labelled("x", &labels, &pool)?
        .add_labelled("x", &labels, &monitor)?
        .add_labelled("x", &labels, &publisher)?;

    let exporter = PrometheusBuilder::new().install_recorder()?;
    match env::args().nth(1).as_deref() {
        Some("record") => metrics.record(),
        Some("record_verbatim") => metrics.record_verbatim(),
        Some("text") => print!("{metrics}"),
        _ => return Err("expected record, record_verbatim or text".into()),
    }
    print!("{}", exporter.render());
    Ok(())
}
