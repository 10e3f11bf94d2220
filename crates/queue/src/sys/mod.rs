//! Every call to the operating system that std does not offer.
//!
//! Only a platform's file makes such calls. The other files are written on top of what it gives.
//!
//! | File | Holds |
//! |---|---|
//! | `linux` | The calls that only Linux has |
//! | `not_linux` | What stands in for each of them on other systems |
//! | `unix` | The POSIX calls |
//! | `windows` | What stands in for each of them on Windows |
//!
//! A platform takes one file of each pair.

#[cfg(any(not(target_os = "linux"), loom))]
mod condvar_futex;
mod cpus;
#[cfg(unix)]
mod event;
mod fence;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(not(target_os = "linux"))]
mod not_linux;
mod origin;
mod process;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

mod platform {
    #[cfg(target_os = "linux")]
    pub use super::linux::*;
    #[cfg(not(target_os = "linux"))]
    pub use super::not_linux::*;
    #[cfg(unix)]
    pub use super::unix::*;
    #[cfg(windows)]
    pub use super::windows::*;
}

#[cfg(any(not(target_os = "linux"), loom))]
pub(crate) use condvar_futex::Futex;
pub(crate) use cpus::has_other_cpus;
pub use cpus::{available_cpus, notice_affinity};
#[cfg(unix)]
pub(crate) use event::Event;
pub use fence::Fence;
#[cfg(all(target_os = "linux", not(loom)))]
pub(crate) use linux::Futex;
pub use origin::Origin;
pub use platform::{monotonic_time, thread_address};
pub(crate) use process::PerProcess;
pub use process::Process;
#[cfg(windows)]
pub(crate) use windows::Event;
#[cfg(windows)]
pub use windows::stay_loaded;

/// Whether `thread` is the caller. Unlike `thread::current`, this leaves nothing behind on a
/// C program's thread.
pub(crate) fn is_calling_thread<T>(thread: &std::thread::JoinHandle<T>) -> bool {
    platform::id_of(thread) == platform::thread_id()
}

/// The thread whose settings a platform is asked for.
#[derive(Clone, Copy)]
enum Whose {
    Caller,
    MainThread,
}
