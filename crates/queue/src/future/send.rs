//! Sending from async tasks.

use std::borrow::Borrow;
use std::future::Future;
use std::marker::PhantomData;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use futures_sink::Sink;

use crate::backoff::hold_off_if_active;
use crate::budget::cooperate;
use crate::listen::RoomWatch;
use crate::pop_front::Single;
use crate::wait::{Alarm, Role, Timeout};
use crate::{DropReason, Refusal, SendError, Sender};

/// Polls a sender, owned or borrowed, with an item that its owner keeps in a slot.
///
/// While a rendezvous send is pending the item is in the queue's line and not in the slot, so the
/// owner must [`cancel`](Self::cancel) before it drops the poller.
#[derive(Debug)]
pub struct SendPoller<T, S: Borrow<Sender<T>> = Sender<T>> {
    sender: S,
    /// Of the pending item, which is weighed once.
    weight: Option<u64>,
    /// The pending item's place in a rendezvous line.
    offer: Option<u64>,
    watch: RoomWatch,
    alarm: Alarm,
    item: PhantomData<fn(T)>,
}

impl<T, S: Borrow<Sender<T>>> SendPoller<T, S> {
    /// A stream's poller, which is not waiting yet.
    pub fn new(sender: S) -> Self {
        Self::with_role(sender, Role::Stream)
    }

    #[inline]
    fn with_role(sender: S, role: Role) -> Self {
        let (watch, alarm) = (RoomWatch::new(role), Alarm::default());
        Self {
            sender,
            weight: None,
            offer: None,
            watch,
            alarm,
            item: PhantomData,
        }
    }

    /// The sender.
    pub fn sender(&self) -> &Sender<T> {
        self.sender.borrow()
    }

    /// Sends the item in `slot`, if there is one. After a refusal it is still there.
    #[inline]
    pub fn poll_send(
        &mut self,
        cx: &mut Context<'_>,
        slot: &mut Option<T>,
    ) -> Poll<Result<(), Refusal>> {
        if self.weight.is_none() {
            *slot = slot
                .take()
                .and_then(|item| self.sender().send_plain(item).err());
            if slot.is_none() {
                return Poll::Ready(Ok(()));
            }
        }
        let outcome = ready!(self.poll_slowly(cx, slot));
        let weight = self.weight.unwrap_or(0);
        self.cancel(slot);
        Poll::Ready(outcome.map_err(|refusal| self.sender().channel.reject(refusal, weight)))
    }

    #[inline(never)]
    fn poll_slowly(
        &mut self,
        cx: &mut Context<'_>,
        slot: &mut Option<T>,
    ) -> Poll<Result<(), Refusal>> {
        let channel = &self.sender.borrow().channel;
        let mut is_first_miss = self.weight.is_none();
        let weigh = || slot.as_ref().map_or(0, |item| channel.weight_of(item));
        let weight = *self.weight.get_or_insert_with(weigh);
        if let Some(rendezvous) = channel
            .rendezvous()
            .filter(|_| self.offer.is_some() || channel.may_wait())
        {
            let Some(key) = self.offer else {
                self.offer = rendezvous.give_or_stand(slot, cx.waker())?;
                return if self.offer.is_some() {
                    Poll::Pending
                } else {
                    Poll::Ready(Ok(()))
                };
            };
            return rendezvous
                .check_offer(key, slot, cx.waker())
                .map_or(Poll::Pending, Poll::Ready);
        }
        let Some(buffer) = channel.buffer() else {
            return Poll::Ready(channel.send(slot, weight, Timeout::NoWait));
        };
        loop {
            // Unlike a try call, this waits for a preempted peer rather than drop the new item.
            let outcome = buffer.offer(&mut Single(slot), weight, &*channel.drops);
            if outcome != Err(Refusal::Full)
                || buffer.is_refusing(weight)
                || channel.drops.is_discarding()
            {
                return Poll::Ready(outcome);
            }
            if std::mem::take(&mut is_first_miss)
                && hold_off_if_active(buffer.hold_off_time(), || buffer.can_put(weight))
            {
                continue;
            }
            self.watch.listen(buffer, cx.waker(), weight);
            if !buffer.can_put(weight) {
                self.alarm
                    .set_or_retry(buffer.retry_put_at(weight), cx.waker());
                return Poll::Pending;
            }
        }
    }

    /// Stops waiting. The pending item is then in `slot`, unless it was delivered.
    #[inline]
    pub fn cancel(&mut self, slot: &mut Option<T>) {
        if let Some(weight) = self.weight.take() {
            self.stop_waiting(slot, weight);
        }
    }

    #[inline(never)]
    fn stop_waiting(&mut self, slot: &mut Option<T>, weight: u64) {
        let channel = &self.sender.borrow().channel;
        if let Some(buffer) = channel.buffer() {
            self.watch.leave(buffer, weight);
            self.alarm.cancel();
            if self.watch.role() == Role::Task {
                self.alarm.linger();
            }
        }
        if let Some((rendezvous, key)) = channel.rendezvous().zip(self.offer.take()) {
            rendezvous.withdraw_offer(key, slot);
        }
    }

