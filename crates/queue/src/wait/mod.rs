//! Sleeping and waking, for threads, futures and select alike.
//!
//! Whoever waits is a [`Waker`](std::task::Waker): a task's own, or a [`Parker`]'s for a
//! thread. It waits for an event in a [`WaitList`], and for a time with an [`Alarm`].

mod alarm;
mod blocking;
mod list;
mod park;
mod timeout;

pub use alarm::Alarm;
pub use blocking::Goal;
pub use list::{Order, Role, WaitList, Watch};
pub use park::{Parker, block_on};
pub use timeout::{Timeout, earliest, has_passed};
