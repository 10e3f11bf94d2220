//! Which arm a select takes when it has to wait, or would give up.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::{Duration, Instant};

use weir_queue::{Builder, MAX_SELECT_CASES, Receiver, RecvCase, Select, SelectError, Sender};
use weir_queue::{after, bounded, select};

use crate::support::{Ends, LONG, spawn_asleep, until};

/// How often the second arm runs in 200 rounds, each of which `round` plays. Equal chances give a
/// count outside this range once in 10^12 runs.
fn assert_even(round: impl Fn() -> usize) {
    let second: usize = (0..200).map(|_| round()).sum();
    assert!((50..=150).contains(&second), "{second} of 200");
}

#[test]
fn waiting_arms_on_one_rendezvous_have_equal_chances() {
    assert_even(|| {
        let (tx, rx) = bounded(0);
        let select = spawn_asleep(move || {
            select! { send(tx, &mut Some(0)) -> _ => {} send(tx, &mut Some(1)) -> _ => {} }
        });
        (rx.recv().unwrap(), select.join()).0
    });
    assert_even(|| {
        let (tx, rx) = bounded(0);
        let select = spawn_asleep(move || select! { recv(rx) -> _ => 0, recv(rx) -> _ => 1 });
        until(|| tx.try_send(()).is_ok());
        select.join()
    });
}

#[test]
fn a_biased_select_waits_with_its_first_arm_in_front() {
    for _ in 0..20 {
        let (tx, rx) = bounded(0);
        let select =
            spawn_asleep(move || select! { biased; recv(rx) -> _ => 0, recv(rx) -> _ => 1 });
        // A send that waited could arrive between the select's first attempts at the two arms.
        until(|| tx.try_send(()).is_ok());
        assert_eq!(select.join(), 0);
    }
}

/// A queue with an item that has expired, so that the next attempt on it calls `then`.
fn trap(then: impl Fn() + Send + Sync + 'static) -> (Sender<u8>, Receiver<u8>) {
    let builder = Builder::new().max_wait(Duration::from_nanos(1));
    let (tx, rx) = builder.on_drop(move |_, _| then()).build().unwrap();
    set(&tx);
    (tx, rx)
}

fn set(trap: &Sender<u8>) {
    trap.send(0).unwrap();
    std::thread::sleep(Duration::from_micros(1));
}

#[test]
fn a_select_gives_up_only_if_no_arm_is_ready_at_some_instant() {
    for timeout in [None, Some(Duration::ZERO)] {
        // One of two queues has an item at every instant, but for two rounds it is never the one
        // that is being attempted.
        let (left, right) = (bounded(1), bounded(1));
        let mover = |from: &Ends<u8>, to: &Ends<u8>| {
            let (from, to) = (from.1.clone(), to.0.clone());
            move || _ = (to.send(1), from.recv())
        };
        right.0.send(1).unwrap();
        let (to_left, move_right) = (trap(mover(&right, &left)), mover(&left, &right));
        let again = to_left.0.clone();
        let to_right = trap(move || {
            move_right();
            set(&again);
        });
        let mut cases = [&left.1, &to_left.1, &right.1, &to_right.1].map(RecvCase::new);
        let chosen = match timeout {
            None => Select::new_biased().try_select(&mut cases),
            Some(timeout) => Select::new_biased().select_timeout(&mut cases, timeout),
        };
        assert_eq!((chosen, right.1.stats().delivered), (Ok(0), 2));
    }
}

#[test]
fn a_busy_rival_does_not_keep_a_large_select_from_giving_up() {
    let ((_tx, idle), timer) = (bounded::<Instant>(1), after(LONG));
    let mut cases = Vec::from_iter((1..MAX_SELECT_CASES).map(|_| RecvCase::new(&idle)));
    cases.push(RecvCase::new(&timer));
    let (is_done, start) = (AtomicBool::new(false), Instant::now());
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while !is_done.load(SeqCst) {
                assert!(start.elapsed() < LONG, "the select never gave up");
                timer.reset(LONG).unwrap();
            }
        });
        let outcomes = [(); 3].map(|()| Select::new().try_select(&mut cases));
        is_done.store(true, SeqCst);
        assert_eq!(outcomes, [Err(SelectError::NotReady); 3]);
    });
}
