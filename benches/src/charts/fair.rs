//! A quiet tenant's waits and refusals while another floods, in a pool that is fair and one that is not.

#[path = "../suites/fair/scenario.rs"]
mod scenario;

use std::thread;
use std::time::Duration;

use crate::svg::{BLUE, ORANGE, Plot, label, page};
use scenario::{COST, FLOOD, TARGET, WORKERS, pool, run, tenant};
use weir_bench_harness::workload::arrivals::{Arrival, Record};

const LENGTH: Duration = Duration::from_secs(12);
const QUIET: u64 = FLOOD + 1;
const QUIET_LOAD: f64 = 0.2;
const FLOOD_LOAD: f64 = 20.0;
/// The tasks that are due within this many milliseconds make one point.
const STEP_MS: u128 = 250;
const WAITS: Plot = Plot {
    top: 112.0,
    bottom: 292.0,
    length: LENGTH,
    grid: &["0 ms", "20 ms", "40 ms", "60 ms", "80 ms"],
    scale: |ms| ms / 20.0,
};
const REFUSALS: Plot = Plot {
    top: 364.0,
    bottom: 464.0,
    length: LENGTH,
    grid: &["0%", "50%", "100%"],
    scale: |share| share * 2.0,
};

fn step(arrival: &Arrival) -> u128 {
    arrival.due.as_millis() / STEP_MS
}

/// One pool's lines in both plots. `row` sets its labels apart from the other's.
fn series(name: &str, colour: &str, row: f64, sent: &[Arrival], ran: &[Record]) -> String {
    let (mut medians, mut longest, mut refused) = (Vec::new(), Vec::new(), Vec::new());
    for due in sent.chunk_by(|a, b| step(a) == step(b)) {
        let middle = (step(&due[0]) as f64 + 0.5) * STEP_MS as f64 / 1e3;
        let records = ran.iter().filter(|r| step(&r.arrival) == step(&due[0]));
        let mut waits: Vec<f64> = records.map(Record::wait_ms).collect();
        waits.sort_by(f64::total_cmp);
        refused.push((middle, 1.0 - waits.len() as f64 / due.len() as f64));
        if let Some(&last) = waits.last() {
            medians.push((middle, waits[waits.len() / 2]));
            longest.push((middle, last));
        }
    }
    let worst = ran.iter().map(Record::wait_ms).fold(0.0, f64::max);
    let worst = format!("longest wait {worst:.0} ms");
    let counts = format!("{} of {} refused", sent.len() - ran.len(), sent.len());
    let height = |plot: &Plot| plot.top + (plot.bottom - plot.top) * row;
    WAITS.band(colour, &medians, &longest)
        + &label(height(&WAITS), colour, name, &worst)
        + &REFUSALS.line(colour, &refused)
        + &label(height(&REFUSALS), colour, name, &counts)
}

pub fn draw() -> String {
    let quiet = tenant(QUIET, QUIET_LOAD, COST, Duration::ZERO..LENGTH);
    let flood = tenant(FLOOD, FLOOD_LOAD, COST, LENGTH / 3..LENGTH * 2 / 3);
    let quiet_records = |is_fair| {
        let pool = pool(is_fair).build().expect("the pool starts");
        let mut records = run(pool, is_fair, &[&flood, &quiet]);
        records.retain(|record| record.arrival.class == QUIET);
        records
    };
    let (plain, fair) = thread::scope(|threads| {
        let plain = threads.spawn(|| quiet_records(false));
        let fair = quiet_records(true);
        (plain.join().expect("the run ends"), fair)
    });

    let key = format!(
        "{WORKERS} workers, tasks of {} ms, target_wait {} ms in both pools. \
         The quiet tenant sends {:.0}% of what the workers can do.",
        COST.as_millis(),
        TARGET.as_millis(),
        100.0 * QUIET_LOAD,
    );
    let waits = format!("Its waits: the median of each {STEP_MS} ms, and a band up to the longest");
    let flooded = format!("another tenant sends {FLOOD_LOAD}x");
    let body = [
        WAITS.heading(32.0, &waits),
        WAITS.axes(),
        WAITS.phases(["alone".into(), flooded, "alone".into()]),
        REFUSALS.heading(16.0, "The share of its tasks that are refused"),
        REFUSALS.axes(),
        series("without fair", ORANGE, 0.3, &quiet, &plain),
        series("fair(true)", BLUE, 0.88, &quiet, &fair),
    ];
    page(500, "A quiet tenant beside a flood", &key, &body.concat())
}
