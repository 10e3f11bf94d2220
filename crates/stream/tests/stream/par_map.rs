//! Parallel work: order, the bound on items in flight, and that nothing finished is held back.

use std::sync::mpsc;
use std::sync::{Arc, Barrier};

use weir_stream::{DropReason, Error, Flow, from_iter, range};

use crate::support::*;

/// Work that gives its item back, and waits at `gate` for those that are `held`.
fn holding(gate: &Gate, held: fn(u32) -> bool) -> impl Fn(u32) -> u32 + Send + Sync + use<> {
    let gate = gate.clone();
    move |n| {
        if held(n) {
            gate.pass();
        }
        n
    }
}

#[test]
fn results_keep_their_order() {
    for (workers, in_flight) in [(1, 1), (2, 3), (4, 256), (2, usize::MAX)] {
        let pool = pool(workers);
        let flow = range(0..5000).par_map(&pool, in_flight, |n| n * 3).unwrap();
        assert_eq!(
            finishes(|| flow.collect()),
            Ok(Vec::from_iter((0..5000).map(|n| n * 3)))
        );
    }
}

#[test]
fn results_that_wait_their_turn_count_against_the_bound() {
    let (pool, gate, asked, finished) = (pool(2), Gate::default(), Log::new(), Log::new());
    let (ask, finish, work) = (
        asked.writer(),
        finished.writer(),
        holding(&gate, |n| n == 0),
    );
    let flow = range(0..100)
        .inspect(move |&n| ask(n))
        .par_map(&pool, 8, move |n| {
            finish(work(n));
            n
        });
    let probe = Probe::on(flow.unwrap());
    probe.request(u64::MAX);
    eventually(|| finished.len() == 7);
    probe.expect_nothing_yet();
    assert_eq!(asked.len(), 8);
    gate.open();
    probe.expect(0..100).expect_complete();
}

#[test]
fn unordered_results_pass_a_slow_one() {
    let (pool, gate) = (pool(2), Gate::default());
    let flow = range(0..100)
        .par_map_unordered(&pool, 8, holding(&gate, |n| n == 0))
        .unwrap();
    let mut results = flow.into_iter().map(Result::unwrap);
    let mut others: Vec<_> = results.by_ref().take(99).collect();
    others.sort_unstable();
    assert_eq!(others, Vec::from_iter(1..100));
    gate.open();
    assert_eq!(finishes(|| results.collect::<Vec<_>>()), [0]);
}

#[test]
fn as_many_items_as_workers_run_at_once() {
    let (pool, barrier) = (pool(4), Arc::new(Barrier::new(4)));
    let flow = range(0..400)
        .par_map(&pool, 64, move |n| (barrier.wait(), n).1)
        .unwrap();
    assert_eq!(finishes(move || (flow.last(), pool)).0, Ok(Some(399)));
}

#[test]
fn a_finished_result_is_not_held_back_by_slow_items_behind_it() {
    for slow_from in [|n| n >= 1, |n| n >= 40, |n| n >= 300] {
        let (pool, gate) = (pool(1), Gate::default());
        let flow = range(0..1000)
            .par_map(&pool, 256, holding(&gate, slow_from))
            .unwrap();
        let fast = (0..).take_while(|&n| !slow_from(n)).count();
        let mut results = flow.into_iter();
        assert_eq!(
            finishes(move || results.nth(fast - 1)),
            Some(Ok(fast as u32 - 1))
        );
        gate.open();
    }
}

#[test]
fn a_source_that_blocks_on_its_own_pool_holds_back_nothing() {
    let (reader, workers) = (pool(1), pool(2));
    let (lines, terminal) = mpsc::channel();
    let (output, printed) = mpsc::channel();
    let flow = from_iter(terminal)
        .publish_on(&reader, 64)
        .unwrap()
        .par_map(&workers, 64, |n| n + 1)
        .unwrap();
    let result = background(move || flow.for_each(|n| output.send(n).unwrap()));
    for burst in [1, 3, 200] {
        (0..burst).for_each(|n| lines.send(n).unwrap());
        (0..burst).for_each(|n| assert_eq!(printed.recv_timeout(PATIENCE), Ok(n + 1)));
    }
    drop(lines);
    assert_eq!(result(), Ok(()));
}

