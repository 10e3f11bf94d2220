//! Memory follows what is waiting or running, never what has ended. This has a binary of its own,
//! for its allocator.
#![cfg(not(loom))]

mod common;

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Barrier, Mutex, MutexGuard, PoisonError, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use weir_pool::{Builder, CancelToken, Group, Overflow, Pool, Repeat, Submitter};

use common::{BRIEFLY, LONG, Watchdog};

/// A run under a sanitizer or for another platform looks for other faults than growth, which a few
/// rounds show as well.
const SCALE: usize = if option_env!("WEIR_FEW_ROUNDS").is_some() {
    30
} else {
    1
};
const MILLION: usize = 1_000_000 / SCALE;
/// A million of each kind would take minutes without optimisation.
const ROUNDS: usize = if cfg!(debug_assertions) {
    30_000 / SCALE
} else {
    MILLION
};
/// Less than a byte for each round. It leaves room for the test harness, which shares the heap.
const SLACK: usize = 24 << 10;
const BURST: usize = 100_000;
/// What a pool may keep after a burst, which itself takes some megabytes.
const KEPT: usize = 256 << 10;

static LIVE_BYTES: AtomicUsize = AtomicUsize::new(0);

struct Counting;

// SAFETY: every call goes to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        LIVE_BYTES.fetch_add(layout.size(), Relaxed);
        // SAFETY: the caller's promises are passed on.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        LIVE_BYTES.fetch_sub(layout.size(), Relaxed);
        // SAFETY: likewise.
        unsafe { System.dealloc(block, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// The count is the whole process's, so the tests take turns.
fn take_turn() -> (Watchdog, MutexGuard<'static, ()>) {
    static TURN: Mutex<()> = Mutex::new(());
    let turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    (Watchdog::new(), turn)
}

fn growth(during: impl FnOnce()) -> usize {
    let before = LIVE_BYTES.load(Relaxed);
    during();
    LIVE_BYTES.load(Relaxed).saturating_sub(before)
}

/// Repeats `round`, after enough rounds for whatever is allocated only once.
#[track_caller]
fn assert_flat_for(rounds: usize, mut round: impl FnMut()) {
    (0..1000).for_each(|_| round());
    let grown = growth(|| (0..rounds).for_each(|_| round()));
    assert!(grown <= SLACK, "{grown} bytes in {rounds} rounds");
}

#[track_caller]
fn assert_flat(round: impl FnMut()) {
    assert_flat_for(ROUNDS, round);
}

fn bounded() -> Builder {
    Pool::builder().capacity(16)
}

fn unbounded() -> Builder {
    Pool::builder().unbounded()
}

/// Runs `test` on one of two workers, while the other is held. A task that is older than any of the
/// test's waits all the while, so nothing is freed just because the pool is empty.
fn while_busy(builder: Builder, test: impl FnOnce(&Submitter) + Send + 'static) {
    let _turn = take_turn();
    let pool = builder.workers(2).build().unwrap();
    let ((release, released), (started, start)) = (mpsc::channel::<()>(), mpsc::channel());
    // Delayed tasks do not expire.
    let (surely, inside) = (pool.task().delay(BRIEFLY), pool.submitter());
    let hold = move || {
        started.send(()).unwrap();
        released.recv().unwrap_err();
    };
    surely.submit(hold).unwrap();
    start.recv_timeout(LONG).unwrap();
    let test = move || {
        inside.submit(|| {}).unwrap();
        test(&inside);
    };
    let outcome = surely.spawn(test).unwrap().wait();
    drop(release);
    outcome.unwrap();
}

fn on_both_pools(test: fn(&Submitter)) {
    while_busy(bounded(), test);
    while_busy(unbounded(), test);
}

/// Calls `f` on a thread that is not a worker, whose jobs the pool stores in another way.
fn outside<R: Send>(f: impl FnOnce() -> R + Send) -> R {
    thread::scope(|scope| scope.spawn(f).join().unwrap())
}

fn here_and_outside(test: impl Fn() + Sync) {
    test();
    outside(&test);
}

fn group(pool: &Submitter, limit: Option<usize>) -> Group {
    let builder = limit.into_iter().fold(pool.group(), |b, n| b.limit(n));
    builder.build().unwrap()
}

fn add_job(group: &Group) {
    group.submit(|| Ok(())).unwrap();
}

#[test]
fn a_million_rounds_of_waits_and_cancellations() {
    while_busy(bounded(), |pool| {
        let rounds: [&dyn Fn(); 5] = [
            &|| pool.spawn(|| {}).unwrap().wait().unwrap(),
            &|| {
                let group = group(pool, None);
                add_job(&group);
                group.wait().unwrap();
            },
            &|| pool.scope(|scope| scope.spawn(|| {})).unwrap(),
            &|| pool.parallel_for(0..2, 1, drop).unwrap(),
            &|| assert!(pool.spawn(|| {}).unwrap().cancel()),
        ];
        let mut rounds = rounds.iter().cycle();
        assert_flat_for(MILLION, || rounds.next().unwrap()());
    });
}

#[test]
fn spawn_and_wait() {
    on_both_pools(|pool| assert_flat(|| pool.spawn(|| {}).unwrap().wait().unwrap()));
}

#[test]
fn a_group_for_each_round() {
    on_both_pools(|pool| {
        for limit in [None, Some(1)] {
            assert_flat(|| {
                let group = group(pool, limit);
                add_job(&group);
                group.wait().unwrap();
            });
        }
    });
}

#[test]
fn one_group_for_all_rounds() {
    on_both_pools(|pool| {
        for limit in [None, Some(1)] {
            for group in [group(pool, limit), outside(|| group(pool, limit))] {
                assert_flat(|| {
                    add_job(&group);
                    group.wait().unwrap();
                });
            }
        }
    });
}

#[test]
fn scopes_and_loops() {
    on_both_pools(|pool| {
        assert_flat(|| pool.scope(|scope| scope.spawn(|| {})).unwrap());
        assert_flat(|| pool.parallel_for(0..2, 1, drop).unwrap());
    });
}

#[test]
fn cancelled_handles() {
    on_both_pools(|pool| {
        here_and_outside(|| assert_flat(|| assert!(pool.spawn(|| {}).unwrap().cancel())));
    });
}

#[test]
fn handles_cancelled_between_others_that_wait() {
    on_both_pools(|pool| {
        here_and_outside(|| {
            let (first, mut last) = (pool.spawn(|| {}).unwrap(), pool.spawn(|| {}).unwrap());
            assert_flat(|| {
                let middle = std::mem::replace(&mut last, pool.spawn(|| {}).unwrap());
                assert!(middle.cancel());
            });
            assert!(first.cancel() && last.cancel());
        });
    });
}

#[test]
fn cancelled_tokens() {
    on_both_pools(|pool| {
        assert_flat(|| {
            let token = CancelToken::new();
            pool.task().token(&token).submit(|| {}).unwrap();
            token.cancel();
        });
    });
}

#[test]
fn cancelled_groups() {
    on_both_pools(|pool| {
        here_and_outside(|| {
            for limit in [None, Some(1)] {
                assert_flat(|| {
                    let group = group(pool, limit);
                    add_job(&group);
                    group.cancel();
                });
            }
        });
    });
}

#[test]
fn cancelled_schedules() {
    while_busy(bounded(), |pool| {
        let (repeat, later) = (Repeat::fixed_rate(LONG).unwrap(), pool.task().delay(LONG));
        // This one keeps the timer thread, which would otherwise start and end in every round.
        let _first = later.spawn(|| {}).unwrap().cancel_on_drop();
        assert_flat(|| _ = later.spawn(|| {}).unwrap().cancel());
        assert_flat(|| _ = later.repeat(repeat, || {}).unwrap().cancel());
        assert_flat(|| _ = pool.task().repeat(repeat, || {}).unwrap().cancel());
    });
}

#[test]
fn expired_and_evicted_tasks() {
    on_both_pools(|pool| {
        let late = pool.task().deadline(Instant::now() - BRIEFLY);
        assert_flat(|| _ = late.spawn(|| {}).unwrap().wait().unwrap_err());
    });
    let expiring = unbounded().max_wait(Duration::from_nanos(1));
    for builder in [expiring, bounded().overflow(Overflow::DropOldest)] {
        while_busy(builder, |pool| {
            let groups = [group(pool, None), group(pool, Some(1))];
            assert_flat(|| {
                drop(pool.spawn(|| {}).unwrap());
                groups.iter().for_each(add_job);
            });
        });
    }
}

#[test]
fn a_token_that_outlives_its_tasks_and_groups() {
    while_busy(bounded(), |pool| {
        let token = CancelToken::new();
        let options = pool.task().token(&token);
        assert_flat(|| options.spawn(|| {}).unwrap().wait().unwrap());
        assert_flat(|| assert!(options.spawn(|| {}).unwrap().cancel()));
        assert_flat(|| {
            let group = pool.group().token(&token).build().unwrap();
            add_job(&group);
            group.wait().unwrap();
        });
    });
}

#[track_caller]
fn assert_returns(burst: impl FnOnce()) {
    let kept = growth(burst);
    assert!(kept <= KEPT, "{kept} bytes stay after the burst");
}

#[test]
fn a_burst_of_cancelled_handles_is_given_back() {
    while_busy(unbounded(), |pool| {
        here_and_outside(|| {
            assert_returns(|| {
                let handles = Vec::from_iter((0..BURST).map(|_| pool.spawn(|| {}).unwrap()));
                assert!(handles.iter().rev().all(|handle| handle.cancel()));
            });
        });
    });
}

#[test]
fn a_burst_in_a_group_or_scope_is_given_back() {
    while_busy(unbounded(), |pool| {
        for group in [group(pool, Some(1)), outside(|| group(pool, None))] {
            assert_returns(|| {
                (0..BURST).for_each(|_| add_job(&group));
                group.wait().unwrap();
            });
        }
        assert_returns(|| {
            pool.scope(|scope| (0..BURST).for_each(|_| scope.spawn(|| {})))
                .unwrap();
        });
    });
}

#[test]
fn a_burst_with_one_token_is_given_back_while_the_token_lives() {
    while_busy(unbounded(), |pool| {
        let token = CancelToken::new();
        let options = pool.task().token(&token);
        assert_returns(|| {
            let handles = Vec::from_iter((0..BURST).map(|_| options.spawn(|| {}).unwrap()));
            handles.into_iter().for_each(|task| task.wait().unwrap());
        });
    });
}

#[test]
fn a_burst_of_groups_is_given_back_while_another_group_lives() {
    while_busy(unbounded(), |pool| {
        let _lasting = group(pool, None);
        assert_returns(|| drop(Vec::from_iter((0..BURST).map(|_| group(pool, None)))));
    });
}

#[test]
fn a_burst_that_the_workers_run_is_given_back() {
    let _turn = take_turn();
    let pool = Pool::unbounded(2).unwrap();
    let serial = group(&pool, Some(1));
    assert_returns(|| {
        pool.pause().unwrap();
        for _ in 0..BURST {
            pool.submit(|| {}).unwrap();
            add_job(&serial);
        }
        pool.resume().unwrap();
        pool.wait().unwrap();
    });
}

#[test]
fn keys_that_have_no_task_hold_no_memory() {
    let steered = bounded().target_wait(LONG).max_wait(LONG).key_limit(1);
    for builder in [bounded(), steered] {
        while_busy(builder.fair(true), |pool| {
            let mut key = 0;
            assert_flat(|| {
                key += 1;
                let task = pool.task().key(key).spawn(|| {}).unwrap();
                match key % 2 {
                    0 => task.wait().unwrap(),
                    _ => assert!(task.cancel()),
                }
            });
        });
    }
}

#[test]
fn keys_that_were_refused_or_lost_their_weight_or_name_hold_no_memory() {
    let _turn = take_turn();
    let builder = Pool::builder().fair(true).workers(1).capacity(1);
    let pool = builder.overflow(Overflow::Fail).build().unwrap();
    pool.pause().unwrap();
    pool.submit(|| {}).unwrap();
    let mut key = 0;
    assert_flat(|| {
        key += 3;
        pool.task().key(key).submit(|| {}).unwrap_err();
        for (weight, name) in [(2, Some("name")), (1, None)] {
            pool.set_key_weight(key + 1, weight).unwrap();
            pool.set_key_name(key + 2, name).unwrap();
        }
    });
}

#[test]
fn a_burst_of_keys_is_given_back() {
    let _turn = take_turn();
    let pool = unbounded().fair(true).workers(2).build().unwrap();
    let burst = |keys: usize| {
        pool.pause().unwrap();
        (1..=keys as u64).for_each(|key| pool.task().key(key).submit(|| {}).unwrap());
        pool.resume().unwrap();
        pool.wait().unwrap();
        common::eventually(|| pool.top_keys(1).unwrap().is_empty());
    };
    // The pool keeps the sub-queues of about this many keys for the next ones.
    burst(2000);
    assert_returns(|| burst(BURST));
}

#[test]
fn forks_that_nobody_takes_leave_nothing() {
    while_busy(bounded(), |pool| {
        here_and_outside(|| {
            assert_flat(|| _ = pool.join(|| pool.fork_map(&[1, 2], u8::to_string), String::new));
        });
    });
}

/// Each thread forks once and ends, so the pool has to reuse what it keeps for a thread that forks.
#[test]
fn stolen_forks_from_ever_new_threads_leave_nothing() {
    let _turn = take_turn();
    let (pool, both) = (bounded().workers(2).build().unwrap(), Barrier::new(2));
    assert_flat_for(500, || {
        _ = outside(|| pool.join(|| both.wait(), || both.wait()))
    });
}

#[test]
fn a_recursion_takes_no_memory_for_its_forks() {
    fn most_live(pool: &Submitter, depth: u32) -> usize {
        if depth == 0 {
            return LIVE_BYTES.load(Relaxed);
        }
        let half = || most_live(pool, depth - 1);
        let (a, b) = pool.join(half, half);
        a.max(b)
    }
    let _turn = take_turn();
    let pool = bounded().workers(2).build().unwrap();
    let before = LIVE_BYTES.load(Relaxed);
    let grown = most_live(&pool, 17).saturating_sub(before);
    assert!(grown <= SLACK, "{grown} bytes");
}
