//! One thread's offers. The owner adds and withdraws them at the back, and thieves take from the front.
//!
//! Few forks are ever offered, so a lock is cheap enough. Unlike a lock-free deque, it lets a thief look at
//! an offer before it takes it.

use std::collections::VecDeque;
use std::ptr::{self, NonNull};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::{Duration, Instant};

use crossbeam_utils::CachePadded;
use weir_queue::raw::WaitList;
use weir_queue::raw::backoff::lock_politely;
use weir_queue::raw::sync::{AtomicBool, AtomicUsize, Mutex};

use super::Offers;
use super::local::Local;
use super::offer::Offer;

/// How many of an offer's ancestors hear of it. Those further up find it only if they are searching.
const ANCESTORS_NOTIFIED: usize = 8;

/// Less work than this is not worth moving to another core. A thief whose last offer took less
/// waits for the difference before it steals again. The owner of a fork that short finishes
/// meanwhile, so such forks stop being stolen.
const WORTH_STEALING: Duration = Duration::from_micros(3);

pub(super) struct Deque {
    shared: CachePadded<Shared>,
    /// Acquire pairs with Release, which orders one owner before the next.
    is_claimed: CachePadded<AtomicBool>,
    /// The list on which the owner waits for its thieves.
    pub(super) owner: WaitList,
}

/// What a searching thread reads, on one cache line.
struct Shared {
    /// The offers that want a thief, the oldest first.
    offers: Mutex<VecDeque<NonNull<Offer>>>,
    /// How many thieves they want in all, and how often that has risen from 0. Both are changed under the
    /// lock. Without it they are hints, which the wait lists' fences order, so Relaxed.
    wanted: AtomicUsize,
    refills: AtomicUsize,
    /// The deque is *short* while it wants fewer thieves than this. It is the number of workers at first and
    /// after a steal, so that all can begin at once. It is 1 after an offer has found no thief. A hint.
    enough: std::sync::atomic::AtomicUsize,
    /// Whether the owner believes that the deque is not short, and so must be told when it is. It
    /// is used under the lock, so Relaxed.
    is_supplied: std::sync::atomic::AtomicBool,
    /// The pool's next deque.
    next: *mut Deque,
}

// SAFETY: an offer is only read, but for its atomics, and its work is `Sync`.
unsafe impl Send for Deque {}
// SAFETY: likewise.
unsafe impl Sync for Deque {}

/// A thread's sole right to put offers in a deque.
pub(crate) struct Claim<'a>(pub(super) &'a Deque);

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        self.0.is_claimed.store(false, Release);
    }
}

impl Deque {
    /// Makes an empty deque, to go before `next` in the pool's list.
    pub(super) fn before(next: *mut Self) -> Self {
        Self {
            shared: CachePadded::new(Shared {
                offers: Mutex::new(VecDeque::with_capacity(32)),
                wanted: AtomicUsize::new(0),
                refills: AtomicUsize::new(0),
                enough: 1.into(),
                is_supplied: false.into(),
                next,
            }),
            is_claimed: CachePadded::default(),
            owner: WaitList::default(),
        }
    }

    #[inline]
    pub(super) fn next(&self) -> *mut Self {
        self.shared.next
    }

