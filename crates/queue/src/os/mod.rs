//! The calls to the operating system that std does not offer.

mod cpus;
mod event;
mod fork;
mod futex;
mod signals;

pub use cpus::available_cpus;
pub(crate) use cpus::has_other_cpus;
pub(crate) use event::Event;
pub(crate) use fork::PerProcess;
pub use fork::Process;
pub(crate) use futex::Futex;
pub use signals::SignalMask;

/// Whether `thread` is the caller. Unlike `thread::current`, this leaves nothing behind on a
/// C program's thread.
pub(crate) fn is_calling_thread<T>(thread: &std::thread::JoinHandle<T>) -> bool {
    use std::os::unix::thread::JoinHandleExt;
    // SAFETY: the handle keeps the thread's id valid, and neither call takes a pointer.
    unsafe { libc::pthread_equal(thread.as_pthread_t() as _, libc::pthread_self()) != 0 }
}
