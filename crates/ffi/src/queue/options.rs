//! A queue's options, checked and turned into a builder.

use std::ffi::{c_int, c_void};

use weir_queue::Builder;

use crate::callback::UserPtr;
use crate::error::{Result, invalid};
use crate::item::{Item, drop_handler, weir_drop_fn};
use crate::sized::{self, SizedStruct};
use crate::{policy, time};

/// Gives an item's weight, in any unit. It runs on the sending thread, and borrows the item.
pub type weir_weigh_fn =
    Option<unsafe extern "C-unwind" fn(item: *const c_void, context: *mut c_void) -> u64>;

/// Options for weir_queue_new. A rendezvous takes only WEIR_BLOCK or WEIR_FAIL, and no limit by
/// time or weight.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct weir_queue_options_t {
    pub size: usize,
    pub on_drop: weir_drop_fn,
    /// Passed to on_drop and weigh.
    pub context: *mut c_void,
    /// What to do at the limit: WEIR_BLOCK, WEIR_DROP_NEWEST, WEIR_DROP_OLDEST or WEIR_FAIL.
    pub overflow: c_int,
    /// Must be zero.
    pub reserved: c_int,
    /// Keeps the limit, never above the capacity, where an accepted item waits about this long.
    /// It is a target, not a bound: items already accepted when the work slows wait longer. The
    /// limit is never below what the receivers take at once.
    pub target_wait_ns: i64,
    /// An item that has waited longer is never delivered, but dropped as WEIR_EXPIRED.
    pub max_wait_ns: i64,
    /// Set both to limit the total weight of the waiting items too. An item that is heavier than
    /// max_weight by itself is refused with EMSGSIZE.
    pub weigh: weir_weigh_fn,
    pub max_weight: u64,
    /// Where the limit of target_wait_ns starts, until the first few items have been served. The
    /// default is one item, so a burst that meets a new queue meets its policy.
    pub initial_limit: usize,
}

// SAFETY: it is `repr(C)` without padding, and zero is an integer, NULL or `None`.
unsafe impl SizedStruct for weir_queue_options_t {}

/// Sets the options that a queue and a stream's buffer have in common.
pub(crate) fn limited<T>(
    mut builder: Builder<T>,
    capacity: usize,
    overflow: c_int,
    target_wait_ns: i64,
    initial_limit: usize,
    max_wait_ns: i64,
) -> Result<Builder<T>> {
    builder = match policy::capacity(capacity)? {
        Some(capacity) => builder.capacity(capacity),
        None => builder.unbounded(),
    };
    if let Some(target) = time::optional(target_wait_ns, "target_wait_ns")? {
        builder = builder.target_wait(target);
    }
    if initial_limit != 0 {
        builder = builder.initial_limit(initial_limit);
    }
    if let Some(limit) = time::optional(max_wait_ns, "max_wait_ns")? {
        builder = builder.max_wait(limit);
    }
    Ok(builder.overflow(policy::overflow(overflow, "overflow")?))
}

/// Gives `weigh` back if it is set together with `max_weight`, or neither is.
pub(crate) fn paired(weigh: weir_weigh_fn, max_weight: u64) -> Result<weir_weigh_fn> {
    if weigh.is_some() != (max_weight != 0) {
        return Err(invalid!("weigh and max_weight must be set together"));
    }
    Ok(weigh)
}

impl weir_queue_options_t {
    pub(super) fn builder(&self, capacity: usize) -> Result<Builder<Item>> {
        sized::reserved(self.reserved)?;
        let (context, mut builder) = (UserPtr::new(self.context), Builder::new());
        if let Some(handler) = drop_handler(self.on_drop, context) {
            builder = builder.on_drop(handler);
        }
        if let Some(weigh) = paired(self.weigh, self.max_weight)? {
            builder = builder.max_weight(self.max_weight, move |item: &Item| {
                // SAFETY: the user gave this function for these items and this context.
                item.lend(|item| unsafe { weigh(item, context.get()) })
            });
        }
        limited(
            builder,
            capacity,
            self.overflow,
            self.target_wait_ns,
            self.initial_limit,
            self.max_wait_ns,
        )
    }
}
