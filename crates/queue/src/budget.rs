//! tokio's cooperative budget, with the `tokio` feature. Without it these calls do nothing.
//!
//! Only the future or stream that a user polls spends from the budget. The pollers under it do not,
//! so one item costs one unit, and a blocking call that is built on them costs none.

use std::task::{Context, Poll};

/// Polls, unless the task has used up its budget and must first let its neighbours run. A poll that
/// is ready costs one unit.
#[inline(always)]
pub fn cooperate<R>(
    cx: &mut Context<'_>,
    poll: impl FnOnce(&mut Context<'_>) -> Poll<R>,
) -> Poll<R> {
    #[cfg(feature = "tokio")]
    {
        let unit = std::task::ready!(tokio::task::coop::poll_proceed(cx));
        let outcome = poll(cx);
        if outcome.is_ready() {
            unit.made_progress();
        }
        outcome
    }
    #[cfg(not(feature = "tokio"))]
    poll(cx)
}

/// Polls with no budget, for a caller that blocks its thread. tokio renews a budget only when the
/// task returns to it, so such a caller would wait for ever once that was used up.
#[inline]
pub fn unconstrained<R>(
    cx: &mut Context<'_>,
    mut poll: impl FnMut(&mut Context<'_>) -> Poll<R>,
) -> Poll<R> {
    #[cfg(feature = "tokio")]
    {
        let future = tokio::task::coop::unconstrained(std::future::poll_fn(&mut poll));
        std::pin::pin!(future).poll(cx)
    }
    #[cfg(not(feature = "tokio"))]
    poll(cx)
}
