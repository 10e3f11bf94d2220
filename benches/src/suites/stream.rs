//! Streams: fused stages, a hop between threads, ordered parallel work, lines of text, and memory.

use std::hint::black_box;
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{future, iter, thread};

use futures::{StreamExt, stream};
use rayon::iter::{ParallelBridge, ParallelIterator};
use weir_bench_harness::workload::{sum_below, work::Work};
use weir_bench_harness::{Cell, Contender, Goal, Metric, Reading, Threads, machine, per_item};
use weir_pool::Pool;
use weir_stream::{Flow, from_iter, range};

/// Every contender's buffer, or its items in flight.
pub(super) const WINDOW: usize = 256;

pub fn cells(threads: &Threads) -> Vec<Cell> {
    let workers = threads.workers;
    let mut cells = vec![
        map_filter(),
        hop(),
        par_map(WINDOW, workers),
        par_map(16 * WINDOW, workers),
    ];
    cells.push(lines("stream/lines/one-by-one", 1, workers).exactly(200_000));
    cells.push(
        lines("stream/lines/1GB-in-64KiB-blocks", LINES_PER_BLOCK, workers)
            .exactly(10_000_000)
            .max_rounds(3),
    );
    cells.extend(
        [("1M", 1_000_000), ("10M", 10_000_000)].map(|(name, items)| memory(name, items, workers)),
    );
    cells
}

/// Times `run`, which must return `expected`.
pub(super) fn timed(items: u64, expected: u64, run: impl FnOnce() -> u64) -> Reading {
    let start = Instant::now();
    let result = run();
    let reading = per_item(start, items);
    assert_eq!(result, expected, "a wrong result");
    reading
}

/// Folds a flow from 0.
pub(super) fn fold<S: Flow<Error: std::fmt::Debug>>(
    flow: S,
    step: impl Fn(u64, S::Item) -> u64,
) -> u64 {
    let mut total = 0;
    flow.for_each(|item| total = step(total, item))
        .expect("the stream's end");
    total
}

/// A digest that changes with the order of its items.
pub(super) fn in_order(digest: u64, item: u64) -> u64 {
    digest.wrapping_mul(31).wrapping_add(item)
}

pub(super) fn pool(workers: usize) -> Pool {
    Pool::bounded(workers, WINDOW).expect("a pool")
}

fn runtime(workers: usize) -> tokio::runtime::Runtime {
    tokio::runtime::Builder::new_multi_thread()
        .worker_threads(workers)
        .build()
        .expect("a runtime")
}

/// Ordered parallel work on tokio. The driver is a task, which is faster than `block_on` for it.
fn buffered<T: Send + 'static>(
    runtime: &tokio::runtime::Runtime,
    window: usize,
    items: impl Iterator<Item = T> + Send + 'static,
    work: impl Fn(T) -> u64 + Copy + Send + 'static,
) -> u64 {
    let results = stream::iter(items)
        .map(move |item| tokio::spawn(async move { work(item) }))
        .buffered(window);
    let digest = results.fold(0, |digest, result| {
        future::ready(in_order(digest, result.expect("a task")))
    });
    runtime.block_on(runtime.spawn(digest)).expect("the driver")
}

fn map_filter() -> Cell {
    // Without `black_box` the compiler replaces the loop by a formula.
    let triple = |n: u64| black_box(n) * 3;
    let is_even = |n: &u64| n % 2 == 0;
    let expected = |items: u64| 6 * sum_below(items.div_ceil(2));
    let iterator = move |items| {
        timed(items, expected(items), || {
            (0..items).map(triple).filter(is_even).sum()
        })
    };
    let futures = move |items| {
        let evens = stream::iter(0..items)
            .map(triple)
            .filter(|n| future::ready(is_even(n)));
        timed(items, expected(items), || {
            futures::executor::block_on(evens.fold(0, |sum, n| future::ready(sum + n)))
        })
    };
    let weir = move |items| {
        timed(items, expected(items), || {
            fold(range(0..items).map(triple).filter(is_even), |sum, n| {
                sum + n
            })
        })
    };
    Cell::new("stream/map-filter", &[Metric::PER_ITEM])
        .up_to(20_000_000)
        .in_any_state()
        .with(Contender::peer("iterator", iterator))
        .with(Contender::peer("futures", futures))
        .with(
            Contender::weir("weir", weir)
                .goal(Goal::within(2.0).against(&["iterator"]))
                .goal(Goal::times(3.0).against(&["futures"])),
        )
}

fn hop() -> Cell {
    let tokio = |items| {
        let (sender, mut receiver) = tokio::sync::mpsc::channel(WINDOW);
        let produce = async move {
            for n in 0..items {
                sender.send(n).await.expect("a receiver");
            }
        };
        let consume = async move {
            let (mut batch, mut sum) = (Vec::new(), 0);
            while receiver.recv_many(&mut batch, WINDOW).await > 0 {
                sum += batch.drain(..).sum::<u64>();
            }
            sum
        };
        // A runtime to each side: on a shared one both tasks settle on one thread, and nothing hops.
        let [here, there] = [(); 2].map(|()| {
            tokio::runtime::Builder::new_current_thread()
                .build()
                .expect("a runtime")
        });
        timed(items, sum_below(items), || {
            thread::spawn(move || there.block_on(produce));
            here.block_on(consume)
        })
    };
    let weir = |items| {
        let pool = pool(1);
        let flow = range(0..items)
            .publish_on(&pool, WINDOW)
            .expect("a prefetch");
        timed(items, sum_below(items), || fold(flow, |sum, n| sum + n))
    };
    Cell::new("stream/hop", &[Metric::PER_ITEM])
        .with(Contender::peer("tokio", tokio))
        .with(Contender::weir("weir", weir).goal(Goal::times(10.0)))
}

