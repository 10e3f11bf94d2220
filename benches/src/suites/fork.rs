//! Forks: recursions and parallel loops in which the calling thread takes part.
//!
//! Every contender has the same number of threads at work, except the serial programs and the pools
//! named `-default-size`, which have one more.

mod loops;
mod recursions;

use weir_bench_harness::{Cell, Goal, Threads};

pub fn cells(threads: &Threads) -> Vec<Cell> {
    let mut cells = recursions::cells(threads.workers);
    cells.extend(loops::cells(threads.workers));
    // The serial programs have no goal, and would otherwise not be published.
    cells.into_iter().map(Cell::listing_everyone).collect()
}

/// To be level with the best of `rivals`. Equally fast contenders differ by a few percent either way.
fn level_with(rivals: &'static [&'static str]) -> Goal {
    Goal::within(1.05).against(rivals)
}
