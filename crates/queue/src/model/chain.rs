//! The chain alone. Its blocks have two slots here, so a few items open, link and free them.

use std::sync::Arc;

use super::{check, on, push, retry};
use crate::store::{Miss, Store, Ticket};

/// A chain that has been sent the items below `sent`, and has given up those below `taken`.
fn chain(taken: u8, sent: u8) -> Arc<Store<u8>> {
    let chain = Store::unbounded(true, false);
    (0..sent).for_each(|item| assert_eq!(push(&chain, item), Some(item)));
    (0..taken).for_each(|item| assert_eq!(pop(&chain), Some(item)));
    Arc::new(chain)
}

/// As a buffer does it: the short path, and then the one that can change blocks.
fn pop(chain: &Store<u8>) -> Option<u8> {
    let slowly = || {
        chain
            .pop_if(|_, _| Some(()))
            .map(|(taken, ())| taken.take())
    };
    chain
        .claim_one(|_| true, |first| first.take())
        .or_else(slowly)
}

fn drain(chain: &Store<u8>) -> Vec<u8> {
    std::iter::from_fn(|| pop(chain)).collect()
}

#[test]
fn items_and_tickets_reach_a_receiver_across_blocks() {
    let ticket = |item: u8| match item % 2 {
        0 => Ticket::new(item.into(), 0, u64::from(item) + 1),
        _ => Ticket::NONE,
    };
    check(2, move || {
        let chain = chain(0, 0);
        let sender = on(&chain, move |chain| {
            (0..3).try_for_each(|item| {
                chain
                    .push::<false>(1, |_| 1, |_| (item, ticket(item)))
                    .map(drop)
            })
        });
        for item in 0..3 {
            let (taken, ()) = retry(|| chain.pop_if(|_, _| Some(())));
            assert_eq!((taken.ticket, taken.take()), (ticket(item), item));
        }
        assert_eq!(sender.join().unwrap(), Ok(()));
    });
}

#[test]
fn two_senders_cross_into_a_new_block() {
    for sent in [0, 1] {
        check(3, move || {
            let chain = chain(sent, sent);
            let other = on(&chain, |chain| [7, 8].map(|item| push(chain, item)));
            assert_eq!(push(&chain, 9), Some(9));
            // The other sender may be anywhere, even between claiming a block and linking it.
            let mut taken = drain(&chain);
            assert_eq!(other.join().unwrap(), [Some(7), Some(8)]);
            taken.extend(drain(&chain));
            assert!(matches!(taken[..], [9, 7, 8] | [7, 9, 8] | [7, 8, 9]));
        });
    }
}

#[test]
fn a_block_outlives_its_slowest_receiver() {
    for taken in [0, 1] {
        check(2, move || {
            let chain = chain(taken, 5);
            let other = on(&chain, |chain| pop(chain));
            let mut items = drain(&chain);
            items.extend(other.join().unwrap());
            items.sort_unstable();
            assert_eq!(items, Vec::from_iter(taken..5));
        });
    }
}

#[test]
fn a_block_is_reused_only_after_its_last_receiver() {
    check(3, || {
        let chain = chain(1, 4);
        // Whichever takes the third item may find the first block done, and the sender may get it.
        let slow = on(&chain, |chain| pop(chain));
        let sender = on(&chain, |chain| push(chain, 4));
        let mut items = Vec::from_iter(pop(&chain));
        items.extend(slow.join().unwrap());
        assert_eq!(sender.join().unwrap(), Some(4));
        items.extend(drain(&chain));
        items.sort_unstable();
        assert_eq!(items, [1, 2, 3, 4]);
    });
}

#[test]
fn a_close_meets_a_push_that_opens_a_block() {
    for sent in [0, 2] {
        check(4, move || {
            let chain = chain(sent, sent);
            let sender = on(&chain, |chain| push(chain, 9));
            assert!(chain.close());
            let mut taken = Vec::new();
            retry(|| {
                taken.extend(pop(&chain));
                chain.is_finished().then_some(())
            });
            assert_eq!(taken, Vec::from_iter(sender.join().unwrap()));
            let late = chain.push::<false>(1, |_| 1, |_| (0, Ticket::NONE));
            assert_eq!(late, Err(Miss::Closed));
        });
    }
}

#[test]
fn a_choosy_receiver_and_a_plain_one_share_no_item() {
    for taken in [1, 2] {
        check(3, move || {
            let chain = chain(taken, 4);
            let choosy = on(&chain, |chain| {
                let odd = chain.pop_if(|serial, _| (serial % 2 == 1).then_some(serial));
                odd.map(|(taken, serial)| (taken.take(), serial))
            });
            let mut items = Vec::from_iter(pop(&chain));
            if let Some((item, serial)) = choosy.join().unwrap() {
                assert_eq!(u64::from(item), serial);
                items.push(item);
            }
            items.extend(drain(&chain));
            items.sort_unstable();
            assert_eq!(items, Vec::from_iter(taken..4));
        });
    }
}

#[test]
fn a_receiver_takes_only_what_another_has_seen_written() {
    check(3, || {
        let chain = chain(0, 1);
        // Whoever takes the first item looks ahead, and the other may go by what it saw.
        let sender = on(&chain, |chain| push(chain, 1));
        let other = on(&chain, |chain| pop(chain));
        let mut items = Vec::from_iter(pop(&chain));
        items.extend(other.join().unwrap());
        assert_eq!(sender.join().unwrap(), Some(1));
        items.extend(drain(&chain));
        items.sort_unstable();
        assert_eq!(items, [0, 1]);
    });
}
