//! The serial steps of a quicksort. They are compiled once, and contenders in Rust and in C call
//! the same copy.

use std::slice;

/// A part of at most this many numbers is sorted without forking.
pub const CUT_OFF: usize = 4096;

/// Moves the numbers that are less than a pivot to its left, and the rest to its right. Returns the
/// pivot's index.
#[inline(never)]
pub fn partition(numbers: &mut [u32]) -> usize {
    let last = numbers.len() - 1;
    let mut candidates = [0, last / 2, last];
    candidates.sort_by_key(|&index| numbers[index]);
    numbers.swap(candidates[1], last);
    let (pivot, mut less) = (numbers[last], 0);
    for index in 0..last {
        // Swapping every time avoids a branch that cannot be predicted.
        let is_less = numbers[index] < pivot;
        numbers.swap(index, less);
        less += usize::from(is_less);
    }
    numbers.swap(less, last);
    less
}

/// Sorts a part that is within the cut-off.
#[inline(never)]
pub fn finish(numbers: &mut [u32]) {
    numbers.sort_unstable();
}

/// The items above for C, laid out as `sort_steps` in benches/c/fork/peer.h.
#[derive(Debug)]
#[repr(C)]
pub struct Steps {
    cut_off: usize,
    partition: unsafe extern "C" fn(*mut u32, usize) -> usize,
    finish: unsafe extern "C" fn(*mut u32, usize),
}

/// Each function must be given numbers that nothing else uses during the call.
pub static STEPS: Steps = {
    unsafe extern "C" fn partition_raw(numbers: *mut u32, count: usize) -> usize {
        // SAFETY: the caller's promise.
        partition(unsafe { slice::from_raw_parts_mut(numbers, count) })
    }
    unsafe extern "C" fn finish_raw(numbers: *mut u32, count: usize) {
        // SAFETY: the caller's promise.
        finish(unsafe { slice::from_raw_parts_mut(numbers, count) });
    }
    Steps {
        cut_off: CUT_OFF,
        partition: partition_raw,
        finish: finish_raw,
    }
};
