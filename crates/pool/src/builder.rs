//! Making pools.

use std::any::Any;
use std::fmt;
use std::time::Duration;

use weir_queue::raw::backoff::LongSpin;
use weir_queue::raw::sys::Origin;
use weir_queue::raw::{Config, DropHandler, refuse_first};
use weir_queue::{DropReason, Overflow};

use crate::job::{Capture, Ledger, PanicHandler, capture_with};
use crate::sched::Discipline;
use crate::workers::{Core, MIN_STACK_SIZE, Setup, Size};
use crate::{Error, Pool, Submitter, Task};

/// Makes a pool with options.
///
/// ```
/// use std::time::Duration;
/// use weir_pool::{Overflow, Pool};
///
/// let pool = Pool::builder()
///     .workers(4)
///     .target_wait(Duration::from_millis(20))
///     .overflow(Overflow::Fail)
///     .build()?;
/// if pool.submit(|| println!("served")).is_err() {
///     println!("busy, try later");
/// }
/// # Ok::<(), weir_pool::Error>(())
/// ```
#[derive(Default)]
#[must_use]
pub struct Builder {
    config: Config,
    /// The maximum, in an elastic pool.
    workers: usize,
    min_workers: Option<usize>,
    discipline: Discipline,
    block_signals: bool,
    /// In place of that of the thread that builds the pool.
    pub(crate) origin: Option<Origin>,
    pub(crate) setup: Setup,
    on_drop: Option<DropHandler<Task>>,
    on_panic: Option<PanicHandler>,
    capture: Option<Capture>,
}

impl Builder {
    /// Has this many workers, up to [`MAX_WORKERS`](crate::MAX_WORKERS). The default, 0, is one per
    /// CPU that the process may use.
    pub fn workers(mut self, workers: usize) -> Self {
        (self.min_workers, self.workers) = (None, workers);
        self
    }

    /// Starts with `min` workers, which may be none. Whenever a task finds none idle it starts
    /// another, up to `max` (0: one per CPU), which retires after the
    /// [`idle_timeout`](Self::idle_timeout). If that fails the pool works on, and tries again later;
    /// a drain waits for that if no worker is left.
    pub fn elastic(mut self, min: usize, max: usize) -> Self {
        (self.min_workers, self.workers) = (Some(min), max);
        self
    }

    /// How long a worker above an elastic pool's minimum stays without a task. The default is 10 s.
    pub fn idle_timeout(mut self, timeout: Duration) -> Self {
        self.setup.idle_timeout = timeout;
        self
    }

    /// Keeps a worker that has run out of work spinning for `time`, so that the next task or fork starts
    /// without a wake-up. Each uses a whole CPU, and at most one fewer than there are CPUs spin at
    /// once. By default a worker sleeps within some tens of microseconds.
    pub fn spin(mut self, time: Duration) -> Self {
        self.setup.spin = (!time.is_zero()).then(|| LongSpin::new(time).into());
        self
    }

    /// Holds exactly `capacity` waiting tasks, from 1 to [`MAX_CAPACITY`](crate::MAX_CAPACITY).
    /// Running tasks do not count. The default is 1,024.
    pub fn capacity(mut self, capacity: usize) -> Self {
        self.config.capacity = Some(capacity);
        self
    }

    /// Has no capacity, and aborts the process if memory runs out.
    /// [`target_wait`](Self::target_wait) still limits it.
    pub fn unbounded(mut self) -> Self {
        self.config.capacity = None;
        self
    }

    /// What to do with a new task at the limit. The default is to wait.
    pub fn overflow(mut self, overflow: Overflow) -> Self {
        self.config.overflow = overflow;
        self
    }

    /// Keeps the limit, never above the capacity, where an accepted task waits about `target` at the
    /// measured rate of service. The overflow policy applies at that limit, which starts at one task
    /// per worker. Each priority, each group with a limit and each key has such a limit of its own.
    ///
    /// It is a target and not a bound: tasks already accepted when the work slows wait longer.
    pub fn target_wait(mut self, target: Duration) -> Self {
        self.config.target_wait = Some(target);
        self
    }

    /// Starts the limit of [`target_wait`](Self::target_wait) at `tasks`, for a burst that comes
    /// before anything has been measured. The first few tasks that end move it to the measured one.
    pub fn initial_limit(mut self, tasks: usize) -> Self {
        self.config.initial_limit = Some(tasks);
        self
    }

    /// Never starts a task that has waited longer than `limit`, but drops it as
    /// [`Expired`](DropReason::Expired). Delayed and periodic tasks, and the jobs of scopes, do
    /// not expire.
    pub fn max_wait(mut self, limit: Duration) -> Self {
        self.config.max_wait = Some(limit);
        self
    }

    /// Has three [priorities](crate::Priority), each first in, first out and with the full capacity.
    pub fn priorities(mut self, enabled: bool) -> Self {
        self.discipline.has_priorities = enabled;
        self
    }