    #[inline]
    fn poll_send_or_return(
        &mut self,
        cx: &mut Context<'_>,
        slot: &mut Option<T>,
    ) -> Poll<Result<(), SendError<T>>> {
        self.poll_send(cx, slot)
            .map_err(|refusal| SendError::from_slot(refusal, slot))
    }
}

impl<T> Sender<T> {
    /// Like [`send`](Self::send), but the task waits and not the thread.
    ///
    /// # Cancel safety
    ///
    /// A future that is dropped before it completes drops the item with it, unless a rendezvous
    /// receiver has just taken it. Use [`send_async_from`](Self::send_async_from) to keep it.
    pub fn send_async(&self, item: T) -> SendFuture<'_, T> {
        SendFuture {
            poller: SendPoller::with_role(self, Role::Task),
            slot: Some(item),
        }
    }

    /// Like [`send_async`](Self::send_async), for the item in `slot`. If there is none, it does
    /// nothing and succeeds.
    ///
    /// # Cancel safety
    ///
    /// However the future ends, by success, by refusal or by being dropped, `slot` is then empty if
    /// the item was accepted and holds it if not.
    pub fn send_async_from<'a>(&'a self, slot: &'a mut Option<T>) -> SendFromFuture<'a, T> {
        SendFromFuture {
            poller: SendPoller::with_role(self, Role::Task),
            slot,
        }
    }

    /// A `Sink` that sends to this queue.
    ///
    /// It may hold back one item until it is flushed, even if there is room. If it is dropped before
    /// that, the item goes to the drop handler as [`Cancelled`](DropReason::Cancelled). Closing it
    /// gives up this sender, which closes the queue only if it was the last.
    pub fn into_sink(self) -> SendSink<T> {
        SendSink {
            poller: Some(SendPoller::with_role(self, Role::Task)),
            slot: None,
        }
    }
}

/// The future of [`Sender::send_async`].
#[derive(Debug)]
#[must_use = "futures do nothing unless awaited"]
pub struct SendFuture<'a, T> {
    poller: SendPoller<T, &'a Sender<T>>,
    slot: Option<T>,
}

// The item is only ever moved, never pinned.
impl<T> Unpin for SendFuture<'_, T> {}

impl<T> Future for SendFuture<'_, T> {
    type Output = Result<(), SendError<T>>;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.get_mut();
        cooperate(cx, |cx| this.poller.poll_send_or_return(cx, &mut this.slot))
    }
}

impl<T> Drop for SendFuture<'_, T> {
    #[inline]
    fn drop(&mut self) {
        self.poller.cancel(&mut self.slot);
    }
}

/// The future of [`Sender::send_async_from`].
#[derive(Debug)]
#[must_use = "futures do nothing unless awaited"]
pub struct SendFromFuture<'a, T> {
    poller: SendPoller<T, &'a Sender<T>>,
    slot: &'a mut Option<T>,
}

impl<T> Future for SendFromFuture<'_, T> {
    type Output = Result<(), Refusal>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.get_mut();
        cooperate(cx, |cx| this.poller.poll_send(cx, this.slot))
    }
}

impl<T> Drop for SendFromFuture<'_, T> {
    fn drop(&mut self) {
        self.poller.cancel(self.slot);
    }
}

/// The sink of [`Sender::into_sink`].
#[derive(Debug)]
#[must_use = "sinks do nothing unless polled"]
pub struct SendSink<T> {
    /// `None` once closed.
    poller: Option<SendPoller<T>>,
    slot: Option<T>,
}

// The item is only ever moved, never pinned.
impl<T> Unpin for SendSink<T> {}

impl<T> Sink<T> for SendSink<T> {
    type Error = SendError<T>;

    fn poll_ready(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<(), Self::Error>> {
        // Every item passes here once, so a flush need not cost a second unit.
        cooperate(cx, |cx| self.poll_flush(cx))
    }

    fn start_send(self: Pin<&mut Self>, item: T) -> Result<(), Self::Error> {
        let this = self.get_mut();
        let Some(poller) = &this.poller else {
            return Err(SendError {
                kind: Refusal::Closed,
                item,
            });
        };
        if this.slot.is_some() || poller.weight.is_some() {
            // The caller did not wait for `poll_ready`.
            return Err(SendError {
                kind: poller.sender.channel.reject(Refusal::Full, 0),
                item,
            });
        }
        this.slot = poller.sender.send_plain(item).err();
        if let Some(buffer) = poller.sender.channel.buffer() {
            buffer.put_if_room(&mut this.slot);
        }
        Ok(())
    }

    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<(), Self::Error>> {
        let this = self.get_mut();
        match &mut this.poller {
            Some(poller) => poller.poll_send_or_return(cx, &mut this.slot),
            None => Poll::Ready(Ok(())),
        }
    }

    fn poll_close(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<(), Self::Error>> {
        let flushed = ready!(self.as_mut().poll_flush(cx));
        self.poller = None;
        Poll::Ready(flushed)
    }
}

impl<T> Drop for SendSink<T> {
    fn drop(&mut self) {
        if let Some(poller) = &mut self.poller {
            poller.cancel(&mut self.slot);
            if let Some(item) = self.slot.take() {
                poller.sender.channel.shed(item, DropReason::Cancelled);
            }
        }
    }
}
