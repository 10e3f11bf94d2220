//! Running a stream: on the caller's thread, or for a subscriber.

use std::ffi::{c_int, c_void};
use std::sync::Arc;

use weir_queue::raw::Parker;
use weir_stream::{Error, Flow, Publisher, Subscriber, Subscription};

use super::handle::{weir_release_fn, weir_stream_t};
use super::operators::submitter;
use super::owned::Owned;
use super::scope::Strand;
use crate::callback::UserPtr;
use crate::error::{Errno, guard, guard_or, invalid, out, required};
use crate::pool::cancel::cancellation;
use crate::pool::pool_t;
use crate::sized::{self, SizedStruct};
use crate::tsan::Mark;

/// A subscriber's hold on its stream. Any thread may use it, also inside callbacks and after the
/// stream is over, until you free it.
pub struct weir_subscription_t {
    subscription: Arc<dyn Subscription>,
    called: Mark,
}

/// Consumes `item`, also when it fails. Returns 0, or an error code of your own, which ends the
/// stream.
pub type weir_next_fn =
    Option<unsafe extern "C-unwind" fn(item: *mut c_void, context: *mut c_void) -> c_int>;

/// Takes the subscription, which you must free some time.
pub type weir_subscribe_fn = Option<
    unsafe extern "C-unwind" fn(subscription: *mut weir_subscription_t, context: *mut c_void),
>;

/// Learns why a stream failed. `error` is your own code if `result` is ECANCELED, and else 0.
pub type weir_error_fn =
    Option<unsafe extern "C-unwind" fn(result: c_int, error: c_int, context: *mut c_void)>;

/// Learns that a stream ran to its end.
pub type weir_complete_fn = Option<unsafe extern "C-unwind" fn(context: *mut c_void)>;

/// Receives a stream at its own pace, one call at a time. It needs on_subscribe and on_next.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct weir_subscriber_t {
    pub size: usize,
    /// Passed to each callback.
    pub context: *mut c_void,
    /// Called first, inside weir_stream_subscribe. No item comes until one is requested.
    pub on_subscribe: weir_subscribe_fn,
    /// Called at most as often as was requested.
    pub on_next: weir_next_fn,
    /// Either this or on_complete follows the items, unless you cancel. Neither needs demand.
    pub on_error: weir_error_fn,
    /// See on_error.
    pub on_complete: weir_complete_fn,
    /// Called once, last: after the end or a cancel, every discard and every stage's `release`.
    pub release: weir_release_fn,
}

// SAFETY: it is `repr(C)`, and every field is a word for which zero is valid.
unsafe impl SizedStruct for weir_subscriber_t {}

/// An error as C gets it: a result, and the user's own code.
fn outcome(error: Error<c_int>) -> (Errno, c_int) {
    let result = match error {
        Error::Failed(code) => return (Errno::CANCELED, code),
        Error::Overflow => Errno::AGAIN,
        Error::TooHeavy => Errno::MSGSIZE,
        Error::InvalidRequest => invalid!("{error}"),
        Error::ShutDown | Error::Disconnected => Errno::PIPE,
        _ => Errno::BUG,
    };
    (result, 0)
}

/// `on_next` as the stream's last stage, so that its error ends the stream like any other.
fn consumer(
    on_next: weir_next_fn,
    context: UserPtr,
) -> crate::error::Result<impl Fn(&Strand, Owned) -> Result<(), c_int>> {
    let on_next = required(on_next, "on_next")?;
    Ok(move |strand: &Strand, item: Owned| {
        // SAFETY: the user gave this function for these items and this context.
        match strand.call(|| unsafe { on_next(item.take(), context.get()) }) {
            0 => Ok(()),
            error => {
                cancellation().release();
                Err(error)
            }
        }
    })
}

/// Runs the stream on this thread, and frees it. Returns after every `release`, so it waits for
/// callbacks that are still running elsewhere; see weir_stream_on_cancel. `error` may be NULL. After
/// EINVAL the stream is still yours. Inside a task of a pool that the stream uses, it needs another
/// worker to be free.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn weir_stream_for_each(
    stream: *mut weir_stream_t,
    on_next: weir_next_fn,
    context: *mut c_void,
    error: *mut c_int,
) -> c_int {
    guard(|| {
        let consume = consumer(on_next, UserPtr::new(context))?;
        // SAFETY: the user gives the stream up.
        let (flow, strand) = unsafe { weir_stream_t::consume(stream) }?;
        let (mut over, returned) = (Parker::default(), strand.scope.returned);
        strand.scope.watch(over.waker());
        let end = flow
            .try_for_each(|item| consume(&strand, item))
            .map_err(outcome);
        drop(strand);
        over.park(None);
        returned.acquire();
        if !error.is_null() {
            // SAFETY: the user gave this pointer to be written.
            unsafe { error.write(end.err().map_or(0, |(_, code)| code)) };
        }
        end.map_err(|(result, _)| result)
    })
}

