//! What running code learns when a stream no longer wants its result, and what is left behind.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use weir_pool::{Pool, is_cancelled};
use weir_stream::{
    BoxFlow, Builder, DropReason, Error, Flow, from_iter, from_queue, generate, range,
};

use crate::support::*;

/// A step that passes item 0, and holds any other until it is cancelled. It logs those it starts.
fn until_cancelled(started: &Log<u32>) -> impl Fn(u32) -> u32 + Send + Sync + Clone + use<> {
    let start = started.writer();
    move |n| {
        start(n);
        eventually(|| n == 0 || is_cancelled());
        n
    }
}

/// A source that gives `items` and then blocks until its hook wakes it. The log has `false` once it
/// is blocked, and then whether it found itself cancelled.
fn blocking(items: u32, log: &Log<bool>) -> BoxFlow<u32, u32> {
    let ((wake, woken), write, mut items) = (mpsc::channel(), log.writer(), 0..items);
    let source = generate(move || {
        items.next().or_else(|| {
            write(false);
            woken.recv_timeout(PATIENCE).expect("the hook");
            write(is_cancelled());
            None
        })
    });
    fallible(source.on_cancel(move || _ = wake.send(()))).boxed()
}

#[test]
fn a_failure_cancels_later_items_and_spares_earlier_ones() {
    let (pool, started, unstarted) = (pool(3), Log::new(), Log::new());
    let (start, skip) = (started.writer(), unstarted.writer());
    let (seen, later_was_cancelled) = (started.clone(), Arc::new(AtomicBool::new(false)));
    let step = move |n| {
        start(n);
        match n {
            0 => eventually(|| later_was_cancelled.load(SeqCst)),
            1 => eventually(|| seen.len() == 3),
            _ => {
                eventually(is_cancelled);
                later_was_cancelled.store(true, SeqCst);
            }
        }
        if n == 1 { Err(1) } else { Ok(is_cancelled()) }
    };
    let flow = range(0..64).try_par_map(&pool, 64, step).unwrap();
    let mut results = flow.on_drop(move |n, _| skip(n), |_, _| {}).into_iter();
    assert_eq!(results.next(), Some(Ok(false)));
    assert_eq!(results.next(), Some(Err(Error::Failed(1))));
    pool.wait_timeout(PATIENCE).unwrap();
    assert_eq!(started.len(), 3);
    assert!(
        unstarted
            .entries()
            .iter()
            .all(|n| !started.entries().contains(n))
    );
}

#[test]
fn an_unordered_failure_cancels_every_item_and_no_cancelled_result_comes() {
    let (pool, started) = (pool(2), Log::new());
    let (hold, seen) = (until_cancelled(&started), started.clone());
    let step = move |n| match n {
        1 => Ok(hold(n)),
        _ => {
            eventually(|| seen.len() == 1);
            Err(())
        }
    };
    let flow = range(1..3).try_par_map_unordered(&pool, 8, step).unwrap();
    assert_eq!(Vec::from_iter(flow.into_iter()), [Err(Error::Failed(()))]);
    pool.wait_timeout(PATIENCE).unwrap();
}

#[test]
fn take_cancels_upstream_before_its_last_item_is_consumed() {
    let (pool, started) = (pool(1), Log::new());
    let flow = range(0..).par_map(&pool, 64, until_cancelled(&started));
    let end = flow.unwrap().take(1).for_each(|_| {
        assert!(!is_cancelled());
        pool.wait_timeout(PATIENCE).unwrap();
    });
    assert_eq!(end, Ok(()));
    assert!(started.len() <= 2);
}

