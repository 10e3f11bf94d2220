//! The list of those who wait for one kind of event, such as "an item was sent".
//!
//! # Why no wake-up is lost
//!
//! | Notifier | Waiter |
//! |---|---|
//! | makes the event happen | lists itself, which lowers `due` |
//! | fence | fence |
//! | reads `due`, and wakes if it is low | looks for the event again, and sleeps if there is none |
//!
//! Whichever fence comes second, the thread behind it sees the other's write.
//!
//! A fence costs as much as the rest of a send, so a push or a pop has none. Its SeqCst claim on a
//! position stands in, but comes *before* the slot is ready. A waiter that finds the slot not ready
//! therefore also reads the position. If that has moved, a peer is in mid-operation and may have
//! missed it, so it sleeps only for a short time and looks again.
//!
//! # Searchers
//!
//! A wake-up costs as much as hundreds of sends, so a notifier wakes nobody while a thread is
//! *searching*: spinning, or woken and not yet done looking. The searcher owes the skipped
//! wake-ups. When it stops searching it fences, and then either lists itself and looks again, or
//! leaves and [passes on](WaitList::pass_on): it wakes the next waiter if anything is left. The
//! table holds with `searching` for `due`. No user's code may run on a searcher.
//!
//! A future or a select is never a searcher. It is woken per event, and passes on when it leaves, in
//! case it did not use its wake-up.
//!
//! # Waiters that may never look
//!
//! A future that is woken may not be polled for a long time, or ever, so a thread must not depend on
//! it. Each waiter has a [`Role`], and an event wakes:
//!
//! - the thread or task that is first in line;
//! - if that is a task, the first thread as well;
//! - every stream.
//!
//! # Patience
//!
//! A notifier says how far its side has got (its *progress*), and a waiter may ask not to be
//! woken before some later point. Blocked senders thus wait for room for many items. A patient
//! sleep is always a short timed one, so nobody depends on that point being reached, and it may be
//! [postponed](WaitList::postpone).

use std::ops::{Deref, DerefMut};
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::task::Waker;
use std::time::Duration;

use crossbeam_utils::CachePadded;

use super::roster::{AT_ONCE, KEY_STEP, LAST_RESORT, NOBODY, Roster, Waiter};
use super::{Order, Parker, Role};
use crate::contain::wake;
use crate::sync::{AtomicU64, AtomicUsize, Mutex, MutexGuard, fence, lock};

/// In `searching`: a thread is spinning.
const SPINNER: usize = 1;
/// In `searching`: the unit of the count of woken threads.
const WOKEN: usize = 2;

/// Those who wait for one kind of event. See the module's description for the protocol.
#[derive(Debug)]
pub struct WaitList {
    /// The progress at which a notifier has someone to wake. Written under the lock, and
    /// ordered by the fences alone.
    due: AtomicU64,
    order: Order,
    is_timed: bool,
    /// This has a cache line of its own so that, while nobody is listed, a spinner costs the notifiers
    /// nothing.
    waiters: CachePadded<Waiters>,
}

#[derive(Debug, Default)]
struct Waiters {
    /// [`SPINNER`] plus a multiple of [`WOKEN`]. Ordered by the fences alone.
    searching: AtomicUsize,
    /// Many lists never have a waiter, so the first makes it.
    roster: Mutex<Option<Box<Roster>>>,
}

/// A roster that exists, under its lock.
struct Locked<'a>(MutexGuard<'a, Option<Box<Roster>>>);

impl Deref for Locked<'_> {
    type Target = Roster;

    #[inline(always)]
    fn deref(&self) -> &Roster {
        self.0.as_ref().expect("locking made it")
    }
}

impl DerefMut for Locked<'_> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Roster {
        self.0.as_mut().expect("locking made it")
    }
}

impl Default for WaitList {
    /// An empty list that wakes the oldest first.
    fn default() -> Self {
        Self::new(Order::Oldest)
    }
}

impl WaitList {
    /// A progress that satisfies every patient waiter.
    pub const URGENT: u64 = NOBODY - 1;

    /// A progress that satisfies no patient waiter.
    pub const EAGER_ONLY: u64 = AT_ONCE;

    /// An empty list.
    pub fn new(order: Order) -> Self {
        Self {
            due: AtomicU64::new(NOBODY),
            order,
            is_timed: false,
            waiters: CachePadded::default(),
        }
    }

    /// An empty list that adds up the time spent on it.
    pub fn timed() -> Self {
        Self {
            is_timed: true,
            ..Self::default()
        }
    }

    /// The time spent on a [`timed`](Self::timed) list, by those still on it too.
    pub fn time_waited(&self) -> Duration {
        let nanos = (lock(&self.waiters.roster).as_mut()).map_or(0, |roster| roster.tick());
        let seconds = u64::try_from(nanos / 1_000_000_000).unwrap_or(u64::MAX);
        Duration::new(seconds, (nanos % 1_000_000_000) as u32)
    }

