//! Answers "is this thread inside a call made by that object?", which is how a drop handler is
//! kept from recursing and a task from waiting for itself.
//!
//! The answer is a chain of frames on the thread's stack. Its head is a thread-local without a
//! destructor, so nothing is left on a C program's threads.

use std::cell::Cell;
use std::ptr;

struct Frame {
    place: *const (),
    outer: *const Frame,
}

#[cfg(not(loom))]
thread_local! { static INNERMOST: Cell<*const Frame> = const { Cell::new(ptr::null()) }; }
#[cfg(loom)]
loom::thread_local! { static INNERMOST: Cell<*const Frame> = Cell::new(ptr::null()); }

/// Something that a thread can be inside of. Its address is its identity.
#[derive(Debug, Default)]
pub struct Place {
    _has_an_address: u8,
}

impl Place {
    /// Calls `f` inside this place.
    pub fn enter<R>(&self, f: impl FnOnce() -> R) -> R {
        struct Leave(*const Frame);
        impl Drop for Leave {
            fn drop(&mut self) {
                INNERMOST.with(|innermost| innermost.set(self.0));
            }
        }
        let frame = Frame {
            place: ptr::from_ref(self).cast(),
            outer: INNERMOST.with(Cell::get),
        };
        let _leave = Leave(frame.outer);
        INNERMOST.with(|innermost| innermost.set(&raw const frame));
        f()
    }

    /// Whether the calling thread is inside [`enter`](Self::enter), at any depth.
    #[inline]
    pub fn is_entered(&self) -> bool {
        let mut next = INNERMOST.with(Cell::get);
        // SAFETY: each pointer in the chain is null or points to the frame of an `enter` still
        // running on this thread, since `Leave` unlinks a frame before it goes out of scope.
        while let Some(frame) = unsafe { next.as_ref() } {
            if frame.place == ptr::from_ref(self).cast() {
                return true;
            }
            next = frame.outer;
        }
        false
    }
}
