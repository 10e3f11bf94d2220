//! Receiving from async tasks.

use std::borrow::Borrow;
use std::future::Future;
use std::marker::PhantomData;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use futures_core::{FusedFuture, FusedStream, Stream};

use crate::backoff::hold_off_if_active;
use crate::budget::cooperate;
use crate::buffer::Buffer;
use crate::listen::ItemWatch;
use crate::store::Miss;
use crate::wait::{Alarm, Role};
use crate::{Receiver, RecvError};

/// Polls a receiver, owned or borrowed. It takes an item only in a poll that returns it.
#[derive(Debug)]
pub struct RecvPoller<T, R: Borrow<Receiver<T>> = Receiver<T>> {
    receiver: R,
    watch: ItemWatch,
    alarm: Alarm,
    item: PhantomData<fn() -> T>,
}

impl<T, R: Borrow<Receiver<T>>> RecvPoller<T, R> {
    /// A stream's poller, which is not waiting yet.
    pub fn new(receiver: R) -> Self {
        Self::with_role(receiver, Role::Stream)
    }

    #[inline]
    fn with_role(receiver: R, role: Role) -> Self {
        Self {
            receiver,
            watch: ItemWatch::new(role),
            alarm: Alarm::default(),
            item: PhantomData,
        }
    }

    /// The receiver.
    pub fn receiver(&self) -> &Receiver<T> {
        self.receiver.borrow()
    }

    /// Takes an item, or has the task woken when there may be one.
    #[inline]
    pub fn poll_recv(&mut self, cx: &mut Context<'_>) -> Poll<Result<T, RecvError>> {
        self.poll_first(cx, 1)
    }

    /// The same, for a caller that would take up to `asked` items in all.
    #[inline]
    fn poll_first(&mut self, cx: &mut Context<'_>, asked: usize) -> Poll<Result<T, RecvError>> {
        loop {
            match self.receiver().channel.try_recv() {
                Err(Miss::NotYet) => ready!(self.listen(cx, asked)),
                outcome => {
                    self.cancel();
                    return Poll::Ready(outcome.map_err(|_| RecvError));
                }
            }
        }
    }

    /// Appends between 1 and `max` items to `into`. `max` is not 0.
    pub fn poll_recv_batch(
        &mut self,
        cx: &mut Context<'_>,
        into: &mut Vec<T>,
        max: usize,
    ) -> Poll<Result<usize, RecvError>> {
        into.push(ready!(self.poll_first(cx, max))?);
        Poll::Ready(Ok(self.receiver().channel.fill_batch(into, 1, max)))
    }

    /// Ready if it is worth trying again at once.
    #[inline(never)]
    fn listen(&mut self, cx: &mut Context<'_>, asked: usize) -> Poll<()> {
        let channel = &self.receiver.borrow().channel;
        // `target_wait` would take the time spent holding off for work.
        let may_hold_off = |buffer: &&Buffer<T>| !self.watch.is_listening() && !buffer.is_steered();
        if let Some(buffer) = channel.buffer().filter(may_hold_off) {
            if hold_off_if_active(buffer.hold_off(), || !buffer.is_empty()) && buffer.can_take() {
                return Poll::Ready(());
            }
        }
        self.watch.listen(channel, cx.waker(), asked);
        // Before the look: if a rival takes a closed queue's last item, one of the two must notice.
        let retry_at = channel.retry_recv_at();
        if channel.can_recv() {
            return Poll::Ready(());
        }
        channel.buffer().inspect(|buffer| buffer.note_quiet());
        self.alarm.set_or_retry(retry_at, cx.waker());
        Poll::Pending
    }

    /// Stops waiting, and passes on a wake-up that was not used.
    #[inline]
    pub fn cancel(&mut self) {
        if self.watch.is_listening() {
            self.stop_waiting();
        }
    }

    #[inline(never)]
    fn stop_waiting(&mut self) {
        self.watch.leave(&self.receiver.borrow().channel);
        self.alarm.cancel();
        if self.watch.role() == Role::Task {
            self.alarm.linger();
        }
    }
}

impl<T, R: Borrow<Receiver<T>>> Drop for RecvPoller<T, R> {
    #[inline]
    fn drop(&mut self) {
        self.cancel();
    }
}

impl<T> Receiver<T> {
    /// Like [`recv`](Self::recv), but the task waits and not the thread.
    ///
    /// ```
    /// let (tx, rx) = weir_queue::bounded(0);
    /// std::thread::spawn(move || tx.send("from a thread"));
    /// assert_eq!(futures::executor::block_on(rx.recv_async()), Ok("from a thread"));
    /// ```
    ///
    /// # Cancel safety
    ///
    /// A future that is dropped before it completes has taken nothing.
    pub fn recv_async(&self) -> RecvFuture<'_, T> {
        RecvFuture {
            poller: RecvPoller::with_role(self, Role::Task),
            done: false,
        }
    }

    /// A `Stream` of the items, which ends when the queue is closed and empty.
    ///
    /// # Cancel safety
    ///
    /// The stream takes an item only in the poll that yields it. Once polled, though, it keeps its
    /// place in line among tasks: drop it rather than leave it idle while other tasks wait. Blocked
    /// threads are not held up.
    pub fn into_stream(self) -> RecvStream<T> {
        RecvStream {
            poller: RecvPoller::with_role(self, Role::Task),
            done: false,
        }
    }
}

/// The future of [`Receiver::recv_async`].
#[derive(Debug)]
#[must_use = "futures do nothing unless awaited"]
pub struct RecvFuture<'a, T> {
    poller: RecvPoller<T, &'a Receiver<T>>,
    done: bool,
}

impl<T> Future for RecvFuture<'_, T> {
    type Output = Result<T, RecvError>;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let poll = cooperate(cx, |cx| self.poller.poll_recv(cx));
        self.done = poll.is_ready();
        poll
    }
}

impl<T> FusedFuture for RecvFuture<'_, T> {
    fn is_terminated(&self) -> bool {
        self.done
    }
}

/// The stream of [`Receiver::into_stream`].
#[derive(Debug)]
#[must_use = "streams do nothing unless polled"]
pub struct RecvStream<T> {
    poller: RecvPoller<T>,
    done: bool,
}

impl<T> RecvStream<T> {
    /// The receiver that it reads.
    pub fn get_ref(&self) -> &Receiver<T> {
        self.poller.receiver()
    }
}

impl<T> Stream for RecvStream<T> {
    type Item = T;

    #[inline]
    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<T>> {
        let item = ready!(cooperate(cx, |cx| self.poller.poll_recv(cx))).ok();
        self.done = item.is_none();
        Poll::Ready(item)
    }
}

impl<T> FusedStream for RecvStream<T> {
    fn is_terminated(&self) -> bool {
        self.done
    }
}
