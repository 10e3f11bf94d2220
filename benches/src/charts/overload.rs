//! The waits in three pools at once, while the work slows down and recovers.

#[path = "../suites/overload/scenario.rs"]
mod scenario;

use std::thread;
use std::time::Duration;

use crate::svg::{BLACK, BLUE, ORANGE, Plot, label, page};
use scenario::{LENGTH, Outcome, SERVICE, TARGET, period, pool, run, wait_ms};

const LOAD: f64 = 2.0;
/// The tasks that start within this many milliseconds make one point.
const STEP_MS: u128 = 100;
const WAITS: Plot = Plot {
    top: 92.0,
    bottom: 392.0,
    length: LENGTH,
    grid: &["1 ms", "10 ms", "100 ms", "1 s", "10 s"],
    scale: f64::log10,
};

/// The median as a line, the longest wait as a band above it, and a label at the line's end.
fn series(name: &str, colour: &str, Outcome { starts, refusals }: &Outcome) -> String {
    let step = |at: Duration| at.min(LENGTH - LENGTH / 1000).as_millis() / STEP_MS;
    let [medians, longest] = [50, 100].map(|percent| {
        let steps = starts.chunk_by(|a, b| step(a.0) == step(b.0));
        let points = steps.map(|tasks| {
            let middle = (step(tasks[0].0) as f64 + 0.5) * STEP_MS as f64 / 1e3;
            (middle, wait_ms(tasks, percent))
        });
        points.collect::<Vec<_>>()
    });
    let end = WAITS.y(medians[medians.len() - 1].1);
    let counts = format!("{} ran, {} refused", starts.len(), refusals.len());
    WAITS.band(colour, &medians, &longest) + &label(end, colour, name, &counts)
}

pub fn draw() -> String {
    let period = period(LOAD, 0);
    let target = format!("target_wait {} ms", TARGET.as_millis());
    let runs = [
        ("unbounded", BLACK, pool().unbounded()),
        ("1,024 slots", ORANGE, pool()),
        (&target, BLUE, pool().target_wait(TARGET)),
    ]
    .map(|(name, colour, pool)| (name, colour, thread::spawn(move || run(pool, [period; 3]))));

    let title = "How long tasks wait while the work slows down and recovers";
    let key = format!(
        "{:.0} tasks a second for two workers. Line: the median of each {STEP_MS} ms. \
         Band: up to the longest. Logarithmic scale.",
        1.0 / period.as_secs_f64()
    );
    let phases = SERVICE.map(|service| format!("tasks take {} ms", service.as_secs_f64() * 1e3));
    let mut body = WAITS.axes() + &WAITS.phases(phases);
    for (name, colour, run) in runs {
        body += &series(name, colour, &run.join().expect("the run is checked"));
    }
    page(428, title, &key, &body)
}
