//! Offers: work that a thread will do itself unless another steals it first. Forks are made of them.
//!
//! An offer is no job. It lies on its *owner's* stack, and the owner's [`Deque`] points to it. The owner
//! withdraws it when it is ready to do the work, and then waits for the *thieves* that came first. Idle
//! workers steal any offer. An owner that is waiting steals only those made inside the work that it
//! waits for, so it never runs unrelated code under its own locks.
//!
//! # Why an offer outlives its use
//!
//! | Thief | Owner |
//! |---|---|
//! | Under the deque's lock: finds the offer, and counts itself in | Under the same lock: withdraws the offer |
//! | Does the work | Waits until no thief is counted |
//! | Counts itself out, and never touches the offer again | Returns, which frees the offer |
//!
//! An offer's *parent* is the stolen one inside which it was made. The parent's thief is still counted, so
//! all the ancestors of a live offer are alive too. Deques belong to the pool, which every thief borrows.
//!
//! # Why no wake-up is lost
//!
//! Both waits are on a [`WaitList`], whose fences do the ordering. Idle workers are notified after each
//! offer, and look at the deques before they sleep. An owner is notified after each thief has left.
//!
//! | File | Holds |
//! |---|---|
//! | `mod` | A pool's deques, and the search through them |
//! | `offer`, `deque` | One offer, and the ways into and out of a deque |
//! | `local` | What a thread knows of the forks that it is inside |
//! | `forker` | Which of those it offers, and how it waits for their thieves |

mod deque;
mod forker;
mod local;
mod offer;

use std::ptr;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use weir_queue::raw::WaitList;
use weir_queue::raw::backoff::spin_for;
use weir_queue::raw::sync::AtomicPtr;
use weir_queue::raw::sys::Process;

use deque::Deque;
pub(crate) use deque::{Claim, Stolen};
pub(crate) use forker::{Forker, Lost, wait_with_help};
use local::Local;
pub(crate) use local::{Pending, note_new_activity};
use offer::Offer;
pub(crate) use offer::Stealable;

/// A pool's offers.
pub(crate) struct Offers {
    /// A list that only grows, to a deque for each thread that forks at the same time. It is empty in a pool
    /// that has never forked. Release pairs with Acquire.
    deques: AtomicPtr<Deque>,
    /// The most workers that the pool may have. A hint, so Relaxed.
    workers: std::sync::atomic::AtomicUsize,
    idle: Arc<WaitList>,
    process: Process,
}

impl Offers {
    /// `idle` has the workers that wait for something to do.
    pub(crate) fn new(idle: Arc<WaitList>, process: Process) -> Self {
        Self {
            deques: AtomicPtr::new(ptr::null_mut()),
            workers: 0.into(),
            idle,
            process,
        }
    }

    pub(crate) fn note_workers(&self, workers: usize) {
        self.workers.store(workers, Relaxed);
    }

    /// At least 1.
    #[inline]
    pub(crate) fn workers(&self) -> usize {
        self.workers.load(Relaxed).max(1)
    }

    #[inline]
    fn deques(&self) -> impl Iterator<Item = &Deque> {
        // SAFETY: each pointer is null or from `claim`, and is freed only with `self`.
        let follow = |deque: *mut Deque| unsafe { deque.as_ref() };
        std::iter::successors(follow(self.deques.load(Acquire)), move |deque| {
            follow(deque.next())
        })
    }

    /// A deque for the calling thread. It takes no lock, so it is safe in a forked child.
    pub(crate) fn claim(&self) -> Claim<'_> {
        loop {
            let first = self.deques.load(Relaxed);
            if let Some(claim) = self.deques().find_map(Deque::claim) {
                return claim;
            }
            let new = Box::into_raw(Box::new(Deque::before(first)));
            if (self.deques.compare_exchange(first, new, Release, Relaxed)).is_err() {
                // SAFETY: it came from a box, and no other thread has seen it.
                drop(unsafe { Box::from_raw(new) });
            }
        }
    }

    /// How many more thieves the offers have work for.
    #[inline]
    pub(crate) fn wanted(&self) -> usize {
        self.deques().map(Deque::wanted).sum()
    }

    /// Steals an offer for an idle worker, if `may_start` says so once it has found one.
    #[inline]
    pub(crate) fn steal(&self, may_start: impl Fn() -> bool) -> Option<Stolen<'_>> {
        self.steal_if(None, &|_| may_start())
    }

    /// Steals the oldest offer that `suits` from some deque other than `own`.
    #[inline]
    fn steal_if(&self, own: Option<&Deque>, suits: &dyn Fn(&Offer) -> bool) -> Option<Stolen<'_>> {
        let is_other = |deque: &&Deque| own.is_none_or(|own| !ptr::eq(own, *deque));
        let mut grace = Local::get().grace.get();
        self.deques().filter(is_other).find_map(|deque| {
            let refills = (deque.wanted() > 0).then(|| deque.refills())?;
            // This also keeps a searching thread off the cache line that the owner is working on.
            spin_for(std::mem::take(&mut grace));
            // If the deque has emptied and refilled during that wait, its offers are too new to
            // steal. Passing them by loses no wake-up: they were made after this search began, and
            // so have notified this thread.
            (deque.wanted() > 0 && deque.refills() == refills).then(|| deque.steal(self, suits))?
        })
    }
}

impl Drop for Offers {
    fn drop(&mut self) {
        let mut next = self.deques.load(Relaxed);
        while !next.is_null() {
            // SAFETY: it came from a box in `claim`, and whoever used it borrowed `self`.
            next = unsafe { Box::from_raw(next) }.next();
        }
    }
}
