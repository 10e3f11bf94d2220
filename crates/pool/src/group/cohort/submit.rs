//! How a job enters its cohort, and its ticket the pool.

use std::cell::Cell;
use std::sync::{Arc, Weak};
use std::time::Instant;

use weir_queue::raw::sync::lock;
use weir_queue::raw::{Discard, Terms, Timeout};
use weir_queue::{DropReason, Refusal};

use super::ticket::{Lease, Ticket};
use super::{Cohort, State, Waiting};
use crate::admit::{Escort, Route};
use crate::entry::Entry;
use crate::group::backlog::Backlog;
use crate::group::{Member, Packed};

/// Enough to make a lease's allocation negligible, and far fewer than a busy lane holds.
const TICKETS_PER_LEASE: u64 = 64;

/// The submitters' side of a cohort.
#[derive(Default)]
pub(super) struct Intake {
    jobs: Backlog<Waiting>,
    next_number: u64,
    /// That of the latest ticket.
    lease: Weak<Lease>,
    /// A waiter that runs jobs may be asleep. It absorbs, and so sets this, before it sleeps.
    is_watched: bool,
}

impl Cohort {
    /// Submits a user's job, under the pool's policy.
    pub(in crate::group) fn submit<M: Member + 'static>(
        self: &Arc<Self>,
        job: M,
        timeout: Timeout,
    ) -> Result<(), (Refusal, M)> {
        let (pool, lane) = (&*self.pool, &self.pool.lanes.normal);
        if pool.process.is_current() && self.is_cancelled() {
            // A drop handler that submits its job again would be called again, for ever.
            if pool.drops.is_discarding() {
                pool.ledger.reject();
                return Err((Refusal::Cancelled, job));
            }
            if pool.direct.admit() {
                self.lock().unsettled += 1;
                self.discard(Packed::new(job), DropReason::Cancelled);
                return Ok(());
            }
        }
        let terms = Terms {
            holds_place: self.rules.limit.is_some(),
            ..Terms::default()
        };
        let entry = |job| Entry::new(self.enrol(Packed::new(job), Route::Lane));
        let plain = match pool.process.is_current() && !terms.holds_place {
            true => lane.put_plain(job, entry),
            false => Err(job),
        };
        plain.or_else(|job| {
            let escort = Submission::new(self);
            let ticket = |job| escort.enrol(Packed::new(job));
            pool.submit_on(lane, job, ticket, terms, timeout, &escort)
        })?;
        // A cancel that came before the job was enrolled has missed it.
        if self.is_cancelled() {
            self.discard_backlog();
        }
        Ok(())
    }

    /// Submits Weir's own work, which no policy touches. If that is refused it is lost.
    pub(crate) fn submit_inner(self: &Arc<Self>, job: Packed) {
        let pool = &*self.pool;
        if !pool.process.is_current() {
            return;
        }
        let entry = |job| Entry::new(self.enrol(job, Route::Exempt));
        let Err(job) = pool.lanes.inner.put_plain(job, entry) else {
            return;
        };
        let mut job = Some(job).into_iter();
        if pool.admit_inner(&mut job.by_ref().map(entry)).is_err() {
            pool.ledger.reject();
            self.lock().record.lost.get_or_insert(DropReason::Cancelled);
        }
    }

    /// Takes in a job that the pool has accepted.
    fn enrol(self: &Arc<Self>, job: Packed, route: Route) -> Ticket {
        let max_wait = self.pool.lanes.normal.max_wait();
        let expires = max_wait
            .filter(|_| route == Route::Lane)
            .and_then(|max_wait| Instant::now().checked_add(max_wait));
        let mut intake = lock(&self.intake);
        let number = intake.next_number;
        intake.next_number += 1;
        intake.jobs.push(number, Waiting { job, expires });
        let shared = (number % TICKETS_PER_LEASE != 0).then(|| intake.lease.upgrade());
        let lease = shared.flatten().unwrap_or_else(|| {
            let lease = Lease::new(self);
            intake.lease = Arc::downgrade(&lease);
            lease
        });
        let is_watched = intake.is_watched;
        drop(intake);
        if is_watched {
            self.wake_waiters();
        }
        Ticket {
            lease,
            number,
            has_place: route == Route::Lane && self.rules.limit.is_some(),
            on_caller: route == Route::Caller,
        }
    }

    /// Moves the intake's jobs into the state, for a waiter that `helps` or for anyone else.
    pub(super) fn absorb(&self, state: &mut State, helps: bool) {
        let mut intake = lock(&self.intake);
        state.travelling += intake.jobs.len();
        state.unsettled += intake.jobs.len();
        state.backlog.append(&mut intake.jobs);
        state.absorbed = intake.next_number;
        intake.is_watched = helps || state.helpers > 0;
    }
}

/// One call of [`Cohort::submit`].
struct Submission<'a> {
    cohort: &'a Arc<Cohort>,
    route: Cell<Route>,
    /// It has a turn under the limit that no ticket has taken over.
    has_turn: Cell<bool>,
}

impl<'a> Submission<'a> {
    fn new(cohort: &'a Arc<Cohort>) -> Self {
        Self {
            cohort,
            route: Cell::new(Route::Lane),
            has_turn: Cell::new(false),
        }
    }

    fn enrol(&self, job: Packed) -> Ticket {
        if self.route.get() == Route::Caller {
            self.has_turn.set(false);
        }
        self.cohort.enrol(job, self.route.get())
    }
}

impl Escort for Submission<'_> {
    fn divert(&self, route: Route) {
        self.route.set(route);
    }

    /// Without the reservation the ticket might be held, and it has no place in the lane.
    fn reserve_turn(&self) -> bool {
        let mut state = self.cohort.lock();
        let is_free = self.cohort.is_below_limit(&state);
        state.running += usize::from(is_free);
        self.has_turn.set(is_free);
        is_free
    }
}

impl Drop for Submission<'_> {
    fn drop(&mut self) {
        if self.has_turn.get() {
            let mut state = self.cohort.lock();
            state.running -= 1;
            self.cohort.relay(state);
        }
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use std::time::Duration;

    use super::{Escort, Submission};
    use crate::{Group, Pool};

    #[test]
    fn two_callers_cannot_both_take_the_last_turn() {
        let pool = Pool::bounded(1, 2).unwrap();
        let group: Group = pool.group().limit(1).build().unwrap();
        let [first, second] = [(); 2].map(|()| Submission::new(&group.cohort));
        assert!(first.reserve_turn());
        assert!(!second.reserve_turn());
        // A job that is held for the turn starts when that is given up.
        group.submit(|| Ok(())).unwrap();
        pool.spawn(|| ()).unwrap().wait().unwrap();
        assert_eq!(pool.stats().queued, 1);
        drop(first);
        group.wait_timeout(Duration::from_secs(60)).unwrap();
    }
}
