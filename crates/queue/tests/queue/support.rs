//! What the tests share: threads that fail rather than hang, and items and wakers that count.

use std::future::Future;
#[cfg(unix)]
use std::os::fd::{AsRawFd, BorrowedFd};
use std::pin::Pin;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, mpsc};
use std::task::{Context, Poll, Wake, Waker};
use std::thread;
use std::time::{Duration, Instant};

use weir_queue::{Builder, DropReason, Receiver, Sender, Stats};

/// Longer than anything takes on a loaded machine. Reaching it means a hang.
pub const LONG: Duration = Duration::from_secs(30);
/// For a wait that is meant to run out.
pub const SHORT: Duration = Duration::from_millis(2);

pub type Ends<T> = (Sender<T>, Receiver<T>);

/// A thread whose `join` gives up.
pub struct Job<R>(mpsc::Receiver<R>);

pub fn spawn<R: Send + 'static>(work: impl FnOnce() -> R + Send + 'static) -> Job<R> {
    let (done, result) = mpsc::channel();
    thread::spawn(move || done.send(work()).is_ok());
    Job(result)
}

impl<R> Job<R> {
    #[track_caller]
    pub fn join(self) -> R {
        self.0.recv_timeout(LONG).expect("it hung or panicked")
    }
}

#[track_caller]
pub fn until(mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < LONG, "the condition never held");
        thread::sleep(Duration::from_micros(100));
    }
}

/// Returns once a sender is waiting for room.
#[track_caller]
pub fn until_blocked<T>(rx: &Receiver<T>) {
    let before = rx.stats().blocked;
    until(|| rx.stats().blocked > before);
}

#[track_caller]
pub fn assert_balanced(stats: Stats) {
    let fates = stats.delivered + stats.dropped + stats.queued;
    assert_eq!(stats.accepted, fates, "{stats:?}");
}

/// What a drop handler has been given.
pub struct Dropped<T>(Arc<Mutex<Vec<(T, DropReason)>>>);

impl<T> Dropped<T> {
    pub fn take(&self) -> Vec<(T, DropReason)> {
        std::mem::take(&mut self.0.lock().unwrap())
    }
}

pub fn logged<T: Send + 'static>(builder: Builder<T>) -> (Sender<T>, Receiver<T>, Dropped<T>) {
    let log = Arc::new(Mutex::new(Vec::new()));
    let dropped = Dropped(Arc::clone(&log));
    let handler = move |item, reason| log.lock().unwrap().push((item, reason));
    let (tx, rx) = builder.on_drop(handler).build().unwrap();
    (tx, rx, dropped)
}

pub fn drain<T>(rx: &Receiver<T>) -> Vec<T> {
    rx.try_iter().collect()
}

/// A task that is polled by hand, and counts its wake-ups.
#[derive(Default)]
pub struct Task(AtomicUsize);

impl Wake for Task {
    fn wake(self: Arc<Self>) {
        self.0.fetch_add(1, SeqCst);
    }
}

impl Task {
    pub fn new() -> Arc<Self> {
        Arc::default()
    }

    pub fn poll<F: Future + Unpin>(self: &Arc<Self>, future: &mut F) -> Poll<F::Output> {
        Pin::new(future).poll(&mut Context::from_waker(&Waker::from(Arc::clone(self))))
    }

    pub fn wakes(&self) -> usize {
        self.0.load(SeqCst)
    }
}

/// Whether `fd` is readable, or becomes so `within` that time.
#[cfg(unix)]
pub fn poll(fd: BorrowedFd<'_>, within: Duration) -> bool {
    let mut watch = libc::pollfd {
        fd: fd.as_raw_fd(),
        events: libc::POLLIN,
        revents: 0,
    };
    // SAFETY: one valid `pollfd`.
    unsafe { libc::poll(&raw mut watch, 1, within.as_millis() as i32) == 1 }
}

/// An edge-triggered `epoll` on one descriptor.
#[cfg(target_os = "linux")]
pub struct Edges(std::os::fd::OwnedFd);

#[cfg(target_os = "linux")]
impl Edges {
    const EVENT: libc::epoll_event = libc::epoll_event {
        events: (libc::EPOLLIN | libc::EPOLLET) as u32,
        u64: 0,
    };

    pub fn of(fd: BorrowedFd<'_>) -> Self {
        let (fd, mut event) = (fd.as_raw_fd(), Self::EVENT);
        // SAFETY: the new descriptor has no other owner, and the event outlives the call.
        unsafe {
            let epoll = libc::epoll_create1(libc::EPOLL_CLOEXEC);
            assert_eq!(
                libc::epoll_ctl(epoll, libc::EPOLL_CTL_ADD, fd, &raw mut event),
                0
            );
            Self(std::os::fd::FromRawFd::from_raw_fd(epoll))
        }
    }

    #[track_caller]
    pub fn wait(&self) {
        let (mut event, patience) = (Self::EVENT, LONG.as_millis() as i32);
        // SAFETY: there is room for the one event.
        let edges = unsafe { libc::epoll_wait(self.0.as_raw_fd(), &raw mut event, 1, patience) };
        assert_eq!(edges, 1, "no edge came");
    }
}

/// Like [`spawn`], and returns once the kernel has the thread asleep, where that can be seen.
pub fn spawn_asleep<R: Send + 'static>(work: impl FnOnce() -> R + Send + 'static) -> Job<R> {
    let (started, stat) = mpsc::channel();
    let job = spawn(move || {
        started
            .send(std::fs::canonicalize("/proc/thread-self/stat"))
            .unwrap();
        work()
    });
    if let (Ok(stat), true) = (stat.recv().unwrap(), cfg!(target_os = "linux")) {
        until(|| {
            std::fs::read_to_string(&stat)
                .expect("it did not wait")
                .contains(") S ")
        });
    }
    job
}
