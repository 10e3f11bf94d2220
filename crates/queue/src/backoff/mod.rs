//! What a thread does instead of sleeping on a wait list: all spinning, yielding and backing off.
//!
//! | File | When |
//! |---|---|
//! | `spin` | Before a sleep, for about as long as a wake-up would cost, or as the user asks |
//! | `yielding` | After spinning in vain, if a peer is expected soon |
//! | `history` | Always: what a thread has learnt from its last waits, which steers those two |
//! | `contention` | Another thread is using the same position, slot or lock |
//! | `recheck` | A consumer that has no thread to park has just emptied a busy queue |
//!
//! A *peer* is the thread that the caller is waiting for, such as a sender for a receiver.

mod contention;
mod history;
mod recheck;
mod spin;
mod yielding;

pub use contention::{NAP, lock_politely, nap};
pub(crate) use contention::{await_peer, retry_soon, step_aside};
pub(crate) use history::{expect_peer, should_sleep_at_once, was_woken_after};
pub use recheck::Recheck;
pub use spin::{LongSpin, spin_for, spin_until};
pub(crate) use spin::{hold_off_if_active, spin_for_peer, spinning_helps};
pub(crate) use yielding::{spin_then_yield, yield_until};
