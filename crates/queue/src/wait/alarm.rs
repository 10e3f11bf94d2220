//! The timer: a thread that calls wakers at set times, and runs nothing else.
//!
//! It starts with the first alarm that is set and is joined when the last is dropped. Blocked
//! threads do not need it, since they can time their own sleep. Futures come and go too quickly to
//! start and join a thread for each, so the alarm of one makes the timer [linger](Alarm::linger).
//!
//! A timer has the CPUs and priority of its alarms' [`Origin`]. Alarms that agree on those share
//! one, so most programs have a single timer. A pool that was made on a pinned or niced thread gets
//! another, and so cannot make other pools' alarms late.

use std::collections::BTreeMap;
use std::io;
use std::mem::ManuallyDrop;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, Weak};
use std::task::{Wake, Waker};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use crate::contain::contain;
use crate::sys::{Origin, PerProcess, Process};

/// How long the last alarm waits for a running waker before it leaves the thread to end by
/// itself: the waker may want a lock that the alarm's owner holds.
const WAKER_GRACE: Duration = Duration::from_millis(250);

/// How long a timer lingers. Starting a thread once in this time costs under a thousandth of it.
const LINGER: Duration = Duration::from_millis(100);

/// A time, and a serial number that tells equal times apart.
type Key = (Instant, u64);

/// Calls a waker at a set time. Setting and cancelling take O(log n) for n pending alarms.
///
/// The default is an alarm that belongs to no pool, whose timer has [`Origin::process`].
// Every future has an alarm and few ever set it. So it is one word, and to drop it is one inlined test.
#[derive(Debug, Default)]
pub struct Alarm(ManuallyDrop<Option<Box<Setting>>>);

#[derive(Debug, Default)]
struct Setting {
    origin: Option<Origin>,
    timer: Option<Arc<Timer>>,
    key: Option<Key>,
}

impl Alarm {
    /// An alarm of a pool's, whose timer has the CPUs and priority of `origin`.
    pub fn new(origin: Origin) -> Self {
        let setting = Setting {
            origin: Some(origin),
            ..Setting::default()
        };
        Self(ManuallyDrop::new(Some(Box::new(setting))))
    }

    #[inline]
    fn timer(&self) -> Option<&Arc<Timer>> {
        self.0.as_ref()?.timer.as_ref()
    }

    /// Has `waker` woken at `time`, in place of any earlier setting.
    ///
    /// # Errors
    ///
    /// The timer thread could not be started. That cannot happen once a call has succeeded.
    pub fn set(&mut self, time: Instant, waker: &Waker) -> io::Result<()> {
        self.cancel();
        let setting = self.0.get_or_insert_default();
        let timer = match (setting.timer.take()).filter(|timer| timer.process.is_current()) {
            Some(timer) => timer,
            None => Timer::shared(setting.origin.clone().unwrap_or_else(Origin::process))?,
        };
        setting.key = Some(timer.agenda.add(time, waker.clone()));
        setting.timer = Some(timer);
        Ok(())
    }

    /// For a future, which has no error to return: sets the alarm if there is a `time`, and
    /// without a timer thread asks to be polled again at once.
    #[inline]
    pub fn set_or_retry(&mut self, time: Option<Instant>, waker: &Waker) {
        let Some(time) = time else {
            return self.cancel();
        };
        if time <= Instant::now() || self.set(time, waker).is_err() {
            waker.wake_by_ref();
        }
    }

    /// Keeps this alarm's timer, if it has one, running for a while whatever becomes of the alarm.
    /// If no other alarm has it by then, it ends by itself.
    #[inline]
    pub(crate) fn linger(&self) {
        self.timer().into_iter().for_each(Timer::linger);
    }

    /// Whether it has ever been set, and so keeps a timer running.
    pub fn has_timer(&self) -> bool {
        self.timer().is_some()
    }

    /// Keeps the timer of `other` running for as long as this alarm lasts, unless this has one.
    pub fn keep_timer_of(&mut self, other: &Self) {
        if !self.has_timer() {
            self.0.get_or_insert_default().timer = other.timer().cloned();
        }
    }

    /// The time that it is set for, unless it has rung.
    pub(crate) fn rings_at(&self) -> Option<Instant> {
        let (timer, key) = (self.timer()?, self.0.as_ref()?.key?);
        let is_pending = || lock(&timer.agenda.state).pending.contains_key(&key);
        (timer.process.is_current() && is_pending()).then_some(key.0)
    }

    /// Withdraws the setting. A wake-up already on its way still arrives.
    #[inline]
    pub fn cancel(&mut self) {
        self.0.iter_mut().for_each(|setting| setting.cancel());
    }
}

impl Setting {
    fn cancel(&mut self) {
        if let (Some(timer), Some(key)) = (&self.timer, self.key.take()) {
            timer.withdraw(&key);
        }
    }
}

impl Drop for Alarm {
    #[inline]
    fn drop(&mut self) {
        #[cold]
        fn release(alarm: &mut Alarm) {
            // Taken out first, so that it is freed even if dropping its waker panics.
            if let Some(mut setting) = alarm.0.take() {
                setting.cancel();
            }
        }
        if self.0.is_some() {
            release(self);
        }
    }
}

