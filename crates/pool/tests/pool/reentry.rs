//! Wakers and destructors may call the pool, since it runs no user's code under a lock.

use std::pin::{Pin, pin};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Weak};
use std::task::{Context, Wake, Waker};
use std::thread;
use std::time::Duration;

use weir_pool::{CancelToken, Overflow, Pool};

use crate::kinds::{Kind, Tasks};
use crate::rig::{BRIEF, LONG, OnDrop, Rig, eventually, sized};

/// Makes calls that between them take each of a pool's locks.
#[derive(Clone)]
struct Caller {
    pool: Weak<Pool>,
    has_returned: Arc<AtomicBool>,
}

impl Caller {
    fn new(rig: &Rig) -> Self {
        Self {
            pool: Arc::downgrade(&rig.pool),
            has_returned: Arc::default(),
        }
    }

    /// Any of the calls may be refused. It only has to return.
    fn call(&self) {
        if let Some(pool) = self.pool.upgrade() {
            pool.stats();
            let _ = (pool.pause(), pool.resume(), pool.resize(1));
            let _ = pool.try_submit(|| {});
            let _ = pool.group().build::<()>().map(|group| group.cancel());
            let _ = pool.task().delay(LONG).spawn(|| {}).map(|h| h.cancel());
        }
        self.has_returned.store(true, SeqCst);
    }

    #[track_caller]
    fn await_return(&self) {
        eventually(|| self.has_returned.load(SeqCst));
    }
}

impl Wake for Caller {
    fn wake(self: Arc<Self>) {
        self.call();
    }
}

#[track_caller]
fn park(future: Pin<&mut impl Future>, waker: &Waker) {
    assert!(future.poll(&mut Context::from_waker(waker)).is_pending());
}

/// Checks that `cause` wakes `future`, and that the waker's calls return.
#[track_caller]
fn wakes(rig: &Rig, future: impl Future, cause: impl FnOnce()) {
    let (caller, future) = (Caller::new(rig), pin!(future));
    park(future, &Arc::new(caller.clone()).into());
    cause();
    caller.await_return();
}

#[test]
fn a_submitter_woken_by_a_resize() {
    let rig = Rig::new(Pool::builder().workers(1).target_wait(4 * BRIEF));
    rig.pause().unwrap();
    rig.queue([0]);
    wakes(&rig, rig.submit_async(|| {}), || rig.resize(4).unwrap());
}

#[test]
fn a_submitter_woken_by_a_cancel() {
    for kind in Kind::CANCELLABLE {
        let rig = Rig::new(sized(1, 1));
        let (_gate, tasks) = (rig.occupy(1), Tasks::new(&rig, kind));
        tasks.submit(|| {});
        wakes(&rig, rig.submit_async(|| {}), || tasks.cancel());
    }
}

#[test]
fn a_submitter_woken_by_a_worker() {
    for kind in Kind::ALL {
        let rig = Rig::new(sized(1, 1));
        let gate = rig.occupy(1);
        Tasks::new(&rig, kind).submit(|| {});
        wakes(&rig, rig.submit_async(|| {}), || gate.open());
    }
}

#[test]
fn a_submitter_woken_by_an_expiry() {
    let rig = Rig::new(sized(1, 1).max_wait(4 * BRIEF));
    rig.occupy_in_spite_of_max_wait();
    let caller = Caller::new(&rig);
    let waker = Arc::new(caller.clone()).into();
    // On a loaded machine the task in front may expire before the next is polled.
    loop {
        let mut submit = pin!(rig.submit_async(|| {}));
        let mut context = Context::from_waker(&waker);
        if submit.as_mut().poll(&mut context).is_pending() {
            return caller.await_return();
        }
    }
}

#[test]
fn a_submitter_woken_by_a_shutdown() {
    for shut_down in [Pool::shutdown_timeout, Pool::shutdown_now_timeout] {
        let (rig, _gate) = Rig::full(Overflow::Block, 1);
        wakes(&rig, rig.submit_async(|| {}), || _ = shut_down(&rig, BRIEF));
    }
}

