//! Telling an event loop that there is room.

use std::io;
use std::os::fd::BorrowedFd;

use crate::{Submitter, admission};

impl Submitter {
    /// A descriptor that `poll`, `epoll` or an event loop reports readable when there may be room, or
    /// the pool is shutting down.
    ///
    /// Watch it while you hold a task that was refused as full. After that refusal a new edge is
    /// certain once there is room for that task, whoever else submits. Another submitter may take the
    /// room first, so be ready to be refused again. It is close-on-exec, the same for every
    /// `Submitter`, and made on the first call: until then it costs nothing.
    ///
    /// A refusal clears it. That stops once tasks under different limits have been refused (those of
    /// keys, priorities or limited groups), since one may fit where another does not. A level-triggered
    /// poller must then read it before it tries again, which never blocks. Only one poller may do so.
    ///
    /// # Errors
    ///
    /// The process has no descriptors left, or the pool was inherited through `fork`.
    pub fn room_fd(&self) -> io::Result<BorrowedFd<'_>> {
        admission::room_fd(&self.core)
    }
}
