//! A thread pool whose behaviour under overload is a contract.
//!
//! ```
//! let pool = weir_pool::Pool::bounded(4, 1024)?;
//! for n in 0..10 {
//!     pool.submit(move || println!("task {n}"))?;
//! }
//! pool.shutdown()?;
//! assert_eq!(pool.stats().completed, 10);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! A submit that fails hands the task back. A task that was accepted either runs or is passed to the
//! drop handler with a reason, exactly once, and [`Stats`] counts it either way. Tasks start in the
//! order in which they were accepted, none waits while a worker is idle, and a panic costs only the
//! task that panicked.
//!
//! | To | Use |
//! |---|---|
//! | Choose what a full pool does | [`Builder::overflow`], [`Builder::on_drop`] |
//! | Limit the wait, not the length | [`Builder::target_wait`], [`Builder::max_wait`], [`TaskOptions::deadline`] |
//! | Submit from tasks and other threads | [`Pool::submitter`] |
//! | Get a task's result, or cancel it | [`Submitter::spawn`], [`CancelToken`], [`is_cancelled`] |
//! | Wait for, limit or cancel jobs together | [`Submitter::group`] |
//! | Divide and conquer, or loop over borrowed data | [`Submitter::join`], [`Submitter::fork_for`], [`Submitter::fork_map`] |
//! | Run jobs that borrow, or a loop, on workers only | [`Submitter::scope`], [`Submitter::parallel_for`] |
//! | Submit and wait from async code | [`Submitter::submit_async`], [`Group::wait_async`], [`Pool::shutdown_async`] |
//! | Submit from an event loop | [`Submitter::try_submit`], [`Submitter::room_fd`] |
//! | Run a task later, or repeatedly | [`TaskOptions::delay`], [`TaskOptions::repeat`] |
//! | Give every tenant its share | [`Builder::fair`], [`TaskOptions::key`], [`Builder::key_limit`] |
//! | Put some tasks first | [`Builder::priorities`], [`Submitter::task`] |
//! | Change the number of workers | [`Pool::resize`], [`Builder::elastic`], [`Pool::pause`] |
//! | Set up each worker | [`Builder::on_start`], [`Builder::context`], [`worker_index`] |
//! | Pass a submitter's thread-locals on to its task | [`Builder::carry`] |
//! | Report to Prometheus or the `metrics` crate | [`Metrics`] |
//!
//! | Feature | Adds |
//! |---|---|
//! | `tokio` | Futures take part in tokio's cooperative budget. `Builder::runtime` gives tasks a runtime |
//! | `tracing` | `Builder::carry_span` runs each task in its submitter's span |
//! | `metrics` | `Metrics::record` reports to the `metrics` crate |

// The layers, each of which imports only those before it.
mod job;

mod offers;
mod sched;

mod workers;

mod admission;

// What users see, built on those layers.
mod builder;
mod cause;
mod error;
mod fork;
mod future;
mod group;
mod handle;
mod keys;
mod metrics;
#[cfg(all(test, loom))]
mod model;
mod options;
mod parallel;
mod periodic;
mod pool;
#[doc(hidden)]
pub mod raw;
#[cfg(unix)]
mod room;
mod scope;
mod stats;
mod submitter;
#[cfg(feature = "tracing")]
mod tracing_span;
mod turn;

pub use builder::Builder;
pub use cause::Caused;
pub use error::{Error, SubmitError};
pub use fork::PerThread;
pub use group::{Group, GroupBuilder, GroupError};
pub use handle::Handle;
pub use job::current::{is_cancelled, with_context, worker_index};
pub use job::{CancelToken, Panic, Task, TaskError};
pub use keys::KeyLoad;
pub use options::{Priority, TaskOptions};
pub use periodic::Repeat;
pub use pool::Pool;
pub use scope::Scope;
pub use stats::Stats;
pub use submitter::Submitter;
pub use weir_queue::{BatchError, DropReason, MAX_CAPACITY, Overflow, Percentiles, Refusal};
pub use weir_queue::{Measured, Metrics, NameError};
pub use workers::MAX_WORKERS;
