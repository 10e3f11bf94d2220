//! Waiting for room in an event loop.

use std::task::Waker;
use std::time::Instant;

use weir_queue::{Overflow, Refusal};

use super::retry_at;
use crate::job::Phase;
use crate::sched::Target;
use crate::workers::Core;

#[cfg(unix)]
pub(crate) fn room_fd(core: &Core) -> std::io::Result<std::os::fd::BorrowedFd<'_>> {
    use crate::sched::Lane;
    use weir_queue::raw::Alarm;

    core.check_process().map_err(std::io::Error::other)?;
    let alarm = || Ok(Alarm::new(core.origin.clone()));
    // The caller may have been refused before the descriptor existed. If the pool has several
    // limits we cannot tell which one that was, so the descriptor starts out readable.
    (core.room).fd(alarm, |waker| match core.sched.has_several_limits() {
        true => Some(Instant::now()),
        false => observe(core, Target::lane(Lane::Normal), waker),
    })
}

/// Counts a refused submit for `to`. If the pool was full, also has the descriptor become readable
/// when there is room for that job.
pub(super) fn refuse(core: &Core, to: Target<'_>, refusal: Refusal) {
    core.count_rejected(to);
    if refusal.is_full() && core.room.is_open() && core.is_in_own_process() {
        (core.room).rearm(core.sched.need(to), |waker| observe(core, to, waker));
    }
}

/// Has `waker` told when there may be room for `to`. Returns when to look without being told.
fn observe(core: &Core, to: Target<'_>, waker: &Waker) -> Option<Instant> {
    let never_refuses = matches!(core.overflow, Overflow::DropNewest | Overflow::DropOldest);
    let Some(obstacle) = core.sched.obstacle(to).filter(|_| !never_refuses) else {
        return Some(Instant::now());
    };
    core.sched
        .waiters(to.lane, &obstacle)
        .observe(waker.clone());
    if core.sched.has_gone(to, &obstacle) || core.ledger.phase() != Phase::Running {
        return Some(Instant::now());
    }
    retry_at(core, to.lane, core.workers.is_stalled())
}
