//! Periodic tasks.

use std::ffi::{c_int, c_void};

use weir_pool::Repeat;

use super::basic::{pool_t, pool_task_fn};
use super::handle::pool_handle_t;
use super::submit::pool_submit_options_t;
use super::tracked::Tracked;
use super::with_pool;
use crate::error::{guard, invalid, required};
use crate::policy::refused;
use crate::time::{self, Wait};

/// Pace: runs are due a whole number of periods after the first was. Those that fall due before
/// the last has ended are skipped.
pub const POOL_FIXED_RATE: c_int = 0;
/// Pace: each run is due one period after the last ended.
pub const POOL_FIXED_DELAY: c_int = 1;

/// The pool drops it when its schedule ends.
struct Recurring(Tracked);

impl Recurring {
    fn into_closure(self) -> impl FnMut() + Send + 'static {
        move || {
            let whole = &self;
            whole.0.run();
        }
    }
}

impl Drop for Recurring {
    fn drop(&mut self) {
        self.0.release();
    }
}

/// Runs `task` after options->delay_ns, or at once, and then again and again, never two runs at a
/// time. Each run is accepted when it falls due, like a delayed task, and has options->key.
///
/// The schedule ends when its handle or token cancels it, when the pool shuts down, or when a run's
/// turn comes after its deadline. It never goes to the drop handler: free `arg` in
/// options->release.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pool_schedule(
    pool: *mut pool_t,
    task: pool_task_fn,
    arg: *mut c_void,
    pace: c_int,
    period_ns: i64,
    options: *const pool_submit_options_t,
) -> c_int {
    // SAFETY: the header's rules.
    guard(|| unsafe {
        let (options, token) = pool_submit_options_t::read(options)?;
        let (function, period) = (
            required(task, "task")?,
            time::positive(period_ns, "period_ns")?,
        );
        let repeat = match pace {
            POOL_FIXED_RATE => Repeat::fixed_rate(period),
            POOL_FIXED_DELAY => Repeat::fixed_delay(period),
            _ => {
                return Err(invalid!(
                    "pace is {pace}; it must be POOL_FIXED_RATE or POOL_FIXED_DELAY"
                ));
            }
        }?;
        with_pool(pool, |running| {
            let terms = options.apply(running, token.as_ref(), Wait::Forever)?;
            let key = running.mark_of_key(options.key);
            let task = Tracked::new(function, arg, options.release, key, running.marks);
            let mark = task.mark;
            let handle = terms
                .repeat(repeat, Recurring(task).into_closure())
                .map_err(|error| {
                    let errno = refused(error.kind());
                    // A call that fails makes no callback. The closure owns no memory.
                    std::mem::forget(error.into_inner());
                    errno
                })?;
            pool_handle_t::store(options.handle, handle, mark);
            Ok(())
        })
    })
}
