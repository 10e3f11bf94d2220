//! The forks that a thread is inside. Its second halves that have not started are *pending*: a list
//! through its stack frames, which no other thread reads, so a fork costs a few plain loads and stores.
//!
//! A fork that finds the thread's deque short offers the oldest pending half, which is likely to be the
//! largest. So the offered ones are always the start of the list. At first the deque is short while it
//! has fewer offers than the pool has workers, so that all of them can begin at once. After the owner has
//! had to take an offer back, one is enough.
//!
//! The thread-local has no destructor, so nothing is left on a C program's threads.

use std::cell::{Cell, UnsafeCell};
use std::mem::MaybeUninit;
use std::ptr::{self, NonNull};

use weir_queue::raw::Goal;

use super::Offers;
use super::deque::{Claim, Deque, Offer, Stealable, Stolen};
use crate::job::Ledger;

/// The process was forked while a thief had the work, which so cannot end in the child.
pub(crate) struct Lost;

/// The second half of a fork, in its thread's list.
pub(crate) struct Pending<'a> {
    /// `None` only in the list's head.
    work: Option<&'a dyn Stealable>,
    /// Set while there is a newer one.
    newer: Cell<MaybeUninit<Link>>,
    /// Set once it is offered.
    offer: UnsafeCell<MaybeUninit<Offer>>,
}

type Link = *const Pending<'static>;

impl<'a> Pending<'a> {
    #[inline(always)]
    pub(crate) fn new(work: Option<&'a dyn Stealable>) -> Self {
        Self {
            work,
            newer: Cell::new(MaybeUninit::uninit()),
            offer: UnsafeCell::new(MaybeUninit::uninit()),
        }
    }

    #[inline(always)]
    fn link(&self) -> Link {
        ptr::from_ref(self).cast()
    }
}

#[derive(Clone)]
struct Local {
    /// Whose forks the thread is inside, or null. The next four are valid unless it is.
    pool: Cell<*const Offers>,
    deque: Cell<*const Deque>,
    /// The end of the list, and of its offered part. Either may be the head.
    newest: Cell<Link>,
    last_offered: Cell<Link>,
    /// The deque is short while it wants fewer thieves than this.
    enough: Cell<usize>,
    /// The innermost stolen offer that the thread is inside, of any pool, or null.
    parent: Cell<*const Offer>,
}

impl Local {
    const fn outside() -> Self {
        Self {
            pool: Cell::new(ptr::null()),
            deque: Cell::new(ptr::null()),
            newest: Cell::new(ptr::null()),
            last_offered: Cell::new(ptr::null()),
            enough: Cell::new(0),
            parent: Cell::new(ptr::null()),
        }
    }

    /// The calling thread's. It is not `Sync`, so the reference cannot outlive the thread.
    #[inline(always)]
    fn get() -> &'static Self {
        #[cfg(not(loom))]
        thread_local! { static LOCAL: Local = const { Local::outside() }; }
        #[cfg(loom)]
        loom::thread_local! { static LOCAL: Local = Local::outside(); }
        // SAFETY: having no destructor, it lasts as long as the thread.
        unsafe { &*LOCAL.with(ptr::from_ref) }
    }

    fn set(&self, to: &Self) {
        self.pool.set(to.pool.get());
        self.deque.set(to.deque.get());
        self.newest.set(to.newest.get());
        self.last_offered.set(to.last_offered.get());
        self.enough.set(to.enough.get());
        self.parent.set(to.parent.get());
    }

    /// Calls `f` with an empty list, for offers in `deque` that are inside `parent`.
    #[inline]
    fn begin<R>(pool: &Offers, deque: &Deque, parent: *const Offer, f: impl FnOnce() -> R) -> R {
        let (local, head) = (Self::get(), Pending::new(None));
        let _restore = Restore(local.clone());
        local.set(&Self {
            pool: Cell::new(pool),
            deque: Cell::new(deque),
            newest: Cell::new(head.link()),
            last_offered: Cell::new(head.link()),
            enough: Cell::new(pool.workers()),
            parent: Cell::new(parent),
        });
        f()
    }
}

struct Restore(Local);

impl Drop for Restore {
    fn drop(&mut self) {
        Local::get().set(&self.0);
    }
}

/// Calls `job`, which does not unwind, so that its forks are not taken for those of the code that runs it.
/// They would be offered with the wrong signal.
#[inline]
pub(crate) fn apart(job: impl FnOnce()) {
    let pool = &Local::get().pool;
    let before = pool.replace(ptr::null());
    job();
    pool.set(before);
}

impl Stolen<'_> {
    /// Does the work, with `own` for the offers that it makes. Call it once.
    pub(crate) fn run(&mut self, ledger: &Ledger, own: &Claim<'_>, must_leave: &dyn Fn() -> bool) {
        Local::begin(self.pool, own.0, self.offer(), || {
            self.work(ledger, must_leave);
        });
    }
}

/// The calling thread, while it is inside one pool's forks. It is good only in the call that got it.
#[derive(Clone, Copy)]
pub(crate) struct Forker<'a> {
    local: &'static Local,
    offers: &'a Offers,
    ledger: &'a Ledger,
}

impl<'a> Forker<'a> {
    /// The calling thread, if its innermost fork is of this pool.
    #[inline(always)]
    pub(crate) fn inside(offers: &'a Offers, ledger: &'a Ledger) -> Option<Self> {
        let local = Local::get();
        ptr::eq(local.pool.get(), offers).then_some(Self {
            local,
            offers,
            ledger,
        })
    }

