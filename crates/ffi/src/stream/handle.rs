//! A pipeline under construction, and what its stages have in common.

use std::convert::Infallible;
use std::ffi::{c_int, c_void};
use std::ptr::NonNull;
use std::sync::Arc;

use weir_stream::raw::{self, Lent};
use weir_stream::{BoxFlow, BuildError, Flow, Monitor};

use super::owned::Owned;
use super::scope::{Scope, Strand};
use crate::callback::UserPtr;
use crate::error::{Errno, Result, guard_or, invalid, required};
use crate::item::weir_drop_fn;
use crate::sized::SizedStruct;
use crate::tsan;

/// Stages call each other, so their number is bounded by a thread's stack. This many fit in 1 MiB.
const MAX_STAGES: usize = 256;

/// Reason for a drop: a stream's filter did not keep the item.
pub const WEIR_FILTERED: c_int = 4;

/// A pipeline that is being built. Only one thread at a time may use it.
pub struct weir_stream_t {
    flow: Option<BoxFlow<Owned, c_int>>,
    pub(super) strand: Strand,
    /// Of the last buffer.
    pub(super) monitor: Option<Monitor>,
    /// Whether the items at the end can go to several subscribers.
    pub(super) can_share: bool,
    stages: usize,
}

/// The last call with this context, which you may now free.
pub type weir_release_fn = Option<unsafe extern "C-unwind" fn(context: *mut c_void)>;

/// Borrows an item, and returns one more like it: a copy, or the same with one more reference.
pub type weir_copy_fn =
    Option<unsafe extern "C-unwind" fn(item: *mut c_void, context: *mut c_void) -> *mut c_void>;

/// What goes with a stage's callback. Every field may be NULL.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct weir_stage_t {
    pub size: usize,
    /// Passed to each of the stage's callbacks.
    pub context: *mut c_void,
    /// Takes each item that this stage made and Weir does not deliver. A filter makes none.
    pub discard: weir_drop_fn,
    /// Called once, after the last of the whole stream's other callbacks.
    pub release: weir_release_fn,
    /// Called for each further subscriber when a publisher sends out this stage's item.
    pub copy: weir_copy_fn,
}

// SAFETY: it is `repr(C)`, and every field is a word for which zero is valid.
unsafe impl SizedStruct for weir_stage_t {}

impl weir_stage_t {
    pub(super) fn context(&self) -> UserPtr {
        UserPtr::new(self.context)
    }

    pub(super) fn join(&self, scope: &Scope) {
        scope.adopt(self.release, self.context());
    }
}

/// Gives a source that cannot fail the error type of C's.
pub(super) fn fallible<S: Flow<Error = Infallible>>(
    source: S,
) -> impl Flow<Item = S::Item, Error = c_int> {
    source.map_err(|never| match never {})
}

/// Keeps a scope open until all of `flow` has been dropped, with every item in it.
pub(super) fn within<S: Flow>(
    scope: &Arc<Scope>,
    flow: S,
) -> impl Flow<Item = S::Item, Error = S::Error> + use<S> {
    let scope = Arc::clone(scope);
    flow.inspect(move |_| _ = &scope)
}

pub(super) fn refused(error: BuildError) -> Errno {
    match error {
        BuildError::Queue(error) => error.into(),
        error => invalid!("{error}"),
    }
}

/// Hides a stream's own thread from the user's ThreadSanitizer, as a pool's workers are.
fn hide_own_threads() {
    if tsan::present() {
        let _ = raw::OWN_THREAD_SETUP.set(tsan::hide_workers);
    }
}

impl weir_stream_t {
    pub(super) fn new(
        strand: Strand,
        source: impl Flow<Item = Owned, Error = c_int> + Send + 'static,
        can_share: bool,
    ) -> Self {
        let flow = Some(within(&strand.scope, source).boxed());
        Self {
            flow,
            strand,
            monitor: None,
            can_share,
            stages: 1,
        }
    }

    /// Gives the stream to the user.
    ///
    /// # Safety
    ///
    /// `to` is valid to write.
    pub(super) unsafe fn hand_out(self, to: NonNull<*mut Self>) {
        // SAFETY: the caller's promise.
        unsafe { to.write(Box::into_raw(Box::new(self))) }
    }

    /// # Safety
    ///
    /// `stream` is NULL or a live stream that no other thread is using.
    pub(super) unsafe fn borrow<'a>(stream: *mut Self) -> Result<&'a mut Self> {
        // SAFETY: the caller's promise.
        required(unsafe { stream.as_mut() }, "stream")
    }

    /// Takes the stream from the user, to run it.
    ///
    /// # Safety
    ///
    /// As for `borrow`, and the user does not use it again.
    pub(super) unsafe fn consume(stream: *mut Self) -> Result<(BoxFlow<Owned, c_int>, Strand)> {
        // SAFETY: the caller's promise; `hand_out` made it from a box.
        let Self { flow, strand, .. } = *unsafe { Box::from_raw(Self::borrow(stream)?) };
        strand.scope.called.release();
        hide_own_threads();
        Ok((flow.ok_or(Errno::BUG)?, strand))
    }

    fn check_room(&self) -> Result {
        match self.stages {
            MAX_STAGES => Err(invalid!(
                "the stream has {MAX_STAGES} stages, which is the limit"
            )),
            _ => Ok(()),
        }
    }

    /// Makes `other` a part of this stream, or changes nothing.
    ///
    /// # Safety
    ///
    /// As for `consume`, if it succeeds.
    pub(super) unsafe fn merge(&mut self, other: *mut Self) -> Result {
        // SAFETY: the caller's promise.
        let theirs = unsafe { Self::borrow(other) }?;
        self.check_room().and(theirs.check_room())?;
        // The limit is on how deep the calls go, and the two sides are called in turn.
        self.stages = self.stages.max(theirs.stages);
        self.can_share &= theirs.can_share;
        // SAFETY: the caller's promise.
        let (flow, strand) = unsafe { Self::consume(other) }?;
        self.strand.absorb(&strand);
        self.extend(|own| Ok(own.merge(flow)))
    }

    /// Adds a stage, or changes nothing.
    pub(super) fn extend<S>(
        &mut self,
        stage: impl FnOnce(Lent<Owned, c_int>) -> std::result::Result<S, BuildError>,
    ) -> Result
    where
        S: Flow<Item = Owned, Error = c_int> + Send + 'static,
    {
        self.check_room()?;
        raw::extend(&mut self.flow, |flow| stage(flow).map(Flow::boxed)).map_err(refused)?;
        self.stages += 1;
        Ok(())
    }
}

/// Frees a stream that was never run, and calls each stage's `release`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn weir_stream_free(stream: *mut weir_stream_t) {
    if !stream.is_null() {
        // SAFETY: the user gives the stream up.
        guard_or((), || drop(unsafe { weir_stream_t::consume(stream) }));
    }
}
