//! A cohort's limit: holding tickets, and giving them up to run, to be evicted or to expire.

use std::sync::Arc;
use std::time::Instant;

use weir_queue::DropReason;
use weir_queue::raw::Claim;
use weir_queue::raw::sync::MutexGuard;

use super::{Cohort, State, Waiting};
use crate::crew::Phase;
use crate::current;
use crate::entry::{Entry, Job};
use crate::group::Packed;
use crate::ledger::Runner;
use crate::registry::Registry;

/// A held ticket.
pub(super) struct Hold {
    /// In the pool's list.
    key: u64,
    has_place: bool,
}

/// A held job that has been taken from its cohort, to be discarded.
struct Surrendered(Arc<Cohort>, Box<Packed>);

impl Job for Surrendered {
    fn run(self, runner: &Runner<'_>) {
        self.discard(runner.pool(), DropReason::Cancelled);
    }

    fn discard(self, _: &Registry, reason: DropReason) {
        self.0.discard(*self.1, reason);
    }
}

/// Has a worker start a held job. That stays held meanwhile, where a policy can find it.
struct Relay(Arc<Cohort>);

impl Job for Relay {
    fn run(self, runner: &Runner<'_>) {
        let cohort = &self.0;
        let mut state = cohort.lock();
        let next = cohort.next_held(&mut state);
        cohort.work(state, next, runner, || cohort.may_go_on());
    }

    /// Only an immediate shutdown does this, and it drops the held jobs itself.
    fn discard(self, _: &Registry, _: DropReason) {}
}

impl Cohort {
    pub(super) fn is_below_limit(&self, state: &State) -> bool {
        self.rules.limit.is_none_or(|limit| state.running < limit)
    }

    pub(super) fn hold(self: &Arc<Self>, mut state: MutexGuard<'_, State>, has_place: bool) {
        let key = self.pool.held.insert(Arc::clone(self), has_place);
        state.held.push_back(Hold { key, has_place });
        drop(state);
        // An immediate shutdown sets the phase and then locks the pool's list, so if it did not
        // find this job there, the phase is seen here.
        if self.pool.crew.phase() == Phase::Stopping {
            self.discard_backlog();
        }
    }

    /// Takes the oldest held ticket, and returns whether it has a place.
    fn unhold(&self, state: &mut State) -> Option<bool> {
        let hold = state.held.pop_front()?;
        self.pool.held.remove(hold.key);
        Some(hold.has_place)
    }

    /// Takes the oldest job, and uses up a held ticket if there is one.
    pub(super) fn pop(&self, state: &mut State) -> Option<Waiting> {
        state.freed += usize::from(self.unhold(state) == Some(true));
        state.backlog.pop()
    }

    #[inline]
    pub(super) fn next_held(&self, state: &mut State) -> Option<Waiting> {
        (!state.held.is_empty() && self.is_below_limit(state)).then(|| self.pop(state))?
    }

    /// A worker that has been paused or is surplus must not go on to further jobs.
    pub(super) fn may_go_on(&self) -> bool {
        current::worker_index().is_some_and(|index| self.pool.crew.allows(index))
    }

    /// Unlocks, and leaves the next held job, if any, to whichever worker may run it.
    #[cold]
    pub(super) fn relay(self: &Arc<Self>, state: MutexGuard<'_, State>) {
        let is_needed = !state.held.is_empty();
        self.unlock(state);
        if !is_needed {
            return;
        }
        let relay = Entry::new(Relay(Arc::clone(self)));
        // Not through a lane, which would count it as accepted.
        let mut orders = self.pool.crew.orders();
        if orders.phase != Phase::Over {
            orders.returned.push_back((0, Claim::new(relay)));
            self.pool.announce(orders);
        }
    }

    /// When the first held job will outstay `max_wait`.
    pub(in crate::group) fn next_expiry(&self) -> Option<Instant> {
        Some(first_to_expire(&self.lock())?.1)
    }

    /// Drops a held job that has outstayed `max_wait`, if there is one, and releases a place.
    pub(in crate::group) fn expire_one(&self) {
        let mut state = self.lock();
        let expired = first_to_expire(&state).filter(|&(_, end)| Instant::now() > end);
        let hold = state.held.iter().position(|hold| hold.has_place);
        let Some(((number, _), hold)) = expired.zip(hold) else {
            return;
        };
        let (lost, hold) = (state.backlog.take(number), state.held.remove(hold));
        if let Some(hold) = hold {
            self.pool.held.remove(hold.key);
        }
        state.freed += 1;
        self.unlock(state);
        if let Some(lost) = lost {
            self.discard(lost.job, DropReason::Expired);
        }
    }

    /// See [`Held::surrender`](crate::group::Held::surrender).
    pub(in crate::group) fn surrender(self: Arc<Self>) -> Option<Entry> {
        let mut state = self.lock();
        let oldest = (!state.held.is_empty()).then(|| self.pop(&mut state))??;
        self.unlock(state);
        Some(Entry::new(Surrendered(self, Box::new(oldest.job))))
    }
}

/// The number and the end of the oldest job that has one.
fn first_to_expire(state: &State) -> Option<(u64, Instant)> {
    let mut jobs = state.backlog.iter();
    jobs.find_map(|(number, waiting)| Some((number, waiting.expires?)))
}
