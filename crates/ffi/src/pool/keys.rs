//! The keys of a fair pool: their weights, names and counters.

use std::ffi::{CStr, c_char, c_int};

use super::basic::pool_t;
use super::stats::pool_stats_t;
use super::with_pool;
use crate::error::{guard, invalid, out};
use crate::sized;

/// What one key holds now.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct pool_key_load_t {
    pub key: u64,
    pub queued: u64,
    /// A task may still count for a moment after its handle has finished.
    pub running: u64,
}

/// Gives `key` `weight` times the workers' time that a key gets by default. The weight is at least
/// 1, and the pool remembers the key until it is 1 again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pool_set_key_weight(pool: *mut pool_t, key: u64, weight: c_int) -> c_int {
    guard(|| {
        let Ok(weight @ 1..) = u32::try_from(weight) else {
            return Err(invalid!("weight is {weight}; it must be 1 or more"));
        };
        // SAFETY: the header's rules.
        unsafe {
            with_pool(pool, |running| {
                Ok(running.pool.set_key_weight(key, weight)?)
            })
        }
    })
}

/// Gives `key` a name and counters of its own, for pool_key_stats and the metrics. They start with
/// the tasks that it has waiting, and go on under a new name. NULL takes both away. The name is
/// copied; it must be UTF-8, not empty, and not another key's.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pool_set_key_name(
    pool: *mut pool_t,
    key: u64,
    name: *const c_char,
) -> c_int {
    // SAFETY: the header's rules.
    guard(|| unsafe {
        let name = (!name.is_null()).then(|| CStr::from_ptr(name).to_str());
        let name = (name.transpose()).map_err(|_| invalid!("name is not UTF-8"))?;
        with_pool(pool, |running| Ok(running.pool.set_key_name(key, name)?))
    })
}

/// Like pool_stats, for a key that has a name. `limit` is the key's own, and `workers` is the
/// pool's. A key's counters end with the pool: after a shutdown this gives EPIPE.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pool_key_stats(
    pool: *mut pool_t,
    key: u64,
    stats: *mut pool_stats_t,
) -> c_int {
    // SAFETY: the header's rules.
    guard(|| unsafe {
        with_pool(pool, |running| {
            sized::write(stats, &running.pool.key_stats(key)?.into())
        })
    })
}

/// Stores in `loads` up to `capacity` of the keys, named or not, that have the most tasks waiting
/// and running, the most first. `*count` is how many it stored, and 0 if the call fails. `loads` may
/// be NULL if `capacity` is 0. It takes time in proportion to the keys that have any tasks.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pool_top_keys(
    pool: *mut pool_t,
    loads: *mut pool_key_load_t,
    capacity: usize,
    count: *mut usize,
) -> c_int {
    // SAFETY: the header's rules, and `top_keys` gives no more than `capacity` keys.
    guard(|| unsafe {
        let count = out(count, "count")?;
        count.write(0);
        if capacity > 0 {
            out(loads, "loads")?;
        }
        let top = with_pool(pool, |running| Ok(running.pool.top_keys(capacity)?))?;
        for (index, load) in top.iter().enumerate() {
            loads.add(index).write(pool_key_load_t {
                key: load.key,
                queued: load.queued,
                running: load.running,
            });
        }
        count.write(top.len());
        Ok(())
    })
}