#[test]
fn a_cancel_reaches_every_stage_while_the_subscriber_is_busy() {
    type Build = fn(BoxFlow<u32>, &weir_pool::Pool) -> BoxFlow<u32>;
    let builds: [Build; 4] = [
        |flow, _| flow,
        |flow, pool| flow.publish_on(pool, 4).unwrap().boxed(),
        |flow, _| range(0..0).merge(flow).boxed(),
        |flow, _| from_iter([flow]).flat_map(|flow| flow).boxed(),
    ];
    for build in builds {
        let (workers, others, started, busy) = (pool(1), pool(2), Log::new(), Gate::default());
        let mapped = range(0..).par_map(&workers, 64, until_cancelled(&started));
        let (entered, gate) = (Log::new(), busy.clone());
        let enter = entered.writer();
        let flow = build(mapped.unwrap().boxed(), &others).inspect(move |_| {
            enter(is_cancelled());
            gate.pass();
            enter(is_cancelled());
        });
        // The last stage that has a pool decides where the subscriber runs.
        let probe = Probe::on(flow.publish_on(&others, 1).unwrap());
        eventually(|| entered.len() == 1 && started.len() == 2);
        probe.cancel();
        workers.wait_timeout(PATIENCE).unwrap();
        busy.open();
        others.wait_timeout(PATIENCE).unwrap();
        assert_eq!(started.entries(), [0, 1]);
        assert_eq!(entered.entries(), [false, true]);
    }
}

#[test]
fn a_blocked_source_on_a_pool_is_woken_by_each_kind_of_end() {
    type End = fn(BoxFlow<u32, u32>, Log<bool>);
    let ends: [End; 3] = [
        |flow, log| {
            let mut items = flow.into_iter();
            assert_eq!(items.next(), Some(Ok(0)));
            eventually(|| log.len() == 1);
        },
        |flow, log| {
            let flow = flow.inspect(|_| eventually(|| log.len() == 1));
            assert_eq!(flow.take(1).last(), Ok(Some(0)));
        },
        |flow, log| {
            let flow = flow.inspect(|_| eventually(|| log.len() == 1));
            assert_eq!(flow.try_for_each(|_| Err(7)), Err(Error::Failed(7)));
        },
    ];
    for end in ends {
        let (pool, log) = (pool(1), Log::new());
        end(
            blocking(1, &log).publish_on(&pool, 4).unwrap().boxed(),
            log.clone(),
        );
        pool.wait_timeout(PATIENCE).unwrap();
        assert_eq!(log.entries(), [false, true]);
    }
}

#[test]
fn a_failure_on_a_worker_wakes_a_source_that_blocks_the_consumer() {
    let (pool, log) = (pool(1), Log::new());
    let blocked = log.clone();
    let step = move |_| {
        eventually(|| blocked.len() == 1);
        Err::<(), _>(7)
    };
    let flow = blocking(1, &log).try_par_map(&pool, 4, step).unwrap();
    assert_eq!(flow.last(), Err(Error::Failed(7)));
    assert_eq!(log.entries(), [false, true]);
}

#[test]
fn a_cancel_wakes_a_source_that_blocks_the_requesting_thread() {
    let log = Log::new();
    let probe = Probe::on(blocking(0, &log));
    let subscription = probe.subscription();
    let request = background(move || subscription.request(1));
    eventually(|| log.len() == 1);
    probe.cancel();
    request();
    assert_eq!((probe.signal(), log.entries()), (None, vec![false, true]));
}

#[test]
fn the_hook_is_called_once_and_not_after_an_end() {
    let log = Log::new();
    let hooked = |count, name| {
        let write = log.writer();
        range(0..count)
            .try_map(below(5))
            .on_cancel(move || write(name))
    };
    hooked(3, "completed").last().unwrap();
    hooked(9, "failed").last().unwrap_err();
    hooked(9, "taken").take(2).last().unwrap();
    drop(hooked(3, "dropped"));
    drop(range(0..1).on_cancel(|| panic!("it goes no further")));
    assert_eq!(log.entries(), ["taken", "dropped"]);
}

#[test]
fn a_stream_inside_a_task_is_cancelled_with_that_task() {
    let (pool, started) = (pool(1), Log::new());
    let hold = until_cancelled(&started);
    let inner = self::pool(1);
    let task = move || {
        range(1..2)
            .map(hold)
            .par_map(&inner, 1, |n| n)
            .unwrap()
            .last()
    };
    let handle = pool.spawn(task).unwrap();
    eventually(|| started.len() == 1);
    handle.cancel();
    pool.wait_timeout(PATIENCE).unwrap();
    assert_eq!(pool.stats().failed, 0);
}