    #[inline(always)]
    fn lock(&self) -> Locked<'_> {
        let mut roster = lock(&self.waiters.roster);
        roster.get_or_insert_with(|| Box::new(Roster::new(self.is_timed)));
        Locked(roster)
    }

    /// Announces `events` events that the caller has just made happen.
    #[inline]
    pub fn notify(&self, progress: u64, events: usize) {
        self.pass_on(progress, || events);
    }

    /// Like [`notify`](Self::notify) without the fence, after a store's push or pop.
    #[inline(always)]
    pub(crate) fn notify_claimed(&self, progress: u64, events: usize) {
        if self.is_due(progress) {
            self.wake(events);
        }
    }

    /// Whether a notifier would wake anyone. Without a fence before it, it may miss a new waiter.
    #[inline(always)]
    pub fn is_due(&self, progress: u64) -> bool {
        // SeqCst keeps these loads after the claim.
        progress >= self.due.load(SeqCst) && self.waiters.searching.load(SeqCst) == 0
    }

    /// Has the patient waiters sleep on until `progress`. Returns false if someone is not patient.
    pub(crate) fn postpone(&self, progress: u64) -> bool {
        if self.due.load(Relaxed) == AT_ONCE {
            return false;
        }
        let mut roster = self.lock();
        let patient = roster.due() != AT_ONCE;
        if let Some(newest) = roster.newest_thread().filter(|_| patient) {
            newest.due = progress;
        }
        self.publish(roster);
        patient
    }

    /// Wakes waiters for the `surplus` events that nobody has used. Asks only if it matters.
    #[inline]
    pub fn pass_on(&self, progress: u64, surplus: impl FnOnce() -> usize) {
        // Pairs with the fence in `publish_arrival`, and with this one on a searcher that leaves.
        fence(SeqCst);
        if self.is_due(progress) {
            self.wake(surplus());
        }
    }

    /// Wakes everyone if anyone is listed and `happened` says so.
    pub fn notify_all_if(&self, happened: impl FnOnce() -> bool) {
        // Pairs with the fence in `publish_arrival`. Searchers list themselves before they sleep.
        fence(SeqCst);
        if self.is_empty() || !happened() {
            return;
        }
        let mut roster = self.lock();
        let (first, mut wakers) = roster.take_audience();
        while let Some(waiter) =
            (roster.next(self.order)).and_then(|key| self.pop(&mut roster, key))
        {
            wakers.push(waiter.waker);
        }
        self.publish(roster);
        first.into_iter().chain(wakers).for_each(wake);
    }

    /// Wakes everyone.
    pub fn notify_all(&self) {
        self.notify_all_if(|| true);
    }

    /// Wakes waiters for each event, but stops at the first searcher, who will pass on.
    #[inline(never)]
    fn wake(&self, events: usize) {
        for _ in 0..events {
            let mut roster = self.lock();
            if self.has_searcher() {
                return;
            }
            let key = roster.next(self.order);
            let first = key.and_then(|key| self.pop(&mut roster, key));
            let mut is_done = first.as_ref().is_none_or(|first| first.searches);
            // A task may never look, so a thread is woken with it.
            let is_task = key.is_some_and(|key| Role::of(key) == Role::Task);
            let thread = roster.next_of(Role::Thread, self.order).filter(|_| is_task);
            if thread.is_some() || roster.has_audience() {
                is_done |= self.wake_others(roster, thread);
            } else {
                self.publish(roster);
            }
            first.into_iter().for_each(|first| wake(first.waker));
            if is_done {
                return;
            }
        }
    }

    /// Wakes the audience, and the `thread` with this key. Returns whether that is now searching.
    #[inline(never)]
    fn wake_others(&self, mut roster: Locked<'_>, thread: Option<u64>) -> bool {
        let (first, rest) = roster.take_audience();
        let thread = thread.and_then(|key| self.pop(&mut roster, key));
        self.publish(roster);
        let searches = thread.as_ref().is_some_and(|thread| thread.searches);
        let thread = thread.map(|thread| thread.waker);
        first.into_iter().chain(rest).chain(thread).for_each(wake);
        searches
    }

    /// Takes off a waiter that is to be woken.
    #[inline(always)]
    fn pop(&self, roster: &mut Roster, key: u64) -> Option<Waiter> {
        let waiter = roster.remove(key)?;
        if waiter.searches {
            self.waiters.searching.fetch_add(WOKEN, Relaxed);
        }
        Some(waiter)
    }

    /// Shows the notifiers a change to the roster, and unlocks it. One that adds no waiter needs no fence.
    /// A notifier that misses it either takes the lock in vain, or leaves a patient thread to its timer.
    #[inline(always)]
    fn publish(&self, mut roster: Locked<'_>) {
        self.due.store(roster.due(), Relaxed);
    }

    /// The same for a change that adds a waiter.
    #[inline(always)]
    fn publish_arrival(&self, roster: Locked<'_>) {
        self.publish(roster);
        // Pairs with the notifiers' fences.
        fence(SeqCst);
    }

    /// Lists a waiter. The caller must then look for the event again.
    pub(super) fn enlist(&self, waker: &Waker, role: Role, due: u64, searches: bool) -> u64 {
        let waker = waker.clone();
        let mut roster = self.lock();
        let key = roster.next_key(role);
        roster.insert(
            key,
            Waiter {
                waker,
                due,
                searches,
            },
        );
        self.publish_arrival(roster);
        key
    }

    /// Whether nobody is listed. To one who has listed itself, that says that it has been woken, and that
    /// whoever is listed next will take the lock after its notifier did, and so see the event.
    #[inline(always)]
    fn is_empty(&self) -> bool {
        self.due.load(Relaxed) == NOBODY
    }

    /// Takes a waiter off the list. Returns whether it had been woken.
    pub(super) fn delist(&self, key: u64) -> bool {
        let mut roster = self.lock();
        let Some(waiter) = roster.remove(key) else {
            return true;
        };
        self.publish(roster);
        // Outside the lock: this may drop a task.
        drop(waiter);
        false
    }

    /// Has a descriptor's `waker` told of the next event, in place of any earlier observer. The caller
    /// must then look for the event again.
    pub fn observe(&self, waker: Waker) {
        let mut roster = self.lock();
        roster.observer = Some(waker);
        self.publish_arrival(roster);
    }

    /// On a [`Newest`](Order::Newest) list, has `waker` woken once by an event that finds nobody
    /// else waiting or searching. The caller must then [pass on](Self::pass_on).
    pub fn enlist_last_resort(&self, waker: Waker) {
        let mut roster = self.lock();
        roster.remove(LAST_RESORT);
        roster.insert(
            LAST_RESORT,
            Waiter {
                waker,
                due: AT_ONCE,
                searches: false,
            },
        );
        self.publish_arrival(roster);
    }

    /// Makes this thread a searcher until the guard is dropped, unless another is spinning already.
    #[inline]
    pub(super) fn become_spinner(&self) -> Option<Spinner<'_>> {
        (self.waiters.searching.fetch_or(SPINNER, Relaxed) & SPINNER == 0).then(|| Spinner(self))
    }

    /// Whether a thread has been woken and is not done looking. A hint.
    #[inline]
    pub fn has_woken(&self) -> bool {
        self.waiters.searching.load(Relaxed) >= WOKEN
    }

    /// Whether a thread is spinning, yielding or waking up, and so will soon look. A hint.
    #[inline]
    pub(crate) fn has_searcher(&self) -> bool {
        self.waiters.searching.load(Relaxed) != 0
    }

    /// Ends the search that a thread's wake-up began.
    pub(super) fn end_search(&self) {
        self.waiters.searching.fetch_sub(WOKEN, Relaxed);
    }

    pub(super) fn lend_parker(&self) -> Parker {
        self.lock().parkers.lend()
    }

    pub(super) fn return_parker(&self, parker: Parker) {
        self.lock().parkers.keep(parker);
    }
}

