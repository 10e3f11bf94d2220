//! A task that runs again and again.
//!
//! Each run is a delayed job that holds the closure. The next is made only when a run has ended, so
//! the task cannot overlap itself.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use weir_queue::DropReason;
use weir_queue::raw::latest_on_grid;

use crate::handle::Latch;
use crate::job::{
    Captured, Dropped, Job, Locator, Outcome, Owner, Receipt, Signal, TaskError, Work,
};
use crate::options::later;
use crate::sched::Delay;
use crate::workers::Core;
use crate::{Error, Handle, SubmitError, TaskOptions, admission};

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

/// One run of the closure, which gives itself back even if that panics.
struct Run<F> {
    task: F,
    /// What `repeat` captured, which every run carries.
    captured: Option<Captured>,
}

type Ran<F> = (Run<F>, thread::Result<()>);

impl<F: FnMut() + Send> Work for Run<F> {
    type Output = Ran<F>;

    fn call(mut self) -> Ran<F> {
        let mut run = || catch_unwind(AssertUnwindSafe(&mut self.task));
        let result = match &self.captured {
            Some(captured) => captured.around(run),
            None => run(),
        };
        (self, result)
    }

    /// The closure is dropped, which is C's release callback, and does not go to the drop handler.
    fn give_up(self, _: Dropped<'_>) {}
}

/// The owner of a run, which makes the next.
#[derive(Clone)]
struct Schedule {
    latch: Arc<Latch<()>>,
    core: Arc<Core>,
    repeat: Repeat,
    delay: Delay,
}

impl<F: FnMut() + Send + 'static> Owner<Ran<F>> for Schedule {
    fn signal(&self) -> Option<&Signal> {
        Some(&self.latch.signal)
    }

    fn locator(&self) -> Option<&Locator> {
        Some(&self.latch.locator)
    }

    fn reason_to_drop(&self) -> Option<DropReason> {
        match self.latch.signal.is_cancelled() {
            true => Some(DropReason::Cancelled),
            false => self.latch.signal.broken_condition(),
        }
    }

    fn is_failure((_, result): &Ran<F>) -> bool {
        result.is_err()
    }

    fn end(mut self, outcome: Outcome<Ran<F>>, receipt: Receipt<'_>) {
        let (task, result) = match outcome {
            Ok(ran) => ran,
            Err(error) => return self.latch.end(Err(error), receipt),
        };
        let (ledger, signal) = (receipt.ledger, &self.latch.signal);
        if let Err(payload) = result {
            signal.section.enter(|| ledger.report_panic(payload));
        }
        // The handler may have forked, and so may the closure's destructor below.
        if !self.core.is_in_own_process() {
            return std::mem::forget(task);
        }
        self.delay.due = self.repeat.next(self.delay.due, Instant::now());
        // This runs under the scheduler's lock. A cancel either raises the signal before it, or finds
        // the next run after it; and this run is counted before the next can start.
        let mut unused = Some((task, receipt));
        let mut make = || {
            let (task, receipt) = unused.take_if(|_| !signal.is_cancelled())?;
            receipt.count();
            Some(Job::new(ledger, task, self.clone()))
        };
        let _refused = (self.core.sched).delay(self.delay, &mut make);
        if let Some((task, receipt)) = unused {
            (signal.section).enter(|| ledger.drops.as_handler(|| drop(task)));
            let outcome = Err(TaskError::Dropped(DropReason::Cancelled));
            if self.core.is_in_own_process() {
                self.latch.end(outcome, receipt);
            }
        }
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
    /// The pool is shutting down, or the timer thread [could not be started](crate::Refusal::NoThread).
    pub fn repeat<F>(&self, repeat: Repeat, task: F) -> Result<Handle<()>, SubmitError<F>>
    where
        F: FnMut() + Send + 'static,
    {
        let (core, latch) = (self.core, Latch::new(self));
        let delay = Delay {
            due: later(Instant::now(), self.delay),
            key: self.key,
            is_periodic: true,
        };
        let make = |task, captured: Option<&Captured>| {
            let schedule = Schedule {
                latch: Arc::clone(&latch),
                core: Arc::clone(core),
                repeat,
                delay,
            };
            let captured = captured.cloned();
            Job::new(&core.ledger, Run { task, captured }, schedule)
        };
        admission::admit_later(core, self.target(), delay, self.check_key(task)?, make)?;
        Ok(Handle::new(latch, core, Some(repeat.period)))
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
