//! The time for which a stream may keep a worker, or an executor's thread, before it gives way.

use std::time::{Duration, Instant};

/// How long a turn may keep a worker: hundreds of times the cost of queueing the next turn, and
/// less than the kernel's own time slice.
const SLICE: Duration = Duration::from_millis(1);

/// A fast turn reads the clock once in this many items, which costs each under a nanosecond.
const ITEMS_PER_CLOCK_READ: u32 = 64;

/// The time that is left of a turn.
pub(crate) struct Slice {
    start: Instant,
    items: u32,
    spent: bool,
}

impl Slice {
    pub(crate) fn begin() -> Self {
        Self {
            start: Instant::now(),
            items: 0,
            spent: false,
        }
    }

    /// Counts an item, and says whether the turn should end. The clock is also read after items 1,
    /// 2, 4 and so on, so slow items are noticed early.
    #[inline]
    pub(crate) fn count_item(&mut self) -> bool {
        self.items = self.items.wrapping_add(1);
        (self.items % ITEMS_PER_CLOCK_READ == 0 || self.items.is_power_of_two()) && self.is_spent()
    }

    pub(crate) fn is_spent(&mut self) -> bool {
        self.spent = self.spent || self.start.elapsed() >= SLICE;
        self.spent
    }
}
