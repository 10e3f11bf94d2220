//! What a fair pool tells about its keys.

use std::thread;
use std::time::{Duration, Instant};

use weir_pool::{CancelToken, Metrics, Overflow, Stats};

use crate::support::{AGES, BRIEFLY, POLICIES, Rig, eventually, fair, quiet_panic, watched};

fn counts(s: Stats) -> [u64; 9] {
    let drops = [s.dropped_overflow, s.dropped_expired, s.dropped_cancelled];
    let [overflow, expired, cancelled] = drops;
    [
        s.accepted,
        s.rejected,
        s.completed,
        s.failed,
        overflow,
        expired,
        cancelled,
        s.queued,
        s.running,
    ]
}

#[test]
fn a_named_key_counts_every_fate() {
    watched(|| count_every_fate(1));
}

#[test]
fn key_zero_counts_every_fate() {
    watched(|| count_every_fate(0));
}

fn count_every_fate(key: u64) {
    let rig = Rig::paused(fair(1, 9).overflow(Overflow::DropOldest));
    rig.set_key_name(key, Some("acme")).unwrap();
    rig.add(2, [0]);
    let (options, token) = (rig.task().key(key), CancelToken::new());
    options.submit(|| {}).unwrap();
    options.submit(|| quiet_panic(())).unwrap();
    let late = options.clone().deadline(Instant::now());
    late.submit(|| {}).unwrap();
    let doomed = options.clone().token(&token);
    doomed.submit(|| {}).unwrap();
    options.submit(|| thread::sleep(BRIEFLY)).unwrap();
    token.cancel();
    doomed.submit(|| {}).unwrap();
    let delayed = options.clone().delay(AGES).spawn(|| {}).unwrap();
    let stats = rig.key_stats(key).unwrap();
    assert_eq!(counts(stats), [6, 0, 0, 0, 1, 0, 2, 3, 0]);
    assert_eq!((stats.scheduled, stats.peak, stats.limit), (1, 4, Some(4)));

    assert!(delayed.cancel());
    thread::sleep(BRIEFLY);
    rig.shutdown().unwrap();
    options.submit(|| {}).unwrap_err();
    let stats = rig.key_stats(key).unwrap();
    assert_eq!(counts(stats), [7, 1, 2, 1, 1, 1, 3, 0, 0]);
    assert_eq!((stats.run.count, stats.wait.count), (2, 2));
    assert!(stats.run.total >= BRIEFLY && stats.wait.total >= 2 * BRIEFLY);
}

#[test]
fn the_counters_of_all_keys_add_up_to_the_pools() {
    for policy in POLICIES {
        watched(move || {
            let builder = fair(2, 8).key_limit(1).max_wait(BRIEFLY / 10);
            let rig = Rig::new(builder.overflow(policy));
            let submit = |key: u64| {
                rig.set_key_name(key, Some(&key.to_string())).unwrap();
                let mut refusals = 0;
                for number in 0..400 {
                    let options = match (rig.task().key(key), number % 7) {
                        (options, 0) => options.deadline(Instant::now()),
                        (options, 1) => options.timeout(Duration::ZERO),
                        (options, 2) => options.timeout(BRIEFLY / 100),
                        (options, 3) if key > 0 => options.delay(BRIEFLY / 10),
                        (options, _) => options,
                    };
                    match options.spawn(rig.job(key, number)) {
                        Ok(handle) if number % 5 == 0 => _ = handle.cancel(),
                        Ok(_) => {}
                        Err(_) => refusals += 1,
                    }
                }
                refusals
            };
            let refusals = thread::scope(|scope| {
                let threads = [0, 1, 2].map(|key| scope.spawn(move || submit(key)));
                threads.map(|thread| thread.join().unwrap())
            });
            rig.shutdown_now().unwrap();
            let mut sums = [0; 9];
            for (key, refusals) in (0..).zip(refusals) {
                let of_key = counts(rig.key_stats(key).unwrap());
                let ran = rig.ran(key).len() as u64;
                assert_eq!(of_key[..3], [400 - refusals, refusals, ran], "{policy:?}");
                sums.iter_mut().zip(of_key).for_each(|(sum, n)| *sum += n);
            }
            assert_eq!(sums, counts(rig.stats()), "{policy:?}");
        });
    }
}

#[test]
fn counters_start_with_the_waiting_tasks_and_outlast_a_renaming() {
    watched(|| {
        let rig = Rig::flooded(Overflow::Fail);
        rig.set_key_name(1, Some("old")).unwrap();
        rig.offer(1, 4).unwrap_err();
        rig.set_key_name(1, Some("new")).unwrap();
        rig.set_key_name(2, Some("old")).unwrap();
        rig.run();
        let _held = rig.hold(1);
        let stats = rig.key_stats(1).unwrap();
        assert_eq!(counts(stats), [5, 1, 4, 0, 0, 0, 0, 0, 1]);
        rig.set_key_name(1, None).unwrap();
        rig.key_stats(1).unwrap_err();
    });
}

#[test]
fn top_keys_lists_those_that_hold_the_most() {
    watched(|| {
        let rig = Rig::new(fair(1, 64));
        rig.set_key_name(8, Some("idle")).unwrap();
        let held = rig.hold(5);
        for (key, tasks) in [(5, 2), (0, 1), (9, 4), (3, 1)] {
            rig.add(key, 0..tasks);
        }
        assert_eq!(
            rig.loads(usize::MAX),
            [(9, 4, 0), (5, 2, 1), (0, 1, 0), (3, 1, 0)]
        );
        assert_eq!((rig.loads(1), rig.loads(0)), (vec![(9, 4, 0)], vec![]));
        drop(held);
        eventually(|| rig.loads(9).is_empty());
    });
}

#[test]
fn only_named_keys_have_metrics() {
    watched(|| {
        let rig = Rig::new(fair(1, 1024));
        let text = || Metrics::new().add("jobs", &*rig).unwrap().to_string();
        rig.add(1, [0]);
        rig.run();
        let lines = text().lines().count();
        (1..200).for_each(|key| rig.add(key, [0]));
        rig.run();
        assert_eq!(text().lines().count(), lines);
        assert!(!text().contains("pool_key"));

        rig.set_key_name(7, Some("a \"b\"")).unwrap();
        rig.add(7, 0..3);
        rig.add(8, 0..5);
        rig.run();
        let named = text();
        let is_count = |line: &&str| line.starts_with("weir_pool_key_completed_total");
        let counts = Vec::from_iter(named.lines().filter(is_count));
        assert_eq!(counts.len(), 1, "{named}");
        assert!(counts[0].contains(r#"key="a \"b\"""#) && counts[0].ends_with(" 3"));
        rig.set_key_name(7, None).unwrap();
        assert_eq!(text().lines().count(), lines);
    });
}
