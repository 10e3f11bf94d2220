//! What a task and its handle share: the means to cancel the task, and where its outcome waits.
//!
//! The task is counted under the lock that publishes the outcome, and every reader takes that lock.
//! Whoever has seen either of the two therefore finds the other.

use std::sync::{Arc, Weak};
use std::task::Waker;

use weir_queue::DropReason;
use weir_queue::raw::sync::{Mutex, lock};
use weir_queue::raw::{contain, wake};

use crate::TaskOptions;
use crate::job::{Ledger, Locator, Outcome, Owner, Receipt, Signal, TaskError};
use crate::workers::Core;

pub(crate) struct Latch<T> {
    state: Mutex<State<T>>,
    pub(crate) signal: Signal,
    pub(crate) locator: Locator,
}

enum State<T> {
    /// The task has not ended. This holds the wakers of those who wait, of which only a C handle
    /// can have several.
    Shut(Vec<Waker>),
    /// The handle has been dropped, so nobody will take the outcome.
    Detached,
    /// The task has ended. This holds its outcome until the handle takes it.
    Open(Option<Outcome<T>>),
}

impl<T> State<T> {
    fn take(&mut self) -> Option<Outcome<T>> {
        match self {
            Self::Open(outcome) => outcome.take().or(Some(Err(TaskError::Taken))),
            _ => None,
        }
    }
}

impl<T: Send + 'static> Latch<T> {
    /// For a task with the token and the deadline of `options`.
    #[inline]
    pub(crate) fn new(options: &TaskOptions<'_>) -> Arc<Self> {
        let with = |signal| Self {
            state: Mutex::new(State::Shut(Vec::new())),
            signal,
            locator: Locator::default(),
        };
        if options.token.is_none() && options.deadline.is_none() {
            return Arc::new(with(Signal::default()));
        }
        Arc::new_cyclic(|latch: &Weak<Self>| {
            let (latch, core) = (Weak::clone(latch), Arc::downgrade(options.core));
            let cancel = move || {
                // If either is gone, the task has ended.
                if let Some((latch, core)) = latch.upgrade().zip(core.upgrade()) {
                    latch.cancel(&core);
                }
            };
            with(Signal::new(options.token, options.deadline, cancel))
        })
    }
}

impl<T: Send + 'static> Owner<T> for Arc<Latch<T>> {
    fn signal(&self) -> Option<&Signal> {
        Some(&self.signal)
    }

    fn locator(&self) -> Option<&Locator> {
        Some(&self.locator)
    }

    /// Only the token and the deadline count here. If a cancel through the handle came after the
    /// task had left the scheduler, it has told its caller that the task has started, so the task
    /// must run.
    fn reason_to_drop(&self) -> Option<DropReason> {
        self.signal.broken_condition()
    }

    fn end(self, outcome: Outcome<T>, receipt: Receipt<'_>) {
        let mut state = lock(&self.state);
        let State::Shut(waiters) = &mut *state else {
            drop(state);
            dispose(receipt.ledger, outcome);
            return receipt.count();
        };
        let waiters = std::mem::take(waiters);
        *state = State::Open(Some(outcome));
        receipt.count();
        drop(state);
        waiters.into_iter().for_each(wake);
    }
}

impl<T> Latch<T> {
    /// Asks the task to stop. Drops it, and returns true, if it is still waiting.
    pub(crate) fn cancel(&self, core: &Core) -> bool {
        self.signal.raise();
        core.cancel(&self.locator)
    }

    pub(super) fn is_open(&self) -> bool {
        matches!(*lock(&self.state), State::Open(_))
    }

    pub(super) fn take(&self) -> Option<Outcome<T>> {
        lock(&self.state).take()
    }

    /// Like [`take`](Self::take), or else makes `waker` the only waiter.
    pub(super) fn take_or_listen(&self, waker: &Waker) -> Option<Outcome<T>> {
        self.take().or_else(|| {
            // Cloning and dropping a waker are users' code, so both happen outside the lock.
            let mut wakers = vec![waker.clone()];
            let mut state = lock(&self.state);
            if let State::Shut(waiters) = &mut *state {
                std::mem::swap(waiters, &mut wakers);
            }
            state.take()
        })
    }

    /// Adds a parker's waker to the waiters. Returns false if the latch is open.
    pub(super) fn listen(&self, waker: &Waker) -> bool {
        let State::Shut(waiters) = &mut *lock(&self.state) else {
            return false;
        };
        if !waiters.iter().any(|waiter| is_same(waiter, waker)) {
            waiters.push(waker.clone());
        }
        true
    }

    /// Undoes [`listen`](Self::listen).
    pub(super) fn forget(&self, waker: &Waker) {
        if let State::Shut(waiters) = &mut *lock(&self.state) {
            waiters.retain(|waiter| !is_same(waiter, waker));
        }
    }

    /// Gives up the outcome, now or when it comes.
    pub(super) fn detach(&self, ledger: &Ledger) {
        let before = std::mem::replace(&mut *lock(&self.state), State::Detached);
        if let State::Open(Some(outcome)) = before {
            dispose(ledger, outcome);
        }
    }
}

impl Latch<()> {
    /// Like [`take`](Self::take), but leaves the outcome. A task that panicked has run.
    pub(super) fn peek(&self) -> Option<Outcome<()>> {
        match *lock(&self.state) {
            State::Open(Some(Err(TaskError::Dropped(reason)))) => {
                Some(Err(TaskError::Dropped(reason)))
            }
            State::Open(_) => Some(Ok(())),
            _ => None,
        }
    }
}

/// Whether `waker` belongs to the same parker. `Waker::will_wake` could say no wrongly, since it
/// also compares vtables, and one type can have several copies of its vtable.
fn is_same(waker: &Waker, parker: &Waker) -> bool {
    waker.data() == parker.data()
}

/// Gets rid of an outcome that no handle will see.
fn dispose<T>(ledger: &Ledger, outcome: Outcome<T>) {
    match outcome {
        Err(TaskError::Panicked(panic)) => ledger.report_panic(panic.into_payload()),
        other => drop(contain(|| drop(other))),
    }
}
