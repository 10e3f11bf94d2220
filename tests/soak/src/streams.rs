//! Rounds of streams: a random pipeline with a random end, and a hot publisher with subscribers.

use std::convert::Infallible;
use std::sync::Arc;
use std::thread;

use weir_pool::Submitter;
use weir_queue::{Builder, Overflow, Sender};
use weir_stream::{
    BoxFlow, Error, Flow, HotPublisher, Publisher, Subscriber, Subscription, from_iter,
    from_publisher, from_queue,
};

use crate::book::{Fate, Item, Record, Records, Totals};
use crate::dice::{Dice, ROOMY, planned_panic};
use crate::pools;

/// A pipeline, and what its stages promise.
struct Pipeline {
    flow: BoxFlow<Item, Infallible>,
    ordered: bool,
    /// If it completes, every item has arrived.
    lossless: bool,
    may_fail: bool,
}

/// With `bulk`, all of `records` pass through roomy stages that lose nothing.
pub fn pipeline(dice: &mut Dice, records: Records, bulk: bool) {
    let pool = pools::build(dice, bulk);
    let source = |part: Records| from_iter(part.iter().map(Record::loose_item));
    let (first, second) = records.split_at(records.len() / 2);
    let mut complete = false;

    thread::scope(|threads| {
        let (flow, ordered) = match dice.below(if bulk { 1 } else { 4 }) {
            0 | 1 => (source(records).boxed(), true),
            2 => (source(first).merge(source(second)).boxed(), false),
            _ => {
                let (sender, receiver) = weir_queue::bounded(dice.size(64) - 1);
                threads.spawn(move || {
                    records
                        .iter()
                        .all(|record| sender.send(record.loose_item()).is_ok())
                });
                (from_queue(receiver).boxed(), true)
            }
        };
        let mut pipeline = Pipeline {
            flow,
            ordered,
            lossless: true,
            may_fail: false,
        };
        for _ in 0..dice.up_to(if bulk { 2 } else { 4 }) {
            pipeline = pipeline.extend(dice, records, &pool, bulk);
        }
        if !bulk && dice.one_in(6) {
            pipeline.may_fail = true;
            let (moment, now, pool) = (dice.moment(), dice.one_in(2), &pool);
            threads.spawn(move || {
                thread::sleep(moment);
                if now {
                    pool.shutdown_now()
                } else {
                    pool.shutdown()
                }
                .unwrap();
            });
        }
        complete = pipeline.consume(dice, records, &pool, bulk);
    });

    pool.shutdown().unwrap();
    // A subscription with no pool ends on a thread of its own, which nobody can join.
    while records.iter().any(|record| record.fate().is_under_way()) {
        thread::sleep(dice.moment());
    }
    let ran = Totals::audit(records).of(Fate::Ran);
    assert!(
        !complete || ran == records.len() as u64,
        "LOST: {ran} of {} arrived",
        records.len()
    );
}

impl Pipeline {
    fn extend(mut self, dice: &mut Dice, records: Records, pool: &Submitter, bulk: bool) -> Self {
        let room = if bulk { ROOMY } else { dice.size(100) };
        let (flow, stage) = (self.flow, dice.below(if bulk { 4 } else { 13 }));
        self.flow = match stage {
            0 | 1 => flow.publish_on(pool, room).unwrap().boxed(),
            2 => flow.par_map(pool, room, |item| item).unwrap().boxed(),
            3 => flow.chunks(room).unwrap().flat_map(from_iter).boxed(),
            4 => flow
                .chunks_timeout(room, dice.moment())
                .unwrap()
                .flat_map(from_iter)
                .boxed(),
            5 => flow.limit_rate(room).unwrap().boxed(),
            6 => flow.throttle(1e6).unwrap().boxed(),
            7 => from_publisher(flow, room).unwrap().boxed(),
            8 => {
                self.ordered = false;
                flow.par_map_unordered(pool, room, |item| item)
                    .unwrap()
                    .boxed()
            }
            9 | 10 => {
                let policy = dice.pick(&[
                    Overflow::Block,
                    Overflow::DropNewest,
                    Overflow::DropOldest,
                    Overflow::Fail,
                ]);
                self.lossless &= policy == Overflow::Block;
                self.may_fail |= policy == Overflow::Fail;
                let buffer = Builder::new()
                    .capacity(room)
                    .overflow(policy)
                    .on_drop(|item: Item, reason| item.end(reason.into()));
                flow.on_backpressure_buffer_with(buffer).unwrap().boxed()
            }
            11 => {
                self.lossless = false;
                flow.take(dice.size(records.len()) as u64).boxed()
            }
            _ => {
                self.may_fail = true;
                let doomed = dice.below(records.len());
                let check = move |item: Item| {
                    if item.position(records) == doomed {
                        planned_panic()
                    } else {
                        item
                    }
                };
                flow.par_map(pool, room, check).unwrap().boxed()
            }
        };
        self
    }

