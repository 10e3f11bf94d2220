//! What a running task can ask about itself.
//!
//! The answers are in a frame on the thread's stack. A frame copies what it needs from the one around
//! it, so an answer takes the same time however deeply waits are nested. No thread-local here has a
//! destructor, so nothing is left on a C program's threads.

use std::any::Any;
use std::cell::{Cell, OnceCell};
use std::{iter, ptr};

use weir_queue::raw::Sections;

use super::{Ledger, Phase, Signal};

/// A worker's index, and the value that `Builder::context` made for it.
pub(crate) struct Identity {
    pub(crate) index: usize,
    pub(crate) context: OnceCell<Box<dyn Any>>,
}

impl Identity {
    pub(crate) fn new(index: usize) -> Self {
        let context = OnceCell::new();
        Self { index, context }
    }
}

/// What a thread is in the middle of. The innermost frame is the current one.
#[derive(Clone, Copy)]
struct Frame<'a> {
    /// The pool whose job is running. A stream may run outside any.
    pool: Option<&'a Ledger>,
    signal: Option<&'a Signal>,
    stage: Option<&'a Stage<'a>>,
    /// The pool that this thread is a worker of, which may be another.
    home: Option<(&'a Ledger, &'a Identity)>,
    /// How many jobs this thread is in the middle of under `CallerRuns`.
    caller_depth: usize,
    limited: Option<&'a Limited<'a>>,
}

/// One of the jobs under a `key_limit` that a thread is in the middle of.
struct Limited<'a> {
    key: (usize, usize),
    outer: Option<&'a Limited<'a>>,
}

/// One of the stages of streams that the running job, or a thread without one, is in the middle of.
struct Stage<'a> {
    is_cancelled: &'a (dyn Fn() -> bool + Sync),
    outer: Option<&'a Stage<'a>>,
    /// Whether this stage or one around it was entered by [`cancelled_only_when`]. If so,
    /// cancelling the job around them does not make [`is_cancelled`] true.
    is_apart: bool,
}

impl<'a> Frame<'a> {
    /// A thread that is in the middle of nothing.
    const EMPTY: Self = Self {
        pool: None,
        signal: None,
        stage: None,
        home: None,
        caller_depth: 0,
        limited: None,
    };

    /// The frame for a job of `pool`, inside `outer`.
    #[inline]
    fn inside(outer: Option<&Frame<'a>>, pool: &'a Ledger, signal: Option<&'a Signal>) -> Self {
        Self {
            pool: Some(pool),
            signal,
            stage: None,
            home: outer.and_then(|outer| outer.home),
            caller_depth: outer.map_or(0, |outer| outer.caller_depth),
            limited: outer.and_then(|outer| outer.limited),
        }
    }

    /// The thread, if it is a worker of the running job's pool.
    fn worker(&self) -> Option<&'a Identity> {
        let (home, worker) = self.home?;
        ptr::eq(home, self.pool?).then_some(worker)
    }
}

#[cfg(not(loom))]
thread_local! {
    static CURRENT: Cell<*const ()> = const { Cell::new(ptr::null()) };
    /// The id of the pool that started this thread.
    static STARTED_BY: Cell<Option<u64>> = const { Cell::new(None) };
}
#[cfg(loom)]
loom::thread_local! {
    static CURRENT: Cell<*const ()> = Cell::new(ptr::null());
    static STARTED_BY: Cell<Option<u64>> = Cell::new(None);
}

#[inline]
fn enter<R>(frame: Frame<'_>, f: impl FnOnce() -> R) -> R {
    struct Restore(*const ());
    impl Drop for Restore {
        #[inline]
        fn drop(&mut self) {
            CURRENT.with(|current| current.set(self.0));
        }
    }
    let _restore = Restore(CURRENT.with(|current| current.replace((&raw const frame).cast())));
    f()
}