#[derive(Debug, Default)]
struct Agenda {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Debug, Default)]
struct State {
    pending: BTreeMap<Key, Waker>,
    serial: u64,
    /// When the thread will look next by itself, if ever.
    next_look: Option<Instant>,
    /// The thread is calling a waker.
    waking: bool,
    stopped: bool,
    /// The pending entry that owns the timer while it lingers, unless that has fired.
    lingering: Option<Key>,
}

impl Agenda {
    fn add(&self, time: Instant, waker: Waker) -> Key {
        let mut state = lock(&self.state);
        state.serial += 1;
        let key = (time, state.serial);
        state.pending.insert(key, waker);
        if state.next_look.is_none_or(|next| time < next) {
            state.next_look = Some(time);
            drop(state);
            self.changed.notify_all();
        }
        key
    }

    fn serve(&self) {
        let mut state = lock(&self.state);
        while !state.stopped {
            let now = Instant::now();
            state.next_look = state.pending.first_key_value().map(|(key, _)| key.0);
            state = match state.next_look {
                None => self
                    .changed
                    .wait(state)
                    .unwrap_or_else(PoisonError::into_inner),
                Some(time) if time > now => {
                    let woken = self.changed.wait_timeout(state, time - now);
                    woken.unwrap_or_else(PoisonError::into_inner).0
                }
                Some(_) => {
                    let due = state.pending.pop_first();
                    state.waking = true;
                    drop(state);
                    contain(|| due.into_iter().for_each(|(_, waker)| waker.wake()));
                    let mut state = lock(&self.state);
                    state.waking = false;
                    state
                }
            };
        }
        drop(state);
        self.changed.notify_all();
    }
}

/// The running thread, which the alarms own together.
#[derive(Debug)]
struct Timer {
    agenda: Arc<Agenda>,
    thread: Option<JoinHandle<()>>,
    process: Process,
}

static TIMERS: PerProcess<Mutex<Vec<Listed>>> = PerProcess::new(Mutex::new(Vec::new()));

/// A timer in the process's list, from which alarms choose.
struct Listed {
    timer: Weak<Timer>,
    origin: Origin,
    /// The thread that started it. If that had another priority than `origin`, the system may have
    /// refused the change.
    starter: Origin,
}

/// As a waker it does nothing but own the timer.
impl Wake for Timer {
    fn wake(self: Arc<Self>) {}
}

impl Timer {
    fn withdraw(&self, key: &Key) {
        if self.process.is_current() {
            // The waker is dropped after the lock, since that may drop a task.
            let waker = lock(&self.agenda.state).pending.remove(key);
            drop(waker);
        }
    }

    #[inline(never)]
    fn linger(self: &Arc<Self>) {
        if self.process.is_current() {
            let key = (self.agenda).add(Instant::now() + LINGER, Arc::clone(self).into());
            // This cannot be the timer's last owner, since the caller is one.
            let mut state = lock(&self.agenda.state);
            if let Some(earlier) = state.lingering.replace(key) {
                state.pending.remove(&earlier);
            }
        }
    }

    /// A running timer that suits `origin`, or else a new one.
    fn shared(origin: Origin) -> io::Result<Arc<Self>> {
        let process = Process::current();
        let mut timers = lock(TIMERS.get());
        let find = |starter: &Origin| {
            let suits = |listed: &&Listed| {
                listed.origin.is_scheduled_like(&origin) && listed.starter.has_priority_of(starter)
            };
            timers
                .iter()
                .filter(suits)
                .find_map(|listed| listed.timer.upgrade())
        };
        // The best is one that inherited the right priority. Failing that, one that was started by
        // a thread like this one is as good as any that this thread could start.
        if let Some(timer) = find(&origin) {
            return Ok(timer);
        }
        let starter = Origin::current();
        if let Some(timer) = find(&starter) {
            return Ok(timer);
        }
        let agenda = Arc::<Agenda>::default();
        let served = Arc::clone(&agenda);
        let origin = origin.blocking_signals();
        let thread = Some(origin.spawn_single("weir-timer", move || served.serve())?);
        let timer = Arc::new(Self {
            agenda,
            thread,
            process,
        });
        timers.push(Listed {
            timer: Arc::downgrade(&timer),
            origin,
            starter,
        });
        Ok(timer)
    }
}

/// Takes the timers that have ended off the list, and frees the list if that was all of them.
fn forget_ended_timers() {
    let mut timers = lock(TIMERS.get());
    timers.retain(|listed| listed.timer.strong_count() > 0);
    if timers.is_empty() {
        *timers = Vec::new();
    }
}

impl Drop for Timer {
    fn drop(&mut self) {
        let Some(thread) = self.thread.take() else {
            return;
        };
        if !self.process.is_current() {
            // The thread is the parent's: neither join nor detach it.
            return std::mem::forget(thread);
        }
        forget_ended_timers();
        let mut state = lock(&self.agenda.state);
        state.stopped = true;
        self.agenda.changed.notify_all();
        if crate::sys::is_calling_thread(&thread) {
            return;
        }
        let waited = self
            .agenda
            .changed
            .wait_timeout_while(state, WAKER_GRACE, |state| state.waking);
        let timed_out = waited.unwrap_or_else(PoisonError::into_inner).1.timed_out();
        if !timed_out {
            // Wakers' panics are contained, so there is none to pass on.
            let _ = thread.join();
        }
    }
}

/// The timer is outside the models, so it uses std's mutex even there.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
