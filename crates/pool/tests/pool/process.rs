//! What shows only in a whole process: its threads, limits and forks. Each test runs in one alone.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{fs, thread};

use weir_pool::{Error, GroupError, Overflow, Pool, Refusal, Repeat, Stats, Submitter};

use crate::common::process::{
    STACK, alone, await_others_asleep, exit_with_this_thread, forked, threads,
};
use crate::kinds::{Kind, Tasks};
use crate::rig::{BRIEF, LONG, Log, Rig, Watchdog, assert_err, eventually, sized};

/// A number from a `status` file of /proc.
fn field(status: &str, name: &str) -> u64 {
    let line = status.lines().find_map(|line| line.strip_prefix(name));
    let number = line.unwrap().split_whitespace().next();
    number.unwrap().parse().unwrap()
}

fn weirs_threads() -> Vec<String> {
    Vec::from_iter(threads().filter(|status| status.starts_with("Name:\tweir-")))
}

fn descriptors() -> usize {
    fs::read_dir("/proc/self/fd").unwrap().count()
}

/// While it lasts, only so many more threads can start.
struct ThreadLimit(libc::rlimit);

impl ThreadLimit {
    fn new(threads: usize) -> Self {
        let used = field(&fs::read_to_string("/proc/self/status").unwrap(), "VmSize:") << 10;
        let mut before = libc::rlimit {
            rlim_cur: 0,
            rlim_max: 0,
        };
        // SAFETY: the pointer is to a live `rlimit`.
        assert_eq!(unsafe { libc::getrlimit(libc::RLIMIT_AS, &mut before) }, 0);
        let rlim_cur = (used + (threads * STACK + STACK / 2) as u64) as libc::rlim_t;
        Self::set(libc::rlimit { rlim_cur, ..before });
        Self(before)
    }

    fn set(limit: libc::rlimit) {
        // SAFETY: the pointer is to a live `rlimit`.
        assert_eq!(unsafe { libc::setrlimit(libc::RLIMIT_AS, &limit) }, 0);
    }
}

impl Drop for ThreadLimit {
    fn drop(&mut self) {
        Self::set(self.0);
    }
}

#[test]
fn if_the_third_of_eight_threads_cannot_start_the_two_are_joined() {
    alone(|| {
        let (_watchdog, (reply, stops)) = (Watchdog::new(), mpsc::channel());
        let builder = sized(8, 1).on_stop(move |index| reply.send(index).unwrap());
        let _limit = ThreadLimit::new(2);
        assert_err!(builder.stack_size(STACK).build(), Error::Spawn(_));
        assert_eq!(stops.try_iter().count(), 2);
        assert_eq!(stops.try_recv(), Err(mpsc::TryRecvError::Disconnected));
        // Their stacks are free again.
        sized(2, 1).stack_size(STACK).build().unwrap();
    });
}

#[test]
fn a_pool_that_cannot_grow_works_on() {
    alone(|| {
        let rig = Rig::new(sized(2, 4).stack_size(STACK));
        let limit = ThreadLimit::new(1);
        assert_err!(rig.resize(8), Error::Spawn(_));
        eventually(|| rig.stats().workers == 2);
        rig.resize_elastic(2, 8).unwrap();
        let gate = rig.occupy(2);
        rig.queue(0..4);
        gate.open();
        rig.queue(4..100);
        rig.wait().unwrap();
        assert_eq!(rig.log.ran().len(), 100);
        drop(limit);
        rig.resize(4).unwrap();
        rig.occupy(4).open();
    });
}

#[test]
fn a_pool_with_no_thread_at_all_starts_one_for_whoever_waits() {
    alone(|| {
        for wait in [Pool::wait, Pool::shutdown] {
            let rig = Rig::new(Pool::builder().elastic(0, 2).stack_size(STACK));
            let limit = ThreadLimit::new(0);
            rig.queue(0..2);
            assert_err!(rig.wait_timeout(BRIEF), Error::Timeout);
            drop(limit);
            wait(&rig).unwrap();
            assert_eq!(rig.log.settled(), [0, 1]);
        }
    });
}

