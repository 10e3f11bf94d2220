//! The tests of weir-stream, a module to a feature.

mod backpressure;
mod carry;
mod chunks;
mod ends;
mod hot;
mod metrics;
mod operators;
#[cfg(target_os = "linux")]
mod own_thread;
mod par_map;
mod properties;
mod protocol;
mod publish_on;
mod sources;
mod support;
