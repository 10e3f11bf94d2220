//! The calls that only Linux has.

use std::ffi::c_int;
use std::fs::File;
use std::io;
use std::os::fd::FromRawFd;

/// A word that one thread can sleep on.
#[cfg(not(loom))]
#[derive(Debug, Default)]
pub(crate) struct Futex {
    pub(crate) word: crate::sync::AtomicU32,
}

#[cfg(not(loom))]
impl Futex {
    /// Sleeps if the word holds `expected`. May return early, as on a signal.
    pub(crate) fn wait(&self, expected: u32, timeout: Option<std::time::Duration>) {
        let timeout = timeout.map(|timeout| libc::timespec {
            tv_sec: timeout.as_secs().min(i32::MAX as u64) as _,
            tv_nsec: timeout.subsec_nanos() as _,
        });
        let timeout = timeout
            .as_ref()
            .map_or(std::ptr::null(), std::ptr::from_ref);
        let op = libc::FUTEX_WAIT | libc::FUTEX_PRIVATE_FLAG;
        // SAFETY: the word and the timeout outlive the call, which only reads them.
        unsafe { libc::syscall(libc::SYS_futex, self.word.as_ptr(), op, expected, timeout) };
    }

    /// Wakes the sleeper. The caller has changed the word.
    pub(crate) fn wake(&self) {
        let op = libc::FUTEX_WAKE | libc::FUTEX_PRIVATE_FLAG;
        // SAFETY: the kernel uses the address only as a key.
        unsafe { libc::syscall(libc::SYS_futex, self.word.as_ptr(), op, 1) };
    }
}

/// Opens an eventfd. It is written where it is read, so there is no second end.
pub(super) fn open_event() -> io::Result<(File, Option<File>)> {
    // SAFETY: the call takes no pointers.
    let fd = unsafe { libc::eventfd(0, libc::EFD_CLOEXEC | libc::EFD_NONBLOCK) };
    if fd < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the descriptor is open, and nothing else owns it.
    Ok((unsafe { File::from_raw_fd(fd) }, None))
}

/// An address that no other live thread has, and that is not zero. A thread-local variable would
/// cost a shared library a call.
#[inline(always)]
pub fn thread_address() -> usize {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: by the ABI, the first word of the thread's segment holds its own address.
    unsafe {
        let address: usize;
        std::arch::asm!("mov {}, fs:0", out(reg) address, options(nostack, readonly, preserves_flags));
        address
    }
    #[cfg(not(target_arch = "x86_64"))]
    super::unix::thread_id()
}

// The commands of `membarrier`, from <linux/membarrier.h>.
const PRIVATE_EXPEDITED: c_int = 1 << 3;
const REGISTER_PRIVATE_EXPEDITED: c_int = 1 << 4;

/// Returns whether the process may now use [`fence_everywhere`].
pub(super) fn register_fence() -> bool {
    membarrier(REGISTER_PRIVATE_EXPEDITED)
}

/// Returns whether every thread has executed a full fence during the call.
pub(super) fn fence_everywhere() -> bool {
    membarrier(PRIVATE_EXPEDITED)
}

fn membarrier(command: c_int) -> bool {
    // SAFETY: the call takes three integers, and touches no memory.
    unsafe { libc::syscall(libc::SYS_membarrier, command, 0, 0) == 0 }
}
