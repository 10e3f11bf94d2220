//! How new workers tell the thread that started them whether their start hooks succeeded.
//!
//! A queue would do, but each type of item adds a whole copy of the queue's code to a program.

use std::sync::Arc;

use weir_queue::raw::sync::{Mutex, lock};
use weir_queue::raw::{Order, WaitList};

use crate::error::Error;

/// The reports of one batch of workers.
pub(crate) struct Reports {
    state: Mutex<State>,
    arrivals: WaitList,
}

#[derive(Default)]
struct State {
    awaited: usize,
    /// All are kept, so that no user's error is dropped under the lock.
    errors: Vec<Error>,
}

impl Reports {
    pub(crate) fn new() -> Arc<Self> {
        Arc::new(Self {
            state: Mutex::default(),
            arrivals: WaitList::new(Order::Oldest),
        })
    }

    /// One more report to wait for.
    pub(crate) fn expect(self: &Arc<Self>) -> Report {
        lock(&self.state).awaited += 1;
        Report(Arc::clone(self))
    }

    /// Waits for every report, and returns the errors in the order that they came.
    pub(crate) fn wait(&self) -> Vec<Error> {
        self.arrivals
            .wait_until(None, || lock(&self.state).awaited == 0);
        std::mem::take(&mut lock(&self.state).errors)
    }
}

/// One worker's report. Dropping it says that nothing went wrong.
pub(crate) struct Report(Arc<Reports>);

impl Report {
    pub(crate) fn fail(self, error: Error) {
        lock(&self.0.state).errors.push(error);
    }
}

impl Drop for Report {
    fn drop(&mut self) {
        lock(&self.0.state).awaited -= 1;
        self.0.arrivals.notify_all();
    }
}
