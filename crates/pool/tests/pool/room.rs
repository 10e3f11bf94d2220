//! Waiting for room without a thread: the descriptor, and futures that are left unpolled.

use std::os::fd::AsRawFd;
use std::pin::pin;
use std::task::{Context, Waker};
use std::time::Duration;

use weir_pool::{CancelToken, Overflow, Priority, Submitter};

use crate::common::{LONG, eventually};
use crate::rig::{BRIEF, Rig, sized};

fn is_readable(pool: &Submitter, within: Duration) -> bool {
    let mut watch = libc::pollfd {
        fd: pool.room_fd().unwrap().as_raw_fd(),
        events: libc::POLLIN,
        revents: 0,
    };
    // SAFETY: one valid `pollfd`.
    unsafe { libc::poll(&raw mut watch, 1, within.as_millis() as i32) == 1 }
}

fn acknowledge(pool: &Submitter) {
    let (fd, mut bytes) = (pool.room_fd().unwrap().as_raw_fd(), [0_u8; 8]);
    // SAFETY: the buffer has room for the eight bytes.
    unsafe { libc::read(fd, bytes.as_mut_ptr().cast(), 8) };
}

const NOW: Duration = Duration::ZERO;

#[test]
fn every_kind_of_refusal_clears_it_and_a_worker_sets_it() {
    let refusals: [fn(&Submitter) -> bool; 5] = [
        |pool| pool.try_submit(|| {}).is_err(),
        |pool| pool.try_submit_batch(&mut vec![|| {}]).is_err(),
        |pool| pool.task().timeout(NOW).spawn(|| {}).is_err(),
        |pool| (pool.group().build::<()>().unwrap().try_submit(|| Ok(()))).is_err(),
        |pool| weir_queue::raw::block_on(pool.task().timeout(BRIEF).submit_async(|| {})).is_err(),
    ];
    for overflow in [Overflow::Block, Overflow::Fail, Overflow::CallerRuns] {
        let rig = Rig::new(sized(1, 1).overflow(overflow));
        for is_refused in refusals {
            assert!(is_readable(&rig, NOW));
            let gate = rig.occupy(1);
            rig.queue([0]);
            assert!(is_refused(&rig) && !is_readable(&rig, NOW));
            gate.open();
            assert!(is_readable(&rig, LONG));
            rig.wait().unwrap();
        }
        assert_eq!(rig.finish().rejected, 5);
    }
}

#[test]
fn a_cancel_an_expiry_and_a_shutdown_set_it() {
    let (rig, token) = (Rig::new(sized(1, 1)), CancelToken::new());
    rig.pause().unwrap();
    rig.task().token(&token).submit(|| {}).unwrap();
    assert!(!is_readable(&rig, NOW));
    token.cancel();
    assert!(is_readable(&rig, NOW));
    rig.queue([0]);
    assert!(rig.try_submit(|| {}).is_err() && !is_readable(&rig, NOW));
    rig.shutdown_now().unwrap();
    assert!(rig.try_submit(|| {}).is_err() && is_readable(&rig, NOW));

    let rig = Rig::new(sized(1, 1).max_wait(BRIEF));
    rig.pause().unwrap();
    for _ in 0..3 {
        while rig.try_submit(|| {}).is_err() {
            assert!(is_readable(&rig, LONG));
        }
    }
}

#[test]
fn a_refusal_under_another_limit_does_not_wipe_out_the_news_of_room() {
    for is_fair in [true, false] {
        let (rig, token) = (
            Rig::new(sized(1, 4).fair(is_fair).priorities(!is_fair)),
            CancelToken::new(),
        );
        let (ours, theirs) = match is_fair {
            true => (rig.task().key(1), rig.task().key(2)),
            false => (rig.task().priority(Priority::Low).unwrap(), rig.task()),
        };
        let (ours, theirs) = (ours.timeout(NOW).token(&token), theirs.timeout(NOW));
        rig.pause().unwrap();
        rig.room_fd().unwrap();
        while ours.submit(|| {}).is_ok() {}
        assert!(!is_readable(&rig, NOW));
        token.cancel();
        while theirs.submit(|| {}).is_ok() {}
        assert!(theirs.submit(|| {}).is_err() && is_readable(&rig, NOW));
        acknowledge(&rig);
        assert!(theirs.submit(|| {}).is_err() && !is_readable(&rig, NOW));
        rig.resume().unwrap();
        assert!(is_readable(&rig, LONG));
    }
}

