//! State that each thread of a fork makes once, and that its caller can collect afterwards.

use std::cell::RefCell;
use std::fmt;

use crossbeam_utils::CachePadded;
use thread_local::ThreadLocal;

/// A value for each thread that asks for one, such as a buffer or a running total.
///
/// ```
/// use weir_pool::{PerThread, Pool};
///
/// let pool = Pool::builder().build()?;
/// let text = b"abracadabra";
/// let counts = PerThread::new(|| [0; 256]);
/// pool.fork_for(0..text.len(), 0, |chunk| {
///     counts.with(|counts| text[chunk].iter().for_each(|&byte| counts[byte as usize] += 1));
/// });
/// assert_eq!(counts.into_values().map(|counts| counts[b'a' as usize]).sum::<u32>(), 5);
/// # Ok::<(), weir_pool::Error>(())
/// ```
///
/// Unlike a worker's [context](crate::Builder::context) it may borrow, and the calling thread has one
/// too. It serves any fork, and any number of them. A thread may inherit the value of one that has ended.
pub struct PerThread<T: Send, F = fn() -> T> {
    /// A thread has more than one only if it has asked while it was using the first.
    unused: ThreadLocal<RefCell<Vec<Box<CachePadded<T>>>>>,
    make: F,
}

impl<T: Send, F: Fn() -> T> PerThread<T, F> {
    /// Each thread calls `make` when it first needs its value.
    pub fn new(make: F) -> Self {
        let unused = ThreadLocal::new();
        Self { unused, make }
    }

    /// Calls `f` with the calling thread's value. If the thread is already inside this call, as in nested
    /// forks, it gets a further value. If `f` panics, the value is dropped.
    pub fn with<R>(&self, f: impl FnOnce(&mut T) -> R) -> R {
        let unused = self.unused.get_or_default();
        let kept = unused.borrow_mut().pop();
        let mut value = kept.unwrap_or_else(|| Box::new((self.make)().into()));
        let result = f(&mut value);
        unused.borrow_mut().push(value);
        result
    }

    /// All the values that were made, in no particular order.
    pub fn into_values(self) -> impl Iterator<Item = T> {
        let values = self.unused.into_iter().flat_map(RefCell::into_inner);
        values.map(|value| CachePadded::into_inner(*value))
    }
}

impl<T: Send, F> fmt::Debug for PerThread<T, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PerThread").finish_non_exhaustive()
    }
}
