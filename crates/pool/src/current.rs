//! What a running task can ask about itself.
//!
//! The answers are in a frame on the thread's stack. No thread-local here has a
//! destructor, so nothing is left on a C program's threads.

use std::any::Any;
use std::cell::{Cell, OnceCell};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::{iter, ptr};

use crate::crew::Phase;
use crate::registry::Registry;

/// Who a worker is.
pub(crate) struct Identity {
    pub(crate) index: usize,
    pub(crate) context: OnceCell<Box<dyn Any>>,
}

struct Frame<'a> {
    pool: &'a Registry,
    worker: Option<&'a Identity>,
    /// Whether the running task's handle, token or group wants it to stop.
    signal: Option<&'a dyn Fn() -> bool>,
    /// What the thread was in the middle of, perhaps for another pool.
    outer: Option<&'a Frame<'a>>,
}

#[cfg(not(loom))]
thread_local! { static CURRENT: Cell<*const ()> = const { Cell::new(ptr::null()) }; }
#[cfg(loom)]
loom::thread_local! { static CURRENT: Cell<*const ()> = Cell::new(ptr::null()); }

/// Tells a pool from every other, even from a later one at the same address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct PoolId(u64);

#[cfg(not(loom))]
thread_local! { static SERVED: Cell<Option<PoolId>> = const { Cell::new(None) }; }
#[cfg(loom)]
loom::thread_local! { static SERVED: Cell<Option<PoolId>> = Cell::new(None); }

impl PoolId {
    pub(crate) fn new() -> Self {
        // Relaxed: it only has to differ.
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self(NEXT.fetch_add(1, Relaxed))
    }

    /// Whether the pool started this thread. That stays so after the worker has left, while its
    /// thread-locals are dropped: one of them may own the pool, which is yet to join the thread.
    pub(crate) fn owns_this_thread(self) -> bool {
        SERVED.with(Cell::get) == Some(self)
    }
}

#[inline]
fn enter<R>(frame: Frame<'_>, f: impl FnOnce() -> R) -> R {
    struct Restore(*const ());
    impl Drop for Restore {
        #[inline]
        fn drop(&mut self) {
            CURRENT.with(|current| current.set(self.0));
        }
    }
    let _restore = Restore(CURRENT.with(|current| current.replace((&raw const frame).cast())));
    f()
}

#[inline]
fn with<R>(f: impl FnOnce(Option<&Frame<'_>>) -> R) -> R {
    // SAFETY: the pointer is null or points to the frame of an `enter` further up this thread's
    // stack, which outlasts this call. `f` takes any lifetime, so it cannot keep the borrows.
    f(unsafe { CURRENT.with(Cell::get).cast::<Frame<'_>>().as_ref() })
}

/// Runs a worker's whole life.
pub(crate) fn as_worker<R>(pool: &Registry, worker: &Identity, f: impl FnOnce() -> R) -> R {
    SERVED.with(|served| served.set(Some(pool.id)));
    enter(
        Frame {
            pool,
            worker: Some(worker),
            signal: None,
            outer: None,
        },
        f,
    )
}

/// Runs a task of `pool` on a thread that may be in the middle of something else.
pub(crate) fn as_guest<R>(pool: &Registry, f: impl FnOnce() -> R) -> R {
    with_signal(pool, &|| false, f)
}

/// Runs a task of `pool` for which [`is_cancelled`] also asks `signal`.
#[inline]
pub fn with_signal<R>(pool: &Registry, signal: &dyn Fn() -> bool, f: impl FnOnce() -> R) -> R {
    with(|outer| {
        let worker = iter::successors(outer, |frame| frame.outer)
            .find(|frame| ptr::eq(frame.pool, pool))
            .and_then(|frame| frame.worker);
        enter(
            Frame {
                pool,
                worker,
                signal: Some(signal),
                outer,
            },
            f,
        )
    })
}

/// Whether the calling task has been asked to stop: by its handle, its token, its group, or an
/// immediate shutdown. Outside a task it is false.
///
/// Nothing interrupts a running task. One that may take long should ask now and then.
pub fn is_cancelled() -> bool {
    with(|frame| {
        frame.is_some_and(|frame| {
            frame.pool.crew.phase() == Phase::Stopping
                || frame.signal.is_some_and(|signal| signal())
        })
    })
}

/// The calling worker's index, or `None` on another thread.
///
/// It is below the pool's size, or the size before the pool last shrank. No two workers of a pool
/// have the same index at once, from the start hook to the stop hook.
pub fn worker_index() -> Option<usize> {
    with(|frame| Some(frame?.worker?.index))
}

/// Calls `f` with the calling worker's [context](crate::Builder::context). Returns `None` if this is
/// not a worker, or its context is not a `C`.
///
/// The reference is shared because a task that waits for another may run it meanwhile. As in a
/// thread-local, put what must change in a `RefCell`.
pub fn with_context<C: Any, R>(f: impl FnOnce(&C) -> R) -> Option<R> {
    with(|frame| frame?.worker?.context.get()?.downcast_ref().map(f))
}
