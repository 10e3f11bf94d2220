//! What a thread knows of the forks that it is inside. The thread-local has no destructor, so nothing is
//! left on a C program's threads.

use std::cell::{Cell, UnsafeCell};
use std::mem::MaybeUninit;
use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};
use std::time::Duration;

use super::Offers;
use super::deque::Deque;
use super::offer::{Offer, Stealable, erase};
use crate::job::Ledger;
use crate::job::current::Activity;

/// An entry of a thread's list of pending halves. Nothing is written in it until it has to be.
pub(super) struct Link {
    /// Finds the work in the [`Pending`] that starts with this. `None` in the list's head.
    pub(super) work: Option<fn(*const Link) -> *const dyn Stealable>,
    /// The entry before it, until it is offered; then null.
    pub(super) older: Cell<*const Link>,
    /// Set while there is an entry after it.
    pub(super) newer: Cell<MaybeUninit<*const Link>>,
    /// Set once it is offered, with the entry before it.
    pub(super) offer: UnsafeCell<MaybeUninit<(Offer, *const Link)>>,
}

impl Link {
    #[inline(always)]
    fn new(work: Option<fn(*const Link) -> *const dyn Stealable>) -> Self {
        Self {
            work,
            older: Cell::new(ptr::null()),
            newer: Cell::new(MaybeUninit::uninit()),
            offer: UnsafeCell::new(MaybeUninit::uninit()),
        }
    }
}

/// The second half of a fork, on the stack of the thread that is running the first.
#[repr(C)]
pub(crate) struct Pending<W> {
    link: Link,
    pub(crate) work: W,
}

impl<W: Stealable> Pending<W> {
    #[inline(always)]
    pub(crate) fn new(work: W) -> Self {
        let find = |link: *const Link| {
            let work = link.wrapping_byte_add(std::mem::offset_of!(Self, work));
            erase(work.cast::<W>())
        };
        let link = Link::new(Some(find));
        Self { link, work }
    }

    #[inline(always)]
    pub(super) fn link(&self) -> *const Link {
        ptr::from_ref(self).cast()
    }
}

/// Where a thread's present list of pending halves belongs: its pool, its deque, and the work
/// around it.
#[derive(Clone, Copy)]
pub(super) struct Context {
    /// The pool on which the thread is forking, or null. `ledger`, `deque` and the thread's list
    /// are valid unless this is null.
    pub(super) offers: *const Offers,
    pub(super) ledger: *const Ledger,
    pub(super) deque: *const Deque,
    /// The innermost stolen offer that the thread is inside, of any pool, or null.
    pub(super) parent: *const Offer,
    /// What the thread was doing when the list began, which lasts for as long as the list does.
    pub(super) activity: Activity,
}

pub(super) struct Local {
    /// The pool of the context while the thread's deque has enough offers, and otherwise null. So a fork
    /// learns from one comparison that it has nothing to do but list its half.
    ///
    /// It is set only under the deque's lock, under which a thief clears it. It guards no data, so Relaxed.
    pub(super) supplied: AtomicPtr<Offers>,
    pub(super) context: Cell<Context>,
    /// How long this thread waits before it next steals an offer, in case the owner is about to
    /// take it back.
    pub(super) grace: Cell<Duration>,
    /// The end of the list, and of its offered part. Either may be the head.
    pub(super) newest: Cell<*const Link>,
    pub(super) last_offered: Cell<*const Link>,
}

impl Local {
    const fn outside() -> Self {
        Self {
            supplied: AtomicPtr::new(ptr::null_mut()),
            context: Cell::new(Context {
                offers: ptr::null(),
                ledger: ptr::null(),
                deque: ptr::null(),
                parent: ptr::null(),
                activity: Activity::NOBODY,
            }),
            grace: Cell::new(Duration::ZERO),
            newest: Cell::new(ptr::null()),
            last_offered: Cell::new(ptr::null()),
        }
    }

    /// The calling thread's. It is not `Sync`, so the reference cannot outlive the thread.
    #[inline(always)]
    pub(super) fn get() -> &'static Self {
        #[cfg(not(loom))]
        thread_local! { static LOCAL: Local = const { Local::outside() }; }
        #[cfg(loom)]
        loom::thread_local! { static LOCAL: Local = Local::outside(); }
        // SAFETY: having no destructor, it lasts as long as the thread.
        unsafe { &*LOCAL.with(ptr::from_ref) }
    }

    #[inline]
    fn switch(&self, to: Context) {
        self.context.set(to);
        self.supplied.store(ptr::null_mut(), Relaxed);
    }

    /// Calls `f` with an empty list, for offers in `deque` that are inside `parent`.
    #[inline]
    pub(super) fn begin<R>(
        (offers, ledger): (&Offers, &Ledger),
        deque: &Deque,
        parent: *const Offer,
        f: impl FnOnce() -> R,
    ) -> R {
        let (local, head) = (Self::get(), Link::new(None));
        let _restore = Restore(
            local.context.get(),
            local.newest.get(),
            local.last_offered.get(),
        );
        local.switch(Context {
            offers,
            ledger,
            deque,
            parent,
            activity: Activity::current(),
        });
        local.newest.set(&head);
        local.last_offered.set(&head);
        // The offers of the lists around this one may still be in the deque.
        deque.expect_thieves(deque.wanted() + offers.workers());
        f()
    }
}

/// Puts back a context, and the two ends of its list.
struct Restore(Context, *const Link, *const Link);

impl Drop for Restore {
    #[inline]
    fn drop(&mut self) {
        let local = Local::get();
        local.switch(self.0);
        local.newest.set(self.1);
        local.last_offered.set(self.2);
    }
}

/// Makes the thread's next fork check whether its [`Activity`] is still the one with which its list
/// began. Call this before running a job or a handler. Otherwise the thieves of forks made in there
/// would act for the code around it.
#[inline]
pub(crate) fn note_new_activity() {
    Local::get().supplied.store(ptr::null_mut(), Relaxed);
}
