//! What a lane holds: any [`Job`], with its type erased, in four words.

use std::mem::{ManuallyDrop, MaybeUninit};

use weir_queue::DropReason;

use crate::ledger::Runner;
use crate::payload::Payload;
use crate::registry::Registry;

/// Something queued in a pool. Each accepted job meets exactly one of these two ends, and is
/// itself responsible for the counts. Neither method may unwind.
pub trait Job: Send + Sized + 'static {
    /// Its turn has come.
    fn run(self, runner: &Runner<'_>);

    /// Its turn will not come.
    fn discard(self, pool: &Registry, reason: DropReason);
}

/// Each function consumes the payload.
struct VTable {
    run: unsafe fn(&mut Payload, &Runner<'_>),
    discard: unsafe fn(&mut Payload, &Registry, DropReason),
    drop: unsafe fn(&mut Payload),
}

#[repr(C)]
struct Parts {
    /// A value of the type that `vtable` was made for.
    payload: Payload,
    vtable: &'static VTable,
}

/// A job, or a pointer to one that does not fit.
pub struct Entry {
    /// Always initialised. The wrapper hides the reference's niche: an `Option` that used it would
    /// be copied in uneven pieces, and reading across those stalls the CPU for as long as a task takes.
    parts: MaybeUninit<Parts>,
}

impl Registry {
    /// Erases the type of a job of any size.
    #[inline(always)]
    pub(crate) fn pack<J: Job>(&self, job: J) -> Entry {
        if Payload::fits::<J>() {
            Entry::in_place(job)
        } else {
            Entry::in_place(self.spares.house(job))
        }
    }
}

impl Entry {
    /// Erases the type of a job that is known to fit.
    #[inline(always)]
    pub(crate) fn new<J: Job>(job: J) -> Self {
        const { assert!(Payload::fits::<J>()) };
        Self::in_place(job)
    }

    #[inline(always)]
    fn in_place<J: Job>(job: J) -> Self {
        let payload = Payload::new(job);
        let vtable = const {
            &VTable {
                // SAFETY: this table is only ever paired with a payload that holds a `J`, and an
                // entry calls just one of its functions, once.
                run: |payload, runner| unsafe { payload.take::<J>() }.run(runner),
                discard: |payload, pool, reason| {
                    // SAFETY: likewise.
                    unsafe { payload.take::<J>() }.discard(pool, reason);
                },
                // SAFETY: likewise.
                drop: |payload| drop(unsafe { payload.take::<J>() }),
            }
        };
        Self {
            parts: MaybeUninit::new(Parts { payload, vtable }),
        }
    }

    #[inline(always)]
    fn parts(&mut self) -> (&'static VTable, &mut Payload) {
        // SAFETY: `in_place` initialised it.
        let parts = unsafe { self.parts.assume_init_mut() };
        (parts.vtable, &mut parts.payload)
    }

    /// See [`Job::run`].
    #[inline(always)]
    pub fn run(self, runner: &Runner<'_>) {
        let mut entry = ManuallyDrop::new(self);
        let (vtable, payload) = entry.parts();
        // SAFETY: the table is the payload's own, and the entry is not dropped afterwards.
        unsafe { (vtable.run)(payload, runner) }
    }

    /// See [`Job::discard`].
    pub fn discard(self, pool: &Registry, reason: DropReason) {
        let mut entry = ManuallyDrop::new(self);
        let (vtable, payload) = entry.parts();
        // SAFETY: the table is the payload's own, and the entry is not dropped afterwards.
        unsafe { (vtable.discard)(payload, pool, reason) }
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        let (vtable, payload) = self.parts();
        // SAFETY: the table is the payload's own, and neither `run` nor `discard` was called.
        unsafe { (vtable.drop)(payload) }
    }
}

impl std::fmt::Debug for Entry {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Entry").finish_non_exhaustive()
    }
}
