//! What the test programs share. Every wait in here fails rather than hangs.
#![allow(dead_code, reason = "each test uses only a part")]

#[cfg(target_os = "linux")]
pub mod process;

use std::io::{self, Write};
use std::panic::resume_unwind;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use weir_pool::Overflow;

/// Longer than anything takes that is going to happen, even on a loaded machine.
pub const LONG: Duration = Duration::from_secs(60);
/// A time that is meant to pass.
pub const BRIEFLY: Duration = Duration::from_millis(2);

pub const POLICIES: [Overflow; 5] = [
    Overflow::Block,
    Overflow::DropNewest,
    Overflow::DropOldest,
    Overflow::Fail,
    Overflow::CallerRuns,
];

/// Waits for something that has no event to wait on.
#[track_caller]
pub fn eventually(mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < LONG, "it never happened");
        thread::sleep(Duration::from_micros(200));
    }
}

/// Runs a test on a thread of its own, and fails it if that takes longer than `limit`.
pub fn watched_for(limit: Duration, test: impl FnOnce() + Send + 'static) {
    let (alive, ended) = mpsc::channel::<()>();
    let thread = thread::spawn(move || {
        let _alive = alive;
        test();
    });
    let outcome = ended.recv_timeout(limit);
    assert_eq!(outcome, Err(RecvTimeoutError::Disconnected), "it hangs");
    thread.join().unwrap_or_else(|panic| resume_unwind(panic));
}

/// Ends the process, naming the test, unless it is dropped in time. It is for a test that stays on
/// the harness's thread, which no other thread can fail.
pub struct Watchdog(Option<(mpsc::Sender<()>, JoinHandle<()>)>);

impl Watchdog {
    pub fn new() -> Self {
        let test = thread::current();
        let (leash, released) = mpsc::channel();
        let thread = thread::spawn(move || {
            if released.recv_timeout(LONG * 2) == Err(RecvTimeoutError::Timeout) {
                // Not `eprintln`, whose output the harness would keep to itself.
                let _ = writeln!(io::stderr(), "{:?} hangs", test.name());
                std::process::abort();
            }
        });
        Self(Some((leash, thread)))
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        let (leash, thread) = self.0.take().unwrap();
        drop(leash);
        thread.join().unwrap();
    }
}

/// Panics without the hook, which would fill the output.
pub fn quiet_panic(payload: impl Send + 'static) -> ! {
    resume_unwind(Box::new(payload))
}
