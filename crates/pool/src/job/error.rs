//! Why a job has no result.

use std::any::Any;
use std::sync::{Mutex, PoisonError};
use std::{error, fmt};

use weir_queue::DropReason;

use crate::error::Error;

/// Why a [`Handle`](crate::Handle) has no result.
#[derive(Debug)]
#[non_exhaustive]
pub enum TaskError {
    /// The task panicked.
    Panicked(Panic),
    /// The task was dropped without running, or its schedule has ended.
    Dropped(DropReason),
    /// An earlier call on this handle took the outcome.
    Taken,
    /// The wait was made from inside the task, or from inside its drop handler. Or the task must
    /// follow those that wait for it, since they fill its [`key_limit`](crate::Builder::key_limit).
    Deadlock,
    /// The handle was inherited through `fork`.
    Forked,
}

impl fmt::Display for TaskError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Panicked(panic) => match panic.message() {
                Some(message) => write!(f, "the task panicked: {message}"),
                None => f.write_str("the task panicked"),
            },
            Self::Dropped(reason) => write!(f, "the task was dropped ({reason})"),
            Self::Taken => f.write_str("the task's outcome was already taken"),
            Self::Deadlock => Error::Deadlock.fmt(f),
            Self::Forked => Error::Forked.fmt(f),
        }
    }
}

impl error::Error for TaskError {}

/// A task's panic. Unlike the bare payload it is `Sync`, so `?` can box it.
pub struct Panic(Box<Mutex<Box<dyn Any + Send>>>);

impl Panic {
    pub(super) fn new(payload: Box<dyn Any + Send>) -> Self {
        Self(Box::new(Mutex::new(payload)))
    }

    /// The text, if the payload is one, as it is after `panic!`.
    pub fn message(&self) -> Option<String> {
        let payload = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let fixed = payload.downcast_ref::<&str>().map(|&text| text.to_owned());
        fixed.or_else(|| payload.downcast_ref().cloned())
    }

    /// The payload, for [`resume_unwind`](std::panic::resume_unwind).
    pub fn into_payload(self) -> Box<dyn Any + Send> {
        self.0.into_inner().unwrap_or_else(PoisonError::into_inner)
    }
}

impl fmt::Debug for Panic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Panic").field(&self.message()).finish()
    }
}
