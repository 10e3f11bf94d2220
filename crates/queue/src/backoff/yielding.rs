//! Yielding: giving up the CPU a few times before a sleep.
//!
//! A thread that has spun in vain usually sleeps. But two threads that take turns can then never
//! get back to spinning, because each gives up before the other has woken; or the kernel may put
//! both on one core, where spinning only keeps the other out. So a thread that has reason to expect
//! its peer soon yields first. Beside a busy process a yield costs a whole time slice, so one that
//! takes long starts a *cooldown*, during which no thread of the process yields.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use super::{history, spin_until};
use crate::sync::thread::yield_now;
use crate::sys::monotonic_time;

/// How long to go on yielding: about what a woken thread needs to start on a core that was idle.
const LIMIT: Duration = Duration::from_micros(40);
/// A yield that takes longer than this has let another thread run.
const SWITCH: Duration = Duration::from_nanos(1500);
/// A yield that takes longer than this gave away a time slice. It went to an unrelated thread,
/// unless an item passed for each microsecond of it.
const SLICE: Duration = Duration::from_micros(500);
/// The first cooldown lasts as long as the time that was lost, since that may have been chance. If
/// it happens again soon after, the next is this many times the last.
const COOLDOWN_GROWTH: u32 = 8;
/// The longest cooldown, which keeps the losses beside a busy process to about 1%.
const LONGEST_COOLDOWN: Duration = Duration::from_millis(250);

/// Spins, and then yields if there is reason to. `None` means that it is time to sleep.
#[inline]
pub(crate) fn spin_then_yield<R>(mut attempt: impl FnMut() -> Option<R>) -> Option<R> {
    spin_until(&mut attempt).or_else(|| yield_until(&mut attempt, |attempt| attempt(), |_| 0))
}

/// Yields between attempts at `goal`, if this thread expects its peer soon. `traffic` counts the
/// items that pass meanwhile.
#[inline]
pub(crate) fn yield_until<G, R>(
    goal: &mut G,
    attempt: impl Fn(&mut G) -> Option<R>,
    traffic: impl Fn(&G) -> u64,
) -> Option<R> {
    if cfg!(loom) || !history::decide_to_yield() {
        return None;
    }
    let (cooldown, start) = (&COOLDOWN, monotonic_time());
    let mut now = start;
    while now - start < LIMIT && now >= cooldown.end() {
        let (before, passed) = (now, traffic(goal));
        yield_now();
        now = monotonic_time();
        let took = now - before;
        if took > SLICE && u128::from(traffic(goal).wrapping_sub(passed)) < took.as_micros() {
            cooldown.begin(before, took);
        }
        if let Some(done) = attempt(goal) {
            history::yielded_with_success(took > SWITCH);
            return Some(done);
        }
    }
    history::yielded_in_vain();
    None
}

/// The last period in which no thread yielded, in microseconds of the monotonic clock. It is only a hint, so Relaxed.
struct Cooldown {
    end: AtomicU64,
    length: AtomicU64,
}

static COOLDOWN: Cooldown = Cooldown {
    end: AtomicU64::new(0),
    length: AtomicU64::new(0),
};

impl Cooldown {
    fn end(&self) -> Duration {
        Duration::from_micros(self.end.load(Relaxed))
    }

    /// Starts a cooldown, after a yield that began at `start` and `lost` that much time.
    fn begin(&self, start: Duration, lost: Duration) {
        let last = Duration::from_micros(self.length.load(Relaxed));
        let is_repeated = start < self.end() + last;
        let length = if is_repeated {
            lost.max(last * COOLDOWN_GROWTH)
        } else {
            lost
        }
        .min(LONGEST_COOLDOWN);
        self.length.store(length.as_micros() as u64, Relaxed);
        self.end
            .store((start + lost + length).as_micros() as u64, Relaxed);
    }
}
