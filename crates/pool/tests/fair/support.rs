//! A fair pool that records what becomes of each task. Every wait in here fails rather than hangs.

use std::ops::Deref;
use std::pin::Pin;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex, mpsc};
use std::task::{Context, Poll};
use std::thread;
use std::time::Duration;

use weir_pool::{Builder, DropReason, Overflow, Pool, Refusal};

use crate::common::watched_for;
pub use crate::common::{BRIEFLY, LONG, POLICIES, eventually, quiet_panic};

/// A delay that no test lives to see the end of.
pub const AGES: Duration = Duration::from_secs(3600);

/// Runs a test under a watchdog.
pub fn watched(test: impl FnOnce() + Send + 'static) {
    watched_for(LONG, test);
}

pub fn fair(workers: usize, capacity: usize) -> Builder {
    let builder = Pool::builder().fair(true);
    builder.workers(workers).capacity(capacity)
}

#[derive(Clone)]
pub struct Rig {
    pool: Arc<Pool>,
    /// The key and the number of each task, in the order in which they started.
    ran: Arc<Mutex<Vec<(u64, u32)>>>,
    drops: Arc<Mutex<Vec<DropReason>>>,
}

impl Rig {
    pub fn new(builder: Builder) -> Self {
        let drops = Arc::<Mutex<Vec<_>>>::default();
        let log = Arc::clone(&drops);
        let builder = builder.on_drop(move |_, reason| log.lock().unwrap().push(reason));
        Self {
            pool: Arc::new(builder.build().unwrap()),
            ran: Arc::default(),
            drops,
        }
    }

    pub fn paused(builder: Builder) -> Self {
        let rig = Self::new(builder);
        rig.pause().unwrap();
        rig
    }

    /// A paused pool of 8 slots, in which key 1 is at its limit with the tasks 0 to 3.
    pub fn flooded(policy: Overflow) -> Self {
        let rig = Self::paused(fair(1, 8).overflow(policy));
        rig.add(1, 0..4);
        rig
    }

    /// A task that records its start.
    pub fn job(&self, key: u64, number: u32) -> impl FnOnce() + Send + use<> {
        let ran = Arc::clone(&self.ran);
        move || ran.lock().unwrap().push((key, number))
    }

    pub fn offer(&self, key: u64, number: u32) -> Result<(), Refusal> {
        let outcome = self.task().key(key).submit(self.job(key, number));
        outcome.map_err(|error| error.kind())
    }

    #[track_caller]
    pub fn add(&self, key: u64, numbers: impl IntoIterator<Item = u32>) {
        for number in numbers {
            self.offer(key, number).unwrap();
        }
    }

    /// Submits until the key is refused, and returns how many tasks were accepted.
    pub fn fill(&self, key: u64) -> usize {
        let options = self.task().key(key).timeout(Duration::ZERO);
        let is_accepted = |&number: &u32| options.submit(self.job(key, number)).is_ok();
        (0..).take_while(is_accepted).count()
    }

    /// Submits on another thread, and returns once that is waiting for room. It names the key.
    pub fn block(&self, key: u64, number: u32) -> thread::JoinHandle<Result<(), Refusal>> {
        self.set_key_name(key, Some(&key.to_string())).unwrap();
        let blocked = || self.key_stats(key).unwrap().blocked;
        let (before, rig) = (blocked(), self.clone());
        let thread = thread::spawn(move || rig.offer(key, number));
        eventually(|| blocked() > before);
        thread
    }

    /// Keeps a worker in a task of `key` until the result is dropped.
    pub fn hold(&self, key: u64) -> mpsc::Sender<()> {
        let ((release, released), (started, start)) = (mpsc::channel(), mpsc::channel());
        let task = move || {
            started.send(()).unwrap();
            released.recv().unwrap_err();
        };
        self.task().key(key).submit(task).unwrap();
        start.recv_timeout(LONG).unwrap();
        release
    }

    /// Runs all that is waiting.
    pub fn run(&self) {
        self.resume().unwrap();
        self.wait_timeout(LONG).unwrap();
    }

    pub fn keys_run(&self) -> Vec<u64> {
        self.ran.lock().unwrap().iter().map(|ran| ran.0).collect()
    }

    pub fn ran(&self, key: u64) -> Vec<u32> {
        let ran = self.ran.lock().unwrap();
        let of_key = ran.iter().filter(|ran| ran.0 == key);
        of_key.map(|ran| ran.1).collect()
    }

    pub fn drops(&self) -> Vec<DropReason> {
        self.drops.lock().unwrap().clone()
    }

    /// Each key with how many tasks it has waiting and running.
    pub fn loads(&self, count: usize) -> Vec<(u64, u64, u64)> {
        let top = self.top_keys(count).unwrap();
        top.iter().map(|k| (k.key, k.queued, k.running)).collect()
    }
}

impl Deref for Rig {
    type Target = Pool;

    fn deref(&self) -> &Pool {
        &self.pool
    }
}

/// A future that is polled by hand, and again only once it has been woken.
pub struct Polled<F> {
    future: Pin<Box<F>>,
    is_woken: Arc<AtomicBool>,
}

impl<F: Future> Polled<F> {
    #[track_caller]
    pub fn pending(future: F) -> Self {
        let mut polled = Self {
            future: Box::pin(future),
            is_woken: Arc::default(),
        };
        assert!(polled.poll().is_pending());
        polled
    }

    pub fn poll(&mut self) -> Poll<F::Output> {
        let is_woken = Arc::clone(&self.is_woken);
        let waker = waker_fn::waker_fn(move || is_woken.store(true, SeqCst));
        self.future.as_mut().poll(&mut Context::from_waker(&waker))
    }

    #[track_caller]
    pub fn finish(mut self) -> F::Output {
        loop {
            eventually(|| self.is_woken.swap(false, SeqCst));
            if let Poll::Ready(output) = self.poll() {
                return output;
            }
        }
    }
}
