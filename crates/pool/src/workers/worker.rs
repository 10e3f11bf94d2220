//! A worker's life: start, take jobs one at a time, steal or sleep when there are none, leave.
//!
//! A worker never takes a job ahead. That would be faster, but would leave it waiting behind a long
//! one while another worker is idle.
//!
//! A job or a hook may fork and then return in the child, where this is the only thread. It then ends
//! without touching the pool again, since the other jobs are the parent's.

use std::cell::Cell;
use std::ops::ControlFlow::{self, Break, Continue};
use std::sync::Arc;
use std::time::{Duration, Instant};

use weir_queue::raw::backoff::{LongSpin, nap};
use weir_queue::raw::{Goal, Timeout};

use super::Core;
use super::timing::Stopwatch;
use crate::job::current::{self, Identity};
use crate::job::{Phase, Runner};
use crate::offers::{Claim, Stolen};
use crate::sched::{Lane, Next, Picker};

/// The body of a worker's thread. `is_awaited` says that a resize waits for its start hook.
pub(super) fn main(core: &Core, index: usize, is_awaited: bool) {
    let identity = Identity::new(index);
    current::as_worker(&core.ledger, &identity, || {
        let started = core.setup.start(&identity);
        if !core.is_in_own_process() || !core.report_start(index, is_awaited, started) {
            return;
        }
        let counts = core.ledger.counts_of(index);
        let mut worker = Worker {
            core,
            index,
            runner: Runner::worker(&core.ledger, &counts),
            picker: Picker::default(),
            stopwatch: Stopwatch::new(&counts),
            deque: None,
            finished: None,
            is_quiet: Cell::new(true),
        };
        worker.work();
        if core.is_in_own_process() {
            // Its last job may have been the pool's last, or a job may have come as it left.
            core.check_idle();
            core.allow_growth();
            core.setup.stop(&identity);
        }
    });
    if !core.is_in_own_process() {
        return std::mem::forget(identity);
    }
    // Still as a worker, so that what the context's destructor submits does not wait for room.
    let bare = Identity::new(index);
    current::as_worker(&core.ledger, &bare, || core.setup.dispose(identity));
    if core.is_in_own_process() {
        core.workers.orders().seats[index].alive -= 1;
        core.watchers.notify_all_if(|| core.is_gone());
    }
}

struct Worker<'a> {
    core: &'a Core,
    index: usize,
    runner: Runner<'a>,
    picker: Picker,
    stopwatch: Stopwatch<'a>,
    /// For the forks inside the offers that it steals.
    deque: Option<Claim<'a>>,
    /// An offer whose work this worker has done. Dropping it lets the owner go on, which is put off
    /// until this worker is searching again. Otherwise the owner's next offer would wake another
    /// worker.
    finished: Option<Stolen<'a>>,
    /// It has run no job since it last [went quiet](Self::go_quiet).
    is_quiet: Cell<bool>,
}

/// What a worker does next. Jobs come first, since an offer's owner can do without it.
enum Found<'a> {
    Job(Next),
    Offer(Stolen<'a>),
}

impl<'a> Worker<'a> {
    /// Returns once the worker has given up its seat, or finds itself in a forked child.
    fn work(&mut self) {
        let first = self.first_work();
        self.core.workers.orders().starting -= 1;
        self.core.allow_growth();
        first.into_iter().for_each(|found| self.start(found));
        loop {
            if self.stopwatch.is_busy() {
                self.run_from_rings();
            }
            if !self.core.is_in_own_process() || self.step().is_break() {
                return;
            }
        }
    }