#[test]
fn a_full_pool_with_no_thread_at_all_starts_one_for_whoever_submits() {
    alone(|| {
        let _watchdog = Watchdog::new();
        for overflow in [Overflow::Block, Overflow::Fail] {
            let builder = Pool::builder().elastic(0, 1).capacity(1).overflow(overflow);
            let rig = Rig::new(builder.stack_size(STACK));
            let limit = ThreadLimit::new(0);
            rig.queue([0]);
            assert!(rig.try_submit(|| {}).unwrap_err().is_full());
            drop(limit);
            eventually(|| rig.submit(|| {}).is_ok());
            assert_eq!(rig.finish().completed, 2);
        }
    });
}

#[test]
fn a_schedule_is_refused_while_the_timer_thread_cannot_start() {
    alone(|| {
        let rig = Rig::new(sized(1, 1));
        let (later, repeat) = (rig.task().delay(LONG), Repeat::fixed_rate(LONG).unwrap());
        let limit = ThreadLimit::new(0);
        let once = later.submit(|| {}).unwrap_err().kind();
        let periodic = later.repeat(repeat, || {}).unwrap_err().kind();
        drop(limit);
        assert_eq!([once, periodic], [Refusal::NoThread; 2]);
        later.submit(|| {}).unwrap();
    });
}

#[test]
fn a_capacity_that_does_not_fit_in_memory_is_an_error() {
    alone(|| {
        let _limit = ThreadLimit::new(1);
        let result = Pool::bounded(1, weir_pool::MAX_CAPACITY);
        assert_err!(result, Error::OutOfMemory);
    });
}

#[test]
fn the_smallest_stack_has_room_to_report_a_panic() {
    alone(|| {
        let rig = Rig::new(sized(1, 1).stack_size(1));
        rig.submit(|| panic!("as planned")).unwrap();
        assert_eq!(rig.finish().failed, 1);
    });
}

#[test]
fn ten_thousand_pools_leave_no_thread_or_descriptor() {
    alone(|| {
        let before = descriptors();
        for round in 0..10_000 {
            let pool = sized(1 + round % 2, 2).stack_size(1 << 18).build().unwrap();
            pool.submit(|| {}).unwrap();
            pool.shutdown_timeout(LONG).unwrap();
            assert_eq!(pool.stats().completed, 1);
        }
        // The kernel lists a thread for a moment after it was joined.
        eventually(|| weirs_threads().is_empty());
        assert_eq!(descriptors(), before);
    });
}

#[test]
fn the_timer_that_retries_growth_ends_with_the_pool() {
    alone(|| {
        let rig = Rig::new(Pool::builder().elastic(0, 1).on_start(|_| Err("never")));
        rig.queue([0]);
        eventually(|| weirs_threads().iter().any(|s| s.contains("weir-timer")));
        rig.shutdown_now().unwrap();
        eventually(|| weirs_threads().is_empty());
    });
}

#[test]
fn the_timer_of_a_futures_timeout_lasts_until_the_shutdown() {
    alone(|| {
        let (rig, gate) = Rig::full(weir_pool::Overflow::Block, 1);
        let has_timer = || weirs_threads().iter().any(|s| s.contains("weir-timer"));
        eventually(|| {
            let options = rig.task().timeout(BRIEF);
            weir_queue::raw::block_on(options.submit_async(|| {})).is_err() && has_timer()
        });
        gate.open();
        rig.finish();
        eventually(|| weirs_threads().is_empty());
    });
}

