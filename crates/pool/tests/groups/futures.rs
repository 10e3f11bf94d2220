//! Awaiting a group. The futures are polled by hand, so that each step is certain.

use std::pin::{Pin, pin};
use std::sync::mpsc;
use std::task::{Context, Poll, Waker};

use weir_pool::{DropReason, Error, GroupError, Overflow};
use weir_queue::raw::block_on;

use crate::common::quiet_panic;
use crate::support::*;

/// Polls a future that is not ready, and returns where its wake-up arrives.
#[track_caller]
fn pending(future: Pin<&mut (impl Future + Send)>) -> mpsc::Receiver<()> {
    let (bell, rings) = mpsc::channel();
    let waker = waker_fn::waker_fn(move || _ = bell.send(()));
    assert!(future.poll(&mut Context::from_waker(&waker)).is_pending());
    rings
}

fn poll<F: Future>(future: Pin<&mut F>) -> Poll<F::Output> {
    future.poll(&mut Context::from_waker(Waker::noop()))
}

#[test]
fn it_has_the_results_of_a_blocking_wait() {
    watched(|| {
        let pool = pool(1, 4, Overflow::Block);
        let [idle, fine, failed, panicked, cancelled] = [(); 5].map(|()| group(&pool));
        assert!(matches!(poll(pin!(idle.wait_async())), Poll::Ready(Ok(()))));
        fine.submit(|| Ok(())).unwrap();
        failed.submit(|| Err(7)).unwrap();
        panicked.submit(|| quiet_panic(())).unwrap();
        cancelled.cancel();
        cancelled.submit(|| Ok(())).unwrap();
        let outcomes =
            [fine, failed, panicked, cancelled].map(|group| block_on(group.wait_async()));
        let [
            Ok(()),
            Err(GroupError::Failed(errors)),
            Err(GroupError::Panicked),
            Err(GroupError::Dropped(DropReason::Cancelled)),
        ] = &outcomes
        else {
            panic!("{outcomes:?}");
        };
        assert_eq!(errors, &[7]);
    });
}

#[test]
fn every_waiter_returns_although_the_group_is_busy_again() {
    watched(|| {
        let pool = pool(1, 4, Overflow::Block);
        let group = group(&pool);
        let first_job = Busy::job(&group);
        let mut waits = [(); 3].map(|()| Box::pin(group.wait_async()));
        let bells = waits.each_mut().map(|wait| pending(wait.as_mut()));
        drop(first_job);
        bells.iter().for_each(|bell| bell.recv().unwrap());
        let _second_job = Busy::job(&group);
        for wait in &mut waits {
            assert!(matches!(poll(wait.as_mut()), Poll::Ready(Ok(()))));
        }
        pending(pin!(group.wait_async()));
    });
}

#[test]
fn it_waits_for_jobs_added_meanwhile_and_wakes_its_latest_waker() {
    watched(|| {
        let pool = pool(2, 4, Overflow::Block);
        let group = group(&pool);
        let (first_job, mut wait) = (Busy::job(&group), pin!(group.wait_async()));
        let old = pending(wait.as_mut());
        let second_job = Busy::job(&group);
        drop(first_job);
        eventually(|| pool.stats().completed == 1);
        let new = pending(wait.as_mut());
        drop(second_job);
        assert!(new.recv().is_ok() && old.recv().is_err());
        assert!(poll(wait).is_ready());
    });
}

#[test]
fn a_dropped_wait_takes_no_error_and_leaves_no_waker() {
    watched(|| {
        let pool = pool(1, 4, Overflow::Block);
        let group = group(&pool);
        let job = Busy::then(&group, || Err(7));
        let early = pending(pin!(group.wait_async()));
        assert_eq!(early.try_recv(), Err(mpsc::TryRecvError::Disconnected));
        let mut late = Box::pin(group.wait_async());
        let bell = pending(late.as_mut());
        drop(job);
        bell.recv().unwrap();
        drop(late);
        assert!(matches!(group.wait(), Err(GroupError::Failed(errors)) if errors == [7]));
    });
}

#[test]
fn a_job_cannot_await_its_own_group() {
    watched(|| {
        let pool = pool(1, 4, Overflow::Block);
        let group = group(&pool);
        let own = group.clone();
        let job = move || match poll(pin!(own.wait_async())) {
            Poll::Ready(Err(GroupError::Wait(Error::Deadlock))) => Ok(()),
            _ => Err(1),
        };
        group.submit(job).unwrap();
        group.wait().unwrap();
    });
}
