//! Jobs, and what happens to one once it has left the scheduler. It imports no other layer.
//!
//! A *job* is some [`Work`] together with its [`Owner`], who hears how the work ended: a handle, a
//! group, or nobody.
//!
//! | File | Holds |
//! |---|---|
//! | `mod`, `spares` | [`Job`], which erases both types, and memory for the jobs that do not fit in it |
//! | `work` | What a job does, and the form in which the drop handler gets it |
//! | `carry` | What a submit captures, and how that is put around the work |
//! | `protocol`, `error` | How every job is run or dropped, and counted; why one has no result |
//! | `ledger`, `key_counts` | The pool's counts and handlers, and the counts of a named key |
//! | `runner` | The state of a thread that is running jobs |
//! | `locator` | Where a job waits |
//! | `cancel`, `current` | Asking a job to stop, and what a running job can ask |

mod cancel;
mod carry;
pub(crate) mod current;
mod error;
mod key_counts;
mod ledger;
mod locator;
mod protocol;
mod runner;
mod spares;
mod work;

use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ptr::NonNull;

use weir_queue::DropReason;

pub use cancel::CancelToken;
pub(crate) use cancel::Signal;
pub use carry::Captured;
use carry::Carried;
pub(crate) use carry::{Capture, capture_with};
pub use error::{Panic, TaskError};
pub(crate) use key_counts::KeyCounts;
pub(crate) use ledger::{Ledger, PanicHandler, Phase, RunCounts};
pub(crate) use locator::Locator;
pub(crate) use protocol::{Outcome, Owner, Receipt};
pub(crate) use runner::Runner;
pub(crate) use work::{Boxed, is_large};
pub use work::{Dropped, Task, Work, downcast};

/// Enough for a C task, or for a closure that captures three words.
type Payload = [Word; 3];
type Word = MaybeUninit<u64>;

/// Whether a `T` is kept in the payload itself. If not, the payload points to it.
const fn fits<T>() -> bool {
    size_of::<T>() <= size_of::<Payload>() && align_of::<T>() <= align_of::<Payload>()
}

/// What can be done with a job of one type. The first two consume the payload.
struct VTable {
    /// It takes the payload in registers, since each copy through memory stalls the CPU.
    run: unsafe fn(Word, Word, Word, &Runner<'_>),
    discard: unsafe fn(&Payload, Receipt<'_>),
    facts: unsafe fn(&Payload) -> Facts<'_>,
}

/// What a job's [`Owner`] says about it.
pub(crate) struct Facts<'a> {
    pub(crate) sub_queue: Option<usize>,
    pub(crate) locator: Option<&'a Locator>,
    /// Whether the owner still wants the job to run. If not, it will be dropped in place of
    /// starting.
    pub(crate) is_wanted: bool,
}

/// Any work and its owner, in four words.
///
/// It has no destructor: a job is made only once its submit can no longer be refused, and must then
/// be run or discarded with the ledger that it was made with. None of those calls unwinds.
#[must_use]
#[repr(C)]
pub(crate) struct Job {
    payload: Payload,
    /// Always initialised. The wrapper hides the reference's niche: an `Option` that used it would
    /// be copied in uneven pieces, and reading across those stalls the CPU for as long as a task takes.
    vtable: MaybeUninit<&'static VTable>,
    /// The contents are `Send`, but need not be `Sync`.
    contents: PhantomData<Box<dyn Send>>,
}

impl Job {
    #[inline(always)]
    pub(crate) fn new<W, O>(ledger: &Ledger, work: W, owner: O) -> Self
    where
        W: Work + 'static,
        O: Owner<W::Output>,
    {
        // SAFETY: the work borrows nothing.
        unsafe { Self::pack(ledger, work, owner) }
    }

    /// Like [`new`](Self::new), for work that is to run inside what its submit has `captured`.
    #[inline(always)]
    pub(crate) fn carrying<W, O>(
        ledger: &Ledger,
        work: W,
        owner: O,
        captured: Option<&Captured>,
    ) -> Self
    where
        W: Work + 'static,
        O: Owner<W::Output>,
    {
        // SAFETY: the work borrows nothing.
        unsafe { Self::borrowing(ledger, work, owner, captured) }
    }

