//! How a job gets into a pool: which lane it takes, and what happens if that is full or closed.

use std::cell::Cell;
use std::time::Instant;

use weir_queue::raw::{Discard, Goal, Terms, Timeout};
use weir_queue::{DropReason, Overflow, Refusal};

use crate::crew::Phase;
use crate::current;
use crate::entry::{Entry, Job};
use crate::lanes::Lane;
use crate::ledger::Runner;
use crate::registry::{LaneSink, Registry};
use crate::sizing::RETRY;

/// Where an entry goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Route {
    /// To the lane that it was submitted to, on the terms given.
    Lane,
    /// To the inner or the late lane, where it holds no place and does not expire.
    Exempt,
    /// To no lane: its submitter runs it.
    Caller,
}

/// Follows a submit, for entries that depend on their route.
pub(crate) trait Escort {
    /// The entries not yet made will go this way.
    fn divert(&self, _route: Route) {}

    /// Makes sure that `CallerRuns` can start a job now. If it cannot, it does as `Block` would.
    fn reserve_turn(&self) -> bool {
        true
    }
}

impl Escort for () {}

impl Escort for Cell<Route> {
    fn divert(&self, route: Route) {
        self.set(route);
    }
}

/// The goal of a submitter that can neither queue its job nor run it.
struct Room<'a>(&'a Lane);

impl Goal for Room<'_> {
    type Output = ();

    fn attempt(&mut self) -> Option<()> {
        (self.0.can_put(0) || self.0.has_expired_item()).then_some(())
    }

    fn surplus(&self) -> usize {
        self.0.sender_surplus()
    }

    fn before_sleep(&self) -> Option<Instant> {
        self.0.retry_put_at()
    }
}

impl Registry {
    /// Submits `job(value)` to one of the outer lanes. The job is made only once it is accepted.
    #[inline(always)]
    pub(crate) fn submit<V, J: Job>(
        &self,
        lane: &Lane,
        value: V,
        job: impl Fn(V) -> J + Copy,
        timeout: Timeout,
    ) -> Result<(), (Refusal, V)> {
        let plain = match self.process.is_current() {
            true => lane.put_plain(value, move |value| self.pack(job(value))),
            false => Err(value),
        };
        plain.or_else(|value| self.submit_slowly(lane, value, job, timeout))
    }

    /// Tasks that submit tasks soon fill a pool for good, so spilling has a short path too.
    #[inline(never)]
    fn submit_slowly<V, J: Job>(
        &self,
        lane: &Lane,
        value: V,
        job: impl Fn(V) -> J + Copy,
        timeout: Timeout,
    ) -> Result<(), (Refusal, V)> {
        let spilled = match self.spills_at_once(lane, timeout) {
            true => (self.lanes.inner).put_plain(value, move |value| self.pack(job(value))),
            false => Err(value),
        };
        spilled.or_else(|value| self.submit_on(lane, value, job, Terms::default(), timeout, &()))
    }

    /// Whether this thread's entries go to the inner lane when theirs is full. A worker that waited
    /// for room might be the one that has to make it.
    #[inline]
    fn spills(&self) -> bool {
        self.overflow() == Overflow::Block && self.is_worker()
    }

    #[inline]
    fn spills_at_once(&self, lane: &Lane, timeout: Timeout) -> bool {
        self.spills()
            && timeout != Timeout::NoWait
            && self.process.is_current()
            && !self.is_discarding()
            && lane.is_stuck()
    }

    /// Like [`submit`](Self::submit), without the short path.
    #[inline(never)]
    pub(crate) fn submit_on<V, J: Job>(
        &self,
        lane: &Lane,
        value: V,
        job: impl Fn(V) -> J,
        terms: Terms,
        timeout: Timeout,
        escort: &dyn Escort,
    ) -> Result<(), (Refusal, V)> {
        let mut value = Some(value).into_iter();
        // One copy of `admit` serves every type of job.
        let entries: &mut dyn ExactSizeIterator<Item = Entry> =
            &mut value.by_ref().map(|value| self.pack(job(value)));
        let outcome = self.admit_escorted(lane, entries, terms, timeout, escort);
        outcome.map_err(|refusal| {
            self.ledger.reject();
            (
                refusal,
                value.next().expect("a refused value is not converted"),
            )
        })
    }

    /// Accepts `entries` in order, or says why the next was refused. Counts no refusal.
    pub(crate) fn admit<I: ExactSizeIterator<Item = Entry> + ?Sized>(
        &self,
        lane: &Lane,
        entries: &mut I,
        terms: Terms,
        timeout: Timeout,
    ) -> Result<(), Refusal> {
        self.admit_escorted(lane, entries, terms, timeout, &())
    }

    /// Like [`admit`](Self::admit), and tells `escort` which way the entries go.
    pub(crate) fn admit_escorted<I: ExactSizeIterator<Item = Entry> + ?Sized>(
        &self,
        lane: &Lane,
        entries: &mut I,
        terms: Terms,
        mut timeout: Timeout,
        escort: &dyn Escort,
    ) -> Result<(), Refusal> {
        if !self.process.is_current() {
            return Err(Refusal::Closed);
        }
        let spills = self.spills();
        loop {
            let outcome = self.put(
                lane,
                entries,
                terms,
                if spills { Timeout::NoWait } else { timeout },
            );
            match outcome {
                Err(Refusal::Closed) => break,
                Err(Refusal::Full) if timeout == Timeout::NoWait || self.is_discarding() => {
                    return outcome;
                }
                Err(Refusal::Full) if spills || self.overflow() == Overflow::CallerRuns => {}
                _ => return outcome,
            }
            if !spills && escort.reserve_turn() {
                if !self.direct.admit() {
                    break;
                }
                escort.divert(Route::Caller);
                entries
                    .next()
                    .into_iter()
                    .for_each(|entry| self.run_on_caller(entry));
                escort.divert(Route::Lane);
            } else if self.is_in_task() {
                escort.divert(Route::Exempt);
                return self.admit_inner(entries);
            } else {
                timeout = timeout.started();
                let look = self.next_tending(lane, timeout.deadline());
                let room = lane
                    .senders()
                    .wait(&mut Room(lane), look.or(timeout.deadline()));
                if room.is_none() && look.is_none() {
                    return Err(Refusal::Timeout);
                }
            }
        }
        escort.divert(Route::Exempt);
        self.admit_late(entries)
    }

