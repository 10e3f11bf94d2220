//! The pool, as its users see it.

mod bad_input;
mod batch;
#[path = "../common/mod.rs"]
mod common;
mod elastic;
mod inner_lane;
mod kinds;
mod measurements;
mod mix;
mod one_order;
mod overflow;
mod panics;
mod pause;
mod priorities;
#[cfg(target_os = "linux")]
mod process;
mod reentry;
mod resize;
mod rig;
#[cfg(unix)]
mod room;
mod sequential;
mod shutdown;
mod slots;
mod stacks;
mod stats;
mod submit;
mod target_wait;
#[cfg(target_os = "linux")]
mod thread_names;
mod time_limits;
mod turns;
mod workers;
