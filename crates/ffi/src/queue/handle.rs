//! The counted handle that stands for a queue or a timer: making, sharing and freeing it.

use std::ffi::c_int;
use std::sync::Arc;

use weir_queue::{Receiver, Sender, Timer};

use super::options::weir_queue_options_t;
use crate::error::{Errno, Result, cleared, guard, guard_or, invalid, required};
use crate::item::Item;
use crate::sized;
use crate::tsan::Mark;

/// A queue, or a timer.
#[derive(Debug)]
pub struct weir_queue_t {
    pub(crate) kind: Kind,
    /// From a close to whoever is told of it.
    pub(crate) closed: Mark,
    /// From each free to the last, whose drop handler may use what the others did.
    freed: Mark,
}

#[derive(Debug)]
pub(crate) enum Kind {
    Queue(Ends),
    Timer(Timer),
}

/// Both ends of a queue. The handle holds them together, so only a close ends the queue.
#[derive(Debug)]
pub(crate) struct Ends {
    pub(crate) sender: Sender<Item>,
    pub(crate) receiver: Receiver<Item>,
    /// From a receive to the send that it makes room for, so that a queue can be a semaphore.
    pub(super) room: Mark,
}

/// Evaluates `$body` with the receiver of a queue or of a timer, whose items differ in type.
macro_rules! with_receiver {
    ($queue:expr, $receiver:ident => $body:expr) => {
        match &$queue.kind {
            $crate::queue::handle::Kind::Queue($crate::queue::handle::Ends {
                receiver: $receiver,
                ..
            }) => $body,
            $crate::queue::handle::Kind::Timer($receiver) => $body,
        }
    };
}
pub(super) use with_receiver;

impl weir_queue_t {
    /// Makes a handle and stores it in `*to`, or NULL if `make` fails.
    ///
    /// # Safety
    ///
    /// `to` is NULL or valid to write.
    pub(super) unsafe fn create(
        to: *mut *mut Self,
        name: &str,
        make: impl FnOnce() -> Result<Kind>,
    ) -> Result {
        // SAFETY: the caller's promise.
        let to = unsafe { cleared(to, name) }?;
        let handle = Self {
            kind: make()?,
            closed: Mark::new(),
            freed: Mark::new(),
        };
        // SAFETY: the caller's promise.
        unsafe { to.write(Arc::into_raw(Arc::new(handle)).cast_mut()) };
        Ok(())
    }

    /// Checks the argument called `queue`.
    ///
    /// # Safety
    ///
    /// `queue` is NULL, or the caller holds a reference to it for `'a`.
    #[inline(always)]
    pub(crate) unsafe fn of<'a>(queue: *mut Self) -> Result<&'a Self> {
        // SAFETY: the caller's promise.
        required(unsafe { queue.as_ref() }, "queue")
    }

    #[inline(always)]
    pub(crate) fn ends(&self) -> Result<&Ends> {
        match &self.kind {
            Kind::Queue(ends) => Ok(ends),
            Kind::Timer(_) => Err(invalid!(
                "queue is a timer, which can only be received from"
            )),
        }
    }

    /// Call this before any receive.
    #[inline(always)]
    pub(super) fn receiving(&self) {
        if let Kind::Queue(ends) = &self.kind {
            ends.room.release();
        }
    }

    /// Passes on the failure of a send or a receive, which may be the news of a close.
    #[cold]
    pub(super) fn failed(&self, errno: Errno) -> Errno {
        if errno == Errno::PIPE {
            self.closed.acquire();
        }
        errno
    }
}

/// Makes a queue that holds exactly `capacity` items, up to 2^26, or WEIR_UNBOUNDED. With 0 it is
/// a rendezvous: each send waits for a receive. You get one reference.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn weir_queue_new(
    capacity: usize,
    options: *const weir_queue_options_t,
    queue: *mut *mut weir_queue_t,
) -> c_int {
    let make = || {
        // SAFETY: the header's rules.
        let (sender, receiver) = unsafe { sized::read(options) }?
            .builder(capacity)?
            .build()?;
        let room = if sender.capacity().is_some() {
            Mark::new()
        } else {
            Mark::default()
        };
        Ok(Kind::Queue(Ends {
            sender,
            receiver,
            room,
        }))
    };
    // SAFETY: the header's rules.
    guard(|| unsafe { weir_queue_t::create(queue, "queue", make) })
}

/// Takes another reference, say for another thread, and returns `queue`. Some reference must be
/// held throughout every call on a queue: a send may still be running after its item is received.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn weir_queue_retain(queue: *mut weir_queue_t) -> *mut weir_queue_t {
    if !queue.is_null() {
        // SAFETY: it came from `Arc::into_raw` in `create`, and the caller holds a reference.
        unsafe { Arc::increment_strong_count(queue) };
    }
    queue
}

/// Gives up one reference; NULL is ignored. The last drops what is queued as WEIR_CANCELLED, and
/// with no reference left the drop handler must not use this queue.
///
/// If a stream still reads the queue (weir_stream_from_queue, weir_stream_take_until), the last
/// reference only closes it. What is left is dropped when the last such stream is over or freed, so
/// the drop handler's context must last until then.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn weir_queue_free(queue: *mut weir_queue_t) {
    if queue.is_null() {
        return;
    }
    // SAFETY: it came from `Arc::into_raw` in `create`, and the caller gives up its reference.
    let queue = unsafe { Arc::from_raw(queue) };
    queue.freed.release();
    guard_or((), || {
        if let Some(last) = Arc::into_inner(queue) {
            last.freed.acquire();
        }
    });
}
