//! Starting a pool: its options, checked and turned into a builder.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::atomic::AtomicBool;

use weir_pool::{Builder, MAX_WORKERS, Pool, raw};
use weir_queue::raw::sys::{Fence, Process};

use super::basic::{pool_t, pool_task_fn};
use super::task::{Marks, Task};
use super::{Running, Slot, worker};
use crate::callback::UserPtr;
use crate::error::{Result, guard, invalid};
use crate::sized::{self, SizedStruct};
use crate::{policy, time};

/// Takes a task that was accepted and will not run, so that you can free its argument.
pub type pool_drop_fn = Option<
    unsafe extern "C-unwind" fn(
        task: pool_task_fn,
        arg: *mut c_void,
        reason: c_int,
        context: *mut c_void,
    ),
>;

/// Runs on a worker before its first task. It may store something of the worker's own, such as a
/// connection, in `*worker_context`. Returns 0, or your own error code to fail the start.
pub type pool_start_fn = Option<
    unsafe extern "C-unwind" fn(
        worker: c_int,
        worker_context: *mut *mut c_void,
        context: *mut c_void,
    ) -> c_int,
>;

/// Runs on each worker that started, after its last task.
pub type pool_stop_fn = Option<
    unsafe extern "C-unwind" fn(worker: c_int, worker_context: *mut c_void, context: *mut c_void),
>;

/// Options for pool_init_with.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct pool_options_t {
    pub size: usize,
    /// Up to 4096. The default is one for each available CPU.
    pub workers: c_int,
    /// What to do at the limit: one of the five policies.
    pub overflow: c_int,
    /// Exactly how many tasks may wait: up to 2^26, or WEIR_UNBOUNDED. The default is 1024.
    pub capacity: usize,
    pub on_drop: pool_drop_fn,
    /// Passed to on_drop, on_start and on_stop.
    pub context: *mut c_void,
    /// Keeps the limit, never above the capacity, where an accepted task waits about this long.
    /// It is a target, not a bound: tasks already accepted when the work slows wait longer. Each
    /// priority, each group with a limit and each key has such a limit of its own.
    pub target_wait_ns: i64,
    /// A task that has waited longer never starts, but is dropped as WEIR_EXPIRED. Delayed and
    /// periodic tasks are exempt.
    pub max_wait_ns: i64,
    /// Set max_workers instead of `workers` for an elastic pool. It starts with min_workers, which
    /// may be 0, and adds one whenever a task finds none idle.
    pub min_workers: c_int,
    pub max_workers: c_int,
    /// How long a worker above min_workers stays without a task. The default is 10 s.
    pub idle_timeout_ns: i64,
    /// Nonzero: three priorities, each with the full capacity. Not with `fair`.
    pub priorities: c_int,
    /// Nonzero: workers block asynchronous signals. By default they have the creator's mask.
    pub block_signals: c_int,
    /// Workers are called name-0, name-1 and so on. UTF-8, and copied. The default is "weir".
    /// Linux shows 15 bytes, so a longer name is cut short before its index.
    pub thread_name: *const c_char,
    /// In bytes, for each worker. The default is 8 MiB; less than 128 KiB is raised to that.
    pub stack_size: usize,
    /// Not with WEIR_CALLER_RUNS, under which a task may run on a thread that is no worker.
    pub on_start: pool_start_fn,
    pub on_stop: pool_stop_fn,
    /// Where the init stores the code of an on_start that failed it, or else 0.
    pub start_error: *mut c_int,
    /// Where the limit of target_wait_ns starts, until the first few tasks have been measured. The
    /// default is one task per worker, so a burst that meets a new pool meets its policy.
    pub initial_limit: usize,
    /// Nonzero: the tasks' keys share the workers' time, and each has a limit of its own. See "fair
    /// keys" below. Not with `priorities`.
    pub fair: c_int,
    /// In a fair pool, at most this many tasks of one key run at once; by default any number. Key 0
    /// is exempt. With 1, each task sees all that the one before it did.
    pub key_limit: c_int,
    /// Keeps a worker that has run out of work spinning for this long, so that the next task or fork
    /// starts without a wake-up. Each uses a whole CPU, and at most one fewer than there are CPUs spin
    /// at once. By default a worker sleeps within some tens of microseconds.
    pub spin_ns: i64,
}

// SAFETY: it is `repr(C)` without padding, and zero is an integer, NULL or `None`.
unsafe impl SizedStruct for pool_options_t {}

pub(super) fn worker_count(count: c_int, name: &str) -> Result<usize> {
    match usize::try_from(count) {
        Ok(count @ ..=MAX_WORKERS) => Ok(count),
        _ => Err(invalid!(
            "{name} is {count}; it must be from 0 to {MAX_WORKERS}"
        )),
    }
}

