//! What the gate needs from the system: which thread this is, and a fence on every thread.

/// An address that no other live thread has, and that is not zero. A thread-local variable would
/// cost a shared library a call.
#[inline(always)]
pub(super) fn thread_address() -> usize {
    #[cfg(all(target_os = "linux", target_arch = "x86_64"))]
    // SAFETY: by the ABI, the first word of the thread's segment holds its own address.
    unsafe {
        let address: usize;
        std::arch::asm!("mov {}, fs:0", out(reg) address, options(nostack, readonly, preserves_flags));
        address
    }
    #[cfg(not(all(target_os = "linux", target_arch = "x86_64")))]
    // SAFETY: it has no preconditions.
    unsafe {
        libc::pthread_self() as usize
    }
}

/// Shows that this process can make all its threads execute a fence, with Linux's `membarrier`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Fence(());

impl Fence {
    /// For tests in which one thread plays every part.
    #[cfg(test)]
    pub(super) const PRETEND: Self = Self(());

    // The commands, from <linux/membarrier.h>.
    const PRIVATE_EXPEDITED: libc::c_int = 1 << 3;
    const REGISTER_PRIVATE_EXPEDITED: libc::c_int = 1 << 4;

    /// Call this before starting threads: a process's first registration takes milliseconds if it
    /// has several. Later ones return at once, so each pool asks for itself, and nothing that is
    /// remembered goes stale through a fork or a new sandbox.
    pub(super) fn register() -> Option<Self> {
        Self::membarrier(Self::REGISTER_PRIVATE_EXPEDITED).then_some(Self(()))
    }

    /// Returns whether every thread has executed a full fence during the call.
    pub(super) fn everywhere() -> bool {
        Self::membarrier(Self::PRIVATE_EXPEDITED)
    }

    #[cfg(target_os = "linux")]
    fn membarrier(command: libc::c_int) -> bool {
        // SAFETY: the call takes three integers, and touches no memory.
        unsafe { libc::syscall(libc::SYS_membarrier, command, 0, 0) == 0 }
    }

    #[cfg(not(target_os = "linux"))]
    fn membarrier(_command: libc::c_int) -> bool {
        false
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_registered_fence_works() {
        assert_eq!(Fence::register().is_some(), Fence::everywhere());
    }
}
