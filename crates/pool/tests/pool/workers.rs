//! Setting up workers: names, stacks, hooks, contexts and signal masks.

use std::any::Any;
use std::cell::Cell;
use std::convert::Infallible;
use std::error::Error as _;
use std::hint::black_box;
use std::rc::Rc;
use std::sync::{Arc, mpsc};
use std::time::Duration;
use std::{fmt, io, thread};

use weir_pool::{Error, Overflow, with_context, worker_index};

use crate::rig::{
    Gate, LONG, Later, OnDrop, Rig, Watchdog, assert_err, eventually, quiet_panic, sized,
};

#[test]
fn threads_are_named() {
    let name = |builder| Rig::new(builder).on_worker(|_, _| thread::current());
    assert_eq!(name(sized(1, 1)).name(), Some("weir-0"));
    assert_eq!(name(sized(1, 1).thread_name("dé%s")).name(), Some("dé%s-0"));
}

#[test]
fn tasks_have_the_stack_that_was_asked_for() {
    fn use_stack<const BYTES: usize>() {
        black_box(&mut [0_u8; BYTES]);
    }

    Rig::new(sized(1, 1)).on_worker(|_, _| use_stack::<{ 4 << 20 }>());
    Rig::new(sized(1, 1).stack_size(32 << 20)).on_worker(|_, _| use_stack::<{ 12 << 20 }>());
}

#[test]
fn each_worker_has_its_own_index_and_context() {
    let rig = Rig::new(sized(3, 3).context(|index| Ok::<_, Infallible>(Rc::new(index * 10))));
    let look = |_: &_, _: &_| {
        assert_eq!(with_context(|_: &String| ()), None);
        (worker_index(), with_context(|own: &Rc<usize>| **own))
    };
    let mut seen = [(); 3]
        .map(|()| rig.occupy_then(look))
        .map(|(gate, result)| {
            gate.open();
            result()
        });
    seen.sort_unstable();
    assert_eq!(seen, [0, 1, 2].map(|index| (Some(index), Some(index * 10))));
    assert_eq!(look(&rig, &rig.log), (None, None));
}

#[test]
fn a_task_has_its_workers_context_even_inside_a_task_of_another_pool() {
    let look = || (worker_index(), with_context(|own: &u8| *own));
    let rig = Rig::new(sized(1, 1).context(|_| Ok::<_, Infallible>(7_u8)));
    let (full, _gate) = Rig::full(Overflow::CallerRuns, 1);
    let other = full.submitter();
    let seen = rig.on_worker(move |pool, _| {
        let own = pool.spawn(look).unwrap();
        let guest = other.spawn(move || [look(), own.wait().unwrap()]);
        guest.unwrap().wait().unwrap()
    });
    assert_eq!(seen, [(None, None), (Some(0), Some(7))]);
}

#[test]
fn hooks_and_context_surround_the_tasks_on_the_worker() {
    let (reply, events) = mpsc::channel();
    let note = move |what| {
        let event = (what, with_context(|_: &(u8, Box<dyn Send>)| ()).is_some());
        assert_eq!(thread::current().name(), Some("weir-0"));
        reply.send(event).unwrap();
    };
    let [make, start, task, stop] = [(); 4].map(|()| note.clone());
    let context = move |_| {
        make("make");
        let note = make.clone();
        let owned: Box<dyn Send> = Box::new(OnDrop(move || note("drop")));
        Ok::<_, Infallible>((0_u8, owned))
    };
    let builder = sized(1, 1).context(context).on_stop(move |_| stop("stop"));
    let rig = Rig::new(builder.on_start(move |_| {
        start("start");
        Ok::<_, Infallible>(())
    }));
    let so_far = || Vec::from_iter(events.try_iter());
    assert_eq!(so_far(), [("make", false), ("start", true)]);
    rig.submit(move || task("task")).unwrap();
    rig.finish();
    assert_eq!(so_far(), [("task", true), ("stop", true), ("drop", false)]);
}

#[test]
fn a_failed_start_hook_fails_the_build_and_the_others_are_stopped() {
    let (_watchdog, owner, (reply, stops)) = (Watchdog::new(), Arc::new(()), mpsc::channel());
    let share = Arc::clone(&owner);
    let error = sized(4, 1)
        .context(move |_| Ok::<_, Infallible>(Arc::clone(&share)))
        .on_start(|index| match index {
            2 => Err(io::Error::from(io::ErrorKind::ConnectionRefused)),
            _ => Ok(()),
        })
        .on_stop(move |index| reply.send(index).unwrap())
        .build()
        .unwrap_err();
    let cause = error.source().unwrap().downcast_ref::<io::Error>().unwrap();
    assert_eq!(cause.kind(), io::ErrorKind::ConnectionRefused);
    let mut stopped = Vec::from_iter(stops.try_iter());
    stopped.sort_unstable();
    assert_eq!((stopped, Arc::strong_count(&owner)), (vec![0, 1, 3], 1));
}

