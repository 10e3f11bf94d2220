//! Carrying a value from a submitter to its task.
#![cfg(not(loom))]

mod common;

use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, OnceLock, Weak, mpsc};

use weir_pool::{Builder, CancelToken, Group, Overflow, Pool, Repeat, TaskError};
use weir_queue::raw::block_on;

use common::{BRIEFLY, LONG, POLICIES, Watchdog, quiet_panic};

thread_local!(static REQUEST: Cell<u32> = const { Cell::new(0) });

/// It has no guard, so a panic that unwound through it would leave the value behind.
fn with_request(request: &u32, task: &mut dyn FnMut()) {
    let outer = REQUEST.replace(*request);
    task();
    REQUEST.set(outer);
}

fn carrying() -> Builder {
    Pool::builder()
        .workers(1)
        .carry(|| REQUEST.get(), with_request)
}

/// The requests that tasks have seen.
struct Seen(mpsc::Sender<u32>, mpsc::Receiver<u32>);

impl Seen {
    fn new() -> Self {
        let (sender, receiver) = mpsc::channel();
        Self(sender, receiver)
    }

    fn task(&self) -> impl Fn() + Send + Sync + use<> {
        let sender = self.0.clone();
        move || _ = sender.send(REQUEST.get())
    }

    /// Checks that the `tasks` which `submit` makes see a request that no earlier task had.
    #[track_caller]
    fn expect<R>(&self, tasks: usize, submit: impl FnOnce() -> R) -> R {
        REQUEST.set(REQUEST.get() + 1);
        let outcome = submit();
        (0..tasks).for_each(|_| assert_eq!(self.1.recv_timeout(LONG), Ok(REQUEST.get())));
        outcome
    }
}

#[test]
fn every_kind_of_task_is_carried() {
    let _watchdog = Watchdog::new();
    for builder in [carrying(), carrying().unbounded(), carrying().fair(true)] {
        let (pool, seen, token) = (builder.build().unwrap(), Seen::new(), CancelToken::new());
        let (task, late) = (|| seen.task(), std::time::Instant::now() + LONG);
        seen.expect(1, || pool.submit(task()).unwrap());
        seen.expect(1, || pool.try_submit(task()).unwrap());
        seen.expect(2, || pool.submit_batch(&mut vec![task(), task()]).unwrap());
        seen.expect(1, || pool.spawn(task()).unwrap());
        for options in [
            pool.task(),
            pool.task().deadline(late),
            pool.task().token(&token),
            pool.task().delay(BRIEFLY),
        ] {
            seen.expect(1, || options.submit(task()).unwrap());
        }
        seen.expect(1, || block_on(pool.submit_async(task())).unwrap());
        seen.expect(1, || block_on(pool.spawn_async(task())).unwrap());
        for group in [pool.group(), pool.group().limit(1)] {
            let (group, job): (Group, _) = (group.build().unwrap(), task());
            let job = move || {
                job();
                Ok(())
            };
            seen.expect(1, || group.submit(job).unwrap());
        }
        let borrowed = task();
        seen.expect(1, || pool.scope(|scope| scope.spawn(&borrowed)).unwrap());
        seen.expect(3, || pool.parallel_for(0..3, 1, |_| borrowed()).unwrap());
        let often = Repeat::fixed_delay(BRIEFLY).unwrap();
        seen.expect(3, || pool.task().repeat(often, task()).unwrap());
    }
}

/// A new pool times its first tasks, so only later ones could take the quick push, which captures nothing.
#[test]
fn tasks_are_still_carried_once_the_pool_is_warm() {
    let (pool, seen) = (carrying().unbounded().build().unwrap(), Seen::new());
    seen.expect(10_000, || {
        for _ in 0..5000 {
            pool.submit(seen.task()).unwrap();
            pool.spawn(seen.task()).unwrap();
        }
    });
}

#[test]
fn what_a_worker_submits_beyond_the_limit_is_carried() {
    let (pool, seen) = (carrying().capacity(1).build().unwrap(), Seen::new());
    let (inside, tasks) = (pool.submitter(), [(); 3].map(|()| seen.task()));
    let parent = move || tasks.map(|task| inside.submit(task).unwrap());
    seen.expect(3, || pool.spawn(parent).unwrap());
}

#[test]
fn a_waiting_worker_and_the_task_that_it_runs_keep_their_own_values() {
    let _watchdog = Watchdog::new();
    let pool = carrying().build().unwrap();
    let (give, take) = mpsc::channel::<weir_pool::Handle<u32>>();
    REQUEST.set(1);
    let waiter = pool.spawn(move || {
        let awaited = take.recv().unwrap().wait().unwrap();
        let panic = take.recv().unwrap().wait();
        assert!(matches!(panic, Err(TaskError::Panicked(_))));
        (awaited, REQUEST.get())
    });
    REQUEST.set(2);
    give.send(pool.spawn(|| REQUEST.get()).unwrap()).unwrap();
    give.send(pool.spawn(|| quiet_panic(())).unwrap()).unwrap();
    assert_eq!(waiter.unwrap().wait().unwrap(), (2, 1));
    assert_eq!(pool.stats().failed, 1);
}

