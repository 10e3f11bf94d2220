//! `fork_for` and `pool_fork_for`. Every contender calls the same compiled body, so Rust and C share
//! their cells.

use std::time::Duration;

use weir_bench_harness::workload::fork::loops::{Load, run};
use weir_bench_harness::{Cell, Contender, Goal};
use weir_bench_peers::fork::c::Setup;
use weir_bench_peers::fork::rust;
use weir_pool::Pool;

use super::level_with;

/// How long the idle workers of a spinning pool spin: well over any pause between two loops.
const SPIN: Duration = Duration::from_millis(10);

const OPENMP: &[&str] = &["openmp-spins"];
const SPINNERS: &[&str] = &["openmp-spins", "pthreadpool-spins"];

pub fn cells(threads: usize) -> Vec<Cell> {
    let by_default = [
        Goal::times(0.8).against(OPENMP),
        Goal::times(1.0).against(&["rayon"]),
    ];
    let back_to_back = |(name, indices)| {
        let load = Load::BackToBack(indices);
        cell(name, load, threads, &by_default, &[level_with(SPINNERS)]).exactly(30)
    };
    let sizes = [
        ("loop/100", 100),
        ("loop/1k", 1000),
        ("loop/10k", 10_000),
        ("loop/1m", 1_000_000),
    ];
    let mut cells = Vec::from(sizes.map(back_to_back));
    let a_fifth = [Goal::times(5.0).against(OPENMP)];
    let paced = cell("cpu-at-1k", Load::Paced(10_000), threads, &a_fifth, &[]);
    cells.push(paced.exactly(150).max_rounds(3).in_any_state());
    cells
}

/// A cell with one list of goals for Weir's default pools, and one for those that spin.
fn cell(name: &str, load: Load, threads: usize, by_default: &[Goal], spinning: &[Goal]) -> Cell {
    let weir = |spin, goals: &[Goal]| {
        let from_c = Setup::weir("weir-c", threads, spin).loops(load);
        [from_rust(load, threads, spin), from_c]
            .map(|weir| goals.iter().copied().fold(weir, Contender::goal))
    };
    let c_peers = [Setup::openmp(threads), Setup::pthreadpool(threads)];
    Cell::new(format!("fork/{name}"), load.metrics())
        .with_all(weir(Duration::ZERO, by_default))
        .with_all(weir(SPIN, spinning).map(Contender::spinning))
        .with_all(rust::loops(load, threads))
        .with_all(c_peers.map(|peer| peer.loops(load).spinning()))
}

/// The caller takes the place of one worker, so the pool has as many workers as there are threads.
fn from_rust(load: Load, threads: usize, spin: Duration) -> Contender {
    Contender::weir("weir", move |millis| {
        let builder = Pool::builder().workers(threads).spin(spin);
        let pool = builder.build().expect("a pool");
        run(load, millis, |work| {
            // SAFETY: the chunks lie within the loop and do not overlap.
            pool.fork_for(0..work.indices, 0, |chunk| unsafe { work.visit(chunk) });
        })
    })
}