#[test]
fn idle_and_paused_workers_never_wake() {
    alone(|| {
        let fixed = Rig::new(sized(3, 4).target_wait(BRIEF).max_wait(LONG));
        let elastic = Rig::new(Pool::builder().elastic(1, 4).idle_timeout(BRIEF));
        let paused = Rig::new(sized(2, 4));
        for rig in [&fixed, &elastic, &paused] {
            rig.queue(0..100);
            rig.wait().unwrap();
        }
        paused.pause().unwrap();
        paused.queue([0]);
        let activity = || {
            let threads = weirs_threads();
            let asleep = threads.iter().filter(|s| s.contains("State:\tS")).count();
            let sleeps = threads.iter().map(|s| field(s, "voluntary_ctxt_switches:"));
            (threads.len(), asleep, sleeps.sum::<u64>())
        };
        // They take a while to settle. Anything periodic would never leave a quiet stretch.
        eventually(|| {
            let before = activity();
            thread::sleep(Duration::from_millis(300));
            (before.0, before.1) == (6, 6) && activity() == before
        });
    });
}

fn pin_to_one_cpu() {
    // SAFETY: all zeros is an empty set, and the size is the set's own.
    unsafe {
        let mut cpus: libc::cpu_set_t = std::mem::zeroed();
        libc::CPU_SET(libc::sched_getcpu() as usize, &mut cpus);
        assert_eq!(libc::sched_setaffinity(0, size_of_val(&cpus), &cpus), 0);
    }
}

#[test]
fn a_worker_that_a_pinned_thread_starts_has_the_cpus_of_the_pools_creator() {
    fn own_cpus() -> String {
        let status = fs::read_to_string("/proc/thread-self/status").unwrap();
        let line = status
            .lines()
            .find(|line| line.starts_with("Cpus_allowed:"));
        line.unwrap().to_owned()
    }
    let rig = Rig::new(Pool::builder().elastic(0, 1));
    let pinned = rig.outside(|pool, _| {
        pin_to_one_cpu();
        pool.spawn(own_cpus).unwrap().wait().unwrap()
    });
    assert_eq!(pinned.join().unwrap(), own_cpus());
}

#[test]
fn the_default_size_is_the_cpus_that_the_process_may_use() {
    alone(|| {
        pin_to_one_cpu();
        let rig = Rig::new(Pool::builder().capacity(2));
        assert_eq!(rig.stats().workers, 1);
        rig.queue(0..200);
        assert_eq!(rig.finish().completed, 200);
    });
}

/// Whether ThreadSanitizer is in use, which lets no thread start after a fork.
fn has_thread_sanitizer() -> bool {
    option_env!("RUSTFLAGS").is_some_and(|flags| flags.contains("sanitizer=thread"))
}

#[test]
fn a_forked_child_is_refused_by_the_inherited_pool_and_can_make_its_own() {
    alone(|| {
        let (rig, gate) = Rig::full(Overflow::Block, 2);
        let idle = Rig::new(sized(4, 2));
        let mut owned = Some(Pool::bounded(1, 1).unwrap());
        await_others_asleep();
        forked(|| {
            assert!(rig.submit(|| {}).unwrap_err().is_closed());
            assert!(idle.try_submit(|| {}).unwrap_err().is_closed());
            assert!(idle.submit_batch(&mut vec![|| {}]).is_err());
            for call in [Pool::wait, Pool::shutdown, Pool::shutdown_now, Pool::pause] {
                assert_err!(call(&rig), Error::Forked);
            }
            assert_err!(rig.resize(2), Error::Forked);
            assert_eq!((rig.stats(), rig.log.settled()), (Stats::default(), vec![]));
            drop(owned.take());

            if !has_thread_sanitizer() {
                let (pool, log) = (Pool::bounded(4, 2).unwrap(), Log::default());
                pool.submit_batch(&mut log.tasks(0..100)).unwrap();
                pool.shutdown().unwrap();
                assert_eq!(log.ran().len(), 100);
            }
        });
        gate.open();
        assert_eq!(rig.finish().completed, 3);
    });
}

