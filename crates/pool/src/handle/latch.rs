//! Where a task's outcome waits for its handle.
//!
//! The pool counts the task under the lock that publishes the outcome, and every reader takes that
//! lock. Whoever has seen either of the two therefore finds the other.

use std::task::Waker;

use weir_queue::DropReason;
use weir_queue::raw::sync::{Mutex, lock};
use weir_queue::raw::{Place, contain, wake};

use super::TaskError;
use crate::registry::Registry;

pub(crate) struct Latch<T> {
    state: Mutex<State<T>>,
    /// Entered around the users' code that has to return before the latch can open.
    pub(crate) place: Place,
}

enum State<T> {
    /// With those who wait. Only C can have several.
    Shut(Vec<Waker>),
    /// Shut, and there is no handle.
    Detached,
    /// With the outcome, until it is taken.
    Open(Option<Result<T, TaskError>>),
}

impl<T> State<T> {
    fn take(&mut self) -> Option<Result<T, TaskError>> {
        match self {
            Self::Open(outcome) => outcome.take().or(Some(Err(TaskError::Taken))),
            _ => None,
        }
    }
}

impl<T> Latch<T> {
    pub(crate) fn new() -> Self {
        Self {
            state: Mutex::new(State::Shut(Vec::new())),
            place: Place::default(),
        }
    }

    /// Publishes the outcome, and has `count` count it. Called once. `count` runs no user's code.
    pub(crate) fn open(
        &self,
        pool: &Registry,
        outcome: Result<T, TaskError>,
        count: impl FnOnce(),
    ) {
        let mut state = lock(&self.state);
        let State::Shut(waiters) = &mut *state else {
            drop(state);
            dispose(pool, outcome);
            return count();
        };
        let waiters = std::mem::take(waiters);
        *state = State::Open(Some(outcome));
        count();
        drop(state);
        waiters.into_iter().for_each(wake);
    }

    /// Opens the latch for an accepted task that was dropped, and counts that.
    pub(crate) fn open_dropped(&self, pool: &Registry, reason: DropReason) {
        let outcome = Err(TaskError::Dropped(reason));
        self.open(pool, outcome, || pool.drops.count(reason));
        pool.check_idle();
    }

    pub(super) fn is_open(&self) -> bool {
        matches!(*lock(&self.state), State::Open(_))
    }

    /// Whether the latch cannot open until the caller has returned.
    pub(super) fn is_awaiting_caller(&self) -> bool {
        self.place.is_entered()
    }

    pub(super) fn take(&self) -> Option<Result<T, TaskError>> {
        lock(&self.state).take()
    }

    /// Like [`take`](Self::take), or else makes `waker` the only waiter.
    pub(super) fn take_or_listen(&self, waker: &Waker) -> Option<Result<T, TaskError>> {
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
    pub(super) fn detach(&self, pool: &Registry) {
        let before = std::mem::replace(&mut *lock(&self.state), State::Detached);
        if let State::Open(Some(outcome)) = before {
            dispose(pool, outcome);
        }
    }
}

impl Latch<()> {
    /// Like [`take`](Self::take), but leaves the outcome. A task that panicked has run.
    pub(super) fn peek(&self) -> Option<Result<(), TaskError>> {
        match *lock(&self.state) {
            State::Open(Some(Err(TaskError::Dropped(reason)))) => {
                Some(Err(TaskError::Dropped(reason)))
            }
            State::Open(_) => Some(Ok(())),
            _ => None,
        }
    }
}

/// `will_wake` also compares tables, of which one type can have several.
fn is_same(waker: &Waker, parker: &Waker) -> bool {
    waker.data() == parker.data()
}

/// Gets rid of an outcome that no handle will see.
fn dispose<T>(pool: &Registry, outcome: Result<T, TaskError>) {
    match outcome {
        Err(TaskError::Panicked(panic)) => pool.report_panic(panic.into_payload()),
        other => drop(contain(|| drop(other))),
    }
}
