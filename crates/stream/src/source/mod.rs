//! Where streams begin.

pub(crate) mod inlet;
pub(crate) mod lazy;
pub(crate) mod queue;
