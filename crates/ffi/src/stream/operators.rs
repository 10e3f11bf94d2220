//! The operators that transform, end or move a stream.

use std::ffi::{c_int, c_void};
use std::ptr;
use std::sync::Arc;

use weir_pool::Submitter;
use weir_stream::{Flow, from_queue};

use super::handle::{WEIR_FILTERED, weir_stage_t, weir_stream_t, within};
use super::owned::{Maker, Owned};
use super::scope::Strand;
use crate::callback::UserPtr;
use crate::error::{Result, guard, invalid, required};
use crate::pool::{pool_t, with_pool};
use crate::queue::handle::{Kind, weir_queue_t};
use crate::sized;
use crate::tsan::Mark;

/// Consumes `item`, also when it fails. Stores a result and returns 0, or returns an error code of
/// your own, which ends the stream.
pub type weir_map_fn = Option<
    unsafe extern "C-unwind" fn(
        item: *mut c_void,
        result: *mut *mut c_void,
        context: *mut c_void,
    ) -> c_int,
>;

/// Borrows `item`, and returns nonzero to keep it.
pub type weir_filter_fn =
    Option<unsafe extern "C-unwind" fn(item: *mut c_void, context: *mut c_void) -> c_int>;

/// A user's map callback, with what it needs.
struct Mapper {
    map: unsafe extern "C-unwind" fn(*mut c_void, *mut *mut c_void, *mut c_void) -> c_int,
    context: UserPtr,
    maker: Maker,
}

impl Mapper {
    fn apply(&self, item: Owned) -> std::result::Result<Owned, c_int> {
        let mut result = ptr::null_mut();
        // SAFETY: the user gave this function for these items and this context.
        match unsafe { (self.map)(item.take(), &raw mut result, self.context.get()) } {
            0 => Ok(self.maker.own(result)),
            error => Err(error),
        }
    }
}

/// Checks the arguments of a stage that maps, and takes on its `release` if `add` succeeds.
///
/// # Safety
///
/// The pointers are a user's arguments.
unsafe fn add_mapper(
    stream: *mut weir_stream_t,
    map: weir_map_fn,
    stage: *const weir_stage_t,
    add: impl FnOnce(&mut weir_stream_t, Mapper) -> Result,
) -> Result {
    // SAFETY: the caller's promise.
    let (stream, stage) = unsafe { (weir_stream_t::borrow(stream)?, sized::read(stage)?) };
    let maker = Maker::new(&stage, &stream.strand.scope);
    let can_share = maker.can_share();
    add(
        stream,
        Mapper {
            map: required(map, "map")?,
            context: stage.context(),
            maker,
        },
    )?;
    stream.can_share = can_share;
    stage.join(&stream.strand.scope);
    Ok(())
}

/// # Safety
///
/// `pool` is a user's argument.
pub(super) unsafe fn submitter(pool: *mut pool_t) -> Result<Submitter> {
    // SAFETY: the caller's promise.
    unsafe { with_pool(pool, |running| Ok(running.pool.submitter())) }
}

/// Replaces each item with what `map` makes of it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn weir_stream_map(
    stream: *mut weir_stream_t,
    map: weir_map_fn,
    stage: *const weir_stage_t,
) -> c_int {
    let add = |stream: &mut weir_stream_t, mapper: Mapper| {
        let strand = stream.strand.clone();
        stream.extend(|flow| Ok(flow.try_map(move |item| strand.call(|| mapper.apply(item)))))
    };
    // SAFETY: the user vouches for the arguments.
    guard(|| unsafe { add_mapper(stream, map, stage, add) })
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
/// Later stages deliver what they hold, so right after the source this is a graceful stop. What
/// earlier stages hold is discarded, and that includes the buffer of weir_stream_from_publisher:
/// to drain that, close the publisher instead.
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

/// # Safety
///
/// The pointers are a user's arguments.
unsafe fn par_map(
    stream: *mut weir_stream_t,
    pool: *mut pool_t,
    in_flight: usize,
    map: weir_map_fn,
    stage: *const weir_stage_t,
    ordered: bool,
) -> Result {
    // SAFETY: the caller's promise.
    let pool = unsafe { submitter(pool) }?;
    let add = |stream: &mut weir_stream_t, mapper: Mapper| {
        let scope = Arc::clone(&stream.strand.scope);
        let work = move |item| scope.call(|| mapper.apply(item));
        stream.extend(|flow| {
            let results = if ordered {
                flow.par_map(&pool, in_flight, work)
            } else {
                flow.par_map_unordered(&pool, in_flight, work)
            };
            Ok(results?.try_map(|result| result))
        })
    };
    // SAFETY: the caller's promise.
    unsafe { add_mapper(stream, map, stage, add) }
}

/// Like weir_stream_map, on all the workers of `pool` at once, with the results in order. At most
/// `in_flight` items are in this stage, counting results that wait for their turn.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn weir_stream_par_map(
    stream: *mut weir_stream_t,
    pool: *mut pool_t,
    in_flight: usize,
    map: weir_map_fn,
    stage: *const weir_stage_t,
) -> c_int {
    // SAFETY: the user vouches for the arguments.
    guard(|| unsafe { par_map(stream, pool, in_flight, map, stage, true) })
}

/// Like weir_stream_par_map, but no result waits for an earlier one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn weir_stream_par_map_unordered(
    stream: *mut weir_stream_t,
    pool: *mut pool_t,
    in_flight: usize,
    map: weir_map_fn,
    stage: *const weir_stage_t,
) -> c_int {
    // SAFETY: the user vouches for the arguments.
    guard(|| unsafe { par_map(stream, pool, in_flight, map, stage, false) })
}
