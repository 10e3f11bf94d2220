//! Retries, timeouts and items that still fail, on a pool and in async calls.

use std::error::Error as _;
use std::future::{pending, ready};
use std::io;
use std::time::{Duration, Instant};

use futures::{FutureExt, StreamExt};
use weir_pool::is_cancelled;
use weir_stream::{BoxFlow, BuildError, DropReason, Error, Flow, Retry, range};

use crate::support::*;

/// The same stage of both kinds: `$options` follow a step that is given as a plain function.
macro_rules! both {
    ($pool:expr, $source:expr, $step:expr, |$stage:ident| $options:expr) => {{
        let (on_pool, in_task) = ($step, $step);
        let $stage = $source.try_par_map($pool, 4, on_pool).unwrap();
        let on_pool: BoxFlow<u32, u32> = $options.boxed();
        let $stage = $source
            .try_map_async(4, move |n| ready(in_task(n)))
            .unwrap();
        [on_pool, $options.boxed()]
    }};
}

/// A step that fails `n` times for the item `n`, each time with the count so far.
fn flaky() -> impl Fn(u32) -> Result<u32, u32> + Send + Sync {
    let attempts = Log::new();
    move |n| {
        attempts.writer()(n);
        let count = attempts.entries().iter().filter(|&&item| item == n).count() as u32;
        if count > n { Ok(n) } else { Err(count) }
    }
}

#[test]
fn the_last_attempts_error_ends_the_stream() {
    let pool = pool(2);
    for flow in both!(&pool, range(0..9), flaky(), |stage| stage.retry(at_once(3))) {
        Probe::on(flow)
            .request(9)
            .expect(0..3)
            .expect_error(Error::Failed(3));
    }
}

#[test]
fn only_the_chosen_errors_are_retried() {
    let (pool, is_worth_it) = (pool(2), |error: &Error<u32>| *error == Error::Failed(1));
    for flow in both!(&pool, range(0..9), flaky(), |stage| stage
        .retry_if(at_once(9), is_worth_it))
    {
        Probe::on(flow)
            .request(9)
            .expect(0..2)
            .expect_error(Error::Failed(2));
    }
}

#[test]
fn an_item_that_still_fails_is_left_out_or_replaced() {
    let pool = pool(2);
    let handler = |n: u32, error| {
        assert_eq!(error, Error::Failed(2));
        (n % 2 == 0).then_some(100 + n)
    };
    for flow in both!(&pool, range(0..6), flaky(), |stage| stage
        .retry(at_once(2))
        .on_failure(handler))
    {
        // The last item is left out, so the end needs no further demand.
        Probe::on(flow)
            .request(4)
            .expect([0, 1, 102, 104])
            .expect_complete();
    }
}

#[test]
fn a_panic_is_neither_retried_nor_handled() {
    let (pool, attempts) = (pool(2), Log::new());
    let step = || {
        let attempt = attempts.writer();
        move |n| {
            attempt(n);
            panic!("boom")
        }
    };
    let flows = both!(&pool, range(0..1), step(), |stage| stage
        .retry(at_once(9))
        .on_failure(|_, _| None));
    flows
        .into_iter()
        .for_each(|flow| assert_eq!(flow.last(), Err(panicked("boom"))));
    assert_eq!(attempts.len(), 2);
}

#[test]
fn a_panic_in_an_option_ends_the_stream() {
    let pool = pool(2);
    let asking = both!(&pool, range(0..9), flaky(), |stage| stage
        .retry_if(at_once(9), |_| panic!("boom")));
    let handling = both!(&pool, range(0..9), flaky(), |stage| stage
        .on_failure(|_, _| panic!("boom")));
    for flow in asking.into_iter().chain(handling) {
        Probe::on(flow)
            .request(9)
            .expect([0])
            .expect_error(panicked("boom"));
    }
}

#[test]
fn attempts_are_at_least_half_the_delay_apart() {
    let (pool, ms) = (pool(2), Duration::from_millis);
    let (retry, times) = (Retry::new(4, ms(4), ms(10)).unwrap(), Log::new());
    let step = || {
        let time = times.writer();
        move |_| (time(Instant::now()), Err(0)).1
    };
    let flows = both!(&pool, range(0..1), step(), |stage| stage.retry(retry));
    flows
        .into_iter()
        .for_each(|flow| assert_eq!(flow.last(), Err(Error::Failed(0))));
    assert_eq!(times.len(), 8);
    for times in times.entries().chunks(4) {
        for (pair, least) in times.windows(2).zip([2, 4, 5]) {
            assert!(pair[1] - pair[0] >= ms(least));
        }
    }
}

#[test]
fn an_item_that_waits_holds_its_key_and_no_worker() {
    let (pool, inputs) = (pool(1), Log::new());
    let (input, step) = (inputs.writer(), |n| if n == 0 { Err(()) } else { Ok(n) });
    let flow = range(0..8)
        .try_par_map_by_key(&pool, 8, |n| n % 2, step)
        .unwrap();
    let probe = Probe::on(
        flow.retry(much_later())
            .on_drop(move |n, _| input(n), |_, _| {}),
    );
    probe.request(8).expect([1, 3, 5, 7]);
    pool.wait_timeout(PATIENCE).unwrap();
    probe.expect_nothing_yet().cancel();
    assert_eq!(inputs.entries(), [0, 2, 4, 6]);
}