    pub(super) fn claim(&self) -> Option<Claim<'_>> {
        let is_free = !self.is_claimed.load(Relaxed) && !self.is_claimed.swap(true, Acquire);
        is_free.then(|| Claim(self))
    }

    #[inline(always)]
    pub(super) fn wanted(&self) -> usize {
        self.shared.wanted.load(Relaxed)
    }

    pub(super) fn refills(&self) -> usize {
        self.shared.refills.load(Relaxed)
    }

    /// Sets how many thieves the offers must want for the deque not to be short.
    pub(super) fn expect_thieves(&self, count: usize) {
        self.shared.enough.store(count, Relaxed);
    }

    /// Sets how many thieves the offers want in all. The caller holds the lock.
    fn set_wanted(&self, wanted: usize) {
        if self.wanted() == 0 {
            (self.shared.refills).store(self.refills().wrapping_add(1), Relaxed);
        }
        self.shared.wanted.store(wanted, Relaxed);
    }

    /// Notes that `offer` wants so many fewer thieves, and how many are `enough` now. The deque may then be
    /// short, so its owner is told to look. Only under the lock.
    fn lower_wanted(&self, offer: &Offer, by: usize, enough: usize) {
        self.set_wanted(self.wanted() - by);
        self.expect_thieves(enough);
        // Otherwise the owner knows already, and its cache line can stay with it.
        if self.shared.is_supplied.load(Relaxed) {
            self.shared.is_supplied.store(false, Relaxed);
            offer.ask_for_more();
        }
    }

    /// Adds an offer.
    ///
    /// # Safety
    ///
    /// The offer and its work stay in place until it wants no thief and has none.
    pub(super) unsafe fn push(&self, pool: &Offers, offer: &Offer) {
        self.add(&mut lock_politely(&self.shared.offers), offer);
        Self::announce(pool, offer);
    }

    /// Adds the offers that `next` makes, while the deque is short.
    ///
    /// # Safety
    ///
    /// As for [`push`](Self::push). They all have the same parent.
    pub(super) unsafe fn supply<'a>(&self, pool: &Offers, next: impl Fn() -> Option<&'a Offer>) {
        let (mut offers, mut last) = (lock_politely(&self.shared.offers), None);
        let is_short = || self.wanted() < self.shared.enough.load(Relaxed);
        while let Some(offer) = is_short().then(&next).flatten() {
            self.add(&mut offers, offer);
            last = Some(offer);
        }
        if !is_short() {
            self.shared.is_supplied.store(true, Relaxed);
            (Local::get().supplied).store(ptr::from_ref(pool).cast_mut(), Relaxed);
        }
        drop(offers);
        last.inspect(|offer| Self::announce(pool, offer));
    }

    fn add(&self, offers: &mut VecDeque<NonNull<Offer>>, offer: &Offer) {
        offers.push_back(offer.into());
        self.set_wanted(self.wanted() + offer.wanted());
    }

    /// Wakes those who could steal a new offer. An idle worker will wake the next if there are more.
    fn announce(pool: &Offers, offer: &Offer) {
        pool.idle.notify(WaitList::URGENT, 1);
        // The ancestors' owners may be waiting for work too. `notify_owner` needs a fence before
        // it, which the `notify` above has made.
        (offer.lineage().skip(1).take(ANCESTORS_NOTIFIED)).for_each(Offer::notify_owner);
    }

    /// Admits no more thieves to an offer. Returns how many it still wanted.
    pub(super) fn withdraw(&self, offer: &Offer) -> usize {
        let mut offers = lock_politely(&self.shared.offers);
        let wanted = offer.wanted();
        offer.is_withdrawn.store(true, Relaxed);
        if let Some(index) = offers.iter().rposition(|&other| other == offer.into()) {
            offers.remove(index);
            offer.wanted.store(0, Relaxed);
            self.lower_wanted(offer, wanted, 1);
        }
        debug_assert!(!offers.contains(&offer.into()), "it would dangle");
        wanted
    }

    #[inline(never)]
    pub(super) fn steal<'a>(
        &'a self,
        pool: &'a Offers,
        suits: &dyn Fn(&Offer) -> bool,
    ) -> Option<Stolen<'a>> {
        let mut offers = lock_politely(&self.shared.offers);
        // SAFETY: it is in the deque, from which it cannot be withdrawn while this holds the lock.
        let open = |offer: &NonNull<Offer>| unsafe { offer.as_ref() };
        let index = offers
            .iter()
            .map(open)
            .position(|offer| offer.admits_this_thread() && suits(offer))?;
        let (pointer, offer) = (offers[index], open(&offers[index]));
        let number = offer.wanted();
        if number == 1 {
            offers.remove(index);
        }
        self.lower_wanted(offer, 1, pool.workers());
        offer.thieves.fetch_add(1, Relaxed);
        offer.wanted.store(number - 1, Relaxed);
        Some(Stolen {
            pool,
            deque: self,
            offer: pointer,
            number,
            is_finished: true,
        })
    }

    /// Has an offer want another thief, in place of one that is leaving.
    #[cold]
    fn reopen(&self, pool: &Offers, offer: &Offer) {
        let mut offers = lock_politely(&self.shared.offers);
        if offer.is_withdrawn.load(Relaxed) {
            return;
        }
        if offer.wanted.fetch_add(1, Relaxed) == 0 {
            offers.push_front(offer.into());
        }
        self.set_wanted(self.wanted() + 1);
        drop(offers);
        pool.idle.notify(WaitList::URGENT, 1);
    }
}

/// A thief's hold on an offer. The owner waits until it is dropped.
#[must_use]
pub(crate) struct Stolen<'a> {
    pool: &'a Offers,
    deque: &'a Deque,
    /// Not a reference, since the offer may be freed before `drop` returns.
    offer: NonNull<Offer>,
    number: usize,
    is_finished: bool,
}

impl Stolen<'_> {
    fn offer(&self) -> &Offer {
        // SAFETY: it counts this thief until `drop`.
        unsafe { self.offer.as_ref() }
    }

    /// Does the work, with `own` for the offers that it makes. Call it once.
    pub(crate) fn run(&mut self, own: &Claim<'_>, must_leave: &dyn Fn() -> bool) {
        self.run_with(own.0, must_leave);
    }

    pub(super) fn run_with(&mut self, own: &Deque, must_leave: &dyn Fn() -> bool) {
        let offer = self.offer();
        // SAFETY: the offer has a thief.
        let run = || unsafe { (*offer.work).run(self.number, must_leave) };
        let in_context = || Local::begin(offer.pool(), own, offer, run);
        let start = Instant::now();
        // SAFETY: the owner waits for this thief, and the deque's lock has ordered it before this.
        self.is_finished = unsafe { offer.owner.activity.act_for(offer.pool().1, in_context) };
        (Local::get().grace).set(WORTH_STEALING.saturating_sub(start.elapsed()));
    }
}

impl Drop for Stolen<'_> {
    fn drop(&mut self) {
        // If the work forked, the child has no owner to tell, and locks that may be held for ever.
        if !self.pool.process.is_current() {
            return;
        }
        if !self.is_finished {
            self.deque.reopen(self.pool, self.offer());
        }
        self.offer().thieves.fetch_sub(1, Release);
        self.deque.owner.notify(WaitList::URGENT, 1);
    }
}
