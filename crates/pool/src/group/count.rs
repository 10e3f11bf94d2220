//! How many jobs of a group have yet to end, and waiting until that is none.
//!
//! Submitters and workers each write a count of their own, so they share no cache line until somebody
//! waits. A job is counted here and in the pool's ledger under one hold of the lock, so whoever has
//! waited for either sees both.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::time::Instant;

use crossbeam_utils::CachePadded;
use weir_queue::raw::backoff::lock_politely;
use weir_queue::raw::sync::{AtomicU64, AtomicUsize, Mutex};
use weir_queue::raw::{Order, WaitList};

use crate::job::Receipt;

pub(super) struct Count {
    /// Raised before the job can be taken, so whoever ends the job, or one that submitted it, sees that.
    accepted: CachePadded<AtomicU64>,
    state: CachePadded<Mutex<State>>,
    /// Waiters that run jobs. One raises this before it asks the scheduler for a job, and a submitter
    /// reads it after its job is in. The scheduler orders the two, so Relaxed is enough.
    helpers: AtomicUsize,
    /// Rises when waiters have news, so that they spin on this and not on the lock. Release pairs with
    /// Acquire, so one that has read the new value finds the news.
    version: AtomicUsize,
    changes: WaitList,
}

#[derive(Default)]
struct State {
    ended: u64,
    waiters: usize,
    /// How many jobs had ended when a job's end last left the group idle under a waiter's eyes.
    idle_at: u64,
}

impl Count {
    pub(super) fn new() -> Self {
        Self {
            accepted: CachePadded::default(),
            state: CachePadded::default(),
            helpers: AtomicUsize::new(0),
            version: AtomicUsize::new(0),
            changes: WaitList::new(Order::Oldest),
        }
    }

    #[inline]
    pub(super) fn accept(&self) {
        self.accepted.fetch_add(1, AcqRel);
    }

    /// Counts the end of a job. Returns whether the waiters must now be [woken](Self::wake).
    #[inline]
    pub(super) fn end(&self, receipt: Receipt<'_>) -> bool {
        let mut state = lock_politely(&self.state);
        state.ended += 1;
        receipt.count();
        let is_news = state.waiters > 0 && state.ended == self.accepted.load(Acquire);
        if is_news {
            state.idle_at = state.ended;
        }
        is_news
    }

    /// Whether a waiter wants to hear of each job that can start.
    #[inline]
    pub(super) fn has_helpers(&self) -> bool {
        self.helpers.load(Relaxed) > 0
    }

    pub(super) fn wake(&self) {
        self.version.fetch_add(1, Release);
        self.changes.notify_all();
    }

    /// Counts the calling thread as a waiter, unless the group is idle.
    pub(super) fn begin_wait(&self, helps: bool) -> Option<Wait<'_>> {
        let mut state = lock_politely(&self.state);
        let jobs = self.accepted.load(Acquire);
        if state.ended == jobs {
            return None;
        }
        state.waiters += 1;
        if helps {
            self.helpers.fetch_add(1, Relaxed);
        }
        Some(Wait {
            count: self,
            jobs,
            helps,
        })
    }
}

/// One thread's wait.
pub(super) struct Wait<'a> {
    count: &'a Count,
    /// How many jobs had been accepted when it began.
    jobs: u64,
    helps: bool,
}

impl Wait<'_> {
    /// `None` if the group has been idle since the wait began, even if another waiter saw that first
    /// and has added a job. Otherwise it returns what [`sleep`](Self::sleep) needs.
    pub(super) fn check(&self) -> Option<usize> {
        let version = self.count.version.load(Acquire);
        (lock_politely(&self.count.state).idle_at < self.jobs).then_some(version)
    }

    /// Blocks until there is news since `version`, or until `deadline`.
    pub(super) fn sleep(&self, version: usize, deadline: Option<Instant>) -> bool {
        let has_news = || self.count.version.load(Acquire) != version;
        self.count.changes.wait_until(deadline, has_news)
    }

    /// Ends the wait. It is not a destructor, since a forked child must not take the lock.
    pub(super) fn end(self) {
        lock_politely(&self.count.state).waiters -= 1;
        if self.helps {
            self.count.helpers.fetch_sub(1, Relaxed);
        }
    }
}
