//! Turns, in which streams run, share the workers' time with tasks.
//!
//! The tests count, with margins that only seconds of preemption inside a few short jobs could use up.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use weir_pool::raw::{Turn, spawn_internal};
use weir_pool::{Pool, Submitter};

use crate::kinds::{Kind, Tasks};
use crate::rig::{BRIEF, Rig, eventually};

const SHORT_JOBS: usize = 2000;

#[derive(Default)]
struct Counts {
    turns: AtomicUsize,
    tasks: AtomicUsize,
    is_over: AtomicBool,
}

/// Queues a turn that takes `time` and then queues another, until there have been `most` in all.
fn take_turns(pool: &Submitter, counts: &Arc<Counts>, time: Duration, most: usize) {
    let (next, counts) = (pool.clone(), Arc::clone(counts));
    spawn_internal(pool, move |turn| {
        thread::sleep(time);
        if counts.turns.fetch_add(1, SeqCst) + 1 >= most {
            counts.is_over.store(true, SeqCst);
        }
        if turn == Turn::Run && !counts.is_over.load(SeqCst) {
            take_turns(&next, &counts, time, most);
        }
    });
}

/// Queues a task that takes `time`, and counts if it starts before the turns are over.
fn queue_task(tasks: &Tasks, counts: &Arc<Counts>, time: Duration) {
    let counts = Arc::clone(counts);
    tasks.submit(move || {
        if !counts.is_over.load(SeqCst) {
            counts.tasks.fetch_add(1, SeqCst);
            thread::sleep(time);
        }
    });
}

#[test]
fn many_short_tasks_start_between_two_long_turns() {
    for kind in Kind::ALL {
        let rig = Rig::new(Pool::builder().workers(2).unbounded());
        let (gate, tasks, counts) = (rig.occupy(2), Tasks::new(&rig, kind), Arc::default());
        (0..SHORT_JOBS).for_each(|_| queue_task(&tasks, &counts, Duration::ZERO));
        (0..2).for_each(|_| take_turns(&rig, &counts, 4 * BRIEF, SHORT_JOBS / 10));
        gate.open();
        eventually(|| counts.tasks.load(SeqCst) == SHORT_JOBS || counts.is_over.load(SeqCst));
        assert_eq!(counts.tasks.load(SeqCst), SHORT_JOBS, "{kind:?}");
        rig.finish();
    }
}

#[test]
fn many_short_turns_start_between_two_long_tasks() {
    for kind in Kind::ALL {
        let rig = Rig::new(Pool::builder().workers(2).unbounded());
        let (gate, tasks, counts) = (rig.occupy(2), Tasks::new(&rig, kind), Arc::default());
        (0..SHORT_JOBS / 10).for_each(|_| queue_task(&tasks, &counts, 4 * BRIEF));
        (0..2).for_each(|_| take_turns(&rig, &counts, Duration::ZERO, SHORT_JOBS));
        gate.open();
        rig.wait().unwrap();
        let started = counts.tasks.load(SeqCst);
        assert!(started < SHORT_JOBS / 10, "{kind:?}: the turns came last");
        assert!(started > 0, "{kind:?}: the tasks came last");
    }
}
