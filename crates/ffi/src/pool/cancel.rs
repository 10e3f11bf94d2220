//! Tokens, and the question that a running task asks.

use std::ffi::c_int;
use std::sync::{Arc, LazyLock};

use weir_pool::CancelToken;

use crate::error::{cleared, guard, guard_or, required};
use crate::tsan::{self, Mark};

/// Cancels every task that was submitted with it, on any number of pools.
#[derive(Debug)]
pub struct pool_token_t(pub(super) CancelToken);

/// From any cancellation to whoever learns of one. A task cannot tell which it was.
pub(crate) fn cancellation() -> Mark {
    static MARK: LazyLock<Mark> = LazyLock::new(Mark::new);
    if tsan::present() {
        *MARK
    } else {
        Mark::default()
    }
}

fn answer(cancelled: bool) -> c_int {
    if cancelled {
        cancellation().acquire();
    }
    cancelled.into()
}

/// Nonzero if the calling task has been asked to stop: by its handle, its token, its group, or
/// pool_shutdown_now. In a stream's callback, also once the stream has no use for the result. Nothing
/// interrupts a task, so one that may take long should ask now and then.
#[unsafe(no_mangle)]
pub extern "C" fn pool_is_cancelled() -> c_int {
    answer(weir_pool::is_cancelled())
}

/// Makes a token that is not cancelled.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pool_token_new(token: *mut *mut pool_token_t) -> c_int {
    guard(|| {
        // SAFETY: the header's rules.
        let to = unsafe { cleared(token, "token") }?;
        let made = Arc::new(pool_token_t(CancelToken::new()));
        // SAFETY: the header's rules.
        unsafe { to.write(Arc::into_raw(made).cast_mut()) };
        Ok(())
    })
}

/// Drops the token's tasks that have not started as WEIR_CANCELLED, on this thread, ends its
/// schedules, and asks its running tasks to stop. It does not wait for them. A task submitted with
/// the token from now on is accepted and dropped, or from a drop handler refused with EPIPE.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pool_token_cancel(token: *mut pool_token_t) -> c_int {
    guard(|| {
        // SAFETY: the header's rules.
        let token = required(unsafe { token.as_ref() }, "token")?;
        cancellation().release();
        // A clone, since a callback may free the token.
        token.0.clone().cancel();
        Ok(())
    })
}

/// Nonzero if the token has been cancelled. NULL never is.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pool_token_is_cancelled(token: *const pool_token_t) -> c_int {
    // SAFETY: the header's rules.
    answer(unsafe { token.as_ref() }.is_some_and(|token| token.0.is_cancelled()))
}

/// Takes another reference, say for another thread, and returns `token`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pool_token_retain(token: *mut pool_token_t) -> *mut pool_token_t {
    if !token.is_null() {
        // SAFETY: it came from `Arc::into_raw`, and the caller holds a reference.
        unsafe { Arc::increment_strong_count(token) };
    }
    token
}

/// Gives up one reference, and cancels nothing; NULL is ignored. Tasks hold their own references.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pool_token_free(token: *mut pool_token_t) {
    if !token.is_null() {
        // SAFETY: it came from `Arc::into_raw`, and the caller gives up its reference.
        guard_or((), || unsafe { Arc::decrement_strong_count(token) });
    }
}
