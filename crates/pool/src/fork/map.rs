//! Loops that give results in order: maps, and reduce.

use std::convert::Infallible;
use std::ops::Range;

use weir_queue::raw::sync::{Mutex, lock};

use crate::Submitter;
use crate::parallel::chunk_size;

/// The items for each worker in a window whose size the caller leaves open.
const WINDOW_PER_WORKER: usize = 256;

/// Results that have been written in a row, which this drops unless it is forgotten.
struct Written<U>(*mut U, usize);

// SAFETY: it owns the results.
unsafe impl<U: Send> Send for Written<U> {}

impl<U> Drop for Written<U> {
    fn drop(&mut self) {
        // SAFETY: so many have been written there, and no vector has them yet.
        unsafe { std::ptr::slice_from_raw_parts_mut(self.0, self.1).drop_in_place() }
    }
}

impl Submitter {
    /// Calls `map` with each item, and returns the results in the same order. It is a fork, like
    /// [`fork_for`](Self::fork_for).
    ///
    /// ```
    /// let pool = weir_pool::Pool::builder().build()?;
    /// let lines = ["one two", "three"];
    /// assert_eq!(pool.fork_map(&lines, |line| line.split(' ').count()), [2, 1]);
    /// # Ok::<(), weir_pool::Error>(())
    /// ```
    ///
    /// # Panics
    ///
    /// As for `fork_for`. The results so far are dropped.
    ///
    /// # What the compiler refuses
    ///
    /// The results come from other threads:
    ///
    /// ```compile_fail,E0277
    /// # let pool = weir_pool::Pool::unbounded(1).unwrap();
    /// pool.fork_map(&[1, 2], |&n| std::rc::Rc::new(n));
    /// ```
    pub fn fork_map<'a, T: Sync, U: Send>(
        &self,
        items: &'a [T],
        map: impl Fn(&'a T) -> U + Sync,
    ) -> Vec<U> {
        let Ok(results) = self.try_fork_map(items, |item| Ok::<U, Infallible>(map(item)));
        results
    }

    /// Like [`fork_map`](Self::fork_map), for a function that can fail.
    ///
    /// # Errors
    ///
    /// That of the first item that fails, as in a serial loop. Some later items may have been mapped.
    ///
    /// # Panics
    ///
    /// As for `fork_map`.
    pub fn try_fork_map<'a, T: Sync, U: Send, E: Send>(
        &self,
        items: &'a [T],
        map: impl Fn(&'a T) -> Result<U, E> + Sync,
    ) -> Result<Vec<U>, E> {
        let mut results = Vec::with_capacity(items.len());
        // Declared later, so that it is dropped before the memory that it points into.
        let chunks = Mutex::new(Vec::new());
        let places = &mut results.spare_capacity_mut()[..items.len()];
        self.try_fork_chunks(places, 0, |start, places| {
            let items = &items[start..start + places.len()];
            let mut written = Written::<U>(places.as_mut_ptr().cast(), 0);
            for item in items {
                // SAFETY: there is a place for each of these items.
                unsafe { written.0.add(written.1).write(map(item)?) };
                written.1 += 1;
            }
            if std::mem::needs_drop::<U>() {
                lock(&chunks).push(written);
            }
            Ok(())
        })?;
        lock(&chunks).drain(..).for_each(std::mem::forget);
        // SAFETY: every chunk has been written in full, and nothing else owns its results now.
        unsafe { results.set_len(items.len()) };
        Ok(results)
    }

    /// Like [`fork_map`](Self::fork_map), for an iterator of any length, and lazily.
    ///
    /// Whenever the iterator that it returns has no result left, it takes `window` items on the calling
    /// thread and maps them in one fork. So it holds at most that many. If `window` is 0 it is 256 for each
    /// worker. To stop at the first error, collect into a `Result`, or use `?` in the loop.
    ///
    /// ```
    /// let pool = weir_pool::Pool::builder().build()?;
    /// let numbers = pool.fork_map_iter("1\n2\n3".lines(), 0, |line| line.parse::<u32>());
    /// assert_eq!(numbers.sum::<Result<u32, _>>()?, 6);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// A window gives no result until it is full or the items have ended. For a source that blocks, a
    /// stream's `par_map` is better. If you stop early, the rest of the window has been mapped, and is dropped.
    ///
    /// # Panics
    ///
    /// A panic of `map` is resumed in the iterator's `next`, and that window's results are dropped.
    pub fn fork_map_iter<T: Send, U: Send>(
        &self,
        items: impl IntoIterator<Item = T>,
        window: usize,
        map: impl Fn(T) -> U + Sync,
    ) -> impl Iterator<Item = U> {
        let window = match window {
            0 => WINDOW_PER_WORKER * self.core.offers.workers(),
            _ => window,
        };
        let mut items = items.into_iter().fuse();
        let map_window = move || {
            let taken = items.by_ref().take(window);
            let mut pairs: Vec<_> = taken.map(|item| (Some(item), None)).collect();
            self.fork_chunks(&mut pairs, 0, |_, chunk| {
                for (item, result) in chunk {
                    *result = item.take().map(&map);
                }
            });
            (!pairs.is_empty()).then_some(pairs)
        };
        (std::iter::from_fn(map_window).flatten()).filter_map(|(_, result)| result)
    }

    /// Cuts `range` into about 32 chunks for each worker, calls `map` with each, and combines the results from
    /// left to right on the calling thread. Returns `None` if the range is empty. It is a fork, like
    /// [`fork_for`](Self::fork_for).
    ///
    /// ```
    /// let pool = weir_pool::Pool::builder().build()?;
    /// let numbers = vec![0.5; 10_000];
    /// let sum_of = |chunk: std::ops::Range<usize>| numbers[chunk].iter().sum::<f64>();
    /// assert_eq!(pool.fork_reduce(0..numbers.len(), sum_of, |a, b| a + b), Some(5000.0));
    /// # Ok::<(), weir_pool::Error>(())
    /// ```
    ///
    /// The chunks depend only on the range and on the pool's size. `combine` must be associative, but need
    /// not be commutative. A sum of floating-point numbers is the same each time on pools of one size.
    ///
    /// # Panics
    ///
    /// As for `fork_for`.
    pub fn fork_reduce<R: Send>(
        &self,
        range: Range<usize>,
        map: impl Fn(Range<usize>) -> R + Sync,
        combine: impl FnMut(R, R) -> R,
    ) -> Option<R> {
        let Ok(result) =
            self.try_fork_reduce(range, |chunk| Ok::<R, Infallible>(map(chunk)), combine);
        result
    }

    /// Like [`fork_reduce`](Self::fork_reduce), for a `map` that can fail.
    ///
    /// # Errors
    ///
    /// As for [`try_fork_for`](Self::try_fork_for).
    ///
    /// # Panics
    ///
    /// As for [`fork_for`](Self::fork_for).
    pub fn try_fork_reduce<R: Send, E: Send>(
        &self,
        range: Range<usize>,
        map: impl Fn(Range<usize>) -> Result<R, E> + Sync,
        combine: impl FnMut(R, R) -> R,
    ) -> Result<Option<R>, E> {
        let size = chunk_size(0, range.len(), self.core.offers.workers());
        let chunk_from = |start: usize| start..start + size.min(range.end - start);
        let chunks: Vec<_> = range.clone().step_by(size).map(chunk_from).collect();
        let results = self.try_fork_map(&chunks, |chunk| map(chunk.clone()))?;
        Ok(results.into_iter().reduce(combine))
    }
}
