//! Spinning: keeping the CPU while a peer acts. It is bounded by time, not by a count.

use std::hint::spin_loop;
use std::time::{Duration, Instant};

use super::history;
use crate::sys::has_other_cpus;

/// How long to spin: about what a wake-up costs the waker.
const SPIN: Duration = Duration::from_micros(2);
/// Attempts between readings of the clock, which costs as much as one of them.
const ATTEMPTS_PER_READING: u32 = 8;

/// Whether a peer can get on while this thread spins.
#[inline]
pub(crate) fn spinning_helps() -> bool {
    !cfg!(loom) && has_other_cpus() && !history::peer_shares_core()
}

/// Repeats `attempt` for about two microseconds if that can help, and at least once.
#[inline]
pub fn spin_until<R>(mut attempt: impl FnMut() -> Option<R>) -> Option<R> {
    if !spinning_helps() {
        return attempt();
    }
    let mut start = None;
    loop {
        for _ in 0..ATTEMPTS_PER_READING {
            if let Some(done) = attempt() {
                return Some(done);
            }
            spin_loop();
        }
        let now = Instant::now();
        if now - *start.get_or_insert(now) >= SPIN {
            return None;
        }
    }
}

/// Spins for `duration`, and touches no shared memory meanwhile.
pub(crate) fn spin_for(duration: Duration) {
    if duration.is_zero() {
        return;
    }
    let end = Instant::now() + duration;
    spin_loop();
    while Instant::now() < end {
        spin_loop();
    }
}
