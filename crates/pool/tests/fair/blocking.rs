//! Under `Block`, threads and futures wait for their own key, and whatever makes room wakes them.

use std::thread;
use std::time::Instant;

use weir_pool::Overflow::Block;
use weir_pool::{CancelToken, DropReason, Pool, Refusal};

use crate::support::{AGES, BRIEFLY, Polled, Rig, eventually, fair, watched};

/// Blocks a thread, or else a future, under key 1. Returns how its submit ends after `then`.
fn blocked_until(rig: &Rig, is_future: bool, then: impl FnOnce()) -> Result<(), Refusal> {
    if is_future {
        let options = rig.task().key(1);
        let future = Polled::pending(options.submit_async(rig.job(1, 99)));
        then();
        future.finish().map_err(|error| error.kind())
    } else {
        let thread = rig.block(1, 99);
        then();
        thread.join().unwrap()
    }
}

fn for_threads_and_futures(test: fn(bool)) {
    watched(move || test(false));
    watched(move || test(true));
}

#[test]
fn only_the_key_at_its_limit_waits_and_its_departures_wake_it() {
    for_threads_and_futures(|is_future| {
        let rig = Rig::flooded(Block);
        let outcome = blocked_until(&rig, is_future, || {
            rig.add(2, 0..2);
            assert_eq!(rig.stats().accepted, 6);
            rig.resume().unwrap();
        });
        rig.run();
        assert_eq!((outcome, rig.ran(1)), (Ok(()), vec![0, 1, 2, 3, 99]));
    });
}

#[test]
fn a_cancel_in_any_key_wakes_a_submitter_for_whom_it_makes_room() {
    for_threads_and_futures(|is_future| {
        for key in [1, 2, 0] {
            let (rig, token) = (Rig::paused(fair(1, 8)), CancelToken::new());
            let doomed = rig.task().key(key).token(&token);
            (0..2).for_each(|_| doomed.submit(|| {}).unwrap());
            rig.fill(1);
            assert_eq!(blocked_until(&rig, is_future, || token.cancel()), Ok(()));
        }
    });
}

#[test]
fn a_newcomer_to_a_full_pool_waits_for_any_slot() {
    for_threads_and_futures(|is_future| {
        let rig = Rig::paused(fair(1, 1));
        let other = rig.task().key(2).spawn(|| {}).unwrap();
        let cancel = || assert!(other.cancel());
        if is_future {
            blocked_until(&rig, true, cancel).unwrap();
        } else {
            thread::scope(|scope| {
                scope.spawn(|| rig.add(1, [0]));
                eventually(|| !rig.stats().blocked.is_zero());
                cancel();
            });
        }
        assert_eq!(rig.loads(9), [(1, 1, 0)]);
    });
}

#[test]
fn a_shutdown_refuses_those_who_wait() {
    for_threads_and_futures(|is_future| {
        for shutdown in [Pool::shutdown, Pool::shutdown_now] {
            let rig = Rig::flooded(Block);
            let outcome = blocked_until(&rig, is_future, || shutdown(&rig).unwrap());
            assert_eq!((outcome, rig.stats().accepted), (Err(Refusal::Closed), 4));
        }
    });
}

#[test]
fn a_wait_for_room_times_out_and_hands_the_task_back() {
    for_threads_and_futures(|is_future| {
        let rig = Rig::flooded(Block);
        let (start, job) = (Instant::now(), rig.job(9, 0));
        let options = rig.task().key(1).timeout(BRIEFLY);
        let outcome = if is_future {
            let runtime = tokio::runtime::Builder::new_current_thread().build();
            runtime.unwrap().block_on(options.submit_async(job))
        } else {
            options.submit(job)
        };
        let error = outcome.unwrap_err();
        assert!(start.elapsed() >= BRIEFLY);
        assert_eq!((error.kind(), rig.stats().rejected), (Refusal::Timeout, 1));
        error.into_inner()();
        assert_eq!(rig.ran(9), [0]);
    });
}

#[test]
fn a_future_that_is_dropped_passes_its_room_on() {
    watched(|| {
        let rig = Rig::paused(fair(1, 2));
        let options = rig.task().key(1);
        let queued = options.spawn(|| {}).unwrap();
        let [first, second] = [0, 1].map(|n| Polled::pending(options.submit_async(rig.job(1, n))));
        assert!(queued.cancel());
        drop(first);
        second.finish().unwrap();
    });
}

#[test]
fn many_blocked_keys_all_go_on() {
    watched(|| {
        let rig = Rig::paused(fair(2, 1024).target_wait(AGES).initial_limit(30));
        let block = |key| {
            rig.fill(key);
            rig.block(key, 99)
        };
        let threads = Vec::from_iter((0..20).map(block));
        rig.resume().unwrap();
        for thread in threads {
            thread.join().unwrap().unwrap();
        }
        rig.run();
        assert!((0..20).all(|key| rig.ran(key).contains(&99)));
    });
}

/// The keys come and go, and pass between their own limit and the pool's.
#[test]
fn threads_and_futures_that_share_few_slots_all_finish() {
    for (capacity, is_steered) in [(1, false), (3, false), (8, false), (64, true)] {
        watched(move || {
            let builder = fair(2, capacity).key_limit(1);
            let rig = Rig::new(match is_steered {
                true => builder.target_wait(BRIEFLY / 1000),
                false => builder,
            });
            let submit = |index: u64| {
                let runtime = tokio::runtime::Builder::new_current_thread().build();
                let (runtime, options) = (runtime.unwrap(), rig.task().key(index / 2));
                for job in (0..200).map(|number| rig.job(index, number)) {
                    match index % 2 {
                        0 => options.submit(job).unwrap(),
                        _ => runtime.block_on(options.submit_async(job)).unwrap(),
                    }
                }
            };
            thread::scope(|scope| (0..8).for_each(|index| _ = scope.spawn(move || submit(index))));
            rig.run();
            assert_eq!(rig.stats().completed, 1600);
            assert!((2..8).all(|index| rig.ran(index).is_sorted()));
        });
    }
}

#[test]
fn a_submitter_goes_on_when_its_keys_tasks_expire() {
    watched(|| {
        let rig = Rig::paused(fair(1, 2).max_wait(BRIEFLY));
        rig.add(1, 0..3);
        assert_eq!(rig.drops()[..2], [DropReason::Expired; 2]);
    });
}

#[test]
fn a_key_is_told_of_its_wait_for_a_full_pool() {
    watched(|| {
        let rig = Rig::paused(fair(1, 2));
        rig.set_key_name(9, Some("late")).unwrap();
        (1..=2).for_each(|key| rig.add(key, [0]));
        let blocked = || rig.key_stats(9).unwrap().blocked;

        let options = rig.task().key(9).timeout(2 * BRIEFLY);
        assert_eq!(options.submit(|| {}).unwrap_err().kind(), Refusal::Timeout);
        let by_thread = blocked();
        assert!(by_thread > std::time::Duration::ZERO);

        let options = rig.task().key(9);
        let future = Polled::pending(options.submit_async(|| {}));
        thread::sleep(BRIEFLY);
        drop(future);
        assert!(blocked() >= by_thread + BRIEFLY);
    });
}
