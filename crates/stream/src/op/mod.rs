//! The operators. Each is a stage that owns its upstream; `Flow` documents them.

pub(crate) mod backpressure;
pub(crate) mod chunks;
pub(crate) mod concurrent;
pub(crate) mod each;
mod handler;
pub(crate) mod map_async;
pub(crate) mod merge;
pub(crate) mod on_cancel;
pub(crate) mod pace;
pub(crate) mod par_map;
pub(crate) mod publish_on;
pub(crate) mod take;
pub(crate) mod zip;
