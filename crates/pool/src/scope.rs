//! Scopes: jobs that borrow from the stack of the thread that waits for them.

use std::convert::Infallible;
use std::fmt;
use std::marker::PhantomData;
use std::mem::{ManuallyDrop, MaybeUninit};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;

use weir_queue::DropReason;
use weir_queue::raw::Timeout;

use crate::group::{Rules, Shared};
use crate::job::{Dropped, Job, Work};
use crate::sched::Lane;
use crate::{Error, Submitter};

/// Spawns jobs that may borrow whatever outlives the call of [`Submitter::scope`].
///
/// As in [`std::thread::Scope`], `'scope` is the time in which jobs may run and `'env` is that of
/// what they borrow. A job cannot borrow what ends sooner, such as a local of the scope's closure:
///
/// ```compile_fail,E0373
/// # let pool = weir_pool::Pool::unbounded(1).unwrap();
/// pool.scope(|scope| {
///     let local = 1;
///     scope.spawn(|| println!("{local}"));
/// });
/// ```
///
/// The scope cannot leave its closure:
///
/// ```compile_fail,E0521
/// # let pool = weir_pool::Pool::unbounded(1).unwrap();
/// let mut escaped = None;
/// pool.scope(|scope| escaped = Some(scope));
/// ```
///
/// Two jobs cannot change the same thing:
///
/// ```compile_fail,E0499
/// # let pool = weir_pool::Pool::unbounded(1).unwrap();
/// let mut count = 0;
/// pool.scope(|scope| {
///     scope.spawn(|| count += 1);
///     scope.spawn(|| count += 1);
/// });
/// ```
///
/// Nor can they share what is not `Sync`:
///
/// ```compile_fail,E0277
/// # let pool = weir_pool::Pool::unbounded(1).unwrap();
/// let count = std::cell::Cell::new(0);
/// pool.scope(|scope| scope.spawn(|| count.set(1)));
/// ```
pub struct Scope<'scope, 'env: 'scope> {
    group: Arc<Shared>,
    /// Both are invariant. Otherwise `'scope` could shrink to admit a shorter borrow.
    lifetimes: PhantomData<(&'scope mut &'scope (), &'env mut &'env ())>,
}

/// A scope's job. The scope may return, and end the job's borrows, while a worker is still inside the
/// functions that were passed this. The wrapper keeps those borrows from counting as their arguments.
struct Scoped<F>(MaybeUninit<F>);

impl<F: FnOnce() + Send> Work for Scoped<F> {
    type Output = Result<(), Infallible>;

    fn call(self) -> Self::Output {
        // SAFETY: it is initialised, and is not dropped afterwards.
        (unsafe { ManuallyDrop::new(self).0.assume_init_read() })();
        Ok(())
    }

    /// It is only dropped, since the drop handler could keep it.
    fn give_up(self, _: Dropped<'_>) {}
}

impl<F> Drop for Scoped<F> {
    fn drop(&mut self) {
        // SAFETY: it is initialised, and `call` has not taken it.
        unsafe { self.0.assume_init_drop() }
    }
}

impl<'scope> Scope<'scope, '_> {
    /// Queues a job. It never waits, and neither the pool's capacity nor its policy applies. A job
    /// can spawn more through the same reference.
    ///
    /// If the pool has been shut down the job is dropped, and the scope reports that.
    pub fn spawn<F: FnOnce() + Send + 'scope>(&'scope self, job: F) {
        // SAFETY: `'scope` lasts until `scope_in` returns or unwinds, which it does only once its
        // group has been told of the end of every job, or in a forked child, where none will start.
        // No destructor is relied on, so forgetting something cannot skip the wait.
        let make = |ledger: &_, work, owner, captured: Option<&_>| unsafe {
            Job::borrowing(ledger, work, owner, captured)
        };
        let job = Scoped(MaybeUninit::new(job));
        let is_refused = (self.group.submit(job, Timeout::Forever, make)).is_err();
        if let Some(Ok(mut record)) = is_refused.then(|| self.group.record()) {
            record.lost.get_or_insert(DropReason::Cancelled);
        }
    }
}

impl Submitter {
    /// Calls `body`, and then waits for all the jobs that were spawned on its [`Scope`].
    ///
    /// ```
    /// let pool = weir_pool::Pool::bounded(4, 100)?;
    /// let mut rows = [[3, 1, 2], [9, 8, 7]];
    /// pool.scope(|scope| {
    ///     for row in &mut rows {
    ///         scope.spawn(|| row.sort());
    ///     }
    /// })?;
    /// assert_eq!(rows, [[1, 2, 3], [7, 8, 9]]);
    /// # Ok::<(), weir_pool::Error>(())
    /// ```
    ///
    /// Scopes nest: one of the pool's workers runs the scope's jobs itself as it waits.
    ///
    /// # Errors
    ///
    /// [`Error::Closed`] if a shutdown kept `body` or any job from running, and [`Error::Forked`].
    ///
    /// # Panics
    ///
    /// With the panic of `body`, or else of the first job to panic, once all the other jobs have
    /// run. Further panics go to the pool's panic handler.
    pub fn scope<'env, R>(
        &self,
        body: impl for<'scope> FnOnce(&'scope Scope<'scope, 'env>) -> R,
    ) -> Result<R, Error> {
        self.scope_in(Lane::Inner, true, body)
    }

    /// A scope whose jobs wait in `lane`. A job's panic cancels the others, unless it `carries_on`.
    pub(crate) fn scope_in<'env, R>(
        &self,
        lane: Lane,
        carries_on: bool,
        body: impl for<'scope> FnOnce(&'scope Scope<'scope, 'env>) -> R,
    ) -> Result<R, Error> {
        let rules = Rules {
            carries_on,
            keeps_panic: true,
            ..Rules::default()
        };
        let scope = Scope {
            group: Shared::new(&self.core, lane, rules, None)?,
            lifetimes: PhantomData,
        };
        let returned = catch_unwind(AssertUnwindSafe(|| body(&scope)));
        // This is none of the scope's jobs, so the wait can fail only in a child that was forked
        // meanwhile, where no thread is left to run any.
        let record = scope.group.wait(Timeout::Forever);
        let (panic, lost) = record.map(|mut record| (record.panic.take(), record.lost))?;
        match (returned, panic) {
            (Err(payload), second) => {
                if let Some(second) = second {
                    self.core.ledger.report_panic(second);
                }
                resume_unwind(payload)
            }
            (Ok(value), Some(payload)) => {
                drop(value);
                resume_unwind(payload)
            }
            (Ok(_), None) if lost.is_some() => Err(Error::Closed),
            (Ok(value), None) => Ok(value),
        }
    }
}

impl fmt::Debug for Scope<'_, '_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scope").finish_non_exhaustive()
    }
}
