//! A queue's limit, its descriptor and its statistics.

use std::ffi::c_int;

use weir_queue::Stats;

use super::handle::{weir_queue_t, with_receiver};
use crate::descriptor::descriptor;
use crate::error::{guard, invalid, out};
use crate::percentiles::weir_percentiles_t;
use crate::sized::{self, SizedStruct};
use crate::time::to_ns;

/// At rest, accepted = delivered + dropped + queued.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct weir_queue_stats_t {
    pub size: usize,
    pub accepted: u64,
    /// Sends that were refused. A batch that stops short counts once.
    pub rejected: u64,
    pub delivered: u64,
    pub dropped: u64,
    pub queued: u64,
    /// `dropped`, by reason.
    pub dropped_overflow: u64,
    pub dropped_expired: u64,
    pub dropped_cancelled: u64,
    /// The greatest length that the queue was seen to have.
    pub peak: u64,
    /// The length at which the policy now applies; UINT64_MAX if there is none.
    pub limit: u64,
    /// What the waiting items weigh, if the queue has a max_weight.
    pub weight: u64,
    /// The total time that senders have waited for room.
    pub blocked_ns: i64,
    /// How long delivered items waited.
    pub wait: weir_percentiles_t,
}

// SAFETY: it is `repr(C)`, and all integers of one width.
unsafe impl SizedStruct for weir_queue_stats_t {}

impl From<Stats> for weir_queue_stats_t {
    fn from(stats: Stats) -> Self {
        Self {
            accepted: stats.accepted,
            rejected: stats.rejected,
            delivered: stats.delivered,
            dropped: stats.dropped,
            queued: stats.queued,
            dropped_overflow: stats.dropped_overflow,
            dropped_expired: stats.dropped_expired,
            dropped_cancelled: stats.dropped_cancelled,
            peak: stats.peak,
            limit: stats.limit.map_or(u64::MAX, |limit| limit as u64),
            weight: stats.weight,
            blocked_ns: to_ns(stats.blocked),
            wait: stats.wait.into(),
            ..sized::defaults()
        }
    }
}

/// Fills `stats`, whose `size` you set first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn weir_queue_stats(
    queue: *mut weir_queue_t,
    stats: *mut weir_queue_stats_t,
) -> c_int {
    // SAFETY: the header's rules.
    guard(|| unsafe {
        let snapshot = with_receiver!(weir_queue_t::of(queue)?, receiver => receiver.stats());
        sized::write(stats, &snapshot.into())
    })
}

/// Sets the length at which a bounded queue's policy applies, from 1 to its capacity. Lowering it
/// drops nothing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn weir_queue_set_limit(queue: *mut weir_queue_t, limit: usize) -> c_int {
    guard(|| {
        // SAFETY: the header's rules.
        let ends = unsafe { weir_queue_t::of(queue) }?.ends()?;
        ends.room.release();
        ends.sender
            .set_limit(limit)
            .map_err(|error| invalid!("{error} (it is {limit})"))
    })
}

/// Gives a descriptor that is readable when there is something to receive or the queue is closed,
/// for poll, epoll (edge-triggered too) or an event loop. Never read or close it. When it fires,
/// receive with a timeout of 0 until EAGAIN: a new edge is then certain for any later item.
///
/// It is made on the first call, is close-on-exec, and lasts as long as the queue. Fails with
/// EMFILE or ENFILE if none is left, and for a timer with EAGAIN if no thread could be started.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn weir_queue_fd(queue: *mut weir_queue_t, fd: *mut c_int) -> c_int {
    // SAFETY: the header's rules.
    guard(|| unsafe {
        let (queue, fd) = (weir_queue_t::of(queue)?, out(fd, "fd")?);
        fd.write(descriptor!(queue => with_receiver!(queue, receiver => receiver.fd()))?);
        Ok(())
    })
}

/// The mirror of weir_queue_fd, for senders: it is readable when there may be room, or the queue is
/// closed. Watch it while you hold an item that got EAGAIN. A new edge is then certain once there is
/// room, whoever else sends; if they take the room first you get EAGAIN again. Never close it.
///
/// Each EAGAIN clears it. That stops once items of different weights have been refused, since one
/// may fit where another does not. A level-triggered poller must then read 8 bytes from it before
/// it tries again, which never blocks. Only one poller may do so.
///
/// It is made on the first call, is close-on-exec, and lasts as long as the queue. Fails with
/// EMFILE or ENFILE if none is left, and for a timer with EINVAL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn weir_queue_room_fd(queue: *mut weir_queue_t, fd: *mut c_int) -> c_int {
    // SAFETY: the header's rules.
    guard(|| unsafe {
        let (queue, fd) = (weir_queue_t::of(queue)?, out(fd, "fd")?);
        let sender = &queue.ends()?.sender;
        fd.write(descriptor!(sender => sender.room_fd())?);
        Ok(())
    })
}