    /// Shares the workers' time equally, or [by weight](Submitter::set_key_weight), among the
    /// [keys](crate::TaskOptions::key) that have tasks waiting. One key's tasks start in order.
    ///
    /// Each key has a limit of its own, and the overflow policy acts only on the key that is at it. A key
    /// may not hold more slots than it leaves free, nor more tasks than it can start within
    /// [`target_wait`](Self::target_wait). Not with [`priorities`](Self::priorities).
    ///
    /// ```
    /// use std::time::Duration;
    /// use weir_pool::{Overflow, Pool};
    ///
    /// let builder = Pool::builder().fair(true).overflow(Overflow::Fail);
    /// let pool = builder.target_wait(Duration::from_millis(50)).initial_limit(100).build()?;
    /// for tenant in [7, 7, 12] {
    ///     pool.task().key(tenant).submit(move || println!("for {tenant}"))?;
    /// }
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn fair(mut self, enabled: bool) -> Self {
        self.discipline.is_fair = enabled;
        self
    }

    /// Runs at most `tasks` of one key at once, in a [`fair`](Self::fair) pool. Key 0 is exempt. With a
    /// limit of one, each task sees all that the one before it did.
    pub fn key_limit(mut self, tasks: usize) -> Self {
        self.discipline.key_limit = Some(tasks);
        self
    }

    /// Passes each task that was accepted and will not run to `handler`, once.
    ///
    /// The handler runs with no lock held, on whichever thread caused the drop, perhaps on several at
    /// once and before the submit returns. It may use the pool; a submit that finds it full is then
    /// refused. A panic in it is reported by the panic hook and goes no further.
    ///
    /// The pool owns its handlers and hooks. One that owned a [`Submitter`] of the same pool would
    /// keep both in memory for ever, so reach the pool through a [`Weak`](std::sync::Weak).
    pub fn on_drop(mut self, handler: impl Fn(Task, DropReason) + Send + Sync + 'static) -> Self {
        self.on_drop = Some(Box::new(handler));
        self
    }

    /// Passes the payload of each panic that has no handle to go to, to `handler`. With or without
    /// it, the worker lives and the task counts as `failed`.
    ///
    /// The handler runs on the thread that ran the task, with two exceptions. A panic left in a
    /// finished handle is passed on by the thread that drops the handle. If a scope's closure panics
    /// as well as a job, the job's panic is passed on by the scope's caller.
    pub fn on_panic(
        mut self,
        handler: impl Fn(Box<dyn Any + Send>) + Send + Sync + 'static,
    ) -> Self {
        self.on_panic = Some(Box::new(handler));
        self
    }

    /// Names the threads `name-0`, `name-1` and so on. The default is `weir`. Linux shows 15
    /// bytes, so there a longer name is cut short before its index.
    pub fn thread_name(mut self, name: impl Into<String>) -> Self {
        self.setup.name = name.into();
        self
    }

    /// The size of each worker's stack in bytes, raised to 128 KiB if it is less. The default is 8 MiB.
    pub fn stack_size(mut self, bytes: usize) -> Self {
        self.setup.stack_size = bytes.max(MIN_STACK_SIZE);
        self
    }

    /// Blocks every asynchronous signal in the workers, so that the program's own threads get them.
    /// By default workers have the mask of the thread that builds the pool.
    #[cfg(unix)]
    pub fn block_signals(mut self, enabled: bool) -> Self {
        self.block_signals = enabled;
        self
    }

    /// Calls `hook` with its index on each worker, before its first task. If it fails, so does the
    /// [`build`](Self::build) or [`resize`](Pool::resize) that started the worker.
    pub fn on_start<E>(
        mut self,
        hook: impl Fn(usize) -> Result<(), E> + Send + Sync + 'static,
    ) -> Self
    where
        E: Into<Box<dyn std::error::Error + Send + Sync>>,
    {
        self.setup.on_start = Some(Box::new(move |index| hook(index).map_err(Into::into)));
        self
    }

    /// Calls `hook` with its index on each worker that started, after its last task.
    pub fn on_stop(mut self, hook: impl Fn(usize) + Send + Sync + 'static) -> Self {
        self.setup.on_stop = Some(Box::new(hook));
        self
    }

