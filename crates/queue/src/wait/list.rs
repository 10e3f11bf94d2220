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

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::task::Waker;
use std::time::{Duration, Instant};

use crossbeam_utils::CachePadded;

use super::Parker;
use crate::contain::wake;
use crate::sync::{AtomicU64, AtomicUsize, Mutex, MutexGuard, fence, lock};

/// `due` of an empty list.
const NOBODY: u64 = u64::MAX;
/// `due` of a waiter that wants the next event.
pub(super) const AT_ONCE: u64 = 0;
/// In `searching`: a thread is spinning.
const SPINNER: usize = 1;
/// In `searching`: the unit of the count of woken threads.
const WOKEN: usize = 2;
/// The key of the waiter of last resort. Ordinary keys count up from it, in steps of [`ROLES`].
const LAST_RESORT: u64 = 0;
/// Parkers kept for reuse, so that the threads of a busy queue sleep without allocating.
const SPARE_PARKERS: usize = 16;

/// Who is woken first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// Whoever has waited longest.
    Oldest,
    /// Whoever came last: its caches are warm, and the others stay idle and can retire.
    Newest,
}

/// What a waiter can be relied on to do once it is woken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// A blocked thread, which is sure to look.
    Thread,
    /// A future, which looks if it is polled.
    Task,
    /// A part of a stream. A thread may be blocked on it, or it may have been left idle, so it must
    /// neither wait for another's wake-up nor take one.
    Stream,
}

/// A key's remainder by this is its waiter's role.
const ROLES: u64 = 3;

/// Those who wait for one kind of event. See the module's description for the protocol.
#[derive(Debug)]
pub struct WaitList {
    /// The progress at which a notifier has someone to wake. Written under the lock, and
    /// ordered by the fences alone.
    due: CachePadded<AtomicU64>,
    /// [`SPINNER`] plus a multiple of [`WOKEN`]. Ordered by the fences alone. It has a line of
    /// its own so that, while nobody is listed, a spinner costs the notifiers nothing.
    searching: CachePadded<AtomicUsize>,
    roster: Mutex<Roster>,
    order: Order,
}

#[derive(Debug)]
struct Waiter {
    waker: Waker,
    due: u64,
    /// A blocked thread, which searches once woken.
    searches: bool,
}

#[derive(Debug, Default)]
struct Roster {
    /// By role.
    lines: [BTreeMap<u64, Waiter>; ROLES as usize],
    arrivals: u64,
    /// How many of the waiters are due [`AT_ONCE`].
    eager: usize,
    /// Told of the next event as well as, not instead of, a waiter.
    observer: Option<Waker>,
    spare: Vec<Parker>,
    stopwatch: Option<Stopwatch>,
}

/// The time spent on the list, summed over its waiters up to `as_of`.
#[derive(Debug)]
struct Stopwatch {
    total: Duration,
    as_of: Instant,
}

impl Roster {
    fn line(&mut self, role: Role) -> &mut BTreeMap<u64, Waiter> {
        &mut self.lines[role as usize]
    }

    fn line_of(&mut self, key: u64) -> &mut BTreeMap<u64, Waiter> {
        &mut self.lines[(key % ROLES) as usize]
    }

    fn len(&self) -> usize {
        self.lines.iter().map(BTreeMap::len).sum()
    }

    /// Brings the stopwatch up to date. Called before the number of waiters changes.
    fn tick(&mut self) {
        let waiters = u32::try_from(self.len()).unwrap_or(u32::MAX);
        if let Some(watch) = &mut self.stopwatch {
            let now = Instant::now();
            watch.total = watch
                .total
                .saturating_add((now - watch.as_of).saturating_mul(waiters));
            watch.as_of = now;
        }
    }

    fn insert(&mut self, key: u64, waiter: Waiter) {
        self.tick();
        self.eager += usize::from(waiter.due == AT_ONCE);
        self.line_of(key).insert(key, waiter);
    }

    fn remove(&mut self, key: u64) -> Option<Waiter> {
        self.tick();
        let waiter = self.line_of(key).remove(&key)?;
        self.eager -= usize::from(waiter.due == AT_ONCE);
        Some(waiter)
    }

    /// Takes off the observer and the streams, who hear of every event.
    fn take_audience(&mut self) -> impl Iterator<Item = Waker> + use<> {
        let mut streams = None;
        if !self.line(Role::Stream).is_empty() {
            self.tick();
            self.eager -= self.line(Role::Stream).len();
            streams = Some(std::mem::take(self.line(Role::Stream)).into_values());
        }
        let streams = streams.into_iter().flatten().map(|waiter| waiter.waker);
        self.observer.take().into_iter().chain(streams)
    }

