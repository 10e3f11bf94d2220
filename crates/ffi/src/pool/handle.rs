//! Handles: waiting for one task, and cancelling it.

use std::ffi::c_int;
use std::sync::Arc;

use weir_pool::raw;
use weir_pool::{Handle, TaskError};
use weir_queue::raw::sys::Process;

use super::cancel::cancellation;
use crate::error::{Errno, Result, guard, guard_or, required};
use crate::policy;
use crate::time::Wait;
use crate::tsan::Mark;

/// One task or schedule, from pool_submit_options_t. It may outlive its pool.
#[derive(Debug)]
pub struct pool_handle_t {
    handle: Handle<()>,
    /// The hand-over from the task's last call to whoever waits for it.
    mark: Mark,
    process: Process,
}

impl pool_handle_t {
    /// Stores a handle in `*to`, or detaches it if `to` is NULL.
    ///
    /// # Safety
    ///
    /// `to` is NULL or valid to write.
    pub(super) unsafe fn store(to: *mut *mut Self, handle: Handle<()>, mark: Mark) {
        if !to.is_null() {
            let made = Arc::new(Self {
                handle,
                mark,
                process: Process::current(),
            });
            // SAFETY: the caller's promise.
            unsafe { to.write(Arc::into_raw(made).cast_mut()) };
        }
    }

    /// A reference for the length of a call, during which a callback may free the handle.
    ///
    /// # Safety
    ///
    /// `handle` is NULL, or came from `store` and has not been freed.
    unsafe fn borrow(handle: *mut Self) -> Result<Arc<Self>> {
        // SAFETY: the caller's promise.
        if !required(unsafe { handle.as_ref() }, "handle")?
            .process
            .is_current()
        {
            return Err(Errno::CHILD);
        }
        // SAFETY: it came from `Arc::into_raw`, and this takes a reference of its own.
        unsafe {
            Arc::increment_strong_count(handle);
            Ok(Arc::from_raw(handle))
        }
    }
}

/// Waits until the task has run or been dropped, and its callbacks have returned. With a timeout of
/// 0 it polls. On 0, `*reason`, unless `reason` is NULL, is 0 if the task ran, or why it was dropped
/// or its schedule ended. A task's result comes back through its argument.
///
/// One of the pool's own workers that waits WEIR_FOREVER runs the task itself if it has not
/// started, even in a pause, and never any other. If the task is past max_wait_ns it drops it
/// instead. From the task's own callbacks a wait gives EDEADLK. So does a wait for a task that must
/// follow the waiting one, because they have the same key under a key_limit of 1.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pool_handle_wait(
    handle: *mut pool_handle_t,
    timeout_ns: i64,
    reason: *mut c_int,
) -> c_int {
    guard(|| {
        // SAFETY: the header's rules.
        let handle = unsafe { pool_handle_t::borrow(handle) }?;
        let wait = Wait::from_ns(timeout_ns);
        let fate = match raw::observe(&handle.handle, wait.into()).ok_or(wait.ran_out())? {
            Ok(()) => 0,
            Err(TaskError::Dropped(why)) => policy::reason(why),
            Err(TaskError::Deadlock) => return Err(Errno::DEADLK),
            Err(_) => return Err(Errno::BUG),
        };
        handle.mark.acquire();
        if !reason.is_null() {
            // SAFETY: the header's rules.
            unsafe { reason.write(fate) };
        }
        Ok(())
    })
}

/// Drops the task as WEIR_CANCELLED, on this thread, or asks it to stop if it has started. A
/// schedule ends. It does not wait, and returns 0 either way: pool_handle_wait tells which it was.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pool_handle_cancel(handle: *mut pool_handle_t) -> c_int {
    guard(|| {
        // SAFETY: the header's rules.
        let handle = unsafe { pool_handle_t::borrow(handle) }?;
        cancellation().release();
        handle.handle.cancel();
        Ok(())
    })
}

/// Frees the handle; NULL is ignored. The task or schedule goes on unless it was cancelled.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pool_handle_free(handle: *mut pool_handle_t) {
    if !handle.is_null() {
        // SAFETY: it came from `Arc::into_raw` in `store`, and the caller gives up its reference.
        guard_or((), || unsafe { Arc::decrement_strong_count(handle) });
    }
}
