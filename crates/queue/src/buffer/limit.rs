//! Limits below the capacity: by number of items, and by weight.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};

use crossbeam_utils::CachePadded;

use crate::error::LimitError;
use crate::store::Store;
use crate::sync::{AtomicU64, Mutex, lock};

/// The capacity of an unbounded store: more items than memory can hold.
const UNBOUNDED: u64 = 1 << 60;

/// In `doubts`: the unit of the high half.
const DOUBT_RAISED: u64 = 1 << 32;

/// How many items may be queued.
pub(super) struct Limit {
    capacity: u64,
    /// The part of the capacity that senders may not use: the excess over the limit, and the
    /// places held by items already taken. While it is 0 the ring's stamps are the only check.
    ///
    /// A place is held *before* its item leaves the store, and senders read this *after* they
    /// have seen the item gone, with Acquire, so the item is never counted in neither.
    withheld: AtomicU64,
    /// A place that is held for an item still in the store counts it twice. The low half is how
    /// many are in that state, and the high half how many ever were. Changed with AcqRel around
    /// `withheld` and the store's position, and read with Acquire around them.
    doubts: AtomicU64,
    /// The senders' last reading of the store's `taken`, which spares them the receivers' cache
    /// line until it says that there is no room. Release and Acquire pass that reading on.
    taken_seen: CachePadded<AtomicU64>,
    settings: Mutex<Settings>,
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
            withheld: AtomicU64::new(0),
            doubts: AtomicU64::new(0),
            taken_seen: CachePadded::default(),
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
            self.withheld.fetch_add(before.wrapping_sub(after), AcqRel);
        }
        after > before
    }

    pub(super) fn hold(&self) {
        self.withheld.fetch_add(1, AcqRel);
    }

    pub(super) fn release(&self) {
        self.withheld.fetch_sub(1, AcqRel);
    }

    /// Comes before holding a place for an item that may or may not then leave the store.
    pub(super) fn raise_doubt(&self) {
        self.doubts.fetch_add(DOUBT_RAISED + 1, AcqRel);
    }

    /// Comes once that item has left, or its place has been released.
    pub(super) fn end_doubt(&self) {
        self.doubts.fetch_sub(1, AcqRel);
    }

    /// Whether `is_full` says so, with no item counted twice meanwhile.
    pub(super) fn is_surely(&self, is_full: impl FnOnce() -> bool) -> bool {
        let doubts = self.doubts.load(Acquire);
        doubts % DOUBT_RAISED == 0 && is_full() && self.doubts.load(Acquire) == doubts
    }

    /// How many items may be sent from `serial` on, beyond what the store itself checks.
    #[inline(always)]
    pub(super) fn room<T>(&self, serial: u64, store: &Store<T>) -> usize {
        if self.withheld.load(Acquire) == 0 {
            usize::MAX
        } else {
            self.room_left(serial, store)
        }
    }

    #[inline(never)]
    fn room_left<T>(&self, serial: u64, store: &Store<T>) -> usize {
        match self.room_between(self.taken_seen.load(Acquire), serial) {
            0 => {
                let taken = store.taken();
                self.taken_seen.store(taken, Release);
                self.room_between(taken, serial)
            }
            room => room,
        }
    }

    /// The room there is when `taken` items have left and `sent` have come.
    pub(super) fn room_between(&self, taken: u64, sent: u64) -> usize {
        let used = sent.saturating_sub(taken) + self.withheld.load(Acquire);
        usize::try_from(self.capacity.saturating_sub(used)).unwrap_or(usize::MAX)
    }
}

fn bounded(count: u64) -> Option<usize> {
    usize::try_from(count).ok().filter(|_| count < UNBOUNDED)
}

/// How much the queued items may weigh. A sender adds its item's weight before it pushes; the
/// wait lists' fences order the sum for sleepers.
pub(super) struct Scale {
    pub(super) max: u64,
    used: AtomicU64,
}

impl Scale {
    pub(super) fn new(max: u64) -> Self {
        Self {
            max,
            used: AtomicU64::new(0),
        }
    }

    pub(super) fn used(&self) -> u64 {
        self.used.load(Acquire)
    }

    pub(super) fn fits(&self, weight: u64) -> bool {
        weight <= self.max - self.used()
    }

    pub(super) fn add(&self, weight: u64) -> bool {
        let sum = |used: u64| used.checked_add(weight).filter(|&sum| sum <= self.max);
        self.used.fetch_update(AcqRel, Acquire, sum).is_ok()
    }

    pub(super) fn subtract(&self, weight: u64) {
        self.used.fetch_sub(weight, AcqRel);
    }
}
