//! The limit on the number of items, which may be below the capacity.

use std::sync::atomic::Ordering::{Acquire, Release};

use crate::error::LimitError;
use crate::store::Store;
use crate::sync::{AtomicU64, Mutex, lock};

/// The capacity of an unbounded store: more items than memory can hold.
const UNBOUNDED: u64 = 1 << 60;

/// How many items may be queued.
pub(super) struct Limit {
    capacity: u64,
    shared: Shared,
    settings: Mutex<Settings>,
}

/// What senders read.
#[derive(Default)]
struct Shared {
    /// The capacity less the limit. While it is 0 the ring's stamps are the only check. Release pairs
    /// with Acquire, and the wait lists' fences order it for sleepers.
    excess: AtomicU64,
    /// The senders' last reading of the store's `taken`, which spares them the receivers' cache
    /// line until it says that there is no room. Release and Acquire pass that reading on.
    taken_seen: AtomicU64,
}

/// The lower of the two is the limit.
struct Settings {
    /// By the user.
    chosen: u64,
    /// By `target_wait`.
    paced: u64,
}

impl Settings {
    fn limit(&self) -> u64 {
        self.chosen.min(self.paced)
    }
}

impl Limit {
    pub(super) fn new(capacity: Option<usize>) -> Self {
        let capacity = capacity.map_or(UNBOUNDED, |capacity| capacity as u64);
        Self {
            capacity,
            shared: Shared::default(),
            settings: Mutex::new(Settings {
                chosen: capacity,
                paced: capacity,
            }),
        }
    }

    pub(super) fn capacity(&self) -> Option<usize> {
        bounded(self.capacity)
    }

    pub(super) fn get(&self) -> Option<usize> {
        bounded(lock(&self.settings).limit())
    }

    pub(super) fn choose(&self, limit: usize) -> Result<(), LimitError> {
        match self.capacity() {
            Some(capacity) if (1..=capacity).contains(&limit) => {
                self.change(|settings| settings.chosen = limit as u64);
                Ok(())
            }
            capacity => Err(LimitError { capacity }),
        }
    }

    /// Returns whether the limit rose.
    pub(super) fn pace(&self, limit: u64) -> bool {
        self.change(|settings| settings.paced = limit)
    }

    fn change(&self, edit: impl FnOnce(&mut Settings)) -> bool {
        let mut settings = lock(&self.settings);
        let before = settings.limit();
        edit(&mut settings);
        let after = settings.limit();
        if after != before {
            self.set(after);
        }
        after > before
    }

    /// Sets the limit that senders see, which may be 0. Calls must not overlap.
    #[inline]
    pub(super) fn set(&self, limit: u64) {
        (self.shared.excess).store(self.capacity.saturating_sub(limit), Release);
    }

    /// How many items may be sent from `serial` on, beyond what the store itself checks.
    #[inline(always)]
    pub(super) fn room<T>(&self, serial: u64, store: &Store<T>) -> usize {
        if self.shared.excess.load(Acquire) == 0 {
            usize::MAX
        } else {
            self.room_left(serial, store)
        }
    }

    #[inline(never)]
    fn room_left<T>(&self, serial: u64, store: &Store<T>) -> usize {
        match self.room_between(self.shared.taken_seen.load(Acquire), serial) {
            0 => {
                let taken = store.taken();
                self.shared.taken_seen.store(taken, Release);
                self.room_between(taken, serial)
            }
            room => room,
        }
    }

    fn room_between(&self, taken: u64, sent: u64) -> usize {
        room_under(self.current(), taken, sent)
    }

    /// How many more items the limit allows, and the serial of the oldest. If there is no room, the
    /// store really was at its limit when that was read, between the two positions.
    pub(super) fn room_now<T>(&self, store: &Store<T>) -> (usize, u64) {
        let (sent, limit, taken) = (store.sent(), self.current(), store.taken());
        (room_under(limit, taken, sent), taken)
    }

    pub(super) fn current(&self) -> u64 {
        self.capacity - self.shared.excess.load(Acquire)
    }
}

/// The room that `limit` leaves when `taken` items have left and `sent` have come.
fn room_under(limit: u64, taken: u64, sent: u64) -> usize {
    usize::try_from(limit.saturating_sub(sent.saturating_sub(taken))).unwrap_or(usize::MAX)
}

fn bounded(count: u64) -> Option<usize> {
    usize::try_from(count).ok().filter(|_| count < UNBOUNDED)
}
