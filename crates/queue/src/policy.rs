//! What a full queue does, why an item is dropped, and where it then goes.

use std::fmt;
use std::sync::atomic::Ordering::{Acquire, Release};

use crate::contain::contain;
use crate::section::Section;
use crate::sync::AtomicU64;

/// What a queue or pool does with a new item when it is at its limit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Overflow {
    /// Wait for room. This is the only policy under which a timeout matters.
    #[default]
    Block,
    /// Accept the new item and drop it.
    DropNewest,
    /// Accept the new item and drop the oldest, as many as it takes to make room.
    DropOldest,
    /// Refuse the new item, and hand it back.
    Fail,
    /// Run the new task on the thread that submits it. Only pools have this policy.
    CallerRuns,
}

impl Overflow {
    pub(crate) fn drops(self) -> bool {
        matches!(self, Self::DropNewest | Self::DropOldest)
    }
}

/// Why an accepted item was not delivered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DropReason {
    /// A drop policy chose it.
    Overflow,
    /// It waited longer than was allowed.
    Expired,
    /// It was withdrawn, or nobody is left to take it.
    Cancelled,
}

impl fmt::Display for DropReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Overflow => "overflow",
            Self::Expired => "expired",
            Self::Cancelled => "cancelled",
        })
    }
}

/// A user's drop handler.
pub type DropHandler<T> = Box<dyn Fn(T, DropReason) + Send + Sync>;

/// Where a buffer's undelivered items go.
pub(crate) trait Discard<T> {
    /// Disposes of an item. Called with no lock held, and must not unwind.
    fn discard(&self, item: T, reason: DropReason);

    /// The same for the item in `slot`, if there is one.
    fn discard_from(&self, slot: &mut Option<T>, reason: DropReason) {
        if let Some(item) = slot.take() {
            self.discard(item, reason);
        }
    }

    /// Whether this thread is inside [`discard`](Self::discard).
    fn is_discarding(&self) -> bool;
}

/// A drop handler and the counts of what was dropped.
pub struct Drops<T> {
    handler: Option<DropHandler<T>>,
    /// By reason. Release pairs with Acquire, so that whoever sees a drop counted also sees the
    /// item counted as accepted.
    counts: [AtomicU64; 3],
    handling: Section,
}

impl<T> Default for Drops<T> {
    fn default() -> Self {
        Self::new(None)
    }
}

impl<T> Drops<T> {
    /// Without a handler, dropped items are simply dropped.
    pub fn new(handler: Option<DropHandler<T>>) -> Self {
        Self {
            handler,
            counts: Default::default(),
            handling: Section::default(),
        }
    }

    /// Whether the user gave a handler.
    pub fn has_handler(&self) -> bool {
        self.handler.is_some()
    }

    /// Counts one dropped item.
    pub fn count(&self, reason: DropReason) {
        self.counts[reason as usize].fetch_add(1, Release);
    }

    /// The counts for overflow, expiry and cancellation.
    pub fn counts(&self) -> [u64; 3] {
        self.counts.each_ref().map(|count| count.load(Acquire))
    }

    /// Passes an item to the handler or to its destructor, without counting it.
    pub fn hand_over(&self, item: T, reason: DropReason) {
        // Lent and not moved, since a debug build would copy it into every layer of the call.
        let slot = &mut Some(item);
        self.as_handler(|| {
            if let (Some(handler), Some(item)) = (&self.handler, slot.take()) {
                handler(item, reason);
            }
        });
    }

    /// Whether this thread is inside the handler, or a dropped item's destructor.
    #[inline]
    pub fn is_discarding(&self) -> bool {
        self.handling.is_entered()
    }

    /// Runs users' code under the rules for a drop handler.
    pub fn as_handler(&self, code: impl FnOnce()) {
        self.handling.enter(|| contain(code));
    }
}

impl<T> Discard<T> for Drops<T> {
    fn discard(&self, item: T, reason: DropReason) {
        self.count(reason);
        self.hand_over(item, reason);
    }

    fn is_discarding(&self) -> bool {
        Self::is_discarding(self)
    }
}

impl<T> fmt::Debug for Drops<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Drops")
            .field("counts", &self.counts())
            .finish_non_exhaustive()
    }
}
