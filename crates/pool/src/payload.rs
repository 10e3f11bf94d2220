//! Room for a small value whose type only its owner remembers.

use std::marker::PhantomData;
use std::mem::MaybeUninit;

/// Enough for a C task, or for a closure that captures three words. Weir's own small jobs hold
/// 64-bit numbers on any target.
type Words = MaybeUninit<[u64; 3]>;

/// Holds a value without knowing its type, and so never drops it.
#[repr(transparent)]
pub(crate) struct Payload {
    words: Words,
    /// The value is `Send`, but need not be `Sync`.
    value: PhantomData<Box<dyn Send>>,
}

impl Payload {
    pub(crate) const fn fits<T>() -> bool {
        size_of::<T>() <= size_of::<Words>() && align_of::<T>() <= align_of::<Words>()
    }

    /// # Panics
    ///
    /// Unless a `T` [fits](Self::fits).
    #[inline(always)]
    pub(crate) fn new<T: Send>(value: T) -> Self {
        assert!(Self::fits::<T>());
        let mut words = Words::uninit();
        // SAFETY: the words are large enough, and aligned, for a `T`.
        unsafe { words.as_mut_ptr().cast::<T>().write(value) };
        Self {
            words,
            value: PhantomData,
        }
    }

    /// # Safety
    ///
    /// This was made from a `T`, which has not been taken yet, and whose borrows have not ended.
    #[inline(always)]
    pub(crate) unsafe fn take<T>(&mut self) -> T {
        // SAFETY: the caller's promise.
        unsafe { self.words.as_ptr().cast::<T>().read() }
    }
}
