//! Telling an event loop that a pool has room.

use std::ffi::c_int;

use super::basic::pool_t;
use super::with_pool;
use crate::descriptor::descriptor;
use crate::error::{guard, out};

/// Gives a descriptor that is readable when there may be room, or the pool is shutting down, for poll,
/// epoll (edge-triggered too) or an event loop. Watch it while you hold a task that got EAGAIN. A new
/// edge is then certain once there is room for that task, whoever else submits; if they take the room
/// first you get EAGAIN again. Never close it.
///
/// Each EAGAIN clears it. That stops once tasks under different limits have been refused (those of
/// keys, priorities or limited groups), since one may fit where another does not. A level-triggered
/// poller must then read 8 bytes from it before it tries again, which never blocks. Only one
/// poller may do so.
///
/// It is made on the first call and is close-on-exec. A shutdown that succeeds closes it, so take it
/// out of your loop before that. Fails with EMFILE or ENFILE if none is left.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pool_room_fd(pool: *mut pool_t, fd: *mut c_int) -> c_int {
    // SAFETY: the header's rules.
    guard(|| unsafe {
        let fd = out(fd, "fd")?;
        with_pool(pool, |running| {
            fd.write(descriptor!(running => running.pool.room_fd())?);
            Ok(())
        })
    })
}
