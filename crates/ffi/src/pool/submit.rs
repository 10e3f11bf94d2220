//! Submitting tasks: with a timeout, in batches, and with options.

use std::ffi::{c_int, c_void};
use std::time::Instant;

use weir_pool::{CancelToken, Priority, Refusal, TaskOptions, raw};

use super::basic::{pool_t, pool_task_fn};
use super::cancel::pool_token_t;
use super::handle::pool_handle_t;
use super::task::Task;
use super::tracked::Tracked;
use super::{Running, Slot, with_pool};
use crate::batch;
use crate::error::{Errno, Result, guard, guard_unwatched, invalid, required};
use crate::policy::refused;
use crate::sized::{self, SizedStruct};
use crate::time::{self, Wait};
use crate::tsan;

/// Priority: goes after the others, but is not starved for ever.
pub const POOL_PRIORITY_LOW: c_int = -1;
/// Priority: the default, and the only one in a pool made without `priorities`.
pub const POOL_PRIORITY_NORMAL: c_int = 0;
/// Priority: goes first.
pub const POOL_PRIORITY_HIGH: c_int = 1;

/// Options for pool_submit_with and pool_schedule.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct pool_submit_options_t {
    pub size: usize,
    pub priority: c_int,
    /// Must be zero.
    pub reserved: c_int,
    /// A time on the clock of weir_now(). If the task's turn comes later, it is dropped as
    /// WEIR_EXPIRED.
    pub deadline_ns: i64,
    /// Holds the task back for this long. Until then it counts as `scheduled`, takes no room, and
    /// neither pool_wait nor a shutdown waits for it. Once due it is accepted whatever the capacity,
    /// the policy and its priority, and starts ahead of other tasks, or with a key goes behind that
    /// key's. If it is cancelled first, or the pool shuts down, it is accepted and dropped as
    /// WEIR_CANCELLED.
    pub delay_ns: i64,
    /// Lets this token cancel the task.
    pub token: *mut pool_token_t,
    /// Where to store the task's handle, or NULL if the call fails. The task may start before that.
    /// Free it with pool_handle_free.
    pub handle: *mut *mut pool_handle_t,
    /// If the call succeeds, this is called with the task's argument once, last: after the task,
    /// the drop handler or the end of the schedule, on whichever thread brought that about.
    pub release: pool_task_fn,
    /// Whose task it is, such as the number or the hash of a tenant. Only a fair pool takes a key
    /// other than 0.
    pub key: u64,
}

// SAFETY: it is `repr(C)`, and all integers and nullable pointers without padding.
unsafe impl SizedStruct for pool_submit_options_t {}

impl pool_submit_options_t {
    /// Reads the caller's options, and clears the handle that they point to. Their token is
    /// cloned, since a callback may free it before the call returns.
    ///
    /// # Safety
    ///
    /// The header's rules for `options`.
    pub(super) unsafe fn read(options: *const Self) -> Result<(Self, Option<CancelToken>)> {
        // SAFETY: the caller's promise.
        unsafe {
            let options = sized::read(options)?;
            if !options.handle.is_null() {
                options.handle.write(std::ptr::null_mut());
            }
            Ok((options, options.token.as_ref().map(|token| token.0.clone())))
        }
    }

    pub(super) fn apply<'a>(
        &self,
        running: &'a Running,
        token: Option<&'a CancelToken>,
        wait: Wait,
    ) -> Result<TaskOptions<'a>> {
        // The pool would refuse the key too, but would count that, and EINVAL changes nothing.
        if self.key != 0 && !running.fair {
            return Err(invalid!(
                "key is {}, and the pool was not made fair",
                self.key
            ));
        }
        let mut task = running.pool.task().key(self.key);
        task = task.delay(time::delay(self.delay_ns));
        if let Some(token) = token {
            task = task.token(token);
        }
        sized::reserved(self.reserved)?;
        task = task.priority(match self.priority {
            POOL_PRIORITY_LOW => Priority::Low,
            POOL_PRIORITY_NORMAL => Priority::Normal,
            POOL_PRIORITY_HIGH => Priority::High,
            other => return Err(invalid!("priority is {other}; it must be -1, 0 or 1")),
        })?;
        if !matches!(self.deadline_ns, 0 | time::FOREVER) {
            let left = time::until(self.deadline_ns);
            task = task.deadline(Instant::now() + left);
        }
        Ok(match wait.limit() {
            Some(limit) => task.timeout(limit),
            None => task,
        })
    }
}

