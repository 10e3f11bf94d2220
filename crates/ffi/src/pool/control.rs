//! Waiting for a pool, stopping it, resizing it and pausing it.

use std::ffi::c_int;
use std::sync::atomic::Ordering::Relaxed;

use weir_pool::{Error, Pool, raw};

use super::basic::pool_t;
use super::cancel::cancellation;
use super::gate::Shut;
use super::options::worker_count;
use super::{Running, Slot, with_pool};
use crate::error::{Errno, Result, guard};
use crate::time::Wait;

/// The result of a call that was allowed to wait this long.
fn waited(result: std::result::Result<(), Error>, wait: Wait) -> Result {
    result.map_err(|error| match Errno::from(error) {
        Errno::TIMEDOUT => wait.ran_out(),
        other => other,
    })
}

/// Call this before anything that lets a paused pool go on.
fn ending_pause(running: &Running) {
    // Relaxed: the flag only decides what the sanitizer is told.
    if running.paused.swap(false, Relaxed) {
        running.marks.resumed().release();
    }
}

/// Waits until no task is queued or running.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pool_wait(pool: *mut pool_t, timeout_ns: i64) -> c_int {
    let wait = Wait::from_ns(timeout_ns);
    // SAFETY: the header's rules.
    guard(|| unsafe {
        with_pool(pool, |running| {
            let pool = &running.pool;
            waited(
                wait.limit()
                    .map_or_else(|| pool.wait(), |t| pool.wait_timeout(t)),
                wait,
            )?;
            running.marks.finished.acquire();
            Ok(())
        })
    })
}

/// pool_shutdown with a timeout. If that runs out the pool goes on stopping, and you must call
/// one of the shutdowns again before you let go of the pool_t.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pool_shutdown_timeout(pool: *mut pool_t, timeout_ns: i64) -> c_int {
    let wait = Wait::from_ns(timeout_ns);
    let stop = |pool: &Pool| {
        wait.limit()
            .map_or_else(|| pool.shutdown(), |t| pool.shutdown_timeout(t))
    };
    // SAFETY: the header's rules.
    guard(|| shut_down(unsafe { Slot::of(pool) }?, wait, stop))
}

/// Like pool_shutdown_timeout, but drops the queued tasks as WEIR_CANCELLED and refuses tasks' own
/// submissions too. It still waits for the tasks that are running.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pool_shutdown_now(pool: *mut pool_t, timeout_ns: i64) -> c_int {
    let wait = Wait::from_ns(timeout_ns);
    let stop = |pool: &Pool| {
        cancellation().release();
        wait.limit()
            .map_or_else(|| pool.shutdown_now(), |t| pool.shutdown_now_timeout(t))
    };
    // SAFETY: the header's rules.
    guard(|| shut_down(unsafe { Slot::of(pool) }?, wait, stop))
}

/// Lets go of the pool without waiting, and so works from the pool's own tasks and callbacks. The
/// workers run what was accepted and then end by themselves; keep the callbacks' contexts until then.
/// If an elastic pool has no worker and can start no thread, its tasks are dropped as WEIR_CANCELLED.
///
/// The pool_t counts as shut down at once: calls on it give EPIPE, even from those tasks, pool_stats
/// gives the counts of this moment, and you may free it as after pool_shutdown.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pool_detach(pool: *mut pool_t) -> c_int {
    let stop = |pool: &Pool| {
        raw::detach(pool);
        Ok(())
    };
    // SAFETY: the header's rules.
    guard(|| shut_down(unsafe { Slot::of(pool) }?, Wait::No, stop))
}

/// The gate stays open until the workers are joined, since their tasks still submit through it.
fn shut_down(
    slot: &Slot,
    wait: Wait,
    stop: impl FnOnce(&Pool) -> std::result::Result<(), Error>,
) -> Result {
    match slot.visit()? {
        Ok(running) => {
            ending_pause(&running);
            running.marks.stopping().release();
            waited(stop(&running.pool), wait)?;
            slot.record_final(running.pool.stats().into());
            running.close();
        }
        Err(Shut::Closed) => {}
        Err(Shut::NeverOpened) => return Ok(()),
    }
    slot.marks.finished.acquire();
    Ok(())
}

/// Sets a fixed number of workers, counted as in pool_init. Tasks submitted after it returns obey
/// the new size. If a worker cannot be started it gives EAGAIN, or ECANCELED when its start hook
/// failed, and the pool works on at its old size.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pool_resize(pool: *mut pool_t, workers: c_int) -> c_int {
    // SAFETY: the header's rules.
    guard(|| unsafe {
        let workers = worker_count(workers, "workers")?;
        with_pool(pool, |running| {
            let result = running.pool.resize(workers);
            running.marks.started.acquire();
            Ok(result?)
        })
    })
}

/// Starts no more tasks until pool_resume or a shutdown. Running tasks finish, and submissions are
/// still accepted. Under WEIR_CALLER_RUNS a submit to a full pool still runs its task.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pool_pause(pool: *mut pool_t) -> c_int {
    // SAFETY: the header's rules.
    guard(|| unsafe {
        with_pool(pool, |running| {
            running.paused.store(true, Relaxed);
            Ok(running.pool.pause()?)
        })
    })
}

/// Undoes pool_pause, however many times that was called.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pool_resume(pool: *mut pool_t) -> c_int {
    // SAFETY: the header's rules.
    guard(|| unsafe {
        with_pool(pool, |running| {
            ending_pause(running);
            Ok(running.pool.resume()?)
        })
    })
}
