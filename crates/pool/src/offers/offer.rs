//! One offer: some work, and what its thieves need to know of its owner.

use std::ptr;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

use weir_queue::raw::WaitList;
use weir_queue::raw::sync::{AtomicBool, AtomicUsize};

use super::Offers;
use super::local::{Context, Local};
use crate::job::Ledger;

/// The work behind an offer.
pub(crate) trait Stealable: Sync {
    /// Does one thread's share of the work, without unwinding. The owner's `number` is 0, and a thief's is how
    /// many the offer wanted when it came. Returns false if it has left some work because `must_leave` said
    /// so, and the offer then wants another thief.
    fn run(&self, number: usize, must_leave: &dyn Fn() -> bool) -> bool;
}

/// Erases the lifetime of some work. The safety rule of [`push`](super::Deque::push) keeps the work
/// alive instead.
#[inline(always)]
pub(super) fn erase<'a>(work: *const (dyn Stealable + 'a)) -> *const dyn Stealable {
    // SAFETY: nothing else differs.
    unsafe { std::mem::transmute(work) }
}

/// Work that other threads may steal. All its pointers are valid for as long as it is in a deque or
/// has a thief, since its owner is then inside the call that made it.
pub(super) struct Offer {
    pub(super) work: *const dyn Stealable,
    pub(super) owner: Context,
    /// The owner's [`Local::supplied`].
    supplied: *const AtomicPtr<Offers>,
    /// Unless this is null, only that pool's workers may steal it.
    only_for: *const Ledger,
    /// How many more thieves it has work for, and whether the owner has withdrawn it. Both are used under the
    /// deque's lock, so Relaxed.
    pub(super) wanted: AtomicUsize,
    pub(super) is_withdrawn: AtomicBool,
    /// Those at work on it. Release pairs with Acquire, so the owner sees all that they did.
    pub(super) thieves: AtomicUsize,
}

impl Offer {
    /// An offer by the calling thread, which has this context.
    pub(super) fn new(work: *const dyn Stealable, wanted: usize, owner: Context) -> Self {
        Self {
            work,
            owner,
            supplied: &Local::get().supplied,
            only_for: ptr::null(),
            wanted: AtomicUsize::new(wanted),
            is_withdrawn: AtomicBool::new(false),
            thieves: AtomicUsize::new(0),
        }
    }

    pub(super) fn only_for_workers_of(mut self, pool: &Ledger) -> Self {
        self.only_for = pool;
        self
    }

    pub(super) fn admits_this_thread(&self) -> bool {
        // SAFETY: see the type.
        unsafe { self.only_for.as_ref() }.is_none_or(Ledger::is_worker)
    }

    pub(super) fn pool(&self) -> (&Offers, &Ledger) {
        // SAFETY: see the type.
        unsafe { (&*self.owner.offers, &*self.owner.ledger) }
    }

    /// This offer, its parent, and so on.
    pub(super) fn lineage(&self) -> impl Iterator<Item = &Self> {
        // SAFETY: the ancestors of a live offer are alive.
        std::iter::successors(Some(self), |offer| unsafe { offer.owner.parent.as_ref() })
    }

    pub(super) fn is_inside(&self, other: &Self) -> bool {
        self.lineage().any(|ancestor| ptr::eq(ancestor, other))
    }

    pub(super) fn nearest_from_worker_of(&self, pool: &Ledger) -> Option<&Self> {
        // SAFETY: see the type.
        (self.lineage()).find(|offer| unsafe { offer.owner.activity.is_worker_of(pool) })
    }

    pub(super) fn wanted(&self) -> usize {
        self.wanted.load(Relaxed)
    }

    pub(super) fn has_thieves(&self) -> bool {
        self.thieves.load(Acquire) > 0
    }

    /// Has the owner's next fork look whether its deque is short.
    pub(super) fn ask_for_more(&self) {
        // SAFETY: see the type.
        unsafe { (*self.supplied).store(ptr::null_mut(), Relaxed) };
    }

    /// Wakes the owner if it is waiting. The caller has made a new offer, and has fenced since.
    pub(super) fn notify_owner(&self) {
        // SAFETY: see the type.
        let owner = unsafe { &(*self.owner.deque).owner };
        if owner.is_due(WaitList::URGENT) {
            owner.notify(WaitList::URGENT, 1);
        }
    }
}