    /// Finds the job or offer that this worker may have been started for, and waits if a job is
    /// still being written. The worker counts as starting until then. Otherwise one task whose
    /// submitter was preempted would start a worker for every seat.
    fn first_work(&mut self) -> Option<Found<'a>> {
        while self.core.workers.allows(self.index) {
            let found = self.find();
            if found.is_some() || !self.core.sched.has_any_work() {
                return found;
            }
            nap();
        }
        None
    }

    #[inline(never)]
    fn run_from_rings(&mut self) {
        let (core, index, runner) = (self.core, self.index, &self.runner);
        let (process, stopwatch) = (core.ledger.process, &self.stopwatch);
        core.sched.pop_quickly(
            &mut self.picker,
            stopwatch.meter.until_sample(runner.started()),
            #[inline(always)]
            || core.workers.allows(index) && process.is_current(),
            #[inline(always)]
            |job| job.run(runner),
            |next| core.run_and_finish(next, runner, Some(stopwatch)),
        );
    }

    #[inline]
    fn set_busy(&self, is_busy: bool) {
        if self.stopwatch.is_busy() != is_busy {
            let now = self.core.sched.now();
            self.is_quiet.set(false);
            self.stopwatch.lap(now, is_busy);
            self.core.sched.note_busy(now, is_busy);
        }
    }

    /// Does what must be done before this worker takes no job for a while: it tells whoever waits
    /// for the pool, and has the next jobs timed. Returns when it must look for a job again
    /// although nobody has woken it.
    fn go_quiet(&self) -> Option<Instant> {
        self.is_quiet.set(true);
        self.stopwatch.meter.pause();
        self.core.check_idle();
        self.core.sched.before_sleep()
    }

    /// Goes quiet unless it has already. This is for a worker that will steal or spin, and so needs
    /// no time at which to look again.
    fn go_quiet_once(&self) {
        if !self.is_quiet.get() {
            self.go_quiet();
        }
    }

    fn pop(&mut self) -> Option<Next> {
        let may_start = || self.core.workers.allows(self.index);
        self.core.sched.pop(&mut self.picker, &may_start)
    }

    fn find(&mut self) -> Option<Found<'a>> {
        let (core, index) = (self.core, self.index);
        let steal = || (core.offers.steal(|| core.workers.allows(index))).map(Found::Offer);
        self.pop().map(Found::Job).or_else(steal)
    }

    /// Runs one job or offer from anywhere, sleeping until there is one, or follows one order.
    fn step(&mut self) -> ControlFlow<()> {
        let core = self.core;
        let (version, has_stolen) = (core.workers.version(), self.finished.is_some());
        if !has_stolen {
            if let Some(next) = self.pop() {
                self.run(next);
                return Continue(());
            }
            self.set_busy(false);
            if !core.workers.allows(self.index) {
                return self.follow_orders();
            }
        }
        let timeout = match core.workers.is_permanent(self.index) {
            true => Timeout::Forever,
            false => Timeout::After(core.setup.idle_timeout),
        };
        let mut goal = Idle {
            streak: std::mem::take(&mut self.picker.streak),
            worker: self,
            version,
            has_stolen,
        };
        match core.sched.idle.wait(&mut goal, timeout.deadline()) {
            Some(found) => found.into_iter().for_each(|found| self.start(found)),
            None if core.retire(self.index) => return Break(()),
            None => {}
        }
        Continue(())
    }

    #[inline]
    fn start(&mut self, found: Found<'a>) {
        match found {
            Found::Job(next) => self.run(next),
            Found::Offer(stolen) => self.run_stolen(stolen),
        }
    }

    /// Runs a stolen offer. Its time is in no statistic. Only `target_wait` is told, so that it
    /// does not take this worker for idle.
    #[inline(never)]
    fn run_stolen(&mut self, mut stolen: Stolen<'a>) {
        let (core, index) = (self.core, self.index);
        let note_busy = |is_busy| {
            if core.sched.is_steered() && core.is_in_own_process() {
                core.sched.note_busy(core.sched.now(), is_busy);
            }
        };
        let must_leave = || {
            core.sched.has_any_work() || !core.workers.allows(index) || !core.is_in_own_process()
        };
        self.go_quiet_once();
        let deque = self.deque.get_or_insert_with(|| core.offers.claim());
        note_busy(true);
        stolen.run(deque, &must_leave);
        note_busy(false);
        self.finished = Some(stolen);
    }

    /// Runs a job. If its end must be reported under the scheduler's lock, the worker takes the
    /// next job under the same hold of that lock and runs that too, and so on.
    #[inline]
    fn run(&mut self, next: Next) {
        let (core, lane) = (self.core, next.lane);
        self.set_busy(true);
        let start = core.sched.is_sharing_time(lane).then(Instant::now);
        let mut ended = core.run(next, &self.runner, Some(&self.stopwatch));
        if let Some(start) = start {
            self.picker.charge(lane, start.elapsed());
        }
        let may_start = || core.workers.allows(self.index);
        while core.is_in_own_process() {
            if let Some(job) = self.runner.successor.take() {
                ended = core.run(
                    Next::new(Lane::Normal, job),
                    &self.runner,
                    Some(&self.stopwatch),
                );
                continue;
            }
            let has_freed_job = self.runner.has_freed_job.take();
            if ended.is_none() && !has_freed_job {
                return;
            }
            let Some(next) = core.sched.finish_and_pop(ended, has_freed_job, may_start) else {
                return;
            };
            self.picker.streak += u64::from(!has_freed_job);
            ended = core.run(next, &self.runner, Some(&self.stopwatch));
        }
    }

    /// For a worker that is not allowed to start jobs: leaves, or waits until it may be.
    #[cold]
    fn follow_orders(&self) -> ControlFlow<()> {
        let (core, workers) = (self.core, &self.core.workers);
        let mut orders = workers.orders();
        let (phase, version) = (core.ledger.phase(), workers.version());
        if phase == Phase::Over || self.index >= orders.size.max {
            orders.vacate(self.index);
            return Break(());
        }
        if workers.allows(self.index) {
            return Continue(());
        }
        drop(orders);
        if phase == Phase::Stopping {
            core.cancel_queued();
            if !core.is_in_own_process() {
                return Break(());
            }
            if core.sched.has_any_work() {
                // A submitter was preempted while writing a job, which is still to be dropped.
                nap();
                return Continue(());
            }
        }
        core.check_idle();
        (workers.changes).wait_until(None, || workers.version() != version);
        Continue(())
    }
}

