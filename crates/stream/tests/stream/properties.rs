//! Random chains under random demand equal the same chain of iterators, and never exceed demand.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use proptest::prelude::*;
use weir_pool::Pool;
use weir_stream::{BoxFlow, Error, Flow, Overflow, from_iter, from_publisher, range};

use crate::support::*;

#[derive(Clone, Copy, Debug)]
enum Op {
    Map,
    Filter,
    Scan,
    Take,
    FailAt,
    FlatMap,
    Zip,
    MergeEmpty,
    Chunks,
    WeighedChunks,
    LimitRate,
    Buffer,
    PublishOn,
    ParMap,
    Republish,
    Enumerate,
    OnCancel,
    MapAsync,
    TryMapAsync,
    TryParMap,
    OneKey,
}

use Op::*;

const OPS: &[Op] = &[
    Map,
    Filter,
    Scan,
    Take,
    FailAt,
    FlatMap,
    Zip,
    MergeEmpty,
    Chunks,
    WeighedChunks,
    LimitRate,
    Buffer,
    PublishOn,
    ParMap,
    Republish,
    Enumerate,
    OnCancel,
    MapAsync,
    TryMapAsync,
    TryParMap,
    OneKey,
];

fn mix(state: u64, n: u64) -> u64 {
    state.wrapping_mul(31).wrapping_add(n)
}

fn check(n: u64, k: u64) -> Result<u64, u64> {
    if n % 97 == k * 10 { Err(n) } else { Ok(n) }
}

fn running(state: &mut u64, n: u64) -> u64 {
    *state = mix(*state, n);
    *state
}

fn digest(chunk: &[u64]) -> u64 {
    chunk.iter().copied().fold(1, mix)
}

fn typed(
    flow: impl Flow<Item = u64, Error = std::convert::Infallible> + Send + 'static,
) -> BoxFlow<u64, u64> {
    flow.map_err(|never| match never {}).boxed()
}

fn apply(flow: BoxFlow<u64, u64>, op: Op, k: u64, pool: &Pool) -> BoxFlow<u64, u64> {
    let size = k as usize;
    match op {
        Map => flow.map(move |n| mix(n, k)).boxed(),
        Filter => flow.filter(move |n| n % (k + 1) != 0).boxed(),
        Scan => flow.scan(0, running).boxed(),
        Take => flow.take((k - 1) * 20).boxed(),
        FailAt => flow.try_map(move |n| check(n, k)).boxed(),
        FlatMap => flow
            .flat_map(|n| typed(range(0..n % 3).map(move |i| n ^ i)))
            .boxed(),
        Zip => flow.zip(typed(range(k..))).map(|(a, b)| mix(a, b)).boxed(),
        MergeEmpty => typed(range(0..k * 200).filter(|_| false))
            .merge(flow)
            .boxed(),
        Chunks => flow
            .chunks(size)
            .unwrap()
            .map(|chunk| digest(&chunk))
            .boxed(),
        WeighedChunks => {
            let chunks = flow.chunks(size).unwrap().max_weight(5, |n| n % 6).unwrap();
            chunks.flat_map(|chunk| typed(from_iter(chunk))).boxed()
        }
        LimitRate => flow.limit_rate(size).unwrap().boxed(),
        Buffer => flow
            .on_backpressure_buffer(size - 1, Overflow::Block)
            .unwrap()
            .boxed(),
        PublishOn => flow.publish_on(pool, size).unwrap().boxed(),
        ParMap => flow
            .par_map(pool, size * size, move |n| mix(n, k))
            .unwrap()
            .boxed(),
        Republish => from_publisher(flow, size).unwrap().boxed(),
        Enumerate => flow.enumerate().map(|(index, n)| mix(index, n)).boxed(),
        OnCancel => flow.on_cancel(|| {}).boxed(),
        MapAsync => {
            let call = move |n| async move {
                yields(n as u32 % 4).await;
                mix(n, k)
            };
            flow.map_async(size, call).unwrap().boxed()
        }
        TryMapAsync => {
            let call = move |n| async move {
                yields(n as u32 % 4).await;
                check(n, k)
            };
            flow.try_map_async(size, call).unwrap().boxed()
        }
        TryParMap => flow
            .try_par_map(pool, size * size, move |n| check(n, k))
            .unwrap()
            .boxed(),
        OneKey => flow
            .try_par_map_by_key(pool, size, |_| (), move |n| check(n, k))
            .unwrap()
            .boxed(),
    }
}