#[test]
fn forward_ends_when_its_receivers_go() {
    let pool = pool(1);
    let (_feed, silent) = weir_queue::bounded(1);
    let (blocked, moved, mapped) = (Log::new(), Log::new(), Log::new());
    let flows = [
        fallible(from_queue(silent)).boxed(),
        fallible(range(0..u32::MAX).filter(|_| false)).boxed(),
        blocking(0, &blocked),
        blocking(0, &moved).publish_on(&pool, 1).unwrap().boxed(),
        blocking(0, &mapped)
            .par_map(&pool, 1, |n| n)
            .unwrap()
            .boxed(),
    ];
    for (flow, log) in flows
        .into_iter()
        .zip([None, None, Some(blocked), Some(moved), Some(mapped)])
    {
        let (sender, receiver) = weir_queue::bounded(1);
        let end = background(move || flow.forward(&sender));
        eventually(|| log.as_ref().is_none_or(|log| log.len() == 1));
        drop(receiver);
        assert_eq!(end(), Err(Error::Disconnected));
    }
}

#[test]
fn forward_completes_if_its_receiver_leaves_after_the_last_item() {
    for _ in 0..200 {
        let (sender, receiver) = weir_queue::bounded(1);
        let end = background(move || range(0..3).forward(&sender));
        assert_eq!(receiver.into_iter().take(3).count(), 3);
        assert_eq!(end(), Ok(()));
    }
}

#[test]
fn the_closures_are_gone_when_a_blocking_end_returns() {
    let (pool, captured) = (pool(3), Arc::new(()));
    for round in 0..2000 {
        let [step, input, result] = [(); 3].map(|()| Arc::clone(&captured));
        let flow = range(0..4)
            .par_map(&pool, 4, move |n| (&step, n).1)
            .unwrap();
        let flow = flow.on_drop(move |_, _| _ = &input, move |_, _| _ = &result);
        let last = match round % 3 {
            0 => flow.last(),
            1 => flow.take(4).last(),
            _ => flow.publish_on(&pool, 2).unwrap().last(),
        };
        assert_eq!((last, Arc::strong_count(&captured)), (Ok(Some(3)), 1));
    }
}

/// Shuts `pool` down at once when a step has started, and gives all that `flow` then comes to.
fn shut_down_under<S>(pool: &Pool, started: &Log<u32>, flow: S) -> Vec<Result<u32, Error<u32>>>
where
    S: Flow<Item = u32, Error = u32> + Send + 'static,
{
    let all = background(move || flow.into_iter().collect());
    eventually(|| started.len() > 0);
    pool.shutdown_now().unwrap();
    all()
}

#[test]
fn what_a_step_gives_once_its_pool_is_stopping_is_not_passed_on() {
    type Step = Box<dyn Fn(u32) -> Result<u32, u32> + Send + Sync>;
    type Build = fn(&Pool, Step) -> BoxFlow<u32, u32>;
    let builds: [Build; 5] = [
        |pool, step| range(1..2).try_par_map(pool, 4, step).unwrap().boxed(),
        |pool, step| {
            let flow = range(1..3).try_par_map_unordered(pool, 4, step).unwrap();
            flow.on_failure(|_, _| None).boxed()
        },
        |pool, step| {
            range(1..2)
                .try_map(step)
                .publish_on(pool, 4)
                .unwrap()
                .boxed()
        },
        |pool, step| {
            let source = generate(move || step(1).ok());
            fallible(source).publish_on(pool, 4).unwrap().boxed()
        },
        |pool, step| {
            let shared = range(1..2).try_map(step).share(pool);
            let feed = shared.feed_with(Builder::new().capacity(4)).unwrap();
            feed.inspect(move |_| _ = &shared).boxed()
        },
    ];
    for (build, outcome) in builds.iter().flat_map(|it| [(it, Ok(7)), (it, Err(7))]) {
        let (pool, started) = (pool(2), Log::new());
        let hold = until_cancelled(&started);
        let flow = build(&pool, Box::new(move |n| (hold(n), outcome).1));
        assert_eq!(
            shut_down_under(&pool, &started, flow),
            [Err(Error::ShutDown)]
        );
    }

    let (pool, started) = (pool(2), Log::new());
    let flow = range(1..2).publish_on(&pool, 4).unwrap();
    let probe = Probe::on(flow.map(until_cancelled(&started)));
    probe.request(1);
    eventually(|| started.len() > 0);
    pool.shutdown_now().unwrap();
    probe.expect_error(Error::ShutDown);
}

