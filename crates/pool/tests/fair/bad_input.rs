//! Bad input gets an error that names it, and the task stays with the caller.

use std::fmt::Debug;
use std::pin::pin;
use std::task::{Context, Poll, Waker};

use weir_pool::{CancelToken, Error, Pool, Refusal, Repeat};

use crate::support::{AGES, Rig, fair};

#[track_caller]
fn assert_invalid<T: Debug>(outcome: Result<T, Error>, word: &str) {
    let names_it = matches!(outcome, Err(Error::Invalid(why)) if why.contains(word));
    assert!(names_it, "{outcome:?}");
}

#[test]
fn options_that_make_no_sense_fail_the_build() {
    assert_invalid(fair(1, 8).priorities(true).build(), "priorities");
    assert_invalid(fair(1, 8).key_limit(0).build(), "key_limit");
    assert_invalid(Pool::builder().key_limit(1).build(), "fair");
    assert_invalid(fair(1, 8).initial_limit(4).build(), "initial_limit");
    let steered = fair(1, 8).target_wait(AGES);
    assert_invalid(steered.initial_limit(0).build(), "initial_limit");
}

#[test]
fn bad_weights_and_names_change_nothing() {
    let rig = Rig::new(fair(1, 8));
    rig.set_key_name(1, Some("one")).unwrap();
    assert_invalid(rig.set_key_weight(1, 0), "weight");
    assert_invalid(rig.set_key_name(1, Some("")), "empty");
    assert_invalid(rig.set_key_name(2, Some("one")), "another key");
    assert_invalid(rig.key_stats(2), "name");
    rig.key_stats(1).unwrap();
}

#[test]
fn a_pool_that_is_not_fair_has_no_keys_to_ask_about() {
    let pool = Pool::bounded(1, 8).unwrap();
    assert_invalid(pool.set_key_weight(1, 2), "fair");
    assert_invalid(pool.set_key_name(1, Some("one")), "fair");
    assert_invalid(pool.key_stats(0), "fair");
    assert_invalid(pool.top_keys(1), "fair");
}

#[test]
fn a_pool_that_is_not_fair_hands_a_keyed_task_back() {
    let (rig, token) = (Rig::new(Pool::builder().workers(1)), CancelToken::new());
    let (options, job) = (rig.task().key(1), |number| rig.job(1, number));
    let mut context = Context::from_waker(Waker::noop());
    let Poll::Ready(asynchronous) = pin!(options.submit_async(job(4))).poll(&mut context) else {
        panic!("it waits");
    };
    let errors = [
        options.submit(job(0)).unwrap_err(),
        options.spawn(job(1)).unwrap_err(),
        options.clone().delay(AGES).submit(job(2)).unwrap_err(),
        options.clone().token(&token).submit(job(3)).unwrap_err(),
        asynchronous.unwrap_err(),
    ];
    for error in errors {
        assert_eq!(error.kind(), Refusal::NotFair);
        error.into_inner()();
    }
    let periodic = options.repeat(Repeat::fixed_rate(AGES).unwrap(), || {});
    assert_eq!(periodic.unwrap_err().kind(), Refusal::NotFair);
    assert_eq!(rig.ran(1), [0, 1, 2, 3, 4]);
    assert_eq!((rig.stats().accepted, rig.stats().rejected), (0, 6));
    assert!(rig.drops().is_empty());
    rig.add(0, [0]);
}
