//! Forks.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr;

use super::basic::{pool_t, pool_task_fn};
use super::parallel::{check_range, pool_range_fn};
use super::{Running, with_pool};
use crate::callback::{self, UserPtr};
use crate::error::{Errno, Result, guard, required};
use crate::tsan::Mark;

thread_local! {
    /// The `pool_t` of the innermost fork that this thread is inside, and the pool that it held then.
    static INSIDE: Cell<(usize, *const Running)> = const { Cell::new((0, ptr::null())) };
}

/// One call that forks, as the threads that take part in it see it.
#[derive(Clone, Copy)]
struct Fork<'a> {
    /// The address of the `pool_t`.
    address: usize,
    running: &'a Running,
    /// From the caller to the parts. Its twin leads back.
    started: Mark,
}

impl Fork<'_> {
    /// Calls a user's function for a part of the work.
    #[inline(always)]
    fn part(self, function: impl FnOnce()) {
        let outer = INSIDE.replace((self.address, self.running));
        self.started.acquire();
        callback::call(function);
        self.started.twin().release();
        self.running.marks.finished.release();
        INSIDE.set(outer);
    }
}

/// Calls `call` with a new fork. One inside another of the same pool goes by that one's pass through the
/// gate. This is faster, and lets a recursion end that a shutdown has overtaken.
///
/// # Safety
///
/// As for [`with_pool`].
#[inline(always)]
unsafe fn fork(pool: *mut pool_t, call: impl FnOnce(Fork<'_>)) -> Result {
    let run = |running: &Running| {
        let fork = Fork {
            address: pool.addr(),
            running,
            started: Mark::released(),
        };
        // Users' functions do not unwind, so the only panic is that of a child whose work was lost.
        catch_unwind(AssertUnwindSafe(|| call(fork))).map_err(|_| Errno::CHILD)?;
        fork.started.twin().acquire();
        Ok(())
    };
    let (address, running) = INSIDE.get();
    // SAFETY: it is null, or the outermost fork has a pass and is waiting for this thread's part.
    match unsafe { running.as_ref() }.filter(|_| address == pool.addr()) {
        Some(running) if running.process.is_current() => run(running),
        // SAFETY: the caller's promise.
        _ => unsafe { with_pool(pool, run) },
    }
}

/// Calls a(a_arg) and b(b_arg), perhaps at the same time, and returns when both have ended. Either
/// may fork again. Nothing promises that they overlap, so neither may wait for the other.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pool_fork_join(
    pool: *mut pool_t,
    a: pool_task_fn,
    a_arg: *mut c_void,
    b: pool_task_fn,
    b_arg: *mut c_void,
) -> c_int {
    guard(|| {
        let (a, a_arg) = (required(a, "a")?, UserPtr::new(a_arg));
        let (b, b_arg) = (required(b, "b")?, UserPtr::new(b_arg));
        let join = |fork: Fork<'_>| {
            fork.running.pool.join(
                // SAFETY: the user gave this function for this argument.
                move || fork.part(|| unsafe { a(a_arg.get()) }),
                // SAFETY: likewise.
                move || fork.part(|| unsafe { b(b_arg.get()) }),
            );
        };
        // SAFETY: the header's rules.
        unsafe { fork(pool, join) }
    })
}

/// Cuts the indices from `begin` up to `end` into chunks of `chunk` (0: the pool picks a size), and
/// calls `body` with each. The caller takes part in place of one worker. A worker leaves between two
/// chunks if a task is waiting, and comes back when it is idle.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pool_fork_for(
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
        let share = |fork: Fork<'_>| {
            let each = |chunk: Range<usize>| {
                // SAFETY: the user gave this function for this range and this context.
                fork.part(|| unsafe { body(chunk.start, chunk.end, context.get()) });
            };
            fork.running.pool.fork_for(range, chunk, each);
        };
        // SAFETY: the header's rules.
        unsafe { fork(pool, share) }
    })
}
