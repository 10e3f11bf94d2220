//! The C library of Weir: a thread pool, queues and streams.
//!
//! This crate converts and checks; the crates below it do the scheduling. Every exported function
//! follows the same rules:
//!
//! - Its body runs inside `error::guard`, which turns a `Result` into 0 or an errno and stops
//!   panics. It checks every argument before it changes anything. The few that cannot fail, panic
//!   or call back, such as `pool_is_cancelled` and the retains, need no guard.
//! - Integers come in and become enums in `policy` and `time`. Structs that start with `size` are
//!   read and written by `sized`.
//! - A user's function is typed `extern "C-unwind"` and called inside `callback::call`.
//! - Wherever data passes between threads, a `tsan::Mark` tells the user's ThreadSanitizer.
//!   A thread is hidden from that between `guard` and `callback::call`.
//! - Its doc comment is its entry in `weir.h`, so it is written for a C programmer. A file is
//!   placed in the header by a line in `weir.h.in`, and whatever is `pub` in it appears there.
//!
//! # Safety
//!
//! The header's rules for callers are the safety contract of every exported function: a pointer is
//! NULL or valid for what its type says, and a callback may be called from any thread.

#![allow(non_camel_case_types, reason = "exported types carry their C names")]

mod batch;
mod callback;
mod descriptor;
mod error;
mod item;
mod metrics;
mod percentiles;
mod policy;
mod pool;
mod queue;
mod sized;
mod stream;
mod time;
mod tsan;
mod version;

/// Runs as `weir.dll` is loaded. It does what `-z nodelete` does elsewhere: see `build.rs`.
#[cfg(windows)]
#[used]
#[unsafe(link_section = ".CRT$XCU")]
static ON_LOAD: extern "C" fn() = weir_queue::raw::sys::stay_loaded;
