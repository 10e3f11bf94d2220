//! The errors of pools.

use std::sync::{Mutex, PoisonError};
use std::{error, fmt, io};

use weir_queue::{BuildError, Refusal};

pub(crate) type HookError = Box<dyn error::Error + Send + Sync>;

/// Why a call on a pool failed, other than a submit.
#[derive(Debug)]
#[non_exhaustive]
pub enum Error {
    /// An argument is out of range, or does not go with another. The text says which. It is for
    /// people, and its wording may change.
    Invalid(&'static str),
    /// There is no memory for that capacity.
    OutOfMemory,
    /// A thread could not be started.
    Spawn(io::Error),
    /// A worker's start hook or context failed, with this error.
    Start(Box<dyn error::Error + Send + Sync>),
    /// The time ran out.
    Timeout,
    /// The call would wait for the task or callback that made it.
    Deadlock,
    /// The pool is shut down, or shutting down.
    Closed,
    /// The pool was inherited through `fork`, without its threads.
    Forked,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Invalid(why) => why,
            Self::OutOfMemory => "there is no memory for a pool of that capacity",
            Self::Spawn(_) => "a thread could not be started",
            Self::Start(_) => "a worker's start hook failed",
            Self::Timeout => "timed out waiting for the pool",
            Self::Deadlock => "the call would wait for the task or callback that made it",
            Self::Closed => "the pool is shut down",
            Self::Forked => "the pool belongs to the parent of this forked process",
        })
    }
}

impl error::Error for Error {
    fn source(&self) -> Option<&(dyn error::Error + 'static)> {
        match self {
            Self::Spawn(source) => Some(source),
            Self::Start(source) => Some(&**source),
            _ => None,
        }
    }
}

impl Error {
    pub(crate) fn from_build(error: BuildError) -> Self {
        match error {
            BuildError::Invalid(why) => Self::Invalid(why),
            _ => Self::OutOfMemory,
        }
    }
}

/// A task was refused. It holds the task.
///
/// It is `Sync` even if the task is not, so `?` can box it.
pub struct SubmitError<F> {
    kind: Refusal,
    /// Never locked: the mutex is only there to be `Sync`.
    task: Mutex<F>,
}

impl<F> SubmitError<F> {
    #[cold]
    pub(crate) fn new(kind: Refusal, task: F) -> Self {
        Self {
            kind,
            task: Mutex::new(task),
        }
    }

    /// Why the task was refused.
    pub fn kind(&self) -> Refusal {
        self.kind
    }

    /// Whether there was no room, at once or when the time ran out.
    pub fn is_full(&self) -> bool {
        self.kind.is_full()
    }

    /// Whether the pool is shut down, or was inherited through `fork`.
    pub fn is_closed(&self) -> bool {
        self.kind == Refusal::Closed
    }

    /// The task, which has not run.
    pub fn into_inner(self) -> F {
        self.task
            .into_inner()
            .unwrap_or_else(PoisonError::into_inner)
    }
}

impl<F> fmt::Debug for SubmitError<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SubmitError")
            .field("kind", &self.kind)
            .finish_non_exhaustive()
    }
}

impl<F> fmt::Display for SubmitError<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind {
            Refusal::Full => f.write_str("the pool is full"),
            Refusal::Timeout => f.write_str("timed out waiting for room in a full pool"),
            Refusal::Closed => Error::Closed.fmt(f),
            kind => kind.fmt(f),
        }
    }
}

impl<F> error::Error for SubmitError<F> {}
