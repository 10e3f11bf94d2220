//! The POSIX calls, which every Unix system shares.

use std::fmt;
use std::mem::MaybeUninit;
use std::os::unix::thread::JoinHandleExt;
use std::thread::JoinHandle;
use std::time::Duration;

/// The time on `CLOCK_MONOTONIC`, which `Instant` does not show.
#[inline]
pub fn monotonic_time() -> Duration {
    let mut now = MaybeUninit::<libc::timespec>::zeroed();
    // SAFETY: `now` is valid to write, and holds only integers whether or not it is written.
    let now = unsafe {
        libc::clock_gettime(libc::CLOCK_MONOTONIC, now.as_mut_ptr());
        now.assume_init()
    };
    Duration::new(now.tv_sec as u64, now.tv_nsec as u32)
}

/// The calling thread's `pthread_t`, as a number.
#[inline(always)]
pub(super) fn thread_id() -> usize {
    // SAFETY: the call has no preconditions.
    unsafe { libc::pthread_self() as usize }
}

/// The `pthread_t` of `thread`, as a number.
pub(super) fn id_of<T>(thread: &JoinHandle<T>) -> usize {
    thread.as_pthread_t() as _
}

/// Has every child of a `fork` call `handler`, and returns whether that could be arranged.
pub(super) fn call_in_forked_children(handler: extern "C" fn()) -> bool {
    // SAFETY: the handler is a safe function that takes no arguments.
    unsafe { libc::pthread_atfork(None, None, Some(handler)) == 0 }
}

/// Signals that a thread raises by its own fault. Blocking them kills the process without
/// running its handler.
const SYNCHRONOUS: [libc::c_int; 7] = [
    libc::SIGABRT,
    libc::SIGBUS,
    libc::SIGFPE,
    libc::SIGILL,
    libc::SIGSEGV,
    libc::SIGSYS,
    libc::SIGTRAP,
];

/// A set of blocked signals.
#[derive(Clone, Copy)]
pub(super) struct SignalMask(libc::sigset_t);

impl SignalMask {
    /// The calling thread's mask.
    pub(super) fn current() -> Self {
        Self::exchange(None)
    }

    /// Every asynchronous signal.
    pub(super) fn asynchronous() -> Self {
        let mut set = MaybeUninit::zeroed();
        // SAFETY: `set` is writable, and all zeros is a valid `sigset_t`.
        unsafe {
            libc::sigfillset(set.as_mut_ptr());
            for signal in SYNCHRONOUS {
                libc::sigdelset(set.as_mut_ptr(), signal);
            }
            Self(set.assume_init())
        }
    }

    /// Makes this the calling thread's mask, and returns the one it had.
    pub(super) fn install(&self) -> Self {
        Self::exchange(Some(self))
    }

    /// Calls `spawn` with asynchronous signals blocked. A thread inherits its parent's mask,
    /// so one started there gets no signal before it has chosen its own.
    pub(super) fn shield<R>(spawn: impl FnOnce() -> R) -> R {
        struct Restore(SignalMask);
        impl Drop for Restore {
            fn drop(&mut self) {
                self.0.install();
            }
        }
        let _restore = Restore(Self::asynchronous().install());
        spawn()
    }

    fn exchange(new: Option<&Self>) -> Self {
        let new = new.map_or(std::ptr::null(), |mask| &raw const mask.0);
        let mut old = MaybeUninit::zeroed();
        // SAFETY: `new` is null or a valid set, `old` is writable, and all zeros is valid.
        unsafe {
            libc::pthread_sigmask(libc::SIG_SETMASK, new, old.as_mut_ptr());
            Self(old.assume_init())
        }
    }
}

impl fmt::Debug for SignalMask {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SignalMask").finish_non_exhaustive()
    }
}