#[test]
fn a_forked_child_is_refused_by_an_inherited_group_and_can_make_its_own() {
    alone(|| {
        let rig = Rig::new(sized(1, 8));
        let old = rig.group().limit(1).build::<u32>().unwrap();
        let gate = rig.gate();
        let held = gate.task();
        let busy = move || {
            held();
            Ok(())
        };
        old.submit(busy).unwrap();
        gate.await_arrivals(1);
        old.submit(|| Ok(())).unwrap();
        await_others_asleep();
        forked(|| {
            old.cancel();
            assert!(old.submit(|| Ok(())).unwrap_err().is_closed());
            assert_err!(old.wait(), GroupError::Wait(Error::Forked));
            assert_err!(rig.group().build::<u32>(), Error::Forked);
            assert_err!(rig.scope(|_| ()), Error::Forked);
            assert_err!(rig.parallel_for(0..1, 0, drop), Error::Forked);

            if !has_thread_sanitizer() {
                let pool = Pool::bounded(1, 8).unwrap();
                let new = pool.group().build::<u32>().unwrap();
                new.submit(|| Err(1)).unwrap();
                assert_err!(new.wait(), GroupError::Failed(_));
            }
        });
        gate.open();
        old.wait().unwrap();
    });
}

/// Four threads are in `wait` when the last task ends. Each then submits one that outlasts the test.
fn every_waiter_returns(kind: Kind, wait: fn(&Pool, &Tasks) -> bool) {
    for _ in 0..10 {
        let rig = Rig::new(Pool::builder().workers(4).unbounded());
        let (tasks, last, next) = (Tasks::new(&rig, kind), rig.gate(), rig.gate());
        let (called, returned) = (AtomicUsize::new(0), AtomicUsize::new(0));
        tasks.submit(last.task());
        thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| {
                    called.fetch_add(1, SeqCst);
                    assert!(wait(&rig, &tasks));
                    tasks.submit(next.task());
                    returned.fetch_add(1, SeqCst);
                });
            }
            eventually(|| called.load(SeqCst) == 4);
            // More than once, since a thread also sleeps for a moment at a contended lock.
            (0..3).for_each(|_| await_others_asleep());
            last.open();
            // Half the time that the new tasks stay at their gate, so that their end cannot help.
            let start = Instant::now();
            eventually(|| returned.load(SeqCst) == 4 || start.elapsed() > LONG / 2);
            let returned = returned.load(SeqCst);
            next.open();
            assert_eq!(returned, 4, "{kind:?}");
        });
    }
}

#[test]
fn every_waiter_sees_the_pool_go_idle_although_each_then_submits() {
    alone(|| every_waiter_returns(Kind::Plain, |pool, _| pool.wait().is_ok()));
}

#[test]
fn every_waiter_sees_a_group_go_idle_although_each_then_submits() {
    alone(|| {
        for kind in [Kind::Group, Kind::LimitedGroup] {
            every_waiter_returns(kind, |_, group| group.wait());
        }
    });
}

/// A pool with a task that forks and returns in both processes, and others that only the parent may touch.
#[derive(Clone)]
struct Forking {
    parent: u32,
    children: mpsc::Sender<libc::pid_t>,
}

/// The exit status of a child in which an inherited task was run or dropped.
const TOUCHED: i32 = 9;

impl Forking {
    /// Calls `arrange` while the only worker is held, and checks the child that results.
    fn check(overflow: Overflow, arrange: impl FnOnce(&Rig, Self)) {
        let (parent, (children, forked)) = (std::process::id(), mpsc::channel());
        let forking = Self { parent, children };
        let handler = forking.clone();
        let builder = sized(1, 16).overflow(overflow);
        let rig = Rig::plain(builder.on_drop(move |_, _| handler.inherited()()));
        let gate = rig.occupy(1);
        arrange(&rig, forking);
        gate.open();
        let (child, mut status) = (forked.recv_timeout(LONG).unwrap(), -1);
        let start = Instant::now();
        // SAFETY: the process is this one's child, and `status` is live.
        unsafe {
            while libc::waitpid(child, &mut status, libc::WNOHANG) == 0 {
                if start.elapsed() > LONG {
                    libc::kill(child, libc::SIGKILL);
                }
                thread::sleep(BRIEF);
            }
        }
        assert!(libc::WIFEXITED(status), "the child hung or crashed");
        assert_eq!(libc::WEXITSTATUS(status), 0);
        assert_eq!(rig.finish().dropped, 0);
    }

