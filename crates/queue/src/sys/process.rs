//! Tells a forked child from the process that made an object. The check takes no system call.

use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, Ordering};

/// A count of forks in the high half, and the process id in the low half: ids alone can come again.
/// Relaxed, since it changes only while a child has one thread, or on first use.
static IDENTITY: AtomicU64 = AtomicU64::new(0);
static WATCHING: AtomicBool = AtomicBool::new(false);

/// Brings the identity up to date. It does not matter who does so first: our fork handler, or a
/// user's that runs before it and makes a pool.
extern "C" fn refresh() {
    let id = std::process::id();
    let next = |old: u64| (old as u32 != id).then(|| ((old >> 32) + 1) << 32 | u64::from(id));
    let _already_current = IDENTITY.fetch_update(Ordering::Relaxed, Ordering::Relaxed, next);
}

/// The identity of a process among its forked descendants.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Process(u64);

impl Process {
    /// The calling process.
    pub fn current() -> Self {
        // Not a `Once`: a fork while it ran would leave it locked in the child. Racing
        // threads may each register the handler, which is harmless.
        // Acquire pairs with the Release below: the handler is in place once the flag is seen.
        if !WATCHING.load(Ordering::Acquire) {
            let registered = super::platform::call_in_forked_children(refresh);
            WATCHING.fetch_or(registered, Ordering::Release);
        }
        refresh();
        Self(IDENTITY.load(Ordering::Relaxed))
    }

    /// False in a forked child.
    #[inline]
    pub fn is_current(self) -> bool {
        self.0 == IDENTITY.load(Ordering::Relaxed)
    }
}

/// A static of which each forked child gets a new one, since the parent's may be locked for ever.
/// It is not a `OnceLock`, which a fork could catch half initialised.
pub(crate) struct PerProcess<T: Sync + 'static>(AtomicPtr<Owned<T>>);

struct Owned<T: 'static> {
    process: Process,
    value: T,
    /// Keeps the parent's value reachable, for leak checkers.
    _inherited: Option<&'static Self>,
}

impl<T: Default + Sync> PerProcess<T> {
    pub(crate) const fn new() -> Self {
        Self(AtomicPtr::new(std::ptr::null_mut()))
    }

    pub(crate) fn get(&self) -> &'static T {
        loop {
            // Acquire pairs with the Release of the exchange below.
            let known = self.0.load(Ordering::Acquire);
            // SAFETY: null, or a box that was installed below and is never freed.
            let inherited = match unsafe { known.as_ref() } {
                Some(owned) if owned.process.is_current() => return &owned.value,
                other => other,
            };
            let new = Box::into_raw(Box::new(Owned {
                process: Process::current(),
                value: T::default(),
                _inherited: inherited,
            }));
            if self
                .0
                .compare_exchange(known, new, Ordering::Release, Ordering::Relaxed)
                .is_err()
            {
                // SAFETY: it came from a box, and no other thread has seen it.
                drop(unsafe { Box::from_raw(new) });
            }
        }
    }
}