    /// Returns whether every item should have arrived.
    fn consume(self, dice: &mut Dice, records: Records, pool: &Submitter, bulk: bool) -> bool {
        let mut next = 0;
        let mut got = move |item: Item| {
            let position = item.position(records);
            assert!(
                !self.ordered || position >= next,
                "item {position} came after item {}",
                next - 1
            );
            next = position + 1;
            item.run();
        };
        let end = match dice.below(if bulk { 1 } else { 4 }) {
            0 => Some(self.flow.for_each(got)),
            1 => Some(
                self.flow
                    .into_iter()
                    .try_for_each(|item| item.map(&mut got)),
            ),
            way => {
                let (ended, end) = weir_queue::bounded(1);
                let patience = if dice.one_in(3) {
                    dice.size(records.len())
                } else {
                    usize::MAX
                };
                let subscriber = Demanding {
                    dice: dice.fork(),
                    got,
                    subscription: None,
                    owed: 0,
                    patience,
                    ended,
                };
                if way == 2 {
                    self.flow.subscribe(subscriber);
                } else {
                    self.flow.subscribe_on(pool, subscriber);
                }
                let end = end.recv().ok();
                assert!(
                    end.is_some() || patience != usize::MAX,
                    "a stream stopped without a last call"
                );
                end
            }
        };
        assert!(self.may_fail || !matches!(end, Some(Err(_))), "{end:?}");
        self.lossless && matches!(end, Some(Ok(())))
    }
}

/// Asks for a few items at a time, and holds the stream to that.
struct Demanding<F> {
    dice: Dice,
    got: F,
    subscription: Option<Arc<dyn Subscription>>,
    owed: usize,
    /// It cancels after this many items.
    patience: usize,
    ended: Sender<Result<(), Error>>,
}

impl<F> Demanding<F> {
    fn steer(&mut self) {
        let subscription = self.subscription.as_ref().unwrap();
        if self.patience == 0 {
            subscription.cancel();
        } else if self.owed == 0 {
            self.owed = self.dice.size(100);
            subscription.request(self.owed as u64);
        }
    }
}

impl<F: FnMut(Item) + Send + 'static> Subscriber<Item> for Demanding<F> {
    fn on_subscribe(&mut self, subscription: Arc<dyn Subscription>) {
        self.subscription = Some(subscription);
        self.steer();
    }

    fn on_next(&mut self, item: Item) {
        self.owed = self
            .owed
            .checked_sub(1)
            .expect("an item came that was not requested");
        self.patience = self
            .patience
            .checked_sub(1)
            .expect("an item came after the cancel");
        (self.got)(item);
        self.steer();
    }

    fn on_error(&mut self, error: Error) {
        self.ended.try_send(Err(error)).unwrap();
    }

    fn on_complete(&mut self) {
        self.ended.try_send(Ok(())).unwrap();
    }
}

/// Producers publish numbers. Each subscriber has a record for each, which its buffer must end.
pub fn hot(dice: &mut Dice, records: Records, _bulk: bool) {
    let subscribers = dice.up_to(4).min(records.len());
    let count = records.len() / subscribers;
    let publisher = HotPublisher::<usize>::new(1).unwrap();
    thread::scope(|threads| {
        for own in records.chunks_exact(count).take(subscribers) {
            own.iter().for_each(Record::open);
            let buffer = Builder::new()
                .capacity(dice.size(200))
                .overflow(dice.pick(&[
                    Overflow::Block,
                    Overflow::Block,
                    Overflow::DropNewest,
                    Overflow::DropOldest,
                ]))
                .on_drop(move |number: usize, reason| own[number].end(reason.into()));
            let feed = publisher.feed_with(buffer).unwrap();
            threads.spawn(move || feed.for_each(|number| own[number].end(Fate::Ran)).unwrap());
        }
        let producers = dice.up_to(3);
        thread::scope(|threads| {
            for first in 0..producers {
                let (mut dice, publisher) = (dice.fork(), &publisher);
                threads.spawn(move || {
                    for number in (first..count).step_by(producers) {
                        match dice.below(8) {
                            0 => publisher.offer(number),
                            1 => publisher.offer_timeout(number, dice.moment()),
                            _ => publisher.submit(number),
                        }
                        .unwrap();
                    }
                });
            }
        });
        publisher.close();
    });
    assert_eq!(publisher.published(), count as u64);
}
