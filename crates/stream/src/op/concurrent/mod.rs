//! What `par_map` and `map_async` have in common: the order of their results, and what becomes of an
//! item that fails. They differ only in where the user's step runs.

mod policy;
mod retry;
mod window;

pub(super) use self::policy::{Attempt, Policy, Verdict};
pub use self::retry::Retry;
pub(super) use self::window::{Outcome, Place, Window};
