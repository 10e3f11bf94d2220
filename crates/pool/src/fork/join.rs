//! Two halves, of which another thread may run the second.

use std::cell::UnsafeCell;
use std::mem::{ManuallyDrop, MaybeUninit};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::thread;

use crate::Submitter;
use crate::offers::{Forker, Pending, Stealable};

/// The second half: a function, and the place for a thief to put its outcome.
struct Half<F, R> {
    function: UnsafeCell<ManuallyDrop<F>>,
    outcome: UnsafeCell<MaybeUninit<thread::Result<R>>>,
}

// SAFETY: the one thief has both cells to itself, from its steal until it has left the offer.
unsafe impl<F: Send, R: Send> Sync for Half<F, R> {}

impl<F: FnOnce() -> R + Send, R: Send> Half<F, R> {
    /// # Safety
    ///
    /// It is called once, by the thief or, if there was none, by the owner.
    #[inline(always)]
    unsafe fn take(&self) -> F {
        // SAFETY: the caller's promise.
        unsafe { ManuallyDrop::take(&mut *self.function.get()) }
    }
}

/// Runs `a` and then `b`, unless a thief takes `b` meanwhile. If the thread's deque `may_be_short`,
/// it first offers its oldest pending halves.
#[inline(always)]
fn fork<A, B: Send>(
    forker: Forker<'_>,
    may_be_short: bool,
    a: impl FnOnce() -> A,
    b: impl FnOnce() -> B + Send,
) -> (A, B) {
    let pending = Pending::new(Half {
        function: UnsafeCell::new(ManuallyDrop::new(b)),
        outcome: UnsafeCell::new(MaybeUninit::uninit()),
    });
    // SAFETY: nothing unwinds between the push and the pop, and the forks inside `a` have been popped by
    // then. No other thread knows of a half that can be popped quickly.
    unsafe {
        forker.push(&pending);
        if may_be_short {
            forker.supply();
        }
        match catch_unwind(AssertUnwindSafe(a)) {
            Ok(first) if forker.pop_quickly(&pending) => (first, pending.work.take()()),
            Ok(first) => finish(forker, Ok(first), &pending.work),
            Err(payload) => finish(forker, Err(payload), &pending.work),
        }
    }
}

/// Ends a fork whose first half has panicked, or whose second could not be popped quickly.
///
/// # Safety
///
/// `half` is the newest pending one.
#[cold]
#[inline(never)]
unsafe fn finish<A, B: Send>(
    forker: Forker<'_>,
    first: thread::Result<A>,
    half: &Half<impl FnOnce() -> B + Send, B>,
) -> (A, B) {
    // SAFETY: the caller's promise.
    let is_stolen = unsafe { forker.pop() }.unwrap_or_else(|lost| lost.panic());
    let second = match is_stolen {
        // SAFETY: the thief has written it, and has left.
        true => unsafe { (*half.outcome.get()).assume_init_read() },
        // SAFETY: no thief has come, and none can.
        false => catch_unwind(AssertUnwindSafe(unsafe { half.take() })),
    };
    match (first, second) {
        (Ok(first), Ok(second)) => (first, second),
        (Ok(_), Err(payload)) | (Err(payload), Ok(_)) => resume_unwind(payload),
        (Err(payload), Err(second)) => {
            forker.ledger().report_panic(second);
            resume_unwind(payload)
        }
    }
}

impl<F: FnOnce() -> R + Send, R: Send> Stealable for Half<F, R> {
    fn run(&self, _: usize, _: &dyn Fn() -> bool) -> bool {
        // SAFETY: the offer wants one thief, which this is, and the owner waits for it.
        unsafe {
            let outcome = catch_unwind(AssertUnwindSafe(self.take()));
            (*self.outcome.get()).write(outcome);
        }
        true
    }
}

impl Submitter {
    /// Calls `a` and `b`, perhaps at the same time, and returns both results.
    ///
    /// ```
    /// fn sum(pool: &weir_pool::Submitter, numbers: &[u64]) -> u64 {
    ///     if numbers.len() <= 1000 {
    ///         return numbers.iter().sum();
    ///     }
    ///     let (left, right) = numbers.split_at(numbers.len() / 2);
    ///     let (left, right) = pool.join(|| sum(pool, left), || sum(pool, right));
    ///     left + right
    /// }
    ///
    /// let pool = weir_pool::Pool::builder().build()?;
    /// assert_eq!(sum(&pool, &[2; 100_000]), 200_000);
    /// # Ok::<(), weir_pool::Error>(())
    /// ```
    ///
    /// The calling thread runs `a`, and then `b` unless an idle worker has taken it. So a fork is no task:
    /// it is not queued, limited or counted, and it completes on a pool that is full, paused or shut down.
    /// A worker takes a half only if no task is waiting, but then runs it to its end like a task.
    /// Nothing promises that the halves overlap, so neither may wait for the other.
    ///
    /// While the caller waits for `b` it runs only forks that were made inside `b`. It may therefore hold
    /// a lock across the call, so long as neither half needs that lock.
    /// [`is_cancelled`](crate::is_cancelled) tells of the caller's task in both
    /// halves. [`worker_index`](crate::worker_index) and [`with_context`](crate::with_context) tell of
    /// the thread, and give `None` unless it is a worker of the caller's own pool, or of this one if the
    /// caller is in no task.
    ///
    /// # Panics
    ///
    /// With the panic of `a`, or else of `b`, once both have run. If both panic, that of `b` goes to the
    /// pool's [panic handler](crate::Builder::on_panic). And in a child process that `a` has forked, if
    /// another thread was running `b` then.
    ///
    /// # What the compiler refuses
    ///
    /// The halves may borrow, but cannot change the same thing:
    ///
    /// ```compile_fail,E0499
    /// # let pool = weir_pool::Pool::unbounded(1).unwrap();
    /// let mut count = 0;
    /// pool.join(|| count += 1, || count += 1);
    /// ```
    ///
    /// They cannot share what is not `Sync`, or return what is not `Send`:
    ///
    /// ```compile_fail,E0277
    /// # let pool = weir_pool::Pool::unbounded(1).unwrap();
    /// let count = std::cell::Cell::new(0);
    /// pool.join(|| (), || count.set(1));
    /// ```
    ///
    /// ```compile_fail,E0277
    /// # let pool = weir_pool::Pool::unbounded(1).unwrap();
    /// pool.join(|| (), || std::rc::Rc::new(1));
    /// ```
    ///
    /// A result cannot borrow from its half's own frame:
    ///
    /// ```compile_fail,E0515
    /// # let pool = weir_pool::Pool::unbounded(1).unwrap();
    /// pool.join(|| (), || {
    ///     let local = String::from("gone");
    ///     local.as_str()
    /// });
    /// ```
    #[inline(always)]
    pub fn join<A, B, RA, RB>(&self, a: A, b: B) -> (RA, RB)
    where
        A: FnOnce() -> RA + Send,
        B: FnOnce() -> RB + Send,
        RA: Send,
        RB: Send,
    {
        match Forker::if_supplied(&self.core.offers) {
            Some(forker) => fork(forker, false, a, b),
            None => self.join_and_offer(a, b),
        }
    }

    #[cold]
    #[inline(never)]
    fn join_and_offer<RA, RB: Send>(
        &self,
        a: impl FnOnce() -> RA + Send,
        b: impl FnOnce() -> RB + Send,
    ) -> (RA, RB) {
        Forker::with(&self.core.offers, &self.core.ledger, |forker| {
            fork(forker, true, a, b)
        })
    }
}
