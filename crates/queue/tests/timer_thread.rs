//! The life of the timer thread. It looks at all the process's threads, so it is a program of its own.
#![cfg(all(target_os = "linux", not(loom)))]

use std::collections::BTreeSet;
use std::future::poll_fn;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use futures::FutureExt;
use futures::executor::block_on;
use weir_queue::{Builder, after};

fn timer_threads() -> impl Iterator<Item = PathBuf> {
    let threads = std::fs::read_dir("/proc/self/task").unwrap();
    let is_timer = |thread: &PathBuf| {
        std::fs::read_to_string(thread.join("comm")).is_ok_and(|name| name == "weir-timer\n")
    };
    threads
        .map(|thread| thread.unwrap().path())
        .filter(is_timer)
}

/// Awaits `future`, and notes the timer threads that there are at each poll.
fn watch<F: Future + Unpin>(mut future: F, seen: &mut BTreeSet<PathBuf>) -> F::Output {
    block_on(poll_fn(|cx| {
        seen.extend(timer_threads());
        future.poll_unpin(cx)
    }))
}

#[test]
fn one_thread_serves_a_run_of_futures_and_then_ends() {
    const ROUNDS: usize = 100;
    let (brief, mut seen) = (Duration::from_millis(2), BTreeSet::new());
    for _ in 0..ROUNDS {
        watch(after(brief).recv_async(), &mut seen).unwrap();
    }
    let (tx, _rx) = Builder::new().capacity(1).max_wait(brief).build().unwrap();
    for item in 0..ROUNDS {
        watch(tx.send_async(item), &mut seen).unwrap();
    }
    // It starts again only if this thread is kept off the CPU for all the time that it lingers.
    assert!((1..ROUNDS / 10).contains(&seen.len()), "{seen:?}");
    let start = Instant::now();
    while timer_threads().next().is_some() {
        assert!(start.elapsed() < Duration::from_secs(30), "it never ended");
        std::thread::sleep(brief);
    }
}
