//! What thread pools are given to do.

use std::hint::{self, black_box};
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64};
use std::thread;
use std::time::{Duration, Instant};

use super::tally::{Tally, record};
use super::work::Work;
use super::{share, together};
use crate::machine::{self, Padded};
use crate::{Metric, Reading, Shape, per_item};

/// The capacity of every bounded pool: Weir's default.
pub const CAPACITY: usize = 1024;
/// The time that the tasks would take if the CPUs did nothing else, over the time they took.
pub const OF_PERFECT: Metric = Metric("% of perfect");
/// The median time from the submit call to the task's start.
pub const P50: Metric = Metric("p50, ns");
/// The 99th percentile of the same.
pub const P99: Metric = Metric("p99, ns");
/// Calls of `malloc` and its kin.
pub const ALLOCATIONS: Metric = Metric("allocations/task");

/// A running thread pool.
pub trait Pool: Sync + 'static {
    /// Hands over a task.
    fn submit(&self, task: impl FnOnce() + Send + 'static);

    /// Hands over many tasks.
    fn submit_all(&self, tasks: impl Iterator<Item = impl FnOnce() + Send + 'static>) {
        tasks.for_each(|task| self.submit(task));
    }

    /// Does what the pool requires of a thread that has made its last submission.
    fn finish(&self) {}
}

/// What a pool is given to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Load {
    /// Tasks that only note that they ran.
    Empty,
    /// Tasks that compute for this long.
    Compute(Duration),
    /// Empty tasks whose closures hold 64 bytes.
    Closure64,
    /// Empty tasks whose closures hold 256 bytes.
    Closure256,
    /// A binary tree of empty tasks, each of which submits its children.
    Tree,
    /// One task at a time, this long after the last one ran.
    Latency(Duration),
    /// 10,000 empty tasks a second.
    Trickle,
    /// Nothing, for a millisecond per item.
    Idle,
    /// Tasks that arrive faster than they can be run.
    Backlog,
}

impl Load {
    /// What [`run`] measures under this load.
    pub fn metrics(self) -> &'static [Metric] {
        match self {
            Self::Empty | Self::Closure64 | Self::Closure256 | Self::Tree => &[Metric::PER_ITEM],
            Self::Compute(_) => &[Metric::PER_ITEM, OF_PERFECT],
            Self::Latency(_) => &[P50, P99],
            Self::Trickle => &[Metric("% of a CPU")],
            Self::Idle => &[Metric("wake-ups")],
            Self::Backlog => &[Metric::GROWTH, ALLOCATIONS],
        }
    }
}

/// Gives `items` tasks to `pool`, which has `shape.receivers` workers, and then drops it.
///
/// # Panics
/// If a task was lost or ran twice.
pub fn run<P: Pool>(pool: P, load: Load, shape: Shape, items: u64) -> Reading {
    // Lets the workers start, so that no contender is timed while it creates threads.
    let tally = Tally::expect(shape.receivers as u64);
    flood(&pool, 1, shape.receivers as u64, &tally, |number| {
        move || record(number)
    });
    tally.verify();

    let tally = Tally::expect(items);
    let senders = shape.senders;
    let empty = |number| move || record(number);
    let reading = match load {
        Load::Empty => flood(&pool, senders, items, &tally, empty),
        Load::Closure64 => flood(&pool, senders, items, &tally, carrying::<8>),
        Load::Closure256 => flood(&pool, senders, items, &tally, carrying::<32>),
        Load::Compute(length) => compute(&pool, shape, items, length, &tally),
        Load::Tree => tree(&pool, items, &tally),
        Load::Latency(pause) => latency(&pool, items, pause),
        Load::Trickle => trickle(&pool, items, &tally),
        Load::Idle => {
            flood(&pool, senders, items, &tally, empty);
            idle(Duration::from_millis(items))
        }
        Load::Backlog => backlog(&pool, items, &tally),
    };
    pool.finish();
    tally.wait();
    drop(pool);
    tally.verify();
    reading
}

/// Times `items` empty tasks, of which every hundredth returns its number. `submit` and `spawn` each
/// hand over a task that [`record`]s the number given. The results are awaited after the last submission.
///
/// # Panics
/// If a task was lost or ran twice, or a result is wrong.
pub fn some_with_results<H>(
    items: u64,
    submit: impl Fn(u64),
    spawn: impl Fn(u64) -> H,
    wait: impl Fn(H) -> u64,
) -> Reading {
    const EVERY: u64 = 100;
    let mut handles = Vec::with_capacity(items.div_ceil(EVERY) as usize);
    let (tally, start) = (Tally::expect(items), Instant::now());
    for first in (0..items).step_by(EVERY as usize) {
        handles.push((first, spawn(first)));
        (first + 1..items.min(first + EVERY)).for_each(&submit);
    }
    for (number, handle) in handles {
        assert_eq!(wait(handle), number);
    }
    tally.wait();
    let reading = per_item(start, items);
    tally.verify();
    reading
}

/// Submits as fast as the pool allows, and times until the last task has run.
fn flood<F>(
    pool: &impl Pool,
    senders: usize,
    items: u64,
    tally: &Tally,
    task: impl Fn(u64) -> F + Sync,
) -> Reading
where
    F: FnOnce() + Send + 'static,
{
    let submit = |numbers: Range<u64>| {
        pool.submit_all(numbers.map(&task));
        pool.finish();
    };
    let mut start = Instant::now();
    if senders == 1 {
        submit(0..items);
    } else {
        let job = |index| move || submit(share(items, index, senders));
        (start, _) = together((0..senders).map(job).collect());
    }
    tally.wait();
    per_item(start, items)
}

fn carrying<const WORDS: usize>(number: u64) -> impl FnOnce() + Send + 'static {
    let payload = [number; WORDS];
    move || record(black_box(&payload)[WORDS - 1])
}

