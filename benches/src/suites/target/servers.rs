//! The pools and queues of the `target` cells. All of them refuse at their limit.

use std::thread;
use std::time::{Duration, Instant};

use weir_bench_harness::workload::arrivals::Task;
use weir_pool::{Builder, Group, Overflow, Pool, Priority};

pub const TARGET: Duration = Duration::from_millis(50);
pub const WORKERS: usize = 4;
/// The class of the tasks that go to the group, are cancelled or expire.
pub const SPECIAL: u64 = 1;
/// The capacity under a target: far more than any set-up can start in time.
const CAPACITY: usize = 1024;

#[derive(Clone, Copy)]
pub enum Limit {
    Target,
    Fixed(usize),
}

/// A running pool, or a queue with its consumers.
pub struct Server {
    offer: Box<dyn Fn(Task)>,
    join: Box<dyn FnOnce()>,
}

impl Server {
    /// Submits the task. A refusal shows as a missing record.
    pub fn offer(&self, task: Task) {
        (self.offer)(task);
    }

    /// Waits for all that was accepted.
    pub fn finish(self) {
        // This closes a queue, since the closure holds its sender.
        drop(self.offer);
        (self.join)();
    }

    fn of_pool(pool: Pool, offer: impl Fn(Task) + 'static) -> Self {
        Self {
            offer: Box::new(offer),
            join: Box::new(move || pool.shutdown().expect("the pool stops")),
        }
    }
}

fn workers(count: usize) -> Builder {
    Pool::builder().workers(count)
}

fn build(pool: Builder, limit: Limit) -> Pool {
    let pool = match limit {
        Limit::Target => pool.capacity(CAPACITY).target_wait(TARGET),
        Limit::Fixed(size) => pool.capacity(size),
    };
    let pool = pool.overflow(Overflow::Fail).build();
    pool.expect("the pool starts")
}

fn submitting(pool: Pool) -> Server {
    let submitter = pool.submitter();
    Server::of_pool(pool, move |task| _ = submitter.submit(|| task.run()))
}

pub fn plain(count: usize) -> impl Fn(Limit) -> Server {
    move |limit| submitting(build(workers(count), limit))
}

pub fn elastic(limit: Limit) -> Server {
    submitting(build(Pool::builder().elastic(1, WORKERS), limit))
}

/// Classes 0, 1 and 2 are the high, normal and low priorities.
pub fn with_priorities(limit: Limit) -> Server {
    let pool = build(workers(WORKERS).priorities(true), limit);
    let submitter = pool.submitter();
    Server::of_pool(pool, move |task| {
        let priority = [Priority::High, Priority::Normal, Priority::Low][task.class() as usize];
        let options = submitter.task().priority(priority);
        _ = options
            .expect("the pool has priorities")
            .submit(|| task.run());
    })
}

pub fn with_serial_group(limit: Limit) -> Server {
    let pool = build(workers(WORKERS), limit);
    let group: Group = pool.group().limit(1).build().expect("an open pool");
    let submitter = pool.submitter();
    Server::of_pool(pool, move |task| match task.class() {
        SPECIAL => {
            _ = group.submit(|| {
                task.run();
                Ok(())
            });
        }
        _ => _ = submitter.submit(|| task.run()),
    })
}

/// Special tasks are cancelled through their handles as soon as they are accepted.
pub fn cancelling(limit: Limit) -> Server {
    let pool = build(workers(WORKERS), limit);
    let submitter = pool.submitter();
    Server::of_pool(pool, move |task| {
        let is_unwanted = task.class() == SPECIAL;
        match submitter.spawn(|| task.run()) {
            Ok(handle) if is_unwanted => _ = handle.cancel(),
            _ => {}
        }
    })
}

/// Special tasks have a deadline that passes while they wait.
pub fn expiring(limit: Limit) -> Server {
    let pool = build(workers(WORKERS), limit);
    let submitter = pool.submitter();
    Server::of_pool(pool, move |task| {
        let patience = match task.class() {
            SPECIAL => Duration::from_micros(100),
            _ => Duration::from_secs(60),
        };
        let options = submitter.task().deadline(Instant::now() + patience);
        _ = options.submit(|| task.run());
    })
}

/// A queue whose consumers each take up to `batch` items at once.
pub fn queue(consumers: usize, batch: usize) -> impl Fn(Limit) -> Server {
    move |limit| {
        let queue = weir_queue::Builder::<Task>::new().overflow(Overflow::Fail);
        let queue = match limit {
            Limit::Target => queue.capacity(CAPACITY).target_wait(TARGET),
            Limit::Fixed(size) => queue.capacity(size),
        };
        let (sender, receiver) = queue.build().expect("a valid queue");
        let consume = |receiver: weir_queue::Receiver<Task>| {
            thread::spawn(move || {
                if batch == 1 {
                    return receiver.iter().for_each(Task::run);
                }
                let mut tasks = Vec::new();
                while receiver.recv_batch(&mut tasks, batch).is_ok() {
                    Task::run_together(tasks.drain(..));
                }
            })
        };
        let threads: Vec<_> = vec![receiver; consumers].into_iter().map(consume).collect();
        Server {
            offer: Box::new(move |task| _ = sender.send(task)),
            join: Box::new(|| threads.into_iter().for_each(|t| t.join().unwrap())),
        }
    }
}
