//! A task that runs again and again.
//!
//! Its next firing is scheduled only when a run ends, so it cannot overlap itself. Between runs its
//! closure rests under a lock, which is taken before the pool's schedules are. Whoever takes the
//! closure from there runs it and puts it back, or ends the schedule.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::time::{Duration, Instant};

use weir_queue::raw::latest_on_grid;
use weir_queue::raw::sync::{AtomicBool, Mutex, lock};
use weir_queue::{DropReason, Refusal};

use super::{Key, Pending, later};
use crate::cancel::Tie;
use crate::crew::Phase;
use crate::entry::{Entry, Job};
use crate::handle::{Control, Latch, obey};
use crate::ledger::Runner;
use crate::registry::Registry;
use crate::{Error, Handle, SubmitError, TaskError, TaskOptions, current};

/// How often a task [repeats](TaskOptions::repeat).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Repeat {
    period: Duration,
    on_grid: bool,
}

impl Repeat {
    /// Runs are due a whole number of periods after the first was. Those that fall due before the
    /// last has ended are skipped, so there is neither drift nor a burst to catch up.
    ///
    /// # Errors
    ///
    /// The period is zero.
    pub fn fixed_rate(period: Duration) -> Result<Self, Error> {
        Self::new(period, true)
    }

    /// Each run is due `period` after the last ended.
    ///
    /// # Errors
    ///
    /// The period is zero.
    pub fn fixed_delay(period: Duration) -> Result<Self, Error> {
        Self::new(period, false)
    }

    fn new(period: Duration, on_grid: bool) -> Result<Self, Error> {
        if period.is_zero() {
            return Err(Error::Invalid("period must be more than zero"));
        }
        Ok(Self { period, on_grid })
    }

    /// When to run next, after a run that was due at `due` and ended at `now`.
    fn next(self, due: Instant, now: Instant) -> Instant {
        let from = match self.on_grid {
            true => latest_on_grid(due, self.period, now).0,
            false => now,
        };
        later(from, self.period)
    }
}

/// A [`Schedule`] of any closure.
pub(super) trait Periodic: Control<Output = ()> {
    /// Runs the firing with this serial number, unless it has been dealt with.
    fn run(self: Arc<Self>, runner: &Runner<'_>, serial: u64);
}

struct Schedule<F> {
    /// The closure and its next firing, unless it is running or has ended. That firing counts as
    /// accepted if the pool's schedules no longer have it.
    resting: Mutex<Option<(F, Key)>>,
    /// Release pairs with Acquire, so a task that sees it set also sees what led to that.
    stop: AtomicBool,
    repeat: Repeat,
    deadline: Option<Instant>,
    tie: Option<Tie>,
    latch: Latch<()>,
}

impl<F: FnMut() + Send + 'static> Schedule<F> {
    fn is_cancelled(&self) -> bool {
        self.stop.load(Acquire) || self.tie.as_ref().is_some_and(Tie::is_cancelled)
    }

    fn add(self: &Arc<Self>, pool: &Registry, key: Key) -> Result<(), Refusal> {
        let pending = |()| Pending::Periodic(Arc::<Self>::clone(self));
        let added = pool.schedules.add(pool, key, (), pending);
        added.map_err(|(refusal, ())| refusal)
    }

    /// Drops the closure, which is C's release callback, and then opens the latch.
    fn end(&self, pool: &Registry, task: F, reason: DropReason, count: impl FnOnce()) {
        if let Some(tie) = &self.tie {
            tie.release();
        }
        let release = || pool.drops.as_handler(|| drop(task));
        self.latch.place.enter(release);
        let outcome = Err(TaskError::Dropped(reason));
        self.latch.open(pool, outcome, count);
        pool.schedules.release(pool);
    }

    /// Ends the schedule with a firing that was accepted and will not run.
    fn drop_firing(&self, pool: &Registry, task: F, reason: DropReason) {
        self.end(pool, task, reason, || pool.drops.count(reason));
    }
}

impl<F: FnMut() + Send + 'static> Periodic for Schedule<F> {
    fn run(self: Arc<Self>, runner: &Runner<'_>, serial: u64) {
        let pool = runner.pool();
        let claimed = lock(&self.resting).take_if(|(_, key)| key.serial == serial);
        let Some((mut task, key)) = claimed else {
            return;
        };
        if self.is_cancelled() || pool.crew.phase() == Phase::Stopping {
            return self.drop_firing(pool, task, DropReason::Cancelled);
        }
        if self.deadline.is_some_and(|end| Instant::now() > end) {
            return self.drop_firing(pool, task, DropReason::Expired);
        }
        runner.begin();
        current::with_signal(pool, &|| self.is_cancelled(), || {
            self.latch.place.enter(|| {
                if let Err(payload) = catch_unwind(AssertUnwindSafe(&mut task)) {
                    runner.fail();
                    pool.report_panic(payload);
                }
            });
        });
        let next = (pool.schedules).key_at(self.repeat.next(key.due, Instant::now()));
        // A `cancel` either sets `stop` before this lock, or finds the closure after it.
        let mut resting = lock(&self.resting);
        if !self.is_cancelled() && self.add(pool, next).is_ok() {
            *resting = Some((task, next));
            runner.finish();
        } else {
            drop(resting);
            self.end(pool, task, DropReason::Cancelled, || runner.finish());
        }
    }
}

