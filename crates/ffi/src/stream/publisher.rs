//! The hot publisher.

use std::ffi::{c_int, c_void};
use std::sync::{Arc, Mutex, PoisonError};

use weir_queue::Measured;
use weir_stream::{Flow, HotPublisher, Shared};

use super::buffers::weir_buffer_options_t;
use super::handle::{refused, weir_stage_t, weir_stream_t, within};
use super::operators::submitter;
use super::owned::{Maker, Owned};
use super::scope::{Scope, Strand};
use crate::error::{Errno, Result, cleared, guard, guard_or, invalid, required};
use crate::pool::pool_t;
use crate::sized::{self, SizedStruct};
use crate::time::Wait;
use crate::tsan::Mark;

/// Sends each item to every current subscriber, through a buffer of that subscriber's own.
pub struct weir_publisher_t {
    origin: Origin,
    can_share: bool,
    /// Whether it has ever had a subscriber. The lock makes one step of checking and joining.
    joined: Mutex<bool>,
    scope: Arc<Scope>,
}

enum Origin {
    Producers(HotPublisher<Owned, c_int>, Maker),
    Stream(Shared<Owned, c_int>),
}

/// A publisher's counters. weir_stream_monitor gives each subscriber's.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct weir_publisher_stats_t {
    pub size: usize,
    /// Items accepted.
    pub published: u64,
    /// Those of them that were dropped because there was no subscriber.
    pub dropped: u64,
    /// Subscribers now.
    pub subscribers: u64,
}

// SAFETY: it is `repr(C)`, and holds only integers of 8 bytes.
unsafe impl SizedStruct for weir_publisher_stats_t {}

impl weir_publisher_t {
    fn boxed(origin: Origin, can_share: bool, scope: Arc<Scope>) -> *mut Self {
        Box::into_raw(Box::new(Self {
            origin,
            can_share,
            joined: Mutex::new(false),
            scope,
        }))
    }

    /// # Safety
    ///
    /// `publisher` is a user's argument.
    unsafe fn for_producer<'a>(
        publisher: *mut Self,
    ) -> Result<(&'a HotPublisher<Owned, c_int>, &'a Maker, Mark)> {
        // SAFETY: the caller's promise.
        let publisher = required(unsafe { publisher.as_ref() }, "publisher")?;
        match &publisher.origin {
            Origin::Producers(hot, maker) => Ok((hot, maker, publisher.scope.returned)),
            Origin::Stream(_) => Err(invalid!(
                "publisher came from weir_stream_share, and only its stream feeds it"
            )),
        }
    }

    /// What reports the publisher's metrics.
    ///
    /// # Safety
    ///
    /// As for `for_producer`.
    pub(crate) unsafe fn measured<'a>(publisher: *mut Self) -> Result<&'a dyn Measured> {
        // SAFETY: the caller's promise.
        Ok(unsafe { Self::for_producer(publisher) }?.0)
    }
}

/// Makes a publisher. `stage` counts as the maker of its items, and is released when the publisher
/// has been freed and no stream holds one of them. With a `discard` and no `copy`, it can have
/// only one subscriber at a time; with neither, all get the same pointer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn weir_publisher_new(
    stage: *const weir_stage_t,
    publisher: *mut *mut weir_publisher_t,
) -> c_int {
    guard(|| {
        // SAFETY: the user vouches for the arguments.
        let (to, stage) = unsafe { (cleared(publisher, "publisher")?, sized::read(stage)?) };
        // Each subscriber names its own capacity, so this one is never used.
        let (hot, scope) = (HotPublisher::new(1).map_err(refused)?, Scope::new());
        let maker = Maker::new(&stage, &scope);
        let can_share = maker.can_share();
        stage.join(&scope);
        // SAFETY: the user gave this pointer to be written.
        unsafe {
            to.write(weir_publisher_t::boxed(
                Origin::Producers(hot, maker),
                can_share,
                scope,
            ))
        };
        Ok(())
    })
}

/// Makes a publisher that `stream` feeds on `pool`, and frees the stream when it is over.
///
/// Nothing runs until a stream from weir_stream_from_publisher does. `stream` then has no demand
/// until a subscriber first requests an item: it can end, and stages that work ahead of demand,
/// such as par_map and on_backpressure, do so. From that request on it keeps to the pace of the
/// slowest subscriber whose policy is WEIR_BLOCK. It is cancelled when the last leaves.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn weir_stream_share(
    stream: *mut weir_stream_t,
    pool: *mut pool_t,
    publisher: *mut *mut weir_publisher_t,
) -> c_int {
    guard(|| {
        // SAFETY: the user vouches for the arguments, and gives the stream up.
        unsafe {
            let to = cleared(publisher, "publisher")?;
            let (pool, can_share) = (submitter(pool)?, weir_stream_t::borrow(stream)?.can_share);
            let (flow, strand) = weir_stream_t::consume(stream)?;
            let shared = within(&strand.scope, flow).share(&pool);
            to.write(weir_publisher_t::boxed(
                Origin::Stream(shared),
                can_share,
                Scope::after(strand.scope.returned),
            ));
        }
        Ok(())
    })
}

