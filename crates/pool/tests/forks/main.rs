//! Forks: `join`, the loops and the maps.

mod cancel;
#[path = "../common/mod.rs"]
mod common;
mod join;
mod loops;
mod maps;
mod panics;
mod per_thread;
#[cfg(target_os = "linux")]
mod process;
mod spin;
mod states;
mod steals;
#[allow(dead_code, unused_imports, reason = "these tests use only a part")]
#[path = "../groups/support.rs"]
mod support;
mod waiter;
mod waits;
