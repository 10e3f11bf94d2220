//! The channels and queues that a Rust programmer would pick today. A capacity of `None` is unbounded.
//!
//! Every crate runs in its flavour for many producers and many consumers, which is what Weir's queue
//! is. In the bounded cells with one consumer, crossfire's flavour for that case runs too.

use std::sync::{Arc, Mutex, mpsc};

use crossbeam_queue::ArrayQueue;
use crossbeam_utils::Backoff;
use weir_bench_harness::workload::footprint::heap_of_each;
use weir_bench_harness::workload::queue::{transfer, transfer_selecting};
use weir_bench_harness::{Contender, Reading, Shape, transfer_each, transfer_each_async};

pub(crate) fn crossbeam<T>(
    capacity: Option<usize>,
) -> (crossbeam_channel::Sender<T>, crossbeam_channel::Receiver<T>) {
    capacity.map_or_else(crossbeam_channel::unbounded, crossbeam_channel::bounded)
}

fn flume(capacity: Option<usize>) -> (flume::Sender<u64>, flume::Receiver<u64>) {
    capacity.map_or_else(flume::unbounded, flume::bounded)
}

/// Every peer that has a queue of this capacity, between threads.
pub fn contenders(capacity: Option<usize>, shape: Shape) -> Vec<Contender> {
    let kanal = move || capacity.map_or_else(kanal::unbounded, kanal::bounded);
    let mut peers = vec![
        Contender::peer("crossbeam", move |items| {
            transfer_each!(shape, items, crossbeam(capacity))
        }),
        Contender::peer("flume", move |items| {
            transfer_each!(shape, items, flume(capacity))
        }),
        Contender::peer("kanal", move |items| transfer_each!(shape, items, kanal())).spinning(),
        Contender::peer("std", move |items| match capacity {
            Some(capacity) => standard(
                shape,
                items,
                mpsc::sync_channel(capacity),
                mpsc::SyncSender::send,
            ),
            None => standard(shape, items, mpsc::channel(), mpsc::Sender::send),
        }),
    ];
    // The others have no rendezvous.
    if capacity != Some(0) {
        peers.push(Contender::peer("crossfire", move |items| {
            crossfire::detect_backoff_cfg();
            match capacity {
                Some(capacity) => {
                    transfer_each!(shape, items, crossfire::mpmc::bounded_blocking(capacity))
                }
                None => transfer_each!(shape, items, crossfire::mpmc::unbounded_blocking()),
            }
        }));
    }
    if let Some(capacity @ 1..) = capacity {
        peers.push(
            Contender::peer("array-queue", move |items| {
                array_queue(shape, items, capacity)
            })
            .spinning(),
        );
        if shape.receivers == 1 {
            peers.push(Contender::peer("crossfire-mpsc", move |items| {
                crossfire_mpsc(shape, items, capacity)
            }));
        }
    }
    peers
}

/// The heap of an empty queue of words. flume takes its room as items come, and so has none yet.
pub fn empty(capacity: Option<usize>) -> [Contender; 3] {
    let kanal = move || capacity.map_or_else(kanal::unbounded::<u64>, kanal::bounded);
    [
        Contender::peer("crossbeam", move |count| {
            heap_of_each(count, || crossbeam::<u64>(capacity))
        }),
        Contender::peer("flume", move |count| {
            heap_of_each(count, || flume(capacity))
        }),
        Contender::peer("kanal", move |count| heap_of_each(count, kanal)),
    ]
}

/// std's receiver cannot be cloned, so consumers share it behind a mutex. One alone locks it once.
fn standard<S: Clone + Send>(
    shape: Shape,
    items: u64,
    (sender, receiver): (S, mpsc::Receiver<u64>),
    send: impl Fn(&S, u64) -> Result<(), mpsc::SendError<u64>> + Sync,
) -> Reading {
    transfer(
        shape,
        items,
        (sender, Arc::new(Mutex::new(receiver))),
        |sender, items| items.for_each(|item| send(sender, item).unwrap()),
        |shared, inbox| {
            if shape.receivers == 1 {
                let receiver = shared.lock().unwrap();
                inbox.fill(|| receiver.recv().unwrap());
            } else {
                inbox.fill(|| shared.lock().unwrap().recv().unwrap());
            }
        },
    )
}

