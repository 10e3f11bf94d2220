//! How much stack the pool's calls need: in chains, in nested waits, and on small threads.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::thread;

use weir_pool::{Overflow, Pool, Submitter};

use crate::kinds::{Kind, Tasks};
use crate::rig::{Rig, Watchdog, sized};

const LINKS: u32 = 25_000;
/// About twenty bytes for each link, which is less than any nested call takes.
const CHAIN_STACK: usize = 512 << 10;
const DEPTH: u32 = 10_000;
/// Room for `DEPTH` levels of the largest frames, which are AddressSanitizer's.
const NESTING_STACK: usize = 512 << 20;

fn on_a_stack_of(bytes: usize, test: impl FnOnce() + Send + 'static) {
    let thread = thread::Builder::new().stack_size(bytes).spawn(test);
    thread.unwrap().join().unwrap();
}

/// A task that fills the pool and then submits the next one.
fn link(tasks: Tasks, count: Arc<AtomicU32>) {
    if count.fetch_add(1, Relaxed) + 1 < LINKS {
        let _full_already = tasks.pool.try_submit(|| {});
        let next = tasks.clone();
        tasks.submit(move || link(next, count));
    }
}

fn run_chains(start: fn(&Rig, Tasks, Arc<AtomicU32>)) {
    for kind in [Kind::Plain, Kind::Handle, Kind::Group, Kind::LimitedGroup] {
        let builder = sized(1, 1).overflow(Overflow::CallerRuns);
        let rig = Rig::new(builder.stack_size(CHAIN_STACK));
        let (tasks, count) = (Tasks::new(&rig, kind), Arc::default());
        start(&rig, tasks.clone(), Arc::clone(&count));
        rig.wait().unwrap();
        assert!(tasks.wait());
        assert_eq!(count.load(Relaxed), LINKS, "{kind:?}");
        rig.finish();
    }
}

#[test]
fn a_chain_under_caller_runs_needs_little_of_a_workers_stack() {
    run_chains(|rig, tasks, count| rig.submit(move || link(tasks, count)).unwrap());
}

#[test]
fn a_chain_under_caller_runs_needs_little_of_an_outside_threads_stack() {
    run_chains(|rig, tasks, count| {
        let gate = rig.occupy(1);
        on_a_stack_of(CHAIN_STACK, move || link(tasks, count));
        gate.open();
    });
}

/// `nest` returns how many levels it went down.
fn nests(nest: fn(&Submitter, u32) -> u32) {
    // ThreadSanitizer records at most 65,536 frames of a thread.
    let is_traced = option_env!("RUSTFLAGS").is_some_and(|f| f.contains("sanitizer=thread"));
    let depth = if is_traced { DEPTH / 10 } else { DEPTH };
    let rig = Rig::new(sized(1, 4).stack_size(NESTING_STACK));
    assert_eq!(rig.on_worker(move |pool, _| nest(pool, depth)), depth);
    assert_eq!(rig.finish().completed, u64::from(depth) + 1);
}

#[test]
fn waits_for_handles_nest_deeply() {
    fn nest(pool: &Submitter, depth: u32) -> u32 {
        let inner = pool.clone();
        match depth {
            0 => 0,
            _ => {
                let child = pool.spawn(move || nest(&inner, depth - 1)).unwrap();
                child.wait().unwrap() + 1
            }
        }
    }
    nests(nest);
}

#[test]
fn waits_for_groups_nest_deeply() {
    fn nest(pool: &Submitter, depth: u32) -> u32 {
        if depth == 0 {
            return 0;
        }
        let kind = [Kind::Group, Kind::LimitedGroup][depth as usize % 2];
        let (group, below) = (Tasks::new(pool, kind), Arc::new(AtomicU32::new(0)));
        let (inner, result) = (pool.clone(), Arc::clone(&below));
        group.submit(move || result.store(nest(&inner, depth - 1), Relaxed));
        assert!(group.wait());
        below.load(Relaxed) + 1
    }
    nests(nest);
}

#[test]
fn scopes_nest_deeply() {
    fn nest(pool: &Submitter, depth: u32) -> u32 {
        let mut levels = 0;
        if depth > 0 {
            pool.scope(|s| s.spawn(|| levels = nest(pool, depth - 1) + 1))
                .unwrap();
        }
        levels
    }
    nests(nest);
}

#[test]
fn a_pool_lives_on_a_small_stack() {
    let _watchdog = Watchdog::new();
    // The larger is what musl gives a thread by default.
    let kib = if cfg!(debug_assertions) { 128 } else { 32 };
    on_a_stack_of(kib << 10, || {
        for builder in [sized(2, 4).priorities(true), Pool::builder().unbounded()] {
            let pool = builder.build().unwrap();
            for kind in Kind::ALL {
                let tasks = Tasks::new(&pool, kind);
                (0..20).for_each(|_| tasks.submit(|| {}));
                assert!(tasks.wait());
            }
            pool.scope(|s| s.spawn(|| {})).unwrap();
            pool.resize(3).unwrap();
            pool.shutdown().unwrap();
            assert_eq!(pool.stats().completed, 101);
        }
    });
}

#[test]
fn a_task_of_64_kib_is_submitted_on_a_default_stack() {
    fn large() -> impl FnOnce() + Send {
        let bytes = [7_u8; 64 << 10];
        move || assert!(bytes.iter().all(|&byte| byte == 7))
    }
    let submits: [fn(&weir_pool::Pool); 4] = [
        |pool| assert!(pool.submit(large()).is_ok()),
        |pool| assert!(pool.spawn(large()).is_ok()),
        |pool| {
            let (group, task) = (pool.group().build::<()>().unwrap(), large());
            assert!(group.submit(move || (task(), Ok(())).1).is_ok());
        },
        |pool| {
            pool.shutdown().unwrap();
            pool.try_submit(large()).unwrap_err().into_inner()();
        },
    ];
    let pool = weir_pool::Pool::bounded(1, 1).unwrap();
    for submit in submits {
        let builder = std::thread::Builder::new().stack_size(2 << 20);
        std::thread::scope(|scope| _ = builder.spawn_scoped(scope, || submit(&pool)).unwrap());
    }
    assert_eq!((pool.stats().completed, pool.stats().failed), (3, 0));
}
