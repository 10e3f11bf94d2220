//! Items of 64 KiB on a thread with Rust's default stack. A debug build makes a copy for each move.

use futures::executor::block_on;
use futures::{SinkExt, StreamExt};
use weir_queue::{Builder, Overflow, Receiver, Sender, select};

use crate::support::LONG;

type Large = [u8; 64 << 10];
type Receive = fn(&Receiver<Large>) -> Option<u8>;

const SENDS: [fn(&Sender<Large>); 6] = [
    |tx| assert!(tx.send([7; 64 << 10]).is_ok()),
    |tx| assert!(tx.send_timeout([7; 64 << 10], LONG).is_ok()),
    |tx| assert!(tx.send_batch(&mut vec![[7; 64 << 10]]).is_ok()),
    |tx| assert!(block_on(tx.send_async([7; 64 << 10])).is_ok()),
    |tx| {
        // `SinkExt::send` alone would take most of the stack.
        let mut sink = tx.clone().into_sink();
        assert!(sink.start_send_unpin([7; 64 << 10]).is_ok() && block_on(sink.flush()).is_ok());
    },
    |tx| assert!(select! { send(tx, &mut Some([7; 64 << 10])) -> sent => sent.is_ok() }),
];

const RECEIVES: [Receive; 6] = [
    |rx| Some(rx.recv().ok()?[9]),
    |rx| Some(rx.iter().next()?[9]),
    |rx| {
        let mut items = Vec::new();
        rx.recv_batch(&mut items, 2).ok().map(|_| items[0][9])
    },
    |rx| Some(block_on(rx.recv_async()).ok()?[9]),
    |rx| Some(block_on(rx.clone().into_stream().next())?[9]),
    |rx| select! { recv(rx) -> item => Some(item.ok()?[9]) },
];

fn on_a_default_stack<'s>(
    scope: &'s std::thread::Scope<'s, '_>,
    name: String,
    work: impl FnOnce() + Send + 's,
) {
    let builder = std::thread::Builder::new().name(name).stack_size(2 << 20);
    builder.spawn_scoped(scope, work).unwrap();
}

#[test]
fn every_call_works_on_every_kind_of_queue() {
    let builders: [fn() -> Builder<Large>; 5] = [
        || Builder::new().capacity(0),
        || Builder::new().capacity(1),
        || Builder::new().unbounded(),
        || {
            Builder::new()
                .unbounded()
                .max_wait(LONG)
                .max_weight(1, |_| 1)
        },
        || {
            Builder::new()
                .capacity(1)
                .overflow(Overflow::DropOldest)
                .on_drop(|_, _| ())
        },
    ];
    for (kind, builder) in builders.into_iter().enumerate() {
        for (form, (send, receive)) in SENDS.into_iter().zip(RECEIVES).enumerate() {
            let (tx, rx) = builder().build().unwrap();
            std::thread::scope(|scope| {
                on_a_default_stack(scope, format!("send {kind} {form}"), move || {
                    (0..40).for_each(|_| send(&tx))
                });
                on_a_default_stack(scope, format!("recv {kind} {form}"), move || {
                    assert_eq!(receive(&rx), Some(7));
                    while receive(&rx).is_some() {}
                });
            });
        }
    }
}

#[test]
fn a_select_may_have_several_such_arms() {
    let ((tx, rx), (_tx, idle)) = (
        weir_queue::bounded::<Large>(1),
        weir_queue::unbounded::<Large>(),
    );
    let trade = || {
        let mut slot = Some([7; 64 << 10]);
        for _ in 0..2 {
            assert!(select! {
                recv(rx) -> item => item.is_ok(),
                recv(idle) -> _ => false,
                send(tx, &mut slot) -> sent => sent.is_ok(),
            });
        }
    };
    std::thread::scope(|scope| on_a_default_stack(scope, "select".into(), trade));
}
