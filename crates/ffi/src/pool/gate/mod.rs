//! The gate inside a `pool_t`: it knows the calls in flight, so that none meets freed memory.
//!
//! One word holds the phase in its upper half and a count in its lower half. A call adds one to
//! the count, and may use the value behind the gate if the phase it saw was *open*.
//!
//! ```text
//! zeros ──open──▶ open ──close──▶ closing ──the last call leaves──▶ closed
//! ```
//!
//! Nobody is admitted after `close`, and the last call to leave frees the value, so nobody waits
//! either: a timed shutdown is not held up by a thread that was preempted in a submit.
//!
//! # Calls that are not counted
//!
//! Counting takes two locked instructions, which cost as much as the rest of a submit. So a submit
//! names the gate in its thread's [`Record`] instead, with plain stores:
//!
//! ```text
//! a submit                                  close, itself a counted call
//!   1. write the gate in the record           a. set the phase to closing
//!   2. read the phase; go on if it is open    b. make every thread execute a fence
//!   3. use the value                          c. leave
//!   4. clear the record
//!   5. read the phase; unless it is open,   whoever brings the count to zero, once closing
//!      be counted in and out again            frees the value, unless a record names the gate
//! ```
//!
//! Steps 1-2 and 4-5 each need a fence between the store and the load, and (b) supplies it. Where
//! it falls before a store, the load that follows sees (a). Where it falls after, the store is
//! seen by whoever brings the count to zero, since that cannot happen before (c).
//!
//! So the value is not freed early: a submit that passed 2 shows in its record until 4. Nor is it
//! left behind: a submit that is seen there will see (a) at 5, and the count comes to zero again.

#[cfg(loom)]
mod model;
mod record;

use std::ops::Deref;
use std::ptr::{self, NonNull};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use weir_queue::raw::sync::{AtomicPtr, AtomicU64};
use weir_queue::raw::sys::Fence;
#[cfg(not(loom))]
use weir_queue::raw::sys::thread_address;

#[cfg(loom)]
use model::thread_address;
use record::{RECORDS, Record};

// Unlikely patterns, so that memory that was never initialised most probably reads as stopped.
const OPEN: u32 = 0x5ec1_09e2;
/// Open, on a system with no [`Fence`]: every call is counted.
const OPEN_COUNTED: u32 = 0x5ec1_09ec;
const CLOSING: u32 = 0x5ec1_0511;
const CLOSED: u32 = 0x5ec1_05ed;

const fn word(phase: u32, count: u32) -> u64 {
    (phase as u64) << 32 | count as u64
}

const fn phase(word: u64) -> u32 {
    (word >> 32) as u32
}

/// Why a call was not admitted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Shut {
    NeverOpened,
    Closed,
}

/// Owns a `T` while it is open. All zeros is a gate that was never opened.
#[derive(Debug)]
pub(super) struct Gate<T> {
    word: AtomicU64,
    value: AtomicPtr<T>,
}

impl<T> Default for Gate<T> {
    fn default() -> Self {
        Self {
            word: AtomicU64::new(0),
            value: AtomicPtr::default(),
        }
    }
}

impl<T: Send + Sync> Gate<T> {
    /// Opens a gate that is all zeros, and that no call is using.
    pub(super) fn open(&self, value: Box<T>, fence: Option<Fence>) {
        // Only a thread that a fork left behind can still name this gate.
        self.records()
            .for_each(|stale| stale.gate.store(0, Relaxed));
        self.value.store(Box::into_raw(value), Relaxed);
        let open = if fence.is_some() { OPEN } else { OPEN_COUNTED };
        // Release: pairs with both ways in. An addition, to keep the count of calls turned away.
        self.word.fetch_add(word(open, 0), Release);
    }

