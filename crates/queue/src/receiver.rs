//! The receiving end of a queue, for threads.

use std::iter::FusedIterator;
#[cfg(unix)]
use std::os::fd::BorrowedFd;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::channel::{Channel, either_end};
use crate::error::{RecvError, RecvTimeoutError, TryRecvError};
use crate::store::Miss;
use crate::wait::Timeout;

/// The receiving end of a queue. Each item goes to one receiver.
///
/// Dropping the last one closes the queue, and drops what is in it as
/// [`Cancelled`](crate::DropReason::Cancelled).
pub struct Receiver<T> {
    pub(crate) channel: Arc<Channel<T>>,
}

either_end!(Receiver, receiving);

fn not_now(miss: Miss) -> TryRecvError {
    match miss {
        Miss::NotYet => TryRecvError::Empty,
        Miss::Closed => TryRecvError::Closed,
    }
}

fn not_in_time(miss: Miss) -> RecvTimeoutError {
    match miss {
        Miss::NotYet => RecvTimeoutError::Timeout,
        Miss::Closed => RecvTimeoutError::Closed,
    }
}

impl<T> Receiver<T> {
    /// Takes the oldest item, waiting for one if need be.
    ///
    /// # Errors
    ///
    /// The queue is closed, and every item has been taken.
    #[inline]
    pub fn recv(&self) -> Result<T, RecvError> {
        self.channel.recv(Timeout::Forever).map_err(|_| RecvError)
    }

    /// Takes the oldest item without waiting.
    ///
    /// # Errors
    ///
    /// The queue is empty, or closed and empty. It may also look empty while a sender is preempted
    /// in the middle of a send.
    #[inline]
    pub fn try_recv(&self) -> Result<T, TryRecvError> {
        self.channel.recv(Timeout::NoWait).map_err(not_now)
    }

    /// Takes the oldest item, waiting at most `timeout` for one.
    ///
    /// # Errors
    ///
    /// The time ran out, or the queue is closed and empty. Either way nothing was taken.
    #[inline]
    pub fn recv_timeout(&self, timeout: Duration) -> Result<T, RecvTimeoutError> {
        self.channel
            .recv(Timeout::After(timeout))
            .map_err(not_in_time)
    }

    /// Takes the oldest item, waiting for one until `deadline` at most.
    ///
    /// # Errors
    ///
    /// As for [`recv_timeout`](Self::recv_timeout).
    #[inline]
    pub fn recv_deadline(&self, deadline: Instant) -> Result<T, RecvTimeoutError> {
        self.channel
            .recv(Timeout::At(deadline))
            .map_err(not_in_time)
    }

    /// Waits for one item, appends it and those ready behind it to `into`, `max` at most, and
    /// returns how many. With a `max` of 0 it returns 0 at once.
    ///
    /// # Errors
    ///
    /// As for [`recv`](Self::recv).
    pub fn recv_batch(&self, into: &mut Vec<T>, max: usize) -> Result<usize, RecvError> {
        self.recv_batch_within(into, max, Timeout::Forever)
            .map_err(|_| RecvError)
    }

    /// Like [`recv_batch`](Self::recv_batch), without waiting.
    ///
    /// # Errors
    ///
    /// As for [`try_recv`](Self::try_recv).
    pub fn try_recv_batch(&self, into: &mut Vec<T>, max: usize) -> Result<usize, TryRecvError> {
        self.recv_batch_within(into, max, Timeout::NoWait)
            .map_err(not_now)
    }

    /// Like [`recv_batch`](Self::recv_batch), waiting at most `timeout` for the first item.
    ///
    /// # Errors
    ///
    /// As for [`recv_timeout`](Self::recv_timeout).
    pub fn recv_batch_timeout(
        &self,
        into: &mut Vec<T>,
        max: usize,
        timeout: Duration,
    ) -> Result<usize, RecvTimeoutError> {
        self.recv_batch_within(into, max, Timeout::After(timeout))
            .map_err(not_in_time)
    }

    fn recv_batch_within(
        &self,
        into: &mut Vec<T>,
        max: usize,
        timeout: Timeout,
    ) -> Result<usize, Miss> {
        match self.channel.fill_batch(into, 0, max) {
            0 if max > 0 => {
                let mut slot = None;
                self.channel.recv_into(&mut slot, timeout, max)?;
                into.extend(slot);
                Ok(self.channel.fill_batch(into, 1, max))
            }
            count => Ok(count),
        }
    }

    /// Yields items, waiting for each, until the queue is closed and empty.
    pub fn iter(&self) -> Iter<'_, T> {
        Iter(self)
    }

    /// Yields the items that are ready now.
    pub fn try_iter(&self) -> TryIter<'_, T> {
        TryIter(self)
    }

    /// A descriptor that `poll`, `epoll` or an event loop reports readable when there may be
    /// something to receive, or the queue is closed.
    ///
    /// Never read it. When it is readable, call [`try_recv`](Self::try_recv) until it says `Empty`.
    /// That clears the descriptor, and any later item then brings a new edge. It is close-on-exec,
    /// the same for every receiver, and made on the first call: until then it costs nothing.
    ///
    /// # Errors
    ///
    /// The process has no descriptors left, or a timer's thread could not be started.
    #[cfg(unix)]
    pub fn fd(&self) -> std::io::Result<BorrowedFd<'_>> {
        self.channel.item_fd()
    }
}

impl<T> Drop for Receiver<T> {
    fn drop(&mut self) {
        if self.channel.receiving.remove() {
            self.channel.abandon();
        }
    }
}

/// The iterator of [`Receiver::iter`].
#[derive(Debug)]
pub struct Iter<'a, T>(&'a Receiver<T>);

/// The iterator of [`Receiver::try_iter`].
#[derive(Debug)]
pub struct TryIter<'a, T>(&'a Receiver<T>);

/// Like [`Iter`], but it owns the receiver.
#[derive(Debug)]
pub struct IntoIter<T>(Receiver<T>);

impl<T> Iterator for Iter<'_, T> {
    type Item = T;

    #[inline]
    fn next(&mut self) -> Option<T> {
        self.0.recv().ok()
    }
}

impl<T> Iterator for TryIter<'_, T> {
    type Item = T;

    #[inline]
    fn next(&mut self) -> Option<T> {
        self.0.try_recv().ok()
    }
}

impl<T> Iterator for IntoIter<T> {
    type Item = T;

    #[inline]
    fn next(&mut self) -> Option<T> {
        self.0.recv().ok()
    }
}

impl<T> FusedIterator for Iter<'_, T> {}
impl<T> FusedIterator for IntoIter<T> {}

impl<'a, T> IntoIterator for &'a Receiver<T> {
    type Item = T;
    type IntoIter = Iter<'a, T>;

    fn into_iter(self) -> Iter<'a, T> {
        self.iter()
    }
}

impl<T> IntoIterator for Receiver<T> {
    type Item = T;
    type IntoIter = IntoIter<T>;

    fn into_iter(self) -> IntoIter<T> {
        IntoIter(self)
    }
}
