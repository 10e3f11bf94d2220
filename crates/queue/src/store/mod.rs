//! Where queued items are kept: a ring if there is a bound, a chain of blocks if not.
//!
//! A store never sleeps and wakes nobody. It numbers items from 0 in the order it accepts them
//! (their *serial*), so its two positions are also exact counters.

mod chain;
mod ring;
mod shelf;
mod slot;
mod ticket;

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};

use chain::Chain;
pub(crate) use ring::Ring;
pub use shelf::Shelf;
pub(crate) use slot::Occupant;
use slot::Vacancy;
pub use slot::prefetch;
pub(crate) use ticket::Ticket;

use crate::sync::{AtomicBool, AtomicU64};

/// Why a push or a pop did nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Miss {
    /// Full or empty, or a peer is in mid-operation on the slot in question.
    NotYet,
    /// Closed; for a pop, closed and drained.
    Closed,
}

/// Moves a position, which claims slots. It stands for the notifier's fence in the wait lists'
/// protocol: see [`WaitList::notify_claimed`](crate::wait::WaitList::notify_claimed).
#[inline(always)]
fn try_move(position: &AtomicU64, from: u64, to: u64) -> bool {
    let moved = position.compare_exchange(from, to, SeqCst, Relaxed).is_ok();
    // Loom gives SeqCst its meaning only in fences.
    #[cfg(loom)]
    if moved {
        crate::sync::fence(SeqCst);
    }
    moved
}

enum Kind<T> {
    Ring(Ring<T>),
    Chain(Chain<T>),
}

pub(crate) struct Store<T> {
    kind: Kind<T>,
    /// A copy of the senders' closed bit, for receivers to read without touching the senders'
    /// cache line. Release pairs with Acquire: once it is seen, `sent` is final.
    closed: AtomicBool,
}

macro_rules! either {
    ($store:expr, $inner:ident => $call:expr) => {
        match &$store.kind {
            Kind::Ring($inner) => $call,
            Kind::Chain($inner) => $call,
        }
    };
}

impl<T> Store<T> {
    pub(crate) fn bounded(ring: Ring<T>) -> Self {
        Self {
            kind: Kind::Ring(ring),
            closed: AtomicBool::new(false),
        }
    }

    /// Only an `inspected` store shows the real ticket to [`peek`](Self::peek). Its receivers take
    /// turns.
    pub(crate) fn unbounded(weighed: bool, inspected: bool) -> Self {
        Self {
            kind: Kind::Chain(Chain::new(weighed, inspected)),
            closed: AtomicBool::new(false),
        }
    }

    /// One attempt to claim the place of an item that has no ticket, if it `admits` the serial.
    /// `None` says nothing about the store: ask [`push`](Self::push).
    #[inline(always)]
    pub(crate) fn reserve(&self, admits: impl FnOnce(u64) -> bool) -> Option<Vacancy<'_, T>> {
        either!(self, store => store.reserve(admits))
    }

    /// Accepts between 1 and `most` items, as far as there is `room` at the first one's serial.
    /// `make` supplies each once its place is certain, and must not unwind. Returns that serial,
    /// and how many they were.
    ///
    /// A push that `REOPENS` gets past a [`suspend`](Self::suspend), and ends it if it succeeds.
    #[inline(always)]
    pub(crate) fn push<const REOPENS: bool>(
        &self,
        most: usize,
        room: impl Fn(u64) -> usize,
        make: impl FnMut(u64) -> (T, Ticket),
    ) -> Result<(u64, usize), Miss> {
        either!(self, store => store.push::<REOPENS>(most, room, make))
    }

    /// Like [`pop_run`](Self::pop_run) for one item, which `then` must take at once. Each kind of
    /// store has its own copy of `then`, which knows whether there can be a ticket.
    ///
    /// `admits` is asked about the item's serial after the item is seen and before it is claimed, so
    /// it sees all that the sender had done by the time of the send.
    #[inline(always)]
    pub(crate) fn claim_one<R>(
        &self,
        admits: impl Fn(u64) -> bool,
        then: impl FnOnce(Occupant<'_, T>) -> R,
    ) -> Option<R> {
        either!(self, store => Some(then(store.claim_one(admits)?)))
    }

    /// Takes between 1 and `most` items. A ring stops before the first that has a ticket.
    /// `None` says nothing about the store: ask [`pop_if`](Self::pop_if). `take` must not unwind.
    #[inline(always)]
    pub(crate) fn pop_run(&self, most: usize, take: impl FnMut(T, Ticket)) -> Option<(u64, usize)> {
        either!(self, store => store.pop_run(most, take))
    }

    /// Claims the oldest item if `approve` returns something, given its serial and ticket. What it
    /// returns exists before the claim, and is dropped if another thread gets there first. The caller
    /// must take the item at once.
    pub(crate) fn pop_if<A>(
        &self,
        approve: impl FnMut(u64, Ticket) -> Option<A>,
    ) -> Option<(Occupant<'_, T>, A)> {
        either!(self, store => store.pop_if(approve))
    }

    /// The ticket of the oldest item, if that item can be taken now.
    #[inline]
    pub(crate) fn peek(&self) -> Option<Ticket> {
        either!(self, store => store.peek())
    }

    /// Whether [`pop_if`](Self::pop_if) may find an item. Unlike `peek`, it writes nothing.
    #[inline]
    pub(crate) fn may_pop(&self) -> bool {
        match &self.kind {
            Kind::Ring(ring) => ring.peek().is_some(),
            Kind::Chain(chain) => chain.is_claimed(chain.taken()),
        }
    }

    /// Whether the next push would find its slot free.
    pub(crate) fn has_free_slot(&self) -> bool {
        match &self.kind {
            Kind::Ring(ring) => ring.has_free_slot(),
            Kind::Chain(_) => true,
        }
    }

    /// Whether the store is closed and everything in it has been taken.
    #[inline]
    pub(crate) fn is_finished(&self) -> bool {
        self.is_closed() && self.taken() == self.sent()
    }

    /// Has pushes fail as `Closed` until one reopens the store. Receivers are not told.
    ///
    /// Reopening is part of a push so that the senders' position never has the same value twice.
    /// A sender that judged the room before the suspension therefore cannot claim a slot after it.
    pub(crate) fn suspend(&self) {
        either!(self, store => store.close());
    }

    /// Refuses further pushes for good. Returns whether it was open.
    pub(crate) fn close(&self) -> bool {
        let was_open = either!(self, store => store.close());
        self.closed.store(true, Release);
        was_open
    }

    #[inline]
    pub(crate) fn is_closed(&self) -> bool {
        self.closed.load(Acquire)
    }

    /// How many items have ever been pushed.
    #[inline]
    pub(crate) fn sent(&self) -> u64 {
        either!(self, store => store.sent())
    }

    /// How many items have ever been popped. A later call of `sent` returns at least as many.
    #[inline]
    pub(crate) fn taken(&self) -> u64 {
        either!(self, store => store.taken())
    }

    /// Never more than were present at once: `taken` is read last.
    #[inline(always)]
    pub(crate) fn len(&self) -> usize {
        either!(self, store => store.sent().saturating_sub(store.taken()) as usize)
    }
}

#[cfg(all(test, not(loom)))]
mod tests;
