//! Structs that start with `size`, which lets a program and a library of different ages agree.

use std::ffi::c_int;
use std::{mem, ptr, slice};

use crate::error::{Result, invalid, out};

/// No struct will grow past this, so a larger `size` is one that the caller forgot to set.
const MAX_SIZE: usize = 4096;

/// The `size` field itself.
const HEAD: usize = size_of::<usize>();

/// An options or statistics struct.
///
/// # Safety
///
/// The type is `repr(C)`, starts with `size: usize`, and is valid when any of its fields are zero.
/// It has no padding with 64-bit pointers. With 32-bit ones it may have, so a new field must begin
/// past the old `sizeof` there too: an older program's padding would otherwise be read as that field.
pub(crate) unsafe trait SizedStruct: Copy {}

/// The struct with its `size` set and every other field zero.
pub(crate) fn defaults<T: SizedStruct>() -> T {
    // SAFETY: `SizedStruct` promises that zeros are valid, and that `size` comes first.
    unsafe {
        let mut value: T = mem::zeroed();
        (&raw mut value).cast::<usize>().write(size_of::<T>());
        value
    }
}

/// Checks a field that only fills what would be padding, and that a later version may use.
pub(crate) fn reserved(field: c_int) -> Result {
    match field {
        0 => Ok(()),
        _ => Err(invalid!("options->reserved is {field}; it must be 0")),
    }
}

/// Reads the caller's options. NULL, and fields that the caller's struct lacks, read as zeros.
///
/// # Safety
///
/// `options` is NULL or points to as many readable bytes as its `size` says.
pub(crate) unsafe fn read<T: SizedStruct>(options: *const T) -> Result<T> {
    let mut known: T = defaults();
    if options.is_null() {
        return Ok(known);
    }
    // SAFETY: the caller vouches for `size` bytes.
    let given = unsafe { slice::from_raw_parts(options.cast::<u8>(), size(options, "options")?) };
    let (shared, excess) = given.split_at(given.len().min(size_of::<T>()));
    if excess.iter().any(|&byte| byte != 0) {
        return Err(invalid!(
            "options->size is {}, and a field past the {} bytes that this library knows is set",
            given.len(),
            size_of::<T>()
        ));
    }
    // SAFETY: `shared` is no longer than `T`, and ends between two of its fields.
    unsafe { ptr::copy_nonoverlapping(shared.as_ptr(), (&raw mut known).cast(), shared.len()) };
    Ok(known)
}

/// Fills the caller's statistics, except for `size`. Fields that this library lacks become zero.
///
/// # Safety
///
/// `stats` is NULL or points to as many writable bytes as its `size` says.
pub(crate) unsafe fn write<T: SizedStruct>(stats: *mut T, value: &T) -> Result {
    let to = out(stats, "stats")?.as_ptr().cast::<u8>();
    // SAFETY: the caller vouches for `size` bytes, and no more than that is written. No more than
    // a `T` is read from `value`.
    unsafe {
        let size = size(stats, "stats")?;
        let shared = size.min(size_of::<T>());
        let from = ptr::from_ref(value).cast::<u8>();
        ptr::copy_nonoverlapping(from.add(HEAD), to.add(HEAD), shared - HEAD);
        to.add(shared).write_bytes(0, size - shared);
    }
    Ok(())
}

/// Reads `size`, and refuses what no struct's `sizeof` can be, such as that of a pointer.
///
/// # Safety
///
/// `sized` points to a readable `size` field.
unsafe fn size<T: SizedStruct>(sized: *const T, name: &str) -> Result<usize> {
    // SAFETY: the caller's promise.
    let size = unsafe { sized.cast::<usize>().read() };
    if size <= HEAD || size > MAX_SIZE || size % HEAD != 0 {
        return Err(invalid!(
            "{name}->size is {size}; set it to the sizeof of the struct ({} in this version)",
            size_of::<T>()
        ));
    }
    Ok(size)
}