/// The whole of a plain submit. The common one takes no locked instruction to pass the gate, and
/// asks only once whether there is a sanitizer.
///
/// # Safety
///
/// The header's rules for `pool_submit`.
// One copy, so that the panic guard's closure has one caller and is inlined.
#[inline(never)]
pub(super) unsafe fn submit(
    pool: *mut pool_t,
    task: pool_task_fn,
    arg: *mut c_void,
    timeout_ns: i64,
) -> c_int {
    // SAFETY: the caller's promise.
    let slot = unsafe { Slot::within(pool).as_ref() };
    if let (Some(slot), Some(function), false) = (slot, task, tsan::present()) {
        if let Some(running) = slot.gate.enter_uncounted() {
            let task = Task::unmarked(function, arg);
            return guard_unwatched(|| queue(&running, task, timeout_ns));
        }
    }
    // SAFETY: the caller's promise.
    unsafe { submit_counted(pool, task, arg, timeout_ns) }
}

/// # Safety
///
/// As for [`submit`].
#[cold]
#[inline(never)]
unsafe fn submit_counted(
    pool: *mut pool_t,
    task: pool_task_fn,
    arg: *mut c_void,
    timeout_ns: i64,
) -> c_int {
    guard(|| {
        // SAFETY: the caller's promise.
        let (slot, function) = (unsafe { Slot::of(pool) }?, required(task, "task")?);
        let running = slot.gate.enter().map_err(|_| Errno::PIPE)?;
        queue(&running, Task::new(function, arg, slot.marks), timeout_ns)
    })
}

/// It does not check for a forked child, since the pool does so itself and then refuses the task.
#[inline(always)]
fn queue(running: &Running, task: Task, timeout_ns: i64) -> Result {
    raw::submit(&running.pool, task, Wait::from_ns(timeout_ns).into())
        .map_err(|error| why_refused(running, error.kind()))
}

#[cold]
fn why_refused(running: &Running, refusal: Refusal) -> Errno {
    if running.process.is_current() {
        refused(refusal)
    } else {
        Errno::CHILD
    }
}

/// Like pool_submit, but waits for room no longer than the timeout.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pool_submit_timeout(
    pool: *mut pool_t,
    task: pool_task_fn,
    arg: *mut c_void,
    timeout_ns: i64,
) -> c_int {
    // SAFETY: the header's rules.
    unsafe { submit(pool, task, arg, timeout_ns) }
}

/// Submits `task` once for each of `count` arguments, in order, faster than one by one and within
/// one timeout. Returns 0 if all were accepted. Either way `*accepted`, unless `accepted` is NULL,
/// is how many were; the rest are still yours.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pool_submit_batch(
    pool: *mut pool_t,
    task: pool_task_fn,
    args: *const *mut c_void,
    count: usize,
    timeout_ns: i64,
    accepted: *mut usize,
) -> c_int {
    let submit_all = |running: &Running, accepted: &mut usize| {
        let function = required(task, "task")?;
        // SAFETY: the header's rules.
        let args = unsafe { batch::array(args, count, "args") }?;
        let mut tasks = args
            .iter()
            .map(|&arg| Task::new(function, arg, running.marks));
        let result = raw::submit_batch(&running.pool, &mut tasks, Wait::from_ns(timeout_ns).into());
        *accepted = result.unwrap_or_else(|error| error.accepted());
        result.map(drop).map_err(|error| refused(error.kind()))
    };
    // SAFETY: the header's rules.
    guard(|| unsafe {
        batch::reporting(accepted, |accepted| {
            with_pool(pool, |running| submit_all(running, accepted))
        })
    })
}

/// Like pool_submit_timeout, with options.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pool_submit_with(
    pool: *mut pool_t,
    task: pool_task_fn,
    arg: *mut c_void,
    options: *const pool_submit_options_t,
    timeout_ns: i64,
) -> c_int {
    // SAFETY: the header's rules.
    guard(|| unsafe {
        let (options, token) = pool_submit_options_t::read(options)?;
        let function = required(task, "task")?;
        with_pool(pool, |running| {
            let terms = options.apply(running, token.as_ref(), Wait::from_ns(timeout_ns))?;
            // A plain task has no room for its key's mark.
            let key = running.mark_of_key(options.key);
            if options.handle.is_null() && options.release.is_none() && key.is_none() {
                return raw::submit_with(&terms, Task::new(function, arg, running.marks))
                    .map_err(|error| refused(error.kind()));
            }
            let task = Tracked::new(function, arg, options.release, key, running.marks);
            let mark = task.mark;
            let handle = raw::spawn_with(&terms, task).map_err(|error| refused(error.kind()))?;
            pool_handle_t::store(options.handle, handle, mark);
            Ok(())
        })
    })
}