    /// Admits a call, and counts it.
    pub(super) fn enter(&self) -> Result<Pass<'_, T>, Shut> {
        // Acquire: pairs with `open` and `Pass::close`.
        let shut = match phase(self.word.fetch_add(1, Acquire)) {
            OPEN | OPEN_COUNTED => return Ok(Pass(self)),
            CLOSING | CLOSED => Shut::Closed,
            _ => Shut::NeverOpened,
        };
        self.leave();
        Err(shut)
    }

    /// Admits a call with no locked instruction, if it can. If not, [`enter`](Self::enter) decides.
    #[inline(always)]
    pub(super) fn enter_uncounted(&self) -> Option<UncountedPass<'_, T>> {
        if !self.is_open() {
            return None;
        }
        self.enter_with(Record::idle(thread_address())?)
    }

    #[inline(always)]
    fn enter_with(&self, record: &'static Record) -> Option<UncountedPass<'_, T>> {
        record.write(self.address());
        let pass = UncountedPass(self, record);
        self.is_open().then_some(pass)
    }

    #[inline(always)]
    fn is_open(&self) -> bool {
        // Acquire: pairs with `open`.
        phase(self.word.load(Acquire)) == OPEN
    }

    #[inline(always)]
    fn address(&self) -> usize {
        ptr::from_ref(self).addr()
    }

    /// The records that name this gate.
    fn records(&self) -> impl Iterator<Item = &'static Record> {
        // Acquire: pairs with `Record::write`.
        let names_this = |record: &&Record| record.gate.load(Acquire) == self.address();
        RECORDS.iter().filter(names_this)
    }

    /// # Safety
    ///
    /// The caller was admitted, and has not left when it last uses the result.
    #[inline(always)]
    unsafe fn value(&self) -> &T {
        // SAFETY: `open` stored a box before the phase that admitted the caller, and it is freed
        // only when no call is counted or recorded.
        unsafe { NonNull::new_unchecked(self.value.load(Relaxed)).as_ref() }
    }

    fn leave(&self) {
        // AcqRel: pairs with the other calls' `leave`, so that the last one sees the records that
        // they cleared, and comes after their use of the value.
        if self.word.fetch_sub(1, AcqRel) == word(CLOSING, 1) {
            self.free();
        }
    }

    /// If a call is recorded, or has come in meanwhile, that call frees as it leaves.
    #[cold]
    fn free(&self) {
        let (closing, closed) = (word(CLOSING, 0), word(CLOSED, 0));
        // Relaxed: a call that has come and gone since `leave` was turned away, and used nothing.
        let exchange = || {
            self.word
                .compare_exchange(closing, closed, Relaxed, Relaxed)
        };
        if self.records().next().is_none() && exchange().is_ok() {
            // SAFETY: the box came from `open`. No pass is left, none will be issued, and only one
            // thread wins the exchange.
            drop(unsafe { Box::from_raw(self.value.swap(ptr::null_mut(), Relaxed)) });
        }
    }

    /// Step 5, for a call that may have kept the value from being freed.
    #[cold]
    #[inline(never)]
    fn count_in_and_out(&self) {
        drop(self.enter());
    }
}

/// An admitted call. The value lives for as long as any pass does.
#[derive(Debug)]
pub(super) struct Pass<'a, T: Send + Sync>(&'a Gate<T>);

impl<T: Send + Sync> Pass<'_, T> {
    /// Admits nobody else. The value is freed once the calls in flight have left.
    pub(super) fn close(self) {
        self.close_with(Fence::everywhere);
    }

    fn close_with(self, fence: impl FnOnce() -> bool) {
        // Release: pairs with `enter`, so that a call turned away sees what was written before.
        // This pass keeps the phase from being `CLOSED` already.
        let closing = |now| Some(word(CLOSING, now as u32));
        let (Ok(was) | Err(was)) = self.0.word.fetch_update(Release, Relaxed, closing);
        if phase(was) == OPEN && !fence() {
            // The records cannot be trusted, so stay counted: the value is never freed.
            std::mem::forget(self);
        }
    }
}

impl<T: Send + Sync> Deref for Pass<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: this call is counted until the pass is dropped.
        unsafe { self.0.value() }
    }
}

impl<T: Send + Sync> Drop for Pass<'_, T> {
    fn drop(&mut self) {
        self.0.leave();
    }
}

/// Like a [`Pass`], for a call that shows in a record and not in the count.
#[derive(Debug)]
pub(super) struct UncountedPass<'a, T: Send + Sync>(&'a Gate<T>, &'static Record);

