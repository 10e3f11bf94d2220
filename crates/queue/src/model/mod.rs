//! Model checking with loom: the real code, under every schedule within a bound on preemptions.
//!
//! A lost wake-up shows as a deadlock. Closing a queue wakes everyone and would hide one, so each
//! model keeps both ends alive until its threads are joined.

mod cancel;
mod chain;
mod close;
mod rendezvous;
mod ring;
mod select;
mod wake;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Context, Wake, Waker};

use crate::store::{Store, Ticket};

/// Checks `model` with at most `preemptions`, unless `LOOM_MAX_PREEMPTIONS` says otherwise.
fn check(preemptions: usize, model: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound.get_or_insert(preemptions);
    builder.max_branches = 10_000;
    builder.check(model);
}

/// Runs `work` on a thread, with a clone of `end`.
fn on<E: Clone + 'static, R: 'static>(
    end: &E,
    work: impl FnOnce(&E) -> R + 'static,
) -> loom::thread::JoinHandle<R> {
    let end = end.clone();
    loom::thread::spawn(move || work(&end))
}

/// Polls a future once, for a task that will never run again.
fn poll_once<F: Future + Unpin>(future: &mut F) -> std::task::Poll<F::Output> {
    let mut cx = Context::from_waker(Waker::noop());
    std::pin::Pin::new(future).poll(&mut cx)
}

/// Gives the item back if the store took it. Odd items try the short path first.
fn push(store: &Store<u8>, item: u8) -> Option<u8> {
    let short = (item % 2 == 1).then(|| store.reserve(|_| true)).flatten();
    match short {
        Some(vacancy) => vacancy.fill(item),
        None => drop(
            store
                .push::<false>(1, |_| 1, |_| (item, Ticket::NONE))
                .ok()?,
        ),
    }
    Some(item)
}

/// Without retries loom may never run one side's call after the other's.
fn retry<R>(mut attempt: impl FnMut() -> Option<R>) -> R {
    loop {
        match attempt() {
            Some(done) => return done,
            None => loom::thread::yield_now(),
        }
    }
}

/// A waiter that only notes its wake-up. A third thread in its place would multiply the schedules,
/// since threads that nap take turns without using up preemptions.
#[derive(Default)]
struct Task(AtomicBool);

impl Wake for Task {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Relaxed);
    }
}

impl Task {
    fn waiting_for<F: Future + Unpin>(future: &mut F) -> Arc<Self> {
        let task = Arc::<Self>::default();
        let waker = Waker::from(Arc::clone(&task));
        let poll = std::pin::Pin::new(future).poll(&mut Context::from_waker(&waker));
        assert!(poll.is_pending() && !task.is_woken());
        task
    }

    fn is_woken(&self) -> bool {
        self.0.load(Relaxed)
    }
}
