//! Capacities, overflow policies and drop reasons, which cross the boundary as checked integers.

use std::ffi::c_int;

use weir_queue::{DropReason, MAX_CAPACITY, Overflow, Refusal};

use crate::error::{Errno, Result, invalid};

/// Policy: wait for room. This is the default.
pub const WEIR_BLOCK: c_int = 0;
/// Policy: accept the new item and drop it.
pub const WEIR_DROP_NEWEST: c_int = 1;
/// Policy: accept the new item and drop the oldest one.
pub const WEIR_DROP_OLDEST: c_int = 2;
/// Policy: refuse the new item with EAGAIN.
pub const WEIR_FAIL: c_int = 3;
/// Policy, for pools only: run the task on the submitting thread. With a timeout of 0 or less the
/// task is refused with EAGAIN instead.
pub const WEIR_CALLER_RUNS: c_int = 4;

/// Reason for a drop: the policy of a full queue.
pub const WEIR_OVERFLOW: c_int = 1;
/// Reason for a drop: the item waited past max_wait_ns, or past its deadline.
pub const WEIR_EXPIRED: c_int = 2;
/// Reason for a drop: it was cancelled, or what held it was stopped or freed.
pub const WEIR_CANCELLED: c_int = 3;

/// `WEIR_UNBOUNDED`, which `weir.h.in` defines so that it has the type `size_t`.
pub(crate) const UNBOUNDED: usize = usize::MAX;

/// Reads a capacity; `None` is unbounded.
pub(crate) fn capacity(capacity: usize) -> Result<Option<usize>> {
    match capacity {
        UNBOUNDED => Ok(None),
        ..=MAX_CAPACITY => Ok(Some(capacity)),
        _ => Err(invalid!(
            "capacity is {capacity}; it must be at most {MAX_CAPACITY}, or WEIR_UNBOUNDED"
        )),
    }
}

pub(crate) fn overflow(policy: c_int, name: &str) -> Result<Overflow> {
    match policy {
        WEIR_BLOCK => Ok(Overflow::Block),
        WEIR_DROP_NEWEST => Ok(Overflow::DropNewest),
        WEIR_DROP_OLDEST => Ok(Overflow::DropOldest),
        WEIR_FAIL => Ok(Overflow::Fail),
        WEIR_CALLER_RUNS => Ok(Overflow::CallerRuns),
        _ => Err(invalid!(
            "{name} is {policy}; the policies run from WEIR_BLOCK (0) to WEIR_CALLER_RUNS (4)"
        )),
    }
}

pub(crate) fn reason(reason: DropReason) -> c_int {
    match reason {
        DropReason::Overflow => WEIR_OVERFLOW,
        DropReason::Expired => WEIR_EXPIRED,
        _ => WEIR_CANCELLED,
    }
}

/// The result of a send or a submission that was refused.
pub(crate) fn refused(refusal: Refusal) -> Errno {
    match refusal {
        Refusal::Full | Refusal::NoThread => Errno::AGAIN,
        Refusal::Timeout => Errno::TIMEDOUT,
        Refusal::Closed | Refusal::Cancelled => Errno::PIPE,
        Refusal::TooHeavy => Errno::MSGSIZE,
        Refusal::NotFair => invalid!("key: the pool was not made fair"),
        _ => Errno::BUG,
    }
}