    /// Like [`carrying`](Self::carrying), for work that borrows.
    ///
    /// # Safety
    ///
    /// What `work` borrows lasts until the owner has been told of the job's end, unless the job is
    /// never run or discarded.
    #[inline(always)]
    pub(crate) unsafe fn borrowing<W, O>(
        ledger: &Ledger,
        work: W,
        owner: O,
        captured: Option<&Captured>,
    ) -> Self
    where
        W: Work,
        O: Owner<W::Output>,
    {
        // SAFETY: the caller's promise. A `Carried` borrows only what its work does.
        unsafe {
            match captured {
                None => Self::pack(ledger, work, owner),
                Some(captured) => Self::pack(ledger, Carried::new(work, captured), owner),
            }
        }
    }

    /// # Safety
    ///
    /// As for [`borrowing`](Self::borrowing).
    #[inline(always)]
    unsafe fn pack<W, O>(ledger: &Ledger, work: W, owner: O) -> Self
    where
        W: Work,
        O: Owner<W::Output>,
    {
        let mut payload = [Word::uninit(); 3];
        let start = payload.as_mut_ptr();
        // SAFETY: the payload is large enough, and aligned, for what fits and for a pointer.
        unsafe {
            if fits::<(W, O)>() {
                start.cast::<(W, O)>().write((work, owner));
            } else {
                let block = ledger.spares.store((work, owner));
                start.cast::<NonNull<(W, O)>>().write(block);
            }
        }
        let vtable = const {
            &VTable {
                run: |a, b, c, runner| {
                    // SAFETY: this table is only paired with a payload made from a `(W, O)`, and a
                    // job calls this function or the next, once.
                    let (work, owner) = unsafe { unpack::<(W, O)>(&[a, b, c], runner.ledger) };
                    protocol::run(work, owner, runner);
                },
                discard: |payload, receipt| {
                    // SAFETY: likewise.
                    let (work, owner) = unsafe { unpack::<(W, O)>(payload, receipt.ledger) };
                    protocol::discard(work, owner, receipt);
                },
                facts: |payload| {
                    // SAFETY: likewise, and the job has not been used up.
                    let owner = unsafe { &(*locate::<(W, O)>(payload).as_ptr()).1 };
                    Facts {
                        sub_queue: owner.sub_queue(),
                        locator: owner.locator(),
                        is_wanted: owner.reason_to_drop().is_none(),
                    }
                },
            }
        };
        Self {
            payload,
            vtable: MaybeUninit::new(vtable),
            contents: PhantomData,
        }
    }

    /// Runs the job, unless its owner no longer wants it.
    #[inline(always)]
    pub(crate) fn run(self, runner: &Runner<'_>) {
        let [a, b, c] = self.payload;
        // SAFETY: the table is initialised and is the payload's own, and the job is used up.
        unsafe { (self.vtable.assume_init().run)(a, b, c, runner) }
    }

    pub(crate) fn facts(&self) -> Facts<'_> {
        // SAFETY: the table is initialised and is the payload's own.
        unsafe { (self.vtable.assume_init().facts)(&self.payload) }
    }

    /// Gives the job to the drop handler. `is_accepted` is false only for a periodic task between
    /// two runs, which does not count as dropped.
    pub(crate) fn discard(self, ledger: &Ledger, reason: DropReason, is_accepted: bool) {
        let receipt = Receipt {
            ledger,
            runner: None,
            reason: Some(reason),
            is_accepted,
        };
        // SAFETY: as in `run`.
        unsafe { (self.vtable.assume_init().discard)(&self.payload, receipt) }
    }
}

/// Where the `T` is: in the payload, or in the block that it points to.
///
/// # Safety
///
/// `payload` was made from a `T`.
#[inline(always)]
unsafe fn locate<T>(payload: &Payload) -> NonNull<T> {
    let start = NonNull::from(payload);
    match fits::<T>() {
        true => start.cast(),
        // SAFETY: the caller's promise, and this is the choice that `Job::pack` made.
        false => unsafe { start.cast::<NonNull<T>>().read() },
    }
}

/// # Safety
///
/// `payload` was made from a `T`, and is not used again.
#[inline(always)]
unsafe fn unpack<T>(payload: &Payload, ledger: &Ledger) -> T {
    // SAFETY: the caller's promise. What does not fit was stored in `spares`.
    unsafe {
        match fits::<T>() {
            true => locate::<T>(payload).read(),
            false => ledger.spares.retrieve(locate(payload)),
        }
    }
}