#[test]
fn a_refused_or_dropped_task_comes_back_bare_and_its_value_is_dropped() {
    for (policy, refused, dropped) in [(Overflow::Fail, 1, 1), (Overflow::DropOldest, 0, 2)] {
        let (value, seen) = (Arc::new(()), Seen::new());
        let weak = Arc::downgrade(&value);
        let builder = carrying().carry(move || weak.upgrade(), |_, task| task());
        let builder = builder
            .capacity(1)
            .overflow(policy)
            .on_drop(|task, _| task.run());
        let pool = builder.build().unwrap();
        pool.pause().unwrap();
        REQUEST.set(1);
        pool.submit(seen.task()).unwrap();
        REQUEST.set(2);
        if let Err(error) = pool.submit(seen.task()) {
            error.into_inner()();
        }
        assert_eq!((seen.1.try_recv(), Arc::strong_count(&value)), (Ok(2), 2));
        REQUEST.set(0);
        pool.shutdown_now().unwrap();
        assert_eq!((seen.1.try_recv(), Arc::strong_count(&value)), (Ok(0), 1));
        let stats = pool.stats();
        assert_eq!((stats.rejected, stats.dropped), (refused, dropped));
    }
}

#[test]
fn a_faulty_capture_wrapper_or_destructor_costs_no_task() {
    struct Bomb;
    impl Drop for Bomb {
        fn drop(&mut self) {
            quiet_panic(());
        }
    }
    let _watchdog = Watchdog::new();
    let faulty = [
        carrying().carry::<u8>(|| quiet_panic(()), |_, task| task()),
        carrying().carry(|| Bomb, |_, task| task()),
        carrying().carry(|| (), |_, _| quiet_panic(())),
        carrying().carry(|| (), |_, _| {}),
        carrying().carry(|| (), |_, task| (0..2).for_each(|_| task())),
        carrying().carry(
            || (),
            |_, task| {
                task();
                quiet_panic(())
            },
        ),
    ];
    for builder in faulty {
        let (pool, seen) = (builder.build().unwrap(), Seen::new());
        seen.expect(1, || pool.submit(seen.task()).unwrap());
        assert_eq!(pool.spawn(|| 7).unwrap().wait().unwrap(), 7);
        pool.shutdown().unwrap();
        assert!(pool.submit(|| ()).unwrap_err().is_closed());
        let stats = pool.stats();
        assert_eq!((stats.accepted, stats.completed, stats.failed), (2, 2, 0));
        assert!(seen.1.try_recv().is_err());
    }
}

#[test]
fn wrappers_nest_in_order_and_have_returned_when_the_task_is_counted() {
    let (log, logged) = mpsc::channel();
    let (entered, gate) = (mpsc::channel(), Arc::new(std::sync::Barrier::new(2)));
    let (inner_log, held) = (log.clone(), Arc::clone(&gate));
    let builder = Pool::builder()
        .carry(
            || "outer",
            move |name, task| {
                log.send(*name).unwrap();
                task();
                entered.0.send(()).unwrap();
                held.wait();
            },
        )
        .carry(
            || "inner",
            move |name, task| {
                inner_log.send(*name).unwrap();
                task();
            },
        );
    let pool = builder.build().unwrap();
    let handle = pool.spawn(|| ()).unwrap();
    entered.1.recv_timeout(LONG).unwrap();
    let meanwhile = (handle.is_finished(), pool.stats().completed);
    gate.wait();
    assert_eq!(meanwhile, (false, 0));
    assert_eq!(logged.try_iter().collect::<Vec<_>>(), ["outer", "inner"]);
}

/// `stats` takes the scheduler's lock, and a fair pool makes every job under that.
#[test]
fn the_capture_the_wrapper_and_the_destructor_may_use_the_pool() {
    #[derive(Default)]
    struct Probe(OnceLock<Weak<Pool>>, AtomicUsize);
    struct Value(Arc<Probe>);
    impl Value {
        fn use_pool(&self) {
            self.0.0.get().unwrap().upgrade().unwrap().stats();
        }
    }
    impl Drop for Value {
        fn drop(&mut self) {
            self.use_pool();
            self.0.1.fetch_sub(1, SeqCst);
        }
    }
    let _watchdog = Watchdog::new();
    for policy in POLICIES {
        let probe = Arc::new(Probe::default());
        let shared = Arc::clone(&probe);
        let capture = move || {
            let value = Value(Arc::clone(&shared));
            shared.1.fetch_add(1, SeqCst);
            value.use_pool();
            value
        };
        let builder = Pool::builder()
            .workers(1)
            .fair(true)
            .capacity(2)
            .overflow(policy);
        let builder = builder.carry(capture, |value, task| {
            value.use_pool();
            task();
        });
        let pool = Arc::new(builder.build().unwrap());
        probe.0.set(Arc::downgrade(&pool)).unwrap();
        pool.pause().unwrap();
        (0..3).for_each(|_| _ = pool.submit_timeout(|| (), BRIEFLY));
        _ = pool.try_submit_batch(&mut vec![|| (); 3]);
        pool.task().delay(LONG).spawn(|| ()).unwrap().cancel();
        pool.resume().unwrap();
        let (seen, often) = (Seen::new(), Repeat::fixed_delay(BRIEFLY).unwrap());
        pool.task().repeat(often, seen.task()).unwrap();
        assert_eq!(seen.1.iter().take(2).count(), 2);
        pool.shutdown().unwrap();
        assert_eq!(probe.1.load(SeqCst), 0, "a value was not dropped");
    }
}