struct Signals {
    on_subscribe: unsafe extern "C-unwind" fn(*mut weir_subscription_t, *mut c_void),
    on_error: weir_error_fn,
    on_complete: weir_complete_fn,
    context: UserPtr,
    strand: Strand,
}

impl Subscriber<(), c_int> for Signals {
    fn on_subscribe(&mut self, subscription: Arc<dyn Subscription>) {
        let handle = Box::into_raw(Box::new(weir_subscription_t {
            subscription,
            called: self.strand.scope.called,
        }));
        // SAFETY: the user gave this function for this context.
        self.strand
            .call(|| unsafe { (self.on_subscribe)(handle, self.context.get()) });
        self.strand.scope.called.release();
    }

    fn on_next(&mut self, (): ()) {}

    fn on_error(&mut self, error: Error<c_int>) {
        let (result, code) = outcome(error);
        self.strand.scope.returned.acquire();
        if let Some(on_error) = self.on_error {
            // SAFETY: the user gave this function for this context.
            self.strand
                .call(|| unsafe { on_error(result.get(), code, self.context.get()) });
        }
    }

    fn on_complete(&mut self) {
        self.strand.scope.returned.acquire();
        if let Some(on_complete) = self.on_complete {
            // SAFETY: the user gave this function for this context.
            self.strand
                .call(|| unsafe { on_complete(self.context.get()) });
        }
    }
}

/// Starts the stream for a subscriber, and frees it when it is over. If this fails, the stream is
/// still yours.
///
/// The stream runs on `pool`. If that is NULL it runs on the pool of its last stage that has one,
/// unless a generator or an inlet has that pool's only worker. Otherwise it runs inside this call
/// and weir_subscription_request; an item that comes later, from another thread or a timer, then
/// gets the subscription a thread of its own until it ends, which blocks asynchronous signals.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn weir_stream_subscribe(
    stream: *mut weir_stream_t,
    pool: *mut pool_t,
    subscriber: *const weir_subscriber_t,
) -> c_int {
    guard(|| {
        // SAFETY: the user vouches for the struct.
        let subscriber =
            unsafe { sized::read(out(subscriber.cast_mut(), "subscriber")?.as_ptr()) }?;
        let weir_subscriber_t {
            on_subscribe,
            on_next,
            on_error,
            on_complete,
            release,
            ..
        } = subscriber;
        let context = UserPtr::new(subscriber.context);
        let (on_subscribe, consume) = (
            required(on_subscribe, "on_subscribe")?,
            consumer(on_next, context)?,
        );
        // SAFETY: the user vouches for the pool.
        let pool = (!pool.is_null())
            .then(|| unsafe { submitter(pool) })
            .transpose()?;
        // SAFETY: the user gives the stream up.
        let (flow, strand) = unsafe { weir_stream_t::consume(stream) }?;
        strand.scope.adopt(release, context);
        let signals = Signals {
            on_subscribe,
            on_error,
            on_complete,
            context,
            strand: strand.clone(),
        };
        let flow = flow.try_map(move |item| consume(&strand, item));
        match pool {
            Some(pool) => flow.subscribe_on(&pool, signals),
            None => flow.subscribe(signals),
        }
        Ok(())
    })
}

/// # Safety
///
/// `subscription` is a user's argument.
unsafe fn with_subscription(
    subscription: *mut weir_subscription_t,
    action: impl FnOnce(&dyn Subscription),
) -> c_int {
    guard(|| {
        // SAFETY: the caller's promise.
        let handle = required(unsafe { subscription.as_ref() }, "subscription")?;
        handle.called.release();
        // A callback that runs inside `action` may free the handle.
        let subscription = Arc::clone(&handle.subscription);
        action(&*subscription);
        Ok(())
    })
}

/// Asks for `count` more items. Demand that adds up to WEIR_UNLIMITED is never used up. A count of
/// 0 or less ends the stream, and on_error gets EINVAL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn weir_subscription_request(
    subscription: *mut weir_subscription_t,
    count: i64,
) -> c_int {
    // SAFETY: the user vouches for the subscription.
    unsafe {
        with_subscription(subscription, |subscription| {
            subscription.request(count.max(0).unsigned_abs())
        })
    }
}

/// Stops the stream, without on_error or on_complete. An item that another thread is delivering
/// at that moment still arrives; `release` says when all is over.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn weir_subscription_cancel(subscription: *mut weir_subscription_t) -> c_int {
    cancellation().release();
    // SAFETY: the user vouches for the subscription.
    unsafe { with_subscription(subscription, |subscription| subscription.cancel()) }
}

/// Frees the handle. The stream goes on, so cancel first one that is not going to end.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn weir_subscription_free(subscription: *mut weir_subscription_t) {
    if !subscription.is_null() {
        // SAFETY: the user gives up a handle, which came from a box.
        guard_or((), || drop(unsafe { Box::from_raw(subscription) }));
    }
}
