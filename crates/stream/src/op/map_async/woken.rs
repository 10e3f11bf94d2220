//! Gives each slot of `map_async` a waker of its own, so that a pull polls only the calls that were woken.

use std::sync::Arc;
use std::task::{Wake, Waker};

use parking_lot::Mutex;

#[derive(Default)]
pub(super) struct Woken(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    /// The slots that were woken, each once.
    slots: Vec<usize>,
    /// By slot, whether it is among those.
    is_listed: Vec<bool>,
    /// The consumer's, until the first wake-up after its last pull.
    consumer: Option<Waker>,
}

struct SlotWaker {
    state: Arc<Mutex<State>>,
    slot: usize,
}

impl Wake for SlotWaker {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        let mut state = self.state.lock();
        if !std::mem::replace(&mut state.is_listed[self.slot], true) {
            state.slots.push(self.slot);
        }
        let consumer = state.consumer.take();
        drop(state);
        consumer.into_iter().for_each(Waker::wake);
    }
}

impl Woken {
    /// The waker for one more slot. They are numbered from 0.
    pub(super) fn add_slot(&self) -> Waker {
        let mut state = self.0.lock();
        state.is_listed.push(false);
        Waker::from(Arc::new(SlotWaker {
            state: Arc::clone(&self.0),
            slot: state.is_listed.len() - 1,
        }))
    }

    /// Moves the slots that were woken to `into`, which is empty.
    pub(super) fn take(&self, into: &mut Vec<usize>) {
        let state = &mut *self.0.lock();
        std::mem::swap(&mut state.slots, into);
        into.iter().for_each(|&slot| state.is_listed[slot] = false);
    }

    /// Has `consumer` woken as soon as any slot has been.
    pub(super) fn listen(&self, consumer: &Waker) {
        let consumer = consumer.clone();
        let mut state = self.0.lock();
        if state.slots.is_empty() {
            let stale = state.consumer.replace(consumer);
            drop(state);
            drop(stale);
        } else {
            drop(state);
            consumer.wake();
        }
    }
}

/// A call's waker may outlive the stage, and must not keep the consumer's task alive.
impl Drop for Woken {
    fn drop(&mut self) {
        let consumer = self.0.lock().consumer.take();
        drop(consumer);
    }
}
