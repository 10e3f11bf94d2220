//! Waiting for room in a future.

use std::future::poll_fn;
use std::task::{Poll, Waker};
use std::time::Instant;

use weir_queue::Refusal;
use weir_queue::raw::{Alarm, Timeout, WaitList, Watch, earliest, has_passed};

use super::{Waiter, retry_at};
use crate::job::Phase;
use crate::sched::Lane;
use crate::workers::Core;

/// Repeats `attempt`, a submit to `lane`, until it need not wait. `thread` is how the same call would
/// wait if it were not async.
pub(crate) async fn admit_async<R>(
    core: &Core,
    lane: Lane,
    thread: Waiter,
    mut attempt: impl FnMut(Waiter) -> Result<R, Refusal>,
) -> Result<R, Refusal> {
    let deadline = match thread {
        Waiter::Thread(Timeout::NoWait) | Waiter::Future => return attempt(thread),
        Waiter::Thread(timeout) => timeout.deadline(),
    };
    let mut listener = Listener::new(core, Some(lane));
    let poll = poll_fn(|cx| {
        // A worker must not wait for room that it may have to make, and its own submit never does.
        if core.ledger.is_worker() {
            return Poll::Ready(attempt(thread));
        }
        loop {
            match attempt(Waiter::Future) {
                Err(Refusal::Timeout) if !has_passed(deadline) => {}
                Err(Refusal::Timeout) => {
                    core.ledger.count_rejected();
                    return Poll::Ready(Err(Refusal::Timeout));
                }
                outcome => return Poll::Ready(outcome),
            }
            listener.listen(cx.waker());
            // Room that was made before the listening began has woken nobody.
            if core.sched.ring(lane).room() == 0 && core.ledger.phase() == Phase::Running {
                let retry = retry_at(core, lane, core.workers.is_stalled());
                listener.wake_at(earliest(deadline, retry), cx.waker());
                return Poll::Pending;
            }
        }
    });
    poll.await
}

/// A future's entry on one of a pool's wait lists, which it leaves however it ends.
pub(crate) struct Listener<'a> {
    core: &'a Core,
    /// The lane whose room it waits for. `None` is the list of the pool's watchers.
    lane: Option<Lane>,
    watch: Watch,
    /// Made on first use, since most futures never need it.
    alarm: Option<Alarm>,
}

impl<'a> Listener<'a> {
    pub(crate) fn new(core: &'a Core, lane: Option<Lane>) -> Self {
        Self {
            core,
            lane,
            watch: Watch::default(),
            alarm: None,
        }
    }

    fn list(&self) -> &'a WaitList {
        let core = self.core;
        (self.lane).map_or(&core.watchers, |lane| core.sched.ring(lane).senders())
    }

    /// Has `waker` woken by the list's next event. The caller must then look for the event again.
    pub(crate) fn listen(&mut self, waker: &Waker) {
        self.watch.listen(self.list(), waker);
    }

    /// Has `waker` woken at `time` as well, in place of any earlier time.
    pub(crate) fn wake_at(&mut self, time: Option<Instant>, waker: &Waker) {
        let new = || Alarm::new(self.core.origin.clone());
        self.alarm.get_or_insert_with(new).set_or_retry(time, waker);
    }
}

impl Drop for Listener<'_> {
    fn drop(&mut self) {
        if self.core.is_in_own_process() {
            // It may have been woken for room that it did not use.
            let room = || (self.lane).map_or(0, |lane| self.core.sched.ring(lane).room());
            self.watch.leave(self.list(), room);
        }
    }
}
