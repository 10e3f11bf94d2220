//! Delayed and periodic tasks.
//!
//! A pool keeps those that are not due in one ordered map, with one alarm for the earliest. All that
//! the timer thread does is to move them to the inner lane, so it neither runs nor drops users' code.
//!
//! A task that runs once is counted as accepted under the lock that takes it off the map, whether it
//! fell due or was withdrawn. Whoever finds it gone may therefore count its fate.

mod periodic;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::task::{Wake, Waker};
use std::time::{Duration, Instant};

use weir_queue::raw::Alarm;
use weir_queue::raw::sync::{AtomicU64, Mutex, lock};
use weir_queue::{DropReason, Refusal};

use crate::entry::Entry;
use crate::registry::Registry;
use periodic::Periodic;
pub use periodic::Repeat;

/// A longer delay is cut to this, 136 years, which every clock can hold.
const NEVER: Duration = Duration::from_secs(u32::MAX as u64);

/// The time `delay` after `start`.
fn later(start: Instant, delay: Duration) -> Instant {
    start + delay.min(NEVER)
}

/// When a firing is due, and a serial number that keeps equal times in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Key {
    due: Instant,
    serial: u64,
}

enum Pending {
    Once(Entry),
    Periodic(Arc<dyn Periodic>),
}

/// A pool's tasks that are not due yet.
#[derive(Default)]
pub(crate) struct Schedules {
    agenda: Arc<Agenda>,
    serial: AtomicU64,
    /// Periodic tasks whose closures have not been dropped. Release pairs with Acquire.
    unreleased: AtomicU64,
}

#[derive(Default)]
struct Agenda {
    state: Mutex<State>,
    /// The length of the map. It falls before a firing is queued, and Release pairs with Acquire.
    len: AtomicU64,
}

#[derive(Default)]
struct State {
    pending: BTreeMap<Key, Pending>,
    alarm: Alarm,
    /// The time that `alarm` is set for. Nothing pending is earlier.
    armed: Option<Instant>,
    /// Set from the first schedule to the shutdown. The timer thread only borrows it, since the last
    /// owner of a pool drops its handlers.
    pool: Option<Arc<Registry>>,
    closed: bool,
    /// Delayed tasks that the shutdown has counted as accepted, and has yet to drop.
    stopped: Vec<Entry>,
}

impl Schedules {
    pub(crate) fn len(&self) -> u64 {
        self.agenda.len.load(Acquire)
    }

    /// Whether every periodic task has been released. A shutdown is not over until then.
    pub(crate) fn are_released(&self) -> bool {
        self.unreleased.load(Acquire) == 0
    }

    /// Counts a periodic task. It comes before the task is added, whose lock shows it to a shutdown.
    fn retain(&self) {
        self.unreleased.fetch_add(1, Relaxed);
    }

    /// Undoes [`retain`](Self::retain).
    fn release(&self, pool: &Registry) {
        self.unreleased.fetch_sub(1, Release);
        if pool.process.is_current() {
            pool.check_idle();
        }
    }

    /// A new key for a firing `delay` from now.
    pub(crate) fn key_after(&self, delay: Duration) -> Key {
        self.key_at(later(Instant::now(), delay))
    }

    fn key_at(&self, due: Instant) -> Key {
        let serial = self.serial.fetch_add(1, Relaxed);
        Key { due, serial }
    }

    /// Keeps `entry(value)` until it is due.
    pub(crate) fn delay<V>(
        &self,
        pool: &Registry,
        key: Key,
        value: V,
        entry: impl FnOnce(V) -> Entry,
    ) -> Result<(), (Refusal, V)> {
        self.add(pool, key, value, |value| Pending::Once(entry(value)))
    }

    fn add<V>(
        &self,
        pool: &Registry,
        key: Key,
        value: V,
        pending: impl FnOnce(V) -> Pending,
    ) -> Result<(), (Refusal, V)> {
        if !pool.process.is_current() {
            return Err((Refusal::Closed, value));
        }
        let mut state = lock(&self.agenda.state);
        if state.closed {
            return Err((Refusal::Closed, value));
        }
        if state.pool.is_none() && state.pending.is_empty() {
            state.alarm = Alarm::new(pool.setup.origin());
        }
        if !self.agenda.arm(&mut state, key.due) {
            return Err((Refusal::NoThread, value));
        }
        if state.pool.is_none() {
            state.pool = pool.this.upgrade();
        }
        state.pending.insert(key, pending(value));
        self.agenda.post(&state);
        Ok(())
    }

