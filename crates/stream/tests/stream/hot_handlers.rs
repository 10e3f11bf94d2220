//! Drop handlers and destructors that publish to the publisher whose item they were given.

use std::time::Duration;

use weir_stream::{Builder, Feed, Flow, HotPublisher, Overflow};

use crate::support::*;

const POLICIES: [Overflow; 4] = [
    Overflow::Block,
    Overflow::DropNewest,
    Overflow::DropOldest,
    Overflow::Fail,
];

/// A subscriber whose handler publishes each item again, and logs it with whether it came back.
fn republishing(
    publisher: &HotPublisher<u32>,
    buffer: Builder<u32>,
    log: &Log<(u32, bool)>,
) -> Feed<u32> {
    let (again, write) = (publisher.clone(), log.writer());
    let handler = move |n, _| write((n, again.offer(n).is_err_and(|back| back.into_inner() == n)));
    publisher.feed_with(buffer.on_drop(handler)).unwrap()
}

#[test]
fn an_item_that_finds_no_room_is_handed_back_to_the_handler() {
    for policy in POLICIES {
        let (publisher, log) = (HotPublisher::new(1).unwrap(), Log::new());
        let feed = republishing(
            &publisher,
            Builder::new().capacity(1).overflow(policy),
            &log,
        );
        publisher.offer(1).unwrap();
        assert_eq!(publisher.offer(2).unwrap().dropped, 1);
        publisher.close();
        let kept = if policy == Overflow::DropOldest { 2 } else { 1 };
        let (monitor, handled) = (feed.monitor(), log.entries());
        assert_eq!(feed.into_iter().next(), Some(Ok(kept)));
        assert_eq!(handled, [(3 - kept, true)], "{policy:?}");
        assert_eq!((publisher.published(), monitor.stats().dropped), (2, 1));
    }
}

#[test]
fn a_feed_that_is_dropped_does_not_get_its_items_again() {
    let (publisher, log) = (HotPublisher::new(1).unwrap(), Log::new());
    let feed = republishing(&publisher, Builder::new().capacity(2), &log);
    (1..=2).for_each(|n| _ = publisher.submit(n).unwrap());
    drop(feed);
    assert_eq!(log.entries(), [(1, true), (2, true)]);
    publisher.close();
}

#[test]
fn an_item_that_is_too_heavy_or_waited_in_vain_is_handled_once() {
    let (publisher, log) = (HotPublisher::new(1).unwrap(), Log::new());
    let _feed = republishing(
        &publisher,
        Builder::new()
            .capacity(1)
            .max_weight(5, |&n: &u32| n.into()),
        &log,
    );
    publisher.submit(1).unwrap();
    publisher
        .offer_timeout(2, Duration::from_millis(1))
        .unwrap();
    publisher.submit(9).unwrap();
    assert_eq!(log.entries(), [(2, true), (9, true)]);
    publisher.close();
}

#[test]
fn subscribers_with_room_get_what_a_handler_publishes() {
    for policy in [Overflow::Block, Overflow::DropNewest, Overflow::DropOldest] {
        let (publisher, log) = (HotPublisher::new(100).unwrap(), Log::new());
        let _slow = republishing(
            &publisher,
            Builder::new().capacity(1).overflow(policy),
            &log,
        );
        let fast = publisher.feed();
        (0..2).for_each(|_| _ = publisher.offer(1).unwrap());
        publisher.close();
        // The slow subscriber's copy of that comes to its handler too, and that is the end of it.
        assert_eq!(log.entries(), [(1, true), (1, false)], "{policy:?}");
        assert_eq!(fast.collect(), Ok(vec![1, 1, 1]));
    }
}

#[test]
fn handlers_of_several_full_subscribers_do_not_feed_each_other() {
    for policy in POLICIES {
        let (publisher, log) = (HotPublisher::new(1).unwrap(), Log::new());
        let buffer = || Builder::new().capacity(1).overflow(policy);
        let _feeds = [(); 3].map(|()| republishing(&publisher, buffer(), &log));
        (1..=2).for_each(|n| _ = publisher.offer(n).unwrap());
        assert!((3..=12).contains(&log.len()), "{policy:?}: {}", log.len());
        publisher.close();
    }
}

#[test]
fn the_destructor_of_an_unheard_item_may_publish() {
    #[derive(Clone)]
    struct Echo(Option<(HotPublisher<Echo>, Log<String>)>);
    impl Drop for Echo {
        fn drop(&mut self) {
            if let Some((publisher, log)) = self.0.take() {
                let back = publisher
                    .offer(Echo(Some((publisher.clone(), log.clone()))))
                    .unwrap_err();
                log.writer()(back.to_string());
                back.into_inner().0 = None;
            }
        }
    }
    let (publisher, log) = (HotPublisher::new(1).unwrap(), Log::new());
    publisher
        .offer(Echo(Some((publisher.clone(), log.clone()))))
        .unwrap();
    assert_eq!(
        log.entries(),
        ["the publisher has no room for an item from its own drop handler"]
    );
}
