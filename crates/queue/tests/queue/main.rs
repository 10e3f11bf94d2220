//! The queues as their users see them, a module per feature.
#![cfg(not(loom))]

mod bad_input;
#[cfg(unix)]
mod descriptor;
mod ends;
mod flavours;
mod handler;
mod large_items;
mod limits;
mod metrics;
mod properties;
#[cfg(unix)]
mod room;
mod select;
mod select_fairness;
mod select_macro;
mod starvation;
mod support;
mod target_wait;
mod tasks;
mod timers;
