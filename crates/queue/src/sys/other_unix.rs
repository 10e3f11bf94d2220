//! What stands in for Linux's own calls on other Unix systems.

use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;

/// Opens a socket pair, and returns the end to read and the end to write.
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
    super::unix::thread_id()
}

/// There is no way to make other threads execute a fence.
pub(super) fn register_fence() -> bool {
    false
}

/// See [`register_fence`].
pub(super) fn fence_everywhere() -> bool {
    false
}