fn par_map(window: usize, workers: usize) -> Cell {
    let microsecond = || {
        let work = Work::lasting(Duration::from_micros(1));
        move |n: u64| {
            work.run();
            n
        }
    };
    let expected = |items| (0..items).fold(0, in_order);
    let tokio = move |items| {
        let (runtime, work) = (runtime(workers), microsecond());
        timed(items, expected(items), || {
            buffered(&runtime, window, 0..items, work)
        })
    };
    let rayon = move |items| {
        let work = microsecond();
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(workers)
            .build()
            .expect("a pool");
        timed(items, sum_below(items), || {
            pool.install(|| (0..items).par_bridge().map(work).sum())
        })
    };
    let weir = move |items| {
        let (work, pool) = (microsecond(), pool(workers));
        let flow = range(0..items)
            .par_map(&pool, window, work)
            .expect("a window");
        timed(items, expected(items), || fold(flow, in_order))
    };
    Cell::new(format!("stream/par-map/1us/{window}"), &[Metric::PER_ITEM])
        .with(Contender::peer("tokio-buffered", tokio))
        .with(Contender::peer("rayon-unordered", rayon))
        .with(
            Contender::weir("weir", weir)
                .goal(Goal::times(3.0).against(&["tokio-buffered"]))
                .goal(Goal::within(1.1).against(&["rayon-unordered"])),
        )
}

const LINE_BYTES: usize = 100;
const LINES_PER_BLOCK: usize = 64 * 1024 / LINE_BYTES;

/// Copies `lines` lines out of a text in memory, `per_item` at a time, as reading a cached file does.
fn read_lines(lines: u64, per_item: usize) -> impl Iterator<Item = Vec<u8>> + Send + 'static {
    let line = |n: usize| format!("{:>width$}\n", n * 7919, width = LINE_BYTES - 1).into_bytes();
    let text: Arc<[u8]> = (0..LINES_PER_BLOCK * 17).flat_map(line).collect();
    let (mut left, mut offset) = (lines as usize * LINE_BYTES, 0);
    iter::from_fn(move || {
        let length = left.min(per_item * LINE_BYTES);
        let item = text[offset..offset + length].to_vec();
        (left, offset) = (left - length, (offset + length) % text.len());
        (length > 0).then_some(item)
    })
}

/// The lines that contain "77", as a count and a total length.
fn search(lines: Vec<u8>) -> u64 {
    let matching = lines
        .split(|&byte| byte == b'\n')
        .filter(|line| line.windows(2).any(|pair| pair == b"77"));
    matching.map(|line| (1 << 32) + line.len() as u64).sum()
}

/// The shape of the `grep` example: read, search in parallel, and consume in order.
fn lines(name: &str, per_item: usize, workers: usize) -> Cell {
    // The text repeats, so one round of it gives every result but the last.
    let expected = move |lines: u64| {
        let round: Vec<u64> = read_lines(LINES_PER_BLOCK as u64 * 17, per_item)
            .map(search)
            .collect();
        let whole = lines as usize / per_item;
        let before_last = (whole % round.len() * per_item) as u64;
        let last = read_lines(before_last + lines % per_item as u64, per_item)
            .skip(whole % round.len())
            .map(search);
        round
            .iter()
            .copied()
            .cycle()
            .take(whole)
            .chain(last)
            .fold(0, in_order)
    };
    let tokio = move |lines| {
        let (runtime, items) = (runtime(workers), read_lines(lines, per_item));
        timed(lines, expected(lines), || {
            buffered(&runtime, WINDOW, items, search)
        })
    };
    let weir = move |lines| {
        let pool = pool(workers);
        let flow = from_iter(read_lines(lines, per_item))
            .par_map(&pool, WINDOW, search)
            .expect("a window");
        timed(lines, expected(lines), || fold(flow, in_order))
    };
    Cell::new(name, &[Metric("ns per line")])
        .with(Contender::peer("tokio-buffered", tokio))
        .with(Contender::weir("weir", weir).goal(Goal::times(1.0)))
}

/// A source that could run far ahead of its consumer, through every kind of buffer.
fn memory(name: &str, items: u64, workers: usize) -> Cell {
    let weir = move |items| {
        let pool = pool(workers);
        let chunks = range(0..items)
            .publish_on(&pool, WINDOW)
            .and_then(|flow| flow.chunks(16));
        let sums = chunks
            .and_then(|flow| flow.par_map(&pool, WINDOW, |chunk| chunk.iter().sum::<u64>()))
            .expect("a pipeline");
        let before = machine::peak_memory();
        assert_eq!(fold(sums, |total, sum| total + sum), sum_below(items));
        vec![machine::peak_memory() - before]
    };
    Cell::new(format!("stream/memory/{name}"), &[Metric::GROWTH])
        .exactly(items)
        .max_rounds(1)
        .in_any_state()
        .with(Contender::weir("weir", weir).goal(Goal::at_most(1.0)))
}
