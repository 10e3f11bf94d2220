//! Tells stages that nothing more is wanted of them, from any thread and while they run.
//!
//! Dropping a stage cancels it, but a stage cannot be dropped while a thread is inside it, and that
//! thread may be blocked in the user's code. So a stage that has work on another thread, or a hook
//! to call, also has a [`Stop`]. Each is linked to the nearest ones upstream, which it learns from
//! the [`Setting`](crate::pull::Setting), and raising it raises them all.
//!
//! Whoever raises a stop goes on to drop its stage, and makes no use of what that gives meanwhile.

use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};

use parking_lot::Mutex;
use weir_pool::is_cancelled;
use weir_pool::raw::{cancelled_when, is_in_stage};
use weir_queue::raw::contain;

use crate::pull::opaque_debug;

type Hook = Box<dyn FnOnce() + Send>;

#[derive(Clone, Default)]
pub(crate) struct Stop(Arc<Node>);

opaque_debug!(Stop);

// No user's code runs under its lock, so a panic cannot leave it half changed.
impl UnwindSafe for Stop {}
impl RefUnwindSafe for Stop {}

#[derive(Default)]
struct Node {
    /// Set before `links` is emptied. Release pairs with Acquire, so code that sees it set also
    /// sees what led to that.
    raised: AtomicBool,
    links: Mutex<Links>,
}

#[derive(Default)]
struct Links {
    upstream: Vec<Stop>,
    hook: Option<Hook>,
}

impl Stop {
    /// A stop that raises those of `upstream` too.
    pub(crate) fn with_upstream(upstream: Vec<Self>) -> Self {
        let stop = Self::default();
        stop.0.links.lock().upstream = upstream;
        stop
    }

    /// Also raises `upstream`, which are the stops of a flow that was made later.
    pub(crate) fn link(&self, mut upstream: Vec<Self>) {
        if upstream.is_empty() {
            return;
        }
        let mut links = self.0.links.lock();
        if self.is_raised() {
            drop(links);
            return upstream.iter().for_each(Self::raise);
        }
        // The stops that nobody else holds belong to flows that are gone.
        (links.upstream).retain(|stop| Arc::strong_count(&stop.0) > 1);
        links.upstream.append(&mut upstream);
    }

    /// Sets what the first [`raise`](Self::raise) calls, with no lock held.
    pub(crate) fn set_hook(&self, hook: Option<Hook>) {
        let earlier = std::mem::replace(&mut self.0.links.lock().hook, hook);
        drop(earlier);
    }

    /// Raises this stop and those upstream, and then calls the hook. In that order, a source that
    /// the hook wakes finds itself cancelled.
    pub(crate) fn raise(&self) {
        self.0.raised.store(true, Release);
        let Links { upstream, hook } = std::mem::take(&mut *self.0.links.lock());
        upstream.iter().for_each(Self::raise);
        hook.and_then(contain);
    }

    #[inline]
    pub(crate) fn is_raised(&self) -> bool {
        self.0.raised.load(Acquire)
    }

    /// Calls `code`, in which `weir_pool::is_cancelled` says whether this stop is raised.
    #[inline]
    pub(crate) fn around<R>(&self, code: impl FnOnce() -> R) -> R {
        cancelled_when(&|| self.is_raised(), code)
    }
}

/// Returns a test of whether the stream has been cancelled. It is for a stage that takes items in
/// without passing each on, and so gets no `Break` from its sink. The test costs next to nothing on
/// a thread where nothing could cancel the stream.
#[inline]
pub(crate) fn watch() -> impl Fn() -> bool {
    let is_watched = is_in_stage();
    move || is_watched && is_cancelled()
}
