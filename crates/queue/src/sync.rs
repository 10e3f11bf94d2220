//! The primitives that the protocols are built on: std's, or loom's when model checking.

#[cfg(loom)]
pub use loom::{
    cell::UnsafeCell,
    sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, AtomicU64, AtomicUsize, fence},
    sync::{Mutex, MutexGuard},
    thread,
};
#[cfg(not(loom))]
pub use std::{
    sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, AtomicU64, AtomicUsize, fence},
    sync::{Mutex, MutexGuard},
    thread,
};

#[cfg(loom)]
pub(crate) use self::once_box::OnceBox;
#[cfg(not(loom))]
pub(crate) use once_cell::race::OnceBox;

/// Locks a mutex, poisoned or not: no user's code runs under Weir's locks, so a panic
/// elsewhere on a thread that held one left nothing half done.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex
        .lock()
        .unwrap_or_else(std::sync::PoisonError::into_inner)
}

/// `std`'s cell behind the closure-based interface through which loom sees each access.
#[cfg(not(loom))]
#[derive(Debug)]
#[repr(transparent)]
pub struct UnsafeCell<T>(std::cell::UnsafeCell<T>);

#[cfg(not(loom))]
impl<T> UnsafeCell<T> {
    /// Calls `access` with a pointer to the contents.
    #[inline(always)]
    pub fn with_mut<R>(&self, access: impl FnOnce(*mut T) -> R) -> R {
        access(self.0.get())
    }
}

#[cfg(loom)]
mod once_box {
    use std::sync::atomic::Ordering::{Acquire, Release};

    /// once_cell's `OnceBox`, with the same orderings on an atomic that loom sees.
    pub(crate) struct OnceBox<T> {
        is_set: super::AtomicBool,
        value: std::sync::OnceLock<Box<T>>,
    }

    impl<T> OnceBox<T> {
        pub(crate) fn new() -> Self {
            Self {
                is_set: super::AtomicBool::new(false),
                value: std::sync::OnceLock::new(),
            }
        }

        pub(crate) fn get(&self) -> Option<&T> {
            self.is_set.load(Acquire).then(|| self.value())
        }

        pub(crate) fn get_or_try_init<E>(
            &self,
            make: impl FnOnce() -> Result<Box<T>, E>,
        ) -> Result<&T, E> {
            if let Some(value) = self.get() {
                return Ok(value);
            }
            let value = make()?;
            // loom switches threads only before an operation of its own, so these two are one step.
            if (self.is_set.compare_exchange(false, true, Release, Acquire)).is_ok() {
                _ = self.value.set(value);
            }
            Ok(self.value())
        }

        fn value(&self) -> &T {
            self.value.get().expect("it is set together with the flag")
        }
    }
}
