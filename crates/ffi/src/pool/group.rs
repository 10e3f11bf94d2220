//! Groups of jobs.

use std::ffi::{c_int, c_void};
use std::mem::ManuallyDrop;
use std::sync::Arc;

use weir_pool::raw::{Dropped, Work, group as raw};
use weir_pool::{DropReason, Error, Group};
use weir_queue::raw::sys::Process;

use super::basic::pool_t;
use super::cancel::{cancellation, pool_token_t};
use super::task::Marks;
use super::with_pool;
use crate::callback::{self, UserPtr};
use crate::error::{Errno, Result, cleared, guard, guard_or, invalid, out, required};
use crate::policy;
use crate::sized::{self, SizedStruct};
use crate::time::Wait;
use crate::tsan::Mark;

/// A group's job. It returns 0, or an error code of your own.
pub type pool_job_fn = Option<unsafe extern "C-unwind" fn(arg: *mut c_void) -> c_int>;

/// Gets a job that was accepted and will not run, and the reason.
pub type pool_job_drop_fn = Option<
    unsafe extern "C-unwind" fn(
        job: pool_job_fn,
        arg: *mut c_void,
        reason: c_int,
        context: *mut c_void,
    ),
>;

/// Options for pool_group_new.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct pool_group_options_t {
    pub size: usize,
    /// At most this many jobs run at once; by default any number. The others wait in order, occupy
    /// no worker, and count against the pool's capacity. With 1, each job sees all that the one
    /// before it did. While a group is at its limit, WEIR_CALLER_RUNS does as WEIR_BLOCK.
    pub limit: c_int,
    /// Nonzero: a failed job cancels nothing, and every error is kept for pool_group_errors.
    pub collect_all: c_int,
    /// Dropped jobs come here, and never to the pool's drop handler.
    pub on_drop: pool_job_drop_fn,
    /// Passed to on_drop.
    pub context: *mut c_void,
    /// Cancelling this token cancels the group, which keeps a reference of its own to it.
    pub token: *mut pool_token_t,
}

// SAFETY: it is `repr(C)` without padding, and its fields are integers and nullable pointers.
unsafe impl SizedStruct for pool_group_options_t {}

/// Jobs that are waited for and cancelled together.
#[derive(Debug)]
pub struct pool_group_t {
    group: Group<c_int>,
    process: Process,
    on_drop: pool_job_drop_fn,
    context: UserPtr,
    pool_marks: Marks,
    /// From jobs and the drop handler to the group's waiters, and under a limit of 1 to the next job.
    finished: Mark,
    serial: bool,
    collects_all: bool,
}

impl pool_group_t {
    /// # Safety
    ///
    /// `group` is NULL, or came from `pool_group_new` and is still alive.
    unsafe fn of(group: *mut Self) -> Result<ManuallyDrop<Arc<Self>>> {
        let group = out(group, "group")?;
        // SAFETY: the caller's promise. The reference is only borrowed, so it is never dropped.
        let group = ManuallyDrop::new(unsafe { Arc::from_raw(group.as_ptr().cast_const()) });
        match group.process.is_current() {
            true => Ok(group),
            false => Err(Errno::CHILD),
        }
    }
}

struct Job {
    function: unsafe extern "C-unwind" fn(*mut c_void) -> c_int,
    arg: UserPtr,
    submitted: Mark,
    /// Keeps the user's pointer valid for the job, even after `pool_group_free`.
    owner: Arc<pool_group_t>,
}

impl Job {
    /// Ends the job with a call to the user: to the job itself, or to the drop handler.
    fn end<R>(&self, call: impl FnOnce() -> R) -> R {
        self.submitted.acquire();
        self.owner.pool_marks.resumed().acquire();
        let result = callback::call(call);
        self.owner.finished.release();
        self.owner.pool_marks.finished.release();
        result
    }
}

impl Work for Job {
    type Output = std::result::Result<(), c_int>;

    fn call(self) -> Self::Output {
        if self.owner.serial {
            self.owner.finished.acquire();
        }
        // SAFETY: the user submitted this function with this argument.
        match self.end(|| unsafe { (self.function)(self.arg.get()) }) {
            0 => Ok(()),
            error => {
                if !self.owner.collects_all {
                    cancellation().release();
                }
                Err(error)
            }
        }
    }

    fn give_up(self, Dropped { reason, .. }: Dropped<'_>) {
        let (Some(on_drop), context) = (self.owner.on_drop, self.owner.context.get()) else {
            return;
        };
        if reason == DropReason::Cancelled {
            cancellation().acquire();
        }
        let reason = policy::reason(reason);
        // SAFETY: the user gave this function for this group's jobs and this context.
        self.end(|| unsafe { on_drop(Some(self.function), self.arg.get(), reason, context) });
    }
}