/// What a chain gives: its items, and then its error if it has one.
type Outcome = (Vec<u64>, Option<u64>);

fn model((items, error): Outcome, op: Op, k: u64) -> Outcome {
    let each = items.iter().copied();
    let items = match op {
        Enumerate => (0..).zip(each).map(|(index, n)| mix(index, n)).collect(),
        Map | ParMap | MapAsync => each.map(|n| mix(n, k)).collect(),
        Filter => each.filter(|n| n % (k + 1) != 0).collect(),
        Scan => each.scan(0, |state, n| Some(running(state, n))).collect(),
        Take if items.len() as u64 >= (k - 1) * 20 => {
            return (each.take((k as usize - 1) * 20).collect(), None);
        }
        FailAt | TryMapAsync | TryParMap | OneKey => {
            match items.iter().position(|&n| check(n, k).is_err()) {
                Some(at) => return (items[..at].to_vec(), Some(items[at])),
                None => items,
            }
        }
        FlatMap => each.flat_map(|n| (0..n % 3).map(move |i| n ^ i)).collect(),
        Zip => each.zip(k..).map(|(a, b)| mix(a, b)).collect(),
        Chunks => items.chunks(k as usize).map(digest).collect(),
        Take | MergeEmpty | WeighedChunks | LimitRate | Buffer | PublishOn | Republish
        | OnCancel => items,
    };
    (items, error)
}

/// Makes the requests in turn, each once the last is met; those marked go from inside `on_next`.
fn consume(flow: BoxFlow<u64, u64>, requests: &[(u64, bool)]) -> Outcome {
    let (outstanding, extra) = (Arc::new(AtomicU64::new(0)), Arc::new(AtomicU64::new(0)));
    let (unmet, from_inside) = (Arc::clone(&outstanding), Arc::clone(&extra));
    let probe = Probe::with(flow, move |_, subscription| {
        assert!(
            unmet.fetch_sub(1, SeqCst) > 0,
            "an item came without demand"
        );
        if let n @ 1.. = from_inside.swap(0, SeqCst) {
            unmet.fetch_add(n, SeqCst);
            subscription.request(n);
        }
    });
    let mut items = Vec::new();
    for &(n, twice) in requests.iter().cycle() {
        extra.store(if twice { n } else { 0 }, SeqCst);
        outstanding.fetch_add(n, SeqCst);
        probe.request(n);
        for _ in 0..if twice { 2 * n } else { n } {
            match probe.signal() {
                Some(Signal::Next(item)) => items.push(item),
                Some(Signal::Complete) => return (items, None),
                Some(Signal::Error(Error::Failed(error))) => return (items, Some(error)),
                other => panic!("{other:?}"),
            }
        }
    }
    unreachable!("the requests go round for ever")
}

#[test]
fn random_chains_equal_iterators() {
    let mut runner = seeded(1000);
    let pools = [pool(1), pool(3)];
    let chain = prop::collection::vec((prop::sample::select(OPS), 1..9_u64), 0..7);
    let requests = prop::collection::vec((prop_oneof![1..4_u64, 1..700_u64], any::<bool>()), 1..5);
    let outcome = runner.run(
        &(0..700_u64, chain, requests, 0..2_usize),
        |(length, chain, requests, pool)| {
            let build = || {
                chain
                    .iter()
                    .fold(typed(range(0..length)), |flow, &(op, k)| {
                        apply(flow, op, k, &pools[pool])
                    })
            };
            let expected = chain
                .iter()
                .fold((Vec::from_iter(0..length), None), |so_far, &(op, k)| {
                    model(so_far, op, k)
                });
            prop_assert_eq!(&consume(build(), &requests), &expected);

            let flow = build();
            let (items, end) = finishes(|| {
                let mut items = Vec::new();
                let end = flow.for_each(|item| items.push(item));
                (items, end)
            });
            prop_assert_eq!(
                (items, end.err()),
                (expected.0, expected.1.map(Error::Failed))
            );
            Ok(())
        },
    );
    outcome.unwrap();
}
