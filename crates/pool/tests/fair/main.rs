//! Fair pools: keys, their limits and their counters.
#![cfg(not(loom))]

mod bad_input;
mod blocking;
#[path = "../common/mod.rs"]
mod common;
mod counters;
mod features;
mod key_limit;
mod order;
mod overflow;
mod support;
