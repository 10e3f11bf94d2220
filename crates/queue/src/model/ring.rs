//! The ring alone, with no fence or lock nearby to order what its stamps do not.

use std::sync::Arc;

use super::{check, on, push, retry};
use crate::store::{Ring, Store, Ticket};

fn ring(capacity: usize) -> Arc<Store<u8>> {
    Arc::new(Store::bounded(Ring::new(capacity, true).unwrap()))
}

fn pop(ring: &Store<u8>, most: usize) -> Vec<u8> {
    let mut items = Vec::new();
    ring.pop_run(most, |item, _| items.push(item));
    items
}

#[test]
fn a_slot_passes_between_owners_lap_after_lap() {
    check(3, || {
        let ring = ring(1);
        let sender = on(&ring, |ring| [1, 2].map(|item| retry(|| push(ring, item))));
        let taken = [(); 2].map(|()| retry(|| pop(&ring, 1).pop()));
        assert_eq!(taken, sender.join().unwrap());
    });
}

#[test]
fn racing_senders_and_receivers_move_each_item_once() {
    check(3, || {
        let ring = ring(2);
        push(&ring, 1).unwrap();
        let other = on(&ring, |ring| (push(ring, 2), pop(ring, 2)));
        let (sent, taken) = (push(&ring, 3), pop(&ring, 1));
        let (other_sent, other_taken) = other.join().unwrap();
        let mut taken = [taken, other_taken, pop(&ring, 2), pop(&ring, 2)].concat();
        taken.sort_unstable();
        assert_eq!(
            taken,
            Vec::from_iter([Some(1), other_sent, sent].into_iter().flatten())
        );
    });
}

#[test]
fn a_ticket_travels_with_its_item() {
    check(3, || {
        let ticket = |item: u8| Ticket::new(item.into(), 0, item.into());
        let ring = ring(1);
        let sender = on(&ring, move |ring| {
            for item in [1, 2] {
                retry(|| ring.push::<false>(1, |_| 1, |_| (item, ticket(item))).ok());
            }
        });
        for item in [1, 2] {
            let (popped, ()) = retry(|| ring.pop_if(|_, _| Some(())));
            assert_eq!((popped.ticket, popped.take()), (ticket(item), item));
        }
        sender.join().unwrap();
    });
}
