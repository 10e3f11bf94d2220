//! Work in which the calling thread takes part: recursions that fork, and parallel loops.
//!
//! A contender is called many times over, and each call is a *pass*. Passes differ in length by a
//! factor of millions, so a run's item count is a time: the milliseconds for which passes are repeated.

pub mod loops;
mod perform;
pub mod recursion;
pub mod sort;
pub mod tree;

use std::time::Duration;

/// Long enough for the scheduler to spread new threads over the CPUs.
const WARM_UP: Duration = Duration::from_millis(20);

/// The next number of a sequence that looks random and is the same in every run.
fn random(state: &mut u64) -> u32 {
    *state = state.wrapping_add(1);
    (mix(*state) >> 32) as u32
}

/// Scatters the bits of `value`, in about a nanosecond.
#[inline]
fn mix(value: u64) -> u64 {
    let step = |value: u64| (value ^ (value >> 29)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    step(step(value))
}
