//! Timers: receivers that yield the time.

use std::ops::Deref;
use std::time::{Duration, Instant};

use crate::Receiver;
use crate::channel::{Channel, Flavor};
use crate::clock::{Clock, Schedule};
use crate::error::BuildError;

/// A timer that fires once, after `delay`.
///
/// ```
/// use std::time::{Duration, Instant};
///
/// let start = Instant::now();
/// let fired = weir_queue::after(Duration::from_millis(5)).recv()?;
/// assert!(fired - start >= Duration::from_millis(5));
/// # Ok::<(), weir_queue::RecvError>(())
/// ```
pub fn after(delay: Duration) -> Timer {
    Timer::new(Schedule {
        next: Instant::now().checked_add(delay),
        period: None,
    })
}

/// A timer that fires once, at `time`.
pub fn at(time: Instant) -> Timer {
    Timer::new(Schedule {
        next: Some(time),
        period: None,
    })
}

/// A timer that fires every `period`, starting one period from now.
///
/// Ticks keep to that grid. A receiver that comes late gets the latest tick, and those before it
/// are [skipped](Timer::skipped).
///
/// # Errors
///
/// `period` is zero.
pub fn tick(period: Duration) -> Result<Timer, BuildError> {
    check_period(period)?;
    Ok(Timer::new(Schedule {
        next: Instant::now().checked_add(period),
        period: Some(period),
    }))
}

/// A receiver that is never ready, to stand in for one that a [`select!`](crate::select!) is to do without.
///
/// ```
/// use std::time::Duration;
/// use weir_queue::{Receiver, after, never, select};
///
/// let (tx, rx) = weir_queue::bounded(1);
/// tx.send("in time")?;
/// let limit: Option<Duration> = None;
/// let deadline = limit.map_or_else(never, |limit| Receiver::from(after(limit)));
/// let answer = select! { recv(rx) -> item => item?, recv(deadline) -> _ => "too late" };
/// assert_eq!(answer, "in time");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn never<T>() -> Receiver<T> {
    let stopped = Schedule {
        next: None,
        period: None,
    };
    Receiver::new(Channel::clock(stopped, |_| {
        unreachable!("nothing can start it")
    }))
}

fn check_period(period: Duration) -> Result<(), BuildError> {
    BuildError::refuse_first(&[(period.is_zero(), "period must be more than zero")])
}

/// A [`Receiver`] of the times at which it fell due, made by [`after`], [`at`] or [`tick`].
///
/// As in Go, a timer that is spent or stopped is not closed: a receive waits until it is reset.
/// Clones are the same timer, and each firing goes to one of them.
///
/// Threads wait for a timer by themselves. Futures and descriptors need the timer thread, which
/// all of Weir shares and which ends with the last descriptor, or 100 ms after the last future.
#[derive(Clone, Debug)]
pub struct Timer(Receiver<Instant>);

impl Timer {
    fn new(schedule: Schedule) -> Self {
        Self(Receiver::new(Channel::clock(schedule, |time| time)))
    }

    fn clock(&self) -> &Clock<Instant> {
        match &self.0.channel.flavor {
            Flavor::Clock(clock) => clock,
            _ => unreachable!("a timer is made over a clock"),
        }
    }

    /// Stops the timer. Nothing is received after this, not even a firing already due. Returns
    /// whether there was a firing still to be received.
    pub fn stop(&self) -> bool {
        self.clock().reschedule(|schedule| schedule.next = None)
    }

    /// Starts the timer again, to fire after `delay`. For a ticker that is also its new period. No
    /// firing from before is received. Returns whether there was one still to be received.
    ///
    /// # Errors
    ///
    /// `delay` is zero and this is a ticker. Nothing is changed.
    pub fn reset(&self, delay: Duration) -> Result<bool, BuildError> {
        let mut checked = Ok(());
        let was_pending = self.clock().reschedule(|schedule| {
            checked = schedule.period.map_or(Ok(()), |_| check_period(delay));
            if checked.is_ok() {
                schedule.next = Instant::now().checked_add(delay);
                schedule.period = schedule.period.and(Some(delay));
            }
        });
        checked.map(|()| was_pending)
    }

    /// How many ticks were passed over, up to the last one received.
    pub fn skipped(&self) -> u64 {
        self.clock().skipped()
    }
}

impl Deref for Timer {
    type Target = Receiver<Instant>;

    fn deref(&self) -> &Receiver<Instant> {
        &self.0
    }
}

impl From<Timer> for Receiver<Instant> {
    fn from(timer: Timer) -> Self {
        timer.0
    }
}
