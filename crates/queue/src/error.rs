//! The errors of queues and timers. Those of a send hand the item back.

use std::error::Error;
use std::fmt;

/// Why an item or a task was not accepted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Refusal {
    /// There was no room, and the call may not wait: it is a try call, the policy is
    /// [`Fail`](crate::Overflow::Fail), or it came from the queue's own drop handler.
    Full,
    /// There was still no room when the time ran out.
    Timeout,
    /// The queue is closed, or the pool shut down.
    Closed,
    /// The item alone weighs more than the queue's `max_weight`.
    TooHeavy,
    /// The task is delayed or periodic, and the timer thread could not be started. Only pools
    /// give this.
    NoThread,
    /// A drop handler submitted a task whose token or group is cancelled. To accept and drop it
    /// would call the handler from inside itself. Only pools give this.
    Cancelled,
    /// The task has a key, and the pool was not made fair. Only pools give this.
    NotFair,
}

impl Refusal {
    /// Whether the cause was lack of room: [`Full`](Self::Full) or [`Timeout`](Self::Timeout).
    pub fn is_full(self) -> bool {
        matches!(self, Self::Full | Self::Timeout)
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Full => "the queue is full",
            Self::Timeout => "timed out waiting for room in a full queue",
            Self::Closed => "the queue is closed",
            Self::TooHeavy => "the item weighs more than the queue's max_weight",
            Self::NoThread => "the timer thread could not be started",
            Self::Cancelled => "the task's token or group is cancelled",
            Self::NotFair => "the task has a key, and the pool was not made fair",
        })
    }
}

/// A send was refused. It holds the item.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct SendError<T> {
    pub(crate) kind: Refusal,
    pub(crate) item: T,
}

impl<T> SendError<T> {
    /// Why the send was refused.
    pub fn kind(&self) -> Refusal {
        self.kind
    }

    /// Whether there was no room, at once or when the time ran out.
    pub fn is_full(&self) -> bool {
        self.kind.is_full()
    }

    /// Whether the queue is closed.
    pub fn is_closed(&self) -> bool {
        self.kind == Refusal::Closed
    }

    /// The item that was not sent.
    pub fn into_inner(self) -> T {
        self.item
    }
}

impl<T> fmt::Debug for SendError<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SendError")
            .field("kind", &self.kind)
            .finish_non_exhaustive()
    }
}

impl<T> fmt::Display for SendError<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.kind.fmt(f)
    }
}

/// A batch stopped short. The items that were not accepted are still in the caller's `Vec`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BatchError {
    accepted: usize,
    kind: Refusal,
}

impl BatchError {
    /// How many items were accepted before the refusal.
    pub fn accepted(&self) -> usize {
        self.accepted
    }

    /// Why the next one was refused.
    pub fn kind(&self) -> Refusal {
        self.kind
    }
}

/// The result of a batch that accepted `accepted` items and ended with `outcome`.
///
/// # Errors
///
/// If `outcome` is one.
pub fn batch_result(accepted: usize, outcome: Result<(), Refusal>) -> Result<usize, BatchError> {
    outcome
        .map(|()| accepted)
        .map_err(|kind| BatchError { accepted, kind })
}

impl fmt::Display for BatchError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({} of the batch accepted)", self.kind, self.accepted)
    }
}

/// The queue is closed, and every item has been taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RecvError;

impl fmt::Display for RecvError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the queue is closed and empty")
    }
}

/// Why a receive that may not wait got nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TryRecvError {
    /// There is no item now.
    Empty,
    /// The queue is closed, and every item has been taken.
    Closed,
}

impl fmt::Display for TryRecvError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Empty => f.write_str("the queue is empty"),
            Self::Closed => RecvError.fmt(f),
        }
    }
}

/// Why a timed receive got nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RecvTimeoutError {
    /// No item came in time.
    Timeout,
    /// The queue is closed, and every item has been taken.
    Closed,
}

impl fmt::Display for RecvTimeoutError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Timeout => f.write_str("timed out waiting for an item"),
            Self::Closed => RecvError.fmt(f),
        }
    }
}

/// Why a queue or a timer could not be made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum BuildError {
    /// An option is out of range, or does not go with another. The text says which. It is for
    /// people, and its wording may change.
    Invalid(&'static str),
    /// There is no memory for that capacity.
    OutOfMemory,
}

impl BuildError {
    /// Fails with the text of the first fault that holds.
    pub(crate) fn refuse_first(faults: &[(bool, &'static str)]) -> Result<(), Self> {
        faults
            .iter()
            .find(|fault| fault.0)
            .map_or(Ok(()), |fault| Err(Self::Invalid(fault.1)))
    }
}

impl fmt::Display for BuildError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Invalid(why) => why,
            Self::OutOfMemory => "there is no memory for a queue of that capacity",
        })
    }
}

/// A limit was not between 1 and the capacity, or the queue has no capacity to limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LimitError {
    pub(crate) capacity: Option<usize>,
}

impl fmt::Display for LimitError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.capacity {
            Some(capacity) => write!(f, "limit must be between 1 and the capacity, {capacity}"),
            None => f.write_str(
                "limit cannot be set on an unbounded queue, a rendezvous queue or a timer",
            ),
        }
    }
}

/// Why a select took no case.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SelectError {
    /// No case was ready, and the call may not wait.
    NotReady,
    /// No case became ready in time.
    Timeout,
    /// Every case is disabled and there is no timeout, so the call would wait for ever.
    NoLiveCase,
    /// There are more than [`MAX_SELECT_CASES`](crate::MAX_SELECT_CASES) cases.
    TooManyCases,
}

impl fmt::Display for SelectError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NotReady => "no case of the select is ready",
            Self::Timeout => "timed out waiting for a case of the select",
            Self::NoLiveCase => "a select with no live case and no timeout would wait for ever",
            Self::TooManyCases => "a select takes at most 65536 cases",
        })
    }
}

impl Error for Refusal {}
impl<T> Error for SendError<T> {}
impl Error for BatchError {}
impl Error for RecvError {}
impl Error for TryRecvError {}
impl Error for RecvTimeoutError {}
impl Error for BuildError {}
impl Error for LimitError {}
impl Error for SelectError {}
