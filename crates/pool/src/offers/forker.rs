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
use super::deque::{Claim, Deque, Offer, Stealable, Stolen, erase};
use super::local::{Local, Pending};
use crate::job::Ledger;

/// The process was forked while a thief had the work, which so cannot end in the child.
pub(crate) struct Lost;

impl Stolen<'_> {
    /// Does the work, with `own` for the offers that it makes. Call it once.
    pub(crate) fn run(&mut self, ledger: &Ledger, own: &Claim<'_>, must_leave: &dyn Fn() -> bool) {
        Local::begin((self.pool, ledger), own.0, self.offer(), || {
            self.work(ledger, must_leave);
        });
    }
}

/// Shows that the calling thread's innermost fork is of a pool that lasts for `'a`. It is good only in the
/// call that got it. All its data is in the thread-local, so that a recursive function has none to save.
#[derive(Clone, Copy)]
pub(crate) struct Forker<'a>(PhantomData<&'a Local>);

impl<'a> Forker<'a> {
    /// The calling thread, if its innermost fork is of this pool and its deque is not short.
    #[inline(always)]
    pub(crate) fn if_supplied(offers: &'a Offers) -> Option<Self> {
        ptr::eq(Local::get().supplied.load(Relaxed), offers).then_some(Self(PhantomData))
    }

    /// Calls `f` inside this pool's forks, with a deque claimed for the purpose if need be.
    #[inline]
    pub(crate) fn with<R>(offers: &'a Offers, ledger: &'a Ledger, f: impl FnOnce(Self) -> R) -> R {
        let context = Local::get().context.get();
        if ptr::eq(context.offers, offers) {
            return f(Self(PhantomData));
        }
        let claim = offers.claim();
        Local::begin((offers, ledger), claim.0, context.parent, || {
            f(Self(PhantomData))
        })
    }

    /// Whether the calling thread is not one of the pool's workers, but has work that one is waiting for.
    pub(crate) fn stands_in_for_worker(ledger: &Ledger) -> bool {
        // SAFETY: it is null, or this thread is its thief.
        let parent = unsafe { Local::get().context.get().parent.as_ref() };
        parent.is_some_and(|parent| parent.is_from_worker_of(ledger)) && !ledger.is_worker()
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
        let parent = Local::get().context.get().parent;
        Offer::new(work, wanted, self.deque(), parent, self.ledger())
    }

    /// Offers `work` at once to so many thieves, does it as number 0, and waits for those that have come.
    pub(crate) fn share(self, work: &dyn Stealable, thieves: usize) -> Result<(), Lost> {
        let offer = self.new_offer(erase(work), thieves);
        if self.offers().process.is_current() {
            // SAFETY: nothing unwinds before the wait below has ended.
            unsafe { self.deque().push(self.offers(), &offer) };
        }
        work.run(0, &|| false);
        self.withdraw(&offer);
        self.wait(&offer)
    }

    /// Has a thief do `work`, and waits for that. The caller knows that one will come.
    pub(crate) fn delegate(self, work: &dyn Stealable) -> Result<(), Lost> {
        let offer = self.new_offer(erase(work), 1);
        self.check_process()?;
        // SAFETY: nothing unwinds before the wait below has ended.
        unsafe { self.deque().push(self.offers(), &offer) };
        self.wait_until(&offer, &|| offer.wanted() == 0 && !offer.has_thieves())
    }

    /// Returns how many thieves the offer still wanted. In a forked child none can come any more.
    fn withdraw(self, offer: &Offer) -> usize {
        match self.offers().process.is_current() {
            true => self.deque().withdraw(offer),
            false => offer.wanted(),
        }
    }

    /// Waits for the thieves of a withdrawn offer.
    fn wait(self, offer: &Offer) -> Result<(), Lost> {
        self.wait_until(offer, &|| !offer.has_thieves())
    }

    /// Works on the offers that are made inside `offer` until it `has_ended`.
    fn wait_until(self, offer: &Offer, has_ended: &dyn Fn() -> bool) -> Result<(), Lost> {
        let (offers, ledger, deque) = (self.offers(), self.ledger(), self.deque());
        while !has_ended() {
            self.check_process()?;
            self.supply();
            let mut goal = Wait(self, offer, has_ended);
            if let Some(mut stolen) = deque.owner.wait(&mut goal, None).flatten() {
                Local::begin((offers, ledger), deque, stolen.offer(), || {
                    stolen.work(ledger, &|| false);
                });
            }
        }
        Ok(())
    }

    fn check_process(self) -> Result<(), Lost> {
        self.offers().process.is_current().then_some(()).ok_or(Lost)
    }
}

/// An owner's goal: an offer that was made inside this one, or `None` once this one has ended.
struct Wait<'a, 'w>(Forker<'a>, &'w Offer, &'w dyn Fn() -> bool);

impl<'a> Goal for Wait<'a, '_> {
    type Output = Option<Stolen<'a>>;

    fn attempt(&mut self) -> Option<Self::Output> {
        let Self(forker, offer, has_ended) = *self;
        if has_ended() {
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