    /// Gives each worker a value of its own, such as a connection, which its tasks reach through
    /// [`with_context`](crate::with_context). It is made on the worker before the start hook, and
    /// fails in the same way. It is dropped there after the stop hook.
    ///
    /// ```
    /// use std::cell::RefCell;
    /// use std::convert::Infallible;
    ///
    /// type Scratch = RefCell<Vec<u8>>;
    /// let pool = weir_pool::Pool::builder().context(|_| Ok::<_, Infallible>(Scratch::default())).build()?;
    /// pool.submit(|| weir_pool::with_context(|scratch: &Scratch| scratch.borrow_mut().clear()).unwrap())?;
    /// pool.shutdown()?;
    /// assert_eq!(pool.stats().failed, 0);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn context<C: Any, E>(
        mut self,
        make: impl Fn(usize) -> Result<C, E> + Send + Sync + 'static,
    ) -> Self
    where
        E: Into<Box<dyn std::error::Error + Send + Sync>>,
    {
        self.setup.context = Some(Box::new(move |index| {
            Ok(Box::new(make(index).map_err(Into::into)?))
        }));
        self
    }

    /// Carries a value, such as a request's id, from each submitter to its task. `capture` runs on
    /// the submitting thread, during the submit. When the task's turn comes, `around` is given the
    /// value and the task to call.
    ///
    /// ```
    /// use std::cell::Cell;
    ///
    /// thread_local!(static REQUEST: Cell<u64> = const { Cell::new(0) });
    /// let builder = weir_pool::Pool::builder().carry(
    ///     || REQUEST.get(),
    ///     |request, task| {
    ///         let outer = REQUEST.replace(*request);
    ///         task();
    ///         REQUEST.set(outer);
    ///     },
    /// );
    /// let pool = builder.build()?;
    /// REQUEST.set(7);
    /// assert_eq!(pool.spawn(|| REQUEST.get())?.wait()?, 7);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// A thread may run one task in the middle of another, as a worker that waits does. So `around`
    /// should set the value even if it is an empty one, and then put back what was there. A task's
    /// panic does not unwind through it.
    ///
    /// It applies to every kind of task, and to the stages of streams on this pool, but not to forks
    /// or to the drop and panic handlers. The tasks of a batch share one value, as do the runs of a
    /// periodic task. A submit that is refused may have captured too, and an async one captures at
    /// each attempt.
    ///
    /// Neither function, nor the value's destructor, runs with a lock held. A panic in them is
    /// reported by the panic hook and goes no further. The task still runs exactly once: without the
    /// value, if `capture` panicked or `around` did not call it.
    ///
    /// Each call adds a value to carry. The first call's `around` is the outermost.
    pub fn carry<C: Send + Sync + 'static>(
        mut self,
        capture: impl Fn() -> C + Send + Sync + 'static,
        around: impl Fn(&C, &mut dyn FnMut()) + Send + Sync + 'static,
    ) -> Self {
        self.capture = Some(capture_with(self.capture.take(), capture, around));
        self.discipline.carries = true;
        self
    }

    /// [Carries](Self::carry) the submitter's current `tracing` span, so that its task runs in that
    /// span and in no other. It needs the `tracing` feature.
    ///
    /// The span stays open until the task has ended or been dropped. The subscriber is not carried, so
    /// it should be the global one.
    #[cfg(feature = "tracing")]
    pub fn carry_span(self) -> Self {
        self.carry(tracing::Span::current, crate::tracing_span::run_in)
    }

    /// Puts the workers inside a tokio runtime, so that their tasks, hooks and contexts, and the
    /// stages of streams, can make its timers and sockets and call `tokio::spawn`. So is a task that
    /// its submitter runs under [`CallerRuns`](Overflow::CallerRuns), but not the part of a fork that
    /// another thread does. It needs the `tokio` feature.
    ///
    /// The workers neither drive the runtime nor keep it running, so shut the pool down first.
    #[cfg(feature = "tokio")]
    pub fn runtime(mut self, runtime: tokio::runtime::Handle) -> Self {
        self.setup.runtime = Some(runtime);
        self
    }

    fn check(&self) -> Result<Size, Error> {
        let caller_runs = self.config.overflow == Overflow::CallerRuns;
        let Discipline {
            has_priorities,
            is_fair,
            key_limit,
            ..
        } = self.discipline;
        let faults = [
            (
                is_fair && has_priorities,
                "fair cannot be used with priorities",
            ),
            (key_limit == Some(0), "key_limit must be at least 1"),
            (
                key_limit.is_some() && !is_fair,
                "key_limit needs a fair pool",
            ),
            (
                caller_runs && self.setup.context.is_some(),
                "a worker context cannot be used when the caller runs tasks",
            ),
            (
                self.setup.name.contains('\0'),
                "thread_name must not contain a NUL",
            ),
            (
                self.setup.stack_size > isize::MAX as usize,
                "stack_size must be less than half the address space",
            ),
        ];
        refuse_first(&faults).map_err(Error::from_build)?;
        match self.min_workers {
            Some(min) => Size::elastic(min, self.workers),
            None => Size::fixed(self.workers),
        }
    }

    /// Makes the pool and starts its workers.
    ///
    /// # Errors
    ///
    /// An option is out of range or does not go with another, there is no memory for the capacity, or
    /// a worker could not start. Those that did start have been stopped and joined.
    pub fn build(self) -> Result<Pool, Error> {
        let size = self.check()?;
        let mut origin = self.origin.unwrap_or_else(Origin::current);
        if self.block_signals {
            origin = origin.blocking_signals();
        }
        let ledger = Ledger::new(self.on_drop, self.on_panic, self.capture);
        let core = Core::new(&self.config, self.discipline, ledger, self.setup, origin)?;
        // If a worker fails to start, dropping this shuts the others down.
        let pool = Pool {
            submitter: Submitter { core },
            is_detached: false.into(),
        };
        pool.core.resize(size)?;
        Ok(pool)
    }
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder")
            .field("workers", &self.workers)
            .field("config", &self.config)
            .finish_non_exhaustive()
    }
}
