//! A pool's threads: starting, sleeping, size, pause and shutdown.
//!
//! | File | Holds |
//! |---|---|
//! | `mod` | [`Core`], which joins the rooms below to the threads, and ends the jobs that leave them |
//! | `orders` | What the workers are to do: the size, the pause, the phase |
//! | `worker` | One worker's life |
//! | `sizing`, `setup` | Starting and retiring workers, and the users' hooks at those times |
//! | `shutdown` | Knowing when the pool is idle, waiting for that, and ending it |

mod orders;
mod setup;
mod shutdown;
mod sizing;
mod worker;

use std::fmt;
use std::sync::{Arc, Weak};
use std::time::Instant;

use waker_fn::waker_fn;
use weir_queue::raw::sync::{AtomicU64, Mutex, lock};
use weir_queue::raw::sys::Origin;
use weir_queue::raw::{Alarm, Config, Histogram, WaitList, nanos};
use weir_queue::{DropReason, Overflow};

use crate::error::Error;
use crate::job::{Job, Ledger, Runner};
use crate::sched::{Locator, Next, Scheduler};
use orders::Workers;
pub(crate) use setup::{MIN_STACK_SIZE, Setup};
pub use sizing::MAX_WORKERS;
pub(crate) use sizing::{RETRY, Size};

/// A pool, apart from the handle that owns it.
pub(crate) struct Core {
    pub(crate) ledger: Ledger,
    pub(crate) sched: Scheduler,
    pub(crate) workers: Workers,
    pub(crate) overflow: Overflow,
    pub(crate) setup: Setup,
    pub(crate) origin: Origin,
    pub(crate) run_times: Histogram,
    /// Those who wait until the pool is idle, or until its threads have ended.
    pub(crate) watchers: WaitList,
    /// How many jobs there had been when the pool was last seen idle. AcqRel pairs with Acquire, so
    /// whoever goes by it also sees what those jobs did.
    idle_at: AtomicU64,
    /// How the timer thread reaches the pool. It holds the lock for as long as it has the pool, and a
    /// shutdown clears the pointer, so that thread never gets to drop a pool's handlers.
    for_timer: Arc<Mutex<Weak<Self>>>,
    this: Weak<Self>,
}

// Users' code runs with no lock held and no invariant broken, and its panics are contained.
impl std::panic::RefUnwindSafe for Core {}
impl std::panic::UnwindSafe for Core {}

impl Core {
    /// A pool with no threads yet.
    pub(crate) fn new(
        config: &Config,
        priorities: bool,
        ledger: Ledger,
        setup: Setup,
        origin: Origin,
    ) -> Result<Arc<Self>, Error> {
        let for_timer = Arc::new(Mutex::new(Weak::<Self>::new()));
        let (pool, alarm) = (Arc::clone(&for_timer), Alarm::new(origin.clone()));
        let waker = waker_fn(move || {
            let pool = lock(&pool);
            pool.upgrade().iter().for_each(|core| core.sched.fire());
        });
        let sched = Scheduler::new(config, priorities, alarm, waker).map_err(Error::from_build)?;
        let core = Arc::new_cyclic(|this| Self {
            ledger,
            sched,
            workers: Workers::default(),
            overflow: config.overflow,
            setup,
            origin,
            run_times: Histogram::default(),
            watchers: WaitList::default(),
            idle_at: AtomicU64::new(0),
            for_timer,
            this: Weak::clone(this),
        });
        *lock(&core.for_timer) = Arc::downgrade(&core);
        core.workers.orders().retry = Alarm::new(core.origin.clone());
        Ok(core)
    }

    /// False in a forked child, where the pool's locks may be held for ever.
    #[inline(always)]
    pub(crate) fn is_in_own_process(&self) -> bool {
        self.ledger.process.is_current()
    }

    pub(crate) fn check_process(&self) -> Result<(), Error> {
        self.is_in_own_process().then_some(()).ok_or(Error::Forked)
    }

    /// Runs a job that the scheduler has given to this thread, and times it if it is a sample.
    #[inline]
    fn run(&self, next: Next, runner: &Runner<'_>) {
        match next.reason_to_drop {
            Some(reason) => self.discard(next.job, reason),
            None if next.span == 0 => next.job.run(runner),
            None => self.run_timed(next, runner),
        }
    }

    #[cold]
    fn run_timed(&self, next: Next, runner: &Runner<'_>) {
        self.sched.note_sample(next.lane);
        let (start, started) = (Instant::now(), runner.started());
        next.job.run(runner);
        // The job may have been dropped instead, or have forked.
        if runner.started() != started && self.is_in_own_process() {
            let end = Instant::now();
            self.run_times.record(nanos(end - start), next.span, end);
        }
    }

    /// Runs a job on a submitter or a waiter.
    pub(crate) fn run_as_guest(&self, next: Next) {
        self.run(next, &Runner::guest(&self.ledger));
        self.check_idle();
    }

    /// Drops an accepted job that has left the scheduler.
    pub(crate) fn discard(&self, job: Job, reason: DropReason) {
        job.discard(&self.ledger, reason, true);
        self.check_idle();
    }

    /// Drops a job as cancelled, and returns true, if it is still waiting.
    pub(crate) fn cancel(&self, locator: &Locator) -> bool {
        let removed = self.is_in_own_process().then(|| self.sched.remove(locator));
        let Some((job, is_accepted)) = removed.flatten() else {
            return false;
        };
        job.discard(&self.ledger, DropReason::Cancelled, is_accepted);
        self.check_idle();
        true
    }

    /// Drops the jobs that `next` takes out of the scheduler, until it finds none or a handler forks.
    pub(crate) fn discard_all(&self, mut next: impl FnMut() -> Option<Job>, reason: DropReason) {
        while let Some(job) = self.is_in_own_process().then(&mut next).flatten() {
            self.discard(job, reason);
        }
    }
}

impl fmt::Debug for Core {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Core")
            .field("phase", &self.ledger.phase())
            .finish_non_exhaustive()
    }
}
