//! A source that is pushed to: the way in for a publisher of the user's own.

use std::ffi::{c_int, c_void};
use std::sync::Arc;

use weir_stream::{Error, Inlet, Subscription, raw};

use super::handle::{refused, weir_release_fn, weir_stage_t, weir_stream_t};
use super::operators::weir_cancel_fn;
use super::owned::{Maker, Owned};
use super::scope::{Scope, Strand};
use crate::callback::UserPtr;
use crate::error::{cleared, guard, guard_or, required};
use crate::sized::{self, SizedStruct};

/// The Reactive Streams subscriber that feeds a stream. Its calls must not overlap, except that
/// they may be made from inside `request`, `cancel` and `release`.
pub struct weir_inlet_t(Arc<Entrance>);

struct Entrance {
    inlet: Inlet<Owned, c_int>,
    maker: Maker,
    scope: Arc<Scope>,
}

/// Asks your publisher for `count` more items.
pub type weir_request_fn = Option<unsafe extern "C-unwind" fn(count: i64, context: *mut c_void)>;

/// Your publisher's side of a subscription. Its calls never overlap. Only `release` may be NULL.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct weir_upstream_t {
    pub size: usize,
    /// Passed to each callback.
    pub context: *mut c_void,
    /// Called as the stream's consumer makes room.
    pub request: weir_request_fn,
    /// Called at most once.
    pub cancel: weir_cancel_fn,
    /// Called once, last.
    pub release: weir_release_fn,
}

// SAFETY: it is `repr(C)`, and every field is a word for which zero is valid.
unsafe impl SizedStruct for weir_upstream_t {}

struct Upstream {
    request: unsafe extern "C-unwind" fn(i64, *mut c_void),
    cancel: unsafe extern "C-unwind" fn(*mut c_void),
    context: UserPtr,
    strand: Strand,
}

impl Subscription for Upstream {
    fn request(&self, n: u64) {
        // SAFETY: the user gave this function for this context.
        self.strand.call(|| unsafe {
            (self.request)(n.try_into().unwrap_or(i64::MAX), self.context.get())
        });
    }

    fn cancel(&self) {
        // SAFETY: the user gave this function for this context.
        self.strand
            .call(|| unsafe { (self.cancel)(self.context.get()) });
    }
}

/// The inlet's parts, held so that a callback may free the handle.
///
/// # Safety
///
/// `inlet` is a user's argument.
unsafe fn entrance(inlet: *mut weir_inlet_t) -> crate::error::Result<Arc<Entrance>> {
    // SAFETY: the caller's promise.
    Ok(Arc::clone(&required(unsafe { inlet.as_ref() }, "inlet")?.0))
}

/// Makes a stream of what is pushed into an inlet. Your publisher is asked for no more than the
/// consumer wants, and for at most `prefetch` items at a time. `stage` counts as the maker of the
/// items, and is released when the inlet has been freed and no stream holds one of them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn weir_stream_inlet(
    prefetch: usize,
    stage: *const weir_stage_t,
    inlet: *mut *mut weir_inlet_t,
    stream: *mut *mut weir_stream_t,
) -> c_int {
    guard(|| {
        // SAFETY: the user gave these pointers to be written.
        let (inlet_to, stream_to) = unsafe { (cleared(inlet, "inlet"), cleared(stream, "stream")) };
        let (inlet_to, stream_to) = (inlet_to?, stream_to?);
        // SAFETY: the user vouches for the struct.
        let stage = unsafe { sized::read(stage) }?;
        let (inlet, flow) = weir_stream::inlet(prefetch).map_err(refused)?;
        let scope = Scope::new();
        let maker = Maker::new(&stage, &scope);
        stage.join(&scope);
        let strand = Strand::new(Scope::after(scope.returned));
        let stream = weir_stream_t::new(strand, flow, maker.can_share());
        // SAFETY: the user gave these pointers to be written.
        unsafe {
            inlet_to.write(Box::into_raw(Box::new(weir_inlet_t(Arc::new(Entrance {
                inlet,
                maker,
                scope,
            })))));
            stream.hand_out(stream_to);
        }
        Ok(())
    })
}

/// Connects your publisher. A second one, or one that comes after the stream is over, is cancelled.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn weir_inlet_subscribe(
    inlet: *mut weir_inlet_t,
    upstream: *const weir_upstream_t,
) -> c_int {
    guard(|| {
        // SAFETY: the user vouches for the arguments.
        let (entrance, upstream) = unsafe { (entrance(inlet)?, sized::read(upstream)?) };
        let (request, cancel) = (
            required(upstream.request, "upstream->request")?,
            required(upstream.cancel, "upstream->cancel")?,
        );
        let (context, strand) = (UserPtr::new(upstream.context), Strand::new(Scope::new()));
        strand.scope.adopt(upstream.release, context);
        let upstream = Upstream {
            request,
            cancel,
            context,
            strand,
        };
        raw::attach(&entrance.inlet, Arc::new(upstream));
        Ok(())
    })
}

/// Pushes one item, which is discarded if the stream is over. An item that was not requested is
/// discarded too, and ends the stream with EAGAIN.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn weir_inlet_next(inlet: *mut weir_inlet_t, item: *mut c_void) -> c_int {
    guard(|| {
        // SAFETY: the user vouches for the inlet.
        let entrance = unsafe { entrance(inlet) }?;
        raw::push(&entrance.inlet, entrance.maker.own(item));
        Ok(())
    })
}

/// Ends the stream after the items pushed so far: complete if `error` is 0, or else with that code.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn weir_inlet_close(inlet: *mut weir_inlet_t, error: c_int) -> c_int {
    guard(|| {
        // SAFETY: the user vouches for the inlet.
        let entrance = unsafe { entrance(inlet) }?;
        entrance.scope.returned.release();
        let end = match error {
            0 => Ok(()),
            _ => Err(Error::Failed(error)),
        };
        raw::close(&entrance.inlet, end);
        Ok(())
    })
}

/// Frees an inlet. If it was not closed, its stream ends with EPIPE.
///
/// After a close or a free, Weir begins no `request` or `cancel`, but one that another thread has
/// begun may still run. If they use the inlet, close it, and free it only after `release`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn weir_inlet_free(inlet: *mut weir_inlet_t) {
    if !inlet.is_null() {
        // SAFETY: the user gives up an inlet, which came from a box.
        let inlet = unsafe { Box::from_raw(inlet) };
        inlet.0.scope.returned.release();
        guard_or((), move || {
            // A call that this one is inside may keep the parts for a while yet.
            raw::close(&inlet.0.inlet, Err(Error::Disconnected));
            drop(inlet);
        });
    }
}
