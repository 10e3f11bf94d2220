//! The owner's side: making offers, and waiting for their thieves.
//!
//! A thread's second halves that have not started are *pending*. They form a list through its stack frames,
//! which no other thread reads, so a fork costs a few plain loads and stores.
//!
//! While the thread's deque is short, it offers its oldest pending half, which is likely to be the largest.
//! So the offered ones are always the start of the list. It looks before it starts either half of a fork.

use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ptr;
use std::sync::atomic::Ordering::Relaxed;

use weir_queue::raw::Goal;

use super::Offers;
use super::deque::{Deque, Stolen};
use super::local::{Local, Pending};
use super::offer::{Offer, Stealable, erase};
use crate::job::Ledger;
use crate::job::current::Activity;

/// The error of a wait in a forked child for work that a thief had. The child has no such thread,
/// so the work can never end.
pub(crate) struct Lost;

/// Proof that the calling thread's innermost fork is on a pool that lasts for `'a`. It is valid
/// only inside the call that got it. It has no fields: its data is in the thread-local, so that a
/// recursive function need not save any on its stack.
#[derive(Clone, Copy)]
pub(crate) struct Forker<'a>(PhantomData<&'a Local>);

impl<'a> Forker<'a> {
    /// The calling thread, if its innermost fork is of this pool and its deque is not short.
    #[inline(always)]
    pub(crate) fn if_supplied(offers: &'a Offers) -> Option<Self> {
        ptr::eq(Local::get().supplied.load(Relaxed), offers).then_some(Self(PhantomData))
    }

    /// Calls `f` inside this pool's forks, with a new list or a deque claimed for it if need be.
    #[inline]
    pub(crate) fn with<R>(offers: &'a Offers, ledger: &'a Ledger, f: impl FnOnce(Self) -> R) -> R {
        let context = Local::get().context.get();
        let forker = Self(PhantomData);
        let claim;
        let deque = match ptr::eq(context.offers, offers) {
            true if context.activity == Activity::current() => return f(forker),
            true => forker.deque(),
            false => {
                claim = offers.claim();
                claim.0
            }
        };
        Local::begin((offers, ledger), deque, context.parent, || f(forker))
    }

    fn offers(self) -> &'a Offers {
        // SAFETY: `begin` has set it from the pool.
        unsafe { &*Local::get().context.get().offers }
    }

    pub(crate) fn ledger(self) -> &'a Ledger {
        // SAFETY: likewise.
        unsafe { &*Local::get().context.get().ledger }
    }

    fn deque(self) -> &'a Deque {
        // SAFETY: likewise.
        unsafe { &*Local::get().context.get().deque }
    }

    /// Adds a half to the list.
    ///
    /// # Safety
    ///
    /// Before it moves or is dropped, and after any newer ones, the caller takes it off again, with
    /// [`pop_quickly`](Self::pop_quickly) or else [`pop`](Self::pop).
    #[inline(always)]
    pub(crate) unsafe fn push(self, pending: &Pending<impl Stealable>) {
        let (link, older) = (pending.link(), Local::get().newest.replace(pending.link()));
        // SAFETY: all in the list are alive.
        unsafe {
            (*link).older.set(older);
            (*older).newer.set(MaybeUninit::new(link));
        }
    }

    /// Takes the newest half off the list and returns true, unless it is offered or the deque is short.
    ///
    /// # Safety
    ///
    /// `pending` is that half.
    #[inline(always)]
    pub(crate) unsafe fn pop_quickly(self, pending: &Pending<impl Stealable>) -> bool {
        // SAFETY: it is borrowed.
        let (local, older) = (Local::get(), unsafe { (*pending.link()).older.get() });
        if older.is_null() || local.supplied.load(Relaxed).is_null() {
            return false;
        }
        local.newest.set(older);
        true
    }

    /// Takes the newest half off the list. If a thief has it, waits for that and returns true.
    ///
    /// # Safety
    ///
    /// The caller has pushed that half.
    pub(crate) unsafe fn pop(self) -> Result<bool, Lost> {
        let local = Local::get();
        // SAFETY: all in the list are alive.
        let link = unsafe { &*local.newest.get() };
        if !link.older.get().is_null() {
            local.newest.set(link.older.get());
            self.supply();
            return Ok(false);
        }
        // SAFETY: it has been offered.
        let (offer, older) = unsafe { (*link.offer.get()).assume_init_ref() };
        local.newest.set(*older);
        local.last_offered.set(*older);
        let is_stolen = self.withdraw(offer) == 0;
        self.wait(offer).map(|()| is_stolen)
    }

    /// Offers the oldest pending halves, while the deque is short.
    pub(crate) fn supply(self) {
        let (local, offers) = (Local::get(), self.offers());
        let next = || {
            let older =
                Some(local.last_offered.get()).filter(|&last| last != local.newest.get())?;
            // SAFETY: all in the list are alive, and one that is not the newest has a newer one. Nothing
            // refers to the place of that one's offer yet.
            unsafe {
                let link = (*older).newer.get().assume_init();
                let work = (*link).work.expect("only the head has none")(link);
                local.last_offered.set(link);
                (*link).older.set(ptr::null());
                let (offer, _) = (*(*link).offer.get()).write((self.new_offer(work, 1), older));
                Some(&*offer)
            }
        };
        if local.last_offered != local.newest && offers.process.is_current() {
            // SAFETY: `pop` will withdraw each, and wait for its thief.
            unsafe { self.deque().supply(offers, next) };
        }
    }

    fn new_offer(self, work: *const dyn Stealable, wanted: usize) -> Offer {
        Offer::new(work, wanted, Local::get().context.get())
    }

    /// Offers `work` at once to so many thieves, does it as number 0, and waits for those that have come.
    pub(crate) fn share(self, work: &dyn Stealable, thieves: usize) -> Result<(), Lost> {
        let offer = self.new_offer(erase(work), thieves);
        self.while_offering(&offer, || _ = work.run(0, &|| false))
    }

    /// Keeps an offer open during `own_work`, which does not unwind, and then waits for its thieves.
    fn while_offering(self, offer: &Offer, own_work: impl FnOnce()) -> Result<(), Lost> {
        if self.offers().process.is_current() {
            // SAFETY: nothing unwinds before the wait below has ended.
            unsafe { self.deque().push(self.offers(), offer) };
        }
        own_work();
        self.withdraw(offer);
        self.wait(offer)
    }

    /// Returns how many thieves the offer still wanted. In a forked child none can come any more.
    fn withdraw(self, offer: &Offer) -> usize {
        match self.offers().process.is_current() {
            true => self.deque().withdraw(offer),
            false => offer.wanted(),
        }
    }

    /// Waits for the thieves of a withdrawn offer, and meanwhile works on the offers that they make.
    fn wait(self, offer: &Offer) -> Result<(), Lost> {
        let deque = self.deque();
        while offer.has_thieves() {
            if !self.offers().process.is_current() {
                return Err(Lost);
            }
            self.supply();
            if let Some(mut stolen) = deque.owner.wait(&mut Wait(self, offer), None).flatten() {
                stolen.run_with(deque, &|| false);
            }
        }
        Ok(())
    }
}

