//! Streams in which a slow consumer sets the pace of the source.
//!
//! A pipeline is a source, any number of operators from [`Flow`], and an end. Demand travels from
//! the end to the source, by the rules of [Reactive Streams](https://www.reactive-streams.org),
//! so the memory that a pipeline uses does not depend on how fast its source could go.
//!
//! ```
//! use weir_pool::Pool;
//! use weir_stream::{Flow, range};
//!
//! let pool = Pool::bounded(2, 64)?;
//! let squares: Vec<u64> = range(1_u64..)
//!     .filter(|n| n % 2 == 1)
//!     .par_map(&pool, 16, |n| n * n)?
//!     .take(4)
//!     .collect()?;
//! assert_eq!(squares, [1, 9, 25, 49]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! | Sources | |
//! |---|---|
//! | [`range`], [`from_iter`], [`generate`], [`from_stream`] | make an item when one is wanted |
//! | [`interval`], [`from_queue`] | take what a timer or a queue has |
//! | [`from_publisher`], [`inlet`] | subscribe to any [`Publisher`] |
//! | [`HotPublisher`] | sends what producers give it to many subscribers |
//!
//! [`ParMap`] and [`MapAsync`] have many items in flight, on a pool or as futures, with timeouts and a
//! [`Retry`] for those that fail.
//!
//! A [`Monitor`] reads a buffer's counters, and [`Metrics`] gives them as Prometheus text.
//!
//! With the `tokio` feature, [`IntoStream`] takes part in tokio's cooperative budget, and a pool's
//! builder can give the stages on that pool a runtime.

#![forbid(unsafe_code)]

mod boxed;
mod budget;
mod buffer;
mod driver;
mod ends;
mod error;
mod flow;
mod hot;
mod metrics;
mod op;
mod protocol;
mod pull;
#[doc(hidden)]
pub mod raw;
mod slice;
mod source;
mod stop;
mod subscribe;
mod widen;

pub use weir_pool::Caused;
pub use weir_queue::{Builder, DropReason, Measured, Metrics, NameError, Overflow, Stats};

pub use self::boxed::BoxFlow;
pub use self::buffer::Monitor;
pub use self::ends::{IntoIter, IntoStream};
pub use self::error::{BuildError, Error};
pub use self::flow::Flow;
pub use self::hot::{Closed, Feed, HotPublisher, Report, Shared};
pub use self::op::backpressure::Buffered;
pub use self::op::chunks::Chunks;
pub use self::op::concurrent::Retry;
pub use self::op::map_async::MapAsync;
pub use self::op::par_map::ParMap;
pub use self::op::publish_on::PublishOn;
pub use self::protocol::{Publisher, Subscriber, Subscription};
pub use self::source::inlet::{Inlet, from_publisher, inlet};
pub use self::source::lazy::{from_iter, from_stream, generate, range};
pub use self::source::queue::{from_queue, interval};
pub use self::widen::Widen;
