//! A C task as the pool carries it, and the hand-overs between a pool and its users.

use std::ffi::c_void;

use weir_pool::raw::{Dropped, Work};

use crate::callback::{self, UserPtr};
use crate::tsan::{self, Mark};

/// A `pool_task_fn` that is not NULL.
pub(super) type Function = unsafe extern "C-unwind" fn(*mut c_void);

/// The hand-overs that belong to a pool as a whole.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Marks {
    /// From tasks, drop handlers and stop hooks to whoever waits for the pool.
    pub(super) finished: Mark,
    /// From start hooks to the init or resize that waited for them.
    pub(super) started: Mark,
}

impl Marks {
    pub(super) fn new() -> Self {
        Self {
            finished: Mark::new(),
            started: Mark::new(),
        }
    }

    /// From the end of a pause to the tasks.
    pub(super) fn resumed(self) -> Mark {
        self.finished.twin()
    }

    /// From a shutdown to the stop hooks.
    pub(super) fn stopping(self) -> Mark {
        self.started.twin()
    }
}

#[derive(Debug)]
pub(super) struct Task {
    function: Function,
    arg: UserPtr,
    submitted: Mark,
    finished: Mark,
}

// The pool stores a task of up to three 64-bit words without allocating.
const _: () = assert!(size_of::<Task>() <= 3 * size_of::<u64>());

impl Task {
    #[inline(always)]
    pub(super) fn new(function: Function, arg: *mut c_void, marks: Marks) -> Self {
        Self {
            function,
            arg: UserPtr::new(arg),
            submitted: Mark::released(),
            finished: marks.finished,
        }
    }

    /// What `new` makes when there is no sanitizer.
    #[inline(always)]
    pub(super) fn unmarked(function: Function, arg: *mut c_void) -> Self {
        Self {
            function,
            arg: UserPtr::new(arg),
            submitted: Mark::default(),
            finished: Mark::default(),
        }
    }

    /// Ends the task with a call to the user: to the task itself, or to the drop handler.
    #[inline(never)]
    pub(super) fn end(self, call: impl FnOnce(Function, *mut c_void)) {
        self.submitted.acquire();
        self.finished.twin().acquire();
        callback::call(|| call(self.function, self.arg.get()));
        self.finished.release();
    }
}

impl Work for Task {
    type Output = ();

    #[inline(always)]
    fn call(self) {
        // SAFETY: the user submitted this function with this argument.
        let run = |function: Function, arg| unsafe { function(arg) };
        if tsan::present() {
            self.end(run);
        } else {
            callback::call_unwatched(|| run(self.function, self.arg.get()));
        }
    }

    fn give_up(self, dropped: Dropped<'_>) {
        dropped.hand_over(self);
    }
}
