//! The `on_backpressure` operators, the options of a stream's buffer, and its counters.

use std::ffi::{c_int, c_void};
use std::sync::Arc;

use weir_stream::raw::Lent;
use weir_stream::{Buffered, BuildError, Builder, Flow, Monitor, Overflow};

use super::handle::{weir_release_fn, weir_stream_t};
use super::owned::Owned;
use super::scope::Strand;
use crate::callback::UserPtr;
use crate::error::{Result, cleared, guard, guard_or, invalid, required};
use crate::policy::{self, WEIR_OVERFLOW};
use crate::queue::control::weir_queue_stats_t;
use crate::queue::options::{limited, paired, weir_weigh_fn};
use crate::sized::{self, SizedStruct};

/// How a stream's buffer behaves. What it drops goes to the `discard` of the item's maker.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct weir_buffer_options_t {
    pub size: usize,
    /// When full, WEIR_BLOCK pauses the source, and WEIR_FAIL ends the stream with EAGAIN.
    pub overflow: c_int,
    /// Nonzero: an error is delivered at once, and the buffered items before it are discarded.
    pub errors_first: c_int,
    /// As for a queue.
    pub target_wait_ns: i64,
    /// As for a queue.
    pub max_wait_ns: i64,
    /// As for a queue. An item that is heavier ends the stream with EMSGSIZE.
    pub max_weight: u64,
    /// Borrows an item and returns its weight. Set it together with max_weight.
    pub weigh: weir_weigh_fn,
    /// Passed to `weigh` and `release`.
    pub context: *mut c_void,
    /// As in weir_stage_t.
    pub release: weir_release_fn,
    /// As for a queue.
    pub initial_limit: usize,
}

// SAFETY: it is `repr(C)`, the two ints fill a word, and zero is valid for every field.
unsafe impl SizedStruct for weir_buffer_options_t {}

/// Reads the counters of one of a stream's buffers. It outlives the stream.
pub struct weir_monitor_t(pub(crate) Monitor);

/// Wraps a user's `weigh`, if there is one.
pub(super) fn weigher(
    max_weight: u64,
    weigh: weir_weigh_fn,
    context: UserPtr,
    strand: &Strand,
) -> Result<Option<impl Fn(&Owned) -> u64 + Send + Sync + use<>>> {
    // A monitor or a publisher keeps the queue's closures, and must not keep the stream's scope.
    let scope = Arc::downgrade(&strand.scope);
    Ok(paired(weigh, max_weight)?.map(|weigh| {
        move |item: &Owned| {
            scope.upgrade().map_or(0, |scope| {
                // SAFETY: the user gave this function for these items and this context.
                item.lend(|item| scope.call(|| unsafe { weigh(item, context.get()) }))
            })
        }
    }))
}

fn discarding() -> Builder<Owned> {
    Builder::new().on_drop(|item: Owned, reason| item.discard(policy::reason(reason)))
}

impl weir_buffer_options_t {
    pub(super) fn builder(&self, capacity: usize, strand: &Strand) -> Result<Builder<Owned>> {
        let (context, mut queue) = (UserPtr::new(self.context), discarding());
        if let Some(weigh) = weigher(self.max_weight, self.weigh, context, strand)? {
            queue = queue.max_weight(self.max_weight, weigh);
        }
        limited(
            queue,
            capacity,
            self.overflow,
            self.target_wait_ns,
            self.initial_limit,
            self.max_wait_ns,
        )
    }

    pub(super) fn join(&self, strand: &Strand) {
        strand.scope.adopt(self.release, UserPtr::new(self.context));
    }
}

type Upstream = Lent<Owned, c_int>;

fn add_buffer(
    stream: &mut weir_stream_t,
    stage: impl FnOnce(Upstream) -> std::result::Result<Buffered<Upstream>, BuildError>,
) -> Result {
    let mut monitor = None;
    stream.extend(|flow| stage(flow).inspect(|stage| monitor = Some(stage.monitor())))?;
    stream.monitor = monitor;
    Ok(())
}

