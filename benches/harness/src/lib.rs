//! Runs contenders in turn on the same workloads, and compares them.
//!
//! A *suite* is a function that lists [`Cell`]s. A cell is one workload under one [`Condition`], with
//! the [`Contender`]s that run it: peers, and Weir's own entries, which carry [`Goal`]s. A *round* runs
//! every contender of a cell once, each in a process of its own.
//!
//! ```
//! use weir_bench_harness::{Cell, Contender, Goal, Metric, per_item};
//!
//! let sum = |items: u64| {
//!     let start = std::time::Instant::now();
//!     let total: u64 = (0..items).map(std::hint::black_box).sum();
//!     let reading = per_item(start, items);
//!     assert_eq!(total, items * (items - 1) / 2, "a wrong result fails the run");
//!     reading
//! };
//! let cell = Cell::new("demo/sum", &[Metric::PER_ITEM])
//!     .with(Contender::peer("iterator", sum))
//!     .with(Contender::weir("weir", sum).goal(Goal::times(1.0)));
//! ```
//!
//! This crate knows nothing of Weir, so that a change to Weir does not recompile it.

mod cell;
mod cell_tables;
mod chart;
mod child;
mod comparison;
mod headlines;
pub mod machine;
mod options;
mod page;
mod release;
mod results;
mod runner;
mod summary;
mod terminal;
pub mod workload;

use std::path::PathBuf;
use std::process::ExitCode;

pub use cell::{Cell, Condition, Contender, Goal, Metric, Reading, per_item};
pub use headlines::Headline;
pub use options::{Shape, Threads};

/// Lists the cells of one subject, for the thread counts asked for.
pub type Suite = fn(&Threads) -> Vec<Cell>;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Does what the command line asks, with these suites. `--publish` puts `headlines` in the manual.
pub fn main(suites: &[Suite], headlines: &[Headline]) -> ExitCode {
    let outcome = options::Options::parse(std::env::args_os().skip(1)).and_then(|options| {
        let cells: Vec<Cell> = suites
            .iter()
            .flat_map(|suite| suite(&options.threads))
            .collect();
        runner::run(&options, cells, headlines)
    });
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("compare: {error}");
            ExitCode::FAILURE
        }
    }
}

/// The top of the source tree that this program was built from. The harness's tests name another.
fn root() -> PathBuf {
    let own = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");
    std::env::var_os("WEIR_BENCH_ROOT").map_or(own.into(), PathBuf::from)
}

/// A path under make's build directory.
pub fn built(path: &str) -> PathBuf {
    root().join("build").join(path)
}