    /// Only threads are patient. They all go by the newest, who has seen the most recent state.
    fn due(&self) -> u64 {
        if self.eager > 0 || self.observer.is_some() {
            return AT_ONCE;
        }
        self.lines[Role::Thread as usize]
            .last_key_value()
            .map_or(NOBODY, |(_, waiter)| waiter.due)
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
            due: CachePadded::new(AtomicU64::new(NOBODY)),
            searching: CachePadded::new(AtomicUsize::new(0)),
            roster: Mutex::default(),
            order,
        }
    }

    /// An empty list that adds up the time spent on it.
    pub fn timed() -> Self {
        let list = Self::new(Order::Oldest);
        lock(&list.roster).stopwatch = Some(Stopwatch {
            total: Duration::ZERO,
            as_of: Instant::now(),
        });
        list
    }

    /// The time spent on a [`timed`](Self::timed) list, by those still on it too.
    pub fn time_waited(&self) -> Duration {
        let mut roster = lock(&self.roster);
        roster.tick();
        roster
            .stopwatch
            .as_ref()
            .map_or(Duration::ZERO, |watch| watch.total)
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
        progress >= self.due.load(SeqCst) && self.searching.load(SeqCst) == 0
    }

    /// Has the patient waiters sleep on until `progress`. Returns false if someone is not patient.
    pub(crate) fn postpone(&self, progress: u64) -> bool {
        if self.due.load(Relaxed) == AT_ONCE {
            return false;
        }
        let mut roster = lock(&self.roster);
        let patient = roster.due() != AT_ONCE;
        if let Some(mut newest) = roster.line(Role::Thread).last_entry().filter(|_| patient) {
            newest.get_mut().due = progress;
        }
        self.publish(roster);
        patient
    }

    /// Wakes waiters for the `surplus` events that nobody has used. Asks only if it matters.
    #[inline]
    pub fn pass_on(&self, progress: u64, surplus: impl FnOnce() -> usize) {
        // Pairs with the fence in `publish`, and with this one on a searcher that leaves.
        fence(SeqCst);
        if self.is_due(progress) {
            self.wake(surplus());
        }
    }

    /// Wakes everyone if anyone is listed and `happened` says so.
    pub fn notify_all_if(&self, happened: impl FnOnce() -> bool) {
        // Pairs with the fence in `publish`. Searchers list themselves before they sleep.
        fence(SeqCst);
        if self.due.load(Relaxed) == NOBODY || !happened() {
            return;
        }
        let mut roster = lock(&self.roster);
        let mut wakers = Vec::with_capacity(roster.len() + 1);
        wakers.extend(roster.take_audience());
        while let Some(waiter) = self.pop(&mut roster, &[Role::Thread, Role::Task]) {
            wakers.push(waiter.1.waker);
        }
        self.publish(roster);
        wakers.into_iter().for_each(wake);
    }

    /// Wakes everyone.
    pub fn notify_all(&self) {
        self.notify_all_if(|| true);
    }

    /// Wakes waiters for each event, but stops at the first searcher, who will pass on.
    #[cold]
    fn wake(&self, events: usize) {
        for _ in 0..events {
            let mut roster = lock(&self.roster);
            if self.searching.load(Relaxed) != 0 {
                return;
            }
            let audience = roster.take_audience();
            let first = self.pop(&mut roster, &[Role::Thread, Role::Task]);
            let thread = match first {
                Some((Role::Task, _)) => self.pop(&mut roster, &[Role::Thread]),
                _ => None,
            };
            self.publish(roster);
            audience.for_each(wake);
            let mut is_done = first.is_none();
            for (_, waiter) in first.into_iter().chain(thread) {
                is_done |= waiter.searches;
                wake(waiter.waker);
            }
            if is_done {
                return;
            }
        }
    }

    /// Takes off whoever is first in line among those with these roles.
    fn pop(&self, roster: &mut Roster, roles: &[Role]) -> Option<(Role, Waiter)> {
        let keys = |role| {
            roster.lines[role as usize]
                .keys()
                .map(move |&key| (key, role))
        };
        let (roles, by_key) = (roles.iter(), |&(key, _): &(u64, Role)| key);
        let (key, role) = match self.order {
            Order::Oldest => roles
                .filter_map(|&role| keys(role).next())
                .min_by_key(by_key),
            Order::Newest => roles
                .filter_map(|&role| keys(role).next_back())
                .max_by_key(by_key),
        }?;
        let waiter = roster.remove(key)?;
        if waiter.searches {
            self.searching.fetch_add(WOKEN, Relaxed);
        }
        Some((role, waiter))
    }

    /// Shows the notifiers a change to the roster, and unlocks it.
    fn publish(&self, roster: MutexGuard<'_, Roster>) {
        self.due.store(roster.due(), Relaxed);
        drop(roster);
        // Pairs with the notifiers' fences.
        fence(SeqCst);
    }

    /// Lists a waiter. The caller must then look for the event again.
    pub(super) fn enlist(&self, waker: &Waker, role: Role, due: u64, searches: bool) -> u64 {
        let waker = waker.clone();
        let mut roster = lock(&self.roster);
        roster.arrivals += 1;
        let key = roster.arrivals * ROLES + role as u64;
        roster.insert(
            key,
            Waiter {
                waker,
                due,
                searches,
            },
        );
        self.publish(roster);
        key
    }

    /// Takes a waiter off the list. Returns whether it had been woken.
    pub(super) fn delist(&self, key: u64) -> bool {
        let mut roster = lock(&self.roster);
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
        let mut roster = lock(&self.roster);
        roster.observer = Some(waker);
        self.publish(roster);
    }

    /// On a [`Newest`](Order::Newest) list, has `waker` woken once by an event that finds nobody
    /// else waiting or searching. The caller must then [pass on](Self::pass_on).
    pub fn enlist_last_resort(&self, waker: Waker) {
        let mut roster = lock(&self.roster);
        roster.remove(LAST_RESORT);
        roster.insert(
            LAST_RESORT,
            Waiter {
                waker,
                due: AT_ONCE,
                searches: false,
            },
        );
        self.publish(roster);
    }

    /// Makes this thread a searcher until the guard is dropped, unless another is spinning already.
    #[inline]
    pub(super) fn become_spinner(&self) -> Option<Spinner<'_>> {
        (self.searching.fetch_or(SPINNER, Relaxed) & SPINNER == 0).then(|| Spinner(self))
    }

    /// Whether a thread has been woken and is not done looking. A hint.
    #[inline]
    pub fn has_woken(&self) -> bool {
        self.searching.load(Relaxed) >= WOKEN
    }

    /// Whether a thread is spinning, yielding or waking up, and so will soon look. A hint.
    #[inline]
    pub(crate) fn has_searcher(&self) -> bool {
        self.searching.load(Relaxed) != 0
    }

    /// Ends the search that a thread's wake-up began.
    pub(super) fn end_search(&self) {
        self.searching.fetch_sub(WOKEN, Relaxed);
    }

    pub(crate) fn lend_parker(&self) -> Parker {
        let spare = lock(&self.roster).spare.pop();
        spare.unwrap_or_default()
    }

    /// Keeps a parker for reuse. A late wake-up may still reach it, so every sleeper checks
    /// why it woke.
    pub(crate) fn return_parker(&self, parker: Parker) {
        let mut roster = lock(&self.roster);
        if roster.spare.len() < SPARE_PARKERS {
            roster.spare.push(parker);
        }
    }
}

