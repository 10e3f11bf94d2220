//! What a pool's workers and submitters share.

use std::fmt;
use std::sync::{Arc, Weak};

use weir_queue::raw::sys::Process;
use weir_queue::raw::{Discard, Drops, Gate, Histogram, Place, WaitList};
use weir_queue::{DropReason, Overflow};

use crate::crew::Crew;
use crate::current::PoolId;
use crate::entry::Entry;
use crate::error::Error;
use crate::group::Held;
use crate::lanes::{Lane, Lanes};
use crate::ledger::{Ledger, PanicHandler};
use crate::schedule::Schedules;
use crate::setup::Setup;
use crate::spares::Spares;
use crate::task::{Runnable, Task};

/// A pool, apart from the handle that owns it.
pub struct Registry {
    pub(crate) id: PoolId,
    pub(crate) process: Process,
    pub(crate) lanes: Lanes,
    /// Counts the tasks that are accepted without entering a lane, because their submitters run them.
    pub(crate) direct: Gate,
    pub(crate) crew: Crew,
    pub(crate) setup: Setup,
    pub(crate) ledger: Ledger,
    pub(crate) drops: Drops<Task>,
    pub(crate) has_drop_handler: bool,
    pub(crate) on_panic: Option<PanicHandler>,
    pub(crate) spares: Spares,
    pub(crate) held: Held,
    pub(crate) schedules: Schedules,
    pub(crate) run_times: Histogram,
    /// Workers that wait for a task.
    pub(crate) idle_workers: Arc<WaitList>,
    /// Those who wait until nothing is queued or running.
    pub(crate) idle_watchers: WaitList,
    /// Entered by each worker, for all its life.
    pub(crate) on_worker: Place,
    /// Entered by a submitter while it runs a task.
    pub(crate) on_caller: Place,
    pub(crate) this: Weak<Self>,
}

// Users' code runs with no lock held and no invariant broken, and its panics are contained.
impl std::panic::RefUnwindSafe for Registry {}
impl std::panic::UnwindSafe for Registry {}

impl Registry {
    /// The policy at the limit.
    #[inline]
    pub fn overflow(&self) -> Overflow {
        self.lanes.normal.overflow()
    }

    /// Whether this thread is one of the pool's workers.
    #[inline]
    pub fn is_worker(&self) -> bool {
        self.on_worker.is_entered()
    }

    /// Whether this thread is one of the pool's workers, or runs one of its tasks.
    pub fn is_in_task(&self) -> bool {
        self.is_worker() || self.on_caller.is_entered()
    }

    /// Fails in a forked child, where the pool's locks may be held for ever.
    pub(crate) fn check_process(&self) -> Result<(), Error> {
        if self.process.is_current() {
            Ok(())
        } else {
            Err(Error::Forked)
        }
    }

    /// Fails if this thread cannot wait for the whole pool, because the pool waits for it.
    pub(crate) fn check_outside(&self) -> Result<(), Error> {
        self.check_process()?;
        if self.id.owns_this_thread() || self.is_in_task() || self.drops.is_discarding() {
            Err(Error::Deadlock)
        } else {
            Ok(())
        }
    }

    /// Gives a task that will not run to the drop handler, and counts it.
    pub fn drop_task(&self, task: impl Runnable, reason: DropReason) {
        self.hand_over(task, reason);
        self.count_drop(reason);
    }

    /// The first half of [`drop_task`](Self::drop_task).
    pub fn hand_over(&self, task: impl Runnable, reason: DropReason) {
        if self.has_drop_handler {
            self.drops.hand_over(Task::new(task), reason);
        } else {
            self.drops.as_handler(|| drop(task));
        }
    }

    /// The second half. It comes after the handler, so a wait for the pool waits for that too.
    pub fn count_drop(&self, reason: DropReason) {
        self.drops.count(reason);
        self.check_idle();
    }

    /// How many tasks were ever accepted. Read it after any count of their fates.
    pub(crate) fn accepted(&self) -> u64 {
        self.lanes.all().map(|lane| lane.accepted()).sum::<u64>()
            + self.direct.count()
            + self.ledger.withdrawn()
    }

    /// Whether, at some moment during the call, nothing was queued or running. The counts only
    /// rise, so if the fates read first equal the acceptances read after, they were equal between.
    pub(crate) fn is_idle(&self) -> bool {
        let settled = self.ledger.completed() + self.drops.counts().iter().sum::<u64>();
        settled == self.accepted()
    }

    /// Acts on the pool being idle, if it is and that matters. Whoever raises a count of fates calls
    /// this before it sleeps or leaves. Of two that do so at once, the fence lets one see both counts.
    pub fn check_idle(&self) {
        // This fences even if nobody is watching, which also pairs with a shutdown's own call.
        self.idle_watchers.notify_all_if(|| self.is_idle());
        if self.crew.phase().is_ending() && self.is_idle() && self.schedules.are_released() {
            self.dismiss_workers();
        }
    }
}

impl Discard<Entry> for Registry {
    fn discard(&self, entry: Entry, reason: DropReason) {
        entry.discard(self, reason);
    }

    fn is_discarding(&self) -> bool {
        self.drops.is_discarding()
    }
}

/// Where a submit's drops go. Only the normal lane has places held by jobs outside it.
pub(crate) struct LaneSink<'a>(pub(crate) &'a Registry, pub(crate) &'a Lane);

impl Discard<Entry> for LaneSink<'_> {
    fn discard(&self, entry: Entry, reason: DropReason) {
        self.0.discard(entry, reason);
    }

    fn is_discarding(&self) -> bool {
        self.0.is_discarding()
    }

    fn surrender_held(&self) -> Option<Entry> {
        let Self(pool, lane) = *self;
        let surrender = || pool.held.surrender().or_else(|| pool.surrender_returned());
        std::ptr::eq(lane, &pool.lanes.normal).then(surrender)?
    }
}

impl fmt::Debug for Registry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Registry")
            .field("phase", &self.crew.phase())
            .finish_non_exhaustive()
    }
}
