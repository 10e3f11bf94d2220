//! What Weir's other crates build on. None of it is covered by semver.

use std::cell::Cell;
use std::sync::Arc;

pub use crate::budget::{cooperate, unconstrained};
pub use crate::buffer::{Config, Delivery, Fifo, Meter, Pace, Service, Share, Usage, nanos};
pub use crate::clock::latest_on_grid;
pub use crate::contain::{contain, wake};
pub use crate::descriptor::{Descriptor, Need};
pub use crate::error::batch_result;
pub use crate::future::{RecvPoller, SendPoller};
pub use crate::histogram::Histogram;
pub use crate::metrics::Reading;
use crate::policy::Discard;
pub use crate::policy::{DropHandler, Drops};
pub use crate::pop_front::PopFront;
pub use crate::section::{Section, Sections};
pub use crate::select::{Operation, Sleeper, close_case};
pub use crate::store::{Miss, Shelf, prefetch};
pub use crate::wait::{
    Alarm, Goal, Order, Parker, Timeout, WaitList, Watch, block_on, earliest, has_passed,
};
use crate::{BuildError, DropReason, Overflow, Receiver, SendError, Sender, Stats};

/// Spinning, yielding and backing off.
pub mod backoff {
    pub use crate::backoff::{LongSpin, NAP, Recheck, lock_politely, nap, spin_for, spin_until};
}

/// The calls to the operating system that std does not offer.
pub mod sys {
    #[cfg(windows)]
    pub use crate::sys::stay_loaded;
    pub use crate::sys::{
        Fence, Origin, Process, available_cpus, monotonic_time, notice_affinity, thread_address,
    };
}

/// The primitives that the protocols are built on: std's, or loom's when model checking.
pub mod sync {
    pub use crate::sync::*;
}

/// Checks a builder's options.
///
/// # Errors
///
/// With the text of the first fault that holds.
#[inline]
pub fn refuse_first(faults: &[(bool, &'static str)]) -> Result<(), BuildError> {
    BuildError::refuse_first(faults)
}

/// The queue's overflow policy.
pub fn overflow<T>(sender: &Sender<T>) -> Overflow {
    sender.channel.overflow
}

/// Whether this thread is inside the queue's drop handler, or the destructor of an item that it drops.
#[inline]
pub fn is_discarding<T>(sender: &Sender<T>) -> bool {
    sender.channel.drops.is_discarding()
}

/// Counts `item` as accepted and dropped, and passes it to the queue's drop handler.
pub fn discard<T>(sender: &Sender<T>, item: T, reason: DropReason) {
    sender.channel.shed(item, reason);
}

/// Sends, and returns how many items that dropped for overflow. A refusal is not counted.
///
/// # Errors
///
/// As for a send.
pub fn offer<T>(sender: &Sender<T>, item: T, timeout: Timeout) -> Result<usize, SendError<T>> {
    struct Counting<'a, T>(&'a Drops<T>, Cell<usize>);
    impl<T> Discard<T> for Counting<'_, T> {
        fn discard(&self, item: T, reason: DropReason) {
            self.1
                .set(self.1.get() + usize::from(reason == DropReason::Overflow));
            self.0.discard(item, reason);
        }

        fn is_discarding(&self) -> bool {
            self.0.is_discarding()
        }
    }
    let Err(item) = sender.send_plain(item) else {
        return Ok(0);
    };
    let channel = &sender.channel;
    let (weight, sink) = (
        channel.weight_of(&item),
        Counting(&channel.drops, Cell::new(0)),
    );
    let mut slot = Some(item);
    let outcome = channel.send_with(&mut slot, weight, timeout, &sink);
    outcome
        .map(|()| sink.1.get())
        .map_err(|refusal| SendError::from_slot(refusal, &mut slot))
}

/// Reads a queue's statistics without being one of its ends.
pub fn stats_reader<T: Send + 'static>(
    receiver: &Receiver<T>,
) -> impl Fn() -> Stats + Send + Sync + use<T> {
    let channel = Arc::clone(&receiver.channel);
    move || channel.stats()
}
