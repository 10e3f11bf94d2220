//! What a thread does when another is using the same position, slot or lock.

use std::cell::Cell;
use std::hint::spin_loop;
use std::time::{Duration, Instant};

use super::spin_until;
use crate::sync::thread::yield_now;
use crate::sync::{Mutex, MutexGuard, lock};

/// Collisions closer together than this mean that two threads do little else than use one position.
const CONTENDED: Duration = Duration::from_nanos(500);
/// The same for a lock, whose holder has several cache lines to fetch.
const CONTENDED_LOCK: Duration = Duration::from_micros(3);
/// The most pauses to step aside for: several microseconds.
const MOST_PAUSES: u32 = 256;
/// How often a thread that finds a lock taken steps aside before it sleeps on it: enough to reach the
/// longest step.
const STEPS_BEFORE_SLEEP: usize = 6;
/// How long to sleep at a time while a peer is preempted in mid-operation, since it may not know to
/// wake anyone. It is likely to be back within a scheduler's tick.
pub const NAP: Duration = Duration::from_micros(500);

thread_local! {
    /// When this thread last came back from stepping aside, and for how many pauses. No destructor,
    /// so nothing is left on a C program's threads.
    static COLLISION: Cell<Option<(Instant, u32)>> = const { Cell::new(None) };
}

/// Called after losing a race for a position. If that keeps happening it waits ever longer, so that
/// the winner keeps the cache line for a run of operations instead of trading it on each. If it is
/// rare, as when there is real work between the operations, it does not wait.
#[cold]
pub(crate) fn step_aside() {
    step_aside_if_within(CONTENDED);
}

/// Steps aside if this thread's last collision was less than `window` ago.
fn step_aside_if_within(window: Duration) {
    if cfg!(loom) {
        return;
    }
    COLLISION.with(|collision| {
        let mut now = Instant::now();
        let recent = collision.get().filter(|&(at, _)| now - at < window);
        let pauses = recent.map_or(0, |(_, pauses)| (pauses * 4).clamp(4, MOST_PAUSES));
        if pauses > 0 {
            (0..pauses).for_each(|_| spin_loop());
            now = Instant::now();
        }
        collision.set(Some((now, pauses)));
    });
}

/// Takes a lock that is only ever held briefly, stepping aside while it is taken. Threads
/// collide often only over work so short that one alone, with the data in its cache, is faster than
/// several.
#[inline]
pub fn lock_politely<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    #[cold]
    fn contended<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
        for _ in 0..STEPS_BEFORE_SLEEP {
            step_aside_if_within(CONTENDED_LOCK);
            if let Ok(guard) = mutex.try_lock() {
                return guard;
            }
        }
        lock(mutex)
    }

    if cfg!(loom) {
        return lock(mutex);
    }
    mutex.try_lock().unwrap_or_else(|_| contended(mutex))
}

/// Waits for a peer that is in mid-operation. It does not only yield, since that never lets a thread
/// of a lower priority run.
pub(crate) fn await_peer<R>(mut attempt: impl FnMut() -> Option<R>) -> R {
    let mut pause: fn() = yield_now;
    loop {
        match spin_until(&mut attempt) {
            Some(done) => return done,
            None => std::mem::replace(&mut pause, nap)(),
        }
    }
}

/// Sleeps briefly, to give a preempted peer time to finish.
pub fn nap() {
    #[cfg(loom)]
    yield_now();
    #[cfg(not(loom))]
    std::thread::sleep(NAP);
}

/// When to look again at a slot that a peer is working on: at once if it is `done` within a spin,
/// and otherwise after the length of a [`nap`].
pub(crate) fn retry_soon(done: impl Fn() -> bool) -> Instant {
    if cfg!(loom) {
        nap();
    }
    let finished = spin_until(|| done().then_some(())).is_some();
    Instant::now()
        + if finished || cfg!(loom) {
            Duration::ZERO
        } else {
            NAP
        }
}
