//! Answers "is this thread inside a call made by that object?", which is how a drop handler is
//! kept from recursing and a task from waiting for itself.
//!
//! The answer is a chain of frames on the thread's stack. Its head is a thread-local without a
//! destructor, so nothing is left on a C program's threads.
//!
//! Waits can nest thousands deep, and each asks this question, so the usual "no" must not walk the
//! chain. Each frame knows the outermost section, and a section counts the frames in which it is not
//! the outermost. Most sections are entered only as the outermost, and so never write that count.

use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::{iter, ptr};

struct Frame<'a> {
    section: &'a Section,
    outermost: &'a Section,
    outer: Option<&'a Frame<'a>>,
}

#[cfg(not(loom))]
thread_local! { static INNERMOST: Cell<*const ()> = const { Cell::new(ptr::null()) }; }
#[cfg(loom)]
loom::thread_local! { static INNERMOST: Cell<*const ()> = Cell::new(ptr::null()); }

/// Calls `f` with the calling thread's innermost frame.
#[inline]
fn with_innermost<R>(f: impl FnOnce(Option<&Frame<'_>>) -> R) -> R {
    // SAFETY: the pointer is null or points to the frame of an `enter` further up this thread's
    // stack or an adopted one, which outlasts this call. `f` takes any lifetime, so it cannot keep the borrows.
    f(unsafe { INNERMOST.with(Cell::get).cast::<Frame<'_>>().as_ref() })
}

/// Code that a thread can be inside of. Its address is its identity.
#[derive(Debug, Default)]
pub struct Section {
    /// How many frames, on any thread, have entered this inside another section. Relaxed: a thread
    /// relies only on seeing its own additions, and those that it has adopted.
    nested: AtomicUsize,
}

impl Section {
    /// Calls `f` inside this section.
    #[inline]
    pub fn enter<R>(&self, f: impl FnOnce() -> R) -> R {
        with_innermost(|outer| {
            let frame = Frame {
                section: self,
                outermost: outer.map_or(self, |outer| outer.outermost),
                outer,
            };
            if outer.is_some() {
                self.nested.fetch_add(1, Relaxed);
            }
            let _leave = Leave(&frame);
            INNERMOST.with(|innermost| innermost.set((&raw const frame).cast()));
            f()
        })
    }

    /// Whether the calling thread is inside [`enter`](Self::enter), at any depth.
    #[inline]
    pub fn is_entered(&self) -> bool {
        with_innermost(|innermost| {
            let Some(frame) = innermost else { return false };
            let mut chain = iter::successors(innermost, |frame| frame.outer);
            ptr::eq(frame.outermost, self)
                || (self.nested.load(Relaxed) > 0
                    && chain.any(|frame| ptr::eq(frame.section, self)))
        })
    }
}

/// The sections that a thread was inside at some moment, for another that works on its behalf.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sections(*const ());

impl Sections {
    /// No section.
    pub const NONE: Self = Self(ptr::null());

    /// Those of the calling thread.
    #[inline]
    pub fn current() -> Self {
        Self(INNERMOST.with(Cell::get))
    }

    /// Calls `f`, which does not unwind, inside these sections in place of the calling thread's own.
    ///
    /// # Safety
    ///
    /// The first thread stays inside them meanwhile, and its entering them happens before this call.
    #[inline]
    pub unsafe fn adopt<R>(self, f: impl FnOnce() -> R) -> R {
        let own = INNERMOST.with(|innermost| innermost.replace(self.0));
        let result = f();
        INNERMOST.with(|innermost| innermost.set(own));
        result
    }
}

/// Unlinks a frame, also when its code panics.
struct Leave<'a>(&'a Frame<'a>);

impl Drop for Leave<'_> {
    #[inline]
    fn drop(&mut self) {
        let outer = self.0.outer.map_or(ptr::null(), ptr::from_ref);
        INNERMOST.with(|innermost| innermost.set(outer.cast()));
        if !outer.is_null() {
            self.0.section.nested.fetch_sub(1, Relaxed);
        }
    }
}
