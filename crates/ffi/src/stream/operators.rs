//! The operators that filter, end, merge, pace or move a stream.

use std::ffi::{c_int, c_void};
use std::sync::Arc;

use weir_pool::Submitter;
use weir_stream::{Flow, from_queue};

use super::handle::{WEIR_FILTERED, weir_stage_t, weir_stream_t, within};
use super::owned::Owned;
use super::scope::Strand;
use crate::error::{Result, guard, invalid, out, required};
use crate::pool::{pool_t, with_pool};
use crate::queue::handle::{Kind, weir_queue_t};
use crate::sized;
use crate::tsan::Mark;

/// Borrows `item`, and returns nonzero to keep it.
pub type weir_filter_fn =
    Option<unsafe extern "C-unwind" fn(item: *mut c_void, context: *mut c_void) -> c_int>;

/// Learns that a stream was cancelled, and so that no more items are wanted.
pub type weir_cancel_fn = Option<unsafe extern "C-unwind" fn(context: *mut c_void)>;

/// # Safety
///
/// `pool` is a user's argument.
pub(super) unsafe fn submitter(pool: *mut pool_t) -> Result<Submitter> {
    // SAFETY: the caller's promise.
    unsafe { with_pool(pool, |running| Ok(running.pool.submitter())) }
}

/// Keeps the items for which `keep` returns nonzero. The others go to their maker's `discard`, as
/// WEIR_FILTERED.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn weir_stream_filter(
    stream: *mut weir_stream_t,
    keep: weir_filter_fn,
    stage: *const weir_stage_t,
) -> c_int {
    guard(|| {
        // SAFETY: the user vouches for the arguments.
        let (stream, stage) = unsafe { (weir_stream_t::borrow(stream)?, sized::read(stage)?) };
        let (keep, context, strand) = (
            required(keep, "keep")?,
            stage.context(),
            stream.strand.clone(),
        );
        let sift = move |item: Owned| {
            // SAFETY: the user gave this function for these items and this context.
            if item.lend(|item| strand.call(|| unsafe { keep(item, context.get()) })) != 0 {
                return Some(item);
            }
            item.discard(WEIR_FILTERED);
            None
        };
        stream.extend(|flow| Ok(flow.filter_map(sift)))?;
        stage.join(&stream.strand.scope);
        Ok(())
    })
}

/// Completes the stream after `count` items, and cancels the stages before.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn weir_stream_take(stream: *mut weir_stream_t, count: i64) -> c_int {
    guard(|| {
        // SAFETY: the user vouches for the stream.
        let stream = unsafe { weir_stream_t::borrow(stream) }?;
        let count =
            u64::try_from(count).map_err(|_| invalid!("count is {count}; it must be 0 or more"))?;
        stream.extend(|flow| Ok(flow.take(count)))
    })
}

/// When a signal is dropped, passes on to the stream's end what came before the signal's close.
struct Heard(Mark, Strand);

impl Drop for Heard {
    fn drop(&mut self) {
        self.1.call(|| self.0.acquire());
    }
}

/// Completes the stream when `signal` is closed, or when it can take an item from it, which it
/// ignores. Freeing a queue's last reference closes it. `signal` may be a timer, which goes on for
/// the stream when you free it.
///
/// Later stages deliver what they hold, and what earlier stages hold is discarded. So for a stop that
/// drains, put it before whatever reads ahead. A client that prefetches, or
/// weir_stream_from_publisher, has a buffer that this would discard: close that source instead.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn weir_stream_take_until(
    stream: *mut weir_stream_t,
    signal: *mut weir_queue_t,
) -> c_int {
    guard(|| {
        // SAFETY: the user vouches for the arguments.
        let (stream, signal) = unsafe {
            (
                weir_stream_t::borrow(stream)?,
                required(signal.as_ref(), "signal")?,
            )
        };
        let heard = Heard(signal.closed, stream.strand.clone());
        let signal = match &signal.kind {
            Kind::Queue(ends) => from_queue(ends.receiver.clone())
                .map(move |item| _ = (item.take(), &heard))
                .boxed(),
            Kind::Timer(timer) => from_queue(timer.clone().into()).map(drop).boxed(),
        };
        stream.extend(|flow| Ok(flow.take_until(signal)))
    })
}

/// Moves the stages so far onto `pool`, where they run up to `prefetch` items ahead of the
/// consumer. They hold no worker while they wait for demand.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn weir_stream_publish_on(
    stream: *mut weir_stream_t,
    pool: *mut pool_t,
    prefetch: usize,
) -> c_int {
    guard(|| {
        // SAFETY: the user vouches for the arguments.
        let (stream, pool) = unsafe { (weir_stream_t::borrow(stream)?, submitter(pool)?) };
        let (scope, mut monitor) = (Arc::clone(&stream.strand.scope), None);
        stream.extend(|flow| {
            within(&scope, flow)
                .publish_on(&pool, prefetch)
                .inspect(|stage| monitor = Some(stage.monitor()))
        })?;
        (stream.strand, stream.monitor) = (Strand::new(scope), monitor);
        Ok(())
    })
}

/// Adds the items of `other` as they come, in turns of up to 32 while both have some. The stream
/// completes when both have, and fails when either does. If this succeeds `other` is part of
/// `stream`, and you must not use or free it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn weir_stream_merge(
    stream: *mut weir_stream_t,
    other: *mut weir_stream_t,
) -> c_int {
    guard(|| {
        out(other, "other")?;
        if stream == other {
            return Err(invalid!("stream and other are the same stream"));
        }
        // SAFETY: the user vouches for both streams, which differ, and gives `other` up.
        unsafe { weir_stream_t::borrow(stream)?.merge(other) }
    })
}

/// Lets at most `per_second` items a second through, evenly spaced, by holding back demand. The rate
/// must be finite, and at least one item a year.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn weir_stream_throttle(
    stream: *mut weir_stream_t,
    per_second: f64,
) -> c_int {
    // SAFETY: the user vouches for the stream.
    guard(|| unsafe { weir_stream_t::borrow(stream) }?.extend(|flow| flow.throttle(per_second)))
}

/// Calls `hook` once if the stages so far are cancelled before they end: because the stream is freed
/// or its subscription cancelled, or a later stage fails or has taken enough.
///
/// It is called at once, on the thread that cancels, even while another is blocked in the generator.
/// So it can wake that generator, say by shutting its socket down. It must not block.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn weir_stream_on_cancel(
    stream: *mut weir_stream_t,
    hook: weir_cancel_fn,
    stage: *const weir_stage_t,
) -> c_int {
    guard(|| {
        // SAFETY: the user vouches for the arguments.
        let (stream, stage) = unsafe { (weir_stream_t::borrow(stream)?, sized::read(stage)?) };
        let (hook, context) = (required(hook, "hook")?, stage.context());
        let scope = Arc::clone(&stream.strand.scope);
        // SAFETY: the user gave this function for this context.
        let hook = move || scope.call(|| unsafe { hook(context.get()) });
        stream.extend(|flow| Ok(flow.on_cancel(hook)))?;
        stage.join(&stream.strand.scope);
        Ok(())
    })
}