/// Makes an empty group. It may outlive the pool and its pool_t.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pool_group_new(
    pool: *mut pool_t,
    options: *const pool_group_options_t,
    group: *mut *mut pool_group_t,
) -> c_int {
    // SAFETY: the header's rules.
    guard(|| unsafe {
        let (made, options) = (cleared(group, "group")?, sized::read(options)?);
        let limit = usize::try_from(options.limit)
            .map_err(|_| invalid!("limit is {}; it must be 0 or more", options.limit))?;
        with_pool(pool, |running| {
            let mut builder = running.pool.group().collect_all(options.collect_all != 0);
            if limit > 0 {
                builder = builder.limit(limit);
            }
            if let Some(token) = options.token.as_ref() {
                builder = builder.token(&token.0);
            }
            let group = Arc::new(pool_group_t {
                group: builder.build()?,
                process: running.process,
                on_drop: options.on_drop,
                context: UserPtr::new(options.context),
                pool_marks: running.marks,
                finished: Mark::new(),
                serial: limit == 1,
                collects_all: options.collect_all != 0,
            });
            made.write(Arc::into_raw(group).cast_mut());
            Ok(())
        })
    })
}

/// Submits a job, as pool_submit_timeout does a task. Jobs may add jobs. A cancelled group accepts
/// the job and drops it, except from a drop handler, which gets EPIPE.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pool_group_submit(
    group: *mut pool_group_t,
    job: pool_job_fn,
    arg: *mut c_void,
    timeout_ns: i64,
) -> c_int {
    guard(|| {
        // SAFETY: the header's rules.
        let owner = unsafe { pool_group_t::of(group) }?;
        let job = Job {
            function: required(job, "job")?,
            arg: UserPtr::new(arg),
            submitted: Mark::released(),
            owner: Arc::clone(&owner),
        };
        // The job itself may free the group before this call has returned.
        let group = owner.group.clone();
        raw::submit(&group, job, Wait::from_ns(timeout_ns).into())
            .map_err(|error| policy::refused(error.kind()))
    })
}

/// Waits until every job has ended or been dropped, and then returns 0, whatever became of them.
/// `*first_error`, unless `first_error` is NULL, is the first failed job's value, else ECANCELED if
/// any job was dropped, else 0. The group can be used again, but forgets neither.
///
/// With WEIR_FOREVER, one of the pool's workers runs the group's jobs itself as it waits, and no
/// others. The group's own jobs and drop handler get EDEADLK.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pool_group_wait(
    group: *mut pool_group_t,
    timeout_ns: i64,
    first_error: *mut c_int,
) -> c_int {
    let wait = Wait::from_ns(timeout_ns);
    // SAFETY: the header's rules.
    guard(|| unsafe {
        // A job may free the group during the wait.
        let owner = Arc::clone(&*pool_group_t::of(group)?);
        let (error, lost) = raw::wait(&owner.group, wait.into()).map_err(|error| match error {
            Error::Timeout => wait.ran_out(),
            other => other.into(),
        })?;
        owner.finished.acquire();
        if !first_error.is_null() {
            first_error.write(error.or(lost.then_some(libc::ECANCELED)).unwrap_or(0));
        }
        Ok(())
    })
}

/// Copies up to `capacity` of the errors kept so far to `errors`, oldest first. `*count` is how
/// many there are, which may be more. `errors` may be NULL if `capacity` is 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pool_group_errors(
    group: *mut pool_group_t,
    errors: *mut c_int,
    capacity: usize,
    count: *mut usize,
) -> c_int {
    // SAFETY: the header's rules.
    guard(|| unsafe {
        let (owner, count) = (pool_group_t::of(group)?, out(count, "count")?);
        let kept = raw::errors(&owner.group)?;
        if capacity > 0 {
            let errors = out(errors, "errors")?.as_ptr();
            errors.copy_from_nonoverlapping(kept.as_ptr(), kept.len().min(capacity));
        }
        count.write(kept.len());
        Ok(())
    })
}

/// Drops the jobs that have not started, and all later ones, as WEIR_CANCELLED, and makes
/// pool_is_cancelled nonzero in the running ones. It does not wait for them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pool_group_cancel(group: *mut pool_group_t) -> c_int {
    guard(|| {
        // SAFETY: the header's rules.
        let owner = unsafe { pool_group_t::of(group) }?;
        cancellation().release();
        // The drop handler may free the group.
        owner.group.clone().cancel();
        Ok(())
    })
}

/// Lets go of the group without waiting. Its jobs still run, and they and its drop handler may go
/// on using it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pool_group_free(group: *mut pool_group_t) {
    if group.is_null() {
        return;
    }
    guard_or((), || {
        // SAFETY: the header's rules. In a forked child it is the parent's, and is left alone.
        if let Ok(owner) = unsafe { pool_group_t::of(group) } {
            drop(ManuallyDrop::into_inner(owner));
        }
    });
}
