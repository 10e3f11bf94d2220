//! A queue with no room: an item passes from a sender's hand to a receiver's.
//!
//! Whoever comes first stands in line under the lock, and whoever comes second completes the
//! exchange for both. A party that gives up withdraws under the same lock, and so learns whether
//! it was too late. A party in a select stands in several lines, and its [`Choice`] lets only one
//! of them complete.
//!
//! A receive *future* never stands in line, since it could be dropped with an item in its hand.
//! It watches the queue's receivers' [`WaitList`], and takes an offer in its own poll.

use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Acquire};
use std::task::Waker;
use std::time::{Duration, Instant};

use crate::contain::wake;
use crate::error::Refusal;
use crate::stats::Stats;
use crate::store::Miss;
use crate::sync::{AtomicBool, Mutex, MutexGuard, lock};
use crate::wait::{Line, Parkers, Timeout, WaitList, has_passed};

/// The one decision of a waiting select. The rendezvous locks order what follows from it.
#[derive(Debug, Default)]
pub(crate) struct Choice(AtomicBool);

impl Choice {
    /// Makes the decision, unless it has been made.
    pub(crate) fn make(&self) -> bool {
        !self.0.swap(true, AcqRel)
    }
}

/// Someone standing in line.
#[derive(Debug)]
pub(crate) struct Party {
    pub(crate) waker: Waker,
    /// Present for a select.
    pub(crate) choice: Option<Arc<Choice>>,
}

impl Party {
    pub(crate) fn alone(waker: &Waker) -> Self {
        Self {
            waker: waker.clone(),
            choice: None,
        }
    }

    /// Binds the party to this exchange, unless its select has gone another way.
    fn commit(&self) -> bool {
        self.choice.as_ref().is_none_or(|choice| choice.make())
    }

    /// Whether `other` could complete an exchange with this party.
    fn is_open_to(&self, other: Option<&Arc<Choice>>) -> bool {
        let is_other = |own| other.is_some_and(|other| Arc::ptr_eq(own, other));
        self.choice
            .as_ref()
            .is_none_or(|own| !own.0.load(Acquire) && !is_other(own))
    }
}

/// Holds the items of those in line. They are swapped in and out, since a debug build takes stack for
/// each move of a value, and a line moves its values many times.
struct Tray<T> {
    slots: Vec<Option<T>>,
    free: Vec<usize>,
}

impl<T> Tray<T> {
    /// Takes the item in `slot`, and returns its index.
    fn put(&mut self, slot: &mut Option<T>) -> usize {
        let index = self.free.pop().unwrap_or_else(|| {
            self.slots.push(None);
            self.slots.len() - 1
        });
        std::mem::swap(slot, &mut self.slots[index]);
        index
    }

    /// Moves an item to `slot`, which is empty.
    fn take(&mut self, index: usize, slot: &mut Option<T>) {
        std::mem::swap(slot, &mut self.slots[index]);
        self.free.push(index);
    }
}

struct Offer {
    party: Party,
    /// Its index in the tray.
    item: usize,
    since: Instant,
}

struct Closed;

/// Wakes the other party of an exchange that did not wait, if there was one.
fn finish(exchange: Result<Option<Waker>, Closed>) -> Result<(), Miss> {
    let other = exchange.map_err(|Closed| Miss::Closed)?;
    other.map(wake).ok_or(Miss::NotYet)
}

struct Lines<T> {
    tray: Tray<T>,
    offers: Line<Offer>,
    takers: Line<Party>,
    /// Items that are their takers' already, and wait to be picked up. There is at most one for
    /// each thread that has been woken and not yet run.
    handed: Vec<(u64, usize)>,
    /// The waker of the senders' descriptor, which hears of the next taker.
    observer: Option<Waker>,
    parkers: Parkers,
    last_key: u64,
    exchanged: u64,
    blocked: Duration,
    closed: bool,
}

impl<T> Lines<T> {
    fn next_key(&mut self) -> u64 {
        self.last_key += 1;
        self.last_key
    }

    /// Hands the item in `slot` to the first taker, if there is one, and returns whom to wake.
    fn give(&mut self, slot: &mut Option<T>) -> Result<Option<Waker>, Closed> {
        if self.closed {
            return Err(Closed);
        }
        let Some((key, _)) = self.takers.iter().find(|(_, party)| party.commit()) else {
            return Ok(None);
        };
        self.handed.push((key, self.tray.put(slot)));
        self.exchanged += 1;
        Ok(self.takers.remove(key).map(|party| party.waker))
    }

    /// Moves the first offer's item, if there is one, to `slot`, and returns whom to wake.
    fn take(&mut self, slot: &mut Option<T>) -> Result<Option<Waker>, Closed> {
        if self.closed {
            return Err(Closed);
        }
        let Some((key, _)) = self.offers.iter().find(|(_, offer)| offer.party.commit()) else {
            return Ok(None);
        };
        self.exchanged += 1;
        Ok(self.remove_offer(key, slot).map(|party| party.waker))
    }