#[test]
fn finished_results_go_out_before_the_source_is_called_again() {
    let pool = Arc::new(pool(1));
    let order = Log::new();
    let (produce, consume, idle) = (order.writer(), order.writer(), Arc::clone(&pool));
    // The source's second call returns only after the first item's work is done.
    let source = from_iter((0..3).filter(move |_| {
        idle.wait_timeout(PATIENCE).unwrap();
        produce("source");
        true
    }));
    let flow = source.par_map(&pool, 64, |n| n).unwrap();
    finishes(move || flow.for_each(|_| consume("result"))).unwrap();
    assert!(order.entries()[..3].contains(&"result"));
}

#[test]
fn errors_come_after_the_results_before_them() {
    let pool = pool(2);
    let flow = range(0..)
        .try_map(below(50))
        .par_map(&pool, 16, |n| n)
        .unwrap();
    Probe::on(flow)
        .request(50)
        .expect(0..50)
        .expect_error(Error::Failed(50));

    let flow = range(0..)
        .par_map(&pool, 16, |n| {
            below(50)(n).unwrap_or_else(|_| panic!("boom"))
        })
        .unwrap();
    Probe::on(flow)
        .request(50)
        .expect(0..50)
        .expect_error(panicked("boom"));
}

#[test]
fn a_cancel_drops_queued_running_and_finished_items_once() {
    let (pool, gate, dropped, started) = (pool(1), Gate::default(), Log::new(), Log::new());
    let (start, work) = (started.writer(), holding(&gate, |n| n == 3));
    let flow = range(0..)
        .map(dropped.tracker())
        .par_map(&pool, 8, move |item| {
            start(item.0);
            work(item.0);
            item
        });
    let probe = Probe::on(flow.unwrap());
    eventually(|| started.len() == 4);
    probe.cancel();
    gate.open();
    dropped.expect_each_once(8);
    pool.wait_timeout(PATIENCE).unwrap();
    assert_eq!(started.entries(), [0, 1, 2, 3]);
}

#[test]
fn a_cancel_gives_each_input_and_result_to_its_handler() {
    let (pool, gate, started) = (pool(1), Gate::default(), Log::new());
    let (inputs, results) = (Log::new(), Log::new());
    let (start, work) = (started.writer(), holding(&gate, |n| n == 3));
    let (input, result) = (inputs.writer(), results.writer());
    let flow = range(0..)
        .par_map(&pool, 8, move |n| {
            start(n);
            work(n)
        })
        .unwrap()
        .on_drop(
            move |n, reason| {
                input((n, reason));
                panic!("a handler's panic costs no other item its turn");
            },
            move |n, reason| result((n, reason)),
        );
    let probe = Probe::on(flow);
    eventually(|| started.len() == 4);
    probe.cancel();
    gate.open();
    pool.wait_timeout(PATIENCE).unwrap();
    let cancelled = |n| (n, DropReason::Cancelled);
    assert_eq!(inputs.entries(), [4, 5, 6, 7].map(cancelled));
    assert_eq!(results.entries(), [0, 1, 2, 3].map(cancelled));
}

#[test]
fn results_behind_an_error_go_to_the_handler() {
    let (pool, results, started) = (pool(2), Log::new(), Arc::new(Barrier::new(2)));
    let result = results.writer();
    // Item 1 fails only once the other worker has started 4.
    let flow = range(0..5)
        .par_map(&pool, 8, move |n| {
            if n == 1 || n == 4 {
                started.wait();
            }
            assert!(n != 1, "boom");
            n
        })
        .unwrap()
        .on_drop(|_, _| {}, move |n, _| result(n));
    let probe = Probe::on(flow);
    probe.request(5).expect([0]).expect_error(panicked("boom"));
    pool.wait_timeout(PATIENCE).unwrap();
    assert!(results.entries().contains(&4));
    assert!(results.entries().iter().all(|&n| n > 1));
}

#[test]
fn a_shutdown_is_noticed_while_upstream_keeps_dropping_items() {
    let pool = pool(1);
    let flow = range(0_u64..)
        .on_backpressure_latest()
        .par_map(&pool, 4, |n| n)
        .unwrap();
    pool.shutdown().unwrap();
    assert_eq!(finishes(|| flow.last()), Err(Error::ShutDown));
}
