//! Keeps a panic in users' code from unwinding through Weir.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::task::Waker;

/// Calls `f`, and returns `None` if it panics. The panic hook has reported it by then.
#[inline]
pub fn contain<R>(f: impl FnOnce() -> R) -> Option<R> {
    catch_unwind(AssertUnwindSafe(f)).map_err(dispose).ok()
}

/// Drops a panic's payload, whose destructor may panic in turn.
#[cold]
fn dispose(payload: Box<dyn Any + Send>) {
    if let Err(next) = catch_unwind(AssertUnwindSafe(|| drop(payload))) {
        std::mem::forget(next);
    }
}

/// Wakes a waiter. A waker is users' code too, and its caller may hold an item, or owe other
/// wake-ups.
pub fn wake(waker: Waker) {
    contain(|| waker.wake());
}
