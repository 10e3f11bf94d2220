//! Who is on a [`WaitList`](super::WaitList), and who is next. This is what its lock guards.

use std::task::Waker;
use std::time::Instant;

use super::{Line, Parkers};
use crate::buffer::nanos;

/// The `due` of an empty roster.
pub(super) const NOBODY: u64 = u64::MAX;
/// The `due` of a waiter that wants the next event.
pub(super) const AT_ONCE: u64 = 0;
/// The key of the waiter of last resort.
pub(super) const LAST_RESORT: u64 = 0;
/// A key's remainder by this is its waiter's role. Ordinary keys count up in steps of it.
pub(super) const KEY_STEP: u64 = 4;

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

impl Role {
    #[inline]
    pub(super) fn of(key: u64) -> Self {
        match key % KEY_STEP {
            0 => Self::Thread,
            1 => Self::Task,
            _ => Self::Stream,
        }
    }
}

#[derive(Debug)]
pub(super) struct Waiter {
    pub(super) waker: Waker,
    /// The progress at which it wants to be woken.
    pub(super) due: u64,
    /// A blocked thread, which searches once woken.
    pub(super) searches: bool,
}

#[derive(Debug, Default)]
pub(super) struct Roster {
    /// By role.
    lines: [Line<Waiter>; 3],
    arrivals: u64,
    /// How many of the waiters are due [`AT_ONCE`].
    eager: usize,
    /// Told of the next event as well as, not instead of, a waiter.
    pub(super) observer: Option<Waker>,
    pub(super) parkers: Parkers,
    stopwatch: Option<Stopwatch>,
}

/// The nanoseconds spent on the roster, summed over its waiters up to `as_of`.
#[derive(Debug)]
struct Stopwatch {
    total: u128,
    as_of: Instant,
}

impl Roster {
    /// An empty one. If it `is_timed` it adds up the time spent on it.
    pub(super) fn new(is_timed: bool) -> Self {
        let start = || Stopwatch {
            total: 0,
            as_of: Instant::now(),
        };
        Self {
            stopwatch: is_timed.then(start),
            ..Self::default()
        }
    }

    #[inline]
    fn line(&mut self, role: Role) -> &mut Line<Waiter> {
        &mut self.lines[role as usize]
    }

    /// Brings the stopwatch up to date, and returns its nanoseconds. Called before the number of
    /// waiters changes.
    #[inline]
    pub(super) fn tick(&mut self) -> u128 {
        let Some(watch) = &mut self.stopwatch else {
            return 0;
        };
        let (now, waiters) = (
            Instant::now(),
            self.lines.iter().map(Line::len).sum::<usize>(),
        );
        if waiters > 0 {
            watch.total += u128::from(nanos(now - watch.as_of)) * waiters as u128;
        }
        watch.as_of = now;
        watch.total
    }

    /// The key for a waiter that comes now.
    #[inline]
    pub(super) fn next_key(&mut self, role: Role) -> u64 {
        self.arrivals += 1;
        self.arrivals * KEY_STEP + role as u64
    }

    #[inline]
    pub(super) fn insert(&mut self, key: u64, waiter: Waiter) {
        self.tick();
        self.eager += usize::from(waiter.due == AT_ONCE);
        self.line(Role::of(key)).insert(key, waiter);
    }

    #[inline]
    pub(super) fn get_mut(&mut self, key: u64) -> Option<&mut Waiter> {
        self.line(Role::of(key)).get_mut(key)
    }

    #[inline(always)]
    pub(super) fn remove(&mut self, key: u64) -> Option<Waiter> {
        if self.stopwatch.is_some() {
            self.get_mut(key)?;
            self.tick();
        }
        let waiter = self.line(Role::of(key)).remove(key)?;
        self.eager -= usize::from(waiter.due == AT_ONCE);
        Some(waiter)
    }

    /// The key of whoever is next among those with this role.
    #[inline]
    pub(super) fn next_of(&self, role: Role, order: Order) -> Option<u64> {
        match order {
            Order::Oldest => self.lines[role as usize].first_key(),
            Order::Newest => self.lines[role as usize].last_key(),
        }
    }

    /// The key of the thread or task that is next.
    #[inline]
    pub(super) fn next(&self, order: Order) -> Option<u64> {
        match [Role::Thread, Role::Task].map(|role| self.next_of(role, order)) {
            [Some(thread), Some(task)] if order == Order::Oldest => Some(thread.min(task)),
            [thread, task] => thread.max(task),
        }
    }

    /// Whether there is an observer or a stream. Those hear of every event.
    #[inline]
    pub(super) fn has_audience(&self) -> bool {
        self.observer.is_some() || !self.lines[Role::Stream as usize].is_empty()
    }

    /// Takes them off. One is usual, and takes no allocation.
    pub(super) fn take_audience(&mut self) -> (Option<Waker>, Vec<Waker>) {
        let mut next = || {
            let stream = |roster: &mut Self| {
                let key = roster.next_of(Role::Stream, Order::Oldest)?;
                roster.remove(key).map(|waiter| waiter.waker)
            };
            self.observer.take().or_else(|| stream(self))
        };
        (next(), std::iter::from_fn(next).collect())
    }

    /// The thread that came last. Only threads are patient, and they all go by that one, which has seen
    /// the most recent state.
    #[inline]
    pub(super) fn newest_thread(&mut self) -> Option<&mut Waiter> {
        self.line(Role::Thread).last_mut()
    }

    /// The progress at which there is someone to wake.
    #[inline]
    pub(super) fn due(&mut self) -> u64 {
        if self.eager > 0 || self.observer.is_some() {
            return AT_ONCE;
        }
        self.newest_thread().map_or(NOBODY, |waiter| waiter.due)
    }
}
