//! The stores in states that users cannot arrange: about to wrap, or with a peer held in
//! mid-operation.

use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use super::{Miss, Ring, Store, Ticket};
use crate::buffer::{Buffer, Config};
use crate::policy::Drops;
use crate::wait::{Order, Timeout, WaitList};
use crate::{Overflow, Refusal};

const LONG: Duration = Duration::from_secs(30);

struct Rig {
    buffer: Buffer<u64>,
    receivers: Arc<WaitList>,
    drops: Drops<u64>,
}

impl Rig {
    fn over(ring: Ring<u64>, capacity: usize, overflow: Overflow) -> Self {
        Self::with_store(Store::bounded(ring), Some(capacity), overflow)
    }

    /// One over a ring, and one over each kind of chain.
    fn of_every_kind() -> [Arc<Self>; 3] {
        let chain =
            |inspected| Self::with_store(Store::unbounded(false, inspected), None, Overflow::Block);
        [Self::new(4, Overflow::Block), chain(false), chain(true)].map(Arc::new)
    }

    fn with_store(store: Store<u64>, capacity: Option<usize>, overflow: Overflow) -> Self {
        let config = Config {
            capacity,
            overflow,
            ..Config::default()
        };
        let receivers = Arc::new(WaitList::new(Order::Oldest));
        let buffer = Buffer::over(store, &config, Arc::clone(&receivers));
        Self {
            buffer,
            receivers,
            drops: Drops::new(None),
        }
    }

    fn new(capacity: usize, overflow: Overflow) -> Self {
        Self::over(Ring::new(capacity, false).unwrap(), capacity, overflow)
    }

    fn send(&self, item: u64, timeout: Timeout) -> Result<(), Refusal> {
        self.buffer
            .put(&mut [item].into_iter(), 0, timeout, &self.drops)
    }

    fn try_recv(&self) -> Result<u64, Miss> {
        let mut slot = None;
        self.buffer
            .try_take(&mut slot, &self.drops)
            .map(|()| slot.unwrap())
    }

    fn recv(&self) -> Result<u64, Miss> {
        let mut slot = None;
        self.buffer
            .take_waiting(&mut slot, Timeout::Forever, 1, &self.drops)
            .map(|()| slot.unwrap())
    }

    /// Runs `meanwhile` while a sender has claimed a slot for `item` and not yet filled it.
    fn with_sender_held<R>(&self, item: u64, meanwhile: impl FnOnce() -> R) -> R {
        let mut meanwhile = Some(meanwhile);
        let mut result = None;
        let make = |_| {
            result = meanwhile.take().map(|run| run());
            (item, Ticket::NONE)
        };
        self.buffer.store().push::<false>(1, |_| 1, make).unwrap();
        self.receivers.notify(WaitList::URGENT, 1);
        result.unwrap()
    }

    /// Fills a ring of two, and runs `meanwhile` while a receiver has claimed both slots and
    /// emptied only the first, which a send has filled again. One item is then queued.
    fn with_receiver_held<R>(&self, meanwhile: impl FnOnce() -> R) -> R {
        let store = self.buffer.store();
        assert_eq!(
            store.push::<false>(2, |_| 2, |serial| (serial, Ticket::NONE)),
            Ok((0, 2))
        );
        let mut meanwhile = Some(meanwhile);
        let mut result = None;
        let run = store.pop_run(2, |_, _| {
            if let Some(run) = meanwhile.take() {
                self.send(2, Timeout::NoWait).unwrap();
                result = Some(run());
            }
        });
        assert_eq!(run, Some((0, 2)));
        self.buffer.senders().notify(2, 2);
        result.unwrap()
    }
}

/// Starts `call` on a thread, and returns where its result will be once the kernel has it asleep.
fn until_asleep<R: Send + 'static>(call: impl FnOnce() -> R + Send + 'static) -> mpsc::Receiver<R> {
    let ((started, task), (done, result)) = (mpsc::channel(), mpsc::channel());
    thread::spawn(move || {
        started
            .send(std::fs::canonicalize("/proc/thread-self/stat").ok())
            .unwrap();
        done.send(call()).unwrap();
    });
    let stat = task.recv().unwrap().filter(|_| cfg!(target_os = "linux"));
    let start = Instant::now();
    while stat.as_ref().is_some_and(|stat| {
        !std::fs::read_to_string(stat)
            .expect("it did not wait")
            .contains(") S ")
    }) {
        assert!(start.elapsed() < LONG, "it spins");
        thread::yield_now();
    }
    result
}

#[test]
fn order_and_counts_hold_across_the_wrap() {
    for capacity in [1, 2, 3, 4, 7] {
        let rig = Rig::over(
            Ring::about_to_wrap(capacity, 2),
            capacity,
            Overflow::DropOldest,
        );
        let (mut sent, capacity) = (0, capacity as u64);
        for round in 1..=6 {
            let mut batch = Vec::from_iter(sent..=sent + capacity).into_iter();
            rig.buffer.offer(&mut batch, 0, &rig.drops).unwrap();
            sent += capacity + 1;
            assert_eq!(rig.buffer.stats().queued, capacity);
            let mut items = Vec::new();
            rig.buffer.take_ready(&mut items, usize::MAX, &rig.drops);
            assert_eq!(items, Vec::from_iter(sent - capacity..sent));
            let stats = rig.buffer.stats();
            assert_eq!((stats.accepted, stats.delivered), (sent, round * capacity));
            assert_eq!(rig.drops.counts(), [round, 0, 0]);
        }
    }
}