/// Subscribes now, and makes a stream of the items published from now on, with a buffer of exactly
/// `capacity`. After a close, the stream ends at once in the same way as the others.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn weir_stream_from_publisher(
    publisher: *mut weir_publisher_t,
    capacity: usize,
    options: *const weir_buffer_options_t,
    stream: *mut *mut weir_stream_t,
) -> c_int {
    guard(|| {
        // SAFETY: the user vouches for the arguments.
        let (to, publisher, options) = unsafe {
            (
                cleared(stream, "stream")?,
                required(publisher.as_ref(), "publisher")?,
                sized::read(options)?,
            )
        };
        let strand = Strand::new(Scope::after(publisher.scope.returned));
        let buffer = options.builder(capacity, &strand)?;
        let mut joined = publisher
            .joined
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        let feed = match &publisher.origin {
            Origin::Producers(hot, _) if publisher.can_share || hot.subscribers().is_empty() => {
                hot.feed_with(buffer)
            }
            Origin::Stream(shared) if publisher.can_share || !*joined => shared.feed_with(buffer),
            _ => {
                return Err(invalid!(
                    "the items have a discard and no copy, so they cannot go to a second subscriber"
                ));
            }
        };
        let feed = feed.map_err(refused)?;
        *joined = true;
        drop(joined);

        options.join(&strand);
        let monitor = Some(feed.monitor());
        let feed = if options.errors_first != 0 {
            feed.errors_first()
        } else {
            feed
        };
        let mut stream = weir_stream_t::new(strand, feed, publisher.can_share);
        stream.monitor = monitor;
        // SAFETY: the user gave this pointer to be written.
        unsafe { stream.hand_out(to) };
        Ok(())
    })
}

/// Publishes an item, and waits until each subscriber whose policy is WEIR_BLOCK has room for it.
/// Gives EPIPE if the publisher is closed before any of them has taken it. Inside the publisher's
/// own `discard` it gives EAGAIN rather than have the item discarded in turn.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn weir_publisher_submit(
    publisher: *mut weir_publisher_t,
    item: *mut c_void,
) -> c_int {
    // SAFETY: the user vouches for the publisher.
    unsafe { weir_publisher_offer(publisher, item, i64::MAX, std::ptr::null_mut()) }
}

/// Like weir_publisher_submit, but a subscriber that has no room within the timeout loses the item.
/// `dropped`, which may be NULL, gets the number of drops that the call caused: 1 if there is no
/// subscriber.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn weir_publisher_offer(
    publisher: *mut weir_publisher_t,
    item: *mut c_void,
    timeout_ns: i64,
    dropped: *mut usize,
) -> c_int {
    guard(|| {
        // SAFETY: the user vouches for the publisher.
        let (hot, maker, _) = unsafe { weir_publisher_t::for_producer(publisher) }?;
        let item = maker.own(item);
        let report = match Wait::from_ns(timeout_ns) {
            Wait::No => hot.offer(item),
            Wait::For(timeout) => hot.offer_timeout(item, timeout),
            Wait::Forever => hot.submit(item),
        };
        let report = report.map_err(|closed| {
            let is_closed = weir_stream::raw::is_closed(&closed);
            closed.into_inner().take();
            if is_closed { Errno::PIPE } else { Errno::AGAIN }
        })?;
        if !dropped.is_null() {
            // SAFETY: the user gave this pointer to be written.
            unsafe { dropped.write(report.dropped) };
        }
        Ok(())
    })
}

/// Ends every subscriber's stream after its buffered items: complete if `error` is 0, or else with
/// that code. Producers get EPIPE, including those waiting now. Only the first close counts.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn weir_publisher_close(
    publisher: *mut weir_publisher_t,
    error: c_int,
) -> c_int {
    guard(|| {
        // SAFETY: the user vouches for the publisher.
        let (hot, _, closing) = unsafe { weir_publisher_t::for_producer(publisher) }?;
        closing.release();
        // A subscriber that learns of the close may free the handle.
        let hot = hot.clone();
        match error {
            0 => hot.close(),
            error => hot.close_with_error(error),
        }
        Ok(())
    })
}

/// Reads the counters of a publisher that weir_publisher_new made.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn weir_publisher_stats(
    publisher: *mut weir_publisher_t,
    stats: *mut weir_publisher_stats_t,
) -> c_int {
    guard(|| {
        // SAFETY: the user vouches for the publisher.
        let (hot, ..) = unsafe { weir_publisher_t::for_producer(publisher) }?;
        let (dropped, subscribers) = (hot.dropped(), hot.subscribers().len() as u64);
        // SAFETY: the user vouches for the struct.
        unsafe {
            sized::write(
                stats,
                &weir_publisher_stats_t {
                    size: 0,
                    published: hot.published(),
                    dropped,
                    subscribers,
                },
            )
        }
    })
}

/// Frees a publisher, once every other call on it has returned. One that producers feed is closed;
/// one that a stream feeds goes on for the subscribers that it has.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn weir_publisher_free(publisher: *mut weir_publisher_t) {
    if !publisher.is_null() {
        // SAFETY: the user gives up a publisher, which came from a box.
        let publisher = unsafe { Box::from_raw(publisher) };
        publisher.scope.returned.release();
        guard_or((), || drop(publisher));
    }
}
