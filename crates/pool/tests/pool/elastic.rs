//! Pools that grow when tasks wait, and retire idle workers.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::Duration;

use weir_pool::{Builder, Error, Pool};

use crate::kinds::{Kind, Tasks};
use crate::rig::{BRIEF, Gate, LONG, Rig, assert_err, eventually, sized};

fn elastic(min: usize, max: usize, idle: Duration) -> Builder {
    Pool::builder().elastic(min, max).idle_timeout(idle)
}

#[test]
fn it_grows_as_soon_as_a_task_waits_and_stops_at_the_maximum() {
    let rig = Rig::new(elastic(0, 4, LONG * 9));
    assert_eq!(rig.stats().workers, 0);
    let _gates = [1, 2, 3, 4].map(|workers| {
        let gate = rig.occupy(1);
        assert_eq!(rig.stats().workers, workers);
        gate
    });
    rig.queue([0]);
    assert_err!(rig.wait_timeout(BRIEF), Error::Timeout);
    assert_eq!((rig.stats().workers, rig.stats().queued), (4, 1));
}

#[test]
fn a_batch_gets_a_worker_for_each_task() {
    let rig = Rig::new(elastic(1, 6, Duration::ZERO));
    for _ in 0..30 {
        let gate = rig.gate();
        let mut tasks = Vec::from_iter((0..6).map(|_| gate.task()));
        rig.submit_batch(&mut tasks).unwrap();
        gate.await_arrivals(6);
        gate.open();
    }
}

#[test]
fn idle_workers_retire_down_to_the_minimum() {
    for min in [0, 2] {
        let rig = Rig::new(elastic(min, 4, BRIEF));
        for _ in 0..2 {
            rig.occupy(4).open();
            eventually(|| rig.stats().workers == min as u64);
        }
    }
}

#[test]
fn a_task_that_arrives_as_the_last_worker_retires_runs() {
    for idle in [0, 20, 100].map(Duration::from_micros) {
        let rig = Rig::new(elastic(0, 1, idle));
        for round in 0..200 {
            assert_eq!(rig.on_worker(move |_, _| round), round);
        }
    }
}

#[test]
fn a_pool_without_workers_can_be_waited_for_and_shut_down() {
    let rig = Rig::new(elastic(0, 2, BRIEF));
    rig.wait().unwrap();
    assert_eq!(rig.finish().accepted, 0);
}

#[test]
fn it_grows_and_does_not_shrink_during_a_drain() {
    let rig = Rig::new(elastic(0, 3, Duration::ZERO));
    let children = rig.gate();
    let mut tasks = vec![children.task(), children.task()];
    let last = rig.gate();
    let wait = last.task();
    let (gate, _result) = rig.occupy_then(move |pool, _| {
        pool.submit_batch(&mut tasks).unwrap();
        wait();
    });
    assert_err!(rig.shutdown_timeout(BRIEF), Error::Timeout);
    gate.open();
    children.await_arrivals(2);
    children.open();
    assert_err!(rig.shutdown_timeout(BRIEF), Error::Timeout);
    assert_eq!(rig.stats().workers, 3);
    last.open();
    rig.finish();
}

#[test]
fn a_paused_pool_grows_only_once_resumed() {
    let rig = Rig::new(elastic(0, 2, BRIEF));
    rig.pause().unwrap();
    rig.queue([0]);
    assert_eq!(rig.stats().workers, 0);
    rig.resume().unwrap();
    eventually(|| rig.log.ran() == [0]);
}

#[test]
fn it_tries_again_by_itself_after_a_start_hook_fails() {
    let tries = Arc::new(AtomicU32::new(0));
    let counted = Arc::clone(&tries);
    let hook = move |_| match counted.fetch_add(1, SeqCst) {
        0 | 1 => Err("not yet"),
        _ => Ok(()),
    };
    let rig = Rig::new(elastic(0, 1, LONG).on_start(hook));
    rig.queue([0]);
    eventually(|| rig.log.ran() == [0]);
    assert_eq!(tries.load(SeqCst), 3);
}

#[test]
fn a_pool_can_become_elastic_and_fixed_again() {
    let rig = Rig::new(sized(3, 10).idle_timeout(BRIEF));
    rig.resize_elastic(0, 5).unwrap();
    eventually(|| rig.stats().workers == 0);
    rig.occupy(5).open();
    rig.resize(2).unwrap();
    eventually(|| rig.stats().workers == 2);
    rig.occupy(2).open();
}

#[test]
fn an_immediate_shutdown_needs_no_worker_for_a_task_that_arrives_late() {
    let rig = Rig::new(elastic(0, 1, LONG).on_start(|_| Err("never")));
    let (gate, submitter) = rig.preempt_submitter(0);
    assert_err!(rig.shutdown_now_timeout(BRIEF), Error::Timeout);
    gate.open();
    eventually(|| rig.log.settled() == [0]);
    submitter.join().unwrap();
    assert_eq!(rig.finish().dropped_cancelled, 1);
}

#[test]
fn one_preempted_submitter_does_not_start_a_worker_for_every_seat() {
    let rig = Rig::new(elastic(0, 8, LONG));
    let (gate, submitter) = rig.preempt_submitter(0);
    rig.queue([1]);
    assert_err!(rig.wait_timeout(BRIEF * 4), Error::Timeout);
    assert!(rig.stats().workers <= 2);
    gate.open();
    assert_eq!(rig.finish().completed, 2);
    submitter.join().unwrap();
}

#[test]
fn slow_start_hooks_run_side_by_side() {
    for kind in [Kind::Plain, Kind::Handle, Kind::Token, Kind::Group] {
        let hooks = Gate::default();
        let inside = hooks.clone();
        let rig = Rig::new(Pool::builder().elastic(0, 8).on_start(move |_| {
            inside.pass();
            Ok::<(), std::convert::Infallible>(())
        }));
        let (gate, tasks) = (rig.gate(), Tasks::new(&rig, kind));
        (0..8).for_each(|_| tasks.submit(gate.task()));
        hooks.await_arrivals(8);
        hooks.open();
        gate.await_arrivals(8);
    }
}

#[test]
fn slow_stop_hooks_hold_up_neither_each_other_nor_new_workers() {
    let hooks = Gate::default();
    let inside = hooks.clone();
    let builder = Pool::builder().elastic(0, 32).idle_timeout(BRIEF);
    let rig = Rig::new(builder.on_stop(move |_| inside.pass()));
    rig.occupy(4).open();
    hooks.await_arrivals(4);
    let gate = rig.gate();
    (0..4).for_each(|_| rig.submit(gate.task()).unwrap());
    gate.await_arrivals(4);
    hooks.open();
}

#[test]
fn new_workers_avoid_the_index_of_one_that_is_in_its_stop_hook() {
    for held in 1..4 {
        let hooks = Gate::default();
        let inside = hooks.clone();
        let hook = move |index| {
            if index < held {
                inside.pass();
            }
        };
        let rig = Rig::new(elastic(0, 4, BRIEF).on_stop(hook));
        rig.occupy(held).open();
        hooks.await_arrivals(held);
        rig.occupy(4 - held);
        hooks.open();
        rig.occupy(held);
    }
}
