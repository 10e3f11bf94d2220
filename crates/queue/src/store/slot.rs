//! The cell that holds one item, and the arrays of them that both stores are made of.

use std::alloc::Layout;
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::Release;

use super::Ticket;
use crate::sync::{AtomicU64, UnsafeCell};

/// How far ahead of itself a side asks for memory, in bytes: about what it gets through while a
/// cache line crosses between distant cores.
const PREFETCH_DISTANCE: usize = 640;

/// A place for an item. Its store says what the stamp means, and so who may touch the item.
pub(super) struct Slot<T> {
    pub(super) stamp: AtomicU64,
    item: UnsafeCell<MaybeUninit<T>>,
}

impl<T> Slot<T> {
    /// How many slots ahead to [`prefetch`].
    pub(super) const AHEAD: usize = PREFETCH_DISTANCE.div_ceil(size_of::<Self>());
}

/// An empty slot that this thread has claimed. Receivers wait for it until it is filled.
#[must_use]
pub(crate) struct Vacancy<'a, T> {
    /// Not a reference, since a chain may free the slot as soon as it is stamped.
    slot: NonNull<Slot<T>>,
    stamp: u64,
    store: PhantomData<&'a Slot<T>>,
}

impl<'a, T> Vacancy<'a, T> {
    /// `stamp` is what says that the slot is full.
    ///
    /// # Safety
    ///
    /// The slot is empty. Until it has that stamp it lives, and no other thread touches its item.
    #[inline(always)]
    pub(super) unsafe fn new(slot: &'a Slot<T>, stamp: u64) -> Self {
        Self {
            slot: slot.into(),
            stamp,
            store: PhantomData,
        }
    }

    #[inline(always)]
    pub(crate) fn fill(self, item: T) {
        // SAFETY: the promise made to `new`.
        let slot = unsafe { self.slot.as_ref() };
        // SAFETY: likewise.
        slot.item
            .with_mut(|cell| unsafe { cell.cast::<T>().write(item) });
        // Release: pairs with the Acquire load of whoever takes the item.
        slot.stamp.store(self.stamp, Release);
    }
}

/// A full slot that this thread has claimed. Senders cannot use it again until it is emptied.
#[must_use]
pub(crate) struct Occupant<'a, T> {
    /// Not a reference, since a chain may free the slot as soon as it is stamped.
    slot: NonNull<Slot<T>>,
    stamp: u64,
    pub(crate) serial: u64,
    pub(crate) ticket: Ticket,
    store: PhantomData<&'a Slot<T>>,
}

impl<'a, T> Occupant<'a, T> {
    /// `stamp` is what says that the slot has been emptied.
    ///
    /// # Safety
    ///
    /// The slot holds an item. Until it has that stamp it lives, and no other thread touches the item.
    #[inline(always)]
    pub(super) unsafe fn new(slot: &'a Slot<T>, stamp: u64, serial: u64, ticket: Ticket) -> Self {
        Self {
            slot: slot.into(),
            stamp,
            serial,
            ticket,
            store: PhantomData,
        }
    }

    #[inline(always)]
    pub(crate) fn take(self) -> T {
        // SAFETY: the promise made to `new`.
        let slot = unsafe { self.slot.as_ref() };
        // SAFETY: likewise, and `self` is used up, so the item is read once.
        let item = (slot.item).with_mut(|cell| unsafe { cell.cast::<T>().read() });
        // Release: pairs with the Acquire load of whoever fills or frees the slot next.
        slot.stamp.store(self.stamp, Release);
        item
    }

    /// Moves the item to `slot`, which is empty.
    #[inline]
    pub(crate) fn move_to(self, slot: &mut Option<T>) {
        *slot = Some(self.take());
    }
}

/// Shows loom that freeing a slot is an access to it.
#[cfg(loom)]
impl<T> Drop for Slot<T> {
    fn drop(&mut self) {
        self.item.with_mut(|_| ());
    }
}

/// Asks for a cache line, for writing. Both sides write each slot, and a locked instruction waits
/// for earlier stores, so otherwise every claim would wait for the other core.
#[inline(always)]
pub fn prefetch<P>(place: *const P) {
    // SAFETY: a prefetch is a hint, which changes no state and cannot fault.
    #[cfg(all(target_arch = "x86_64", not(miri)))]
    unsafe {
        std::arch::asm!("prefetchw [{}]", in(reg) place, options(nostack, readonly, preserves_flags));
    }
    // SAFETY: likewise.
    #[cfg(all(target_arch = "aarch64", not(miri)))]
    unsafe {
        std::arch::asm!("prfm pstl1keep, [{}]", in(reg) place, options(nostack, readonly, preserves_flags));
    }
    let _ = place;
}

/// A type with a value that is all zero bytes.
///
/// # Safety
///
/// All zero bytes must be a valid value, and the type must not be zero-sized.
pub(super) unsafe trait Zero {
    /// That value, for loom, whose types are not plain memory.
    #[cfg(loom)]
    fn zero() -> Self;
}

// SAFETY: an integer.
unsafe impl Zero for AtomicU64 {
    #[cfg(loom)]
    fn zero() -> Self {
        Self::new(0)
    }
}

// SAFETY: an integer, and an item that may be uninitialised.
unsafe impl<T> Zero for Slot<T> {
    #[cfg(loom)]
    fn zero() -> Self {
        Self {
            stamp: AtomicU64::new(0),
            item: UnsafeCell::new(MaybeUninit::uninit()),
        }
    }
}

/// `len` zeros, or `None` if the memory cannot be had. Zero is the stamp of a new, empty slot, so a
/// large ring costs no time to make and no memory until it is used.
pub(super) fn zeroed<Z: Zero>(len: usize) -> Option<Box<[Z]>> {
    let layout = Layout::array::<Z>(len).ok()?;
    if layout.size() == 0 {
        return Some(Box::default());
    }
    #[cfg(loom)]
    return Some((0..len).map(|_| Z::zero()).collect());
    #[cfg(not(loom))]
    {
        // SAFETY: the layout's size is not zero.
        let start = NonNull::new(unsafe { std::alloc::alloc_zeroed(layout) })?;
        // SAFETY: the global allocator gave this block the slice's layout, and zeros are valid.
        Some(unsafe {
            Box::from_raw(std::ptr::slice_from_raw_parts_mut(
                start.as_ptr().cast(),
                len,
            ))
        })
    }
}
