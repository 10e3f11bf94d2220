//! A cohort's job, and the same with its type erased, which takes no allocation if it is small.

use std::any::Any;
use std::mem::ManuallyDrop;

use weir_queue::DropReason;

use crate::payload::Payload;
use crate::registry::Registry;

/// What a job returned.
pub(crate) type Outcome = Result<(), Box<dyn Any + Send>>;

/// A job of a cohort.
pub(crate) trait Member: Send + Sized {
    /// Does the work. It may panic.
    fn run(self) -> Outcome;

    /// Disposes of a job that will not run. It counts nothing, and does not unwind.
    fn discard(self, pool: &Registry, reason: DropReason);
}

impl<M: Member> Member for Box<M> {
    fn run(self) -> Outcome {
        (*self).run()
    }

    fn discard(self, pool: &Registry, reason: DropReason) {
        (*self).discard(pool, reason);
    }
}

enum Fate<'a> {
    Run,
    Discard(&'a Registry, DropReason),
    Drop,
}

/// Any [`Member`]. Unlike an [`Entry`](crate::entry::Entry) it has a result, and may borrow.
pub(crate) struct Packed {
    payload: Payload,
    /// Made for the type in `payload`, which it consumes.
    meet: unsafe fn(&mut Payload, Fate<'_>) -> Outcome,
}

/// # Safety
///
/// `payload` holds an `M`, which is not used again.
unsafe fn meet<M: Member>(payload: &mut Payload, fate: Fate<'_>) -> Outcome {
    // SAFETY: the caller's promise.
    let member = unsafe { payload.take::<M>() };
    match fate {
        Fate::Run => return member.run(),
        Fate::Discard(pool, reason) => member.discard(pool, reason),
        Fate::Drop => drop(member),
    }
    Ok(())
}

impl Packed {
    #[inline]
    pub(crate) fn new<M: Member + 'static>(member: M) -> Self {
        // SAFETY: it borrows nothing that ends.
        unsafe { Self::borrowing(member) }
    }

    /// # Safety
    ///
    /// The result is run, discarded or dropped before anything that `member` borrows ends, or never.
    #[inline]
    pub(crate) unsafe fn borrowing<M: Member>(member: M) -> Self {
        // SAFETY: the caller's promise.
        unsafe {
            if Payload::fits::<M>() {
                Self::in_place(member)
            } else {
                Self::in_place(Box::new(member))
            }
        }
    }

    /// # Safety
    ///
    /// As for [`borrowing`](Self::borrowing).
    #[inline]
    unsafe fn in_place<M: Member>(member: M) -> Self {
        Self {
            payload: Payload::new(member),
            meet: meet::<M>,
        }
    }

    #[inline]
    fn end(self, fate: Fate<'_>) -> Outcome {
        let packed = &mut *ManuallyDrop::new(self);
        // SAFETY: the function is the payload's own, and `packed` is not dropped afterwards.
        unsafe { (packed.meet)(&mut packed.payload, fate) }
    }

    /// See [`Member::run`].
    #[inline]
    pub(crate) fn run(self) -> Outcome {
        self.end(Fate::Run)
    }

    /// See [`Member::discard`].
    pub(crate) fn discard(self, pool: &Registry, reason: DropReason) {
        drop(self.end(Fate::Discard(pool, reason)));
    }
}

impl Drop for Packed {
    fn drop(&mut self) {
        // SAFETY: the function is the payload's own, and `end` was not called.
        drop(unsafe { (self.meet)(&mut self.payload, Fate::Drop) });
    }
}
