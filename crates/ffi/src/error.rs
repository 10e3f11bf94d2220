//! Results: the errno that a call returns, its text, and the guard that keeps panics out of C.

use std::cell::Cell;
use std::ffi::{c_char, c_int};
use std::fmt;
use std::io::Write;
use std::num::NonZero;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::{self, NonNull};

use weir_queue::BuildError;

use crate::tsan::Visibility;

pub(crate) type Result<T = ()> = std::result::Result<T, Errno>;

/// Why a call failed. `EINVAL` has no constant: it comes from [`invalid!`], with its explanation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Errno(NonZero<c_int>);

impl Errno {
    pub(crate) const AGAIN: Self = Self::new(libc::EAGAIN);
    pub(crate) const CANCELED: Self = Self::new(libc::ECANCELED);
    pub(crate) const CHILD: Self = Self::new(libc::ECHILD);
    pub(crate) const DEADLK: Self = Self::new(libc::EDEADLK);
    pub(crate) const MSGSIZE: Self = Self::new(libc::EMSGSIZE);
    pub(crate) const NOMEM: Self = Self::new(libc::ENOMEM);
    pub(crate) const PIPE: Self = Self::new(libc::EPIPE);
    pub(crate) const TIMEDOUT: Self = Self::new(libc::ETIMEDOUT);
    /// A bug in Weir: a panic, or an error from below that this crate does not know.
    pub(crate) const BUG: Self = Self::new(libc::ENOTRECOVERABLE);

    pub(crate) const fn new(code: c_int) -> Self {
        Self(NonZero::new(code).expect("an errno is not zero"))
    }

    pub(crate) const fn get(self) -> c_int {
        self.0.get()
    }
}

#[cfg(unix)]
impl From<std::io::Error> for Errno {
    fn from(error: std::io::Error) -> Self {
        error
            .raw_os_error()
            .and_then(NonZero::new)
            .map_or(Self::BUG, Self)
    }
}

impl From<BuildError> for Errno {
    fn from(error: BuildError) -> Self {
        match error {
            BuildError::OutOfMemory => Self::NOMEM,
            _ => invalid!("{error}"),
        }
    }
}

/// Runs the body of an exported function and gives its result as 0 or an errno.
#[inline(always)]
pub(crate) fn guard(body: impl FnOnce() -> Result) -> c_int {
    let _inside = Visibility::hidden();
    guard_unwatched(body)
}

/// Like [`guard`], for a caller that knows there is no sanitizer to hide from.
#[inline(always)]
pub(crate) fn guard_unwatched(body: impl FnOnce() -> Result) -> c_int {
    let result = catch_unwind(AssertUnwindSafe(body)).unwrap_or(Err(Errno::BUG));
    result.map_or_else(Errno::get, |()| 0)
}

/// Runs the body of an exported function that returns no errno, and gives `fallback` if it panics.
#[inline(always)]
pub(crate) fn guard_or<T>(fallback: T, body: impl FnOnce() -> T) -> T {
    let _inside = Visibility::hidden();
    catch_unwind(AssertUnwindSafe(body)).unwrap_or(fallback)
}

/// Room for the longest explanation, with its terminator. A longer one would be cut short.
const MESSAGE_BYTES: usize = 192;

thread_local! {
    // Plain bytes, so that a C caller's thread gains no destructor.
    static LAST_ERROR: Cell<[u8; MESSAGE_BYTES]> = const { Cell::new([0; MESSAGE_BYTES]) };
}

/// Gives `EINVAL`, and keeps the formatted explanation for `weir_last_error`.
macro_rules! invalid {
    ($($message:tt)*) => { $crate::error::explain(format_args!($($message)*)) };
}
pub(crate) use invalid;

#[cold]
pub(crate) fn explain(message: fmt::Arguments<'_>) -> Errno {
    let mut text = [0; MESSAGE_BYTES];
    // The only error is running out of room, and what fits is still the best there is to say.
    let _ = (&mut text[..MESSAGE_BYTES - 1]).write_fmt(message);
    LAST_ERROR.set(text);
    Errno::new(libc::EINVAL)
}

/// Unwraps an argument that may not be NULL: a callback, or the result of `pointer.as_ref()`.
#[inline(always)]
pub(crate) fn required<T>(argument: Option<T>, name: &str) -> Result<T> {
    argument.ok_or_else(|| null(name))
}

/// Checks an out-parameter, which may point to uninitialised memory and so is never borrowed.
#[inline(always)]
pub(crate) fn out<T>(pointer: *mut T, name: &str) -> Result<NonNull<T>> {
    required(NonNull::new(pointer), name)
}

/// Checks where a call is to store what it makes, and stores NULL there in case it fails. Call this
/// before anything else that can fail.
///
/// # Safety
///
/// `pointer` is NULL or valid to write.
pub(crate) unsafe fn cleared<T>(pointer: *mut *mut T, name: &str) -> Result<NonNull<*mut T>> {
    // SAFETY: the caller's promise.
    out(pointer, name).inspect(|to| unsafe { to.write(ptr::null_mut()) })
}

#[cold]
#[inline(never)]
fn null(name: &str) -> Errno {
    invalid!("{name} is NULL")
}

/// Describes a result of any call. The text is static, and there is one for every int.
#[unsafe(no_mangle)]
pub extern "C" fn weir_strerror(result: c_int) -> *const c_char {
    match result {
        0 => c"success",
        libc::EINVAL => c"invalid argument",
        libc::EAGAIN => c"the call would have to wait, or no thread could be started",
        libc::ETIMEDOUT => c"timed out",
        libc::EPIPE => c"closed or shut down",
        libc::EDEADLK => c"the call would wait for itself",
        libc::ENOMEM => c"out of memory",
        libc::ECHILD => c"the pool belongs to the parent process",
        libc::EMSGSIZE => c"the item weighs more than the limit",
        libc::ECANCELED => c"cancelled",
        libc::EMFILE | libc::ENFILE => c"no file descriptor is left",
        libc::ENOTSUP => c"not supported on this system",
        libc::ENOTRECOVERABLE => c"internal error in Weir",
        _ => c"unknown error",
    }
    .as_ptr()
}

/// Explains the calling thread's last EINVAL, naming the argument and its limit; "" if it has had
/// none. The text lasts until that thread's next EINVAL, or its exit.
#[unsafe(no_mangle)]
pub extern "C" fn weir_last_error() -> *const c_char {
    LAST_ERROR.with(|text| text.as_ptr().cast_const().cast())
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::ffi::CStr;

    #[test]
    fn a_panic_becomes_an_errno() {
        assert_eq!(guard(|| panic!("a bug")), libc::ENOTRECOVERABLE);
    }

    #[test]
    fn a_long_explanation_is_cut_and_terminated() {
        assert_eq!(guard(|| Err(invalid!("{:x<500}", ""))), libc::EINVAL);
        // SAFETY: the text is terminated, and this thread does not change it meanwhile.
        let text = unsafe { CStr::from_ptr(weir_last_error()) };
        assert_eq!(text.to_bytes(), [b'x'; MESSAGE_BYTES - 1]);
    }
}
