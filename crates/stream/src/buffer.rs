//! A weir-queue that also carries how its stream ended, and the means to watch its counters.

use std::sync::Arc;
use std::task::Waker;

use parking_lot::Mutex;
use weir_queue::{Builder, Receiver, Sender, Stats};

use crate::pull::{End, Setting, Sink, Step, opaque_debug};
use crate::source::queue::FromQueue;
use crate::{BuildError, Error, Flow};

/// Reads the counters of one of a stream's buffers, from any thread, during the stream and after.
///
/// It is cheap to clone, and keeps neither the stream nor its items alive.
#[derive(Clone)]
pub struct Monitor(Arc<dyn Fn() -> Stats + Send + Sync>);

opaque_debug!(Monitor);

impl Monitor {
    pub(crate) fn new(read: impl Fn() -> Stats + Send + Sync + 'static) -> Self {
        Self(Arc::new(read))
    }

    pub(crate) fn of<T: Send + 'static>(queue: &Receiver<T>) -> Self {
        Self::new(weir_queue::raw::stats_reader(queue))
    }

    /// The counters now. `queued` is how far the consumer lags behind.
    pub fn stats(&self) -> Stats {
        self.0()
    }
}

type Ends<T, E> = (Intake<T, E>, Outlet<T, E>);

/// Builds the two ends of a buffer between threads.
pub(crate) fn channel<T, E>(queue: Builder<T>) -> Result<Ends<T, E>, BuildError> {
    let (sender, receiver) = queue.build()?;
    let ending = Arc::new(Mutex::new(Ending {
        closed: false,
        end: None,
        waker: None,
    }));
    let intake = Intake {
        sender,
        ending: Arc::clone(&ending),
    };
    Ok((
        intake,
        Outlet {
            items: FromQueue::new(receiver),
            ending,
            errors_first: false,
        },
    ))
}

/// How the stream ended. It has a waker of its own because an end is delivered without demand, when
/// nobody is waiting on the queue.
struct Ending<E> {
    closed: bool,
    end: Option<End<E>>,
    waker: Option<Waker>,
}

/// The producer's end. Dropping it unclosed ends the stream with an error.
pub(crate) struct Intake<T, E> {
    sender: Sender<T>,
    ending: Arc<Mutex<Ending<E>>>,
}

impl<T, E> Intake<T, E> {
    #[inline]
    pub(crate) fn sender(&self) -> &Sender<T> {
        &self.sender
    }

    /// Ends the stream after the items that it has accepted. Only the first call counts.
    pub(crate) fn close(&self, end: End<E>) {
        // The queue first: an outlet that finds the end and an empty queue has had every item.
        self.sender.close();
        let mut ending = self.ending.lock();
        if !std::mem::replace(&mut ending.closed, true) {
            ending.end = Some(end);
            let waker = ending.waker.take();
            drop(ending);
            waker.into_iter().for_each(Waker::wake);
        }
    }
}

impl<T, E> Drop for Intake<T, E> {
    fn drop(&mut self) {
        self.close(Err(Error::Disconnected));
    }
}

/// The consumer's end. Dropping it closes the queue, and discards what is in it.
pub(crate) struct Outlet<T, E> {
    items: FromQueue<T>,
    ending: Arc<Mutex<Ending<E>>>,
    errors_first: bool,
}

impl<T, E> Outlet<T, E> {
    pub(crate) fn monitor(&self) -> Monitor
    where
        T: Send + 'static,
    {
        Monitor::of(self.items.receiver())
    }

    pub(crate) fn setting(&self) -> Setting {
        self.items.setting()
    }

    pub(crate) fn put_errors_first(&mut self) {
        self.errors_first = true;
    }

    #[inline]
    pub(crate) fn pull(&mut self, waker: &Waker, demand: u64, sink: impl Sink<T>) -> Step<E> {
        if self.errors_first {
            if let Some(end) = self.take_end(waker) {
                return Step::Done(end);
            }
        }
        match self.items.pull(waker, demand, sink) {
            Step::More => Step::More,
            // The queue wakes its waiter when it is closed.
            Step::Pending if demand > 0 => Step::Pending,
            _ => self.take_end(waker).map_or(Step::Pending, Step::Done),
        }
    }

    /// Takes the end if it is due, or has `waker` woken when it comes.
    fn take_end(&self, waker: &Waker) -> Option<End<E>> {
        let mut ending = self.ending.lock();
        if !ending.closed
            && !ending
                .waker
                .as_ref()
                .is_some_and(|known| known.will_wake(waker))
        {
            let stale = ending.waker.replace(waker.clone());
            drop(ending);
            drop(stale);
            return None;
        }
        ending
            .end
            .take_if(|end| (self.errors_first && end.is_err()) || self.items.receiver().is_empty())
    }
}
