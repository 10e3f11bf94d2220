//! A subscriber that the test steers, and ways to wait that fail rather than hang.

use std::convert::Infallible;
use std::fmt::Debug;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Condvar, Mutex};
use std::task::Poll;
use std::time::{Duration, Instant};
use std::{panic, thread};

use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};
use weir_pool::Pool;
use weir_stream::{Error, Flow, Publisher, Retry, Subscriber, Subscription};

/// Longer than anything here takes on a machine that is heavily loaded.
pub const PATIENCE: Duration = Duration::from_secs(60);

pub fn pool(workers: usize) -> Pool {
    Pool::bounded(workers, 16).unwrap()
}

/// Runs code that could block for ever on a thread of its own.
pub fn finishes<R: Send + 'static>(code: impl FnOnce() -> R + Send + 'static) -> R {
    background(code)()
}

/// Starts `code` on a thread, and gives a function that waits for its result.
pub fn background<R: Send + 'static>(
    code: impl FnOnce() -> R + Send + 'static,
) -> impl FnOnce() -> R {
    let (sender, result) = mpsc::channel();
    let thread = thread::spawn(move || _ = sender.send(code()));
    move || match result.recv_timeout(PATIENCE) {
        Ok(result) => result,
        Err(RecvTimeoutError::Timeout) => panic!("it hangs"),
        Err(RecvTimeoutError::Disconnected) => panic::resume_unwind(thread.join().unwrap_err()),
    }
}

#[track_caller]
pub fn eventually(mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < PATIENCE, "the condition never held");
        thread::sleep(Duration::from_micros(200));
    }
}

/// Holds threads until it is opened.
#[derive(Clone, Default)]
pub struct Gate(Arc<(Mutex<bool>, Condvar)>);

impl Gate {
    pub fn open(&self) {
        *self.0.0.lock().unwrap() = true;
        self.0.1.notify_all();
    }

    pub fn pass(&self) {
        let waited = self
            .0
            .1
            .wait_timeout_while(self.0.0.lock().unwrap(), PATIENCE, |open| !*open);
        assert!(!waited.unwrap().1.timed_out(), "the gate never opened");
    }
}

/// Keeps a worker busy until the returned gate is opened. It returns once the worker is held, since a
/// stream's turn can overtake a task that is still queued.
pub fn hold_worker(pool: &Pool) -> Gate {
    let (started, gate) = (Gate::default(), Gate::default());
    let (starting, held) = (started.clone(), gate.clone());
    pool.submit(move || {
        starting.open();
        held.pass();
    })
    .unwrap();
    started.pass();
    gate
}

/// A list that closures on any thread add to.
#[derive(Clone)]
pub struct Log<T>(Arc<Mutex<Vec<T>>>);

impl<T: Clone + Send> Log<T> {
    pub fn new() -> Self {
        Self(Arc::default())
    }

    pub fn writer(&self) -> impl Fn(T) + Send + Sync + Clone + use<T> {
        let entries = Arc::clone(&self.0);
        move |entry| entries.lock().unwrap().push(entry)
    }

    pub fn entries(&self) -> Vec<T> {
        self.0.lock().unwrap().clone()
    }

    pub fn len(&self) -> usize {
        self.0.lock().unwrap().len()
    }
}

/// An item that writes its number in a log when it is dropped.
pub struct Tracked(pub u32, Arc<Mutex<Vec<u32>>>);

impl Log<u32> {
    pub fn tracker(&self) -> impl Fn(u32) -> Tracked + Send + Sync + use<> {
        let entries = Arc::clone(&self.0);
        move |number| Tracked(number, Arc::clone(&entries))
    }

    /// Waits until the numbers below `count` have been logged, and checks that each was only once.
    #[track_caller]
    pub fn expect_each_once(&self, count: u32) {
        eventually(|| self.len() >= count as usize);
        let mut entries = self.entries();
        entries.sort_unstable();
        assert_eq!(entries, Vec::from_iter(0..count));
    }
}

impl Drop for Tracked {
    fn drop(&mut self) {
        self.1.lock().unwrap().push(self.0);
    }
}

#[derive(Debug, PartialEq)]
pub enum Signal<T, E> {
    Next(T),
    Error(Error<E>),
    Complete,
}

type OnNext<T> = Box<dyn FnMut(&T, &dyn Subscription) + Send>;

struct Recorder<T, E> {
    subscription: Option<Arc<dyn Subscription>>,
    subscribed: mpsc::Sender<Arc<dyn Subscription>>,
    signals: mpsc::Sender<Signal<T, E>>,
    on_next: OnNext<T>,
}

impl<T: Send + 'static, E: Send + 'static> Subscriber<T, E> for Recorder<T, E> {
    fn on_subscribe(&mut self, subscription: Arc<dyn Subscription>) {
        self.subscribed.send(Arc::clone(&subscription)).unwrap();
        self.subscription = Some(subscription);
    }