/// The one thread that is spinning for a list's event.
pub(super) struct Spinner<'a>(&'a WaitList);

impl Drop for Spinner<'_> {
    #[inline]
    fn drop(&mut self) {
        self.0.waiters.searching.fetch_sub(SPINNER, Relaxed);
    }
}

/// The place of a future or a select on a [`WaitList`]. Its owner must [`leave`](Self::leave).
#[derive(Debug)]
pub struct Watch {
    /// Its key, or while it has none its role. One word, since a select sets up one for every case.
    key: u64,
}

impl Default for Watch {
    /// A task's.
    #[inline]
    fn default() -> Self {
        Self::new(Role::Task)
    }
}

impl Watch {
    /// One that is on no list yet.
    #[inline]
    pub fn new(role: Role) -> Self {
        Self { key: role as u64 }
    }

    #[inline]
    pub(crate) fn role(&self) -> Role {
        Role::of(self.key)
    }

    /// Has `waker` woken by the next event, keeping the place in line if there is one. The
    /// caller must then look for the event again.
    pub fn listen(&mut self, list: &WaitList, waker: &Waker) {
        if self.key >= KEY_STEP && !list.is_empty() {
            let mut waker = waker.clone();
            // The old waker is dropped after the lock, because that may drop a task.
            let mut roster = list.lock();
            if let Some(waiter) = roster.get_mut(self.key) {
                std::mem::swap(&mut waiter.waker, &mut waker);
                return;
            }
        }
        self.key = list.enlist(waker, self.role(), AT_ONCE, false);
    }

    /// Leaves the list, and wakes the next in line if there is a `surplus` of events.
    #[inline]
    pub fn leave(&mut self, list: &WaitList, surplus: impl FnOnce() -> usize) {
        let key = self.key;
        self.key %= KEY_STEP;
        if key >= KEY_STEP && !list.is_empty() {
            list.delist(key);
            // One is enough: the others had wake-ups of their own, and that one passes on too.
            list.pass_on(WaitList::URGENT, || surplus().min(1));
        }
    }
}
