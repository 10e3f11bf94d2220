//! Queues with all that Go's channels have, for threads and futures, that account for every item.
//!
//! ```
//! let (tx, rx) = weir_queue::bounded::<u64>(1024);
//! let producer = std::thread::spawn(move || (1..=100).try_for_each(|n| tx.send(n)));
//! assert_eq!(rx.iter().sum::<u64>(), 5050);
//! assert_eq!(rx.stats().delivered, 100);
//! # producer.join().unwrap().unwrap();
//! ```
//!
//! Any number of threads and tasks may send and receive. A send that fails hands the item back. An
//! item that was accepted is either delivered or passed to the drop handler with a reason, exactly
//! once, and [`Stats`] counts it either way.
//!
//! | To | Use |
//! |---|---|
//! | Make a queue | [`bounded`] (0 is a rendezvous), [`unbounded`] |
//! | Choose what a full queue does | [`Builder::overflow`], [`Builder::on_drop`] |
//! | Limit the wait or the weight, not the length | [`Builder::target_wait`], [`Builder::max_wait`], [`Builder::max_weight`] |
//! | Report to Prometheus or the `metrics` crate | [`Metrics`] |
//! | Wait for the first of several | [`select!`], [`Select`], [`never()`] |
//! | Receive the time | [`after`], [`at`], [`tick`] |
//! | Wait in a task, on any executor | [`Sender::send_async`], [`Receiver::recv_async`], [`Receiver::into_stream`], [`Sender::into_sink`] |
//! | Wait in `poll` or an event loop | [`Receiver::fd`], [`Sender::room_fd`] |
//! | Learn that the receivers are gone | [`Sender::wait_closed`], [`Sender::wait_closed_async`] |
//! | Send without keeping the queue open | [`Sender::downgrade`] |

mod backoff;
mod budget;
mod buffer;
mod builder;
mod channel;
mod clock;
mod closable;
mod closing;
mod contain;
mod descriptor;
mod error;
mod future;
mod histogram;
mod listen;
mod metrics;
#[cfg(all(test, loom))]
mod model;
mod policy;
mod pop_front;
#[doc(hidden)]
pub mod raw;
mod receiver;
mod rendezvous;
mod section;
mod select;
mod sender;
mod stats;
mod store;
mod sync;
mod sys;
mod timer;
mod wait;
mod weak;

pub use buffer::MAX_CAPACITY;
pub use builder::{Builder, bounded, unbounded};
pub use error::{
    BatchError, BuildError, LimitError, RecvError, RecvTimeoutError, Refusal, SelectError,
    SendError, TryRecvError,
};
pub use future::{RecvFuture, RecvStream, SendFromFuture, SendFuture, SendSink};
pub use metrics::{Measured, Metrics, NameError};
pub use policy::{DropReason, Overflow};
pub use receiver::{IntoIter, Iter, Receiver, TryIter};
pub use select::{Case, MAX_SELECT_CASES, RecvCase, Select, SendCase};
pub use sender::Sender;
pub use stats::{Percentiles, Stats};
pub use timer::{Timer, after, at, never, tick};
pub use weak::WeakSender;
