//! Puts a thread to sleep until its `Waker` is called.
//!
//! `std::thread::park` would do, but on a C caller's thread it leaves a block that valgrind
//! reports and a destructor that runs at thread exit.

use std::future::Future;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Instant;

use crate::backoff;
use crate::sys::Futex;

const AWAKE: u32 = 0;
const ASLEEP: u32 = 1;
const WOKEN: u32 = 2;

#[derive(Debug, Default)]
struct Signal(Futex);

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        // Release pairs with the Acquire swaps of the parker.
        if self.0.word.swap(WOKEN, Release) == ASLEEP {
            self.0.wake();
            backoff::expect_peer();
        }
    }
}

/// A thread's means of sleeping. A wake-up that comes early ends the next sleep at once.
#[derive(Debug)]
pub struct Parker {
    signal: Arc<Signal>,
    waker: Waker,
}

impl Default for Parker {
    fn default() -> Self {
        let signal = Arc::<Signal>::default();
        Self {
            waker: Waker::from(Arc::clone(&signal)),
            signal,
        }
    }
}

impl Parker {
    /// The waker that ends this parker's sleep.
    pub fn waker(&self) -> &Waker {
        &self.waker
    }

    /// Sleeps until woken (true) or until `deadline` (false). Signals do not end the sleep.
    pub fn park(&mut self, deadline: Option<Instant>) -> bool {
        let futex = &self.signal.0;
        // Relaxed: the swap below does the acquiring.
        if futex
            .word
            .compare_exchange(AWAKE, ASLEEP, Relaxed, Relaxed)
            .is_ok()
        {
            let start = Instant::now();
            let mut now = start;
            while futex.word.load(Relaxed) == ASLEEP && deadline.is_none_or(|end| now < end) {
                futex.wait(ASLEEP, deadline.map(|end| end - now));
                now = Instant::now();
            }
            backoff::was_woken_after(now - start);
        }
        // Acquire pairs with the Release in `wake_by_ref`.
        futex.word.swap(AWAKE, Acquire) == WOKEN
    }

    /// Like [`park`](Self::park), after a short spin in which waking costs no system call.
    pub fn spin_then_park(&mut self, deadline: Option<Instant>) -> bool {
        let word = &self.signal.0.word;
        if !cfg!(loom) {
            // Relaxed: a hint; `park` decides.
            backoff::spin_then_yield(|| (word.load(Relaxed) == WOKEN).then_some(()));
        }
        self.park(deadline)
    }
}

/// Parkers kept for reuse, so that the threads of a busy queue sleep without allocating. A late wake-up
/// may still reach one, so every sleeper checks why it woke.
#[derive(Debug, Default)]
pub(crate) struct Parkers(Vec<Parker>);

impl Parkers {
    const KEPT: usize = 16;

    #[inline]
    pub(crate) fn lend(&mut self) -> Parker {
        self.0.pop().unwrap_or_default()
    }

    #[inline]
    pub(crate) fn keep(&mut self, parker: Parker) {
        if self.0.len() < Self::KEPT {
            self.0.push(parker);
        }
    }
}

/// Runs a future on the calling thread.
pub fn block_on<F: Future>(future: F) -> F::Output {
    let mut future = pin!(future);
    let mut parker = Parker::default();
    loop {
        if let Poll::Ready(output) = future
            .as_mut()
            .poll(&mut Context::from_waker(parker.waker()))
        {
            return output;
        }
        parker.spin_then_park(None);
    }
}
