//! What a thread does instead of sleeping, for as long as that is cheaper. All of it is bounded.
//!
//! First it *spins*. If that fails it usually sleeps. But two threads that take turns can then never
//! get back to spinning, because each gives up before the other has woken; or the kernel may put
//! both on one core, where spinning only keeps the other out. So a thread that has reason to expect
//! its peer soon *lingers*: it yields the CPU a few times first. Beside a busy process a yield costs
//! a whole time slice, so one that takes long stops all lingering for a while.

use std::cell::Cell;
use std::hint::spin_loop;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use crate::os::{PerProcess, has_other_cpus};
use crate::sync::thread::yield_now;

/// How long to spin: about what a wake-up costs the waker.
pub(crate) const SPIN: Duration = Duration::from_micros(2);
/// Attempts between readings of the clock, which costs as much as one of them.
const ATTEMPTS_PER_READING: u32 = 8;

/// How long to linger: about what a woken thread needs to start on a core that was idle.
const LINGER: Duration = Duration::from_micros(40);
/// A sleep shorter than this cost more than it saved.
const WASTED_SLEEP: Duration = Duration::from_micros(10);
/// A sleep longer than this would not have been saved by any spin. After a few in a row a thread
/// sleeps without spinning, until a sleep is shorter.
const LONG_SLEEP: Duration = Duration::from_micros(60);
const LONG_SLEEPS_TO_STOP_SPINNING: u8 = 3;
/// A yield that takes longer than this has let another thread run.
const SWITCH: Duration = Duration::from_nanos(1500);
/// A yield that takes longer than this gave away a time slice: to a stranger, unless an item passed
/// for each microsecond of it.
const SLICE: Duration = Duration::from_micros(500);
/// Lingering then stops for as long again: it may have been chance. If it happens again soon after,
/// the ban is this many times the last.
const BAN_GROWTH: u32 = 8;
/// The longest ban, which keeps the losses beside a busy process to about 1%.
const LONGEST_BAN: Duration = Duration::from_millis(250);
/// After lingering in vain a thread passes up its next chances, twice as many each time up to this,
/// so that it wastes under a microsecond per wait.
const MOST_CHANCES_PASSED: u8 = 64;

/// What a thread knows about its peers.
#[derive(Clone, Copy, PartialEq)]
enum Company {
    Unknown,
    /// One is likely to act soon.
    Expected,
    /// One last acted while this thread yielded, so they share a core.
    OnThisCore,
}

/// No destructor, so nothing is left on a C program's threads.
struct Habits {
    company: Cell<Company>,
    chances_to_pass: Cell<u8>,
    penalty: Cell<u8>,
    long_sleeps: Cell<u8>,
}

thread_local! {
    static HABITS: Habits = const {
        Habits {
            company: Cell::new(Company::Unknown),
            chances_to_pass: Cell::new(0),
            penalty: Cell::new(0),
            long_sleeps: Cell::new(0),
        }
    };
}

/// Whether a peer can get on while this thread spins.
#[inline]
pub(crate) fn is_useful() -> bool {
    !cfg!(loom)
        && has_other_cpus()
        && HABITS.with(|habits| habits.company.get()) != Company::OnThisCore
}

/// Whether this thread's waits have been so long of late that it should go straight to sleep.
#[inline]
pub(crate) fn is_drowsy() -> bool {
    !cfg!(loom)
        && HABITS.with(|habits| {
            habits.long_sleeps.get() >= LONG_SLEEPS_TO_STOP_SPINNING
                && habits.company.get() == Company::Unknown
        })
}

