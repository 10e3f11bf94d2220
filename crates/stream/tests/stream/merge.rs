//! Several sources in one stream: fair turns, and errors that do not wait for a silent source.

use weir_stream::{BoxFlow, Error, Flow, HotPublisher, from_iter, from_queue, range};

use crate::support::*;

fn endless(source: usize) -> BoxFlow<usize> {
    range(0_u64..).map(move |_| source).boxed()
}

/// Checks that none of the sources waits for more than 64 items of any one other, with unlimited
/// demand and with one item asked for at a time.
#[track_caller]
fn expect_turns(sources: usize, build: impl Fn() -> BoxFlow<usize>) {
    const ITEMS: usize = 20_000;
    let at_once = build().take(ITEMS as u64).collect().unwrap();
    let one_by_one = Vec::from_iter(build().into_iter().take(ITEMS).flatten());
    for items in [at_once, one_by_one] {
        let mut since = vec![vec![0; sources]; sources];
        for source in items {
            since.iter_mut().for_each(|others| others[source] += 1);
            since[source].fill(0);
            assert!(
                since.iter().flatten().all(|&count| count <= 64),
                "{since:?}"
            );
        }
    }
}

#[test]
fn merged_sources_take_turns_however_the_merges_are_nested() {
    let sources = || (0..12).map(endless);
    expect_turns(2, || endless(0).merge(endless(1)).boxed());
    expect_turns(12, || {
        sources()
            .reduce(|all, next| all.merge(next).boxed())
            .unwrap()
    });
    expect_turns(12, || {
        sources()
            .reduce(|all, next| next.merge(all.map(|n| n)).boxed())
            .unwrap()
    });
}

#[test]
fn silent_sources_give_their_turns_to_nobody() {
    let (_open, silent) = weir_queue::bounded(1);
    expect_turns(2, || {
        let merge = |all: BoxFlow<_>, _| all.merge(from_queue(silent.clone())).boxed();
        (0..6).fold(endless(0), merge).merge(endless(1)).boxed()
    });
}

#[test]
fn flattened_sources_take_turns_also_with_merged_ones() {
    let flat = |sources| range(sources).flat_map_unordered(16, endless).unwrap();
    expect_turns(2, || flat(0..2).boxed());
    let pair = |n: usize| endless(2 * n).merge(endless(2 * n + 1));
    expect_turns(2, || {
        range(0..1).flat_map_unordered(2, pair).unwrap().boxed()
    });

    // Once all are open, each has the same share.
    let all = flat(0..8).merge(endless(8));
    let mut counts = [0; 9];
    all.take(90_000)
        .for_each(|source| counts[source] += 1)
        .unwrap();
    assert!(
        counts.iter().all(|count| (9500..10_500).contains(count)),
        "{counts:?}"
    );
}

#[test]
fn new_inner_flows_do_not_starve_an_open_one() {
    let open = |n| range(0..if n == 0 { 100 } else { 1 }).map(move |_| n == 0);
    let flow = range(0..1_000_000).flat_map_unordered(4, open).unwrap();
    let first: Vec<_> = flow.take(200).collect().unwrap();
    assert_eq!(first.iter().filter(|&&is_first| is_first).count(), 100);
}

#[test]
fn an_outer_error_does_not_wait_for_a_silent_inner_flow() {
    let (pool, (_open, silent)) = (pool(1), weir_queue::bounded::<u32>(1));
    for limit in [1, 8] {
        for on_pool in [false, true] {
            let (publisher, silent, pool) = (
                HotPublisher::new(1).unwrap(),
                silent.clone(),
                pool.submitter(),
            );
            let open = move |n| {
                let inner = fallible(range(n..n + 1).merge(from_queue(silent.clone())));
                match on_pool {
                    true => inner.publish_on(&pool, 1).unwrap().boxed(),
                    false => inner.boxed(),
                }
            };
            let probe = Probe::on(publisher.feed().flat_map_unordered(limit, open).unwrap());
            publisher.submit(5).unwrap();
            // Only a flow that has been asked for an item can be known to have none.
            probe.request(2).expect([5]);
            publisher.close_with_error(7);
            probe.expect_error(Error::Failed(7));
        }
    }
}

#[test]
fn a_panic_in_opening_a_flow_does_not_wait_either() {
    let (_open, silent) = weir_queue::bounded::<u32>(1);
    let open = |queue: Option<_>| from_queue(queue.unwrap_or_else(|| panic!("boom")));
    let flow = from_iter([Some(silent), None])
        .flat_map_unordered(8, open)
        .unwrap();
    assert_eq!(finishes(|| flow.last()), Err(panicked("boom")));
}

#[test]
fn an_outer_error_waits_for_items_that_are_on_their_way() {
    let (pool, gate) = (pool(1), Gate::default());
    let (workers, held) = (pool.submitter(), gate.clone());
    let open = move |_| {
        let held = held.clone();
        fallible(
            range(0..3)
                .par_map(&workers, 2, move |n| (held.pass(), n).1)
                .unwrap(),
        )
    };
    let flow = range(0..2)
        .try_map(below(1))
        .flat_map_unordered(8, open)
        .unwrap();
    let mut items = flow.into_stream();
    assert_eq!(
        futures::FutureExt::now_or_never(futures::StreamExt::next(&mut items)),
        None
    );
    gate.open();
    let items = Vec::from_iter(futures::executor::block_on_stream(items));
    assert_eq!(items, [Ok(0), Ok(1), Ok(2), Err(Error::Failed(1))]);
}

#[test]
fn an_error_in_a_zip_does_not_wait_for_a_silent_partner() {
    let (_open, silent) = weir_queue::bounded::<u32>(1);
    let failing = || {
        let publisher = HotPublisher::new(1).unwrap();
        let feed = publisher.feed();
        publisher.submit(1).unwrap();
        publisher.close_with_error(7);
        feed
    };
    let left = failing().zip(fallible(from_queue(silent.clone())));
    let right = fallible(from_queue(silent)).zip(failing());
    assert_eq!(finishes(|| left.last()), Err(Error::Failed(7)));
    assert_eq!(finishes(|| right.last()), Err(Error::Failed(7)));
}

#[test]
fn an_error_waits_for_ready_items_that_a_slow_consumer_has_not_asked_for() {
    let open_queue = || {
        let (sender, receiver) = weir_queue::unbounded();
        (0..10).for_each(|n| sender.send(n).unwrap());
        fallible(from_queue(receiver)).inspect(move |_| _ = &sender)
    };
    let (pool, slow_pool) = (pool(2), pool(2));
    let inner: [&dyn Fn() -> BoxFlow<u32, u32>; 3] = [
        &|| open_queue().boxed(),
        &|| open_queue().par_map(&pool, 4, |n| n).unwrap().boxed(),
        &|| {
            let call = |n| async move { (yields(3).await, n).1 };
            open_queue().map_async(4, call).unwrap().boxed()
        },
    ];
    for inner in inner {
        let fetch = |page| std::future::ready(below(1)(page));
        let pages = range(0..2).try_map_async(2, fetch).unwrap();
        let flow = pages.flat_map(|_| inner()).par_map(&slow_pool, 2, |n| n);
        let expected = Vec::from_iter((0..10).map(Ok).chain([Err(Error::Failed(1))]));
        assert_eq!(Vec::from_iter(flow.unwrap().into_iter()), expected);
    }
}