    /// [`Lane::put`], which also [tends](Self::tend) the lane whenever it is full.
    fn put<I: ExactSizeIterator<Item = Entry> + ?Sized>(
        &self,
        lane: &Lane,
        entries: &mut I,
        terms: Terms,
        timeout: Timeout,
    ) -> Result<(), Refusal> {
        let mut put = |timeout| lane.put(entries, terms, timeout, &LaneSink(self, lane));
        if (lane.max_wait().is_none() && self.crew.is_permanent(0)) || self.is_discarding() {
            return put(timeout);
        }
        let timeout = timeout.started();
        loop {
            if !lane.can_put(0) {
                self.tend(lane);
            }
            if self.overflow() != Overflow::Block || timeout == Timeout::NoWait {
                return put(timeout);
            }
            match put(Timeout::NoWait) {
                Err(Refusal::Full) => {}
                outcome => return outcome,
            }
            let Some(look) = self.next_tending(lane, timeout.deadline()) else {
                return put(timeout);
            };
            match put(Timeout::At(look)) {
                Err(Refusal::Timeout) => {}
                outcome => return outcome,
            }
        }
    }

    /// Does for a full lane what nobody but a submitter will: drops the held jobs that have
    /// outstayed `max_wait`, and tries again to start a worker if not even the timer could start.
    fn tend(&self, lane: &Lane) {
        if self.has_expiring_places(lane) {
            self.held.expire();
        }
        if !self.crew.is_permanent(0) && self.crew.orders().stalled {
            self.offer_growth();
        }
    }

    fn has_expiring_places(&self, lane: &Lane) -> bool {
        lane.max_wait().is_some() && std::ptr::eq(lane, &self.lanes.normal)
    }

    /// When a submitter that waits for room must start over, if that is before its `deadline`.
    pub(crate) fn next_tending(&self, lane: &Lane, deadline: Option<Instant>) -> Option<Instant> {
        // What is in the lane now may be held by the time it expires.
        let in_lane = lane.max_wait().and_then(|_| lane.retry_put_at());
        let held = self
            .has_expiring_places(lane)
            .then(|| self.held.next_expiry());
        // Not only if it is stalled: another thread may be about to find that out.
        let has_no_worker = !self.crew.is_permanent(0) && self.crew.orders().seated == 0;
        let growth = has_no_worker.then(|| Instant::now() + RETRY);
        let first = [in_lane, held.flatten(), growth]
            .into_iter()
            .flatten()
            .min();
        first.filter(|&first| deadline.is_none_or(|deadline| first < deadline))
    }

    /// Accepts Weir's own work, which no policy touches. During a drain only tasks may add it.
    pub(crate) fn admit_inner<I: ExactSizeIterator<Item = Entry> + ?Sized>(
        &self,
        entries: &mut I,
    ) -> Result<(), Refusal> {
        if !self.process.is_current() {
            return Err(Refusal::Closed);
        }
        self.lanes
            .inner
            .offer(entries, Terms::default(), self)
            .or_else(|_| self.admit_late(entries))
    }

    /// A running task keeps the pool from being idle, so the workers are still there for what it adds.
    fn admit_late<I: ExactSizeIterator<Item = Entry> + ?Sized>(
        &self,
        entries: &mut I,
    ) -> Result<(), Refusal> {
        if !self.is_in_task() || self.setup.in_hook.is_entered() {
            return Err(Refusal::Closed);
        }
        self.lanes.late.offer(entries, Terms::default(), self)
    }

    fn run_on_caller(&self, entry: Entry) {
        self.on_caller
            .enter(|| current::as_guest(self, || entry.run(&Runner::guest(self))));
        self.check_idle();
    }
}

/// What a piece of Weir's own work is told when it is called.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Turn {
    /// Go ahead, on a worker.
    Run,
    /// The pool is shutting down. This may be on any thread, even inside the call that queued it.
    Stopped,
}

struct Internal<F>(F);

impl<F: FnOnce(Turn) + Send + 'static> Job for Internal<F> {
    fn run(self, runner: &Runner<'_>) {
        let running = runner.pool().crew.phase() == Phase::Running;
        runner.execute(|| self.0(if running { Turn::Run } else { Turn::Stopped }));
    }

    fn discard(self, pool: &Registry, reason: DropReason) {
        pool.drops.as_handler(|| self.0(Turn::Stopped));
        pool.count_drop(reason);
    }
}

impl Registry {
    /// Queues work that ends with a shutdown, such as a stream's turn. It is called exactly once.
    pub(crate) fn spawn_internal(&self, work: impl FnOnce(Turn) + Send + 'static) {
        let queued = match self.process.is_current() {
            true => self
                .lanes
                .inner
                .put_if_room(work, |work| self.pack(Internal(work))),
            false => Err(work),
        };
        // The inner lane has no limit, so it is closed.
        queued.unwrap_or_else(|work| work(Turn::Stopped));
    }
}