/// Repeats `attempt` for about [`SPIN`] if that can help, and at least once.
#[inline]
pub(crate) fn until<R>(mut attempt: impl FnMut() -> Option<R>) -> Option<R> {
    if !is_useful() {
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

/// Spins, and then lingers if there is reason to. `None` means that it is time to sleep.
#[inline]
pub(crate) fn before_sleep<R>(mut attempt: impl FnMut() -> Option<R>) -> Option<R> {
    until(&mut attempt).or_else(|| linger(&mut attempt, |attempt| attempt(), |_| 0))
}

/// Yields between attempts at `goal`, if this thread expects its peer soon. `traffic` counts the
/// items that pass meanwhile.
#[inline]
pub(crate) fn linger<G, R>(
    goal: &mut G,
    attempt: impl Fn(&mut G) -> Option<R>,
    traffic: impl Fn(&G) -> u64,
) -> Option<R> {
    if cfg!(loom) || !HABITS.with(Habits::take_chance) {
        return None;
    }
    let (ban, start) = (BAN.get(), Instant::now());
    let mut now = start;
    while now - start < LINGER && now >= ban.end() {
        let (before, passed) = (now, traffic(goal));
        yield_now();
        now = Instant::now();
        let took = now - before;
        if took > SLICE && u128::from(traffic(goal).wrapping_sub(passed)) < took.as_micros() {
            ban.impose(before, took);
        }
        if let Some(done) = attempt(goal) {
            HABITS.with(|habits| habits.lingered_well(took > SWITCH));
            return Some(done);
        }
    }
    HABITS.with(Habits::lingered_in_vain);
    None
}

impl Habits {
    fn take_chance(&self) -> bool {
        self.company.replace(Company::Unknown) != Company::Unknown
            && self
                .chances_to_pass
                .replace(self.chances_to_pass.get().saturating_sub(1))
                == 0
    }

    fn lingered_well(&self, switched: bool) {
        self.penalty.set(0);
        if switched {
            self.company.set(Company::OnThisCore);
        }
    }

    fn lingered_in_vain(&self) {
        self.chances_to_pass.set(self.penalty.get());
        self.penalty
            .set((self.penalty.get() * 2).clamp(1, MOST_CHANCES_PASSED));
    }
}

/// Notes that a peer is about to act, as when this thread has just woken it.
pub(crate) fn expect_peer() {
    HABITS.with(|habits| {
        if habits.company.get() == Company::Unknown {
            habits.company.set(Company::Expected);
        }
    });
}

/// Notes that this thread was woken after sleeping for `duration`.
pub(crate) fn was_woken_after(duration: Duration) {
    HABITS.with(|habits| {
        let run = habits.long_sleeps.get().saturating_add(1);
        habits
            .long_sleeps
            .set(if duration > LONG_SLEEP { run } else { 0 });
    });
    if duration < WASTED_SLEEP {
        expect_peer();
    }
}

/// The last period in which no thread lingered, in microseconds. A hint, so Relaxed.
struct Ban {
    epoch: Instant,
    end: AtomicU64,
    length: AtomicU64,
}

static BAN: PerProcess<Ban> = PerProcess::new();

impl Default for Ban {
    fn default() -> Self {
        Self {
            epoch: Instant::now(),
            end: AtomicU64::new(0),
            length: AtomicU64::new(0),
        }
    }
}

impl Ban {
    fn end(&self) -> Instant {
        self.epoch + Duration::from_micros(self.end.load(Relaxed))
    }

    /// After a yield that began at `start` and `lost` that much time.
    fn impose(&self, start: Instant, lost: Duration) {
        let last = Duration::from_micros(self.length.load(Relaxed));
        let is_repeated = start < self.end() + last;
        let length = if is_repeated {
            lost.max(last * BAN_GROWTH)
        } else {
            lost
        }
        .min(LONGEST_BAN);
        self.length.store(length.as_micros() as u64, Relaxed);
        self.end.store(
            (start + lost + length - self.epoch).as_micros() as u64,
            Relaxed,
        );
    }
}

/// Touches no shared memory for `duration`.
pub(crate) fn pause(duration: Duration) {
    if duration.is_zero() {
        return;
    }
    let end = Instant::now() + duration;
    spin_loop();
    while Instant::now() < end {
        spin_loop();
    }
}
