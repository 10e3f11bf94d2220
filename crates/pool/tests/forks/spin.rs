//! Workers that spin while they are idle. The spin outlasts the tests, so whatever waits for it hangs.

use std::time::Duration;

use weir_pool::{Builder, Pool, worker_index};

use crate::common::{BRIEFLY, Watchdog, eventually};
use crate::steals::{four_leaves_meet, sized, stolen};
use crate::support::Log;

fn spinning(builder: Builder) -> Pool {
    builder.spin(Duration::MAX).build().unwrap()
}

#[test]
fn a_wait_and_a_shutdown_do_not_wait_for_the_spin() {
    let _watchdog = Watchdog::new();
    for shut_down in [Pool::shutdown, Pool::shutdown_now] {
        let pool = spinning(sized(1));
        for _ in 0..5 {
            pool.submit(|| {}).unwrap();
            pool.wait().unwrap();
            stolen(&pool, || pool.submit(|| {}).unwrap());
            pool.wait().unwrap();
        }
        stolen(&pool, || ());
        shut_down(&pool).unwrap();
        assert_eq!(pool.stats().completed, 10);
    }
}

/// A notifier wakes nobody while a worker spins, so that one has to wake the next.
#[test]
fn the_workers_that_sleep_beside_a_spinning_one_get_work() {
    let _watchdog = Watchdog::new();
    for pool in [spinning(sized(3)), spinning(Pool::builder().elastic(0, 3))] {
        stolen(&pool, || ());
        four_leaves_meet(&pool);
        let all = Log::default();
        for all in [(); 3].map(|()| all.clone()) {
            pool.submit(move || all.meet(4)).unwrap();
        }
        all.meet(4);
    }
}

#[test]
fn a_spinning_worker_follows_orders_and_timers() {
    let _watchdog = Watchdog::new();
    let pool = spinning(sized(3));
    four_leaves_meet(&pool);
    pool.pause().unwrap();
    let mut task = pool.spawn(|| ()).unwrap();
    pool.fork_for(0..1000, 1, |_| assert_eq!(worker_index(), None));
    assert!(task.wait_timeout(BRIEFLY).is_none());
    pool.resume().unwrap();
    task.wait().unwrap();
    pool.resize(1).unwrap();
    eventually(|| pool.stats().workers == 1);
    (pool.task().delay(BRIEFLY).spawn(|| ()).unwrap().wait()).unwrap();
}

#[test]
fn an_elastic_worker_retires_in_the_middle_of_its_spin() {
    let _watchdog = Watchdog::new();
    let pool = spinning(Pool::builder().elastic(0, 3).idle_timeout(BRIEFLY));
    for _ in 0..2 {
        four_leaves_meet(&pool);
        eventually(|| pool.stats().workers == 0);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn an_idle_worker_uses_the_cpu_until_the_pool_is_paused() {
    let _watchdog = Watchdog::new();
    if Pool::builder().build().unwrap().stats().workers == 1 {
        // The only CPU is left to other threads.
        return;
    }
    let pool = spinning(sized(1));
    let thread = stolen(&pool, || std::fs::read_link("/proc/thread-self").unwrap());
    let stat = std::path::Path::new("/proc").join(thread).join("stat");
    // The state is the first field after the name, and the ticks in user mode are the twelfth.
    let field = |index| {
        let stat = std::fs::read_to_string(&stat).unwrap();
        let fields = stat.rsplit_once(") ").unwrap().1;
        fields.split(' ').nth(index).unwrap().to_owned()
    };
    eventually(|| field(11).parse::<u64>().unwrap() >= 2);
    pool.pause().unwrap();
    eventually(|| field(0) == "S");
}

/// A burst leaves the samples far apart, and only a worker that goes quiet brings them close again.
#[test]
fn slow_tasks_after_a_burst_show_in_the_run_times() {
    let _watchdog = Watchdog::new();
    let (pool, slow) = (spinning(sized(1)), Duration::from_millis(20));
    (0..30_000).for_each(|_| pool.submit(|| {}).unwrap());
    for _ in 0..5 {
        pool.wait().unwrap();
        std::thread::sleep(slow);
        pool.submit(move || std::thread::sleep(slow)).unwrap();
    }
    pool.wait().unwrap();
    assert!(pool.stats().run.max >= slow);
}
