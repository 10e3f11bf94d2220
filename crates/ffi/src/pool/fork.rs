//! Forks.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::{iter, ptr};

use super::basic::{pool_t, pool_task_fn};
use super::parallel::{check_range, pool_range_fn};
use super::{Running, with_pool};
use crate::callback::{self, UserPtr};
use crate::error::{Errno, Result, guard, required};
use crate::tsan::Mark;

thread_local! {
    /// The innermost [`Fork`] that this thread is running a part of, or null.
    static INSIDE: Cell<*const ()> = const { Cell::new(ptr::null()) };
}

/// One call that forks, as the threads that take part in it see it.
struct Fork<'a> {
    /// The address of the `pool_t`, and the pool that it held when the outermost of its forks began.
    address: usize,
    running: &'a Running,
    /// The nearest fork around this one that is of another pool.
    outer: Option<&'a Fork<'a>>,
    /// The hand-over from the caller to the parts. Its twin is the one from the parts back to the caller.
    started: Mark,
}

impl Fork<'_> {
    /// Calls a user's function for a part of the work.
    #[inline(always)]
    fn part(&self, function: impl FnOnce()) {
        let before = INSIDE.replace(ptr::from_ref(self).cast());
        self.started.acquire();
        callback::call(function);
        self.started.twin().release();
        self.running.marks.finished.release();
        INSIDE.set(before);
    }
}

/// Calls `call` with a new fork. One inside another of the same pool goes by that one's pass through the
/// gate. This is faster, and lets a recursion end that a shutdown has overtaken.
///
/// # Safety
///
/// As for [`with_pool`].
#[inline(always)]
unsafe fn fork(pool: *mut pool_t, call: impl FnOnce(&Fork<'_>)) -> Result {
    // SAFETY: it is null, or that fork and those around it are waiting for this thread's part.
    let (inside, address) = (
        unsafe { INSIDE.get().cast::<Fork<'_>>().as_ref() },
        pool.addr(),
    );
    let run = |running: &Running| {
        let fork = Fork {
            address,
            running,
            outer: inside.and_then(|fork| {
                if fork.address == address {
                    fork.outer
                } else {
                    inside
                }
            }),
            started: Mark::released(),
        };
        // Users' functions do not unwind, so the only panic is that of a child whose work was lost.
        catch_unwind(AssertUnwindSafe(|| call(&fork))).map_err(|_| Errno::CHILD)?;
        fork.started.twin().acquire();
        Ok(())
    };
    match iter::successors(inside, |fork| fork.outer).find(|fork| fork.address == address) {
        Some(fork) if fork.running.process.is_current() => run(fork.running),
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
        let join = |fork: &Fork<'_>| {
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

/// Cuts the indices from `begin` up to `end` into chunks of `chunk` (0: the pool picks the sizes), and
/// calls `body` with each. The caller takes part in place of one worker. A worker that was idle
/// leaves between two chunks if a task is waiting, and comes back afterwards.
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
        let share = |fork: &Fork<'_>| {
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
