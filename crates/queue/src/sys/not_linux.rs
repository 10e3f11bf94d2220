//! What stands in for Linux's own calls on other systems.

use std::sync::atomic::AtomicU64;
#[cfg(unix)]
use std::{fs::File, io, os::fd::OwnedFd, os::unix::net::UnixStream};

use super::Whose;

/// Opens a socket pair, and returns the end to read and the end to write.
#[cfg(unix)]
pub(super) fn open_event() -> io::Result<(File, Option<File>)> {
    let (readable, writable) = UnixStream::pair()?;
    readable.set_nonblocking(true)?;
    writable.set_nonblocking(true)?;
    let file = |end| File::from(OwnedFd::from(end));
    Ok((file(readable), Some(file(writable))))
}

/// An address that no other live thread has, and that is not zero.
#[inline(always)]
pub fn thread_address() -> usize {
    super::platform::thread_id()
}

/// There is no way to make other threads execute a fence.
pub(super) fn register_fence() -> bool {
    false
}

/// See [`register_fence`].
pub(super) fn fence_everywhere() -> bool {
    false
}

/// No memory is wiped by a fork, so a child is known by its process id alone.
pub(super) fn map_word_wiped_on_fork() -> Option<&'static AtomicU64> {
    None
}

/// Names are left to std, which cuts them as each system needs.
pub(super) const MAX_THREAD_NAME: usize = usize::MAX;

/// See [`MAX_THREAD_NAME`].
pub(super) fn set_thread_name(_name: &str) {}

/// Room for the frames of the C library, std and Weir. Thread-local storage is not on the stack.
/// Windows also keeps the stack's last pages for reporting an overflow.
pub(super) fn stack_overhead() -> usize {
    if cfg!(windows) { 64 << 10 } else { 16 << 10 }
}

/// A thread's CPUs are never known here, so a new thread keeps what it inherits.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Cpus {}

impl Cpus {
    pub(super) fn of(_thread: Whose) -> Option<Self> {
        None
    }

    pub(super) fn count(&self) -> usize {
        match *self {}
    }

    /// # Safety
    ///
    /// There is no value to call this on.
    pub(super) unsafe fn give_to(&self, _thread: usize) {
        match *self {}
    }
}

/// A thread's priority is never known here, so a new thread keeps what it inherits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Priority {}

impl Priority {
    pub(super) fn passed_on_by(_thread: Whose) -> Option<Self> {
        None
    }

    pub(super) fn replace(self, _old: Self) {
        match self {}
    }
}
