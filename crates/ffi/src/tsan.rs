//! Tells a user's ThreadSanitizer about the hand-overs that happen inside this library.
//!
//! The library is not instrumented, so the sanitizer cannot see that a task starts after it was
//! submitted, and would report a race on its argument. Its runtime has two calls for this: what a
//! thread did before `__tsan_release(p)` is ordered before what another does after
//! `__tsan_acquire(p)`. They are linked weakly, so without the sanitizer a hand-over costs a test
//! and a branch.
//!
//! The sanitizer does see this library's calls to `malloc`, `free` and `memcpy`, though not the
//! atomics that order them. So a thread is *hidden* from it while inside Weir, and shown again for
//! as long as it is in a user's callback.

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::atomic::{AtomicU8, AtomicU32, Ordering::Relaxed};

use weir_pool::{Builder, raw};

/// Addresses are reused after this many marks. Reuse can hide a race but never invent one, and
/// the sanitizer keeps about half a kilobyte for each address.
const ADDRESS_COUNT: u32 = 1 << 15;

/// Never read or written: the sanitizer only needs addresses that belong to the program.
/// The second third is for [`Mark::twin`], and the last for [`Mark::keyed`].
static ADDRESSES: [AtomicU8; 3 * ADDRESS_COUNT as usize] =
    [const { AtomicU8::new(0) }; 3 * ADDRESS_COUNT as usize];

/// Names one hand-over. Each item gets its own, since a shared one would hide real races.
///
/// It is an index into `ADDRESSES` plus one, or zero when there is no sanitizer.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Mark(u32);

impl Mark {
    /// A mark that orders nothing yet.
    #[inline(always)]
    pub(crate) fn new() -> Self {
        if present() { Self::next() } else { Self(0) }
    }

    /// A mark for handing over what this thread has done so far.
    #[inline(always)]
    pub(crate) fn released() -> Self {
        let mark = Self::new();
        mark.release();
        mark
    }

    /// A second mark that comes with each new one, for where there is no room to store two.
    #[inline(always)]
    pub(crate) fn twin(self) -> Self {
        Self(if self.0 == 0 {
            0
        } else {
            self.0 + ADDRESS_COUNT
        })
    }

    /// A mark that is the same whenever this one and `key` are, so that a key needs no storage.
    /// Two keys may get the same one, which is a reuse like any other. Only under the sanitizer.
    #[cold]
    pub(crate) fn keyed(self, key: u64) -> Self {
        let mut hasher = DefaultHasher::new();
        (self.0, key).hash(&mut hasher);
        Self(2 * ADDRESS_COUNT + hasher.finish() as u32 % ADDRESS_COUNT + 1)
    }

    /// Call this before the operation that lets the other thread go on.
    #[inline(always)]
    pub(crate) fn release(self) {
        if self.0 != 0 {
            self.report(runtime().release);
        }
    }

    /// Call this after the operation that learned of the other thread's.
    #[inline(always)]
    pub(crate) fn acquire(self) {
        if self.0 != 0 {
            self.report(runtime().acquire);
        }
    }

    #[cold]
    fn next() -> Self {
        static MADE: AtomicU32 = AtomicU32::new(0);
        // Relaxed: the count only tells marks apart.
        Self(MADE.fetch_add(1, Relaxed) % ADDRESS_COUNT + 1)
    }

    #[cold]
    fn report(self, hook: Option<Hook>) {
        if let Some(hook) = hook {
            // SAFETY: the hook takes any address of the program's, and does not follow it.
            unsafe { hook(ADDRESSES[self.0 as usize - 1].as_ptr().cast()) }
        }
    }
}

/// Whether the program runs under ThreadSanitizer.
#[inline(always)]
pub(crate) fn present() -> bool {
    runtime().release.is_some()
}

/// Hides the calling thread's memory accesses from the sanitizer, or shows them, while it lives.
#[derive(Debug)]
pub(crate) struct Visibility {
    was_hidden: bool,
}

impl Visibility {
    #[inline(always)]
    pub(crate) fn hidden() -> Self {
        Self {
            was_hidden: present() && set_hidden(true),
        }
    }

    #[inline(always)]
    pub(crate) fn shown() -> Self {
        Self {
            was_hidden: present() && set_hidden(false),
        }
    }
}

impl Drop for Visibility {
    #[inline(always)]
    fn drop(&mut self) {
        if present() {
            set_hidden(self.was_hidden);
        }
    }
}

/// Hides each of a pool's workers from its first step to its last, apart from users' callbacks.
pub(crate) fn hide_workers(builder: Builder) -> Builder {
    raw::around_workers(builder, |body| {
        let _inside = Visibility::hidden();
        body();
    })
}

/// Returns whether the thread was hidden. A thread must not end while it is.
#[cold]
#[inline(never)]
fn set_hidden(hidden: bool) -> bool {
    const NO_FILE: &CStr = c"";
    thread_local! { static HIDDEN: Cell<bool> = const { Cell::new(false) }; }

    let was_hidden = HIDDEN.replace(hidden);
    let annotation = if hidden {
        runtime().hide
    } else {
        runtime().show
    };
    if let Some(annotate) = annotation.filter(|_| hidden != was_hidden) {
        // SAFETY: it takes a source position, and the flag keeps the two calls alternating.
        unsafe { annotate(NO_FILE.as_ptr(), 0) };
    }
    was_hidden
}

type Annotation = unsafe extern "C" fn(file: *const c_char, line: c_int);
type Hook = unsafe extern "C" fn(*mut c_void);

/// The sanitizer's entry points, each `None` when it is not linked in.
#[repr(C)]
struct Runtime {
    acquire: Option<Hook>,
    release: Option<Hook>,
    /// Despite their names in the runtime, these cover reads as well as writes.
    hide: Option<Annotation>,
    show: Option<Annotation>,
}

// Stable Rust cannot declare a weak symbol, and `dlsym` misses a statically linked sanitizer.
#[cfg(all(
    target_os = "linux",
    any(target_arch = "x86_64", target_arch = "aarch64")
))]
#[inline(always)]
fn runtime() -> &'static Runtime {
    mod table {
        std::arch::global_asm!(
            ".weak __tsan_acquire, __tsan_release",
            ".weak AnnotateIgnoreWritesBegin, AnnotateIgnoreWritesEnd",
            ".pushsection .data.rel.ro.weir_tsan_runtime, \"aw\"",
            ".balign 8",
            ".globl weir_tsan_runtime",
            ".hidden weir_tsan_runtime",
            "weir_tsan_runtime:",
            ".quad __tsan_acquire, __tsan_release",
            ".quad AnnotateIgnoreWritesBegin, AnnotateIgnoreWritesEnd",
            ".popsection",
        );
    }
    // SAFETY: the table above has the layout of `Runtime`, and is constant once loaded.
    unsafe extern "C" {
        safe static weir_tsan_runtime: Runtime;
    }
    &weir_tsan_runtime
}

#[cfg(not(all(
    target_os = "linux",
    any(target_arch = "x86_64", target_arch = "aarch64")
)))]
fn runtime() -> &'static Runtime {
    &Runtime {
        acquire: None,
        release: None,
        hide: None,
        show: None,
    }
}