#[test]
fn a_handle_woken_by_its_tasks_end() {
    let rig = Rig::new(sized(1, 1));
    let gate = rig.occupy(1);
    wakes(&rig, rig.spawn(|| {}).unwrap(), || gate.open());
}

#[test]
fn a_handle_woken_by_a_cancel() {
    for delay in [Duration::ZERO, LONG] {
        let (rig, token) = (Rig::new(sized(1, 1)), CancelToken::new());
        rig.occupy(1);
        let handle = rig.task().delay(delay).token(&token).spawn(|| {}).unwrap();
        wakes(&rig, handle, || token.cancel());
    }
}

#[test]
fn a_handle_woken_by_an_eviction() {
    let rig = Rig::new(sized(1, 1).overflow(Overflow::DropOldest));
    rig.occupy(1);
    wakes(&rig, rig.spawn(|| {}).unwrap(), || rig.queue([0]));
}

#[test]
fn a_handle_woken_by_an_expiry() {
    let rig = Rig::new(sized(1, 4).max_wait(BRIEF));
    rig.occupy_in_spite_of_max_wait();
    wakes(&rig, rig.spawn(|| {}).unwrap(), || {
        thread::sleep(2 * BRIEF);
        rig.queue([0]);
    });
}

#[test]
fn a_handle_woken_by_a_shutdown() {
    for delay in [Duration::ZERO, LONG] {
        let rig = Rig::new(sized(1, 1));
        rig.occupy(1);
        let handle = rig.task().delay(delay).spawn(|| {}).unwrap();
        wakes(&rig, handle, || _ = rig.shutdown_now_timeout(BRIEF));
    }
}

#[test]
fn a_shutdown_woken_by_the_last_worker() {
    let rig = Rig::new(sized(1, 1));
    let gate = rig.occupy(1);
    wakes(&rig, rig.shutdown_async(), || gate.open());
}

#[test]
fn the_destructor_of_a_waker_that_is_replaced_or_given_up() {
    struct Last(Caller);
    impl Wake for Last {
        fn wake(self: Arc<Self>) {}
    }
    impl Drop for Last {
        fn drop(&mut self) {
            self.0.call();
        }
    }
    fn check(rig: &Rig, future: impl Future) {
        let (mut future, callers) = (Box::pin(future), [(); 2].map(|()| Caller::new(rig)));
        for caller in &callers {
            park(future.as_mut(), &Arc::new(Last(caller.clone())).into());
        }
        drop(future);
        // The pool may keep the last waker until the task has ended.
        let _ = rig.shutdown_now_timeout(BRIEF);
        callers.iter().for_each(Caller::await_return);
    }
    let (rig, _gate) = Rig::full(Overflow::Block, 1);
    check(&rig, rig.submit_async(|| {}));
    let rig = Rig::new(sized(1, 1));
    rig.occupy(1);
    check(&rig, rig.spawn(|| {}).unwrap());
}

#[test]
fn the_destructor_of_a_dropped_task() {
    let causes: [fn(&Rig, &Tasks); 3] = [
        |rig, _| rig.queue([0]),
        |rig, _| _ = rig.shutdown_now_timeout(BRIEF),
        |rig, tasks| {
            tasks.cancel();
            // This evicts a plain task, which cannot be cancelled.
            rig.queue([0]);
        },
    ];
    for kind in Kind::ALL {
        for cause in causes {
            let rig = Rig::plain(sized(1, 1).overflow(Overflow::DropOldest));
            let (_gate, tasks, caller) = (rig.occupy(1), Tasks::new(&rig, kind), Caller::new(&rig));
            let inside = caller.clone();
            let captured = OnDrop(move || inside.call());
            tasks.submit(move || drop(captured));
            cause(&rig, &tasks);
            caller.await_return();
        }
    }
}