    fn on_next(&mut self, item: T) {
        (self.on_next)(&item, self.subscription.as_deref().unwrap());
        _ = self.signals.send(Signal::Next(item));
    }

    fn on_error(&mut self, error: Error<E>) {
        _ = self.signals.send(Signal::Error(error));
    }

    fn on_complete(&mut self) {
        _ = self.signals.send(Signal::Complete);
    }
}

/// The test's end of a subscriber that requests nothing by itself.
pub struct Probe<T, E = Infallible> {
    subscription: Arc<dyn Subscription>,
    signals: mpsc::Receiver<Signal<T, E>>,
}

impl<T: Send + 'static, E: Send + 'static> Probe<T, E> {
    pub fn on(publisher: impl Publisher<T, E>) -> Self {
        Self::with(publisher, |_, _| {})
    }

    /// `on_next` runs inside the subscriber's own.
    pub fn with(
        publisher: impl Publisher<T, E>,
        on_next: impl FnMut(&T, &dyn Subscription) + Send + 'static,
    ) -> Self {
        let (subscribed, subscription) = mpsc::channel();
        let (sender, signals) = mpsc::channel();
        publisher.subscribe(Recorder {
            subscription: None,
            subscribed,
            signals: sender,
            on_next: Box::new(on_next),
        });
        Self {
            subscription: subscription.try_recv().unwrap(),
            signals,
        }
    }

    pub fn request(&self, n: u64) -> &Self {
        self.subscription.request(n);
        self
    }

    pub fn subscription(&self) -> Arc<dyn Subscription> {
        Arc::clone(&self.subscription)
    }

    pub fn cancel(&self) {
        self.subscription.cancel();
    }

    /// The next signal, or `None` once the subscriber has been dropped.
    #[track_caller]
    pub fn signal(&self) -> Option<Signal<T, E>> {
        match self.signals.recv_timeout(PATIENCE) {
            Err(RecvTimeoutError::Timeout) => panic!("no signal came"),
            signal => signal.ok(),
        }
    }

    #[track_caller]
    pub fn expect_nothing_yet(&self) -> &Self {
        assert!(matches!(
            self.signals.try_recv(),
            Err(mpsc::TryRecvError::Empty)
        ));
        self
    }
}

impl<T: Send + Debug + PartialEq + 'static, E: Send + Debug + PartialEq + 'static> Probe<T, E> {
    #[track_caller]
    pub fn expect(&self, items: impl IntoIterator<Item = T>) -> &Self {
        for item in items {
            assert_eq!(self.signal(), Some(Signal::Next(item)));
        }
        self
    }

    #[track_caller]
    pub fn expect_complete(&self) {
        assert_eq!(self.signal(), Some(Signal::Complete));
        assert_eq!(self.signal(), None);
    }

    #[track_caller]
    pub fn expect_error(&self, error: Error<E>) {
        assert_eq!(self.signal(), Some(Signal::Error(error)));
        assert_eq!(self.signal(), None);
    }
}

impl<T, E> Drop for Probe<T, E> {
    fn drop(&mut self) {
        self.subscription.cancel();
    }
}

pub fn panicked<E>(message: &str) -> Error<E> {
    Error::Panicked(message.to_owned())
}

/// For `try_map`: passes the numbers below `limit`, and fails with the first that is not.
pub fn below(limit: u32) -> impl Fn(u32) -> Result<u32, u32> + Send + Sync {
    move |n| if n < limit { Ok(n) } else { Err(n) }
}

/// Gives a flow that cannot fail the error type of `below`.
pub fn fallible<S: Flow<Error = Infallible>>(flow: S) -> impl Flow<Item = S::Item, Error = u32> {
    flow.map_err(|never| match never {})
}

/// So many attempts, with waits that are as short as can be.
pub fn at_once(attempts: u32) -> Retry {
    Retry::new(attempts, Duration::from_nanos(1), Duration::from_micros(50)).unwrap()
}

/// Two attempts, with a wait that outlasts any test.
pub fn much_later() -> Retry {
    Retry::new(2, 100 * PATIENCE, 100 * PATIENCE).unwrap()
}

/// A future that has to be polled `times` more often before it is ready.
pub fn yields(mut times: u32) -> impl Future<Output = ()> {
    std::future::poll_fn(move |context| {
        if times == 0 {
            return Poll::Ready(());
        }
        times -= 1;
        context.waker().wake_by_ref();
        Poll::Pending
    })
}

/// A runner of `cases` random cases, which are the same for the same `WEIR_SEED`.
pub fn seeded(cases: u32) -> TestRunner {
    let seed = std::env::var("WEIR_SEED").map_or(1, |seed| seed.parse::<u8>().unwrap());
    let config = Config {
        cases,
        failure_persistence: None,
        max_shrink_time: 10_000,
        ..Config::default()
    };
    TestRunner::new_with_rng(
        config,
        TestRng::from_seed(RngAlgorithm::ChaCha, &[seed; 32]),
    )
}
