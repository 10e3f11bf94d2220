//! A word that one thread can sleep on, where there is no futex: on other systems, and in models.

#[cfg(loom)]
use loom::sync::Condvar;
#[cfg(not(loom))]
use std::sync::Condvar;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use crate::sync::{AtomicU32, Mutex, lock};

#[derive(Debug, Default)]
pub(crate) struct Futex {
    pub(crate) word: AtomicU32,
    mutex: Mutex<()>,
    changed: Condvar,
}

impl Futex {
    /// Sleeps if the word holds `expected`. May return early.
    pub(crate) fn wait(&self, expected: u32, timeout: Option<Duration>) {
        let guard = lock(&self.mutex);
        // Relaxed: `wake` takes the mutex after the word has changed.
        if self.word.load(Relaxed) == expected {
            match timeout {
                Some(timeout) => drop(self.changed.wait_timeout(guard, timeout)),
                None => drop(self.changed.wait(guard)),
            }
        }
    }

    /// Wakes the sleeper. The caller has changed the word.
    pub(crate) fn wake(&self) {
        drop(lock(&self.mutex));
        self.changed.notify_one();
    }
}
