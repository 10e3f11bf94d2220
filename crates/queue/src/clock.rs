//! The queue behind a timer. It stores nothing and has no thread: an item exists from the moment
//! the clock passes its time, so after a stop or a reset there is no stale one to find.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::stats::Stats;
use crate::store::Miss;
use crate::sync::{Mutex, lock};
use crate::wait::{Goal, Timeout, WaitList, has_passed};

/// When a timer fires.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Schedule {
    /// `None` if stopped, spent, or further off than the clock can hold.
    pub(crate) next: Option<Instant>,
    /// Not zero.
    pub(crate) period: Option<Duration>,
}

/// The last point at or before `now` on the grid of `period` through `due`, and how many points
/// come before it from `due` on. `due` is not after `now`, and `period` is not zero.
pub fn latest_on_grid(due: Instant, period: Duration, now: Instant) -> (Instant, u64) {
    let (late, period) = (
        now.saturating_duration_since(due).as_nanos(),
        period.as_nanos(),
    );
    (
        now - Duration::from_nanos((late % period) as u64),
        (late / period) as u64,
    )
}

struct State {
    schedule: Schedule,
    delivered: u64,
    skipped: u64,
    reschedules: u64,
    closed: bool,
}

pub(crate) struct Clock<T> {
    state: Mutex<State>,
    /// Makes the item for a firing: the queue's other flavours are generic, and so must this be.
    item: fn(Instant) -> T,
    receivers: Arc<WaitList>,
}

impl<T> Clock<T> {
    pub(crate) fn new(
        schedule: Schedule,
        item: fn(Instant) -> T,
        receivers: Arc<WaitList>,
    ) -> Self {
        let state = Mutex::new(State {
            schedule,
            delivered: 0,
            skipped: 0,
            reschedules: 0,
            closed: false,
        });
        Self {
            state,
            item,
            receivers,
        }
    }

    pub(crate) fn try_take(&self, slot: &mut Option<T>) -> Result<(), Miss> {
        let mut state = lock(&self.state);
        if state.closed {
            return Err(Miss::Closed);
        }
        let (Schedule { next, period }, now) = (state.schedule, Instant::now());
        let due = next.filter(|&due| due <= now).ok_or(Miss::NotYet)?;
        let (tick, skipped) = period.map_or((due, 0), |period| latest_on_grid(due, period, now));
        state.schedule.next = period.and_then(|period| tick.checked_add(period));
        state.delivered += 1;
        state.skipped += skipped;
        *slot = Some((self.item)(tick));
        Ok(())
    }

    pub(crate) fn take(&self, slot: &mut Option<T>, timeout: Timeout) -> Result<(), Miss> {
        self.receivers
            .wait(&mut Firing(self, slot), timeout.deadline())
            .unwrap_or(Err(Miss::NotYet))
    }

    pub(crate) fn next(&self) -> Option<Instant> {
        lock(&self.state).schedule.next
    }

    pub(crate) fn can_take(&self) -> bool {
        has_passed(self.next()) || self.is_closed()
    }

    /// Changes the schedule, unless closed. Returns whether a firing was still to be received.
    pub(crate) fn reschedule(&self, change: impl FnOnce(&mut Schedule)) -> bool {
        let mut state = lock(&self.state);
        let was_pending = state.schedule.next.is_some();
        if !state.closed {
            change(&mut state.schedule);
            state.reschedules += 1;
        }
        drop(state);
        // Each sleeper has timed its own sleep by the old schedule.
        self.receivers.notify_all();
        was_pending
    }

    /// A count that rises whenever a take stops being possible.
    pub(crate) fn version(&self) -> u64 {
        let state = lock(&self.state);
        state.delivered + state.reschedules
    }

    pub(crate) fn skipped(&self) -> u64 {
        lock(&self.state).skipped
    }

    pub(crate) fn close(&self) -> bool {
        let was_open = !std::mem::replace(&mut lock(&self.state).closed, true);
        self.receivers.notify_all();
        was_open
    }

    pub(crate) fn is_closed(&self) -> bool {
        lock(&self.state).closed
    }

    pub(crate) fn len(&self) -> usize {
        usize::from(has_passed(self.next()) && !self.is_closed())
    }

    pub(crate) fn stats(&self) -> Stats {
        let delivered = lock(&self.state).delivered;
        let queued = self.len() as u64;
        let accepted = delivered + queued;
        Stats {
            accepted,
            delivered,
            queued,
            peak: accepted.min(1),
            limit: Some(1),
            ..Stats::default()
        }
    }
}

/// A blocked receiver's goal.
struct Firing<'a, T>(&'a Clock<T>, &'a mut Option<T>);

impl<T> Goal for Firing<'_, T> {
    type Output = Result<(), Miss>;

    fn attempt(&mut self) -> Option<Self::Output> {
        Some(self.0.try_take(self.1)).filter(|taken| !matches!(taken, Err(Miss::NotYet)))
    }

    /// Every sleeper wakes at the firing by itself.
    fn surplus(&self) -> usize {
        0
    }

    fn before_sleep(&self) -> Option<Instant> {
        self.0.next()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_grid_holds_however_late() {
        let (due, ms) = (Instant::now(), Duration::from_millis);
        assert_eq!(latest_on_grid(due, ms(10), due), (due, 0));
        assert_eq!(latest_on_grid(due, ms(10), due + ms(9)), (due, 0));
        assert_eq!(latest_on_grid(due, ms(10), due + ms(35)), (due + ms(30), 3));
        assert_eq!(latest_on_grid(due, Duration::MAX, due + ms(35)), (due, 0));
    }
}