impl<F: FnMut() + Send + 'static> Control for Schedule<F> {
    type Output = ();

    fn latch(&self) -> &Latch<()> {
        &self.latch
    }

    fn cancel(&self, pool: &Registry) -> bool {
        let mut resting = lock(&self.resting);
        self.stop.store(true, Release);
        let Some((task, key)) = resting.take() else {
            return false;
        };
        let accepted = !pool.schedules.withdraw(pool, key);
        drop(resting);
        if accepted {
            self.drop_firing(pool, task, DropReason::Cancelled);
        } else {
            self.end(pool, task, DropReason::Cancelled, || ());
        }
        true
    }

    fn help(self: Arc<Self>, pool: &Registry) -> Option<Instant> {
        loop {
            // Under the lock, so that a firing that is off the map was queued and not withdrawn.
            let resting = lock(&self.resting);
            let Some(&(_, key)) = resting.as_ref() else {
                // It has ended, or the worker that runs it now may be gone by its next firing.
                return Some(later(Instant::now(), self.repeat.period));
            };
            if let Err(next_look) = pool.schedules.await_turn(key) {
                return next_look;
            }
            drop(resting);
            Arc::clone(&self).run(&Runner::guest(pool), key.serial);
            pool.check_idle();
        }
    }
}

/// The entry for a firing that has fallen due.
pub(super) fn firing(task: Arc<dyn Periodic>, key: Key) -> Entry {
    Entry::new(Firing(task, key.serial))
}

struct Firing(Arc<dyn Periodic>, u64);

impl Job for Firing {
    fn run(self, runner: &Runner<'_>) {
        self.0.run(runner, self.1);
    }

    /// Only a shutdown drops what is in the inner lane.
    fn discard(self, pool: &Registry, _: DropReason) {
        self.0.cancel(pool);
    }
}

impl TaskOptions<'_> {
    /// Runs `task` after the [`delay`](Self::delay), or at once, and then again and again, never
    /// two runs at a time. Each run is accepted when it falls due, like a delayed task. A panic goes
    /// to the panic handler and costs only that run.
    ///
    /// The schedule ends when its handle or [`token`](Self::token) cancels it, when the pool shuts
    /// down, or when a run's turn comes after the [`deadline`](Self::deadline). After the last run
    /// `task` is dropped, without going to the drop handler, and then the handle finishes with
    /// [`TaskError::Dropped`].
    ///
    /// ```
    /// use std::time::Duration;
    /// use weir_pool::{Pool, Repeat};
    ///
    /// let pool = Pool::bounded(2, 16)?;
    /// let every_second = Repeat::fixed_rate(Duration::from_secs(1))?;
    /// let heartbeat = pool.task().repeat(every_second, || println!("alive"))?;
    /// heartbeat.cancel();
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// The pool is shutting down, or the timer thread [could not be started](Refusal::NoThread).
    pub fn repeat<F>(&self, repeat: Repeat, task: F) -> Result<Handle<()>, SubmitError<F>>
    where
        F: FnMut() + Send + 'static,
    {
        let pool = self.pool;
        let schedule = Arc::new(Schedule {
            resting: Mutex::new(None),
            stop: AtomicBool::new(false),
            repeat,
            deadline: self.deadline,
            tie: self.token.map(Tie::new),
            latch: Latch::new(),
        });
        let key = pool.schedules.key_after(self.delay);
        let mut resting = lock(&schedule.resting);
        pool.schedules.retain();
        if let Err(refusal) = schedule.add(pool, key) {
            drop(resting);
            pool.schedules.release(pool);
            pool.ledger.reject();
            return Err(SubmitError::new((refusal, task)));
        }
        *resting = Some((task, key));
        drop(resting);
        obey(schedule.tie.as_ref(), &schedule, pool);
        Ok(Handle::new(schedule, pool))
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    #[test]
    fn a_fixed_rate_keeps_to_its_grid_and_a_fixed_delay_does_not() {
        let (start, ms) = (Instant::now(), Duration::from_millis);
        let rate = Repeat::fixed_rate(ms(10)).unwrap();
        let delay = Repeat::fixed_delay(ms(10)).unwrap();
        for (ended, on_grid) in [(0, 10), (3, 10), (10, 20), (47, 50)] {
            assert_eq!(rate.next(start, start + ms(ended)), start + ms(on_grid));
            assert_eq!(delay.next(start, start + ms(ended)), start + ms(ended + 10));
        }
    }
}
