//! Why a stream ended early, and why a pipeline could not be built.

use std::any::Any;
use std::convert::Infallible;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};

use weir_pool::Caused;
use weir_pool::raw::caused;
use weir_queue::raw::contain;

/// Why a stream ended before its source did. `E` is the type of the user's own errors.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Error<E = Infallible> {
    /// The user's code reported this error.
    Failed(E),
    /// The user's code panicked, with this message.
    Panicked(String),
    /// An item met a full buffer whose policy is to fail, or a publisher sent more than was asked.
    Overflow,
    /// An item weighs more than a buffer or a chunk may hold.
    TooHeavy,
    /// The subscriber requested zero items.
    InvalidRequest,
    /// The pool under the stream was shut down, or no thread could be started to run it.
    ShutDown,
    /// The other end went away: a queue's receivers, or a publisher that never ended its stream.
    Disconnected,
    /// An item took longer than its stage's `timeout`.
    TimedOut,
}

impl<E> Error<E> {
    /// Converts the user's error, and leaves any other as it is.
    pub fn map<F>(self, convert: impl FnOnce(E) -> F) -> Error<F> {
        match self {
            Self::Failed(error) => Error::Failed(convert(error)),
            Self::Panicked(message) => Error::Panicked(message),
            Self::Overflow => Error::Overflow,
            Self::TooHeavy => Error::TooHeavy,
            Self::InvalidRequest => Error::InvalidRequest,
            Self::ShutDown => Error::ShutDown,
            Self::Disconnected => Error::Disconnected,
            Self::TimedOut => Error::TimedOut,
        }
    }

    /// Makes the user's error the [`source`](std::error::Error::source), so that `?` keeps the
    /// chain of causes. An `Error` has none, since `E` need not be an error type.
    ///
    /// ```
    /// use std::error::Error as _;
    /// use std::num::ParseIntError;
    /// use weir_stream::{Error, Flow, from_iter};
    ///
    /// let numbers = from_iter(["1", "two"]).try_map(str::parse::<u32>);
    /// let error = numbers.last().map_err(Error::with_source).unwrap_err();
    /// assert!(error.source().is_some_and(|cause| cause.is::<ParseIntError>()));
    /// ```
    pub fn with_source(self) -> Caused
    where
        E: Into<Box<dyn std::error::Error + Send + Sync>>,
    {
        let mut source = None;
        let summary = self.map(|error| {
            source = Some(error.into());
            "a stage failed"
        });
        caused(summary.to_string(), source)
    }
}

impl Error {
    /// Gives an error that holds none of the user's whatever type is wanted.
    pub(crate) fn widen<E>(self) -> Error<E> {
        self.map(|never| match never {})
    }
}

impl<E: fmt::Display> fmt::Display for Error<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Failed(error) => return error.fmt(f),
            Self::Panicked(message) => return write!(f, "a stage panicked: {message}"),
            Self::Overflow => "an item arrived with no demand and no room for it",
            Self::TooHeavy => "an item weighs more than the limit",
            Self::InvalidRequest => "a request must be above zero (Reactive Streams rule 3.9)",
            Self::ShutDown => "the pool under the stream was shut down",
            Self::Disconnected => "the other end of the stream went away",
            Self::TimedOut => "an item took longer than its timeout",
        })
    }
}

impl<E: fmt::Debug + fmt::Display> std::error::Error for Error<E> {}

/// Runs the user's code, and turns a panic into the error that will end the stream.
#[inline(always)]
pub(crate) fn guard<R, E>(code: impl FnOnce() -> R) -> Result<R, Error<E>> {
    // What the code may have left half done is never used again: its stage ends here.
    catch_unwind(AssertUnwindSafe(code)).map_err(|payload| Error::Panicked(message(payload)))
}

#[cold]
fn message(payload: Box<dyn Any + Send>) -> String {
    let text = payload.downcast_ref::<String>().map(String::as_str);
    let text = text
        .or_else(|| payload.downcast_ref().copied())
        .unwrap_or("(no message)")
        .to_owned();
    contain(|| drop(payload));
    text
}

/// A pipeline was given a setting that cannot work.
#[derive(Debug)]
#[non_exhaustive]
pub enum BuildError {
    /// An argument is zero.
    #[non_exhaustive]
    Zero {
        /// Which one, in words for people to read. The words may change in any release.
        argument: &'static str,
    },
    /// A rate is not a finite number, or is less than one item a year.
    Rate(f64),
    /// The queue behind a buffer could not be built.
    Queue(weir_queue::BuildError),
}

impl BuildError {
    /// Refuses the zero of any type of number or time.
    pub(crate) fn if_zero<N: Default + PartialEq>(
        value: N,
        argument: &'static str,
    ) -> Result<N, Self> {
        if value == N::default() {
            Err(Self::Zero { argument })
        } else {
            Ok(value)
        }
    }
}

impl From<weir_queue::BuildError> for BuildError {
    fn from(error: weir_queue::BuildError) -> Self {
        Self::Queue(error)
    }
}

impl fmt::Display for BuildError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Zero { argument } => write!(f, "{argument} is 0; it must be above 0"),
            Self::Rate(rate) => {
                write!(
                    f,
                    "the rate is {rate} items a second; it must be finite and at least one a year"
                )
            }
            Self::Queue(error) => error.fmt(f),
        }
    }
}

impl std::error::Error for BuildError {}
