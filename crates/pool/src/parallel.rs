//! A parallel loop over a range: a scope with a job per worker, each taking chunks until none is left.
//!
//! The jobs are turns. One that sees other work waiting queues itself again, and the scheduler then
//! shares the worker's time between the two.

use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use crossbeam_utils::CachePadded;

use crate::sched::Lane;
use crate::workers::Core;
use crate::{Error, Scope, Submitter, is_cancelled, raw, worker_index};

/// Chunks per worker when the caller leaves their size open. At the end the others wait for the
/// last chunk, which with even work costs about half of one in this many.
const CHUNKS_PER_WORKER: usize = 32;

/// The size of the chunks of a loop over `len` indices, if its caller has asked for `chunk`.
#[inline]
pub(crate) fn chunk_size(chunk: usize, len: usize, workers: usize) -> usize {
    match chunk {
        0 => len.div_ceil(workers * CHUNKS_PER_WORKER).max(1),
        _ => chunk,
    }
}

struct Loop<'a, F> {
    core: &'a Core,
    /// The start of the next chunk. Relaxed: it only shares out indices, and the scope orders the rest.
    next: CachePadded<AtomicUsize>,
    /// How many of its jobs have yet to start, and so are no reason to give way. A hint, so Relaxed.
    queued: AtomicUsize,
    end: usize,
    chunk: usize,
    /// The index of the worker that waits for the loop, if one does. That worker never gives way:
    /// it runs only this loop's jobs meanwhile, so it would take the job straight back.
    waiter: Option<usize>,
    body: F,
}

impl<F: Fn(Range<usize>) + Sync> Loop<'_, F> {
    fn claim(&self) -> Option<Range<usize>> {
        let end_of = |start: usize| start.saturating_add(self.chunk).min(self.end);
        let advance = |start| (start < self.end).then(|| end_of(start));
        let start = self.next.fetch_update(Relaxed, Relaxed, advance).ok()?;
        Some(start..end_of(start))
    }

    fn is_shared_out(&self) -> bool {
        self.next.load(Relaxed) >= self.end
    }

    /// Whether this worker has other tasks or new orders to see to.
    fn is_wanted_elsewhere(&self) -> bool {
        let Core { workers, sched, .. } = self.core;
        sched.has_tasks()
            || sched.len(Lane::Turns) > self.queued.load(Relaxed)
            || worker_index().is_some_and(|index| !workers.allows(index))
    }

    fn spawn<'scope>(&'scope self, scope: &'scope Scope<'scope, '_>) {
        self.queued.fetch_add(1, Relaxed);
        scope.spawn(move || {
            self.queued.fetch_sub(1, Relaxed);
            while !is_cancelled() && self.core.is_in_own_process() {
                let Some(chunk) = self.claim() else { break };
                (self.body)(chunk);
                if worker_index() != self.waiter
                    && self.is_wanted_elsewhere()
                    && !self.is_shared_out()
                {
                    return self.spawn(scope);
                }
            }
        });
    }
}

impl Submitter {
    /// Cuts `range` into chunks of `chunk` indices, calls `body` with each on the workers, and waits
    /// for them all. The last chunk may be shorter. If `chunk` is 0 the pool picks a size.
    ///
    /// ```
    /// use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
    ///
    /// let pool = weir_pool::Pool::bounded(4, 100)?;
    /// let (numbers, total) = (vec![2; 10_000], AtomicU64::new(0));
    /// pool.parallel_for(0..numbers.len(), 0, |chunk| {
    ///     total.fetch_add(numbers[chunk].iter().sum(), Relaxed);
    /// })?;
    /// assert_eq!(total.into_inner(), 20_000);
    /// # Ok::<(), weir_pool::Error>(())
    /// ```
    ///
    /// As in a [`scope`](Self::scope), `body` may borrow, loops nest, and neither the pool's capacity
    /// nor its policy applies. Between chunks the workers still give other tasks their turns,
    /// except a worker that made this call, which runs only this loop until it ends.
    ///
    /// # Errors
    ///
    /// [`Error::Closed`] if a shutdown kept any chunk from running, and [`Error::Forked`].
    ///
    /// # Panics
    ///
    /// With the first panic of `body`, once the running chunks have ended. No more are started.
    pub fn parallel_for(
        &self,
        range: Range<usize>,
        chunk: usize,
        body: impl Fn(Range<usize>) + Sync,
    ) -> Result<(), Error> {
        let workers = raw::max_workers(self).max(1);
        let chunk = chunk_size(chunk, range.len(), workers);
        let work = Loop {
            core: &self.core,
            next: CachePadded::new(AtomicUsize::new(range.start)),
            queued: AtomicUsize::new(0),
            end: range.end,
            chunk,
            waiter: worker_index().filter(|_| self.core.ledger.is_worker()),
            body,
        };
        let jobs = workers.min(range.len().div_ceil(chunk));
        let outcome = self.scope_in(Lane::Turns, false, |scope| {
            (0..jobs).for_each(|_| work.spawn(scope))
        });
        match outcome {
            // A job that was dropped is not missed if the others did its share.
            Err(Error::Closed) if jobs > 0 && work.is_shared_out() => Ok(()),
            Ok(()) if !work.is_shared_out() => Err(Error::Closed),
            outcome => outcome,
        }
    }
}
