//! Pipelines on a pool: how far they run ahead, and how they share and outlive it.

use std::sync::mpsc;
use std::task::Poll;
use std::thread;
use std::time::Duration;

use weir_pool::Pool;
use weir_stream::{DropReason, Error, Flow, Overflow, from_iter, from_queue, from_stream, range};

use crate::support::*;

#[test]
fn upstream_moves_to_the_pool_and_the_consumer_stays() {
    finishes(|| {
        let (pool, here) = (pool(1), thread::current().id());
        let flow = range(0..1000)
            .map(|_| thread::current().id())
            .publish_on(&pool, 16)
            .unwrap();
        assert_eq!(
            flow.filter(|&made_on| made_on != here && thread::current().id() == here)
                .into_iter()
                .count(),
            1000
        );
    });
}

#[test]
fn upstream_runs_exactly_the_prefetch_ahead() {
    let (pool, requests) = (pool(1), Log::new());
    let flow = range(0..)
        .on_request(requests.writer())
        .publish_on(&pool, 8)
        .unwrap();
    let monitor = flow.monitor();
    let probe = Probe::on(flow);
    pool.wait_timeout(PATIENCE).unwrap();
    assert_eq!(monitor.stats().queued, 8);
    probe.request(4).expect(0..4);
    pool.wait_timeout(PATIENCE).unwrap();
    assert_eq!(
        (requests.entries(), monitor.stats().accepted),
        (vec![8, 4], 12)
    );
}

#[test]
fn ten_stages_run_on_one_worker() {
    let pool = pool(1);
    let mut flow = range(0..2000).boxed();
    for _ in 0..5 {
        flow = flow
            .par_map(&pool, 3, |n| n + 1)
            .unwrap()
            .publish_on(&pool, 2)
            .unwrap()
            .boxed();
    }
    Probe::on(flow)
        .request(u64::MAX)
        .expect(5..2005)
        .expect_complete();
}

#[test]
fn an_endless_stream_shares_its_worker() {
    let pool = pool(1);
    let hogs = [
        Probe::on(
            range(0_u64..)
                .filter(|_| false)
                .publish_on(&pool, 8)
                .unwrap(),
        ),
        Probe::on(
            range(0_u64..)
                .par_map(&pool, 64, |n| n)
                .unwrap()
                .filter(|_| false),
        ),
    ];
    hogs.iter().for_each(|hog| _ = hog.request(u64::MAX));
    let (ran, result) = mpsc::channel();
    pool.submit(move || ran.send(()).unwrap()).unwrap();
    result.recv_timeout(PATIENCE).unwrap();
}

/// Were a worker to alternate between one task and one turn of a stream, each task would cost the
/// streams many items. The margin is one that only seconds of preemption inside tasks could use up.
#[test]
fn two_busy_streams_share_two_workers_with_plain_tasks() {
    const TASKS: usize = 2000;
    const ITEM_TIME: Duration = Duration::from_millis(5);
    let pool = Pool::unbounded(2).unwrap();
    let (items, tasks) = ([Log::new(), Log::new()], Log::new());
    let _hogs = items.each_ref().map(|items| {
        let write = items.writer();
        let slow = range(0_u64..).filter(move |_| {
            thread::sleep(ITEM_TIME);
            write(());
            false
        });
        let hog = Probe::on(slow.publish_on(&pool, 8).unwrap());
        hog.request(u64::MAX);
        hog
    });
    let await_both_streams = || {
        for log in &items {
            let before = log.len();
            eventually(|| log.len() > before);
        }
    };
    await_both_streams();

    // The pause lets all the tasks arrive together.
    pool.pause().unwrap();
    for _ in 0..TASKS {
        let write = tasks.writer();
        pool.submit(move || write(())).unwrap();
    }
    let items_so_far = || items[0].len() + items[1].len();
    let most = items_so_far() + TASKS;
    pool.resume().unwrap();
    eventually(|| tasks.len() == TASKS || items_so_far() > most);
    assert_eq!(tasks.len(), TASKS);
    await_both_streams();
}

#[test]
fn a_source_that_blocks_holds_back_nothing_even_on_one_worker() {
    let pool = pool(1);
    let (lines, terminal) = mpsc::channel();
    let probe = Probe::on(from_iter(terminal).publish_on(&pool, 64).unwrap());
    probe.request(9);
    for n in 0..4 {
        lines.send(n).unwrap();
        probe.expect([n]);
    }
    drop(lines);
    probe.expect_complete();
}

#[test]
fn an_error_comes_after_the_prefetched_items_or_at_once() {
    let pool = pool(1);
    let failing = || range(0..).try_map(below(3)).publish_on(&pool, 8).unwrap();
    let probe = Probe::on(failing());
    pool.wait_timeout(PATIENCE).unwrap();
    probe
        .expect_nothing_yet()
        .request(3)
        .expect(0..3)
        .expect_error(Error::Failed(3));
    Probe::on(failing().errors_first()).expect_error(Error::Failed(3));
}