impl pool_options_t {
    /// Sets how many workers there are.
    fn add_size(&self, mut builder: Builder) -> Result<Builder> {
        let workers = worker_count(self.workers, "workers")?;
        let min = worker_count(self.min_workers, "min_workers")?;
        let max = worker_count(self.max_workers, "max_workers")?;
        if let Some(timeout) = time::optional(self.idle_timeout_ns, "idle_timeout_ns")? {
            builder = builder.idle_timeout(timeout);
        }
        match (workers, max) {
            _ if min > max => Err(invalid!("min_workers is {min}, above max_workers, {max}")),
            (_, 0) => Ok(builder.workers(workers)),
            (0, _) => Ok(builder.elastic(min, max)),
            _ => Err(invalid!(
                "workers and max_workers are both set; a pool is fixed or elastic"
            )),
        }
    }

    /// Sets how tasks wait, and what becomes of those that cannot.
    fn add_queue(&self, mut builder: Builder) -> Result<Builder> {
        builder = match policy::capacity(self.capacity)? {
            Some(0) => builder,
            Some(capacity) => builder.capacity(capacity),
            None => builder.unbounded(),
        };
        if let Some(target) = time::optional(self.target_wait_ns, "target_wait_ns")? {
            builder = builder.target_wait(target);
        }
        if self.initial_limit != 0 {
            builder = builder.initial_limit(self.initial_limit);
        }
        if let Some(limit) = time::optional(self.max_wait_ns, "max_wait_ns")? {
            builder = builder.max_wait(limit);
        }
        if let Some(on_drop) = self.on_drop {
            let context = UserPtr::new(self.context);
            builder = builder.on_drop(move |task, reason| {
                if let Some(task) = raw::downcast::<Task>(task) {
                    // SAFETY: the user gave this function for these tasks and this context.
                    task.end(|function, arg| unsafe {
                        on_drop(Some(function), arg, policy::reason(reason), context.get());
                    });
                }
            });
        }
        let overflow = policy::overflow(self.overflow, "overflow")?;
        Ok(builder.overflow(overflow).priorities(self.priorities != 0))
    }

    /// Sets how keys share the workers.
    fn add_keys(&self, builder: Builder) -> Result<Builder> {
        let builder = builder.fair(self.fair != 0);
        match usize::try_from(self.key_limit) {
            Ok(0) => Ok(builder),
            Ok(limit) => Ok(builder.key_limit(limit)),
            Err(_) => Err(invalid!(
                "key_limit is {}; it must be 0 or more",
                self.key_limit
            )),
        }
    }

    /// Sets how each worker's thread is made.
    ///
    /// # Safety
    ///
    /// `thread_name` is NULL or a C string.
    unsafe fn add_threads(&self, mut builder: Builder, marks: Marks) -> Result<Builder> {
        if !self.thread_name.is_null() {
            // SAFETY: the caller's promise.
            let name = unsafe { CStr::from_ptr(self.thread_name) }.to_str();
            builder = builder.thread_name(name.map_err(|_| invalid!("thread_name is not UTF-8"))?);
        }
        if let Some(time) = time::optional(self.spin_ns, "spin_ns")? {
            builder = builder.spin(time);
        }
        if self.stack_size != 0 {
            builder = builder.stack_size(self.stack_size);
        }
        if self.on_start.is_some() && self.overflow == policy::WEIR_CALLER_RUNS {
            return Err(invalid!("on_start cannot be used with WEIR_CALLER_RUNS"));
        }
        let builder = match self.block_signals {
            0 => builder,
            #[cfg(unix)]
            _ => builder.block_signals(true),
            #[cfg(not(unix))]
            _ => return Err(crate::error::Errno::new(libc::ENOTSUP)),
        };
        Ok(worker::add_hooks(builder, self, marks))
    }
}

/// Like pool_init, with options; the queue is bounded unless they say otherwise. If a thread cannot
/// be started (EAGAIN) or on_start fails (ECANCELED), the other workers are stopped and joined.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pool_init_with(
    pool: *mut pool_t,
    options: *const pool_options_t,
) -> c_int {
    guard(|| {
        // SAFETY: the header's rules.
        let (slot, options) = unsafe { (Slot::reset(pool), sized::read(options)) };
        let options = options?;
        let report = |code| {
            if !options.start_error.is_null() {
                // SAFETY: the header's rules.
                unsafe { options.start_error.write(code) };
            }
        };
        report(0);
        let slot = slot?;
        let (marks, fence) = (slot.marks, Fence::register());
        let builder = options.add_queue(options.add_size(Pool::builder())?)?;
        let builder = options.add_keys(builder)?;
        // SAFETY: the header's rules.
        let built = unsafe { options.add_threads(builder, marks) }?.build();
        marks.finished.acquire();
        if let Some(code) = built.as_ref().err().and_then(worker::start_error) {
            report(code);
        }
        let (process, paused) = (Process::current(), AtomicBool::new(false));
        let running = Running {
            pool: built?,
            process,
            marks,
            paused,
            fair: options.fair != 0,
            serial_keys: options.key_limit == 1,
        };
        slot.gate.open(Box::new(running), fence);
        Ok(())
    })
}