    /// Takes a firing off the map, and returns whether it was there. A task that runs once is
    /// accepted from then on. The caller holds the task, so nothing of the user's is dropped here.
    pub(crate) fn withdraw(&self, pool: &Registry, key: Key) -> bool {
        let mut state = lock(&self.agenda.state);
        let Some(pending) = state.pending.remove(&key) else {
            return false;
        };
        self.agenda.post(&state);
        if matches!(pending, Pending::Once(_)) {
            pool.ledger.withdraw();
        }
        if state.pending.is_empty() {
            state.alarm.cancel();
            state.armed = None;
        }
        true
    }

    /// For a worker that waits for a firing, and so cannot leave it to the timer. Succeeds if the
    /// firing is due and off the map, and otherwise says when to ask again.
    pub(crate) fn await_turn(&self, key: Key) -> Result<(), Option<Instant>> {
        let now = Instant::now();
        if key.due > now {
            return Err(Some(key.due));
        }
        let mut state = lock(&self.agenda.state);
        self.agenda.fire(&mut state, now);
        // If it is still there, a shutdown is about to end it, which wakes the waiter.
        if state.pending.contains_key(&key) {
            Err(None)
        } else {
            Ok(())
        }
    }

    /// Refuses schedules, lets none fire, and counts the delayed tasks as accepted. A shutdown does
    /// this first, so that the pool is not idle until [`stop`](Self::stop) has dropped them.
    pub(crate) fn close(&self, pool: &Registry) {
        let mut state = lock(&self.agenda.state);
        if std::mem::replace(&mut state.closed, true) {
            return;
        }
        for (key, pending) in std::mem::take(&mut state.pending) {
            match pending {
                Pending::Once(entry) => {
                    pool.ledger.withdraw();
                    state.stopped.push(entry);
                }
                periodic => drop(state.pending.insert(key, periodic)),
            }
        }
        self.agenda.post(&state);
        state.pool = None;
        let alarm = std::mem::take(&mut state.alarm);
        drop(state);
        // This may join the timer thread, which may want the lock first.
        drop(alarm);
    }

    /// Ends every schedule. Called by each shutdown, once the lanes are closed.
    pub(crate) fn stop(&self, pool: &Registry) {
        self.close(pool);
        let mut state = lock(&self.agenda.state);
        let delayed = std::mem::take(&mut state.stopped);
        let periodic: Vec<_> = (state.pending.values())
            .filter_map(|pending| match pending {
                Pending::Periodic(task) => Some(Arc::clone(task)),
                Pending::Once(_) => None,
            })
            .collect();
        drop(state);
        for entry in delayed {
            entry.discard(pool, DropReason::Cancelled);
        }
        for task in periodic {
            task.cancel(pool);
        }
    }
}

impl Agenda {
    fn post(&self, state: &State) {
        self.len.store(state.pending.len() as u64, Release);
    }

    /// Makes sure of a wake-up by `time`. It cannot fail once it has succeeded.
    fn arm(self: &Arc<Self>, state: &mut State, time: Instant) -> bool {
        if state.armed.is_none_or(|armed| time < armed) {
            let waker = Waker::from(Arc::clone(self));
            if state.alarm.set(time, &waker).is_err() {
                return false;
            }
            state.armed = Some(time);
        }
        true
    }

    /// Queues all that is due.
    fn fire(&self, state: &mut State, now: Instant) {
        let Some(pool) = &state.pool else {
            return;
        };
        while let Some(first) = (state.pending.first_entry()).filter(|first| first.key().due <= now)
        {
            let firing = first.remove_entry();
            self.post(state);
            let queued = (pool.lanes.inner).put_if_room(firing, |(key, pending)| match pending {
                Pending::Once(entry) => entry,
                Pending::Periodic(task) => periodic::firing(task, key),
            });
            if let Err((key, pending)) = queued {
                // The lane has no limit, so it is closed, and `stop` is on its way.
                state.pending.insert(key, pending);
                state.pool = None;
                return self.post(state);
            }
        }
    }
}

impl Wake for Agenda {
    fn wake(self: Arc<Self>) {
        let mut state = lock(&self.state);
        self.fire(&mut state, Instant::now());
        state.armed = None;
        let next = state.pending.first_key_value().map(|(key, _)| key.due);
        if let Some(next) = next.filter(|_| state.pool.is_some()) {
            self.arm(&mut state, next);
        }
    }
}

impl fmt::Debug for Schedules {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Schedules").field(&self.len()).finish()
    }
}
