//! How long a call may wait.

use std::time::{Duration, Instant};

/// How long a call may wait. The clock is read only once the call knows that it has to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Timeout {
    /// Not at all: a try call.
    NoWait,
    /// For this long.
    After(Duration),
    /// Until then.
    At(Instant),
    /// Without limit.
    Forever,
}

impl Timeout {
    /// When the wait ends, if it starts now. A time that the clock cannot hold never comes.
    pub fn deadline(self) -> Option<Instant> {
        match self {
            Self::NoWait => Some(Instant::now()),
            Self::After(duration) => Instant::now().checked_add(duration),
            Self::At(deadline) => Some(deadline),
            Self::Forever => None,
        }
    }

    /// Starts the clock, for a call that may wait more than once.
    #[must_use]
    pub fn started(self) -> Self {
        match self {
            Self::After(_) => self.deadline().map_or(Self::Forever, Self::At),
            _ => self,
        }
    }
}

/// The first of two times, where `None` is never.
#[inline]
pub fn earliest(a: Option<Instant>, b: Option<Instant>) -> Option<Instant> {
    a.into_iter().chain(b).min()
}

/// Whether `deadline` has come, where `None` is never.
#[inline]
pub fn has_passed(deadline: Option<Instant>) -> bool {
    deadline.is_some_and(|deadline| Instant::now() >= deadline)
}