/// The one thread that is spinning for a list's event.
pub(super) struct Spinner<'a>(&'a WaitList);

impl Drop for Spinner<'_> {
    #[inline]
    fn drop(&mut self) {
        self.0.searching.fetch_sub(SPINNER, Relaxed);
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
        [Role::Thread, Role::Task, Role::Stream][(self.key % ROLES) as usize]
    }

    /// Has `waker` woken by the next event, keeping the place in line if there is one. The
    /// caller must then look for the event again.
    pub fn listen(&mut self, list: &WaitList, waker: &Waker) {
        if self.key >= ROLES {
            let mut waker = waker.clone();
            // The old waker is dropped after the lock, because that may drop a task.
            let mut roster = lock(&list.roster);
            if let Some(waiter) = roster.line_of(self.key).get_mut(&self.key) {
                std::mem::swap(&mut waiter.waker, &mut waker);
                return;
            }
        }
        self.key = list.enlist(waker, self.role(), AT_ONCE, false);
    }

    /// Leaves the list, and wakes the next in line if there is a `surplus` of events.
    #[inline]
    pub fn leave(&mut self, list: &WaitList, surplus: impl FnOnce() -> usize) {
        if self.key >= ROLES {
            let key = self.key;
            self.key %= ROLES;
            list.delist(key);
            // One is enough: the others had wake-ups of their own, and that one passes on too.
            list.pass_on(WaitList::URGENT, || surplus().min(1));
        }
    }
}
