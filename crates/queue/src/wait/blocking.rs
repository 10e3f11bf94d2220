//! A thread's side of the [`WaitList`] protocol: spin, list, look again, sleep, pass on.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::roster::AT_ONCE;
use super::{Role, WaitList, earliest, has_passed};
use crate::backoff::{self, LongSpin};
use crate::sys::has_other_cpus;

/// The longest patient sleep. With the kernel's timer slack, it keeps the promise that a blocked
/// sender goes on within about a millisecond of a slot coming free.
const PATIENCE: Duration = Duration::from_micros(800);

/// What a blocked thread waits for. No method may run a task or a handler. Waking the other side's
/// waiters is as far as one may go.
pub trait Goal {
    /// What a successful attempt yields.
    type Output;

    /// Tries once, without waiting.
    fn attempt(&mut self) -> Option<Self::Output>;

    /// How many other waiters could succeed now. Too many is harmless; too few strands them.
    fn surplus(&self) -> usize;

    /// A count of the items that have passed, by which a thread that yielded can tell whether the
    /// time went to its peers.
    fn traffic(&self) -> u64 {
        0
    }

    /// The progress worth sleeping for, if that is later than the next event.
    fn worth_waiting_for(&self) -> Option<u64> {
        None
    }

    /// False if the other side is so slow that a patient sleep is better than what an attempt would
    /// get now. A thread that took each event as it came would never sleep, and keep a core busy.
    fn is_near(&self) -> bool {
        true
    }

    /// Whether a thread on the other side has been woken and has yet to run.
    fn is_peer_coming(&self) -> bool {
        false
    }

    /// Whether a thread on the other side is searching. On one CPU it then waits only for this one.
    fn is_peer_searching(&self) -> bool {
        false
    }

    /// How long to leave the other side's cache lines alone before spinning on them.
    fn hold_off(&self) -> Duration {
        Duration::ZERO
    }

    /// The spin that the user has asked for, which is about to follow the usual one.
    fn long_spin(&self) -> Option<Arc<LongSpin>> {
        None
    }

    /// Called before each sleep but a patient one. Returns when the clock alone would let an attempt succeed.
    fn before_sleep(&self) -> Option<Instant> {
        None
    }
}

type AnyGoal<'a> = dyn Goal<Output = ()> + 'a;

/// Makes an [`AnyGoal`] of a goal, by keeping what it yields.
struct Erased<'a, G: Goal> {
    goal: &'a mut G,
    found: Option<G::Output>,
}

impl<G: Goal> Goal for Erased<'_, G> {
    type Output = ();

    fn attempt(&mut self) -> Option<()> {
        self.found = Some(self.goal.attempt()?);
        Some(())
    }

    fn surplus(&self) -> usize {
        self.goal.surplus()
    }

    fn traffic(&self) -> u64 {
        self.goal.traffic()
    }

    fn worth_waiting_for(&self) -> Option<u64> {
        self.goal.worth_waiting_for()
    }

    fn is_near(&self) -> bool {
        self.goal.is_near()
    }

    fn is_peer_coming(&self) -> bool {
        self.goal.is_peer_coming()
    }

    fn is_peer_searching(&self) -> bool {
        self.goal.is_peer_searching()
    }

    fn hold_off(&self) -> Duration {
        self.goal.hold_off()
    }

    fn long_spin(&self) -> Option<Arc<LongSpin>> {
        self.goal.long_spin()
    }

    fn before_sleep(&self) -> Option<Instant> {
        self.goal.before_sleep()
    }
}

impl WaitList {
    /// Blocks until an attempt at `goal` succeeds, or until `deadline`.
    #[inline]
    pub fn wait<G: Goal>(&self, goal: &mut G, deadline: Option<Instant>) -> Option<G::Output> {
        let mut erased = Erased { goal, found: None };
        self.wait_erased(&mut erased, deadline);
        erased.found
    }

    /// One copy serves every goal. Beside a wait, an indirect call for each attempt costs nothing.
    fn wait_erased(&self, goal: &mut AnyGoal<'_>, deadline: Option<Instant>) -> Option<()> {
        if has_passed(deadline) {
            return goal.attempt();
        }
        let found = self
            .spin(goal, deadline)
            .or_else(|| self.sleep(goal, deadline));
        self.pass_on(WaitList::EAGER_ONLY, || goal.surplus());
        found
    }

    fn spin(&self, goal: &mut AnyGoal<'_>, deadline: Option<Instant>) -> Option<()> {
        self.spin_briefly(goal).or_else(|| {
            let long_spin = goal.long_spin()?;
            let _spinner = self.become_spinner();
            long_spin.run(deadline, || goal.attempt())
        })
    }

    fn spin_briefly(&self, mut goal: &mut AnyGoal<'_>) -> Option<()> {
        let is_peer_coming = goal.is_peer_coming();
        if is_peer_coming || (!has_other_cpus() && goal.is_peer_searching()) {
            backoff::expect_peer();
        } else if backoff::should_sleep_at_once() {
            return None;
        }
        // One spinner is enough, but a thread that only yields keeps nobody from a core. On one CPU
        // that is every thread.
        let spinner = self.become_spinner();
        if spinner.is_some() {
            if backoff::spinning_helps() {
                backoff::spin_for(goal.hold_off());
                if !goal.is_near() {
                    return None;
                }
            }
            if backoff::spin_until(|| goal.attempt()).is_some() {
                return Some(());
            }
        } else if !is_peer_coming && has_other_cpus() {
            return None;
        }
        backoff::yield_until(&mut goal, |goal| goal.attempt(), |goal| goal.traffic())
    }

    #[cold]
    fn sleep(&self, goal: &mut AnyGoal<'_>, deadline: Option<Instant>) -> Option<()> {
        let mut parker = self.lend_parker();
        // Patience is renewed only by a wake-up, so a thread that nothing happens to takes one
        // timed sleep and then an untimed one.
        let mut patient = !cfg!(loom);
        let found = loop {
            let due = goal.worth_waiting_for().filter(|_| patient);
            let key = self.enlist(parker.waker(), Role::Thread, due.unwrap_or(AT_ONCE), true);
            // A patient sleep is timed, so it may skip the second look.
            let mut found = (due.is_none() || goal.is_near())
                .then(|| goal.attempt())
                .flatten();
            if found.is_none() {
                let wake_at = match due {
                    Some(_) => Some(Instant::now() + PATIENCE),
                    None => goal.before_sleep(),
                };
                parker.park(earliest(deadline, wake_at));
            }
            let woken = self.delist(key);
            found = found.or_else(|| goal.attempt());
            if woken {
                if !cfg!(loom) {
                    found = found.or_else(|| self.spin(goal, deadline));
                }
                self.end_search();
            }
            if found.is_some() || has_passed(deadline) {
                break found;
            }
            patient = woken && !cfg!(loom);
        };
        self.return_parker(parker);
        found
    }

    /// Blocks until `condition` holds (true) or until `deadline` (false). Whoever makes it hold
    /// calls [`notify_all`](Self::notify_all).
    pub fn wait_until(
        &self,
        deadline: Option<Instant>,
        mut condition: impl FnMut() -> bool,
    ) -> bool {
        struct Until<F>(F);
        impl<F: FnMut() -> bool> Goal for Until<F> {
            type Output = ();

            fn attempt(&mut self) -> Option<()> {
                self.0().then_some(())
            }

            fn surplus(&self) -> usize {
                0
            }
        }
        condition() || self.wait(&mut Until(condition), deadline).is_some()
    }
}
