//! The order within a key, and the turns among keys.

use std::thread;

use crate::support::{BRIEFLY, Rig, fair, watched};

#[test]
fn one_keys_tasks_start_in_order() {
    watched(|| {
        let rig = Rig::new(fair(1, 16));
        let keys = [0, 1, 2, u64::MAX];
        thread::scope(|scope| {
            for (key, rig) in keys.map(|key| (key, &rig)) {
                scope.spawn(move || rig.add(key, 0..500));
            }
        });
        rig.run();
        for key in keys {
            assert_eq!(rig.ran(key), Vec::from_iter(0..500));
        }
    });
}

#[test]
fn each_key_has_a_turn_before_any_has_a_second() {
    watched(|| {
        let rig = Rig::paused(fair(1, 1024));
        (0..5).for_each(|key| rig.add(key, 0..20));
        rig.run();
        assert_eq!(rig.keys_run()[..5], [0, 1, 2, 3, 4]);
    });
}

#[test]
fn a_newcomer_goes_ahead_of_a_backlog() {
    for (flood, quiet) in [(1, 2), (0, 2), (1, 0)] {
        watched(move || {
            let rig = Rig::new(fair(1, 1024));
            let held = rig.hold(flood);
            rig.add(flood, 0..100);
            rig.add(quiet, [0]);
            drop(held);
            rig.run();
            assert_eq!(rig.keys_run()[0], quiet);
        });
    }
}

#[test]
fn one_key_may_have_every_worker() {
    watched(|| {
        let rig = Rig::new(fair(4, 16));
        let _held = [7; 4].map(|key| rig.hold(key));
        assert_eq!(rig.loads(9), [(7, 0, 4)]);
    });
}

/// The heavy key would have to spend over an hour on its tasks to use what the other has.
#[test]
fn a_weight_divides_the_time_that_a_key_is_charged() {
    watched(|| {
        let rig = Rig::paused(fair(1, 1024));
        rig.set_key_weight(2, u32::MAX).unwrap();
        let slow = || thread::sleep(BRIEFLY);
        rig.task().key(1).submit(slow).unwrap();
        rig.add(1, 0..10);
        rig.add(2, 0..10);
        rig.run();
        assert_eq!(rig.keys_run()[..10], [2; 10]);
    });
}