#[inline]
fn with<R>(f: impl FnOnce(Option<&Frame<'_>>) -> R) -> R {
    // SAFETY: the pointer is null or points to the frame of an `enter` further up this thread's
    // stack, which outlasts this call. `f` takes any lifetime, so it cannot keep the borrows.
    f(unsafe { CURRENT.with(Cell::get).cast::<Frame<'_>>().as_ref() })
}

/// Calls `f` as one of the pool's workers.
pub(crate) fn as_worker<R>(pool: &Ledger, worker: &Identity, f: impl FnOnce() -> R) -> R {
    STARTED_BY.with(|id| id.set(Some(pool.id)));
    let mut frame = Frame::inside(None, pool, None);
    frame.home = Some((pool, worker));
    enter(frame, f)
}

/// Calls `f`, in which a submitter runs one of the pool's jobs.
pub(crate) fn as_caller<R>(pool: &Ledger, f: impl FnOnce() -> R) -> R {
    with(|outer| {
        let mut frame = Frame::inside(outer, pool, None);
        frame.caller_depth += 1;
        pool.on_caller.enter(|| enter(frame, f))
    })
}

/// Calls `f`, a job of `pool` for which [`is_cancelled`] also asks `signal`.
#[inline]
pub(super) fn with_signal<R>(pool: &Ledger, signal: &Signal, f: impl FnOnce() -> R) -> R {
    with(|outer| enter(Frame::inside(outer, pool, Some(signal)), f))
}

/// Calls `f`, a part of a stream, in which [`is_cancelled`] is also true if `when` is.
#[inline]
pub fn cancelled_when<R>(when: &(dyn Fn() -> bool + Sync), f: impl FnOnce() -> R) -> R {
    enter_stage(when, false, f)
}

/// Calls `f`, a part of a stream that is independent of the job or the stage that happens to run
/// it. Inside `f`, [`is_cancelled`] asks `when` alone.
#[inline]
pub fn cancelled_only_when<R>(when: &(dyn Fn() -> bool + Sync), f: impl FnOnce() -> R) -> R {
    enter_stage(when, true, f)
}

/// Whether the thread is inside [`cancelled_when`] or [`cancelled_only_when`].
#[inline]
pub fn is_in_stage() -> bool {
    with(|frame| frame.is_some_and(|frame| frame.stage.is_some()))
}

#[inline]
fn enter_stage<R>(when: &(dyn Fn() -> bool + Sync), is_apart: bool, f: impl FnOnce() -> R) -> R {
    with(|outer| {
        let outer = outer.copied().unwrap_or(Frame::EMPTY);
        let link = Stage {
            is_cancelled: when,
            outer: outer.stage.filter(|_| !is_apart),
            is_apart: is_apart || outer.stage.is_some_and(|stage| stage.is_apart),
        };
        let stage = Some(&link);
        enter(Frame { stage, ..outer }, f)
    })
}

/// Calls `f`, a job that counts against the limit of a key, which has this `queue` in `scheduler`.
#[inline]
pub(crate) fn as_limited<R>(scheduler: usize, queue: usize, f: impl FnOnce() -> R) -> R {
    with(|outer| {
        let Some(outer) = outer else { return f() };
        let link = Limited {
            key: (scheduler, queue),
            outer: outer.limited,
        };
        let limited = Some(&link);
        enter(Frame { limited, ..*outer }, f)
    })
}

/// How many calls of [`as_limited`] for this key the thread is inside.
pub(crate) fn limited_jobs(scheduler: usize, queue: usize) -> usize {
    with(|frame| {
        let chain = iter::successors(frame.and_then(|frame| frame.limited), |link| link.outer);
        chain.filter(|link| link.key == (scheduler, queue)).count()
    })
}

/// What a thread was doing at some moment: its frame, and the sections that it had entered. An
/// offer records this, so that a thief can run the work as a part of the same job.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Activity {
    frame: *const (),
    sections: Sections,
}

impl Activity {
    pub(crate) const NOBODY: Self = Self {
        frame: ptr::null(),
        sections: Sections::NONE,
    };

    #[inline]
    pub(crate) fn current() -> Self {
        Self {
            frame: CURRENT.with(Cell::get),
            sections: Sections::current(),
        }
    }

    /// # Safety
    ///
    /// The thread that this was taken from stays inside that frame and those sections for `'a`, and
    /// entered them before this call.
    unsafe fn frame<'a>(self) -> Option<&'a Frame<'a>> {
        // SAFETY: the caller's promise. Frames never change, and a thief does not use their `Identity`.
        unsafe { self.frame.cast::<Frame<'a>>().as_ref() }
    }

    /// # Safety
    ///
    /// As for [`frame`](Self::frame).
    pub(crate) unsafe fn is_worker_of(self, pool: &Ledger) -> bool {
        // SAFETY: the caller's promise.
        let home = unsafe { self.frame() }.and_then(|frame| frame.home);
        home.is_some_and(|(home, _)| ptr::eq(home, pool))
    }

    /// Calls `f`, which does not unwind, as a part of the job that this activity belongs to, or
    /// else as work for `pool`. So `f` is cancelled with that job, and may wait for just what that
    /// job may.
    ///
    /// # Safety
    ///
    /// As for [`frame`](Self::frame).
    pub(crate) unsafe fn act_for<R>(self, pool: &Ledger, f: impl FnOnce() -> R) -> R {
        // SAFETY: the caller's promise.
        let theirs = unsafe { self.frame() };
        let in_frame = || {
            with(|own| {
                let mut frame = theirs.copied().unwrap_or(Frame::EMPTY);
                frame.pool.get_or_insert(pool);
                frame.home = own.and_then(|own| own.home);
                enter(frame, f)
            })
        };
        let in_task = || match theirs.and_then(|theirs| theirs.home) {
            // The work comes from a worker of `home`, which will wait for this thread. So this
            // thread must not wait for that pool to be idle, or for room in it.
            Some((home, _)) if !home.is_worker() => home.on_caller.enter(in_frame),
            _ => in_frame(),
        };
        // SAFETY: the caller's promise.
        unsafe { self.sections.adopt(in_task) }
    }
}

/// How many calls of [`as_caller`] this thread is inside.
pub(crate) fn caller_depth() -> usize {
    with(|frame| frame.map_or(0, |frame| frame.caller_depth))
}

/// The phase of the pool whose job is running.
pub(crate) fn phase() -> Option<Phase> {
    with(|frame| Some(frame?.pool?.phase()))
}

impl Ledger {
    /// Whether this thread is one of the pool's workers.
    #[inline]
    pub(crate) fn is_worker(&self) -> bool {
        with(|frame| frame?.home.map(|(home, _)| ptr::eq(home, self))) == Some(true)
    }

    /// Whether this thread is one of the pool's workers, or runs one of its tasks.
    pub(crate) fn is_in_task(&self) -> bool {
        self.is_worker() || self.on_caller.is_entered()
    }

    /// Whether the pool started this thread. That stays so after the worker has left, while its
    /// thread-locals are dropped: one of them may own the pool, which is yet to join the thread.
    pub(crate) fn started_this_thread(&self) -> bool {
        STARTED_BY.with(Cell::get) == Some(self.id)
    }
}

/// Whether the calling task has been asked to stop: by its handle, its token, its group, or an
/// immediate shutdown. In a stream's closure it is also true once the stream has no use for the
/// result. Anywhere else it is false.
///
/// Nothing interrupts a running task. One that may take long should ask now and then.
pub fn is_cancelled() -> bool {
    with(|frame| {
        frame.is_some_and(|frame| {
            let mut stages = iter::successors(frame.stage, |stage| stage.outer);
            let is_job_cancelled = || {
                frame.pool.map(Ledger::phase) == Some(Phase::Stopping)
                    || frame.signal.is_some_and(Signal::is_cancelled)
            };
            stages.any(|stage| (stage.is_cancelled)())
                || (frame.stage.is_none_or(|stage| !stage.is_apart) && is_job_cancelled())
        })
    })
}

/// The calling worker's index, or `None` on another thread.
///
/// It is below the pool's size, or the size before the pool last shrank. No two workers of a pool
/// have the same index at once, from the start hook to the stop hook.
pub fn worker_index() -> Option<usize> {
    with(|frame| Some(frame?.worker()?.index))
}

/// Calls `f` with the calling worker's [context](crate::Builder::context). Returns `None` if this is
/// not a worker, or its context is not a `C`.
///
/// The reference is shared because a task that waits for another may run it meanwhile. As in a
/// thread-local, put what must change in a `RefCell`.
pub fn with_context<C: Any, R>(f: impl FnOnce(&C) -> R) -> Option<R> {
    with(|frame| frame?.worker()?.context.get()?.downcast_ref().map(f))
}
