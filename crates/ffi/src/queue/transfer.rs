//! Sending and receiving, singly and in batches, and closing.

use std::ffi::{c_int, c_void};
use std::ptr::{self, NonNull};
use std::time::Instant;

use weir_queue::{Receiver, RecvError, RecvTimeoutError, TryRecvError};

use super::handle::{weir_queue_t, with_receiver};
use crate::batch;
use crate::error::{Errno, Result, guard, invalid, out};
use crate::item::Item;
use crate::policy::refused;
use crate::time::Wait;

/// What a queue or a timer delivers.
pub(super) trait Delivered {
    fn into_c(self) -> *mut c_void;
}

impl Delivered for Item {
    #[inline(always)]
    fn into_c(self) -> *mut c_void {
        self.take()
    }
}

impl Delivered for Instant {
    fn into_c(self) -> *mut c_void {
        ptr::null_mut()
    }
}

impl From<RecvError> for Errno {
    fn from(_: RecvError) -> Self {
        Self::PIPE
    }
}

impl From<TryRecvError> for Errno {
    fn from(error: TryRecvError) -> Self {
        match error {
            TryRecvError::Empty => Self::AGAIN,
            TryRecvError::Closed => Self::PIPE,
        }
    }
}

impl From<RecvTimeoutError> for Errno {
    fn from(error: RecvTimeoutError) -> Self {
        match error {
            RecvTimeoutError::Timeout => Self::TIMEDOUT,
            RecvTimeoutError::Closed => Self::PIPE,
        }
    }
}

/// Sends an item. If the queue is full its policy applies. The drop policies never give EAGAIN, except
/// to the queue's own drop handler.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn weir_queue_send(
    queue: *mut weir_queue_t,
    item: *mut c_void,
    timeout_ns: i64,
) -> c_int {
    guard(|| {
        // SAFETY: the header's rules.
        let queue = unsafe { weir_queue_t::of(queue) }?;
        let (ends, item) = (queue.ends()?, Item::give(item));
        match Wait::from_ns(timeout_ns) {
            Wait::Forever => ends.sender.send(item),
            Wait::No => ends.sender.try_send(item),
            Wait::For(time) => ends.sender.send_timeout(item, time),
        }
        .map_err(|error| queue.failed(refused(error.kind())))?;
        ends.room.acquire();
        Ok(())
    })
}

/// Receives the oldest item. Gives EPIPE once the queue is closed and empty.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn weir_queue_recv(
    queue: *mut weir_queue_t,
    item: *mut *mut c_void,
    timeout_ns: i64,
) -> c_int {
    guard(|| {
        // SAFETY: the header's rules.
        let (queue, item) = (unsafe { weir_queue_t::of(queue) }?, out(item, "item")?);
        queue.receiving();
        let received = with_receiver!(queue, receiver => recv(receiver, Wait::from_ns(timeout_ns)));
        // SAFETY: the header's rules.
        unsafe { item.write(received.map_err(|errno| queue.failed(errno))?) };
        Ok(())
    })
}

#[inline(always)]
fn recv<T: Delivered>(receiver: &Receiver<T>, wait: Wait) -> Result<*mut c_void> {
    let item = match wait {
        Wait::Forever => receiver.recv()?,
        Wait::No => receiver.try_recv()?,
        Wait::For(time) => receiver.recv_timeout(time)?,
    };
    Ok(item.into_c())
}

/// Refuses senders from now on, including those that are waiting. Receivers still get every
/// accepted item. Closing a closed queue does nothing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn weir_queue_close(queue: *mut weir_queue_t) -> c_int {
    guard(|| {
        // SAFETY: the header's rules.
        let queue = unsafe { weir_queue_t::of(queue) }?;
        queue.closed.release();
        with_receiver!(queue, receiver => receiver.close());
        Ok(())
    })
}

/// Nonzero if the queue has been closed. It may still hold items. NULL never has.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn weir_queue_is_closed(queue: *const weir_queue_t) -> c_int {
    // SAFETY: the header's rules.
    let Some(queue) = (unsafe { queue.as_ref() }) else {
        return 0;
    };
    let is_closed = with_receiver!(queue, receiver => receiver.is_closed());
    if is_closed {
        queue.closed.acquire();
    }
    is_closed.into()
}

/// Sends `count` items in order, faster than one by one, within one timeout. Returns 0 if all were
/// accepted. Either way `*sent`, unless `sent` is NULL, is how many were; the rest are still yours.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn weir_queue_send_batch(
    queue: *mut weir_queue_t,
    items: *const *mut c_void,
    count: usize,
    timeout_ns: i64,
    sent: *mut usize,
) -> c_int {
    let send = |sent: &mut usize| {
        // SAFETY: the header's rules.
        let (queue, items) = unsafe {
            (
                weir_queue_t::of(queue)?,
                batch::array(items, count, "items")?,
            )
        };
        let ends = queue.ends()?;
        let mut unsent = batch::collect(items.iter().map(|&item| Item::give(item)))?;
        let result = match Wait::from_ns(timeout_ns) {
            Wait::Forever => ends.sender.send_batch(&mut unsent),
            Wait::No => ends.sender.try_send_batch(&mut unsent),
            Wait::For(time) => ends.sender.send_batch_timeout(&mut unsent, time),
        };
        *sent = count - unsent.len();
        ends.room.acquire();
        result
            .map(drop)
            .map_err(|error| queue.failed(refused(error.kind())))
    };
    // SAFETY: the header's rules.
    guard(|| unsafe { batch::reporting(sent, send) })
}

/// Waits for one item, then takes those that are ready, up to `count` in all. `*received` is how
/// many are in `items`: at least 1 on success, and otherwise 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn weir_queue_recv_batch(
    queue: *mut weir_queue_t,
    items: *mut *mut c_void,
    count: usize,
    timeout_ns: i64,
    received: *mut usize,
) -> c_int {
    let receive = |length: &mut usize| {
        // SAFETY: the header's rules.
        let (queue, items) = (unsafe { weir_queue_t::of(queue) }?, out(items, "items")?);
        out(received, "received")?;
        batch::check_count::<*mut c_void>(count)?;
        if count == 0 {
            return Err(invalid!("count is 0; there must be room for an item"));
        }
        queue.receiving();
        let wait = Wait::from_ns(timeout_ns);
        // SAFETY: by the header's rules `items` has room for `count`.
        *length = unsafe { with_receiver!(queue, from => recv_batch(from, items, count, wait)) }
            .map_err(|errno| queue.failed(errno))?;
        Ok(())
    };
    // SAFETY: the header's rules.
    guard(|| unsafe { batch::reporting(received, receive) })
}

/// Room that a batch starts with: enough for a usual one, and still a cheap allocation.
const USUAL_BATCH: usize = 64;

/// # Safety
///
/// `into` is valid to write for `most` elements.
unsafe fn recv_batch<T: Delivered>(
    receiver: &Receiver<T>,
    into: NonNull<*mut c_void>,
    most: usize,
    wait: Wait,
) -> Result<usize> {
    let mut items = Vec::with_capacity(most.min(USUAL_BATCH));
    let count = match wait {
        Wait::Forever => receiver.recv_batch(&mut items, most)?,
        Wait::No => receiver.try_recv_batch(&mut items, most)?,
        Wait::For(time) => receiver.recv_batch_timeout(&mut items, most, time)?,
    };
    for (index, item) in items.into_iter().enumerate() {
        // SAFETY: no more than `most` were received.
        unsafe { into.add(index).write(item.into_c()) };
    }
    Ok(count)
}