/// Asks the stages before for everything, and keeps up to `capacity` items for which there is no
/// demand yet. This and the next three act only where demand is lacking. weir_stream_for_each runs
/// the source itself and so is never outrun: to let the source run ahead of it, put
/// weir_stream_publish_on after them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn weir_stream_on_backpressure_buffer(
    stream: *mut weir_stream_t,
    capacity: usize,
    options: *const weir_buffer_options_t,
) -> c_int {
    guard(|| {
        // SAFETY: the user vouches for the arguments.
        let (stream, options) = unsafe { (weir_stream_t::borrow(stream)?, sized::read(options)?) };
        let queue = options.builder(capacity, &stream.strand)?;
        add_buffer(stream, |flow| {
            let buffered = flow.on_backpressure_buffer_with(queue)?;
            Ok(if options.errors_first != 0 {
                buffered.errors_first()
            } else {
                buffered
            })
        })?;
        options.join(&stream.strand);
        Ok(())
    })
}

/// Discards each item for which there is no demand.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn weir_stream_on_backpressure_drop(stream: *mut weir_stream_t) -> c_int {
    let stage =
        |flow: Upstream| Ok(flow.on_backpressure_drop_with(|item| item.discard(WEIR_OVERFLOW)));
    // SAFETY: the user vouches for the stream.
    guard(|| add_buffer(unsafe { weir_stream_t::borrow(stream) }?, stage))
}

/// Of the items for which there is no demand, keeps the last.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn weir_stream_on_backpressure_latest(stream: *mut weir_stream_t) -> c_int {
    let stage = |flow: Upstream| {
        flow.on_backpressure_buffer_with(discarding().capacity(1).overflow(Overflow::DropOldest))
    };
    // SAFETY: the user vouches for the stream.
    guard(|| add_buffer(unsafe { weir_stream_t::borrow(stream) }?, stage))
}

/// Ends the stream with EAGAIN at the first item for which there is no demand.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn weir_stream_on_backpressure_error(stream: *mut weir_stream_t) -> c_int {
    let stage = |flow: Upstream| {
        flow.on_backpressure_buffer_with(discarding().capacity(0).overflow(Overflow::Fail))
    };
    // SAFETY: the user vouches for the stream.
    guard(|| add_buffer(unsafe { weir_stream_t::borrow(stream) }?, stage))
}

/// Makes a monitor for the stream's last buffer so far: that of an on_backpressure stage, of
/// weir_stream_publish_on or of weir_stream_from_publisher. Free it with weir_monitor_free.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn weir_stream_monitor(
    stream: *mut weir_stream_t,
    monitor: *mut *mut weir_monitor_t,
) -> c_int {
    guard(|| {
        // SAFETY: the user vouches for the arguments.
        let (to, stream) =
            unsafe { (cleared(monitor, "monitor")?, weir_stream_t::borrow(stream)?) };
        let monitor = stream
            .monitor
            .clone()
            .ok_or_else(|| invalid!("the stream has no buffer"))?;
        // SAFETY: the user gave this pointer to be written.
        unsafe { to.write(Box::into_raw(Box::new(weir_monitor_t(monitor)))) };
        Ok(())
    })
}

/// Reads the buffer's counters, during the stream or after. `queued` is the consumer's lag.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn weir_monitor_stats(
    monitor: *const weir_monitor_t,
    stats: *mut weir_queue_stats_t,
) -> c_int {
    // SAFETY: the user vouches for the arguments.
    guard(|| unsafe {
        sized::write(
            stats,
            &required(monitor.as_ref(), "monitor")?.0.stats().into(),
        )
    })
}

/// Frees a monitor. The stream is not affected.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn weir_monitor_free(monitor: *mut weir_monitor_t) {
    if !monitor.is_null() {
        // SAFETY: the user gives up a monitor, which came from a box.
        guard_or((), || drop(unsafe { Box::from_raw(monitor) }));
    }
}