impl<T: Send + Sync> Deref for UncountedPass<'_, T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: `enter_with` found the gate open after writing the record, which stays written
        // until the pass is dropped.
        unsafe { self.0.value() }
    }
}

impl<T: Send + Sync> Drop for UncountedPass<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        self.1.write(0);
        if !self.0.is_open() {
            self.0.count_in_and_out();
        }
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;
    use std::sync::Arc;
    use std::sync::atomic::AtomicUsize;

    /// Opens `gate`, and returns a way to ask whether its value has been freed.
    fn open(gate: &Gate<Arc<()>>, fence: Option<Fence>) -> impl Fn() -> bool + use<> {
        let value = Arc::new(());
        gate.open(Box::new(Arc::clone(&value)), fence);
        move || Arc::strong_count(&value) == 1
    }

    /// One thread plays every part in these tests, so they need no real fence.
    const FENCE: Option<Fence> = Some(Fence::PRETEND);

    fn close(gate: &Gate<Arc<()>>) {
        gate.enter().unwrap().close_with(|| true);
    }

    /// An address that no other test has, with its record.
    fn new_thread() -> (usize, &'static Record) {
        static NEXT: AtomicUsize = AtomicUsize::new(1);
        let claim = |thread| Some((thread, Record::idle(thread).or(Record::idle(thread))?));
        (0..RECORDS.len())
            .find_map(|_| claim(NEXT.fetch_add(1, Relaxed)))
            .unwrap()
    }

    #[test]
    fn the_last_call_out_of_a_closed_gate_frees_the_value() {
        let gate = Gate::default();
        assert_eq!(gate.enter().unwrap_err(), Shut::NeverOpened);
        assert!(gate.enter_uncounted().is_none());
        let freed = open(&gate, FENCE);

        let slow = gate.enter().unwrap();
        close(&gate);
        assert_eq!(gate.enter().unwrap_err(), Shut::Closed);
        assert!(!freed());
        slow.close();
        assert!(freed());
        assert_eq!(gate.enter().unwrap_err(), Shut::Closed);
    }

    #[test]
    fn uncounted_calls_keep_the_value_and_the_last_frees_it() {
        let gate = Gate::default();
        let freed = open(&gate, FENCE);
        let [first, last] = [(); 2].map(|()| gate.enter_with(new_thread().1).unwrap());
        close(&gate);
        drop(first);
        assert!(!freed());
        drop(last);
        assert!(freed());
    }

    #[test]
    fn a_call_that_writes_its_record_after_the_close_is_turned_away() {
        let (gate, (thread, record)) = (Gate::default(), new_thread());
        let freed = open(&gate, FENCE);
        close(&gate);
        assert!(freed());
        assert!(gate.enter_with(record).is_none());
        assert!(Record::idle(thread).is_some());
    }

    #[test]
    fn a_record_serves_one_thread_and_one_call_at_a_time() {
        let (gate, (thread, record)) = (Gate::default(), new_thread());
        let _freed = open(&gate, FENCE);
        let outer = gate.enter_with(record).unwrap();
        assert!(Record::idle(thread).is_none());
        drop(outer);
        assert!(Record::idle(thread).is_some());

        record.owner.store(usize::MAX, Relaxed);
        assert!(Record::idle(thread).or(Record::idle(thread)).is_none());
        close(&gate);
    }

    #[test]
    fn without_a_fence_every_call_is_counted() {
        let gate = Gate::default();
        let freed = open(&gate, None);
        assert!(gate.enter_with(new_thread().1).is_none());
        gate.enter().unwrap().close_with(|| unreachable!());
        assert!(freed());
    }

    #[test]
    fn if_the_fence_fails_the_value_is_never_freed() {
        let gate = Gate::default();
        let freed = open(&gate, FENCE);
        gate.enter().unwrap().close_with(|| false);
        assert_eq!(gate.enter().unwrap_err(), Shut::Closed);
        assert!(!freed());
        // The test's own leak, which a leak checker would report.
        gate.leave();
    }

    #[test]
    fn a_call_that_a_fork_left_behind_does_not_keep_the_next_value() {
        let gate = Gate::default();
        new_thread().1.write(gate.address());
        let freed = open(&gate, FENCE);
        close(&gate);
        assert!(freed());
    }
}
