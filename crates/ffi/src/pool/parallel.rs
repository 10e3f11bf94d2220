//! The parallel for.

use std::ffi::{c_int, c_void};
use std::ops::Range;

use super::basic::pool_t;
use super::{Running, with_pool};
use crate::callback::{self, UserPtr};
use crate::error::{Result, guard, invalid, required};
use crate::tsan::Mark;

/// Handles the indices from `begin` up to, but not including, `end`.
pub type pool_range_fn =
    Option<unsafe extern "C-unwind" fn(begin: usize, end: usize, context: *mut c_void)>;

pub(super) fn check_range(begin: usize, end: usize) -> Result<Range<usize>> {
    match begin <= end {
        true => Ok(begin..end),
        false => Err(invalid!(
            "begin is {begin}; it must not be above end, {end}"
        )),
    }
}

/// Cuts the indices from `begin` up to `end` into chunks of `chunk` (0: the pool picks a size),
/// calls `body` with each on the workers, and waits for them all. Neither the pool's capacity nor
/// its policy applies, and `body` may itself call this. EPIPE says that a shutdown kept some chunks
/// from running; even then none is running any more.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pool_parallel_for(
    pool: *mut pool_t,
    begin: usize,
    end: usize,
    chunk: usize,
    body: pool_range_fn,
    context: *mut c_void,
) -> c_int {
    guard(|| {
        let (body, context) = (required(body, "body")?, UserPtr::new(context));
        let range = check_range(begin, end)?;
        let run = |running: &Running| {
            let (started, marks) = (Mark::released(), running.marks);
            let each = |chunk: Range<usize>| {
                started.acquire();
                marks.resumed().acquire();
                // SAFETY: the user gave this function for this range and this context.
                callback::call(|| unsafe { body(chunk.start, chunk.end, context.get()) });
                started.twin().release();
                marks.finished.release();
            };
            let outcome = running.pool.parallel_for(range, chunk, each);
            started.twin().acquire();
            Ok(outcome?)
        };
        // SAFETY: the header's rules.
        unsafe { with_pool(pool, run) }
    })
}
