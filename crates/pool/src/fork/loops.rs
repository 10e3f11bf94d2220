//! Loops in which the caller takes part. A loop is one offer, which wants a thief for each worker but one.
//!
//! The chunks are dealt into a part for each thread. A thread works through its own part and then through
//! the others. So even work stays on the same core from one loop to the next, and uneven work is shared out.

use std::any::Any;
use std::convert::Infallible;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use crossbeam_utils::CachePadded;
use weir_queue::raw::sync::{AtomicUsize, Mutex, lock};

use crate::Submitter;
use crate::offers::{Forker, Stealable};
use crate::parallel::chunk_size;
use crate::workers::Core;

/// The most parts that a loop has, since they lie on the caller's stack. If there are more threads
/// than this, several start on the same part.
const MOST_PARTS: usize = 8;
/// If the pool has picked the chunk size, a thread whose first chunk took less than this goes on to
/// claim several chunks at a time.
const QUICK: Duration = Duration::from_micros(1);
/// The most chunks that such a thread claims at once. It passes them to the body as one range.
const MOST_MERGED: usize = 8;

/// Runs the chunks with these numbers, and returns whether later ones are still wanted.
type Body<'a> = dyn Fn(Range<usize>) -> bool + Sync + 'a;

/// The work of one loop. Its atomics only share out chunk numbers, and the offer orders everything
/// else, so they are Relaxed.
struct Loop<'a> {
    core: &'a Core,
    body: &'a Body<'a>,
    may_merge: bool,
    parts: usize,
    chunks_per_part: usize,
    /// No chunk from this one on is started.
    end: AtomicUsize,
    /// By part, how many of its chunks have been claimed.
    claimed: [CachePadded<AtomicUsize>; MOST_PARTS],
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

impl Loop<'_> {
    /// Claims up to `most` chunks, but leaves half of the part's rest for other threads.
    fn claim(&self, part: usize, most: usize) -> Option<Range<usize>> {
        let start = part * self.chunks_per_part;
        let len = (self.end.load(Relaxed).saturating_sub(start)).min(self.chunks_per_part);
        // Looking first leaves the cache line of a finished part with its thread.
        let left = len.saturating_sub(self.claimed[part].load(Relaxed));
        let count = Some(left.div_ceil(2).min(most)).filter(|&count| count > 0)?;
        let first = self.claimed[part].fetch_add(count, Relaxed);
        (first < len).then(|| start + first..start + len.min(first + count))
    }

    fn run_chunks(&self, number: usize, must_leave: &dyn Fn() -> bool) -> bool {
        let (own, mut most) = (number % self.parts, 1);
        let mut first_began = self.may_merge.then(Instant::now);
        for part in (own..self.parts).chain(0..own) {
            if self.claimed[part].load(Relaxed) > 0 {
                // Another thread has begun this part. If it has not finished, the chunks here may
                // be slow, so they are claimed one at a time.
                most = 1;
            }
            while let Some(chunks) = self.claim(part, most) {
                if !(self.body)(chunks.clone()) {
                    self.end.fetch_min(chunks.start, Relaxed);
                }
                if number != 0 && must_leave() {
                    return false;
                }
                if first_began
                    .take()
                    .is_some_and(|time| time.elapsed() < QUICK)
                {
                    most = MOST_MERGED;
                }
            }
        }
        true
    }
}

impl Stealable for Loop<'_> {
    fn run(&self, number: usize, must_leave: &dyn Fn() -> bool) -> bool {
        let run = AssertUnwindSafe(|| self.run_chunks(number, must_leave));
        catch_unwind(run).unwrap_or_else(|payload| {
            self.end.store(0, Relaxed);
            let mut first = lock(&self.panic);
            if first.is_none() {
                *first = Some(payload);
            } else {
                drop(first);
                self.core.ledger.report_panic(payload);
            }
            true
        })
    }
}

/// Calls `body` with the chunk numbers below `chunks`. Once it has returned false for a chunk, no
/// higher one is started.
fn run_loop(core: &Core, chunks: usize, may_merge: bool, body: &Body<'_>) {
    let threads = core.offers.workers().min(chunks);
    if threads <= 1 {
        (0..chunks).all(|chunk| body(chunk..chunk + 1));
        return;
    }
    let parts = threads.min(MOST_PARTS);
    let work = Loop {
        core,
        body,
        may_merge,
        parts,
        chunks_per_part: chunks.div_ceil(parts),
        end: AtomicUsize::new(chunks),
        claimed: Default::default(),
        panic: Mutex::new(None),
    };
    let share = |forker: Forker<'_>| forker.share(&work, threads - 1);
    Forker::with(&core.offers, &core.ledger, share).unwrap_or_else(|lost| lost.panic());
    let panic = lock(&work.panic).take();
    if let Some(payload) = panic {
        resume_unwind(payload);
    }
}

/// A slice from which threads take chunks that do not overlap.
struct Chunks<T>(*mut T);

// SAFETY: each element is lent to one thread.
unsafe impl<T: Send> Sync for Chunks<T> {}

impl<T> Chunks<T> {
    fn at(&self, range: Range<usize>) -> *mut [T] {
        std::ptr::slice_from_raw_parts_mut(self.0.wrapping_add(range.start), range.len())
    }
}

