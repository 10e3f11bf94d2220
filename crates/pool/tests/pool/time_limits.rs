//! Deadlines, `max_wait` and `target_wait`.
//!
//! Only lower bounds on time are relied on: a task can be made slow, but not fast.

use std::sync::mpsc;
use std::thread;
use std::thread::sleep;
use std::time::{Duration, Instant};

use weir_pool::DropReason::Expired;
use weir_pool::{Builder, Overflow, Pool, Refusal};

use crate::kinds::{Kind, Tasks};
use crate::rig::{BRIEF, Gate, LONG, Later, POLICIES, Rig, sized};

const MAX_WAIT: Duration = Duration::from_millis(20);

/// A pool with `max_wait` whose worker is held, by work that cannot expire on its way there.
fn held(builder: Builder) -> (Rig, Gate) {
    let rig = Rig::new(builder.max_wait(MAX_WAIT));
    let gate = rig.gate();
    let wait = gate.task();
    weir_pool::raw::spawn_internal(&rig, |_| wait());
    gate.await_arrivals(1);
    (rig, gate)
}

#[test]
fn a_deadline_is_checked_when_the_tasks_turn_comes() {
    let rig = Rig::new(sized(1, 4));
    let gate = rig.occupy(1);
    for (id, time) in [(0, BRIEF), (1, LONG * 9), (2, BRIEF)] {
        let options = rig.task().deadline(Instant::now() + time);
        options.submit(rig.log.task(id)).unwrap();
    }
    sleep(BRIEF * 2);
    assert_eq!(rig.stats().queued, 3);
    gate.open();
    rig.wait().unwrap();
    assert_eq!(rig.log.ran(), [1]);
    assert_eq!(rig.log.dropped(), [(0, Expired), (2, Expired)]);
    assert_eq!(rig.finish().dropped_expired, 2);
}

#[test]
fn the_caller_does_not_run_a_task_that_is_past_its_deadline() {
    let (rig, _gate) = Rig::full(Overflow::CallerRuns, 1);
    let options = rig.task().deadline(Instant::now() - BRIEF);
    options.submit(rig.log.task(1)).unwrap();
    assert_eq!(rig.log.dropped(), [(1, Expired)]);
}

#[test]
fn the_timeout_option_limits_the_wait_for_room() {
    let (rig, _gate) = Rig::full(Overflow::Block, 1);
    let refusal = |timeout| rig.task().timeout(timeout).submit(|| {}).unwrap_err();
    assert_eq!(refusal(BRIEF).kind(), Refusal::Timeout);
    assert_eq!(refusal(Duration::ZERO).kind(), Refusal::Full);
}

#[test]
fn a_handler_can_retry_an_expired_task_even_during_a_drain() {
    let (later, (reply, results)) = (Later::default(), mpsc::channel());
    let pool = later.clone();
    let rig = Rig::plain(sized(1, 1).on_drop(move |task, _| {
        let again = pool.get().unwrap().submit(|| task.run());
        reply.send(again.is_ok()).unwrap();
    }));
    later.set(&rig);
    rig.pause().unwrap();
    let options = rig.task().deadline(Instant::now() - BRIEF);
    options.submit(rig.log.task(0)).unwrap();
    rig.finish();
    assert_eq!((results.try_recv(), rig.log.ran()), (Ok(true), vec![0]));
}

#[test]
fn a_task_that_outstayed_max_wait_never_starts() {
    for builder in [sized(1, 4), Pool::builder().workers(1).unbounded()] {
        let (rig, gate) = held(builder);
        rig.queue(0..3);
        sleep(MAX_WAIT * 2);
        gate.open();
        rig.wait().unwrap();
        assert_eq!(rig.log.dropped(), [0, 1, 2].map(|id| (id, Expired)));
        assert_eq!(rig.finish().dropped_expired, 3);
    }
}

#[test]
fn tasks_within_max_wait_run() {
    let rig = Rig::new(sized(1, 4).max_wait(LONG * 9));
    rig.queue(0..100);
    assert_eq!(rig.finish().completed, 100);
}

#[test]
fn expired_tasks_do_not_keep_fresh_ones_out() {
    for overflow in POLICIES {
        let (rig, _gate) = held(sized(1, 2).overflow(overflow));
        rig.queue(0..2);
        sleep(MAX_WAIT * 2);
        rig.try_submit(rig.log.task(2)).unwrap();
        assert_eq!(rig.log.dropped(), [(0, Expired), (1, Expired)]);
        assert_eq!(rig.stats().queued, 1);
    }
}

