//! What the jobs of one group or scope share, and the life of each from submit to wait.
//!
//! # Jobs and tickets
//!
//! A job stays in its cohort, where a waiter can run it and a cancel can drop it. What goes through
//! the pool's lanes, takes up their room and meets their policy is a *ticket*, one for each job. A
//! ticket that arrives starts its job. One that is discarded takes its job with it.
//!
//! Under a limit, jobs start in order although tickets may not arrive in order, so a ticket starts
//! the *oldest* job, and its own then depends on that job's ticket. A ticket that arrives at the
//! limit is *held*, with its place in the lane, and is used by the next thread to end a job.
//!
//! There are never fewer tickets, travelling or held, than jobs. There are more once a job has been
//! cancelled or run by a waiter, and a ticket that finds itself in excess does nothing.
//!
//! # Counts
//!
//! A job's end is entered in the cohort and in the pool's counters under one hold of the cohort's
//! lock. Whoever has waited for either therefore sees both.
//!
//! # Two locks
//!
//! Submitters leave their jobs in an *intake*, which has a lock of its own. Those who run, drop or
//! wait for jobs *absorb* all of it into the state when they need something from it, so the two
//! sides meet once for many jobs. Until then the state is as if those submits were yet to come.
//! The state's lock is taken first.

mod limit;
mod run;
mod submit;
mod ticket;

use std::any::Any;
use std::collections::VecDeque;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Arc, Weak};
use std::task::{Wake, Waker};
use std::time::Instant;

use crossbeam_utils::CachePadded;
use weir_queue::DropReason;
use weir_queue::raw::backoff::step_aside;
use weir_queue::raw::sync::{AtomicBool, AtomicUsize, Mutex, MutexGuard, lock};
use weir_queue::raw::{Order, Place, Timeout, WaitList, contain};

use super::Packed;
use super::backlog::Backlog;
use crate::cancel::{CancelToken, Tie};
use crate::crew::Phase;
use crate::error::Error;
use crate::ledger::Runner;
use crate::registry::Registry;
use limit::Hold;
use submit::Intake;

/// How often a thread that finds the state locked steps aside before it sleeps on the lock: enough
/// to reach the longest step. Workers collide often only over jobs so short that one alone, with the
/// state in its cache, is faster than several.
const STEPS_ASIDE: usize = 6;

/// What sets one cohort apart from another.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Rules {
    /// How many jobs may run at once.
    pub(crate) limit: Option<usize>,
    /// A fault cancels nothing.
    pub(crate) carries_on: bool,
    /// The first panic is kept for the waiter, and not given to the pool's panic handler.
    pub(crate) keeps_panic: bool,
}

/// What has gone wrong so far.
#[derive(Default)]
pub(crate) struct Record {
    /// The errors and the panic that were kept, oldest first, until a waiter takes them.
    pub(crate) errors: Vec<Box<dyn Any + Send>>,
    pub(crate) panic: Option<Box<dyn Any + Send>>,
    pub(crate) failed: bool,
    pub(crate) panicked: bool,
    /// Why the first job to be dropped was.
    pub(crate) lost: Option<DropReason>,
}

struct Waiting {
    job: Packed,
    /// The end of the pool's `max_wait`. The lane sees to that only while the ticket is in it.
    expires: Option<Instant>,
}

#[derive(Default)]
struct State {
    backlog: Backlog<Waiting>,
    /// The jobs with lower numbers have left the intake.
    absorbed: u64,
    /// Tickets that have neither arrived nor been discarded.
    travelling: usize,
    held: VecDeque<Hold>,
    /// Jobs that count against the limit, and turns that submitters have reserved.
    running: usize,
    /// Jobs that have been accepted, and have not ended or been dropped.
    unsettled: usize,
    /// Threads in `wait`, and those of them that run jobs.
    waiters: usize,
    helpers: usize,
    /// Places in the lane to release once the lock is, since that wakes users' wakers.
    freed: usize,
    record: Record,
}

/// See the module's description.
pub(crate) struct Cohort {
    pool: Arc<Registry>,
    rules: Rules,
    /// Release pairs with Acquire, so a job that sees it also sees why.
    cancelled: AtomicBool,
    token: Option<Tie>,
    /// Apart from the fields above, which every job reads.
    state: CachePadded<Mutex<State>>,
    intake: CachePadded<Mutex<Intake>>,
    /// Rises when waiters have news, so that they spin on this and not on the locks. Release pairs
    /// with Acquire, so one that has read the new edition finds the news.
    edition: AtomicUsize,
    changes: WaitList,
    /// Entered to run a job or to dispose of one.
    inside: Place,
}

// As for the registry: users' code runs with no lock held, and its panics are contained.
impl std::panic::RefUnwindSafe for Cohort {}

