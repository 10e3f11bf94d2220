//! The tests of weir-stream, a module to a feature.

mod backpressure;
mod cancel;
mod carry;
mod chunks;
mod ends;
mod failures;
mod hot;
mod hot_handlers;
mod keys;
mod map_async;
mod merge;
mod metrics;
mod operators;
#[cfg(target_os = "linux")]
mod own_thread;
mod par_map;
mod properties;
mod properties_in_flight;
mod protocol;
mod publish_on;
mod sources;
mod support;