#[test]
fn a_close_at_any_point_of_the_wrap_drains() {
    for passed in 0..7 {
        let rig = Rig::over(Ring::about_to_wrap(3, 1), 3, Overflow::Block);
        for item in 0..passed {
            rig.send(item, Timeout::NoWait).unwrap();
            assert_eq!(rig.try_recv(), Ok(item));
        }
        rig.send(9, Timeout::NoWait).unwrap();
        assert!(rig.buffer.close());
        assert_eq!(rig.send(0, Timeout::NoWait), Err(Refusal::Closed));
        assert_eq!((rig.try_recv(), rig.try_recv()), (Ok(9), Err(Miss::Closed)));
        assert_eq!(rig.buffer.accepted(), passed + 1);
    }
}

#[test]
fn the_short_paths_wrap_fill_and_close() {
    for capacity in [1, 2, 3, 4, 200] {
        let store = Store::bounded(Ring::about_to_wrap(capacity, 2));
        let put = |item| {
            let vacancy = store.reserve(|serial| serial == item);
            vacancy.map(|vacancy| vacancy.fill(item)).is_some()
        };
        let take = || store.claim_one(|_| true, |first| (first.serial, first.take()));
        let mut next = 0;
        for _lap in 0..4 {
            let items = next..next + capacity as u64;
            next = items.end;
            assert!(items.clone().all(put) && !put(next));
            assert!(std::iter::from_fn(take).eq(items.map(|item| (item, item))));
        }
        store.close();
        assert!(store.reserve(|_| true).is_none() && store.is_finished());
    }
}

#[test]
fn behind_a_held_sender_a_try_returns_and_a_receive_sleeps() {
    for rig in Rig::of_every_kind() {
        rig.send(0, Timeout::NoWait).unwrap();
        let received = rig.with_sender_held(1, || {
            rig.send(2, Timeout::NoWait).unwrap();
            rig.buffer.close();
            assert_eq!(rig.buffer.take_ready(&mut Vec::new(), 9, &rig.drops), 1);
            assert_eq!(rig.try_recv(), Err(Miss::NotYet));
            assert!(!rig.buffer.can_take());
            let rig = Arc::clone(&rig);
            until_asleep(move || rig.recv())
        });
        assert_eq!(received.recv_timeout(LONG), Ok(Ok(1)));
        assert_eq!((rig.try_recv(), rig.try_recv()), (Ok(2), Err(Miss::Closed)));
    }
}

#[test]
fn behind_a_receiver_that_holds_a_chains_head_a_try_sleeps_and_gets_its_item() {
    for rig in &Rig::of_every_kind()[1..] {
        (0..3).for_each(|item| rig.send(item, Timeout::NoWait).unwrap());
        assert_eq!(rig.try_recv(), Ok(0));
        let hold = |_, _| {
            let rig = Arc::clone(rig);
            Some(until_asleep(move || rig.try_recv()))
        };
        let (held, received) = rig.buffer.store().pop_if(hold).unwrap();
        assert_eq!((held.take(), received.recv_timeout(LONG)), (1, Ok(Ok(2))));
    }
}

#[test]
fn the_last_receiver_waits_to_cancel_a_held_senders_item() {
    let rig = Arc::new(Rig::new(4, Overflow::Block));
    let cancelled = rig.with_sender_held(1, || {
        let rig = Arc::clone(&rig);
        until_asleep(move || rig.buffer.cancel_all(&rig.drops))
    });
    cancelled.recv_timeout(LONG).unwrap();
    assert_eq!(rig.drops.counts(), [0, 0, 1]);
}

#[test]
fn behind_a_held_sender_an_eviction_waits_and_a_try_drops_its_own_item() {
    let rig = Arc::new(Rig::new(1, Overflow::DropOldest));
    let sent = rig.with_sender_held(1, || {
        assert_eq!(rig.send(9, Timeout::NoWait), Ok(()));
        assert_eq!((rig.buffer.accepted(), rig.drops.counts()), (2, [1, 0, 0]));
        let rig = Arc::clone(&rig);
        until_asleep(move || rig.send(2, Timeout::Forever))
    });
    assert_eq!(sent.recv_timeout(LONG), Ok(Ok(())));
    assert_eq!((rig.try_recv(), rig.drops.counts()), (Ok(2), [2, 0, 0]));
}

#[test]
fn behind_a_held_receiver_only_a_try_meets_the_policy_below_the_limit() {
    for overflow in [
        Overflow::Block,
        Overflow::Fail,
        Overflow::DropNewest,
        Overflow::DropOldest,
    ] {
        let rig = Arc::new(Rig::new(2, overflow));
        let sent = rig.with_receiver_held(|| {
            let refusal = (!overflow.drops()).then_some(Refusal::Full);
            assert_eq!(rig.send(9, Timeout::NoWait).err(), refusal);
            let rig = Arc::clone(&rig);
            until_asleep(move || rig.send(3, Timeout::Forever))
        });
        assert_eq!(sent.recv_timeout(LONG), Ok(Ok(())), "{overflow:?}");
        assert_eq!((rig.try_recv(), rig.try_recv()), (Ok(2), Ok(3)));
        assert_eq!(rig.drops.counts(), [overflow.drops().into(), 0, 0]);
    }
}
