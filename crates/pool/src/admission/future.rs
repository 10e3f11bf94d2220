//! Waiting for room in a future.

use std::future::poll_fn;
use std::ptr;
use std::task::{Poll, Waker};
use std::time::Instant;

use weir_queue::Refusal;
use weir_queue::raw::{Alarm, Timeout, WaitList, Watch, earliest, has_passed};

use super::{Waiter, refuse, retry_at};
use crate::job::Phase;
use crate::sched::{Obstacle, Target};
use crate::workers::Core;

/// Repeats `attempt`, a submit for `to`, until it need not wait. `thread` is how the same call would
/// wait if it were not async.
pub(crate) async fn admit_async<R>(
    core: &Core,
    to: Target<'static>,
    thread: Waiter,
    mut attempt: impl FnMut(Waiter) -> Result<R, Refusal>,
) -> Result<R, Refusal> {
    let deadline = match thread {
        Waiter::Thread(Timeout::NoWait) | Waiter::Future => return attempt(thread),
        Waiter::Thread(timeout) => timeout.deadline(),
    };
    let mut listener = Listener::new(core);
    let poll = poll_fn(|cx| {
        // A worker must not wait for room that it may have to make. So it submits as a thread
        // would, which on a worker goes beyond the limit instead of waiting.
        if core.ledger.is_worker() {
            return Poll::Ready(attempt(thread));
        }
        loop {
            match attempt(Waiter::Future) {
                Err(Refusal::Timeout) if !has_passed(deadline) => {}
                Err(Refusal::Timeout) => {
                    refuse(core, to, Refusal::Timeout);
                    return Poll::Ready(Err(Refusal::Timeout));
                }
                outcome => return Poll::Ready(outcome),
            }
            let Some(obstacle) = core.sched.obstacle(to) else {
                continue;
            };
            listener.listen(Some((to, obstacle.clone())), cx.waker());
            // Room that was made before the listening began has woken nobody.
            if !core.sched.has_gone(to, &obstacle) && core.ledger.phase() == Phase::Running {
                let retry = retry_at(core, to.lane, core.workers.is_stalled());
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
    /// The room that it waits for. `None` is the list of the pool's watchers.
    room: Option<(Target<'static>, Obstacle)>,
    /// See [`begin_lane_wait`](crate::sched::Scheduler::begin_lane_wait).
    since: Option<u64>,
    watch: Watch,
    /// Made on first use, since most futures never need it.
    alarm: Option<Alarm>,
}

impl<'a> Listener<'a> {
    pub(crate) fn new(core: &'a Core) -> Self {
        Self {
            core,
            room: None,
            since: None,
            watch: Watch::default(),
            alarm: None,
        }
    }

    fn list<'b>(core: &'b Core, room: &'b Option<(Target<'_>, Obstacle)>) -> &'b WaitList {
        match room {
            None => &core.watchers,
            Some((to, obstacle)) => core.sched.waiters(to.lane, obstacle),
        }
    }

    /// Has `waker` woken when there may be that `room`, or else with the watchers. The caller must then
    /// look again.
    pub(crate) fn listen(&mut self, room: Option<(Target<'static>, Obstacle)>, waker: &Waker) {
        if !ptr::eq(
            Self::list(self.core, &room),
            Self::list(self.core, &self.room),
        ) {
            self.leave();
        }
        if let (Some((_, Obstacle::Lane)), None) = (&room, self.since) {
            self.since = self.core.sched.begin_lane_wait();
        }
        self.room = room;
        self.watch.listen(Self::list(self.core, &self.room), waker);
    }

    /// Leaves the list. If this future was woken for room that it did not use, the next waiter is
    /// woken in its place.
    fn leave(&mut self) {
        let (core, room) = (self.core, &self.room);
        let surplus = || {
            (room.as_ref())
                .is_some_and(|(to, obstacle)| core.sched.has_gone(*to, obstacle))
                .into()
        };
        self.watch.leave(Self::list(core, room), surplus);
        if let Some((to, _)) = room {
            core.sched.end_lane_wait(*to, self.since.take());
        }
    }

    /// Has `waker` woken at `time` as well, in place of any earlier time.
    pub(crate) fn wake_at(&mut self, time: Option<Instant>, waker: &Waker) {
        let new = || Alarm::new(self.core.origin.clone());
        if time.is_some() || self.alarm.is_some() {
            self.alarm.get_or_insert_with(new).set_or_retry(time, waker);
        }
    }
}

impl Drop for Listener<'_> {
    fn drop(&mut self) {
        if self.core.is_in_own_process() {
            self.leave();
            (self.alarm.as_ref()).inspect(|alarm| self.core.keep_timer_of(alarm));
        }
    }
}
