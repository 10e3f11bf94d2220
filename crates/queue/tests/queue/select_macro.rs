//! The `select!` macro: its arms, and when it evaluates what.

use weir_queue::{RecvError, Sender, after, bounded, select};

use crate::support::{LONG, SHORT};

#[test]
fn conditions_and_the_timeout_may_read_a_slot() {
    let (tx, rx) = bounded(1);
    let mut slot = Some(1);
    select! {
        send(tx, &mut slot) -> sent, if slot == Some(1) => sent.unwrap(),
        recv(rx) -> _, if slot.is_none() => panic!("disabled"),
        default(if slot.is_some() { LONG } else { SHORT }) => panic!("there is room"),
    }
    assert_eq!((slot, rx.try_recv()), (None, Ok(1)));
}

#[test]
fn an_operand_that_leaves_early_loses_no_item() {
    fn offer(tx: &Sender<u8>, other: Option<&Sender<u8>>, slot: &mut Option<u8>) -> Option<()> {
        select! {
            send(tx, slot) -> sent => sent.ok(),
            send(other?, &mut None) -> sent => sent.ok(),
        }
    }
    let ((tx, _rx), mut slot) = (bounded(1), Some(1));
    assert_eq!((offer(&tx, None, &mut slot), slot), (None, Some(1)));
}

#[test]
fn an_arm_that_loses_keeps_its_item() {
    for capacity in [0, 1] {
        let (tx, _rx) = bounded(capacity);
        let _ = tx.try_send(0);
        let mut slot = Some(1);
        select! {
            send(tx, &mut slot) -> _ => panic!("it is full"),
            recv(after(SHORT)) -> fired => assert!(fired.is_ok()),
        }
        assert_eq!((slot, tx.stats().rejected), (Some(1), 1 - capacity as u64));
    }
}

#[test]
fn the_last_arm_runs_when_no_other_can() {
    let (tx, rx) = bounded::<u8>(1);
    assert!(select! { recv(rx) -> _ => false, default => true });
    assert!(select! { recv(rx) -> _ => false, default(SHORT) => true });
    assert!(select! {
        recv(rx) -> _, if !rx.is_empty() => false,
        send(tx, &mut None) -> _ => false,
        else => true,
    });
}

#[test]
#[should_panic(expected = "no live case")]
fn no_live_arm_panics_rather_than_hangs() {
    let (_tx, rx) = bounded::<u8>(1);
    select! { recv(rx) -> _, if rx.is_full() => {} }
}

#[test]
fn closed_queues_are_ready_and_biased_takes_the_first() {
    let (tx, rx) = bounded(1);
    tx.close();
    for _ in 0..20 {
        let mut slot = Some(5);
        select! { biased;
            send(tx, &mut slot) -> sent => { assert_eq!(sent.unwrap_err().into_inner(), 5) }
            recv(rx) -> _ => { panic!("it comes second") }
        }
    }
    assert_eq!(select! { recv(rx) -> item => item }, Err(RecvError));
}

#[test]
fn an_operand_may_borrow_from_a_temporary() {
    use weir_queue::{Receiver, Sender, after, never};
    let (soon, is_live) = (std::time::Duration::ZERO, std::hint::black_box(true));
    let maybe: Option<&Receiver<_>> = std::hint::black_box(None);
    assert!(select! { recv(maybe.unwrap_or(&after(soon))) -> time => time.is_ok() });
    assert!(select! {
        recv(maybe.unwrap_or(&never())) -> _ => false,
        recv(maybe.unwrap_or(&after(soon))) -> _, if is_live => true,
        recv(maybe.unwrap()) -> _, if !is_live => false,
    });
    let (tx, rx) = weir_queue::bounded(1);
    let maybe: Option<&Sender<_>> = std::hint::black_box(None);
    select! { send(maybe.unwrap_or(&tx.clone()), &mut Some(1)) -> sent => sent.unwrap() }
    assert_eq!((rx.try_recv(), rx.sender_count()), (Ok(1), 1));
}

#[test]
fn a_guard_in_an_operand_is_not_held_while_the_select_waits() {
    let (tx, rx) = weir_queue::bounded(1);
    let shared = std::sync::Arc::new(std::sync::Mutex::new(rx));
    let held = std::sync::Arc::clone(&shared);
    let select = crate::support::spawn_asleep(move || {
        select! { recv(held.lock().unwrap().clone()) -> item => item }
    });
    crate::support::until(|| shared.try_lock().is_ok());
    tx.send(1).unwrap();
    assert_eq!(select.join(), Ok(1));
}

#[test]
fn an_operands_value_lives_while_the_select_waits() {
    /// An end that is open for as long as this lives.
    struct Open(weir_queue::Receiver<u8>, weir_queue::Sender<u8>);
    impl std::ops::Deref for Open {
        type Target = weir_queue::Receiver<u8>;
        fn deref(&self) -> &Self::Target {
            &self.0
        }
    }
    let open = |capacity| {
        let (tx, rx) = weir_queue::bounded(capacity);
        Open(rx, tx)
    };
    assert!(select! {
        recv(open(1)) -> _ => false,
        recv(&open(1)) -> _ => false,
        recv(*open(1)) -> _ => false,
        recv(open(1).0) -> _ => false,
        send(open(0).1, &mut Some(1)) -> _ => false,
        default => true,
    });
}
