//! Groups: jobs that are waited for, limited and cancelled together. Scopes are built on them too.
//!
//! The scheduler has a group's waiting jobs and its limit. What is left for [`Shared`] is its count,
//! its errors and its cancellation.

mod api;
mod count;
mod error;
pub mod raw;
mod shared;

pub use api::{Group, GroupBuilder};
pub use error::GroupError;
pub(crate) use shared::{Rules, Shared};
