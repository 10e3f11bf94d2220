//! Calls pools that live in shared libraries, with closures as their tasks.

use std::ffi::{c_int, c_void};
use std::mem::{ManuallyDrop, MaybeUninit};
use std::path::Path;

use libloading::os::unix;
use weir_bench_harness::workload::pool::Pool;

/// A task's `void *`. It may hold a closure's padding, so it need not be initialised.
pub type Argument = MaybeUninit<*mut c_void>;
/// A task's function.
pub type Function = unsafe extern "C" fn(Argument);

/// `task` as a C programmer would pass it: in the pointer if it fits, and else on the heap.
/// The function must be called with the argument, at most once.
#[inline]
pub fn task<F: FnOnce() + Send + 'static>(task: F) -> (Function, Argument) {
    const fn fits<F>() -> bool {
        size_of::<F>() <= size_of::<Argument>() && align_of::<F>() <= align_of::<Argument>()
    }

    unsafe extern "C" fn call<F: FnOnce()>(argument: Argument) {
        // SAFETY: `task` made the argument from an `F` in this same way, and it is used once.
        unsafe {
            if fits::<F>() {
                argument.as_ptr().cast::<F>().read()();
            } else {
                Box::from_raw(argument.assume_init().cast::<F>())();
            }
        }
    }

    let mut argument = Argument::zeroed();
    if fits::<F>() {
        // SAFETY: the argument is large enough, and aligned, for an `F`.
        unsafe { argument.as_mut_ptr().cast::<F>().write(task) };
    } else {
        argument.write(Box::into_raw(Box::new(task)).cast());
    }
    (call::<F>, argument)
}

/// A shared library that stays loaded for the rest of the process.
#[derive(Debug)]
pub struct Library(ManuallyDrop<libloading::Library>);

impl Library {
    /// # Panics
    /// If it cannot be loaded.
    pub fn load(path: &Path) -> Self {
        // SAFETY: the libraries are ones that make built, whose initialisers require nothing.
        let library = unsafe { libloading::Library::new(path) };
        Self(ManuallyDrop::new(
            library.unwrap_or_else(|error| panic!("{error}")),
        ))
    }

    /// Loads a library for good, and lets those that are loaded later call its functions.
    ///
    /// # Panics
    /// If it cannot be loaded.
    pub fn load_for_others(path: &Path) {
        // SAFETY: as in `load`.
        let library =
            unsafe { unix::Library::open(Some(path), unix::RTLD_NOW | unix::RTLD_GLOBAL) };
        std::mem::forget(library.unwrap_or_else(|error| panic!("{error}")));
    }

    /// # Safety
    /// `F` is the type of the function called `name`.
    ///
    /// # Panics
    /// If there is no such function.
    pub unsafe fn function<F: Copy>(&self, name: &str) -> F {
        // SAFETY: the caller vouches for the type, and the library is never unloaded.
        *unsafe { self.0.get(name.as_bytes()) }.unwrap_or_else(|error| panic!("{error}"))
    }
}

/// A pool behind benches/c/peer.h.
pub(crate) struct Peer {
    pool: *mut c_void,
    submit: unsafe extern "C" fn(*mut c_void, Function, Argument),
    finish: unsafe extern "C" fn(*mut c_void),
    stop: unsafe extern "C" fn(*mut c_void),
}

// SAFETY: every peer takes submissions from any thread.
unsafe impl Sync for Peer {}

impl Peer {
    pub fn start(path: &Path, workers: usize, capacity: usize) -> Self {
        let library = Library::load(path);
        // SAFETY: these are the signatures in peer.h.
        unsafe {
            let start: unsafe extern "C" fn(c_int, usize) -> *mut c_void =
                library.function("peer_start");
            Self {
                pool: start(workers as c_int, capacity),
                submit: library.function("peer_submit"),
                finish: library.function("peer_finish"),
                stop: library.function("peer_stop"),
            }
        }
    }
}

impl Pool for Peer {
    fn submit(&self, closure: impl FnOnce() + Send + 'static) {
        let (function, argument) = task(closure);
        // SAFETY: the pool is running, and calls the function once.
        unsafe { (self.submit)(self.pool, function, argument) }
    }

    fn finish(&self) {
        // SAFETY: the pool is running.
        unsafe { (self.finish)(self.pool) }
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        // SAFETY: the pool is running, and is not used again.
        unsafe { (self.stop)(self.pool) }
    }
}
