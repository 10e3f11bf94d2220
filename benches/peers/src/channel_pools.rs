//! Pools made of a channel and threads that read it. These are the strongest peers for short tasks.
//!
//! A task travels as a C programmer would send it: a function and one word, with no allocation.

use std::thread::{self, JoinHandle};

use weir_bench_harness::workload::pool::Pool;

use crate::c::{self, Argument, Function};

/// What a channel carries for each task.
pub(crate) trait Task: Send + 'static {
    fn new(closure: impl FnOnce() + Send + 'static) -> Self;
    fn run(self);
}

/// A function and its argument. Only a closure of more than a word goes on the heap.
pub(crate) struct Unboxed(Function, Argument);

// SAFETY: the argument holds or owns a closure that is `Send`.
unsafe impl Send for Unboxed {}

impl Task for Unboxed {
    #[inline]
    fn new(closure: impl FnOnce() + Send + 'static) -> Self {
        let (function, argument) = c::task(closure);
        Self(function, argument)
    }

    #[inline]
    fn run(self) {
        // SAFETY: `c::task` made the pair, and this call consumes it.
        unsafe { (self.0)(self.1) }
    }
}

/// A closure on the heap, as most Rust pools hold one.
pub(crate) type Boxed = Box<dyn FnOnce() + Send>;

impl Task for Boxed {
    #[inline]
    fn new(closure: impl FnOnce() + Send + 'static) -> Self {
        Box::new(closure)
    }

    #[inline]
    fn run(self) {
        self();
    }
}

/// A pool whose `send` owns the channel's sending end.
struct ChannelPool<S, T> {
    // Dropped first, which closes the channel and so ends the workers.
    send: S,
    _workers: Workers,
    _task: std::marker::PhantomData<fn(T)>,
}

impl<S: Fn(T) + Sync + 'static, T: Task> Pool for ChannelPool<S, T> {
    fn submit(&self, task: impl FnOnce() + Send + 'static) {
        (self.send)(T::new(task));
    }
}

/// Threads that are joined when this is dropped.
struct Workers(Vec<JoinHandle<()>>);

impl Drop for Workers {
    fn drop(&mut self) {
        for worker in self.0.drain(..) {
            worker.join().expect("a worker");
        }
    }
}

/// Starts a worker for each of `receivers`. `recv` returns `None` once the channel is closed.
fn start<T: Task, R: Send + 'static>(
    send: impl Fn(T) + Sync + 'static,
    receivers: Vec<R>,
    recv: impl Fn(&R) -> Option<T> + Copy + Send + 'static,
) -> impl Pool {
    let spawn = |receiver| {
        thread::spawn(move || {
            while let Some(task) = recv(&receiver) {
                task.run();
            }
        })
    };
    ChannelPool {
        send,
        _workers: Workers(receivers.into_iter().map(spawn).collect()),
        _task: std::marker::PhantomData,
    }
}

/// [`start`], for a channel whose ends have the usual `send` and `recv`.
macro_rules! pool_of {
    ($sender:ident, $receivers:expr) => {
        start(
            move |task| assert!($sender.send(task).is_ok(), "the workers have ended"),
            $receivers,
            |receiver| receiver.recv().ok(),
        )
    };
}

/// A capacity of `None` is unbounded.
pub(crate) fn crossbeam<T: Task>(workers: usize, capacity: Option<usize>) -> impl Pool {
    let (sender, receiver) = crate::queues::crossbeam::<T>(capacity);
    pool_of!(sender, vec![receiver; workers])
}

pub(crate) fn crossfire(workers: usize, capacity: usize) -> impl Pool {
    crossfire::detect_backoff_cfg();
    let (sender, receiver) = crossfire::mpmc::bounded_blocking::<Unboxed>(capacity);
    pool_of!(sender, vec![receiver; workers])
}

pub(crate) fn crossfire_unbounded(workers: usize) -> impl Pool {
    crossfire::detect_backoff_cfg();
    let (sender, receiver) = crossfire::mpmc::unbounded_blocking::<Unboxed>();
    pool_of!(sender, vec![receiver; workers])
}

/// One worker, on the channel that crossfire has for a single consumer.
pub(crate) fn crossfire_mpsc(capacity: usize) -> impl Pool {
    crossfire::detect_backoff_cfg();
    let (sender, receiver) = crossfire::mpsc::bounded_blocking::<Unboxed>(capacity);
    pool_of!(sender, vec![receiver])
}

/// Unbounded.
pub(crate) fn kanal(workers: usize) -> impl Pool {
    let (sender, receiver) = kanal::unbounded::<Unboxed>();
    pool_of!(sender, vec![receiver; workers])
}