/// The receiver cannot be cloned, so it reaches the one consumer in a mutex, which is locked once.
fn crossfire_mpsc(shape: Shape, items: u64, capacity: usize) -> Reading {
    crossfire::detect_backoff_cfg();
    let (sender, receiver) = crossfire::mpsc::bounded_blocking(capacity);
    transfer(
        shape,
        items,
        (sender, &Mutex::new(receiver)),
        |sender, items| items.for_each(|item| sender.send(item).unwrap()),
        |shared, inbox| {
            let receiver = shared.lock().unwrap();
            inbox.fill(|| receiver.recv().unwrap());
        },
    )
}

/// `ArrayQueue` cannot sleep, so both ends spin and then yield, with crossbeam's own back-off.
fn array_queue(shape: Shape, items: u64, capacity: usize) -> Reading {
    fn retry<T>(attempt: impl Fn() -> Option<T>) -> T {
        let backoff = Backoff::new();
        loop {
            match attempt() {
                Some(value) => return value,
                None => backoff.snooze(),
            }
        }
    }

    let queue = ArrayQueue::new(capacity);
    transfer(
        shape,
        items,
        (&queue, &queue),
        |queue, items| items.for_each(|item| retry(|| queue.push(item).ok())),
        |queue, inbox| inbox.fill(|| retry(|| queue.pop())),
    )
}

/// The peers that have a select, receiving from four queues.
pub fn selecting(capacity: Option<usize>) -> Vec<Contender> {
    let with_crossbeam = move |items| {
        transfer_selecting(
            items,
            || crossbeam(capacity),
            |sender, item| sender.send(item).unwrap(),
            |receivers, inbox| {
                let mut select = crossbeam_channel::Select::new();
                for receiver in receivers {
                    select.recv(receiver);
                }
                inbox.fill(|| {
                    let ready = select.select();
                    let receiver = &receivers[ready.index()];
                    ready.recv(receiver).unwrap()
                });
            },
        )
    };
    let with_flume = move |items| {
        transfer_selecting(
            items,
            || flume(capacity),
            |sender, item| sender.send(item).unwrap(),
            |receivers, inbox| {
                inbox.fill(|| {
                    let cases = receivers.iter();
                    cases
                        .fold(flume::Selector::new(), |select, case| {
                            select.recv(case, Result::unwrap)
                        })
                        .wait()
                });
            },
        )
    };
    vec![
        Contender::peer("crossbeam", with_crossbeam),
        Contender::peer("flume", with_flume),
    ]
}

/// The peers between tasks, on a runtime of `workers` threads.
pub fn asynchronous(capacity: usize, shape: Shape, workers: usize) -> Vec<Contender> {
    let threads = (shape, workers);
    let mut peers = vec![
        Contender::peer("async-channel", move |items| {
            let (sender, receiver) = async_channel::bounded(capacity);
            let ends = (sender, vec![receiver; shape.receivers]);
            transfer_each_async!(threads, items, ends, send, recv)
        }),
        Contender::peer("kanal", move |items| {
            let (sender, receiver) = kanal::bounded_async(capacity);
            let ends = (sender, vec![receiver; shape.receivers]);
            transfer_each_async!(threads, items, ends, send, recv)
        }),
        Contender::peer("crossfire", move |items| {
            crossfire::detect_backoff_cfg();
            let (sender, receiver) = crossfire::mpmc::bounded_async(capacity);
            let ends = (sender, vec![receiver; shape.receivers]);
            transfer_each_async!(threads, items, ends, send, recv)
        }),
    ];
    // These receivers cannot be cloned.
    if shape.receivers == 1 {
        peers.push(Contender::peer("tokio", move |items| {
            let (sender, receiver) = tokio::sync::mpsc::channel(capacity);
            transfer_each_async!(threads, items, (sender, vec![receiver]), send, recv)
        }));
        peers.push(Contender::peer("crossfire-mpsc", move |items| {
            crossfire::detect_backoff_cfg();
            let (sender, receiver) = crossfire::mpsc::bounded_async(capacity);
            transfer_each_async!(threads, items, (sender, vec![receiver]), send, recv)
        }));
    }
    peers
}
