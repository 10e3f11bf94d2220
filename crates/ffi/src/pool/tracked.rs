//! A C task that needs more than a plain one has room for: a handle, a release callback or a key's mark.

use std::ffi::c_void;

use weir_pool::raw::{Dropped, Work};

use super::cancel::cancellation;
use super::task::{Function, Marks, Task};
use crate::callback::{self, UserPtr};
use crate::tsan::Mark;

/// A task with hand-overs of its own, and perhaps a release callback.
#[derive(Debug)]
pub(super) struct Tracked {
    function: Function,
    arg: UserPtr,
    release: Option<Function>,
    /// From the submit to the first call, from each call to the next, and from the last to a wait.
    pub(super) mark: Mark,
    /// From each task of a key to the next, under a `key_limit` of 1.
    key: Mark,
    pool: Marks,
}

impl Tracked {
    pub(super) fn new(
        function: Function,
        arg: *mut c_void,
        release: Option<Function>,
        key: Option<Mark>,
        pool: Marks,
    ) -> Self {
        Self {
            function,
            arg: UserPtr::new(arg),
            release,
            mark: Mark::released(),
            key: key.unwrap_or_default(),
            pool,
        }
    }

    pub(super) fn run(&self) {
        self.key.acquire();
        self.call_user(self.function);
        self.key.release();
    }

    /// The last call.
    pub(super) fn release(&self) {
        if let Some(release) = self.release {
            cancellation().acquire();
            self.call_user(release);
        }
    }

    fn call_user(&self, function: Function) {
        self.mark.acquire();
        self.pool.resumed().acquire();
        // SAFETY: the user gave this function for this argument.
        callback::call(|| unsafe { function(self.arg.get()) });
        self.mark.release();
        self.pool.finished.release();
    }
}

impl Work for Tracked {
    type Output = ();

    fn call(self) {
        self.run();
        self.release();
        // The key's next task also follows the release callback.
        self.key.release();
    }

    fn give_up(self, dropped: Dropped<'_>) {
        self.mark.acquire();
        dropped.hand_over(Task::new(self.function, self.arg.get(), self.pool));
        self.mark.release();
        self.release();
    }
}
