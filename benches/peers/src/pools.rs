//! The thread pools that a C or Rust programmer would pick today.

use weir_bench_harness::workload::footprint::{WORKERS, start_and_stop, start_and_stop_pool};
use weir_bench_harness::workload::pool::{CAPACITY, Load, Pool, run, some_with_results};
use weir_bench_harness::workload::tally::record;
use weir_bench_harness::{Contender, Reading, Shape, built};

use crate::c;
use crate::channel_pools::{self, Boxed, Unboxed};

/// The peers that start tasks in the order of their submission, also when tasks submit them.
pub const FIRST_IN_FIRST_OUT: &[&str] = &[
    "pthread",
    "gthreadpool",
    "onetbb",
    "rayon-fifo",
    "threadpool",
    "crossbeam-boxed",
    "crossbeam-unbounded",
    "crossfire-unbounded",
];

/// The peers that make a submitter wait once [`CAPACITY`] tasks are queued.
pub const BOUNDED: &[&str] = &[
    "pthread",
    "crossbeam",
    "crossbeam-boxed",
    "crossfire",
    "crossfire-mpsc",
];

/// The peers written in C or C++, with what to do when one is missing.
const LIBRARIES: [(&str, &str); 6] = [
    ("pthread", "run `make bench-build`"),
    ("thread-per-task", "run `make bench-build`"),
    ("gthreadpool", "install libglib2.0-dev"),
    ("libuv", "install libuv1-dev"),
    ("onetbb", "install libtbb-dev"),
    ("moodycamel", "install libconcurrentqueue-dev"),
];

fn can_run(name: &str, load: Load) -> bool {
    match load {
        // A libuv task may not queue work, and a tree of threads runs out of them. The bounded
        // channels would deadlock, and their unbounded forms run in any case.
        Load::Tree => !matches!(
            name,
            "libuv" | "thread-per-task" | "crossbeam" | "crossfire" | "crossfire-mpsc"
        ),
        // Every unbounded pool grows, and a few are enough to show it. Some of the others would
        // take minutes, or about a gigabyte.
        Load::Backlog => {
            BOUNDED.contains(&name) || matches!(name, "gthreadpool" | "rayon" | "threadpool")
        }
        Load::Idle => name != "thread-per-task",
        _ => true,
    }
}

/// Every peer that can run `load`.
pub fn contenders(load: Load, shape: Shape) -> Vec<Contender> {
    fn peer<P: Pool>(
        name: &'static str,
        load: Load,
        shape: Shape,
        start: impl Fn() -> P + 'static,
    ) -> Option<Contender> {
        can_run(name, load)
            .then(|| Contender::peer(name, move |items| run(start(), load, shape, items)))
    }

    let workers = shape.receivers;
    // These peers would deadlock if their tasks submitted to a full queue.
    let capacity = (load != Load::Tree).then_some(CAPACITY);
    let libraries = LIBRARIES.map(|(name, remedy)| {
        let path = built(&format!("bench/lib{}_peer.so", name.replace('-', "_")));
        let file = path.clone();
        let start = move || c::Peer::start(&path, workers, capacity.unwrap_or(0));
        Some(peer(name, load, shape, start)?.needs(&file, remedy))
    });
    let crates = [
        peer("rayon", load, shape, move || Rayon(rayon(workers))),
        peer("rayon-fifo", load, shape, move || RayonFifo(rayon(workers))),
        peer("threadpool", load, shape, move || {
            ThreadPool(threadpool::ThreadPool::new(workers))
        }),
        peer("crossbeam", load, shape, move || {
            channel_pools::crossbeam::<Unboxed>(workers, Some(CAPACITY))
        }),
        peer("crossbeam-unbounded", load, shape, move || {
            channel_pools::crossbeam::<Unboxed>(workers, None)
        }),
        peer("crossbeam-boxed", load, shape, move || {
            channel_pools::crossbeam::<Boxed>(workers, capacity)
        }),
        peer("crossfire", load, shape, move || {
            channel_pools::crossfire(workers, CAPACITY)
        }),
        peer("crossfire-unbounded", load, shape, move || {
            channel_pools::crossfire_unbounded(workers)
        }),
        peer("crossfire-mpsc", load, shape, || {
            channel_pools::crossfire_mpsc(CAPACITY)
        })
        .filter(|_| workers == 1),
        peer("kanal", load, shape, move || channel_pools::kanal(workers)).map(Contender::spinning),
    ];
    libraries.into_iter().chain(crates).flatten().collect()
}

/// The peers for [`some_with_results`]: bounded channels, with a one-shot channel for each result.
pub fn with_results(workers: usize) -> [Contender; 2] {
    fn measure(pool: impl Pool, items: u64) -> Reading {
        let spawn = |number| {
            let (sender, receiver) = tokio::sync::oneshot::channel();
            pool.submit(move || {
                record(number);
                sender.send(number).expect("a waiter");
            });
            receiver
        };
        some_with_results(
            items,
            |number| pool.submit(move || record(number)),
            spawn,
            |receiver| receiver.blocking_recv().expect("a result"),
        )
    }

    [
        Contender::peer("crossbeam", move |items| {
            measure(
                channel_pools::crossbeam::<Unboxed>(workers, Some(CAPACITY)),
                items,
            )
        }),
        Contender::peer("crossfire", move |items| {
            measure(channel_pools::crossfire(workers, CAPACITY), items)
        }),
    ]
}

/// The peers that run tasks one at a time and in order: a thread of their own behind a bounded channel.
pub fn serial() -> [Contender; 2] {
    const ONE: Shape = Shape {
        senders: 1,
        receivers: 1,
    };
    [
        Contender::peer("crossbeam", |items| {
            let pool = channel_pools::crossbeam::<Unboxed>(1, Some(CAPACITY));
            run(pool, Load::Empty, ONE, items)
        }),
        Contender::peer("crossfire-mpsc", |items| {
            let pool = channel_pools::crossfire_mpsc(CAPACITY);
            run(pool, Load::Empty, ONE, items)
        }),
    ]
}

/// Threads with no queue at all, and threads behind a channel.
pub fn starting_and_stopping() -> [Contender; 2] {
    let bare = |number| {
        let spawn = |index| std::thread::spawn(move || (index == 0).then(|| record(number)));
        for thread in std::array::from_fn::<_, WORKERS, _>(spawn) {
            thread.join().expect("a thread");
        }
    };
    [
        Contender::peer("bare-threads", move |rounds| start_and_stop(rounds, bare)),
        Contender::peer("crossbeam-unbounded", |rounds| {
            start_and_stop_pool(rounds, || {
                channel_pools::crossbeam::<Unboxed>(WORKERS, None)
            })
        }),
    ]
}

pub(crate) fn rayon(workers: usize) -> rayon::ThreadPool {
    rayon::ThreadPoolBuilder::new()
        .num_threads(workers)
        .build()
        .expect("a rayon pool")
}

struct Rayon(rayon::ThreadPool);

impl Pool for Rayon {
    fn submit(&self, task: impl FnOnce() + Send + 'static) {
        self.0.spawn(task);
    }
}

struct RayonFifo(rayon::ThreadPool);

impl Pool for RayonFifo {
    fn submit(&self, task: impl FnOnce() + Send + 'static) {
        self.0.spawn_fifo(task);
    }
}

struct ThreadPool(threadpool::ThreadPool);

impl Pool for ThreadPool {
    fn submit(&self, task: impl FnOnce() + Send + 'static) {
        self.0.execute(task);
    }
}