/// Calls `wait`, which blocks until some of `pool`'s jobs have ended, on a thread that is none of its workers.
/// Neither function may unwind.
///
/// If this thread has stolen a fork from one of those workers, that worker runs nothing unrelated
/// until the fork has ended, and the pool may have no other worker to run the jobs. So this thread
/// offers `help` to the pool's workers while it waits. `help` runs the jobs and returns when `wait`
/// does, which is what the worker would have done had it kept the fork.
pub(crate) fn wait_with_help<R>(
    pool: &Ledger,
    help: impl Fn() + Sync,
    wait: impl FnOnce() -> R,
) -> R {
    struct Help<F>(F);
    impl<F: Fn() + Sync> Stealable for Help<F> {
        fn run(&self, _: usize, _: &dyn Fn() -> bool) -> bool {
            self.0();
            true
        }
    }

    // SAFETY: it is null, or this thread is its thief.
    let parent = unsafe { Local::get().context.get().parent.as_ref() };
    let Some(ancestor) = parent.and_then(|parent| parent.nearest_from_worker_of(pool)) else {
        return wait();
    };
    // The worker looks for offers in the pool on which it has forked, which may be another.
    let ((offers, ledger), help, mut result) = (ancestor.pool(), Help(help), None);
    // In a forked child `wait` says so itself.
    let _lost = Forker::with(offers, ledger, |forker| {
        let offer = forker.new_offer(erase(&help), 1).only_for_workers_of(pool);
        forker.while_offering(&offer, || {
            ancestor.notify_owner();
            result = Some(wait());
        })
    });
    result.expect("the wait has returned")
}

/// An owner's goal: an offer that was made inside this one, or `None` once this one has no thief.
struct Wait<'a, 'w>(Forker<'a>, &'w Offer);

impl<'a> Goal for Wait<'a, '_> {
    type Output = Option<Stolen<'a>>;

    fn attempt(&mut self) -> Option<Self::Output> {
        let Self(forker, offer) = *self;
        if !offer.has_thieves() {
            return Some(None);
        }
        let is_inside = |other: &Offer| other.is_inside(offer);
        (forker.offers().steal_if(Some(forker.deque()), &is_inside)).map(Some)
    }

    fn surplus(&self) -> usize {
        0
    }

    /// Work is mostly split so finely that the thief is about to finish, or to fork.
    fn is_peer_coming(&self) -> bool {
        true
    }
}
