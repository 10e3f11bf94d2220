//! The queues as their users see them, a module per feature.
#![cfg(not(loom))]

mod bad_input;
mod descriptor;
mod flavours;
mod handler;
mod limits;
mod metrics;
mod properties;
mod select;
mod select_macro;
mod support;
mod target_wait;
mod tasks;
mod timers;
