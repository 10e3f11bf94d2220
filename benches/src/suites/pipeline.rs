//! Streams' stages for real data: calls in flight, and order within a key.

use std::future;
use std::task::Poll;
use std::time::Duration;

use futures::{StreamExt, stream};
use tokio::sync::{mpsc, oneshot};
use weir_bench_harness::workload::{sum_below, work::Work};
use weir_bench_harness::{Cell, Contender, Goal, Metric, Reading, Threads};
use weir_stream::{Flow, range};

use super::stream::{WINDOW, fold, in_order, pool, timed};

const KEYS: u64 = 1000;

pub fn cells(threads: &Threads) -> Vec<Cell> {
    vec![
        map_async("ready", || future::ready),
        map_async("yield-once", || yield_once),
        map_async("service", service),
        by_key(WINDOW, threads.workers),
        by_key(16 * WINDOW, threads.workers),
    ]
}

/// A call that has to be polled twice.
fn yield_once(n: u64) -> impl Future<Output = u64> {
    let mut has_yielded = false;
    future::poll_fn(move |context| {
        if std::mem::replace(&mut has_yielded, true) {
            return Poll::Ready(n);
        }
        context.waker().wake_by_ref();
        Poll::Pending
    })
}

/// Starts a task that answers calls, as the connection of a client does.
fn service() -> impl Fn(u64) -> Answer {
    let (requests, mut inbox) = mpsc::unbounded_channel::<(u64, oneshot::Sender<u64>)>();
    tokio::spawn(async move {
        while let Some((n, reply)) = inbox.recv().await {
            reply.send(n).expect("a caller");
        }
    });
    move |n| {
        let (reply, answer) = oneshot::channel();
        requests.send((n, reply)).expect("the service");
        futures::FutureExt::map(answer, |answer| answer.expect("an answer"))
    }
}

type Answer =
    futures::future::Map<oneshot::Receiver<u64>, fn(Result<u64, oneshot::error::RecvError>) -> u64>;

/// Times a future, which gives the digest of `items` results in order, on one thread of tokio's.
fn on_tokio<R: Future<Output = u64>>(items: u64, run: impl FnOnce() -> R) -> Reading {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .build()
        .expect("a runtime");
    let expected = (0..items).fold(0, in_order);
    timed(items, expected, || runtime.block_on(async { run().await }))
}

/// Ordered calls, made by the function that `client` gives inside the runtime.
fn map_async<F: Fn(u64) -> C + 'static, C: Future<Output = u64>>(
    name: &str,
    client: fn() -> F,
) -> Cell {
    let futures = move |items| {
        on_tokio(items, || {
            let results = stream::iter(0..items).map(client()).buffered(WINDOW);
            results.fold(0, |digest, n| future::ready(in_order(digest, n)))
        })
    };
    let weir = move |items| {
        on_tokio(items, || async move {
            let mut digest = 0;
            let results = range(0..items)
                .map_async(WINDOW, client())
                .expect("a window");
            let end = results.for_each_async(1, |n| {
                digest = in_order(digest, n);
                future::ready(())
            });
            end.expect("a window").await.expect("the stream's end");
            digest
        })
    };
    Cell::new(format!("stream/map-async/{name}"), &[Metric::PER_ITEM])
        .in_any_state()
        .with(Contender::peer("futures-buffered", futures))
        .with(Contender::weir("weir", weir).goal(Goal::times(1.0)))
}

/// What order within a key costs, against the same items through `par_map`.
fn by_key(window: usize, workers: usize) -> Cell {
    let microsecond = || {
        let work = Work::lasting(Duration::from_micros(1));
        move |n: u64| {
            work.run();
            n
        }
    };
    let par_map = move |items| {
        let (work, pool) = (microsecond(), pool(workers));
        let flow = range(0..items)
            .par_map(&pool, window, work)
            .expect("a window");
        timed(items, sum_below(items), || fold(flow, |sum, n| sum + n))
    };
    let weir = move |items| {
        let (work, pool) = (microsecond(), pool(workers));
        // Keys in rotation would never meet in a small window.
        let key = |n: &u64| {
            let mixed = n.wrapping_mul(0x9e37_79b9_7f4a_7c15);
            ((mixed ^ mixed >> 32).wrapping_mul(0xd6e8_feb8_6659_fd93) >> 32) % KEYS
        };
        let flow = range(0..items)
            .par_map_by_key(&pool, window, key, work)
            .expect("a window");
        timed(items, sum_below(items), || fold(flow, |sum, n| sum + n))
    };
    Cell::new(
        format!("stream/par-map-by-key/1us/{window}"),
        &[Metric::PER_ITEM],
    )
    .with(Contender::peer("weir-par-map", par_map))
    .with(Contender::weir("weir", weir).goal(Goal::within(1.25)))
}
