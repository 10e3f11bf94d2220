//! The sending end of a queue, for threads.

#[cfg(unix)]
use std::os::fd::BorrowedFd;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::channel::{Channel, either_end, is_small};
use crate::error::{BatchError, Refusal, SendError, batch_result};
use crate::pop_front::PopFront;
use crate::wait::Timeout;

/// The sending end of a queue. Dropping the last one closes the queue.
///
/// A send that fails hands the item back. One that succeeds gives it to the queue, which either
/// delivers it or passes it to the [drop handler](crate::Builder::on_drop).
pub struct Sender<T> {
    pub(crate) channel: Arc<Channel<T>>,
}

either_end!(Sender, sending);

impl<T> Sender<T> {
    /// Sends an item. If the queue is full its [policy](crate::Overflow) applies; the default
    /// is to wait.
    ///
    /// # Errors
    ///
    /// The queue is closed, it is full under `Fail`, or the item is too heavy.
    #[inline]
    pub fn send(&self, item: T) -> Result<(), SendError<T>> {
        self.send_within(item, Timeout::Forever)
    }

    /// Sends an item without waiting. The drop policies still apply, and never refuse: if a thread that
    /// was preempted in the middle of a call is in the way, the new item is dropped.
    ///
    /// On a rendezvous queue it succeeds if a thread is blocked in a receive or a select. A receive
    /// future does not count, because it might be cancelled.
    ///
    /// # Errors
    ///
    /// As for [`send`](Self::send), and the queue is full under `Block`. Under `Block`
    /// and `Fail` a bounded queue may also look full while another thread is preempted in the middle of a call on it.
    #[inline]
    pub fn try_send(&self, item: T) -> Result<(), SendError<T>> {
        self.send_within(item, Timeout::NoWait)
    }

    /// Sends an item, waiting at most `timeout` for room.
    ///
    /// # Errors
    ///
    /// As for [`send`](Self::send), and the time ran out.
    #[inline]
    pub fn send_timeout(&self, item: T, timeout: Duration) -> Result<(), SendError<T>> {
        self.send_within(item, Timeout::After(timeout))
    }

    /// Sends an item, waiting for room until `deadline` at most.
    ///
    /// # Errors
    ///
    /// As for [`send`](Self::send), and the time ran out.
    #[inline]
    pub fn send_deadline(&self, item: T, deadline: Instant) -> Result<(), SendError<T>> {
        self.send_within(item, Timeout::At(deadline))
    }

    #[inline(always)]
    fn send_within(&self, item: T, timeout: Timeout) -> Result<(), SendError<T>> {
        match self.send_plain(item) {
            Ok(()) => Ok(()),
            Err(item) => self.send_slowly(item, timeout),
        }
    }

    /// The short path. If it hands the item back, nothing is known yet.
    #[inline(always)]
    pub(crate) fn send_plain(&self, item: T) -> Result<(), T> {
        if const { is_small::<T>() } {
            if let Some(buffer) = self.channel.buffer() {
                return buffer.put_plain(item, |item| item);
            }
        }
        Err(item)
    }

    #[inline(never)]
    fn send_slowly(&self, item: T, timeout: Timeout) -> Result<(), SendError<T>> {
        let weight = self.channel.weight_of(&item);
        let mut slot = Some(item);
        let outcome = self.channel.send(&mut slot, weight, timeout);
        outcome.map_err(|refusal| {
            SendError::from_slot(self.channel.reject(refusal, weight), &mut slot)
        })
    }

    /// Sends all of `items` in order, as [`send`](Self::send) would but several times faster, and
    /// returns how many that was. Other senders' items may come between them.
    ///
    /// ```
    /// let (tx, rx) = weir_queue::bounded(2);
    /// let mut items = vec![1, 2, 3];
    /// assert_eq!(tx.try_send_batch(&mut items).unwrap_err().accepted(), 2);
    /// assert_eq!(items, [3]);
    /// # drop(rx);
    /// ```
    ///
    /// # Errors
    ///
    /// As for `send`. The accepted items have left `items`, and the rest are still there.
    pub fn send_batch(&self, items: &mut Vec<T>) -> Result<usize, BatchError> {
        self.send_batch_within(items, Timeout::Forever)
    }

    /// Like [`send_batch`](Self::send_batch), without waiting.
    ///
    /// # Errors
    ///
    /// As for [`try_send`](Self::try_send). The items not accepted are still in `items`.
    pub fn try_send_batch(&self, items: &mut Vec<T>) -> Result<usize, BatchError> {
        self.send_batch_within(items, Timeout::NoWait)
    }

    /// Like [`send_batch`](Self::send_batch), waiting at most `timeout` in all.
    ///
    /// # Errors
    ///
    /// As for [`send_timeout`](Self::send_timeout). The items not accepted are still in `items`.
    pub fn send_batch_timeout(
        &self,
        items: &mut Vec<T>,
        timeout: Duration,
    ) -> Result<usize, BatchError> {
        self.send_batch_within(items, Timeout::After(timeout))
    }

    fn send_batch_within(&self, items: &mut Vec<T>, timeout: Timeout) -> Result<usize, BatchError> {
        let (channel, offered) = (&self.channel, items.len());
        let mut items = PopFront::new(items);
        let outcome = match channel.buffer().filter(|_| !channel.is_weighed()) {
            Some(buffer) => (buffer.put(&mut items, 0, timeout, &*channel.drops))
                .map_err(|refusal| channel.reject(refusal, 0)),
            None => self.send_singly(&mut items, timeout.started()),
        };
        batch_result(offered - items.len(), outcome)
    }

    fn send_singly(&self, items: &mut PopFront<'_, T>, timeout: Timeout) -> Result<(), Refusal> {
        while let Some(weight) = items.front().map(|item| self.channel.weight_of(item)) {
            let mut slot = items.next();
            let outcome = self.channel.send(&mut slot, weight, timeout);
            slot.into_iter().for_each(|item| items.put_back(item));
            outcome.map_err(|refusal| self.channel.reject(refusal, weight))?;
        }
        Ok(())
    }

    /// A descriptor that `poll`, `epoll` or an event loop reports readable when there may be room, or
    /// the queue is closed. It is the mirror of [`Receiver::fd`](crate::Receiver::fd).
    ///
    /// Watch it while you hold an item that was refused as full. After that refusal a new edge is
    /// certain once there is room, whoever else sends. Another sender may take the room first, so be
    /// ready to be refused again. It is close-on-exec, the same for every sender, and made on the first
    /// call: until then it costs nothing.
    ///
    /// A refusal clears it. That stops once items of different [weights](crate::Builder::max_weight)
    /// have been refused, since one may fit where another does not. A level-triggered poller must then
    /// read it before it tries again, which never blocks. Only one poller may do so.
    ///
    /// # Errors
    ///
    /// The process has no descriptors left.
    #[cfg(unix)]
    pub fn room_fd(&self) -> std::io::Result<BorrowedFd<'_>> {
        self.channel.room_fd()
    }
}

impl<T> SendError<T> {
    pub(crate) fn from_slot(kind: Refusal, slot: &mut Option<T>) -> Self {
        Self {
            kind,
            item: slot.take().expect("a refused item stays in its slot"),
        }
    }
}

impl<T> Drop for Sender<T> {
    fn drop(&mut self) {
        if self.channel.sending.remove() {
            self.channel.close();
        }
    }
}
