//! What a thread does when another is using the same position or slot.

use std::cell::Cell;
use std::hint::spin_loop;
use std::time::{Duration, Instant};

use super::spin_until;
use crate::sync::thread::yield_now;

/// Collisions closer together than this mean that two threads do little else than use one position.
const CONTENDED: Duration = Duration::from_nanos(500);
/// The most pauses to step aside for: several microseconds.
const MOST_PAUSES: u32 = 256;
/// How long to sleep at a time while a peer is preempted in mid-operation, since it may not know to
/// wake anyone. It is likely to be back within a scheduler's tick.
pub(crate) const NAP: Duration = Duration::from_micros(500);

thread_local! {
    /// When this thread last came back from stepping aside, and for how many pauses. No destructor,
    /// so nothing is left on a C program's threads.
    static COLLISION: Cell<Option<(Instant, u32)>> = const { Cell::new(None) };
}

/// Called after losing a race for a position. If that keeps happening it waits ever longer, so that
/// the winner keeps the cache line for a run of operations instead of trading it on each. If it is
/// rare, as when there is real work between the operations, it does not wait.
#[cold]
pub fn step_aside() {
    if cfg!(loom) {
        return;
    }
    COLLISION.with(|collision| {
        let mut now = Instant::now();
        let recent = collision.get().filter(|&(at, _)| now - at < CONTENDED);
        let pauses = recent.map_or(0, |(_, pauses)| (pauses * 4).clamp(4, MOST_PAUSES));
        if pauses > 0 {
            (0..pauses).for_each(|_| spin_loop());
            now = Instant::now();
        }
        collision.set(Some((now, pauses)));
    });
}

/// Waits for a peer that is in mid-operation on an unbounded store, yielding to it if need be.
#[inline]
pub(crate) fn await_peer<R>(mut attempt: impl FnMut() -> Option<R>) -> R {
    loop {
        match spin_until(&mut attempt) {
            Some(done) => return done,
            None => yield_now(),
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
pub fn retry_soon(done: impl Fn() -> bool) -> Instant {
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
