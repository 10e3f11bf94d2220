//! Time as C passes it: `int64_t` nanoseconds on the monotonic clock.

use std::time::Duration;

use weir_queue::raw::Timeout;
use weir_queue::raw::sys::monotonic_time;

use crate::error::{Errno, Result, invalid};

/// `WEIR_FOREVER`, which `weir.h.in` defines so that it has the type `int64_t`.
pub(crate) const FOREVER: i64 = i64::MAX;

/// How long a call may wait.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Wait {
    No,
    For(Duration),
    Forever,
}

impl Wait {
    #[inline(always)]
    pub(crate) fn from_ns(timeout_ns: i64) -> Self {
        match timeout_ns {
            FOREVER => Self::Forever,
            ..=0 => Self::No,
            _ => Self::For(Duration::from_nanos(timeout_ns.unsigned_abs())),
        }
    }

    /// The longest wait, if there is one.
    pub(crate) fn limit(self) -> Option<Duration> {
        match self {
            Self::No => Some(Duration::ZERO),
            Self::For(time) => Some(time),
            Self::Forever => None,
        }
    }

    /// The result of a call that needed longer than this.
    pub(crate) fn ran_out(self) -> Errno {
        match self {
            Self::No => Errno::AGAIN,
            Self::For(_) | Self::Forever => Errno::TIMEDOUT,
        }
    }
}

impl From<Wait> for Timeout {
    #[inline(always)]
    fn from(wait: Wait) -> Self {
        match wait {
            Wait::No => Self::NoWait,
            Wait::For(time) => Self::After(time),
            Wait::Forever => Self::Forever,
        }
    }
}

/// Reads a delay, where a time that has already passed means "now".
pub(crate) fn delay(ns: i64) -> Duration {
    Duration::from_nanos(ns.max(0).unsigned_abs())
}

/// How long it is until a time on the clock of `weir_now`; zero if that has passed.
pub(crate) fn until(time_ns: i64) -> Duration {
    delay(time_ns.saturating_sub(weir_now()))
}

/// Reads a time that must be above zero, such as a period.
pub(crate) fn positive(ns: i64, name: &str) -> Result<Duration> {
    match ns {
        1.. => Ok(delay(ns)),
        _ => Err(invalid!("{name} is {ns}; it must be above 0")),
    }
}

/// Reads a time in an options struct, where zero means that the option is not set.
pub(crate) fn optional(ns: i64, name: &str) -> Result<Option<Duration>> {
    (ns != 0).then(|| positive(ns, name)).transpose()
}

/// Gives a duration to C. One of more than 292 years becomes `WEIR_FOREVER`.
pub(crate) fn to_ns(duration: Duration) -> i64 {
    duration.as_nanos().try_into().unwrap_or(FOREVER)
}

/// The time on the monotonic clock (CLOCK_MONOTONIC), in nanoseconds.
#[unsafe(no_mangle)]
pub extern "C" fn weir_now() -> i64 {
    to_ns(monotonic_time())
}
