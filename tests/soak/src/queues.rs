//! A round of queues: producers and consumers use every way to send and receive, and leave at will.

use std::sync::Arc;
use std::task::Poll;
use std::thread;

use futures::executor::block_on;
use weir_queue::raw::stats_reader;
use weir_queue::{Builder, Overflow, Receiver, RecvCase, Select, SendCase, Sender, after, select};

use crate::book::{Fate, Item, Records, Totals};
use crate::dice::{Dice, ROOMY, poll_once};

/// With `bulk`, one roomy queue carries all of `records`, by the calls that do not give up.
pub fn round(dice: &mut Dice, records: Records, bulk: bool) {
    let count = if bulk { 1 } else { dice.pick(&[1, 1, 2, 3]) };
    let (senders, receivers): (Vec<_>, Vec<_>) =
        (0..count).map(|_| build(dice, records, bulk)).unzip();
    let readers: Arc<[_]> = receivers.iter().map(stats_reader).collect();
    let share = records.len().div_ceil(dice.up_to(4));

    thread::scope(|threads| {
        for part in records.chunks(share) {
            let (dice, senders) = (dice.fork(), senders.clone());
            threads.spawn(move || produce(dice, part, &senders, bulk));
        }
        for _ in 0..dice.up_to(4) {
            let consumer = Consumer {
                records,
                share,
                next: vec![[0; 4]; count],
                left: if !bulk && dice.one_in(4) {
                    dice.size(records.len())
                } else {
                    usize::MAX
                },
            };
            let (dice, receivers) = (dice.fork(), receivers.clone());
            threads.spawn(move || consumer.consume(dice, &receivers, bulk));
        }
        drop((senders, receivers));
    });

    let totals = Totals::audit(records);
    let mut counted = [0; 5];
    for stats in readers.iter().map(|read| read()) {
        assert_eq!((stats.queued, stats.weight), (0, 0), "{stats:?}");
        let counts = [
            stats.accepted,
            stats.delivered,
            stats.dropped_overflow,
            stats.dropped_expired,
            stats.dropped_cancelled,
        ];
        counted
            .iter_mut()
            .zip(counts)
            .for_each(|(sum, count)| *sum += count);
    }
    let [overflow, expired, cancelled] = totals.drops();
    assert_eq!(
        counted,
        [
            totals.accepted(),
            totals.of(Fate::Ran),
            overflow,
            expired,
            cancelled
        ]
    );
}

fn build(dice: &mut Dice, records: Records, bulk: bool) -> (Sender<Item>, Receiver<Item>) {
    use Overflow::{Block, DropNewest, DropOldest, Fail};
    let mut builder = Builder::new().on_drop(|item: Item, reason| item.end(reason.into()));
    if !bulk && dice.one_in(6) {
        let rendezvous = builder
            .capacity(0)
            .overflow(dice.pick(&[Block, Block, Fail]));
        return rendezvous.build().unwrap();
    }
    if dice.one_in(5) {
        builder = builder.unbounded();
    } else {
        let capacity = if bulk {
            ROOMY + dice.below(8 * ROOMY)
        } else {
            dice.size(200)
        };
        builder = builder
            .capacity(capacity)
            .overflow(dice.pick(&[Block, Block, Block, DropNewest, DropOldest, Fail]));
        if !bulk && dice.one_in(8) {
            builder = builder.target_wait(dice.moment());
        }
        if !bulk && dice.one_in(8) {
            let weigh = move |item: &Item| item.position(records) as u64 % 11;
            builder = builder.max_weight(dice.up_to(40) as u64, weigh);
        }
    }
    if !bulk && dice.one_in(8) {
        builder = builder.max_wait(dice.moment());
    }
    builder.build().unwrap()
}