/// An idle worker's goal: work, or `None` once the orders are no longer those of this version.
struct Idle<'w, 'a> {
    worker: &'w mut Worker<'a>,
    version: usize,
    /// How many listed jobs it has just taken.
    streak: u64,
    /// It has just worked on a fork, and those mostly come in runs.
    has_stolen: bool,
}

impl<'a> Goal for Idle<'_, 'a> {
    type Output = Option<Found<'a>>;

    #[inline]
    fn attempt(&mut self) -> Option<Self::Output> {
        self.worker.finished = None;
        let workers = &self.worker.core.workers;
        if workers.version() != self.version || !workers.allows(self.worker.index) {
            return Some(None);
        }
        self.worker.find().map(Some)
    }

    fn long_spin(&self) -> Option<Arc<LongSpin>> {
        (self.worker.core.setup.spin.clone()).inspect(|_| self.worker.go_quiet_once())
    }

    fn surplus(&self) -> usize {
        self.worker.core.has_work_for_idle().into()
    }

    fn traffic(&self) -> u64 {
        self.worker.core.sched.traffic()
    }

    fn is_peer_coming(&self) -> bool {
        self.has_stolen || (self.worker.core.sched.ring(Lane::Normal).senders()).has_woken()
    }

    fn hold_off(&self) -> Duration {
        match self.has_stolen {
            true => Duration::ZERO,
            false => (self.worker.core.sched.ring(Lane::Normal)).hold_off(self.streak),
        }
    }

    fn before_sleep(&self) -> Option<Instant> {
        self.worker.go_quiet()
    }
}
