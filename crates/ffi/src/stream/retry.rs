//! The stage that tries an item again.

use std::ffi::{c_int, c_void};
use std::future;
use std::sync::{Arc, Mutex, PoisonError};

use weir_stream::{Error, Flow, Retry};

use super::handle::{refused, weir_stage_t, weir_stream_t};
use super::maps::{
    Keyed, Mapped, Mapper, OnWorker, Order, add_mapper, on_pool, weir_key_fn, weir_map_fn,
};
use super::operators::submitter;
use super::owned::Owned;
use super::scope::Strand;
use crate::error::{Result, guard, invalid, out};
use crate::pool::pool_t;
use crate::sized::{self, SizedStruct};
use crate::time;

/// Returns nonzero if an item that has failed with `error` is worth another attempt.
pub type weir_retry_if_fn =
    Option<unsafe extern "C-unwind" fn(error: c_int, context: *mut c_void) -> c_int>;

/// Consumes an item whose last attempt has failed with `error`.
pub type weir_failure_fn =
    Option<unsafe extern "C-unwind" fn(item: *mut c_void, error: c_int, context: *mut c_void)>;

/// How weir_stream_retry tries an item. The callbacks may be NULL, and get the stage's context.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct weir_retry_t {
    pub size: usize,
    /// The most attempts for one item, counting the first. It must be above 0, as must the delays.
    pub attempts: usize,
    /// The delay after the first failure, which doubles with each further one. The wait is a random
    /// time between half of the delay and all of it.
    pub first_delay_ns: i64,
    /// The longest delay.
    pub max_delay_ns: i64,
    /// Chooses the errors to retry. Without it, all are.
    pub retry_if: weir_retry_if_fn,
    /// Takes each item that still fails, and the stream goes on. Without it, that error ends the stream.
    pub on_failure: weir_failure_fn,
    /// Gives the order of weir_stream_par_map_by_key, and needs a pool.
    pub key: weir_key_fn,
}

// SAFETY: it is `repr(C)`, and every field is a word or 8 bytes for which zero is valid.
unsafe impl SizedStruct for weir_retry_t {}

/// An item that a stage may try several times. The stage's clones all stand for the one item, which
/// is discarded with the last of them unless a callback has consumed it.
#[derive(Clone)]
struct Kept(Arc<Mutex<Option<Owned>>>);

impl Kept {
    fn of(Keyed { item, key }: Keyed<Owned>) -> Keyed<Self> {
        let item = Self(Arc::new(Mutex::new(Some(item))));
        Keyed { item, key }
    }

    fn slot(&self) -> std::sync::MutexGuard<'_, Option<Owned>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn take(&self) -> Owned {
        self.slot()
            .take()
            .expect("attempts do not overlap, and end with the first success")
    }

    /// The callback consumes the item if it succeeds.
    fn attempt(&self, mapper: &Mapper) -> Mapped {
        let item = self.take();
        let result = item.lend(|item| mapper.apply(item));
        match result {
            Ok(_) => _ = item.take(),
            Err(_) => *self.slot() = Some(item),
        }
        result
    }
}

/// The user's code in an error. A stage without a timeout retries no other kind.
fn code(error: &Error<c_int>) -> c_int {
    match error {
        Error::Failed(code) => *code,
        _ => unreachable!("{error}"),
    }
}

impl weir_retry_t {
    fn schedule(&self) -> Result<Retry> {
        let attempts = u32::try_from(self.attempts).unwrap_or(u32::MAX);
        let first_delay = time::positive(self.first_delay_ns, "retry->first_delay_ns")?;
        let max_delay = time::positive(self.max_delay_ns, "retry->max_delay_ns")?;
        Retry::new(attempts, first_delay, max_delay).map_err(refused)
    }
}

/// Like weir_stream_par_map, and tries an item that fails again, after a wait that holds no thread.
/// Here `map` consumes its item only when it succeeds: after a failure the item is still Weir's.
///
/// An item that waits stays in flight and keeps its turn. If `pool` is NULL, every callback runs on
/// the consumer's thread; with an `in_flight` of 1, that is a sink that writes strictly in order.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn weir_stream_retry(
    stream: *mut weir_stream_t,
    pool: *mut pool_t,
    in_flight: usize,
    retry: *const weir_retry_t,
    map: weir_map_fn,
    stage: *const weir_stage_t,
) -> c_int {
    guard(|| {
        // SAFETY: the user vouches for the struct.
        let retry = unsafe { sized::read(out(retry.cast_mut(), "retry")?.as_ptr()) }?;
        // SAFETY: the user vouches for the pool.
        let pool = (!pool.is_null())
            .then(|| unsafe { submitter(pool) })
            .transpose()?;
        if pool.is_none() && retry.key.is_some() {
            return Err(invalid!("retry->key is set, and needs a pool"));
        }
        let (schedule, order) = (
            retry.schedule()?,
            retry.key.map_or(Order::Kept, Order::ByKey),
        );
        let weir_retry_t {
            retry_if,
            on_failure,
            ..
        } = retry;

        let add = |stream: &mut weir_stream_t, mapper: Mapper| {
            let (strand, context) = (stream.strand.clone(), mapper.context);
            let keyer = order.keyer(&strand, context);
            let caller = match pool {
                Some(_) => Caller::Worker(OnWorker::new(&strand)),
                None => Caller::Consumer(strand),
            };
            let [trying, asking, giving] = [caller.clone(), caller.clone(), caller];
            let step = move |it: Keyed<Kept>| trying.call(it.key, || it.item.attempt(&mapper));
            let is_worth_it = move |error: &Error<c_int>| {
                retry_if.is_none_or(|ask| {
                    // SAFETY: the user gave this function for this context.
                    asking.call(None, || unsafe { ask(code(error), context.get()) }) != 0
                })
            };
            let on_failure = on_failure.map(|take| {
                move |it: Keyed<Kept>, error: Error<c_int>| {
                    let item = it.item.take();
                    // SAFETY: the user gave this function for these items and this context.
                    giving.call(it.key, || unsafe {
                        take(item.take(), code(&error), context.get())
                    });
                    None
                }
            });
            // The two kinds of stage have the same options, and no trait for them.
            macro_rules! with_options {
                ($stage:expr) => {{
                    let stage = $stage?.retry_if(schedule, is_worth_it);
                    Ok(match on_failure {
                        Some(handler) => stage.on_failure(handler),
                        None => stage,
                    })
                }};
            }
            let keep = move |item| Kept::of(keyer(item));
            match &pool {
                Some(pool) => stream.extend(|flow| {
                    with_options!(on_pool!(flow.map(keep), order, pool, in_flight, step))
                }),
                None => stream.extend(|flow| {
                    with_options!(
                        flow.map(keep)
                            .try_map_async(in_flight, move |it| future::ready(step(it)))
                    )
                }),
            }
        };
        // SAFETY: the user vouches for the arguments.
        unsafe { add_mapper(stream, map, stage, add) }
    })
}

/// Where a stage with retries runs its callbacks.
#[derive(Clone)]
enum Caller {
    Consumer(Strand),
    Worker(OnWorker),
}

impl Caller {
    fn call<R>(&self, key: Option<u64>, callback: impl FnOnce() -> R) -> R {
        match self {
            Self::Consumer(strand) => strand.call(callback),
            Self::Worker(worker) => worker.call(key, callback),
        }
    }
}