    /// If an item was handed over, it goes to `slot`.
    fn remove_taker(&mut self, key: u64, slot: &mut Option<T>) {
        self.takers.remove(key);
        if let Some(index) = self.handed.iter().position(|(taker, _)| *taker == key) {
            let (_, item) = self.handed.swap_remove(index);
            self.tray.take(item, slot);
        }
    }

    fn remove_offer(&mut self, key: u64, slot: &mut Option<T>) -> Option<Party> {
        let offer = self.offers.remove(key)?;
        self.blocked += offer.since.elapsed();
        self.tray.take(offer.item, slot);
        Some(offer.party)
    }

    fn has_offer_for(&self, choice: Option<&Arc<Choice>>) -> bool {
        self.closed
            || self
                .offers
                .values()
                .any(|offer| offer.party.is_open_to(choice))
    }
}

/// See the module's description.
pub(crate) struct Rendezvous<T> {
    lines: Mutex<Lines<T>>,
    /// Futures and descriptors that want to hear of offers.
    watchers: Arc<WaitList>,
}

/// A place in line, and whether its owner should try again instead of sleeping.
pub(crate) struct Standing {
    pub(crate) key: u64,
    pub(crate) ready: bool,
}

impl<T> Rendezvous<T> {
    pub(crate) fn new(watchers: Arc<WaitList>) -> Self {
        let (offers, takers, handed, slots, free) = Default::default();
        let blocked = Duration::ZERO;
        let lines = Lines {
            tray: Tray { slots, free },
            offers,
            takers,
            handed,
            observer: None,
            parkers: Parkers::default(),
            last_key: 0,
            exchanged: 0,
            blocked,
            closed: false,
        };
        Self {
            lines: Mutex::new(lines),
            watchers,
        }
    }

    /// Hands the item in `slot` to a receiver that is waiting now.
    pub(crate) fn try_give(&self, slot: &mut Option<T>) -> Result<(), Miss> {
        let taker = lock(&self.lines).give(slot);
        finish(taker)
    }

    /// Moves the item of a sender that is waiting now to `slot`.
    pub(crate) fn try_take(&self, slot: &mut Option<T>) -> Result<(), Miss> {
        let giver = lock(&self.lines).take(slot);
        finish(giver)
    }

    /// Hands over the item in `slot` (`None`), or stands in line with it (its key).
    pub(crate) fn give_or_stand(
        &self,
        slot: &mut Option<T>,
        waker: &Waker,
    ) -> Result<Option<u64>, Refusal> {
        let party = Party::alone(waker);
        let mut lines = lock(&self.lines);
        match lines.give(slot) {
            Ok(Some(taker)) => {
                drop(lines);
                wake(taker);
                Ok(None)
            }
            Err(Closed) => Err(Refusal::Closed),
            Ok(None) => Ok(Some(self.post(lines, slot, party))),
        }
    }

    /// Stands in line with an item, for a select.
    pub(crate) fn stand_to_give(&self, slot: &mut Option<T>, party: Party) -> Standing {
        let lines = lock(&self.lines);
        let open = |taker: &Party| taker.is_open_to(party.choice.as_ref());
        let ready = lines.closed || lines.takers.values().any(open);
        Standing {
            key: self.post(lines, slot, party),
            ready,
        }
    }

    fn post(&self, mut lines: MutexGuard<'_, Lines<T>>, slot: &mut Option<T>, party: Party) -> u64 {
        let (key, item) = (lines.next_key(), lines.tray.put(slot));
        lines.offers.insert(
            key,
            Offer {
                party,
                item,
                since: Instant::now(),
            },
        );
        drop(lines);
        self.watchers.notify(WaitList::URGENT, 1);
        key
    }

    /// Stands in line for an item, for a select.
    pub(crate) fn stand_to_take(&self, party: Party) -> Standing {
        let lines = lock(&self.lines);
        Standing {
            ready: lines.has_offer_for(party.choice.as_ref()),
            key: Self::await_item(lines, party),
        }
    }

    fn await_item(mut lines: MutexGuard<'_, Lines<T>>, party: Party) -> u64 {
        let key = lines.next_key();
        lines.takers.insert(key, party);
        let observer = lines.observer.take();
        drop(lines);
        observer.into_iter().for_each(wake);
        key
    }

    /// Leaves the senders' line. The item is back in `slot`, unless it was delivered.
    pub(crate) fn withdraw_offer(&self, key: u64, slot: &mut Option<T>) {
        let party = lock(&self.lines).remove_offer(key, slot);
        drop(party);
    }

    /// Leaves the receivers' line. If an item was handed over, it is in `slot`.
    pub(crate) fn withdraw_taker(&self, key: u64, slot: &mut Option<T>) {
        lock(&self.lines).remove_taker(key, slot);
    }

