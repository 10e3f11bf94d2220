//! How a flow's consumers treat tokio's cooperative budget. Without the `tokio` feature they ignore it.
//!
//! No stage spends from the budget, but a `Stream` given to `from_stream` may. So a consumer that
//! keeps its thread lifts the budget, and one that is polled pays one unit for an item, whatever
//! its sources have spent.

use std::task::{Context, Poll, Waker};

use weir_queue::raw::{cooperate, unconstrained};

/// Calls `pull` with no budget. tokio renews one only when the task returns to it, so a source that
/// had used it up would keep a blocking consumer waiting for ever.
#[inline]
pub(crate) fn without_budget<R>(pull: impl FnOnce() -> R) -> R {
    let mut pull = Some(pull);
    let call = |_: &mut Context<'_>| Poll::Ready(pull.take().map(|pull| pull()));
    match unconstrained(&mut Context::from_waker(Waker::noop()), call) {
        Poll::Ready(Some(outcome)) => outcome,
        _ => unreachable!("it is polled once, and is ready"),
    }
}

/// Polls for an item, which costs one unit in all. The budget stays in force meanwhile: it is all
/// that stops a source which loops over a busy channel and discards what it gets.
#[inline]
pub(crate) fn for_one_unit<R>(
    cx: &mut Context<'_>,
    poll: impl FnOnce(&mut Context<'_>) -> Poll<R>,
) -> Poll<R> {
    let mut outcome = Poll::Pending;
    // After `Pending` the budget is put back as it was, which refunds what the sources spent.
    let _ = cooperate(cx, |cx| {
        outcome = poll(cx);
        Poll::<()>::Pending
    });
    if outcome.is_ready() {
        // The unit that let the poll go ahead is there again, so this does not yield.
        let _ = cooperate(cx, |_| Poll::Ready(()));
    }
    outcome
}
