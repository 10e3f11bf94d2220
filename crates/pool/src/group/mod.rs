//! Groups: jobs that are waited for, limited and cancelled together. Scopes are built on them too.
//!
//! The scheduler has a group's waiting jobs, its limit and its count, in a tracked sub-queue. What is
//! left for [`Shared`] is its errors and its cancellation.

mod api;
mod error;
pub mod raw;
mod shared;

pub use api::{Group, GroupBuilder};
pub use error::GroupError;
pub(crate) use shared::{Rules, Shared};
