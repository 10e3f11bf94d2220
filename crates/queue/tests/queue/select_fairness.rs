//! Which arm a select takes when it has to wait, or would give up.

use std::time::Duration;

use weir_queue::{Builder, Receiver, RecvCase, Select, Sender, bounded, select};

use crate::support::{SHORT, spawn_asleep, until};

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
        tx.send(()).unwrap();
        assert_eq!(select.join(), 0);
    }
}

/// Three queues, of which the first or the last has an item at every instant. An attempt on the one
/// between them finds an expired item, whose drop handler moves that item from the last to the first.
fn queues_with_a_moving_item() -> ([Receiver<u8>; 3], Sender<u8>) {
    let ((to_first, first), (to_last, last)) = (bounded(1), bounded(1));
    to_last.send(1).unwrap();
    let from_last = last.clone();
    let mover = move |_, _| {
        let _open = &to_last;
        to_first.send(1).unwrap();
        from_last.recv().unwrap();
    };
    let (tx, between) = Builder::new()
        .max_wait(Duration::from_nanos(1))
        .on_drop(mover)
        .build()
        .unwrap();
    tx.send(0).unwrap();
    std::thread::sleep(SHORT);
    ([first, between, last], tx)
}

#[test]
fn a_select_gives_up_only_if_no_arm_is_ready_at_some_instant() {
    let (queues, _open) = queues_with_a_moving_item();
    let mut cases = queues.each_ref().map(RecvCase::new);
    assert_eq!(Select::new_biased().try_select(&mut cases), Ok(0));
    let ([first, between, last], _open) = queues_with_a_moving_item();
    assert!(select! {
        biased;
        recv(first) -> _ => true,
        recv(between) -> _ => false,
        recv(last) -> _ => false,
        default(Duration::ZERO) => false,
    });
}