#[test]
fn a_surplus_start_error_is_dropped_with_no_lock_held_and_may_panic() {
    /// The first of these to be dropped resizes the pool, and panics.
    struct Unruly(Later);
    impl Drop for Unruly {
        fn drop(&mut self) {
            let pool = self.0.get().unwrap();
            if pool.stats().workers == 2 {
                pool.resize(1).unwrap();
                quiet_panic(());
            }
        }
    }
    impl fmt::Debug for Unruly {
        fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("unruly")
        }
    }
    impl fmt::Display for Unruly {
        fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            fmt::Debug::fmt(self, f)
        }
    }
    impl std::error::Error for Unruly {}

    let later = Later::default();
    let pool = later.clone();
    let rig = Rig::new(sized(2, 1).on_start(move |index| match index {
        0 | 1 => Ok(()),
        _ => Err(Unruly(pool.clone())),
    }));
    later.set(&rig);
    let outcome = rig.resize(4);
    eventually(|| rig.stats().workers == 1);
    assert_err!(outcome, Error::Start(_));
}

#[test]
fn a_failed_context_fails_the_build() {
    let builder = sized(2, 1).context(|_| Err::<u8, _>("no connection"));
    let error = builder.build().unwrap_err();
    assert_eq!(error.source().unwrap().to_string(), "no connection");
}

#[test]
fn a_hook_cannot_wait_for_or_resize_its_pool_nor_add_to_a_drain() {
    let (later, (reply, results)) = (Later::default(), mpsc::channel());
    let pool = later.clone();
    let rig = Rig::new(sized(2, 1).on_stop(move |_| {
        let pool = pool.get().unwrap();
        assert_err!(pool.wait(), Error::Deadlock);
        assert_err!(pool.shutdown(), Error::Deadlock);
        assert_err!(pool.resize(3), Error::Deadlock);
        reply.send(pool.submit(|| {}).is_ok()).unwrap();
    }));
    later.set(&rig);
    rig.resize(1).unwrap();
    assert_eq!(results.recv_timeout(LONG), Ok(true));
    assert_eq!(rig.finish().completed, 1);
    assert_eq!(Vec::from_iter(results.try_iter()), [false]);
}

#[test]
fn a_retired_workers_thread_local_can_be_the_pools_last_owner() {
    thread_local! { static KEPT: Cell<Option<Box<dyn Any>>> = const { Cell::new(None) }; }

    let builder = sized(1, 1).elastic(0, 1).idle_timeout(Duration::ZERO);
    let pool = Arc::new(builder.build().unwrap());
    let (gate, (reply, dropped)) = (Gate::default(), mpsc::channel());
    let (wait, owner, submitter) = (gate.task(), Arc::clone(&pool), pool.submitter());
    let task = move || {
        // The fields are dropped in order.
        let kept = (owner, OnDrop(move || reply.send(()).unwrap()));
        KEPT.set(Some(Box::new(kept)));
        wait();
    };
    pool.submit(task).unwrap();
    drop(pool);
    gate.open();
    dropped.recv_timeout(LONG).unwrap();
    assert!(submitter.submit(|| {}).unwrap_err().is_closed());
}

#[test]
fn the_last_owner_does_not_wait_for_the_worker_that_waits_for_its_thread() {
    thread_local! { static KEPT: Cell<Option<Box<dyn Any>>> = const { Cell::new(None) }; }

    let builder = sized(1, 1).elastic(0, 1).idle_timeout(Duration::ZERO);
    let pool = Arc::new(builder.build().unwrap());
    let (gate, (reply, ran)) = (Gate::default(), mpsc::channel());
    let (held, owner) = (gate.clone(), Arc::clone(&pool));
    let task = move || KEPT.set(Some(Box::new((OnDrop(move || held.pass()), owner))));
    pool.submit(task).unwrap();
    gate.await_arrivals(1);
    // This starts a successor, which first joins the thread at the gate.
    pool.submit(move || reply.send(()).unwrap()).unwrap();
    drop(pool);
    gate.open();
    ran.recv_timeout(LONG).unwrap();
}

/// Whether this thread blocks each of SIGUSR1, SIGTERM and SIGSEGV, after it blocks `signal`.
#[cfg(unix)]
fn blocked_after(signal: Option<libc::c_int>) -> [bool; 3] {
    // SAFETY: all zeros is a valid set, and every pointer is null or points to one.
    unsafe {
        let mut set = std::mem::zeroed();
        libc::sigemptyset(&mut set);
        if let Some(signal) = signal {
            libc::sigaddset(&mut set, signal);
        }
        libc::pthread_sigmask(libc::SIG_BLOCK, &set, std::ptr::null_mut());
        libc::pthread_sigmask(libc::SIG_BLOCK, std::ptr::null(), &mut set);
        [libc::SIGUSR1, libc::SIGTERM, libc::SIGSEGV].map(|s| libc::sigismember(&set, s) == 1)
    }
}

#[cfg(unix)]
#[test]
fn workers_have_their_creators_signal_mask_whoever_starts_them() {
    let create = || {
        blocked_after(Some(libc::SIGUSR1));
        Rig::new(sized(1, 1).elastic(0, 1))
    };
    let rig = thread::spawn(create).join().unwrap();
    let mask = rig.on_worker(|_, _| blocked_after(None));
    assert_eq!(mask, [true, false, false]);
    assert_eq!(blocked_after(None), [false; 3]);
}

#[cfg(unix)]
#[test]
fn workers_can_block_every_asynchronous_signal() {
    let rig = Rig::new(sized(1, 1).block_signals(true));
    let mask = rig.on_worker(|_, _| blocked_after(None));
    assert_eq!(mask, [true, true, false]);
    assert_eq!(blocked_after(None), [false; 3]);
}