    /// A task that forks. The child exits when its only thread ends.
    fn task(&self) -> impl FnOnce() + Send + use<> {
        let children = self.children.clone();
        move || {
            await_others_asleep();
            // SAFETY: the other threads are asleep, so the child inherits no lock that is held.
            match unsafe { libc::fork() } {
                0 => exit_with_this_thread(),
                child => children.send(child).unwrap(),
            }
        }
    }

    fn inherited(&self) -> impl FnOnce() + Send + use<> {
        let parent = self.parent;
        move || {
            if std::process::id() != parent {
                // SAFETY: it only ends the process.
                unsafe { libc::_exit(TOUCHED) }
            }
        }
    }

    /// Submits the task that forks, with more of the same owner behind it and one of every kind.
    fn submit(&self, tasks: &Tasks) {
        tasks.submit(self.task());
        (0..3).for_each(|_| tasks.submit(self.inherited()));
        for kind in Kind::ALL {
            Tasks::new(&tasks.pool, kind).submit(self.inherited());
        }
    }
}

#[test]
fn a_child_that_returns_from_the_task_that_forked_runs_no_other() {
    alone(|| {
        for kind in Kind::ALL {
            Forking::check(Overflow::Block, |rig, forking| {
                forking.submit(&Tasks::new(rig, kind));
            });
        }
    });
}

#[test]
fn a_child_that_returns_to_a_waiter_runs_no_other_task() {
    fn on_worker(parent: impl FnOnce(&Submitter, Forking) + Send + 'static) {
        Forking::check(Overflow::Block, |rig, forking| {
            let pool = rig.submitter();
            rig.submit(move || parent(&pool, forking)).unwrap();
        });
    }
    alone(|| {
        for kind in Kind::AWAITABLE {
            on_worker(move |pool, forking| {
                let tasks = Tasks::new(pool, kind);
                forking.submit(&tasks);
                tasks.wait();
            });
        }
        on_worker(|pool, forking| {
            let _forked_in_the_child = pool.scope(|scope| {
                scope.spawn(forking.task());
                scope.spawn(forking.inherited());
            });
        });
        on_worker(|pool, forking| {
            let _forked_in_the_child = pool.parallel_for(0..3, 1, |chunk| match chunk.start {
                0 => forking.task()(),
                _ => forking.inherited()(),
            });
        });
    });
}

#[test]
fn a_child_that_returns_to_a_submitter_under_caller_runs_runs_no_other_task() {
    fn when_full(submit: impl FnOnce(&Submitter, Forking) + Send + 'static) {
        Forking::check(Overflow::CallerRuns, |rig, forking| {
            while rig.try_submit(forking.inherited()).is_ok() {}
            let submitter = rig.outside(move |pool, _| submit(pool, forking));
            submitter.join().unwrap();
        });
    }
    alone(|| {
        for kind in Kind::ALL {
            when_full(move |pool, forking| {
                Tasks::new(pool, kind).submit(forking.task());
                let _refused_in_the_child = pool.submit(forking.inherited());
            });
        }
        when_full(|pool, forking| {
            let mut batch: Vec<Box<dyn FnOnce() + Send>> =
                vec![Box::new(forking.task()), Box::new(forking.inherited())];
            let _cut_short_in_the_child = pool.submit_batch(&mut batch);
        });
    });
}
