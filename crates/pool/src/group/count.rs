//! How many jobs of a group have yet to end, and waiting until that is none.
//!
//! Submitters and workers each write a count of their own, so they share no cache line until somebody
//! waits. A job is counted here and in the pool's ledger under one hold of the lock, so whoever has
//! waited for either sees both.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::task::{Poll, Waker};
use std::time::Instant;

use crossbeam_utils::CachePadded;
use weir_queue::raw::backoff::lock_politely;
use weir_queue::raw::sync::{AtomicU64, AtomicUsize, Mutex};
use weir_queue::raw::{Timeout, WaitList, Watch};

use crate::error::Error;
use crate::job::Receipt;
use crate::offers::wait_with_help;
use crate::sched::Target;
use crate::workers::Core;

#[derive(Default)]
pub(super) struct Count {
    /// How many jobs the group has ever accepted. It is raised before the job can be taken, so the
    /// thread that ends that job, or the job that submitted it, finds it counted.
    accepted: CachePadded<AtomicU64>,
    state: CachePadded<Mutex<State>>,
    /// How many waiters run the group's jobs as they wait. Each raises this before it asks the
    /// scheduler for a job, and a submitter reads it after its job is in. The scheduler orders the
    /// two, so Relaxed is enough.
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
    /// How many jobs had ended when the group last went idle with somebody waiting. A waiter goes by
    /// this, since another may have seen that moment first and added a job.
    idle_at: u64,
}

impl Count {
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

    /// Counts a waiter, unless the group is idle. Returns how many jobs it waits for.
    fn add_waiter(&self) -> Option<u64> {
        let mut state = lock_politely(&self.state);
        let jobs = self.accepted.load(Acquire);
        (state.ended != jobs).then(|| {
            state.waiters += 1;
            jobs
        })
    }

    /// Begins a future's wait until the group has been idle.
    pub(super) fn begin_wait<'a>(&'a self, core: &'a Core) -> AsyncWait<'a> {
        AsyncWait {
            count: self,
            core,
            jobs: core
                .is_in_own_process()
                .then(|| self.add_waiter())
                .flatten(),
            watch: Watch::default(),
        }
    }

    /// Blocks until the group, whose jobs wait in `target`, has been idle.
    pub(super) fn wait(
        &self,
        core: &Core,
        target: Target<'_>,
        timeout: Timeout,
    ) -> Result<(), Error> {
        let Some(jobs) = self.add_waiter() else {
            return Ok(());
        };
        let wait = || self.wait_for(jobs, core, None, timeout.deadline());
        let help = || {
            self.helpers.fetch_add(1, Relaxed);
            self.wait_for(jobs, core, Some(target), None);
            self.helpers.fetch_sub(1, Relaxed);
        };
        // The jobs may have no other worker to run them.
        match timeout {
            Timeout::Forever if core.ledger.is_worker() => help(),
            Timeout::Forever => wait_with_help(&core.ledger, help, wait),
            _ => wait(),
        }
        core.check_process()?;
        let mut state = lock_politely(&self.state);
        state.waiters -= 1;
        (state.idle_at >= jobs).then_some(()).ok_or(Error::Timeout)
    }

    /// Blocks until the group has been idle after so many `jobs`, or until `deadline`. Meanwhile it runs the
    /// jobs of `helps_with`, if that is given.
    fn wait_for(
        &self,
        jobs: u64,
        core: &Core,
        helps_with: Option<Target<'_>>,
        deadline: Option<Instant>,
    ) {
        let mut is_in_time = true;
        // A job may have forked, and this may be the child.
        while is_in_time && core.is_in_own_process() {
            let state = lock_politely(&self.state);
            if state.idle_at >= jobs {
                return;
            }
            let version = self.version.load(Acquire);
            let has_news = || self.version.load(Acquire) != version;
            drop(state);
            match helps_with.map(|target| core.sched.take_first(target)) {
                Some(Ok(next)) => core.run_as_guest(next),
                Some(Err(look_again)) => _ = self.changes.wait_until(look_again, has_news),
                None => is_in_time = self.changes.wait_until(deadline, has_news),
            }
        }
    }
}

/// A future's place among a group's waiters, which it leaves however it ends.
pub(super) struct AsyncWait<'a> {
    count: &'a Count,
    core: &'a Core,
    /// How many jobs it waits for. `None` if it found the group idle, and so is not counted.
    jobs: Option<u64>,
    watch: Watch,
}

impl AsyncWait<'_> {
    /// Ready once the group has been idle. It must not be called in a forked child.
    pub(super) fn poll(&mut self, waker: &Waker) -> Poll<()> {
        let Some(jobs) = self.jobs else {
            return Poll::Ready(());
        };
        // It listens before it looks. The last job sets `idle_at` before it wakes the list, so that
        // job either finds this waker or has set it already.
        self.watch.listen(&self.count.changes, waker);
        match lock_politely(&self.count.state).idle_at >= jobs {
            true => Poll::Ready(()),
            false => Poll::Pending,
        }
    }
}

impl Drop for AsyncWait<'_> {
    fn drop(&mut self) {
        if self.jobs.is_some() && self.core.is_in_own_process() {
            lock_politely(&self.count.state).waiters -= 1;
            // All waiters are woken together, so there is no wake-up to pass on.
            self.watch.leave(&self.count.changes, || 0);
        }
    }
}