    /// How an offer has ended, if it has: delivered, or back in `slot` because the queue is
    /// closed. If it still stands, `waker` is now the one to wake.
    pub(crate) fn check_offer(
        &self,
        key: u64,
        slot: &mut Option<T>,
        waker: &Waker,
    ) -> Option<Result<(), Refusal>> {
        let mut waker = waker.clone();
        let mut lines = lock(&self.lines);
        let closed = lines.closed;
        let Some(offer) = lines.offers.get_mut(key) else {
            return Some(Ok(()));
        };
        std::mem::swap(&mut offer.party.waker, &mut waker);
        drop(lines);
        closed.then(|| {
            self.withdraw_offer(key, slot);
            Err(Refusal::Closed)
        })
    }

    /// Blocks until the item in `slot` is taken. If it is not, it is in `slot` again.
    pub(crate) fn give(&self, slot: &mut Option<T>, timeout: Timeout) -> Result<(), Refusal> {
        let deadline = timeout.deadline();
        let mut lines = lock(&self.lines);
        if let Some(outcome) = lines.give(slot).transpose() {
            drop(lines);
            return outcome.map(wake).map_err(|Closed| Refusal::Closed);
        }
        let mut parker = lines.parkers.lend();
        let key = self.post(lines, slot, Party::alone(parker.waker()));
        loop {
            parker.spin_then_park(deadline);
            let mut lines = lock(&self.lines);
            let outcome = match lines.offers.get_mut(key).is_some() {
                false => Ok(()),
                true if has_passed(deadline) => Err(Refusal::Timeout),
                true if lines.closed => Err(Refusal::Closed),
                true => continue,
            };
            lines.remove_offer(key, slot);
            lines.parkers.keep(parker);
            return outcome;
        }
    }

    /// Blocks until an item is handed over, to `slot`.
    pub(crate) fn take(&self, slot: &mut Option<T>, timeout: Timeout) -> Result<(), Miss> {
        let deadline = timeout.deadline();
        let mut lines = lock(&self.lines);
        loop {
            if let Some(outcome) = lines.take(slot).transpose() {
                drop(lines);
                return outcome.map(wake).map_err(|Closed| Miss::Closed);
            }
            if has_passed(deadline) {
                return Err(Miss::NotYet);
            }
            let mut parker = lines.parkers.lend();
            let key = Self::await_item(lines, Party::alone(parker.waker()));
            parker.spin_then_park(deadline);
            lines = lock(&self.lines);
            lines.parkers.keep(parker);
            lines.remove_taker(key, slot);
            if slot.is_some() {
                return Ok(());
            }
        }
    }

    /// Whether a take would now find an item, or that none will ever come.
    pub(crate) fn can_take(&self) -> bool {
        lock(&self.lines).has_offer_for(None)
    }

    /// Has `waker` told of the next taker. Returns whether a try call would now succeed, or fail for good.
    pub(crate) fn observe_takers(&self, waker: Waker) -> bool {
        let mut lines = lock(&self.lines);
        lines.observer = Some(waker);
        lines.closed || lines.takers.values().any(|taker| taker.is_open_to(None))
    }

    /// A count that rises whenever an exchange stops being possible: the parties who are open to one no more.
    pub(crate) fn version(&self) -> u64 {
        let lines = lock(&self.lines);
        let givers = lines.offers.values().map(|offer| &offer.party);
        let open = (givers.chain(lines.takers.values())).filter(|party| party.is_open_to(None));
        lines.last_key - open.count() as u64
    }

    /// Those in line are woken, and take their items back themselves.
    pub(crate) fn close(&self) -> bool {
        let mut lines = lock(&self.lines);
        let was_open = !std::mem::replace(&mut lines.closed, true);
        let Lines { offers, takers, .. } = &mut *lines;
        let givers = offers.values_mut().map(|offer| &mut offer.party);
        // A waker's clone is users' code, and nothing is left to wake these parties for again.
        let take = |party: &mut Party| std::mem::replace(&mut party.waker, Waker::noop().clone());
        let mut wakers: Vec<_> = givers.chain(takers.values_mut()).map(take).collect();
        wakers.extend(lines.observer.take());
        drop(lines);
        wakers.into_iter().for_each(wake);
        self.watchers.notify_all();
        was_open
    }

    pub(crate) fn is_closed(&self) -> bool {
        lock(&self.lines).closed
    }

    pub(crate) fn stats(&self) -> Stats {
        let lines = lock(&self.lines);
        let waiting: Duration = lines
            .offers
            .values()
            .map(|offer| offer.since.elapsed())
            .sum();
        Stats {
            accepted: lines.exchanged,
            delivered: lines.exchanged,
            limit: Some(0),
            blocked: lines.blocked + waiting,
            ..Stats::default()
        }
    }
}
