//! The hooks at a worker's start and end, and what a task can ask about its worker.

use std::ffi::{c_int, c_void};
use std::{error, fmt, ptr};

use weir_pool::{Builder, Error};

use super::options::pool_options_t;
use super::task::Marks;
use crate::callback::{self, UserPtr};
use crate::error::guard_or;
use crate::tsan;

/// What a start hook stored for its worker.
struct WorkerContext(*mut c_void);

/// What a start hook returned when it failed.
#[derive(Debug)]
struct StartError(c_int);

impl fmt::Display for StartError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "on_start returned {}", self.0)
    }
}

impl error::Error for StartError {}

/// The value of the start hook that caused `error`, if one did.
pub(super) fn start_error(error: &Error) -> Option<c_int> {
    match error {
        Error::Start(cause) => cause.downcast_ref().map(|&StartError(code)| code),
        _ => None,
    }
}

/// Adds the user's hooks, and hides each worker from the sanitizer between callbacks.
pub(super) fn add_hooks(mut builder: Builder, options: &pool_options_t, marks: Marks) -> Builder {
    let context = UserPtr::new(options.context);
    if let Some(on_start) = options.on_start {
        builder = builder.context(move |index| {
            let mut own = ptr::null_mut();
            // SAFETY: the user gave this function for this context.
            let code =
                callback::call(|| unsafe { on_start(index as c_int, &mut own, context.get()) });
            marks.started.release();
            marks.finished.release();
            if code == 0 {
                Ok(WorkerContext(own))
            } else {
                Err(StartError(code))
            }
        });
    }
    if let Some(on_stop) = options.on_stop {
        builder = builder.on_stop(move |index| {
            marks.stopping().acquire();
            marks.finished.acquire();
            // SAFETY: the user gave this function for this context.
            callback::call(|| unsafe {
                on_stop(index as c_int, pool_worker_context(), context.get())
            });
            marks.finished.release();
        });
    }
    tsan::hide_workers(builder)
}

/// The calling worker's index, counted from 0, or -1 on any other thread. No two workers of a pool
/// have the same index at once.
#[unsafe(no_mangle)]
pub extern "C" fn pool_worker_index() -> c_int {
    guard_or(None, weir_pool::worker_index).map_or(-1, |index| index as c_int)
}

/// What on_start stored for the calling worker, or NULL.
#[unsafe(no_mangle)]
pub extern "C" fn pool_worker_context() -> *mut c_void {
    guard_or(None, || {
        weir_pool::with_context(|own: &WorkerContext| own.0)
    })
    .unwrap_or(ptr::null_mut())
}
