//! What a thread does when another is using the same position or slot.

use std::cell::Cell;
use std::hint::spin_loop;
use std::time::{Duration, Instant};

use super::spin;
use crate::sync::thread::yield_now;

/// Collisions closer together than this mean that two threads do little else than use one position.
const CONTENDED: Duration = Duration::from_nanos(500);
/// The most pauses to step aside for: several microseconds.
const MOST_PAUSES: u32 = 256;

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
        match spin::until(&mut attempt) {
            Some(done) => return done,
            None => yield_now(),
        }
    }
}