fn produce(mut dice: Dice, records: Records, senders: &[Sender<Item>], bulk: bool) {
    for run in dice.runs(records, if bulk { 4096 } else { 64 }) {
        let sender = &senders[dice.below(senders.len())];
        let items = run.iter().map(|record| record.item());
        let moment = dice.moment();
        match dice.below(if bulk { 2 } else { 10 }) {
            0 => items.for_each(|item| Fate::Refused.befall(sender.send(item))),
            1 => {
                let mut batch = items.collect();
                let sent = match dice.below(if bulk { 1 } else { 3 }) {
                    0 => sender.send_batch(&mut batch),
                    1 => sender.try_send_batch(&mut batch),
                    _ => sender.send_batch_timeout(&mut batch, moment),
                };
                assert_eq!(
                    sent.unwrap_or_else(|error| error.accepted()) + batch.len(),
                    run.len()
                );
                Fate::Refused.befall(batch);
            }
            2 => items.for_each(|item| Fate::Refused.befall(sender.try_send(item))),
            3 => items.for_each(|item| Fate::Refused.befall(sender.send_timeout(item, moment))),
            4 => items.for_each(|item| Fate::Refused.befall(block_on(sender.send_async(item)))),
            5 => items.map(Some).for_each(|mut slot| {
                let _ready_or_not = poll_once(sender.send_async_from(&mut slot));
                Fate::Refused.befall(slot);
            }),
            6 => items.map(Some).for_each(|mut slot| {
                let timer = after(moment);
                select! {
                    send(sender, &mut slot) -> sent => Fate::Refused.befall(sent),
                    recv(timer) -> _ => assert!(slot.is_some()),
                }
                Fate::Refused.befall(slot);
            }),
            7 | 8 => run
                .chunks(senders.len())
                .for_each(|offered| send_one(offered, senders)),
            _ if dice.one_in(30) => drop(sender.close()),
            _ => {
                if let Some(capacity @ 1..) = sender.capacity() {
                    sender.set_limit(dice.up_to(capacity)).unwrap();
                }
            }
        }
        assert!(sender.len() <= sender.capacity().unwrap_or(usize::MAX));
    }
}

/// Offers each queue an item, in a select that may take only one.
fn send_one(offered: Records, senders: &[Sender<Item>]) {
    let mut cases: Vec<_> = offered
        .iter()
        .zip(senders)
        .map(|(record, sender)| SendCase::new(sender, record.item()))
        .collect();
    let chosen = Select::new().select(&mut cases).unwrap();
    Fate::Refused.befall(cases[chosen].take().unwrap());
    for (index, case) in cases.into_iter().enumerate() {
        let item = case.into_inner();
        assert_eq!(item.is_none(), index == chosen);
        Fate::Refused.befall(item);
    }
}

struct Consumer {
    records: Records,
    /// How many records each producer has.
    share: usize,
    /// By queue and producer, the lowest position that may still come.
    next: Vec<[usize; 4]>,
    /// It leaves after this many items.
    left: usize,
}

impl Consumer {
    fn got(&mut self, queue: usize, item: Item) {
        let position = item.position(self.records);
        let next = &mut self.next[queue][position / self.share];
        assert!(
            position >= *next,
            "item {position} came after item {}",
            *next - 1
        );
        *next = position + 1;
        self.left = self.left.saturating_sub(1);
        item.run();
    }

    fn consume(mut self, mut dice: Dice, receivers: &[Receiver<Item>], bulk: bool) {
        let mut open: Vec<usize> = (0..receivers.len()).collect();
        let mut items = Vec::new();
        while !open.is_empty() && self.left > 0 {
            let mut queue = dice.pick(&open);
            let receiver = &receivers[queue];
            let most = dice.size(if bulk { 4096 } else { 64 });
            // To wait on one queue of several could leave the others' producers blocked for ever.
            let first = if open.len() == 1 { 0 } else { 3 };
            let closed = match first + dice.below(if bulk { 2 } else { 10 - first }) {
                0 => {
                    items.extend(receiver.iter().take(most));
                    items.len() < most
                }
                1 => receiver.recv_batch(&mut items, most).is_err(),
                2 => block_on(receiver.recv_async())
                    .map(|item| items.push(item))
                    .is_err(),
                3 => {
                    items.extend(receiver.try_iter().take(most));
                    false
                }
                4 => {
                    items.extend(receiver.recv_timeout(dice.moment()));
                    false
                }
                5 => {
                    let received = receiver.recv_batch_timeout(&mut items, most, dice.moment());
                    assert_eq!(received.unwrap_or(0), items.len());
                    false
                }
                6 => match poll_once(receiver.recv_async()) {
                    Poll::Ready(received) => received.map(|item| items.push(item)).is_err(),
                    Poll::Pending => false,
                },
                way => {
                    let mut cases: Vec<_> = open
                        .iter()
                        .map(|&queue| RecvCase::new(&receivers[queue]))
                        .collect();
                    let chosen = match way {
                        7 => Select::new().select(&mut cases),
                        8 => Select::new_biased().select(&mut cases),
                        _ => Select::new().select_timeout(&mut cases, dice.moment()),
                    };
                    chosen.is_ok_and(|chosen| {
                        queue = open[chosen];
                        cases[chosen]
                            .take()
                            .unwrap()
                            .map(|item| items.push(item))
                            .is_err()
                    })
                }
            };
            assert!(items.len() <= most);
            items.drain(..).for_each(|item| self.got(queue, item));
            if closed {
                assert!(
                    receivers[queue].try_recv().is_err(),
                    "an item came after the close"
                );
                open.retain(|&other| other != queue);
            }
        }
    }
}
