//! How a worker's thread is made, and the users' hooks at its start and end.

use std::any::Any;
use std::fmt;
use std::io;
use std::time::Duration;

use weir_queue::raw::sync::thread::JoinHandle;
use weir_queue::raw::sys::Origin;
use weir_queue::raw::{Place, contain};

use crate::current::Identity;
use crate::error::{Error, HookError};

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
    /// Set by the build, unless it was chosen before.
    pub(crate) origin: Option<Origin>,
    pub(crate) idle_timeout: Duration,
    pub(crate) context: Option<Hook<Result<Box<dyn Any>, HookError>>>,
    pub(crate) on_start: Option<Hook<Result<(), HookError>>>,
    pub(crate) on_stop: Option<Hook<()>>,
    /// Entered around the hooks, which run on a worker but are not tasks.
    pub(crate) in_hook: Place,
}

impl Default for Setup {
    fn default() -> Self {
        Self {
            name: "weir".into(),
            stack_size: DEFAULT_STACK_SIZE,
            origin: None,
            idle_timeout: DEFAULT_IDLE_TIMEOUT,
            context: None,
            on_start: None,
            on_stop: None,
            in_hook: Place::default(),
        }
    }
}

impl Setup {
    /// Whether a worker can still fail to start once its thread exists.
    pub(crate) fn can_fail(&self) -> bool {
        self.context.is_some() || self.on_start.is_some()
    }

    pub(crate) fn origin(&self) -> Origin {
        self.origin.clone().unwrap_or_else(Origin::current)
    }

    /// The thread gets the pool's signal mask, CPUs and priority, whichever thread starts it.
    pub(crate) fn spawn(
        &self,
        index: usize,
        main: impl FnOnce() + Send + 'static,
    ) -> io::Result<JoinHandle<()>> {
        self.origin()
            .spawn(&self.name, index, self.stack_size, main)
    }

    pub(crate) fn start(&self, worker: &Identity) -> Result<(), Error> {
        let hooks = || {
            if let Some(make) = &self.context {
                let context = make(worker.index)?;
                worker.context.get_or_init(|| context);
            }
            self.on_start
                .as_ref()
                .map_or(Ok(()), |hook| hook(worker.index))
        };
        let outcome = self.in_hook.enter(|| contain(hooks));
        outcome
            .unwrap_or_else(|| Err("the hook panicked".into()))
            .map_err(Error::Start)
    }

    pub(crate) fn stop(&self, worker: &Identity) {
        if let Some(hook) = &self.on_stop {
            self.in_hook.enter(|| contain(|| hook(worker.index)));
        }
    }

    /// Drops what a worker leaves behind, which may run the user's destructors.
    pub(crate) fn dispose<T>(&self, remains: T) {
        self.in_hook.enter(|| contain(|| drop(remains)));
    }
}

impl fmt::Debug for Setup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Setup")
            .field("name", &self.name)
            .field("stack_size", &self.stack_size)
            .finish_non_exhaustive()
    }
}
