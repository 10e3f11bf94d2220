//! `join` and `pool_fork_join`. Where the recursion's own code takes much of the time, Rust and C
//! have a cell each, so that a cell compares pools and not compilers.

use std::time::Duration;

use weir_bench_harness::workload::fork::recursion::{Job, Load, run};
use weir_bench_harness::{Cell, Contender, Goal};
use weir_bench_peers::fork::c::Setup;
use weir_bench_peers::fork::rust;
use weir_pool::Pool;

use super::level_with;

const RUST_PEERS: &[&str] = &["rayon", "chili"];
const C_PEERS: &[&str] = &["onetbb", "openmp-spins"];
const ALL_PEERS: &[&str] = &["rayon", "chili", "onetbb", "openmp-spins"];

/// How long a run repeats its recursion.
const MILLIS: u64 = 60;

pub fn cells(threads: usize) -> Vec<Cell> {
    let cell =
        |name: &str, load: Load| Cell::new(format!("fork/{name}"), load.metrics()).exactly(MILLIS);
    let rust =
        |name, load, goals: &[Goal]| cell(name, load).with_all(in_rust(load, threads, goals));
    // The peers in C can take a second for one pass.
    let c = |name, load, goal| {
        let contenders = in_c(load, threads, goal);
        cell(name, load).with_all(contenders).max_rounds(3)
    };
    let both = |name, load, goal| rust(name, load, &[goal]).with_all(in_c(load, threads, goal));
    let ahead_of = |rivals| Goal::times(1.0).against(rivals);
    let fib = [ahead_of(RUST_PEERS), Goal::times(2.5).against(&["rayon"])];
    vec![
        rust("fib/rust", Load::Fib, &fib),
        c("fib/c", Load::Fib, ahead_of(C_PEERS)),
        rust("tree/rust", Load::Tree, &[ahead_of(RUST_PEERS)]),
        c("tree/c", Load::Tree, ahead_of(C_PEERS)),
        rust("lopsided/rust", Load::Lopsided, &[level_with(RUST_PEERS)]),
        c("lopsided/c", Load::Lopsided, level_with(C_PEERS)),
        both("sort", Load::Sort, level_with(ALL_PEERS)),
        both("sleep", Load::Sleep, Goal::at_most(105.0))
            .max_rounds(1)
            .in_any_state(),
        // A little stricter than 1 MiB above the serial program, which hardly grows.
        both("memory", Load::Memory, Goal::at_most(1.0))
            .max_rounds(1)
            .in_any_state(),
    ]
}

/// The workers that make `threads` together with the caller. A pool has at least one.
fn beside_caller(threads: usize) -> usize {
    (threads - 1).max(1)
}

fn in_rust(load: Load, threads: usize, goals: &[Goal]) -> Vec<Contender> {
    let weir = |name, workers| {
        Contender::weir(name, move |millis| {
            run(load, millis, || {
                let pool = Pool::builder().workers(workers).build().expect("a pool");
                move |job: Job<'_>| perform(&pool, job)
            })
        })
    };
    let judged = weir("weir", beside_caller(threads));
    let mut contenders = vec![
        goals.iter().copied().fold(judged, Contender::goal),
        weir("weir-default-size", threads),
    ];
    contenders.extend(rust::recursions(load, threads));
    contenders
}

fn in_c(load: Load, threads: usize, goal: Goal) -> [Contender; 5] {
    let weir = |name, workers| Setup::weir(name, workers, Duration::ZERO).recursion(load);
    [
        weir("weir-c", beside_caller(threads)).goal(goal),
        weir("weir-c-default-size", threads),
        Setup::serial().recursion(load),
        Setup::onetbb(threads).recursion(load),
        Setup::openmp(threads).recursion(load).spinning(),
    ]
}

weir_bench_harness::recursions!(&Pool);

#[inline(always)]
fn join<A: Send, B: Send>(
    pool: &Pool,
    a: impl FnOnce(&Pool) -> A + Send,
    b: impl FnOnce(&Pool) -> B + Send,
) -> (A, B) {
    pool.join(move || a(pool), move || b(pool))
}
