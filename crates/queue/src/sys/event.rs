//! A descriptor that can be made readable: an eventfd on Linux, a socket pair elsewhere.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};

/// Non-blocking and close-on-exec.
#[derive(Debug)]
pub(crate) struct Event {
    readable: File,
    /// The other end, where there is one.
    writable: Option<File>,
}

impl Event {
    pub(crate) fn new() -> io::Result<Self> {
        let (readable, writable) = super::platform::open_event()?;
        Ok(Self { readable, writable })
    }

    /// Makes the descriptor readable.
    pub(crate) fn raise(&self) {
        let mut end = self.writable.as_ref().unwrap_or(&self.readable);
        // This fails only when the descriptor is full, and so readable already.
        let _ = end.write(&1u64.to_ne_bytes());
    }

    /// Makes the descriptor unreadable.
    pub(crate) fn clear(&self) {
        let mut bytes = [0; 64];
        while matches!((&self.readable).read(&mut bytes), Ok(read) if read == bytes.len()) {}
    }

    pub(crate) fn fd(&self) -> BorrowedFd<'_> {
        self.readable.as_fd()
    }
}
