//! How a worker's thread is made, and the users' hooks at its start and end.

use std::any::Any;
use std::sync::Arc;
use std::time::Duration;

use weir_queue::raw::backoff::LongSpin;
use weir_queue::raw::{Section, contain};

use crate::error::{Error, HookError};
use crate::job::current::Identity;

/// What a pthread gets on Linux, and so what C tasks are written for. Rust's default is 2 MiB.
const DEFAULT_STACK_SIZE: usize = 8 << 20;
/// Reporting a panic with its backtrace takes over 32 KiB, and overflowing there would abort.
pub(crate) const MIN_STACK_SIZE: usize = 128 << 10;
/// Long enough that a pool under bursts keeps its threads.
const DEFAULT_IDLE_TIMEOUT: Duration = Duration::from_secs(10);

type Hook<T> = Box<dyn Fn(usize) -> T + Send + Sync>;

pub(crate) struct Setup {
    pub(crate) name: String,
    pub(crate) stack_size: usize,
    pub(crate) idle_timeout: Duration,
    pub(crate) spin: Option<Arc<LongSpin>>,
    pub(crate) context: Option<Hook<Result<Box<dyn Any>, HookError>>>,
    pub(crate) on_start: Option<Hook<Result<(), HookError>>>,
    pub(crate) on_stop: Option<Hook<()>>,
    /// Wraps all that a worker's thread does. It must call its argument once.
    pub(crate) around: fn(&dyn Fn()),
    #[cfg(feature = "tokio")]
    pub(crate) runtime: Option<tokio::runtime::Handle>,
    /// Entered around the hooks, which run on a worker but are not tasks.
    pub(crate) in_hook: Section,
}

impl Default for Setup {
    fn default() -> Self {
        Self {
            name: "weir".into(),
            stack_size: DEFAULT_STACK_SIZE,
            idle_timeout: DEFAULT_IDLE_TIMEOUT,
            spin: None,
            context: None,
            on_start: None,
            on_stop: None,
            around: |body| body(),
            #[cfg(feature = "tokio")]
            runtime: None,
            in_hook: Section::default(),
        }
    }
}

impl Setup {
    /// Calls `body` inside the pool's runtime, if it has been given one.
    #[inline]
    pub(crate) fn in_runtime(&self, body: impl FnOnce()) {
        // tokio panics on entering if the thread's locals are gone, and on leaving if `body` has
        // leaked a guard of its own. Neither may keep an accepted job from being run and counted.
        #[cfg(feature = "tokio")]
        if let Some(runtime) = &self.runtime {
            let entered = contain(|| runtime.enter());
            body();
            contain(|| drop(entered));
            return;
        }
        body();
    }

    /// Whether a worker can still fail to start once its thread exists.
    pub(super) fn has_start_hook(&self) -> bool {
        self.context.is_some() || self.on_start.is_some()
    }

    pub(super) fn start(&self, worker: &Identity) -> Result<(), Error> {
        let hooks = || {
            if let Some(make) = &self.context {
                let context = make(worker.index)?;
                worker.context.get_or_init(|| context);
            }
            self.on_start.iter().try_for_each(|hook| hook(worker.index))
        };
        let outcome = self.in_hook.enter(|| contain(hooks));
        outcome
            .unwrap_or_else(|| Err("the hook panicked".into()))
            .map_err(Error::Start)
    }

    pub(super) fn stop(&self, worker: &Identity) {
        if let Some(hook) = &self.on_stop {
            self.in_hook.enter(|| contain(|| hook(worker.index)));
        }
    }

    /// Drops what a worker leaves behind, which may run the user's destructors.
    pub(super) fn dispose<T>(&self, remains: T) {
        self.in_hook.enter(|| contain(|| drop(remains)));
    }
}
