//! A bare ring, for things that are worth reusing and that nobody waits for.

use super::Ring;
use crate::sync::OnceBox;

/// How many things are kept behind one whose thread was preempted while it put that. Nothing can be taken
/// meanwhile, so new things are made all the time, and they would fill the shelf.
const MOST_STRANDED: u64 = 8;

/// Holds up to `CAPACITY` things, which is not 0. Either call may fail for no reason but a race.
///
/// The first thing that is put makes the ring. Threads that race to do so each make one, so none waits.
pub struct Shelf<T, const CAPACITY: usize>(OnceBox<Ring<T>>);

impl<T, const CAPACITY: usize> Default for Shelf<T, CAPACITY> {
    fn default() -> Self {
        Self(OnceBox::new())
    }
}

impl<T, const CAPACITY: usize> Shelf<T, CAPACITY> {
    /// Keeps `thing` if there is room, and drops it if not.
    #[inline]
    pub fn put(&self, thing: T) {
        let make = || Ring::new(CAPACITY, false).map(Box::new).ok_or(());
        let Ok(ring) = self.0.get_or_try_init(make) else {
            return;
        };
        let is_within_reach = |serial: u64| {
            let earlier = serial.checked_sub(MOST_STRANDED + 1);
            earlier.is_none_or(|earlier| !ring.is_being_written(earlier))
        };
        if let Some(vacancy) = ring.reserve(is_within_reach) {
            vacancy.fill(thing);
        }
    }

    /// The thing that has been here longest.
    #[inline]
    pub fn take(&self) -> Option<T> {
        Some(self.0.get()?.claim_one(|_| true)?.take())
    }
}

impl<T, const CAPACITY: usize> std::fmt::Debug for Shelf<T, CAPACITY> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Shelf").finish_non_exhaustive()
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    #[test]
    fn a_preempted_thread_does_not_make_the_shelf_fill_up() {
        let shelf = Shelf::<_, 100>::default();
        // Enough rounds to go round the ring, with the stalled slot at either end of it too.
        for _ in 0..200 {
            shelf.put(0);
            let stalled = shelf.0.get().unwrap().reserve(|_| true).unwrap();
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
