//! The operators that map each item: on the consumer's thread, on a pool and by key.

use std::ffi::{c_int, c_void};
use std::ptr;
use std::sync::Arc;

use weir_stream::Flow;

use super::handle::{weir_stage_t, weir_stream_t};
use super::operators::submitter;
use super::owned::{Maker, Owned};
use super::scope::{Scope, Strand};
use crate::callback::UserPtr;
use crate::error::{Result, guard, required};
use crate::pool::cancel::cancellation;
use crate::pool::pool_t;
use crate::sized;
use crate::tsan::{self, Mark};

/// Consumes `item`, also when it fails. Stores a result and returns 0, or returns an error code of
/// your own, which ends the stream.
pub type weir_map_fn = Option<
    unsafe extern "C-unwind" fn(
        item: *mut c_void,
        result: *mut *mut c_void,
        context: *mut c_void,
    ) -> c_int,
>;

/// Borrows `item`, and returns its key.
pub type weir_key_fn =
    Option<unsafe extern "C-unwind" fn(item: *mut c_void, context: *mut c_void) -> u64>;

pub(super) type Mapped = std::result::Result<Owned, c_int>;

/// A user's map callback, with what it needs.
pub(super) struct Mapper {
    map: unsafe extern "C-unwind" fn(*mut c_void, *mut *mut c_void, *mut c_void) -> c_int,
    pub(super) context: UserPtr,
    maker: Maker,
}

impl Mapper {
    pub(super) fn apply(&self, item: *mut c_void) -> Mapped {
        let mut result = ptr::null_mut();
        // SAFETY: the user gave this function for these items and this context.
        match unsafe { (self.map)(item, &raw mut result, self.context.get()) } {
            0 => Ok(self.maker.own(result)),
            error => {
                cancellation().release();
                Err(error)
            }
        }
    }
}

/// Checks the arguments of a stage that maps, and takes on its `release` if `add` succeeds.
///
/// # Safety
///
/// The pointers are a user's arguments.
pub(super) unsafe fn add_mapper(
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

/// Replaces each item with what `map` makes of it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn weir_stream_map(
    stream: *mut weir_stream_t,
    map: weir_map_fn,
    stage: *const weir_stage_t,
) -> c_int {
    let add = |stream: &mut weir_stream_t, mapper: Mapper| {
        let strand = stream.strand.clone();
        let step = move |item: Owned| strand.call(|| mapper.apply(item.take()));
        stream.extend(|flow| Ok(flow.try_map(step)))
    };
    // SAFETY: the user vouches for the arguments.
    guard(|| unsafe { add_mapper(stream, map, stage, add) })
}

/// In what order a stage on a pool runs its items and gives their results.
#[derive(Clone, Copy)]
pub(super) enum Order {
    Kept,
    Any,
    ByKey(unsafe extern "C-unwind" fn(*mut c_void, *mut c_void) -> u64),
}

/// An item in a stage on a pool, with its key if the stage has keys.
#[derive(Clone)]
pub(super) struct Keyed<T> {
    pub(super) item: T,
    pub(super) key: Option<u64>,
}

impl Order {
    /// The stage before the pool's, which asks the user for each item's key.
    pub(super) fn keyer(
        self,
        strand: &Strand,
        context: UserPtr,
    ) -> impl Fn(Owned) -> Keyed<Owned> + use<> {
        let strand = strand.clone();
        move |item| {
            let key = match self {
                Self::ByKey(key) => {
                    // SAFETY: the user gave this function for these items and this context.
                    Some(item.lend(|item| strand.call(|| unsafe { key(item, context.get()) })))
                }
                Self::Kept | Self::Any => None,
            };
            Keyed { item, key }
        }
    }
}

/// Runs callbacks on workers, and tells ThreadSanitizer that those of one key come one after another.
#[derive(Clone)]
pub(super) struct OnWorker(Arc<Scope>, Mark);

impl OnWorker {
    pub(super) fn new(strand: &Strand) -> Self {
        Self(Arc::clone(&strand.scope), Mark::new())
    }

    pub(super) fn call<R>(&self, key: Option<u64>, callback: impl FnOnce() -> R) -> R {
        let key = key.filter(|_| tsan::present());
        let turn = key.map_or(Mark::default(), |key| self.1.keyed(key));
        turn.acquire();
        let result = self.0.call(callback);
        turn.release();
        result
    }
}

/// The stage of `Flow::try_par_map` that has this order.
macro_rules! on_pool {
    ($flow:expr, $order:expr, $pool:expr, $in_flight:expr, $step:expr) => {
        match $order {
            Order::Kept => $flow.try_par_map($pool, $in_flight, $step),
            Order::Any => $flow.try_par_map_unordered($pool, $in_flight, $step),
            Order::ByKey(_) => $flow.try_par_map_by_key($pool, $in_flight, |it| it.key, $step),
        }
    };
}
pub(super) use on_pool;

/// # Safety
///
/// The pointers are a user's arguments.
unsafe fn par_map(
    stream: *mut weir_stream_t,
    pool: *mut pool_t,
    in_flight: usize,
    map: weir_map_fn,
    stage: *const weir_stage_t,
    order: Order,
) -> Result {
    // SAFETY: the caller's promise.
    let pool = unsafe { submitter(pool) }?;
    let add = |stream: &mut weir_stream_t, mapper: Mapper| {
        let keyer = order.keyer(&stream.strand, mapper.context);
        let worker = OnWorker::new(&stream.strand);
        let step = move |it: Keyed<Owned>| worker.call(it.key, || mapper.apply(it.item.take()));
        stream.extend(|flow| on_pool!(flow.map(keyer), order, &pool, in_flight, step))
    };
    // SAFETY: the caller's promise.
    unsafe { add_mapper(stream, map, stage, add) }
}

/// Like weir_stream_map, on all the workers of `pool` at once, with the results in order. At most
/// `in_flight` items are in this stage, counting results that wait for their turn. After a failure
/// later items are not started, and in those that are running pool_is_cancelled is true.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn weir_stream_par_map(
    stream: *mut weir_stream_t,
    pool: *mut pool_t,
    in_flight: usize,
    map: weir_map_fn,
    stage: *const weir_stage_t,
) -> c_int {
    // SAFETY: the user vouches for the arguments.
    guard(|| unsafe { par_map(stream, pool, in_flight, map, stage, Order::Kept) })
}

/// Like weir_stream_par_map, but no result waits for an earlier one, and a failure cancels every
/// item that is not finished.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn weir_stream_par_map_unordered(
    stream: *mut weir_stream_t,
    pool: *mut pool_t,
    in_flight: usize,
    map: weir_map_fn,
    stage: *const weir_stage_t,
) -> c_int {
    // SAFETY: the user vouches for the arguments.
    guard(|| unsafe { par_map(stream, pool, in_flight, map, stage, Order::Any) })
}

/// Like weir_stream_par_map_unordered, but the items that have the same key run one after another,
/// and their results come in that order. A slow key holds up no other until its items fill
/// `in_flight`. `key` runs on the consumer's thread, with the stage's context. For retries as well,
/// use weir_stream_retry with a `key`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn weir_stream_par_map_by_key(
    stream: *mut weir_stream_t,
    pool: *mut pool_t,
    in_flight: usize,
    key: weir_key_fn,
    map: weir_map_fn,
    stage: *const weir_stage_t,
) -> c_int {
    guard(|| {
        let order = Order::ByKey(required(key, "key")?);
        // SAFETY: the user vouches for the arguments.
        unsafe { par_map(stream, pool, in_flight, map, stage, order) }
    })
}
