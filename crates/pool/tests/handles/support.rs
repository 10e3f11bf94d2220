//! A pool that logs its drops and panics, and the means to hold its workers.

use std::ops::Deref;
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use weir_pool::{Builder, DropReason, Pool, TaskError};

pub use crate::common::{BRIEFLY, eventually};
use crate::common::{LONG, quiet_panic, watched_for};

/// A delay that no test lives to see the end of.
pub const AGES: Duration = Duration::from_secs(3600);

/// Runs a test under a watchdog.
pub fn watched(test: impl FnOnce() + Send + 'static) {
    watched_for(LONG, test);
}

pub fn let_pass(time: Instant) {
    eventually(|| Instant::now() > time);
}

/// Panics without the noise of the panic hook.
pub fn boom() {
    quiet_panic("boom");
}

#[track_caller]
pub fn reason<T: std::fmt::Debug>(outcome: Result<T, TaskError>) -> DropReason {
    match outcome {
        Err(TaskError::Dropped(reason)) => reason,
        other => panic!("not dropped: {other:?}"),
    }
}

pub struct Logged {
    pool: Pool,
    drops: Arc<Mutex<Vec<DropReason>>>,
    panics: Receiver<()>,
}

impl Logged {
    pub fn new(builder: Builder) -> Self {
        let drops = Arc::<Mutex<Vec<_>>>::default();
        let (log, (panicked, panics)) = (Arc::clone(&drops), mpsc::channel());
        let builder = builder
            .on_drop(move |_, reason| log.lock().unwrap().push(reason))
            .on_panic(move |_| panicked.send(()).unwrap());
        let pool = builder.build().unwrap();
        Self {
            pool,
            drops,
            panics,
        }
    }

    pub fn with_workers(workers: usize) -> Self {
        Self::new(Pool::builder().workers(workers))
    }

    /// What the drop handler has seen.
    pub fn drops(&self) -> Vec<DropReason> {
        self.drops.lock().unwrap().clone()
    }

    /// How many panics the panic handler has seen since the last call.
    pub fn panics(&self) -> usize {
        self.panics.try_iter().count()
    }

    /// Accepted, completed, dropped, queued and scheduled.
    pub fn counts(&self) -> [u64; 5] {
        let s = self.stats();
        [s.accepted, s.completed, s.dropped, s.queued, s.scheduled]
    }

    /// Keeps one worker busy until the result is dropped.
    pub fn hold(&self) -> Sender<()> {
        let ((release, released), (started, start)) = (mpsc::channel(), mpsc::channel());
        let task = move || {
            started.send(()).unwrap();
            released.recv().unwrap_err();
        };
        self.submit(task).unwrap();
        start.recv().unwrap();
        release
    }
}

impl Deref for Logged {
    type Target = Pool;

    fn deref(&self) -> &Pool {
        &self.pool
    }
}
