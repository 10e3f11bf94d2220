//! Sleeping and waking, for threads, futures and select alike.
//!
//! Whoever waits is a [`Waker`](std::task::Waker): a task's own, or a [`Parker`]'s for a
//! thread. It waits for an event in a [`WaitList`], and for a time with an [`Alarm`].

mod alarm;
mod blocking;
mod line;
mod list;
mod park;
mod roster;
mod timeout;

pub use alarm::Alarm;
pub use blocking::Goal;
pub(crate) use line::Line;
pub use list::{WaitList, Watch};
pub(crate) use park::Parkers;
pub use park::{Parker, block_on};
pub use roster::{Order, Role};
pub use timeout::{Timeout, earliest, has_passed};
