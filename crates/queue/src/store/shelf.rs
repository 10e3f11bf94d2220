//! A bare ring, for things that are worth reusing and that nobody waits for.

use super::Ring;

/// How many things are kept behind one whose thread was preempted while it put that. Nothing can be taken
/// meanwhile, so new things are made all the time, and they would fill the shelf.
const MOST_STRANDED: u64 = 8;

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
        let is_within_reach = |serial: u64| {
            let earlier = serial.checked_sub(MOST_STRANDED + 1);
            earlier.is_none_or(|earlier| !self.0.is_being_written(earlier))
        };
        if let Some(vacancy) = self.0.reserve(is_within_reach) {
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

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    #[test]
    fn a_preempted_thread_does_not_make_the_shelf_fill_up() {
        let shelf = Shelf::new(100).unwrap();
        // Enough rounds to go round the ring, with the stalled slot at either end of it too.
        for _ in 0..200 {
            shelf.put(0);
            let stalled = shelf.0.reserve(|_| true).unwrap();
            assert_eq!(shelf.take(), Some(0));
            for thing in 0..50 {
                assert_eq!(shelf.take(), None);
                shelf.put(thing);
            }
            stalled.fill(0);
            shelf.put(0);
            let kept = std::iter::from_fn(|| shelf.take()).count();
            assert_eq!(kept as u64, MOST_STRANDED + 2);
        }
    }
}