#[test]
fn what_a_step_gives_after_a_cancel_reaches_no_subscriber() {
    let (pool, started) = (pool(2), Log::new());
    let flow = range(1..2).publish_on(&pool, 4).unwrap();
    let probe = Probe::on(flow.map(until_cancelled(&started)));
    probe.request(1);
    eventually(|| started.len() > 0);
    probe.cancel();
    pool.shutdown().unwrap();
    assert_eq!(probe.signal(), None);
}

#[test]
fn a_result_on_its_way_to_a_subscriber_is_not_lost_to_an_immediate_shutdown() {
    let (pool, started, gate) = (pool(2), Log::new(), Gate::default());
    let (start, held) = (started.writer(), gate.clone());
    let flow = range(1..2).par_map(&pool, 4, |n| n).unwrap();
    let probe = Probe::on(flow.inspect(move |&n| (start(n), held.pass()).1));
    probe.request(1);
    eventually(|| started.len() > 0);
    pool.shutdown_now_timeout(Duration::ZERO).unwrap_err();
    gate.open();
    probe.expect([1]).expect_error(Error::ShutDown);
}

#[test]
fn a_stage_that_passes_nothing_on_takes_nothing_more_in() {
    let stages: [fn(BoxFlow<u32>) -> BoxFlow<u32>; 3] = [
        |flow| flow.filter(|_| false).boxed(),
        |flow| flow.chunks(500).unwrap().map(|_| 0).boxed(),
        |flow| flow.map_async(256, std::future::ready).unwrap().boxed(),
    ];
    for stage in stages {
        let (pool, started) = (pool(1), Log::new());
        let flow = stage(range(1..1000).map(until_cancelled(&started)).boxed());
        let (stop, signal) = weir_queue::bounded::<()>(1);
        let flow = flow.publish_on(&pool, 4).unwrap();
        let end = background(move || flow.take_until(from_queue(signal)).for_each(drop));
        eventually(|| started.len() > 0);
        drop(stop);
        end().unwrap();
        pool.shutdown().unwrap();
        assert_eq!(started.entries(), [1]);
    }
}

#[test]
fn a_shared_stream_that_was_cancelled_has_not_completed() {
    let (pool, log) = (pool(2), Log::new());
    let shared = blocking(1, &log).share(&pool);
    let feed = || shared.feed_with(Builder::new().capacity(4)).unwrap();
    let mut first = feed().into_iter();
    assert_eq!(first.next(), Some(Ok(0)));
    eventually(|| log.len() == 1);
    drop(first);
    pool.wait_timeout(PATIENCE).unwrap();
    assert_eq!(feed().collect::<Vec<_>>(), Err(Error::Disconnected));
}

#[test]
fn a_subscription_is_not_cancelled_with_the_code_that_requests() {
    let (pool, started) = (pool(1), Log::new());
    let probe = Probe::on(range(0..9).map(|_| is_cancelled()));
    let (subscription, hold) = (probe.subscription(), until_cancelled(&started));
    let step = move |n| (hold(n), subscription.request(2)).0;
    let flow = fallible(range(1..2)).par_map(&pool, 1, step).unwrap();
    shut_down_under(&pool, &started, flow);
    probe.expect([false, false]);
}

#[test]
fn chunks_hand_back_what_ends_up_in_no_batch() {
    let log = Log::new();
    let (write, also) = (log.writer(), log.writer());
    let (sender, receiver) = weir_queue::unbounded();
    (1..=3).for_each(|n| sender.send(n).unwrap());
    let chunks = from_queue(receiver).chunks(2).unwrap();
    let probe = Probe::on(chunks.on_drop(move |n, why| write((n, why))));
    probe.request(2).expect([vec![1, 2]]).cancel();
    assert_eq!(log.entries(), [(3, DropReason::Cancelled)]);

    let chunks = range(9..10)
        .chunks(2)
        .unwrap()
        .max_weight(5, |&n| n)
        .unwrap();
    let end = chunks.on_drop(move |n, why| also((n, why))).for_each(drop);
    assert_eq!(end, Err(Error::TooHeavy));
    assert_eq!(log.entries()[1..], [(9, DropReason::Overflow)]);
}
