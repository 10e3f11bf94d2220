//! Bad input gets an error that names it, and changes nothing.

use std::time::Duration;

use weir_pool::{Error, MAX_CAPACITY, MAX_WORKERS, Overflow, Pool, Priority};

use crate::rig::{BRIEF, Rig, assert_err, sized};

#[track_caller]
fn assert_invalid<T: std::fmt::Debug>(result: Result<T, Error>, word: &str) {
    match result {
        Err(Error::Invalid(why)) => assert!(why.contains(word), "{why:?} lacks {word:?}"),
        other => panic!("{word}: {other:?}"),
    }
}

#[test]
fn the_builder_refuses_what_is_out_of_range_or_does_not_go_together() {
    let new = Pool::builder;
    let caller_runs = new().overflow(Overflow::CallerRuns);
    for (builder, word) in [
        (new().workers(MAX_WORKERS + 1), "4096"),
        (new().workers(usize::MAX), "workers"),
        (new().elastic(0, MAX_WORKERS + 1), "4096"),
        (new().elastic(3, 2), "minimum"),
        (new().capacity(0), "capacity"),
        (new().capacity(MAX_CAPACITY + 1), "capacity"),
        (new().capacity(usize::MAX), "capacity"),
        (new().target_wait(Duration::ZERO), "target_wait"),
        (new().max_wait(Duration::ZERO), "max_wait"),
        (new().initial_limit(1), "target_wait"),
        (new().target_wait(BRIEF).initial_limit(0), "initial_limit"),
        (new().fair(true).priorities(true), "priorities"),
        (new().fair(true).key_limit(0), "key_limit"),
        (new().key_limit(1), "fair"),
        (caller_runs.context(Ok::<_, Error>), "context"),
        (new().thread_name("a\0b"), "thread_name"),
        (new().stack_size(usize::MAX), "stack_size"),
    ] {
        assert_invalid(builder.build(), word);
    }
}

#[test]
fn a_stack_that_cannot_be_had_is_an_error() {
    let builder = sized(2, 1).stack_size(isize::MAX as usize);
    assert_err!(builder.build(), Error::Spawn(_));
}

#[test]
fn a_running_pool_refuses_bad_arguments_and_goes_on() {
    let rig = Rig::new(sized(2, 1));
    assert_invalid(rig.resize(MAX_WORKERS + 1), "4096");
    assert_invalid(rig.resize_elastic(3, 2), "minimum");
    assert_invalid(rig.task().priority(Priority::High), "priorit");
    assert_invalid(rig.task().priority(Priority::Low), "priorit");
    let normal = rig.task().priority(Priority::Normal).unwrap();
    normal.submit(|| {}).unwrap();
    assert_eq!(rig.stats().workers, 2);
    assert_eq!(rig.finish().completed, 1);
}

#[test]
fn the_longest_durations_mean_for_ever() {
    let builder = Pool::builder().elastic(0, 1).idle_timeout(Duration::MAX);
    let rig = Rig::new(builder.max_wait(Duration::MAX).target_wait(Duration::MAX));
    for mut tasks in [0..20, 20..40].map(|ids| rig.log.tasks(ids)) {
        rig.submit_batch_timeout(&mut tasks, Duration::MAX).unwrap();
        rig.submit_timeout(|| {}, Duration::MAX).unwrap();
        rig.wait_timeout(Duration::MAX).unwrap();
    }
    rig.shutdown_timeout(Duration::MAX).unwrap();
    assert_eq!(rig.finish().completed, 42);
}
