//! Spinning: keeping the CPU while a peer acts. It is bounded by time, not by a count.

use std::hint::spin_loop;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use super::history;
use crate::sys::{available_cpus, has_other_cpus};

/// How long to spin: about what a wake-up costs the waker.
const SPIN: Duration = Duration::from_micros(2);
/// Attempts between readings of the clock, which costs as much as one of them.
const ATTEMPTS_PER_READING: u32 = 8;
/// How long a task watches its peer: about the time in which a fast one passes a few items.
const PAUSES_TO_WATCH: u32 = 4;
/// A shorter hold-off would gain less than the watching costs.
const WORTH_WATCHING: Duration = Duration::from_nanos(400);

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
    spin_within(SPIN, attempt)
}

/// Repeats `attempt` for long enough that a peer in mid-operation will finish, unless it was preempted.
#[inline]
pub(crate) fn spin_for_peer<R>(mut attempt: impl FnMut() -> Option<R>) -> Option<R> {
    attempt().or_else(|| (!cfg!(loom)).then(|| spin_within(SPIN, attempt))?)
}

#[inline]
fn spin_within<R>(limit: Duration, mut attempt: impl FnMut() -> Option<R>) -> Option<R> {
    let mut start = None;
    loop {
        for _ in 0..ATTEMPTS_PER_READING {
            if let Some(done) = attempt() {
                return Some(done);
            }
            spin_loop();
        }
        let now = Instant::now();
        if now - *start.get_or_insert(now) >= limit {
            return None;
        }
    }
}

/// Spins for `duration`, and touches no shared memory meanwhile.
pub fn spin_for(duration: Duration) {
    if duration.is_zero() || cfg!(loom) {
        return;
    }
    let end = Instant::now() + duration;
    spin_loop();
    while Instant::now() < end {
        spin_loop();
    }
}

/// For a task that has just caught up with its peer: spins for `hold_off` if the peer is at work on
/// another core, and returns whether it did.
///
/// A thread holds off in any case. A task's peer may be waiting for this very thread, so the task first
/// watches for a moment whether the peer `has_acted`.
#[inline]
pub(crate) fn hold_off_if_active(hold_off: Duration, has_acted: impl FnOnce() -> bool) -> bool {
    if hold_off < WORTH_WATCHING || !spinning_helps() {
        return false;
    }
    (0..PAUSES_TO_WATCH).for_each(|_| spin_loop());
    has_acted().then(|| spin_for(hold_off)).is_some()
}

/// A spin that a user has asked for, by some threads that wait for the same thing.
#[derive(Debug)]
pub struct LongSpin {
    time: Duration,
    /// How many more of them may spin now. It guards no data, so Relaxed.
    cpus_left: AtomicUsize,
}

impl LongSpin {
    /// Each spins for `time`, so long as that leaves a CPU for the thread that they are waiting for.
    pub fn new(time: Duration) -> Self {
        let cpus_left = AtomicUsize::new(available_cpus() - 1);
        Self { time, cpus_left }
    }

    /// Repeats `attempt` for that time or until `deadline`, if there is a CPU to spare.
    pub(crate) fn run<R>(
        &self,
        deadline: Option<Instant>,
        attempt: impl FnMut() -> Option<R>,
    ) -> Option<R> {
        (self
            .cpus_left
            .fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1)))
        .ok()?;
        let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        let done = spin_within(self.time.min(left.unwrap_or(Duration::MAX)), attempt);
        self.cpus_left.fetch_add(1, Relaxed);
        done
    }
}
