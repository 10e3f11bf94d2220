//! Every call to the operating system that std does not offer.
//!
//! Only a platform's file makes such calls. The other files are written on top of what it gives.
//!
//! | File | Holds |
//! |---|---|
//! | `linux` | The calls that only Linux has |
//! | `other_unix` | What stands in for each of them on other Unix systems |
//! | `unix` | The POSIX calls, which both share |
//!
//! A new platform adds one file with the names that `platform` has, and is chosen below.

#[cfg(any(not(target_os = "linux"), loom))]
mod condvar_futex;
mod cpus;
mod event;
mod fence;
#[cfg(target_os = "linux")]
mod linux;
mod origin;
#[cfg(all(unix, not(target_os = "linux")))]
mod other_unix;
mod process;
#[cfg(unix)]
mod unix;

#[cfg(unix)]
mod platform {
    #[cfg(target_os = "linux")]
    pub use super::linux::*;
    #[cfg(not(target_os = "linux"))]
    pub use super::other_unix::*;
    pub use super::unix::*;
}

#[cfg(any(not(target_os = "linux"), loom))]
pub(crate) use condvar_futex::Futex;
pub use cpus::available_cpus;
pub(crate) use cpus::has_other_cpus;
pub(crate) use event::Event;
pub use fence::Fence;
#[cfg(all(target_os = "linux", not(loom)))]
pub(crate) use linux::Futex;
pub use origin::Origin;
pub(crate) use platform::is_calling_thread;
pub use platform::{monotonic_time, thread_address};
pub(crate) use process::PerProcess;
pub use process::Process;

/// The thread whose settings a platform is asked for.
#[derive(Clone, Copy)]
enum Whose {
    Caller,
    MainThread,
}
