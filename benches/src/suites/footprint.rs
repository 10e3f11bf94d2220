//! The time to start and stop a pool, and the memory of an empty queue.

use weir_bench_harness::workload::footprint::{
    BYTES, PER_POOL, WORKERS, heap_of_each, start_and_stop,
};
use weir_bench_harness::workload::tally::record;
use weir_bench_harness::{Cell, Contender, Goal, Threads};
use weir_bench_peers::{libweir, pools, queues};

pub fn cells(_: &Threads) -> Vec<Cell> {
    vec![pool(), queue(None), queue(Some(1024))]
}

fn pool() -> Cell {
    let round = |number| {
        let pool = weir_pool::Pool::unbounded(WORKERS).expect("a pool");
        assert!(pool.submit(move || record(number)).is_ok());
        pool.shutdown().expect("a shutdown");
    };
    let from_rust = Contender::weir("weir", move |rounds| start_and_stop(rounds, round));
    let goal = Goal::within(1.3).against(&["bare-threads"]);
    Cell::new("footprint/start-stop", &[PER_POOL])
        .longer(3)
        .with_all(pools::starting_and_stopping())
        .with_all([from_rust, libweir::starting_and_stopping()].map(|weir| weir.goal(goal)))
}

fn queue(capacity: Option<usize>) -> Cell {
    let size = capacity.map_or("unbounded".to_owned(), |slots| slots.to_string());
    let make = move || capacity.map_or_else(weir_queue::unbounded::<u64>, weir_queue::bounded);
    let weir = Contender::weir("weir", move |count| heap_of_each(count, make));
    Cell::new(format!("footprint/queue/{size}"), &[BYTES])
        .exactly(1000)
        .max_rounds(1)
        .in_any_state()
        .listing_everyone()
        .with_all(queues::empty(capacity))
        .with(weir.goal(Goal::within(1.5).against(&["crossbeam"])))
}
