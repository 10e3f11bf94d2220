//! Queues between threads and between tasks, select, batches, and waits that time out.

use std::ops::Range;

use weir_bench_harness::workload::BATCH;
use weir_bench_harness::workload::queue::{Inbox, time_out, transfer, transfer_selecting};
use weir_bench_harness::{
    Cell, Condition, Contender, Goal, Metric, Reading, Shape, Threads, transfer_each,
    transfer_each_async,
};
use weir_bench_peers::queues;
use weir_queue::{Receiver, RecvTimeoutError, Sender, select};

pub fn cells(threads: &Threads) -> Vec<Cell> {
    let shapes = threads.shapes_or(&[(1, 1), (4, 1), (4, 4)]);
    let mut cells = Vec::new();
    for condition in Condition::ALL {
        let capacities: &[_] = match condition {
            Condition::Quiet | Condition::Busy => &[Some(0), Some(16), Some(1024), None],
            Condition::OneCpu => &[Some(16), Some(1024)],
        };
        for &capacity in capacities {
            cells.extend(
                shapes
                    .iter()
                    .map(|&shape| between_threads(capacity, shape, condition)),
            );
        }
        if condition != Condition::OneCpu {
            for capacity in [16, 1024] {
                cells.extend(shapes.iter().map(|&shape| {
                    between_tasks(capacity, shape, threads.workers).under(condition)
                }));
                cells.push(selecting(capacity).under(condition));
            }
        }
    }
    cells.push(timing_out());
    cells
}

fn queue(capacity: Option<usize>) -> (Sender<u64>, Receiver<u64>) {
    capacity.map_or_else(weir_queue::unbounded, weir_queue::bounded)
}

fn between_threads(capacity: Option<usize>, shape: Shape, condition: Condition) -> Cell {
    let size = capacity.map_or("unbounded".to_owned(), |slots| slots.to_string());
    let weir = Contender::weir("weir", move |items| {
        transfer_each!(shape, items, queue(capacity))
    });
    let cell = Cell::new(format!("queue/{size}/{shape}"), &[Metric::PER_ITEM])
        .under(condition)
        .with_all(queues::contenders(capacity, shape));
    let level = Goal::times(1.0);
    let cell = match (capacity, condition) {
        (Some(0), _) => cell.with(weir.goal(Goal::within(1.1))),
        (None, _) => cell.with(weir.goal(level.among_sleepers())),
        (_, Condition::Quiet) => cell
            .with(weir.goal(level))
            .in_mean("Queues of capacity 16 and 1024", 1.25),
        (_, Condition::Busy | Condition::OneCpu) => cell.with(weir.goal(condition.goal(level))),
    };
    if (capacity, condition) != (Some(1024), Condition::Quiet) {
        return cell;
    }
    let batches =
        move |items| transfer(shape, items, queue(capacity), send_batches, receive_batches);
    cell.with(Contender::weir("weir-batch", batches).goal(Goal::times(2.5).against(&["weir"])))
}

fn send_batches(sender: &Sender<u64>, mut items: Range<u64>) {
    let mut batch = Vec::with_capacity(BATCH);
    while !items.is_empty() {
        batch.extend(items.by_ref().take(BATCH));
        sender.send_batch(&mut batch).unwrap();
    }
}

fn receive_batches(receiver: &Receiver<u64>, inbox: &mut Inbox) {
    let mut batch = Vec::with_capacity(BATCH);
    while inbox.wanted() > 0 {
        receiver
            .recv_batch(&mut batch, BATCH.min(inbox.wanted() as usize))
            .unwrap();
        batch.drain(..).for_each(|item| inbox.put(item));
    }
}

fn between_tasks(capacity: usize, shape: Shape, workers: usize) -> Cell {
    let weir = move |items| {
        let (sender, receiver) = queue(Some(capacity));
        let ends = (sender, vec![receiver; shape.receivers]);
        transfer_each_async!((shape, workers), items, ends, send_async, recv_async)
    };
    Cell::new(
        format!("queue/async/{capacity}/{shape}"),
        &[Metric::PER_ITEM],
    )
    .with_all(queues::asynchronous(capacity, shape, workers))
    .with(Contender::weir("weir", weir).goal(Goal::times(1.0)))
}

fn selecting(capacity: usize) -> Cell {
    let weir = move |items| -> Reading {
        transfer_selecting(
            items,
            || queue(Some(capacity)),
            |sender, item| sender.send(item).unwrap(),
            |receivers, inbox| inbox.fill(|| select_one(receivers)),
        )
    };
    Cell::new(format!("queue/select/{capacity}"), &[Metric::PER_ITEM])
        .with_all(queues::selecting(Some(capacity)))
        .with(Contender::weir("weir", weir).goal(Goal::times(1.0).against(&["crossbeam"])))
}

fn select_one(receivers: &[Receiver<u64>]) -> u64 {
    let [a, b, c, d] = receivers else {
        unreachable!("a select is over four queues")
    };
    select! {
        recv(a) -> item => item.unwrap(),
        recv(b) -> item => item.unwrap(),
        recv(c) -> item => item.unwrap(),
        recv(d) -> item => item.unwrap(),
    }
}

fn timing_out() -> Cell {
    let weir = |items| {
        let (_sender, receiver) = queue(Some(16));
        time_out(items, |timeout| {
            receiver.recv_timeout(timeout) == Err(RecvTimeoutError::Timeout)
        })
    };
    // A byte left behind by each wait would be 1 MiB.
    let weir = Contender::weir("weir", weir).goal(Goal::at_most(0.5));
    Cell::new("queue/timeouts", &[Metric::GROWTH])
        .exactly(1_000_000)
        .max_rounds(1)
        .in_any_state()
        .with(weir)
}