    /// Calls `f` inside this pool's forks, with a deque claimed for the purpose if need be.
    #[inline]
    pub(crate) fn with<R>(offers: &'a Offers, ledger: &'a Ledger, f: impl FnOnce(Self) -> R) -> R {
        if let Some(forker) = Self::inside(offers, ledger) {
            return f(forker);
        }
        let claim = offers.claim();
        Local::begin(offers, claim.0, Local::get().parent.get(), || {
            f(Self::inside(offers, ledger).expect("it has just begun"))
        })
    }

    /// Whether the calling thread is not one of the pool's workers, but has work that one is waiting for.
    pub(crate) fn stands_in_for_worker(ledger: &Ledger) -> bool {
        // SAFETY: it is null, or this thread is its thief.
        let parent = unsafe { Local::get().parent.get().as_ref() };
        parent.is_some_and(|parent| parent.is_from_worker_of(ledger)) && !ledger.is_worker()
    }

    #[inline(always)]
    fn deque(self) -> &'a Deque {
        // SAFETY: `begin` has set it to one of this pool's.
        unsafe { &*self.local.deque.get() }
    }

    /// Adds a half to the list, and returns the one before it.
    ///
    /// # Safety
    ///
    /// The caller [pops](Self::pop) it, after any newer ones, before it moves or its work goes.
    #[inline(always)]
    pub(crate) unsafe fn push(self, pending: &Pending<'_>) -> Link {
        let older = self.local.newest.replace(pending.link());
        // SAFETY: all in the list are alive.
        unsafe { (*older).newer.set(MaybeUninit::new(pending.link())) };
        if self.deque().wanted() < self.local.enough.get() {
            self.offer_pending();
        }
        older
    }

    /// Takes the newest half off the list. Returns whether a thief has done its work.
    ///
    /// # Safety
    ///
    /// `pending` is that half, and `older` is what its `push` returned.
    #[inline(always)]
    pub(crate) unsafe fn pop(self, pending: &Pending<'_>, older: Link) -> Result<bool, Lost> {
        self.local.newest.set(older);
        if self.local.last_offered.get() != pending.link() {
            return Ok(false);
        }
        self.local.last_offered.set(older);
        // SAFETY: it has been offered.
        self.take_back(unsafe { (*pending.offer.get()).assume_init_ref() })
    }

    #[cold]
    fn take_back(self, offer: &Offer) -> Result<bool, Lost> {
        let is_stolen = self.withdraw(offer) == 0;
        match is_stolen {
            true => self.wait(offer)?,
            false => self.local.enough.set(1),
        }
        Ok(is_stolen)
    }

    /// Offers the oldest pending halves, while the deque is short.
    #[cold]
    fn offer_pending(self) {
        let local = self.local;
        while self.deque().wanted() < local.enough.get()
            && local.last_offered != local.newest
            && self.offers.process.is_current()
        {
            // SAFETY: all in the list are alive, and one that is not the newest has a newer one.
            let pending = unsafe { &*(*local.last_offered.get()).newer.get().assume_init() };
            let work = pending.work.expect("only the head has none");
            local.last_offered.set(pending);
            // SAFETY: nothing refers to the place of the offer yet, and `pop` will wait for its thief.
            unsafe {
                let offer = (*pending.offer.get()).write(self.new_offer(work, 1));
                self.deque().push(self.offers, offer);
            }
        }
    }

    fn new_offer(self, work: &dyn Stealable, wanted: usize) -> Offer {
        // SAFETY: only the lifetime differs, for which `Deque::push` has a rule.
        let work = unsafe { std::mem::transmute::<&dyn Stealable, NonNull<dyn Stealable>>(work) };
        let parent = self.local.parent.get();
        Offer::new(work, wanted, self.deque(), parent, self.ledger)
    }

    /// Offers `work` at once to so many thieves, does it as number 0, and waits for those that have come.
    pub(crate) fn share(self, work: &dyn Stealable, thieves: usize) -> Result<(), Lost> {
        let offer = self.new_offer(work, thieves);
        if self.offers.process.is_current() {
            // SAFETY: nothing unwinds before the wait below has ended.
            unsafe { self.deque().push(self.offers, &offer) };
        }
        work.run(0, &|| false);
        self.withdraw(&offer);
        self.wait(&offer)
    }

    /// Has a thief do `work`, and waits for that. The caller knows that one will come.
    pub(crate) fn delegate(self, work: &dyn Stealable) -> Result<(), Lost> {
        let offer = self.new_offer(work, 1);
        self.check_process()?;
        // SAFETY: nothing unwinds before the wait below has ended.
        unsafe { self.deque().push(self.offers, &offer) };
        self.wait_until(&offer, &|| offer.wanted() == 0 && !offer.has_thieves())
    }

    /// Returns how many thieves the offer still wanted. In a forked child none can come any more.
    fn withdraw(self, offer: &Offer) -> usize {
        match self.offers.process.is_current() {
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
        let deque = self.deque();
        while !has_ended() {
            self.check_process()?;
            self.offer_pending();
            let mut goal = Wait(self, offer, has_ended);
            if let Some(mut stolen) = deque.owner.wait(&mut goal, None).flatten() {
                Local::begin(self.offers, deque, stolen.offer(), || {
                    stolen.work(self.ledger, &|| false);
                });
            }
        }
        Ok(())
    }

    fn check_process(self) -> Result<(), Lost> {
        self.offers.process.is_current().then_some(()).ok_or(Lost)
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
        (forker.offers.steal_if(Some(forker.deque()), &is_inside)).map(Some)
    }

    fn surplus(&self) -> usize {
        0
    }

    /// Work is mostly split so finely that the thief is about to finish, or to fork.
    fn is_peer_coming(&self) -> bool {
        true
    }
}