impl Cohort {
    /// Fails if the pool would refuse this thread's jobs for good.
    pub(crate) fn new(
        pool: &Arc<Registry>,
        rules: Rules,
        token: Option<&CancelToken>,
    ) -> Result<Arc<Self>, Error> {
        pool.check_process()?;
        match pool.crew.phase() {
            Phase::Running => {}
            Phase::Draining if pool.is_in_task() => {}
            _ => return Err(Error::Closed),
        }
        let cohort = Arc::new(Self {
            pool: Arc::clone(pool),
            rules,
            cancelled: AtomicBool::new(false),
            token: token.map(Tie::new),
            state: CachePadded::default(),
            intake: CachePadded::default(),
            edition: AtomicUsize::new(0),
            changes: WaitList::new(Order::Oldest),
            inside: Place::default(),
        });
        if let Some(tie) = &cohort.token {
            tie.listen(&Waker::from(Arc::new(Canceller(Arc::downgrade(&cohort)))));
        }
        Ok(cohort)
    }

    #[inline]
    fn lock(&self) -> MutexGuard<'_, State> {
        if cfg!(loom) {
            return lock(&self.state);
        }
        let free = self.state.try_lock().ok();
        free.unwrap_or_else(|| self.lock_contended())
    }

    #[cold]
    fn lock_contended(&self) -> MutexGuard<'_, State> {
        for _ in 0..STEPS_ASIDE {
            step_aside();
            if let Ok(state) = self.state.try_lock() {
                return state;
            }
        }
        lock(&self.state)
    }

    /// Has the waiters look again.
    fn wake_waiters(&self) {
        self.edition.fetch_add(1, Release);
        self.changes.notify_all();
    }

    /// Unlocks, and tells those concerned what has changed.
    #[inline]
    fn unlock(&self, mut state: MutexGuard<'_, State>) {
        let freed = std::mem::take(&mut state.freed);
        let wake = state.waiters > 0 && self.has_news(&state, state.helpers > 0);
        drop(state);
        (0..freed).for_each(|_| self.pool.lanes.normal.release());
        if wake {
            self.wake_waiters();
        }
    }
}

/// Waiting.
impl Cohort {
    /// Whether a waiter has anything to do.
    fn has_news(&self, state: &State, helps: bool) -> bool {
        state.unsettled == 0 || (helps && state.backlog.len() > 0 && self.is_below_limit(state))
    }

    /// Waits until every job has ended or been dropped, and then calls `read` under the lock.
    ///
    /// It does not unwind. Without a timeout it fails only inside one of the jobs, or in a forked
    /// child.
    pub(crate) fn wait<R>(
        self: &Arc<Self>,
        timeout: Timeout,
        read: impl FnOnce(&mut Record) -> R,
    ) -> Result<R, Error> {
        self.pool.check_process()?;
        if self.inside.is_entered() {
            return Err(Error::Deadlock);
        }
        let deadline = timeout.deadline();
        // The jobs may have no other worker to run them.
        let helps = timeout == Timeout::Forever && self.pool.is_worker();
        loop {
            let edition = self.edition.load(Acquire);
            let mut state = self.lock();
            self.absorb(&mut state, helps);
            if state.unsettled == 0 {
                return Ok(read(&mut state.record));
            }
            if self.has_news(&state, helps) {
                let next = self.pop(&mut state);
                self.work(state, next, &Runner::guest(&self.pool), || true);
                self.pool.check_idle();
                continue;
            }
            state.waiters += 1;
            state.helpers += usize::from(helps);
            drop(state);
            let news = || self.edition.load(Acquire) != edition;
            let in_time = self.changes.wait_until(deadline, news);
            let mut state = self.lock();
            state.waiters -= 1;
            state.helpers -= usize::from(helps);
            if !in_time {
                return Err(Error::Timeout);
            }
        }
    }

    /// Calls `read` under the lock, without waiting.
    pub(super) fn peek<R>(&self, read: impl FnOnce(&Record) -> R) -> Result<R, Error> {
        self.pool.check_process()?;
        Ok(read(&self.lock().record))
    }
}

/// Passes a token's cancellation on.
struct Canceller(Weak<Cohort>);

impl Wake for Canceller {
    fn wake(self: Arc<Self>) {
        if let Some(cohort) = self.0.upgrade() {
            cohort.cancel();
        }
    }
}

impl Drop for Cohort {
    fn drop(&mut self) {
        self.token.iter().for_each(Tie::release);
    }
}

impl Drop for Record {
    /// The last reference to a cohort may be a worker's, which an error's destructor must not end.
    fn drop(&mut self) {
        for unread in self.errors.drain(..).chain(self.panic.take()) {
            contain(|| drop(unread));
        }
    }
}
