//! The thread pool: what a `pool_t` holds, and how a call gets at it.

mod basic;
pub(crate) mod cancel;
mod control;
mod fork;
mod gate;
mod group;
mod handle;
mod keys;
mod options;
mod parallel;
mod room;
mod schedule;
mod stats;
mod submit;
mod task;
mod tracked;
mod worker;

use std::sync::atomic::AtomicBool;

use weir_pool::{Error, Pool};
use weir_queue::raw::sys::Process;

pub(crate) use basic::pool_t;
use gate::{Gate, Pass, Shut};
use stats::Final;
use task::Marks;

use crate::error::{Errno, Result, invalid, out, required};
use crate::tsan::{self, Mark};

/// A pool, from its init until the last call after its shutdown.
#[derive(Debug)]
pub(crate) struct Running {
    pub(crate) pool: Pool,
    process: Process,
    marks: Marks,
    /// Only for `marks`: a shutdown that ends a pause is a hand-over, and another is not.
    paused: AtomicBool,
    fair: bool,
    /// Whether `key_limit` is 1.
    serial_keys: bool,
}

impl Running {
    /// The hand-over from each task of `key` to the next, if they run one at a time.
    fn mark_of_key(&self, key: u64) -> Option<Mark> {
        (self.serial_keys && key != 0 && tsan::present()).then(|| self.marks.finished.keyed(key))
    }
}

/// The inside of a `pool_t`. All zeros is a pool that was never started.
#[repr(C)]
#[derive(Debug, Default)]
struct Slot {
    /// The statistics after a shutdown, but for the percentiles, which lie beyond the gate.
    final_counts: Final<11>,
    /// For a shutdown that comes when the pool is gone.
    marks: Marks,
    /// Every submit reads the gate. In the middle of the `pool_t` it shares no cache line with the
    /// user's variables on either side, which tasks may be writing.
    _spacing: [u64; 4],
    gate: Gate<Running>,
    /// The percentiles of the waits and of the runs, after a shutdown.
    final_times: [Final<4>; 2],
}

/// How far into its `pool_t` a `Slot` may begin. On 32-bit x86 C aligns a `uint64_t` to 4 bytes, and an
/// atomic one needs 8.
const SLACK: usize = align_of::<Slot>().saturating_sub(align_of::<pool_t>());

const _: () = assert!(SLACK + size_of::<Slot>() <= size_of::<pool_t>());

impl Slot {
    /// Where the slot of `pool` lies, or NULL for NULL.
    #[inline(always)]
    fn within(pool: *mut pool_t) -> *mut Self {
        (pool.cast::<Self>()).wrapping_byte_add(pool.addr().wrapping_neg() & SLACK)
    }

    /// Makes `pool` a pool that was never started, whatever it held.
    ///
    /// # Safety
    ///
    /// `pool` is NULL, or valid to write and in place for `'a`. Nothing else is using it.
    unsafe fn reset<'a>(pool: *mut pool_t) -> Result<&'a Self> {
        let slot = out(Self::within(pool), "pool")?;
        // SAFETY: the caller's promise, and a `Slot` fits.
        unsafe {
            slot.write(Self {
                marks: Marks::new(),
                ..Self::default()
            });
            Ok(slot.as_ref())
        }
    }

    /// # Safety
    ///
    /// `pool` is NULL, or initialised or all zeros, and in place for `'a`.
    #[inline(always)]
    unsafe fn of<'a>(pool: *mut pool_t) -> Result<&'a Self> {
        // SAFETY: the caller's promise. Only `reset` changes a slot other than atomically.
        required(unsafe { Self::within(pool).as_ref() }, "pool")
    }

    /// The pool if it is running, or why not. Fails if it is running in the parent process.
    fn visit(&self) -> Result<std::result::Result<Pass<'_, Running>, Shut>> {
        match self.gate.enter() {
            Ok(running) if !running.process.is_current() => Err(Errno::CHILD),
            entered => Ok(entered),
        }
    }
}

/// Makes a call on a running pool, which stays allocated until the call returns.
///
/// # Safety
///
/// `pool` is NULL, or initialised or all zeros, and stays in place.
pub(crate) unsafe fn with_pool<T>(
    pool: *mut pool_t,
    call: impl FnOnce(&Running) -> Result<T>,
) -> Result<T> {
    // SAFETY: the caller's promise.
    let running = unsafe { Slot::of(pool) }?
        .visit()?
        .map_err(|_| Errno::PIPE)?;
    call(&running)
}

impl From<Error> for Errno {
    fn from(error: Error) -> Self {
        match error {
            Error::Invalid(why) => invalid!("{why}"),
            Error::OutOfMemory => Self::NOMEM,
            Error::Spawn(_) => Self::AGAIN,
            Error::Start(_) => Self::CANCELED,
            Error::Timeout => Self::TIMEDOUT,
            Error::Deadlock => Self::DEADLK,
            Error::Closed => Self::PIPE,
            Error::Forked => Self::CHILD,
            _ => Self::BUG,
        }
    }
}
