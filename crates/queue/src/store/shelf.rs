//! A bare ring, for things that are worth reusing and that nobody waits for.

use super::Ring;

/// Holds up to a fixed number of things. Either call may fail for no reason but a race.
pub struct Shelf<T>(Box<Ring<T>>);

impl<T> Shelf<T> {
    /// `None` if `capacity` is 0, or the memory cannot be had.
    pub fn new(capacity: usize) -> Option<Self> {
        let ring = (capacity > 0).then(|| Ring::new(capacity, false))??;
        Some(Self(Box::new(ring)))
    }

    /// Keeps `thing` if there is room, and drops it if not.
    #[inline]
    pub fn put(&self, thing: T) {
        if let Some(vacancy) = self.0.reserve(|_| true) {
            vacancy.fill(thing);
        }
    }

    /// The thing that has been here longest.
    #[inline]
    pub fn take(&self) -> Option<T> {
        Some(self.0.claim_one(|_| true)?.take())
    }
}

impl<T> std::fmt::Debug for Shelf<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Shelf").finish_non_exhaustive()
    }
}
