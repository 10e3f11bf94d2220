//! Tells a forked child from the process that made an object. The check takes no system call.
//!
//! One word holds the *identity* of the process: a serial number in its high half, and the process
//! id in its low half. An object keeps a copy, and the check compares the two.
//!
//! The process id alone would not do, since a child in a new PID namespace can have its parent's.
//! So the word lies in a page that the kernel wipes in every child, and the first thread there that
//! needs an identity makes a new one. Where the system cannot wipe, a fork handler replaces the
//! identity if the process id has changed. Both take the same step, [`refresh`], and a second
//! refresh changes nothing. So a user's fork handler may run before ours and make a pool.

use std::ptr;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, AtomicU64, Ordering};

use super::platform;

/// Points to the word that holds the identity. It is set once, before any [`Process`] exists.
static IDENTITY: AtomicPtr<AtomicU64> = AtomicPtr::new(ptr::null_mut());
/// That word, where the system cannot wipe one.
static UNWIPED: AtomicU64 = AtomicU64::new(0);
/// The next serial number. A child inherits it, and so repeats none of its ancestors'.
static SERIAL: AtomicU32 = AtomicU32::new(1);
/// Whether the fork handler has been registered.
static WATCHING: AtomicBool = AtomicBool::new(false);

/// The word that holds the identity. Neither this nor [`Process::current`] uses a `Once`, since a
/// fork while that ran would leave it locked in the child.
fn identity() -> &'static AtomicU64 {
    // Acquire, here and below, pairs with the Release of the exchange: the page is mapped by then.
    if IDENTITY.load(Ordering::Acquire).is_null() {
        // A thread that loses this race leaves a page unused, which takes no memory.
        let word = ptr::from_ref(platform::map_word_wiped_on_fork().unwrap_or(&UNWIPED)).cast_mut();
        let _won_or_lost =
            IDENTITY.compare_exchange(ptr::null_mut(), word, Ordering::Release, Ordering::Relaxed);
    }
    // SAFETY: it has been set by now, from a static reference.
    unsafe { &*IDENTITY.load(Ordering::Acquire) }
}

/// Gives the process a new identity, unless it has one of its own.
extern "C" fn refresh() {
    let id = std::process::id();
    // Relaxed: the Release below publishes the serial number as used.
    let serial = || u64::from(SERIAL.fetch_add(1, Ordering::Relaxed));
    let next = |old: u64| (old as u32 != id).then(|| serial() << 32 | u64::from(id));
    // Release pairs with the Acquire in `Process::current`, so that a child that inherits this
    // identity in any object also inherits a later serial number.
    let _already_current = identity().fetch_update(Ordering::Release, Ordering::Relaxed, next);
}

/// The identity of a process among its forked descendants.
#[derive(Clone, Copy, Debug)]
pub struct Process {
    identity: u64,
    /// The word that holds the identity. To find it from here takes one load less than from a static.
    word: &'static AtomicU64,
}

impl Default for Process {
    /// The calling process.
    fn default() -> Self {
        Self::current()
    }
}

impl Process {
    /// The calling process.
    pub fn current() -> Self {
        refresh();
        // The handler is registered even if the word is to be wiped, since an emulator may accept
        // that request and ignore it. Racing threads may each register it, which is harmless.
        // Acquire pairs with the Release below: the handler is in place once the flag is seen.
        if !WATCHING.load(Ordering::Acquire) {
            let registered = platform::call_in_forked_children(refresh);
            WATCHING.fetch_or(registered, Ordering::Release);
        }
        // Acquire pairs with the Release in `refresh`.
        let word = identity();
        Self {
            identity: word.load(Ordering::Acquire),
            word,
        }
    }

    /// False in a forked child.
    #[inline]
    pub fn is_current(self) -> bool {
        // Relaxed: it was written before `self` was made, and whatever handed `self` to this thread
        // ordered that. It changes again only in a child.
        self.identity == self.word.load(Ordering::Relaxed)
    }
}

/// A static of which each forked child gets a new one, since the parent's may be locked for ever.
/// It is not a `OnceLock`, which a fork could catch half initialised.
pub(crate) struct PerProcess<T: Sync + 'static> {
    /// The value of the first process to ask. It is not on the heap, where a leak check would find it.
    first: T,
    /// The identity of that process, or 0. Relaxed: `first` needs no publishing.
    first_owner: AtomicU64,
    /// The value of the last of its descendants to ask.
    latest: AtomicPtr<Owned<T>>,
}

struct Owned<T: 'static> {
    process: Process,
    value: T,
    /// Keeps the parent's value reachable, for leak checkers.
    _inherited: Option<&'static Self>,
}

impl<T: Default + Sync> PerProcess<T> {
    pub(crate) const fn new(first: T) -> Self {
        Self {
            first,
            first_owner: AtomicU64::new(0),
            latest: AtomicPtr::new(ptr::null_mut()),
        }
    }

    pub(crate) fn get(&'static self) -> &'static T {
        let own = Process::current().identity;
        let claim = |owner| (owner == 0 || owner == own).then_some(own);
        let claimed = (self.first_owner).fetch_update(Ordering::Relaxed, Ordering::Relaxed, claim);
        if claimed.is_ok() {
            return &self.first;
        }
        loop {
            // Acquire pairs with the Release of the exchange below.
            let known = self.latest.load(Ordering::Acquire);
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
                .latest
                .compare_exchange(known, new, Ordering::Release, Ordering::Relaxed)
                .is_err()
            {
                // SAFETY: it came from a box, and no other thread has seen it.
                drop(unsafe { Box::from_raw(new) });
            }
        }
    }
}
