//! Times parallel loops over cheap indices, and checks that each loop visits each index once.

use std::ffi::c_void;
use std::ops::Range;
use std::time::{Duration, Instant};
use std::{slice, thread};

use super::{WARM_UP, mix};
use crate::machine::cpu_time;
use crate::{Metric, Reading};

/// Wall time per loop.
pub const PER_LOOP: Metric = Metric("ns per loop");
/// The process's CPU time over the wall time.
pub const CPU: Metric = Metric("% of a CPU");

/// What a cell measures, on loops of this many indices.
#[derive(Clone, Copy, Debug)]
pub enum Load {
    /// The time of a loop, when each follows the last at once.
    BackToBack(usize),
    /// The CPU time at one loop a millisecond.
    Paced(usize),
}

impl Load {
    /// What [`run`] returns.
    pub fn metrics(self) -> &'static [Metric] {
        match self {
            Self::BackToBack(_) => &[PER_LOOP],
            Self::Paced(_) => &[CPU],
        }
    }
}

/// The body of every loop: adds a hash of each index to that index's counter. It is compiled once,
/// so no contender's copy is vectorised better than another's.
///
/// # Safety
/// `counters` is a [`Loop`]'s, the range lies within its indices, and no call under way overlaps it.
#[inline(never)]
pub unsafe extern "C" fn body(begin: usize, end: usize, counters: *mut c_void) {
    // SAFETY: the caller's promise.
    let counters =
        unsafe { slice::from_raw_parts_mut(counters.cast::<u64>().add(begin), end - begin) };
    for (index, counter) in (begin as u64..).zip(counters) {
        *counter = counter.wrapping_add(step(index));
    }
}

/// Odd, so that no number of missed visits adds up to nothing.
#[inline]
fn step(index: u64) -> u64 {
    mix(index) | 1
}

/// One loop, for a contender to share out. It is valid until the contender returns.
#[derive(Clone, Copy, Debug)]
pub struct Loop {
    /// How many indices there are, from 0.
    pub indices: usize,
    /// The last argument of [`body`].
    pub counters: *mut c_void,
}

// SAFETY: the pointer is used only by `body`, whose callers keep their ranges apart.
unsafe impl Sync for Loop {}

impl Loop {
    /// Calls [`body`].
    ///
    /// # Safety
    /// The loop is still valid, and `range` is as for `body`.
    #[inline]
    pub unsafe fn visit(&self, range: Range<usize>) {
        // SAFETY: the caller's promise.
        unsafe { body(range.start, range.end, self.counters) }
    }
}

/// Measures `load` for about `millis`. `share_out` runs one loop to its end.
///
/// # Panics
/// If an index was missed or visited twice.
pub fn run(load: Load, millis: u64, share_out: impl Fn(Loop)) -> Reading {
    let (Load::BackToBack(indices) | Load::Paced(indices)) = load;
    // The counters start at a cache line, so that they lie alike for every contender.
    let mut storage = vec![0u64; indices + 16];
    let skipped = storage.as_ptr().align_offset(128);
    let counters = &mut storage[skipped..][..indices];
    let work = Loop {
        indices,
        counters: counters.as_mut_ptr().cast(),
    };
    let pass = || share_out(work);

    let (warm_up_loops, _) = back_to_back(WARM_UP, indices, pass);
    let (loops, figure) = match load {
        Load::BackToBack(_) => back_to_back(Duration::from_millis(millis), indices, pass),
        Load::Paced(_) => (millis, paced(millis, pass)),
    };
    for (index, &counter) in (0..).zip(&*counters) {
        let expected = step(index).wrapping_mul(warm_up_loops + loops);
        assert_eq!(counter, expected, "the visits to index {index}");
    }
    vec![figure]
}

/// Runs loops for at least `least`. Returns how many ran, and the nanoseconds for each.
fn back_to_back(least: Duration, indices: usize, pass: impl Fn()) -> (u64, f64) {
    // Reading the clock after every short loop would add a good part to its time.
    let batch = 100_000usize.div_ceil(indices) as u64;
    let (start, mut loops) = (Instant::now(), 0);
    loop {
        (0..batch).for_each(|_| pass());
        loops += batch;
        let time = start.elapsed();
        if time >= least {
            return (loops, time.as_nanos() as f64 / loops as f64);
        }
    }
}

/// Runs a loop every millisecond, and returns the percentage of a CPU that the process used.
fn paced(loops: u64, pass: impl Fn()) -> f64 {
    let (start, used) = (Instant::now(), cpu_time());
    for number in 1..=loops {
        thread::sleep(Duration::from_millis(number).saturating_sub(start.elapsed()));
        pass();
    }
    100.0 * (cpu_time() - used).div_duration_f64(start.elapsed())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn visit_in_turn(load: Load, ranges: [Range<usize>; 2]) {
        run(load, 1, |work| {
            for range in ranges.clone() {
                // SAFETY: the ranges lie within the loop, and are visited one at a time.
                unsafe { work.visit(range) };
            }
        });
    }

    #[test]
    fn ranges_that_cover_the_loop_pass() {
        for load in [Load::BackToBack(10), Load::Paced(10)] {
            visit_in_turn(load, [4..10, 0..4]);
        }
    }

    #[test]
    #[should_panic = "the visits to index 0"]
    fn a_missed_index_fails() {
        visit_in_turn(Load::BackToBack(10), [1..4, 4..10]);
    }

    #[test]
    #[should_panic = "the visits to index 4"]
    fn a_second_visit_fails() {
        visit_in_turn(Load::BackToBack(10), [0..5, 4..10]);
    }
}