#[test]
fn an_edge_follows_every_refusal_whoever_else_submits() {
    const TASKS: u64 = 2000;
    let builders = [
        (sized(2, 1), false),
        (sized(1, 64), false),
        (sized(2, 4).elastic(0, 2).max_wait(LONG), false),
        (sized(2, 64).target_wait(Duration::from_micros(1)), false),
        (sized(2, 4).fair(true).key_limit(1), true),
        (
            sized(2, 64)
                .fair(true)
                .target_wait(Duration::from_micros(1)),
            true,
        ),
    ];
    for (builder, has_keys) in builders {
        let rig = Rig::new(builder);
        let key = move |n: u64| if has_keys { n % 3 } else { 0 };
        rig.room_fd().unwrap();
        let blocking = rig.outside(move |pool, _| {
            (0..TASKS).for_each(|n| pool.task().key(key(n)).submit(|| {}).unwrap())
        });
        let trying = rig.outside(move |pool, _| {
            (0..TASKS)
                .filter(|&n| pool.task().key(key(n)).timeout(NOW).submit(|| {}).is_ok())
                .count()
        });
        let group = rig.group().limit(1).build::<()>().unwrap();
        for n in 0..TASKS {
            let submit = || match n % 4 {
                0 => group.try_submit(|| Ok(())).is_ok(),
                _ => rig.task().key(key(n)).timeout(NOW).submit(|| {}).is_ok(),
            };
            while !submit() {
                assert!(is_readable(&rig, LONG));
                acknowledge(&rig);
            }
        }
        blocking.join().unwrap();
        let accepted = 2 * TASKS + trying.join().unwrap() as u64;
        assert_eq!(rig.finish().completed, accepted);
    }
}

#[test]
fn a_future_that_is_not_polled_keeps_no_thread_from_room() {
    for is_fair in [false, true] {
        let (rig, token) = (Rig::new(sized(1, 2).fair(is_fair)), CancelToken::new());
        let options = rig.task().key(is_fair.into());
        rig.pause().unwrap();
        options.clone().token(&token).submit(|| {}).unwrap();
        while options.clone().timeout(NOW).submit(|| {}).is_ok() {}
        let mut parked = pin!(options.submit_async(|| {}));
        assert!(
            parked
                .as_mut()
                .poll(&mut Context::from_waker(Waker::noop()))
                .is_pending()
        );
        let thread =
            rig.outside(move |pool, _| pool.task().key(is_fair.into()).submit(|| {}).unwrap());
        // With two waiters the time blocked grows twice as fast as the clock.
        eventually(|| {
            let (start, before) = (std::time::Instant::now(), rig.stats().blocked);
            std::thread::sleep(BRIEF);
            rig.stats().blocked - before > start.elapsed()
        });
        token.cancel();
        thread.join().unwrap();
    }
}

#[test]
fn it_is_readable_for_room_that_a_limited_groups_backlog_leaves() {
    let rig = Rig::new(sized(1, 64).target_wait(LONG).initial_limit(4));
    let group = rig.group().limit(1).build::<()>().unwrap();
    rig.pause().unwrap();
    rig.room_fd().unwrap();
    group.try_submit(|| Ok(())).unwrap();
    while rig.try_submit(|| {}).is_ok() {}
    assert!(!is_readable(&rig, NOW));
    group.try_submit(|| Ok(())).unwrap();
    assert!(is_readable(&rig, NOW) && rig.try_submit(|| {}).is_ok());
}

#[test]
fn it_may_be_asked_for_after_the_refusal() {
    let (rig, token) = (Rig::new(sized(1, 1).priorities(true)), CancelToken::new());
    let urgent = rig.task().priority(Priority::High).unwrap();
    let urgent = urgent.timeout(NOW).token(&token);
    rig.pause().unwrap();
    rig.queue([0]);
    while urgent.submit(|| {}).is_ok() {}
    rig.room_fd().unwrap();
    token.cancel();
    assert!(is_readable(&rig, NOW));
}

#[test]
fn a_group_without_a_limit_needs_what_a_plain_task_does() {
    let rig = Rig::new(sized(1, 2).fair(true));
    let group = rig.group().build::<()>().unwrap();
    rig.room_fd().unwrap();
    for _ in 0..2 {
        rig.pause().unwrap();
        while rig.try_submit(|| {}).is_ok() {}
        assert!(group.try_submit(|| Ok(())).is_err() && !is_readable(&rig, NOW));
        rig.resume().unwrap();
        rig.wait().unwrap();
    }
}