#[test]
fn a_call_that_waits_holds_up_no_other() {
    let inputs = Log::new();
    let (input, call) = (inputs.writer(), |n| {
        ready(if n == 0 { Err(()) } else { Ok(n) })
    });
    let flow = range(0..8).try_map_async_unordered(2, call).unwrap();
    let probe = Probe::on(
        flow.retry(much_later())
            .on_drop(move |n, _| input(n), |_, _| {}),
    );
    probe.request(8).expect(1..8).expect_nothing_yet().cancel();
    assert_eq!(inputs.entries(), [0]);
}

#[test]
fn retries_on_a_pool_go_on_while_the_consumer_is_away() {
    let (pool, done) = (pool(1), Log::new());
    let (finish, step) = (done.writer(), flaky());
    let flow = range(0..5)
        .try_par_map(&pool, 8, move |n| step(n).map(&finish))
        .unwrap();
    let end = flow
        .retry(at_once(9))
        .for_each(|()| eventually(|| done.len() == 5));
    assert_eq!(end, Ok(()));
}

#[test]
fn a_shutdown_ends_a_stream_whose_item_is_retried_for_ever() {
    let (pool, attempts) = (pool(1), Log::new());
    let attempt = attempts.writer();
    let step = move |n| {
        attempt(n);
        Err::<(), _>(n)
    };
    let flow = range(0..1).try_par_map(&pool, 1, step).unwrap();
    let end = background(|| flow.retry(at_once(u32::MAX)).last());
    eventually(|| attempts.len() > 2);
    pool.shutdown().unwrap();
    assert_eq!(end(), Err(Error::ShutDown));
}

#[test]
fn a_step_that_runs_too_long_is_cancelled_and_its_result_is_not_used() {
    let (pool, results, failed) = (pool(1), Log::new(), Log::new());
    let (result, fail) = (results.writer(), failed.writer());
    let flow = range(0..2)
        .par_map(&pool, 4, |n| (eventually(is_cancelled), n).1)
        .unwrap();
    let flow = flow
        .timeout(Duration::from_millis(1))
        .unwrap()
        .retry(at_once(2));
    let flow = flow.on_failure(move |n, error| (fail((n, error)), None).1);
    assert_eq!(
        flow.on_drop(|_, _| {}, move |_, reason| result(reason))
            .last(),
        Ok(None)
    );
    assert_eq!(results.entries(), [DropReason::Expired; 4]);
    assert!(
        [0, 1]
            .iter()
            .all(|&n| failed.entries().contains(&(n, Error::TimedOut)))
    );
}

#[test]
fn a_call_that_takes_too_long_is_dropped_and_made_again() {
    let dropped = Log::new();
    let (track, mut made) = (dropped.tracker(), 0..);
    let call = move |_| {
        let item = track(made.next().unwrap());
        pending().map(move |()| drop(item))
    };
    let flow = range(0..1)
        .map_async(4, call)
        .unwrap()
        .timeout(Duration::from_millis(1))
        .unwrap();
    assert_eq!(
        finishes(|| flow.retry(at_once(3)).last()),
        Err(Error::TimedOut)
    );
    assert_eq!(dropped.entries(), [0, 1, 2]);
}

#[test]
fn an_answer_that_has_come_does_not_time_out_for_a_late_consumer() {
    let ((answer, inbox), timeout) = (weir_queue::bounded(1), Duration::from_millis(1));
    let flow = range(0..1).map_async(1, |_| inbox.recv_async()).unwrap();
    let mut results = flow.timeout(timeout).unwrap().into_stream();
    // Unless this thread is held up for the whole timeout inside the first poll.
    if results.next().now_or_never().is_none() {
        answer.send(5).unwrap();
        std::thread::sleep(2 * timeout);
        assert_eq!(results.next().now_or_never(), Some(Some(Ok(Ok(5)))));
    }
}

#[test]
fn a_zero_bound_count_or_delay_is_refused() {
    let (pool, zero, second) = (pool(1), Duration::ZERO, Duration::from_secs(1));
    let (source, call) = (|| range(0..1), |n| ready(below(1)(n)));
    let errors = [
        Retry::new(0, second, second).err(),
        Retry::new(1, zero, second).err(),
        Retry::new(1, second, zero).err(),
        source().par_map_by_key(&pool, 0, |_| (), below(1)).err(),
        source().try_par_map(&pool, 0, below(1)).err(),
        source().try_par_map_unordered(&pool, 0, below(1)).err(),
        source()
            .try_par_map_by_key(&pool, 0, |_| (), below(1))
            .err(),
        source()
            .par_map(&pool, 1, below(1))
            .unwrap()
            .timeout(zero)
            .err(),
        source().map_async(0, call).err(),
        source().map_async_unordered(0, call).err(),
        source().try_map_async(0, call).err(),
        source().try_map_async_unordered(0, call).err(),
        source().map_async(1, call).unwrap().timeout(zero).err(),
        source().for_each_async(0, |_| ready(())).err(),
        source()
            .try_for_each_async(0, |n| ready(Err::<(), _>(n)))
            .err(),
    ];
    assert!(
        errors
            .iter()
            .all(|error| matches!(error, Some(BuildError::Zero { .. }))),
        "{errors:?}"
    );
}

#[test]
fn with_source_keeps_the_whole_chain_of_causes() {
    let inner = Error::Failed(io::Error::from(io::ErrorKind::NotFound)).with_source();
    let outer = Error::Failed(inner).with_source();
    let root = outer.source().and_then(|inner| inner.source()).unwrap();
    assert_eq!(
        root.downcast_ref().map(io::Error::kind),
        Some(io::ErrorKind::NotFound)
    );
    let own = panicked::<io::Error>("boom").with_source();
    assert_eq!(
        (own.to_string(), own.source().is_none()),
        ("a stage panicked: boom".into(), true)
    );
}
