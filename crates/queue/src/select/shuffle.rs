//! The order in which a select attempts its cases.
//!
//! It is a fresh random permutation each time. A random starting point would be cheaper, but would
//! favour a ready case that comes after a run of idle ones.

use std::cell::Cell;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Up to this many cases, the order takes no allocation.
const FEW: usize = 16;

pub(super) enum Shuffle {
    Biased(usize),
    Few([u16; FEW], usize),
    Many(Vec<u16>),
}

impl Shuffle {
    /// `len` is at most 2^16. A model must be repeatable, so there the order is fixed.
    #[inline]
    pub(super) fn new(len: usize, biased: bool) -> Self {
        if biased || cfg!(loom) {
            Self::Biased(len)
        } else if len <= FEW {
            Self::Few(std::array::from_fn(|index| index as u16), len)
        } else {
            Self::Many((0..len).map(|index| index as u16).collect())
        }
    }

    /// The index to attempt before all others. A busy select takes it, and so needs no order.
    #[inline]
    pub(super) fn first(len: usize, biased: bool) -> usize {
        if biased || cfg!(loom) {
            0
        } else {
            random_below(len)
        }
    }

    /// Offers the indices to `take` in a new order, until it takes one.
    #[inline]
    pub(super) fn find(&mut self, mut take: impl FnMut(usize) -> bool) -> Option<usize> {
        let order = match self {
            Self::Biased(len) => return (0..*len).find(|&index| take(index)),
            Self::Few(order, len) => &mut order[..*len],
            Self::Many(order) => order,
        };
        // Fisher-Yates, only as far as it has to go.
        (0..order.len()).find_map(|done| {
            order.swap(done, done + random_below(order.len() - done));
            Some(usize::from(order[done])).filter(|&index| take(index))
        })
    }
}

/// A linear congruential generator with Knuth's MMIX constants, of which only the high bits are
/// used. Its state has no destructor, so nothing is left on a C program's threads.
#[inline]
fn random_below(bound: usize) -> usize {
    thread_local! { static STATE: Cell<u64> = const { Cell::new(0) }; }
    STATE.with(|state| {
        let last = match state.get() {
            0 => seed(std::ptr::from_ref(state).addr()),
            last => last,
        };
        let next = last
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1_442_695_040_888_963_407);
        state.set(next);
        (((next >> 32) * bound as u64) >> 32) as usize
    })
}

/// A thread's first state. The address differs between runs of the program, and the count between
/// threads that reuse an address.
#[cold]
fn seed(address: usize) -> u64 {
    // Relaxed: it orders nothing.
    static THREADS: AtomicU64 = AtomicU64::new(0);
    let mut hasher = DefaultHasher::new();
    (address, THREADS.fetch_add(1, Relaxed)).hash(&mut hasher);
    hasher.finish()
}