impl Submitter {
    /// Cuts `range` into chunks of `chunk` indices, and calls `body` with each. The last chunk may be
    /// shorter. If `chunk` is 0 the pool picks the sizes.
    ///
    /// ```
    /// use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
    ///
    /// let pool = weir_pool::Pool::builder().build()?;
    /// let (numbers, total) = (vec![2; 10_000], AtomicU64::new(0));
    /// pool.fork_for(0..numbers.len(), 0, |chunk| {
    ///     total.fetch_add(numbers[chunk].iter().sum(), Relaxed);
    /// });
    /// assert_eq!(total.into_inner(), 20_000);
    /// # Ok::<(), weir_pool::Error>(())
    /// ```
    ///
    /// It is a fork, like [`join`](Self::join). The calling thread takes part in place of one worker,
    /// and does whatever no worker does. A worker that was idle leaves between two chunks if a task
    /// is waiting, and comes back afterwards. For a body that needs a worker's index or context, use
    /// [`parallel_for`](Self::parallel_for).
    ///
    /// # Panics
    ///
    /// With the first panic of `body`, once the running chunks have ended. No more are started, and further
    /// panics go to the pool's [panic handler](crate::Builder::on_panic).
    ///
    /// # What the compiler refuses
    ///
    /// The body runs on several threads at once:
    ///
    /// ```compile_fail,E0277
    /// # let pool = weir_pool::Pool::unbounded(1).unwrap();
    /// let count = std::cell::Cell::new(0);
    /// pool.fork_for(0..10, 0, |chunk| count.set(chunk.len()));
    /// ```
    #[inline]
    pub fn fork_for(&self, range: Range<usize>, chunk: usize, body: impl Fn(Range<usize>) + Sync) {
        let Ok(()) = self.try_fork_for(range, chunk, move |chunk| {
            body(chunk);
            Ok::<(), Infallible>(())
        });
    }

    /// Like [`fork_for`](Self::fork_for), for a body that can fail.
    ///
    /// # Errors
    ///
    /// That of the lowest chunk that fails, as in a serial loop. All the chunks below it have run. Those
    /// above it are not started once it has failed.
    ///
    /// # Panics
    ///
    /// As for `fork_for`.
    #[inline]
    pub fn try_fork_for<E: Send>(
        &self,
        range: Range<usize>,
        chunk: usize,
        body: impl Fn(Range<usize>) -> Result<(), E> + Sync,
    ) -> Result<(), E> {
        let size = chunk_size(chunk, range.len(), self.core.offers.workers());
        let lowest = Mutex::new(None);
        let fail = |number: usize, error: E| {
            let mut lowest = lock(&lowest);
            let unwanted = match &*lowest {
                Some((lower, _)) if *lower < number => Some((number, error)),
                _ => lowest.replace((number, error)),
            };
            // An error's destructor is users' code.
            drop(lowest);
            drop(unwanted);
        };
        let (start, len, fail) = (range.start, range.len(), &fail);
        // It holds copies, so that a thief has few cache lines to fetch.
        let run = move |chunks: Range<usize>| {
            let end = chunks.end.saturating_mul(size).min(len);
            let outcome = body(start + chunks.start * size..start + end);
            outcome.map_err(|error| fail(chunks.start, error)).is_ok()
        };
        run_loop(&self.core, len.div_ceil(size), chunk == 0, &run);
        let lowest = lock(&lowest).take();
        lowest.map_or(Ok(()), |(_, error)| Err(error))
    }

    /// Like [`fork_for`](Self::fork_for), over the chunks of a slice. `body` is also given the index at
    /// which its chunk starts.
    ///
    /// ```
    /// let pool = weir_pool::Pool::builder().build()?;
    /// let (mut image, width) = (vec![0; 640 * 480], 640);
    /// pool.fork_chunks(&mut image, width, |start, row| row.fill(start / width));
    /// assert_eq!(image[2 * width], 2);
    /// # Ok::<(), weir_pool::Error>(())
    /// ```
    ///
    /// # Panics
    ///
    /// As for `fork_for`.
    ///
    /// # What the compiler refuses
    ///
    /// The items go to other threads, and a chunk cannot be kept:
    ///
    /// ```compile_fail,E0277
    /// # let pool = weir_pool::Pool::unbounded(1).unwrap();
    /// pool.fork_chunks(&mut [std::rc::Rc::new(1)], 0, |_, _| ());
    /// ```
    ///
    /// ```compile_fail,E0521
    /// # let pool = weir_pool::Pool::unbounded(1).unwrap();
    /// let kept = std::sync::Mutex::new(Vec::new());
    /// pool.fork_chunks(&mut [1, 2], 0, |_, chunk| kept.lock().unwrap().push(chunk));
    /// ```
    pub fn fork_chunks<T: Send>(
        &self,
        items: &mut [T],
        chunk: usize,
        body: impl Fn(usize, &mut [T]) + Sync,
    ) {
        let Ok(()) = self.try_fork_chunks(items, chunk, move |start, chunk| {
            body(start, chunk);
            Ok::<(), Infallible>(())
        });
    }

    /// Like [`fork_chunks`](Self::fork_chunks), for a body that can fail.
    ///
    /// # Errors
    ///
    /// As for [`try_fork_for`](Self::try_fork_for).
    ///
    /// # Panics
    ///
    /// As for [`fork_for`](Self::fork_for).
    pub fn try_fork_chunks<T: Send, E: Send>(
        &self,
        items: &mut [T],
        chunk: usize,
        body: impl Fn(usize, &mut [T]) -> Result<(), E> + Sync,
    ) -> Result<(), E> {
        let chunks = Chunks(items.as_mut_ptr());
        self.try_fork_for(0..items.len(), chunk, move |range| {
            // SAFETY: the range is within the slice, which this call borrows, and overlaps no other.
            body(range.start, unsafe { &mut *chunks.at(range) })
        })
    }
}
