//! A pool's threads: starting, sleeping, size, pause and shutdown.
//!
//! | File | Holds |
//! |---|---|
//! | `mod` | [`Core`], which joins the layers below to the threads, and ends the jobs that leave them |
//! | `orders` | What the workers are to do: the size, the pause, the phase |
//! | `worker`, `timing` | One worker's life, and how it runs and measures a job |
//! | `sizing`, `setup` | Starting and retiring workers, and the users' hooks at those times |
//! | `shutdown` | Knowing when the pool is idle, waiting for that, and ending it |

mod orders;
mod setup;
mod shutdown;
mod sizing;
mod timing;
mod worker;

use std::fmt;
use std::sync::{Arc, Weak};

use crossbeam_utils::CachePadded;
use waker_fn::waker_fn;
use weir_queue::raw::sync::{AtomicU64, Mutex, lock};
use weir_queue::raw::sys::Origin;
use weir_queue::raw::{Alarm, Config, Descriptor, Histogram, Meter, WaitList};
use weir_queue::{DropReason, Overflow};

use crate::error::Error;
use crate::job::{Job, Ledger, Locator, Phase, Runner};
use crate::offers::{Offers, note_new_activity};
use crate::sched::{Discipline, Next, Scheduler, Target};
use orders::Workers;
pub(crate) use setup::{MIN_STACK_SIZE, Setup};
pub use sizing::MAX_WORKERS;
pub(crate) use sizing::{RETRY, Size};

/// A pool, apart from the handle that owns it.
pub(crate) struct Core {
    pub(crate) ledger: Ledger,
    pub(crate) sched: Scheduler,
    pub(crate) offers: Offers,
    pub(crate) workers: Workers,
    pub(crate) overflow: Overflow,
    pub(crate) setup: Setup,
    pub(crate) origin: Origin,
    pub(crate) wait_times: Histogram,
    pub(crate) run_times: Histogram,
    /// Chooses which of the jobs that guests run are timed.
    guests_meter: CachePadded<Meter>,
    /// Those who wait until the pool is idle, or until its threads have ended.
    pub(crate) watchers: WaitList,
    /// Tells an event loop of room.
    pub(crate) room: Descriptor,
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
        discipline: Discipline,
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
        let sched = Scheduler::new(config, discipline, alarm, waker).map_err(Error::from_build)?;
        let core = Arc::new_cyclic(|this| Self {
            offers: Offers::new(Arc::clone(&sched.idle), ledger.process),
            ledger,
            sched,
            workers: Workers::default(),
            overflow: config.overflow,
            setup,
            origin,
            wait_times: Histogram::default(),
            run_times: Histogram::default(),
            guests_meter: CachePadded::default(),
            watchers: WaitList::default(),
            room: Descriptor::default(),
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

    /// Whether an idle worker would find a job or an offer.
    fn has_work_for_idle(&self) -> bool {
        self.sched.has_any_work() || self.thieves_wanted() > 0
    }

    /// How many idle workers the offers have work for. It is none while the orders let nobody start any.
    fn thieves_wanted(&self) -> usize {
        match self.workers.allows(0) {
            true => self.offers.wanted(),
            false => 0,
        }
    }

    /// Keeps the thread behind a future's alarm until the shutdown, so that the next future need not
    /// start another.
    pub(crate) fn keep_timer_of(&self, alarm: &Alarm) {
        if alarm.has_timer() {
            let mut orders = self.workers.orders();
            if self.ledger.phase() == Phase::Running {
                orders.retry.keep_timer_of(alarm);
            }
        }
    }

    /// Counts a submit that was refused.
    pub(crate) fn count_rejected(&self, to: Target<'_>) {
        self.ledger.count_rejected();
        if self.is_in_own_process() {
            self.sched.count_for_key(to, 1, |key| &key.rejected);
        }
    }

    /// Runs a job on a submitter or a waiter.
    pub(crate) fn run_as_guest(&self, next: Next) {
        note_new_activity();
        self.run_and_finish(next, &Runner::guest(&self.ledger), None);
        self.check_idle();
    }

    /// Drops an accepted job that has left the scheduler.
    pub(crate) fn discard(&self, job: Job, reason: DropReason) {
        note_new_activity();
        job.discard(&self.ledger, reason, true);
        self.check_idle();
    }

    /// Drops a job as cancelled, and returns true, if it is still waiting.
    pub(crate) fn cancel(&self, locator: &Locator) -> bool {
        let removed = self.is_in_own_process().then(|| self.sched.remove(locator));
        let Some((job, is_accepted)) = removed.flatten() else {
            return false;
        };
        note_new_activity();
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
