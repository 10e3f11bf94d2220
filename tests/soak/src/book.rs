//! One record for each item, which is written when the item is made and when it ends.
//!
//! The records are Relaxed on purpose. Whoever reads one has learned from Weir that the item is
//! over, and Weir's own ordering has to make that true.

use std::cell::Cell;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;
use std::{mem, ptr};

use weir_queue::DropReason;

/// Where an item stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    /// No item was made for this record.
    Blank,
    /// Under way, and due to run, be handed back or reach a drop handler.
    Open,
    /// Under way where there is no drop handler, so its destructor may end it too.
    Loose,
    /// Run or delivered.
    Ran,
    /// Handed back to the caller.
    Refused,
    Overflow,
    Expired,
    Cancelled,
    /// A loose item that its destructor ended.
    Destroyed,
}

const FATES: [Fate; 9] = {
    use Fate::*;
    [
        Blank, Open, Loose, Ran, Refused, Overflow, Expired, Cancelled, Destroyed,
    ]
};

impl From<DropReason> for Fate {
    fn from(reason: DropReason) -> Self {
        match reason {
            DropReason::Overflow => Self::Overflow,
            DropReason::Expired => Self::Expired,
            DropReason::Cancelled => Self::Cancelled,
            other => panic!("unknown reason {other:?}"),
        }
    }
}

thread_local! { static DESTROYING_AS: Cell<Option<Fate>> = const { Cell::new(None) }; }

impl Fate {
    /// Drops `holder`, such as a closure, and gives this fate to the items in it.
    pub fn befall<T>(self, holder: T) {
        let outer = DESTROYING_AS.replace(Some(self));
        drop(holder);
        DESTROYING_AS.set(outer);
    }

    pub fn is_under_way(self) -> bool {
        matches!(self, Self::Open | Self::Loose)
    }
}

/// The story of one item.
#[derive(Debug, Default)]
pub struct Record(AtomicU8);

/// The records that a round, or one of its threads, may use.
pub type Records = &'static [Record];

impl Record {
    pub fn item(&'static self) -> Item {
        self.open();
        Item(self)
    }

    pub fn loose_item(&'static self) -> Item {
        self.0.store(Fate::Loose as u8, Relaxed);
        Item(self)
    }

    /// Starts the record of something that is not an [`Item`].
    pub fn open(&self) {
        self.0.store(Fate::Open as u8, Relaxed);
    }

    pub fn end(&self, fate: Fate) {
        let before = FATES[usize::from(self.0.swap(fate as u8, Relaxed))];
        assert!(
            before.is_under_way(),
            "TWICE: an item was {before:?}, and then {fate:?}"
        );
    }

    pub fn fate(&self) -> Fate {
        FATES[usize::from(self.0.load(Relaxed))]
    }
}

/// What is sent, or what a task owns.
#[derive(Debug)]
pub struct Item(&'static Record);

impl Item {
    pub fn end(self, fate: Fate) {
        let record = self.0;
        mem::forget(self);
        record.end(fate);
    }

    pub fn run(self) {
        self.end(Fate::Ran);
    }

    /// A group's job that runs the item and succeeds.
    pub fn into_job(self) -> impl FnOnce() -> Result<(), ()> {
        || {
            self.run();
            Ok(())
        }
    }

    /// The position of its record in `records`.
    pub fn position(&self, records: Records) -> usize {
        (ptr::from_ref(self.0).addr() - records.as_ptr().addr()) / size_of::<Record>()
    }
}

impl Drop for Item {
    fn drop(&mut self) {
        self.0.end(DESTROYING_AS.get().unwrap_or_else(|| {
            assert!(
                self.0.fate() != Fate::Open,
                "LOST: an item missed its drop handler"
            );
            Fate::Destroyed
        }));
    }
}

/// How many items met each fate.
#[derive(Clone, Copy, Debug, Default)]
pub struct Totals([u64; FATES.len()]);

impl Totals {
    /// Counts `records`, all of whose items must be over.
    #[track_caller]
    pub fn audit(records: &[Record]) -> Self {
        let mut totals = Self::default();
        for record in records {
            totals.0[usize::from(record.0.load(Relaxed))] += 1;
        }
        let lost = totals.of(Fate::Open) + totals.of(Fate::Loose);
        assert!(lost == 0, "LOST: {lost} items have not ended: {totals:?}");
        totals
    }

    pub fn of(&self, fate: Fate) -> u64 {
        self.0[fate as usize]
    }

    /// Those that reached a drop handler, by reason.
    pub fn drops(&self) -> [u64; 3] {
        [Fate::Overflow, Fate::Expired, Fate::Cancelled].map(|fate| self.of(fate))
    }

    /// Those that Weir took, as opposed to refused.
    pub fn accepted(&self) -> u64 {
        self.of(Fate::Ran) + self.drops().iter().sum::<u64>() + self.of(Fate::Destroyed)
    }

    pub fn add(&mut self, other: &Self) {
        self.0
            .iter_mut()
            .zip(other.0)
            .for_each(|(sum, count)| *sum += count);
    }
}

/// Blanks `records` for the next round.
pub fn erase(records: Records) {
    records
        .iter()
        .for_each(|record| record.0.store(Fate::Blank as u8, Relaxed));
}

#[cfg(test)]
mod tests {
    use super::*;

    fn record() -> &'static Record {
        Box::leak(Box::default())
    }

    #[test]
    #[should_panic(expected = "TWICE")]
    fn an_item_that_ends_twice_is_caught() {
        let record = record();
        record.item().run();
        record.end(Fate::Overflow);
    }

    #[test]
    #[should_panic(expected = "LOST")]
    fn an_item_that_misses_the_handler_is_caught() {
        drop(record().item());
    }

    #[test]
    #[should_panic(expected = "LOST")]
    fn an_item_that_never_ends_is_caught() {
        let record = record();
        mem::forget(record.loose_item());
        Totals::audit(std::slice::from_ref(record));
    }
}
