//! Thread pools: throughput, latency, and what they cost while there is little to do.

use std::time::Duration;

use weir_bench_harness::workload::BATCH;
use weir_bench_harness::workload::pool::{ALLOCATIONS, CAPACITY, Load, OF_PERFECT, P99, Pool, run};
use weir_bench_harness::{Cell, Condition, Contender, Goal, Shape, Threads};
use weir_bench_peers::libweir::{self, Mode};
use weir_bench_peers::pools::{self, BOUNDED, FIRST_IN_FIRST_OUT};

pub fn cells(threads: &Threads) -> Vec<Cell> {
    let usual = Shape {
        senders: 1,
        receivers: threads.workers,
    };
    let mut cells = Vec::new();
    for condition in Condition::ALL {
        let shapes = threads.shapes_or(&[(1, 1), (1, 2), (1, 8), (4, 4)]);
        let mut timed: Vec<Cell> = shapes
            .into_iter()
            .map(|shape| empty(shape, condition))
            .collect();
        timed.extend(others(usual, condition));
        cells.extend(timed.into_iter().map(|cell| cell.under(condition)));
    }
    cells.extend(costs(usual).map(Cell::in_any_state));
    cells
}

fn empty(shape: Shape, condition: Condition) -> Cell {
    // With one worker, the rivals include a channel that is made for a single consumer.
    let lead = if shape.receivers == 1 { 1.0 } else { 1.5 };
    let goals = [
        (Mode::Bounded, Goal::times(lead).against(BOUNDED)),
        (Mode::Unbounded, Goal::times(1.0)),
        (Mode::Batches, Goal::times(lead).against(BOUNDED)),
    ];
    let weir = goals.into_iter().flat_map(|(mode, goal)| {
        both(mode, Load::Empty, shape).map(|weir| with_goals(weir, [condition.goal(goal)]))
    });
    let cell = peers(&format!("empty/{shape}"), Load::Empty, shape).with_all(weir);
    // A million take Weir about as long as the scheduler can take to spread new threads.
    match condition {
        Condition::Quiet => cell.longer(3).up_to(4_000_000).listing_everyone(),
        Condition::Busy | Condition::OneCpu => cell,
    }
}

fn others(shape: Shape, condition: Condition) -> [Cell; 7] {
    let level = condition.goal(Goal::times(1.0));
    // Goals that hold on a quiet machine only.
    let if_quiet = |goal| (condition == Condition::Quiet).then_some(goal);
    let compute = |micros, times, percent| {
        let ratio = Some(condition.goal(Goal::times(times)));
        let goals = [ratio, if_quiet(Goal::at_least(percent).on(OF_PERFECT))];
        let load = Load::Compute(Duration::from_micros(micros));
        let cell = bounded(
            &format!("{micros}us"),
            load,
            shape,
            goals.into_iter().flatten(),
        );
        // The scheduler takes milliseconds to spread new threads, which a short run counts as waste.
        match condition {
            Condition::Quiet => cell.longer(8).max_rounds(3),
            Condition::Busy | Condition::OneCpu => cell,
        }
    };
    let closure = |name, load| {
        peers(name, load, shape).with(with_goals(from_rust(Mode::Bounded, load, shape), [level]))
    };
    let tree = [
        level.against(FIRST_IN_FIRST_OUT),
        Goal::within(2.0).against(&["rayon"]),
    ];
    let unbounded_tree = with_goals(from_rust(Mode::Unbounded, Load::Tree, shape), tree);
    let latency = [level, level.on(P99)];
    let wake_up = latency
        .into_iter()
        .chain(if_quiet(Goal::within(1.1).against(&["pthread"])));
    [
        compute(1, 1.1, 90.0),
        compute(10, 1.0, 99.0),
        closure("closure-64", Load::Closure64),
        closure("closure-256", Load::Closure256),
        bounded("tree", Load::Tree, shape, tree).with(unbounded_tree),
        bounded("latency-hot", Load::Latency(Duration::ZERO), shape, latency),
        bounded(
            "latency-1ms",
            Load::Latency(Duration::from_millis(1)),
            shape,
            wake_up,
        )
        .exactly(101)
        .max_rounds(3),
    ]
}

fn costs(shape: Shape) -> [Cell; 3] {
    let one_worker = Shape {
        senders: 1,
        receivers: 1,
    };
    // A few allocations in the whole run are not one per task.
    let flat = [Goal::at_most(1.0), Goal::at_most(0.0001).on(ALLOCATIONS)];
    [
        bounded(
            "cpu-at-10k",
            Load::Trickle,
            shape,
            [Goal::within(1.15).against(&["pthread"])],
        )
        .exactly(500)
        .listing_everyone(),
        bounded("idle", Load::Idle, shape, [Goal::at_most(0.0)])
            .exactly(300)
            .max_rounds(1),
        bounded("memory", Load::Backlog, one_worker, flat)
            .exactly(5_000_000)
            .max_rounds(1)
            .counting_allocations(),
    ]
}

fn peers(name: &str, load: Load, shape: Shape) -> Cell {
    Cell::new(format!("pool/{name}"), load.metrics()).with_all(pools::contenders(load, shape))
}

/// The peers, and a bounded Weir pool from Rust and from C.
fn bounded(
    name: &str,
    load: Load,
    shape: Shape,
    goals: impl IntoIterator<Item = Goal> + Clone,
) -> Cell {
    let weir = both(Mode::Bounded, load, shape).map(|weir| with_goals(weir, goals.clone()));
    peers(name, load, shape).with_all(weir)
}

/// A pool that spins buys its speed with CPU time, so no goal takes one as its rival.
fn with_goals(contender: Contender, goals: impl IntoIterator<Item = Goal>) -> Contender {
    goals
        .into_iter()
        .map(Goal::among_sleepers)
        .fold(contender, Contender::goal)
}

fn both(mode: Mode, load: Load, shape: Shape) -> [Contender; 2] {
    [
        from_rust(mode, load, shape),
        libweir::contender(mode, load, shape),
    ]
}

fn from_rust(mode: Mode, load: Load, shape: Shape) -> Contender {
    let name = match mode {
        Mode::Bounded => "weir",
        Mode::Unbounded => "weir-unbounded",
        Mode::Batches => "weir-batch",
    };
    Contender::weir(name, move |items| {
        let pool = match mode {
            Mode::Bounded | Mode::Batches => weir_pool::Pool::bounded(shape.receivers, CAPACITY),
            Mode::Unbounded => weir_pool::Pool::unbounded(shape.receivers),
        };
        run(
            Weir {
                pool: pool.expect("a pool"),
                mode,
            },
            load,
            shape,
            items,
        )
    })
}

struct Weir {
    pool: weir_pool::Pool,
    mode: Mode,
}

impl Pool for Weir {
    fn submit(&self, task: impl FnOnce() + Send + 'static) {
        assert!(self.pool.submit(task).is_ok());
    }

    fn submit_all(&self, mut tasks: impl Iterator<Item = impl FnOnce() + Send + 'static>) {
        if self.mode != Mode::Batches {
            return tasks.for_each(|task| self.submit(task));
        }
        let mut batch = Vec::with_capacity(BATCH);
        loop {
            batch.extend(tasks.by_ref().take(BATCH));
            if batch.is_empty() {
                return;
            }
            assert!(self.pool.submit_batch(&mut batch).is_ok());
        }
    }
}
