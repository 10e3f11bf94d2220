//! State that each thread of a fork makes once.

use weir_pool::PerThread;

use crate::common::{Watchdog, quiet_panic};
use crate::steals::{Live, panic_of, pool_of, stolen_back, this_thread};
use crate::support::Log;

#[test]
fn each_thread_makes_one_value_for_any_number_of_forks() {
    let _watchdog = Watchdog::new();
    let (pool, counts) = (pool_of(3), PerThread::new(|| (this_thread(), 0)));
    for _ in 0..10 {
        let all = Log::default();
        let count = || {
            all.meet(4);
            counts.with(|(maker, count)| {
                assert_eq!(*maker, this_thread());
                *count += 1;
            });
        };
        pool.join(|| pool.join(count, count), || pool.join(count, count));
    }
    assert_eq!(
        Vec::from_iter(counts.into_values().map(|(_, count)| count)),
        [10; 4]
    );
}

#[test]
fn a_waiter_that_is_using_its_value_gets_another_for_the_half_that_it_helps_with() {
    let _watchdog = Watchdog::new();
    let (pool, lists) = (pool_of(1), PerThread::new(Vec::new));
    for _ in 0..2 {
        lists.with(|outer| {
            stolen_back(&pool, || lists.with(|inner| inner.push("inner")));
            outer.push("outer");
        });
    }
    let mut lists = Vec::from_iter(lists.into_values());
    lists.sort();
    assert_eq!(lists, [["inner"; 2], ["outer"; 2]]);
}

#[test]
fn values_are_made_when_first_needed_and_dropped_with_their_holder() {
    let _watchdog = Watchdog::new();
    let (pool, live, all) = (pool_of(3), Live::default(), Log::default());
    let values = PerThread::new(|| live.make());
    assert_eq!(live.count(), 0);
    pool.fork_for(0..3, 1, |_| values.with(|_| all.meet(3)));
    assert_eq!((live.count(), drop(values), live.count()), (3, (), 0));
}

#[test]
fn a_value_that_a_panic_has_interrupted_is_dropped() {
    let live = Live::default();
    let values = PerThread::new(|| live.make());
    assert_eq!(panic_of(|| values.with(|_| quiet_panic(1_u32))), 1);
    assert_eq!(live.count(), 0);
    values.with(|_| ());
    assert_eq!(values.into_values().count(), 1);
}
