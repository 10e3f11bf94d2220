//! `after`, `at` and `tick`.

use std::time::{Duration, Instant};

use weir_queue::{BuildError, RecvTimeoutError, TryRecvError, after, at, select, tick};

use crate::support::{LONG, SHORT, Task, spawn, until};

const HOUR: Duration = Duration::from_secs(3600);

#[test]
fn a_timer_has_statistics() {
    let timer = at(Instant::now());
    let counts = spawn(move || {
        let before = timer.stats();
        timer.recv().unwrap();
        (before.queued, timer.stats().delivered, timer.stats().queued)
    });
    assert_eq!(counts.join(), (1, 1, 0));
}

#[test]
fn a_timer_fires_once_and_not_early() {
    let due = Instant::now() + SHORT;
    let timer = at(due);
    assert_eq!(timer.recv_timeout(LONG), Ok(due));
    assert!(Instant::now() >= due);
    assert_eq!(timer.recv_timeout(SHORT), Err(RecvTimeoutError::Timeout));
}

#[test]
fn a_slow_consumer_stays_on_the_grid_and_skips() {
    let ticker = tick(SHORT).unwrap();
    let first = ticker.recv_timeout(LONG).unwrap();
    let skipped = ticker.skipped();
    until(|| first.elapsed() > SHORT * 5);
    let gap = (ticker.try_recv().unwrap() - first).as_nanos();
    assert_eq!(gap % SHORT.as_nanos(), 0);
    let periods = (gap / SHORT.as_nanos()) as u64;
    assert!(periods >= 5);
    assert_eq!(ticker.skipped() - skipped, periods - 1);
}

#[test]
fn no_stale_tick_follows_a_stop_or_a_reset() {
    for timer in [after(SHORT), tick(SHORT).unwrap()] {
        until(|| timer.len() == 1);
        assert_eq!(timer.reset(HOUR), Ok(true));
        assert_eq!(timer.try_recv(), Err(TryRecvError::Empty));
        timer.reset(SHORT).unwrap();
        until(|| timer.len() == 1);
        assert_eq!((timer.stop(), timer.stop()), (true, false));
        let waited = timer.recv_timeout(SHORT * 2);
        assert_eq!(waited, Err(RecvTimeoutError::Timeout));
    }
}

#[test]
fn a_reset_reaches_threads_selects_and_futures() {
    let timer = tick(HOUR).unwrap();
    let (one, two) = (timer.clone(), timer.clone());
    let thread = spawn(move || one.recv());
    let select = spawn(move || select! { recv(two) -> fired => fired });
    let (task, mut future) = (Task::new(), timer.recv_async());
    assert!(task.poll(&mut future).is_pending());
    timer.reset(SHORT).unwrap();
    // The select may be the one that passes the wake-up on.
    until(|| task.wakes() > 0);
    assert_eq!(task.wakes(), 1);
    assert_ne!(thread.join().unwrap(), select.join().unwrap());
}

#[test]
fn a_future_is_woken_at_the_firing() {
    let due = Instant::now() + SHORT * 5;
    let fired = spawn(move || futures::executor::block_on(at(due).recv_async()));
    assert_eq!(fired.join(), Ok(due));
}

#[test]
fn a_zero_period_is_refused_and_a_huge_one_never_comes() {
    assert!(matches!(tick(Duration::ZERO), Err(BuildError::Invalid(_))));
    let ticker = tick(SHORT).unwrap();
    assert!(ticker.reset(Duration::ZERO).is_err());
    assert!(ticker.recv_timeout(LONG).is_ok());
    for timer in [after(Duration::MAX), tick(Duration::MAX).unwrap()] {
        assert_eq!(timer.recv_timeout(SHORT), Err(RecvTimeoutError::Timeout));
    }
}
