//! What stands in for the POSIX calls on Windows, which has no fork, signal masks or descriptors.

use std::os::windows::io::AsRawHandle;
use std::thread::JoinHandle;
use std::time::Duration;

use windows_sys::Win32::System::LibraryLoader::{
    GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS, GET_MODULE_HANDLE_EX_FLAG_PIN, GetModuleHandleExW,
};
use windows_sys::Win32::System::Performance::{QueryPerformanceCounter, QueryPerformanceFrequency};
use windows_sys::Win32::System::Threading::{GetCurrentThreadId, GetThreadId};

/// The time on the performance counter, which `Instant` does not show.
#[inline]
pub fn monotonic_time() -> Duration {
    let (mut ticks, mut per_second) = (0, 0);
    // SAFETY: both are valid to write. Neither call can fail.
    unsafe {
        QueryPerformanceCounter(&raw mut ticks);
        QueryPerformanceFrequency(&raw mut per_second);
    }
    let (ticks, per_second) = (ticks as u64, per_second as u64);
    let nanos = ticks % per_second * 1_000_000_000 / per_second;
    Duration::new(ticks / per_second, nanos as u32)
}

/// The calling thread's id, which is not zero.
#[inline(always)]
pub(super) fn thread_id() -> usize {
    // SAFETY: the call has no preconditions.
    unsafe { GetCurrentThreadId() as usize }
}

/// The id of `thread`.
pub(super) fn id_of<T>(thread: &JoinHandle<T>) -> usize {
    // SAFETY: the handle is open for as long as it is borrowed.
    unsafe { GetThreadId(thread.as_raw_handle()) as usize }
}

/// Keeps the DLL that holds this code loaded until the process ends.
pub extern "C" fn stay_loaded() {
    let flags = GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN;
    let mut module = std::ptr::null_mut();
    // SAFETY: with these flags the name is an address that is only compared, and `module` is writable.
    unsafe { GetModuleHandleExW(flags, stay_loaded as *const u16, &raw mut module) };
}

/// There are no such children, so this holds without anything being done.
pub(super) fn call_in_forked_children(_handler: extern "C" fn()) -> bool {
    true
}

/// No thread blocks signals, so all have this one mask.
#[derive(Clone, Copy, Debug)]
pub(super) struct SignalMask;

impl SignalMask {
    pub(super) fn current() -> Self {
        Self
    }

    pub(super) fn asynchronous() -> Self {
        Self
    }

    pub(super) fn install(&self) -> Self {
        Self
    }

    pub(super) fn shield<R>(spawn: impl FnOnce() -> R) -> R {
        spawn()
    }
}

/// A descriptor cannot be opened here.
#[derive(Debug)]
pub(crate) enum Event {}

impl Event {
    pub(crate) fn raise(&self) {
        match *self {}
    }

    pub(crate) fn clear(&self) {
        match *self {}
    }
}