/// The work of a task, and its nanoseconds. A static keeps closures to the one word of a C task.
static WORK: Padded<OnceLock<(Work, f64)>> = Padded(OnceLock::new());

/// Sets the length of [`work`], for the rest of the process, and returns its nanoseconds.
fn calibrate(length: Duration) -> f64 {
    let measure = || {
        let work = Work::lasting(length);
        (work, work.nanos())
    };
    WORK.0.get_or_init(measure).1
}

fn work() {
    WORK.0.get().expect("calibrated work").0.run();
}

fn compute(pool: &impl Pool, shape: Shape, items: u64, length: Duration, tally: &Tally) -> Reading {
    let serial = calibrate(length);
    let task = |number| {
        move || {
            work();
            record(number);
        }
    };
    let nanos = flood(pool, shape.senders, items, tally, task)[0];
    let perfect = serial / shape.receivers.min(machine::cpus().len()) as f64;
    // Scaled to the nominal length, since each process calibrates a little differently.
    vec![
        nanos * length.as_nanos() as f64 / serial,
        100.0 * perfect / nanos,
    ]
}

fn tree<P: Pool>(pool: &P, items: u64, tally: &Tally) -> Reading {
    // Statics keep the closures to one word. Relaxed: submitting the root publishes them.
    static TREE: Padded<(AtomicPtr<()>, AtomicU64)> =
        Padded((AtomicPtr::new(std::ptr::null_mut()), AtomicU64::new(0)));

    fn visit<P: Pool>(node: u64) {
        // SAFETY: `tree` stored a `&P`, and keeps it borrowed until every node has been recorded,
        // which this one is only after its last use of the pool.
        let pool = unsafe { &*TREE.0.0.load(Relaxed).cast::<P>() };
        for child in 2 * node + 1..(2 * node + 3).min(TREE.0.1.load(Relaxed)) {
            pool.submit(move || visit::<P>(child));
        }
        record(node);
    }

    TREE.0
        .0
        .store(std::ptr::from_ref(pool).cast_mut().cast(), Relaxed);
    TREE.0.1.store(items, Relaxed);
    let start = Instant::now();
    pool.submit(|| visit::<P>(0));
    tally.wait();
    per_item(start, items)
}

/// How long a submitter that is to come back hot spins for the answer before it parks: longer than
/// a wake-up on another CPU takes. A worker that is woken on the submitter's own CPU waits the spin
/// out, so a latency near this figure shows where the kernel put the worker.
const HOT_SPIN_NANOS: u64 = 50_000;

fn latency(pool: &impl Pool, items: u64, pause: Duration) -> Reading {
    // Statics keep the closures to one word. A process measures from one thread only.
    static SUBMITTER: Padded<OnceLock<(Instant, thread::Thread)>> = Padded(OnceLock::new());
    /// When the task started, in nanoseconds, or 0. Relaxed: it carries no other data.
    static STARTED: Padded<AtomicU64> = Padded(AtomicU64::new(0));
    let submitter = || {
        SUBMITTER
            .0
            .get_or_init(|| (Instant::now(), thread::current()))
    };
    let now = move || submitter().0.elapsed().as_nanos() as u64;

    let is_hot = pause.is_zero() && machine::cpus().len() > 1;
    let spin_nanos = if is_hot { HOT_SPIN_NANOS } else { 0 };
    let mut delays = Vec::with_capacity(items as usize);
    for number in 0..items {
        thread::sleep(pause);
        let sent = now();
        pool.submit(move || {
            STARTED.0.store(now(), Relaxed);
            record(number);
            submitter().1.unpark();
        });
        while STARTED.0.load(Relaxed) == 0 {
            if now() - sent < spin_nanos {
                hint::spin_loop()
            } else {
                thread::park()
            }
        }
        delays.push(STARTED.0.swap(0, Relaxed) - sent);
    }
    delays.sort_unstable();
    [50, 99]
        .map(|percent| delays[(delays.len() - 1) * percent / 100] as f64)
        .to_vec()
}

fn trickle(pool: &impl Pool, items: u64, tally: &Tally) -> Reading {
    const PERIOD: Duration = Duration::from_micros(100);
    let (start, used) = (Instant::now(), machine::cpu_time());
    for number in 0..items {
        thread::sleep((PERIOD * number as u32).saturating_sub(start.elapsed()));
        pool.submit(move || record(number));
    }
    pool.finish();
    tally.wait();
    vec![100.0 * (machine::cpu_time() - used).div_duration_f64(start.elapsed())]
}

fn idle(length: Duration) -> Reading {
    // Longer than any contender spins before it sleeps.
    thread::sleep(Duration::from_millis(30));
    let before = machine::switches_of_other_threads();
    thread::sleep(length);
    vec![(machine::switches_of_other_threads() - before) as f64]
}

fn backlog(pool: &impl Pool, items: u64, tally: &Tally) -> Reading {
    // Once everything is submitted the peak is past, and slow tasks would only cost time.
    // Relaxed: it does not matter when a worker sees that.
    static SLOW: Padded<AtomicBool> = Padded(AtomicBool::new(false));
    // Slower than most contenders submit, and yet five million take only two seconds.
    calibrate(Duration::from_nanos(400));
    SLOW.0.store(true, Relaxed);
    let (memory, allocations) = (machine::peak_memory(), machine::allocations());
    pool.submit_all((0..items).map(|number| {
        move || {
            if SLOW.0.load(Relaxed) {
                work();
            }
            record(number);
        }
    }));
    SLOW.0.store(false, Relaxed);
    pool.finish();
    tally.wait();
    let allocations = (machine::allocations() - allocations) as f64 / items as f64;
    vec![machine::peak_memory() - memory, allocations]
}
