//! What a thread has learnt from its last waits, by which it decides whether to spin or to yield.

use std::cell::Cell;
use std::time::Duration;

/// A sleep shorter than this cost more than it saved.
const WASTED_SLEEP: Duration = Duration::from_micros(10);
/// A sleep longer than this would not have been saved by any spin. After a few in a row a thread
/// sleeps without spinning, until a sleep is shorter.
const LONG_SLEEP: Duration = Duration::from_micros(60);
const LONG_SLEEPS_TO_STOP_SPINNING: u8 = 3;
/// After yielding in vain a thread skips its next occasions to yield, twice as many each time up to
/// this, so that it wastes under a microsecond per wait.
const MOST_SKIPS: u8 = 64;

/// What a thread knows about its peer.
#[derive(Clone, Copy, PartialEq)]
enum Peer {
    Unknown,
    /// It is likely to act soon.
    Expected,
    /// It last acted while this thread yielded, so they share a core.
    OnThisCore,
}

/// This has no destructor, so nothing is left on a C program's threads.
struct History {
    peer: Cell<Peer>,
    /// How many more occasions to yield this thread will skip.
    skips_left: Cell<u8>,
    /// How many it will skip after it next yields in vain.
    next_skips: Cell<u8>,
    /// How many of its last sleeps in a row were long.
    long_sleeps: Cell<u8>,
}

thread_local! {
    static HISTORY: History = const {
        History {
            peer: Cell::new(Peer::Unknown),
            skips_left: Cell::new(0),
            next_skips: Cell::new(0),
            long_sleeps: Cell::new(0),
        }
    };
}

/// Whether this thread's peer seems to run on the same core, where spinning would keep it out.
#[inline]
pub(super) fn peer_shares_core() -> bool {
    HISTORY.with(|history| history.peer.get()) == Peer::OnThisCore
}

/// Whether this thread's waits have been so long of late that it should go straight to sleep.
#[inline]
pub(crate) fn should_sleep_at_once() -> bool {
    !cfg!(loom)
        && HISTORY.with(|history| {
            history.long_sleeps.get() >= LONG_SLEEPS_TO_STOP_SPINNING
                && history.peer.get() == Peer::Unknown
        })
}

/// Whether this thread should yield now. Asking uses up its expectation of a peer, and one skip.
#[inline]
pub(super) fn decide_to_yield() -> bool {
    HISTORY.with(|history| {
        let skips = &history.skips_left;
        history.peer.replace(Peer::Unknown) != Peer::Unknown
            && skips.replace(skips.get().saturating_sub(1)) == 0
    })
}

/// Notes that the peer acted while this thread yielded. If the thread was `switched` out for that,
/// the two share a core.
pub(super) fn yielded_with_success(switched: bool) {
    HISTORY.with(|history| {
        history.next_skips.set(0);
        if switched {
            history.peer.set(Peer::OnThisCore);
        }
    });
}

/// Notes that the peer did not act while this thread yielded.
pub(super) fn yielded_in_vain() {
    HISTORY.with(|history| {
        let skips = history.next_skips.get();
        history.skips_left.set(skips);
        history.next_skips.set((skips * 2).clamp(1, MOST_SKIPS));
    });
}

/// Notes that a peer is about to act, as when this thread has just woken it.
pub(crate) fn expect_peer() {
    HISTORY.with(|history| {
        if history.peer.get() == Peer::Unknown {
            history.peer.set(Peer::Expected);
        }
    });
}

/// Notes that this thread was woken after sleeping for `duration`.
pub(crate) fn was_woken_after(duration: Duration) {
    HISTORY.with(|history| {
        let run = history.long_sleeps.get().saturating_add(1);
        history
            .long_sleeps
            .set(if duration > LONG_SLEEP { run } else { 0 });
    });
    if duration < WASTED_SLEEP {
        expect_peer();
    }
}