#[test]
fn a_blocked_submitter_goes_on_when_a_task_expires() {
    let (rig, _gate) = held(sized(1, 1));
    rig.queue(0..2);
    assert_eq!(rig.log.dropped(), [(0, Expired)]);
}

#[test]
fn target_wait_starts_at_a_task_per_worker_and_the_policy_applies_there() {
    for builder in [sized(3, 100), Pool::builder().workers(3).unbounded()] {
        let rig = Rig::new(builder.target_wait(LONG).overflow(Overflow::Fail));
        assert_eq!(rig.stats().limit, Some(3));
        rig.resize(5).unwrap();
        assert_eq!(rig.stats().limit, Some(5));
    }
    // No task is served within this target, so the limit stays where it starts.
    let builder = sized(2, 100).target_wait(Duration::from_nanos(1));
    let rig = Rig::new(builder.overflow(Overflow::Fail));
    let _gate = rig.occupy(2);
    rig.queue(0..2);
    assert!(rig.submit(|| {}).unwrap_err().is_full());
}

#[test]
fn target_wait_opens_up_to_the_capacity_for_quick_tasks() {
    let rig = Rig::new(sized(2, 50).target_wait(LONG * 9));
    rig.queue(0..500);
    rig.wait().unwrap();
    assert_eq!(rig.stats().limit, Some(50));
}

#[test]
fn target_wait_keeps_the_limit_low_for_slow_tasks_and_loses_none() {
    let rig = Rig::new(sized(2, 1000).target_wait(BRIEF * 4));
    for _ in 0..80 {
        rig.submit(|| sleep(BRIEF)).unwrap();
    }
    // Two workers serve eight such tasks within the target, at most. The rest is for the first
    // measures, in which two tasks may end together.
    let stats = rig.stats();
    assert!((2..=16).contains(&stats.limit.unwrap()), "{stats:?}");
    assert_eq!(rig.finish().completed, 80);
}

#[test]
fn a_task_with_a_deadline_to_come_is_not_dropped_as_expired() {
    use weir_pool::DropReason;
    let rig = Rig::new(sized(1, 1).overflow(Overflow::DropOldest));
    let (gate, deadline) = (rig.occupy(1), Instant::now() + LONG);
    for id in 0..2 {
        rig.task()
            .deadline(deadline)
            .submit(rig.log.task(id))
            .unwrap();
    }
    rig.shutdown_now_timeout(BRIEF).unwrap_err();
    gate.open();
    assert_eq!(
        rig.log.dropped(),
        [(0, DropReason::Overflow), (1, DropReason::Cancelled)]
    );
}

/// The only worker submits more than fits, and outstays `max_wait` before it ends or waits for them.
fn children_expire(kind: Kind, is_draining: bool, is_made_outside: bool, waits: bool) {
    const CHILDREN: u32 = 20;
    let rig = Rig::new(sized(1, 4).max_wait(BRIEF));
    let (gate, pool, log) = (rig.gate(), rig.submitter(), rig.log.clone());
    let (held, outside) = (gate.task(), is_made_outside.then(|| Tasks::new(&rig, kind)));
    let parent = move || {
        held();
        let tasks = outside.unwrap_or_else(|| Tasks::new(&pool, kind));
        (0..CHILDREN).for_each(|id| tasks.submit(log.task(id)));
        thread::sleep(2 * BRIEF);
        if waits {
            tasks.wait();
        }
    };
    // A delayed task does not expire.
    let parent = rig.task().delay(BRIEF / 50).spawn(parent).unwrap();
    gate.await_arrivals(1);
    if is_draining {
        rig.shutdown_timeout(Duration::ZERO).unwrap_err();
    }
    gate.open();
    parent.wait().unwrap();
    rig.wait().unwrap();
    assert_eq!(rig.log.ran(), [], "{kind:?} started late");
    assert_eq!(rig.finish().dropped_expired, CHILDREN.into());
}

fn children_of_every_kind_expire(is_draining: bool) {
    for kind in Kind::ALL {
        for is_made_outside in [false, true] {
            for waits in [false, true] {
                children_expire(kind, is_draining, is_made_outside, waits);
            }
        }
    }
}

#[test]
fn max_wait_holds_for_what_a_task_adds_to_its_own_full_pool() {
    children_of_every_kind_expire(false);
}

#[test]
fn max_wait_holds_for_what_a_task_adds_to_a_drain() {
    children_of_every_kind_expire(true);
}