#[test]
fn dropping_the_consumer_cancels_upstream_and_drops_each_item_once() {
    let (pool, dropped) = (pool(1), Log::new());
    let flow = range(0..)
        .map(dropped.tracker())
        .publish_on(&pool, 8)
        .unwrap();
    let monitor = flow.monitor();
    let mut items = flow.into_iter();
    assert_eq!(items.next().unwrap().ok().unwrap().0, 0);
    pool.wait_timeout(PATIENCE).unwrap();
    drop(items);
    dropped.expect_each_once(8);
    assert_eq!(monitor.stats().dropped_cancelled, 7);
}

#[test]
fn a_full_or_lossy_pool_does_not_touch_the_stream() {
    for policy in [
        Overflow::Block,
        Overflow::DropNewest,
        Overflow::DropOldest,
        Overflow::Fail,
        Overflow::CallerRuns,
    ] {
        let pool = Pool::builder()
            .workers(1)
            .capacity(1)
            .overflow(policy)
            .build()
            .unwrap();
        let gate = hold_worker(&pool);
        pool.submit(|| {}).unwrap();
        let probe = Probe::on(
            range(0..300)
                .publish_on(&pool, 4)
                .unwrap()
                .par_map(&pool, 4, |n| n)
                .unwrap(),
        );
        probe.request(u64::MAX);
        gate.open();
        for n in 0..300 {
            _ = pool.try_submit(|| {});
            probe.expect([n]);
        }
        probe.expect_complete();
    }
}

#[test]
fn a_shutdown_ends_an_endless_stream_with_an_error() {
    for now in [false, true] {
        for parallel in [false, true] {
            let (pool, started) = (pool(2), Gate::default());
            let flow = match parallel {
                true => range(0_u64..).par_map(&pool, 64, |n| n).unwrap().boxed(),
                false => range(0_u64..).publish_on(&pool, 64).unwrap().boxed(),
            };
            let starting = started.clone();
            let result = background(move || flow.for_each(|_| starting.open()));
            started.pass();
            finishes(move || {
                if now {
                    pool.shutdown_now()
                } else {
                    pool.shutdown()
                }
            })
            .unwrap();
            assert_eq!(result(), Err(Error::ShutDown));
        }
    }
}

#[test]
fn a_subscriber_on_a_stopped_pool_is_told() {
    let pool = pool(1);
    let waiting = Probe::on(range(0..).publish_on(&pool, 4).unwrap());
    pool.wait_timeout(PATIENCE).unwrap();
    pool.shutdown().unwrap();
    waiting.request(1).expect_error(Error::ShutDown);
    Probe::on(range(0..).publish_on(&pool, 4).unwrap()).expect_error(Error::ShutDown);
}

#[test]
fn a_cancel_gives_the_handler_prefetched_items_and_the_one_being_made() {
    let (pool, gate, made, dropped) = (pool(1), Gate::default(), Log::new(), Log::new());
    let (make, held, discard) = (made.writer(), gate.clone(), dropped.writer());
    let flow = range(0..)
        .inspect(move |&n| {
            make(n);
            if n == 3 {
                held.pass();
            }
        })
        .publish_on(&pool, 8)
        .unwrap()
        .on_drop(move |n, reason| discard((n, reason)));
    let monitor = flow.monitor();
    let probe = Probe::on(flow);
    eventually(|| made.len() == 4);
    probe.cancel();
    eventually(|| dropped.len() == 3);
    gate.open();
    pool.wait_timeout(PATIENCE).unwrap();
    assert_eq!(
        dropped.entries(),
        [0, 1, 2, 3].map(|n| (n, DropReason::Cancelled))
    );
    let stats = monitor.stats();
    assert_eq!((stats.accepted, stats.dropped, stats.rejected), (3, 3, 1));
}

#[test]
fn a_stream_that_wakes_itself_shares_its_worker() {
    finishes(|| {
        let (pool, polled) = (pool(1), Gate::default());
        let polling = polled.clone();
        let restless = futures::stream::poll_fn(move |context| {
            polling.open();
            context.waker().wake_by_ref();
            Poll::<Option<u32>>::Pending
        });
        let flow = from_stream(restless).publish_on(&pool, 1).unwrap();
        let result = background(|| flow.last());
        polled.pass();
        let other = range(0..3).publish_on(&pool, 1).unwrap();
        assert_eq!(other.last(), Ok(Some(2)));
        pool.shutdown().unwrap();
        assert_eq!(result(), Err(Error::ShutDown));
    });
}

#[test]
fn a_stream_on_a_stopped_pool_does_not_end_on_the_thread_that_wakes_it() {
    struct Witness(mpsc::Sender<thread::ThreadId>);
    impl Drop for Witness {
        fn drop(&mut self) {
            _ = self.0.send(thread::current().id());
        }
    }
    let (pool, (sender, receiver)) = (pool(1), weir_queue::bounded(1));
    let (report, dropped_on) = mpsc::channel();
    let flow = from_queue(receiver).scan(Witness(report), |_, n: u32| n);
    let probe = Probe::on(flow.par_map(&pool, 1, |n| n).unwrap());
    pool.wait_timeout(PATIENCE).unwrap();
    pool.shutdown().unwrap();
    sender.send(1).unwrap();
    probe.expect_error(Error::ShutDown);
    assert_ne!(dropped_on.try_recv().unwrap(), thread::current().id());
}
