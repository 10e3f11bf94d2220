//! How those who are not blocked in a call on one queue hear of an item or of room: futures, selects
//! and streams through a watch, and event loops through a descriptor.

use std::task::Waker;
use std::time::Instant;
#[cfg(unix)]
use std::{io, os::fd::BorrowedFd};

use crate::buffer::{Buffer, Seniority};
use crate::channel::Channel;
#[cfg(unix)]
use crate::wait::Alarm;
use crate::wait::{Role, Watch};

/// An entry among those who wait for an item.
#[derive(Debug)]
pub(crate) struct ItemWatch {
    watch: Watch,
    /// How many items it would take, as `target_wait` has been told. It is 0 unless it is listening.
    asked: usize,
}

impl ItemWatch {
    #[inline]
    pub(crate) fn new(role: Role) -> Self {
        let watch = Watch::new(role);
        Self { watch, asked: 0 }
    }

    #[inline]
    pub(crate) fn role(&self) -> Role {
        self.watch.role()
    }

    /// Has `waker` woken when there may be an item, for a receiver that would take `asked`. The
    /// caller must then look again.
    pub(crate) fn listen<T>(&mut self, channel: &Channel<T>, waker: &Waker, asked: usize) {
        if !self.is_listening() {
            self.asked = asked;
            (channel.buffer())
                .inspect(|buffer| buffer.steer(|consumers, at| consumers.begin_wait(at, asked)));
        }
        self.watch.listen(&channel.receivers, waker);
    }

    #[inline]
    pub(crate) fn is_listening(&self) -> bool {
        self.asked > 0
    }

    /// Stops listening, and passes on a wake-up that was not used.
    pub(crate) fn leave<T>(&mut self, channel: &Channel<T>) {
        (self.watch).leave(&channel.receivers, || channel.receiver_surplus());
        if let (asked @ 1.., Some(buffer)) = (std::mem::take(&mut self.asked), channel.buffer()) {
            buffer.steer(|consumers, at| consumers.end_wait(at, asked));
        }
    }
}

/// An entry among those who wait for room in a buffer.
#[derive(Debug)]
pub(crate) struct RoomWatch {
    watch: Watch,
    seniority: Seniority,
}

impl RoomWatch {
    #[inline]
    pub(crate) fn new(role: Role) -> Self {
        let (watch, seniority) = (Watch::new(role), Seniority::default());
        Self { watch, seniority }
    }

    #[inline]
    pub(crate) fn role(&self) -> Role {
        self.watch.role()
    }

    /// Has `waker` woken when there may be room for `weight`. The caller must then look again.
    pub(crate) fn listen<T>(&mut self, buffer: &Buffer<T>, waker: &Waker, weight: u64) {
        buffer.note_miss(&mut self.seniority, weight);
        self.watch.listen(buffer.senders(), waker);
    }

    /// Stops listening, and passes on a wake-up that was not used.
    pub(crate) fn leave<T>(&mut self, buffer: &Buffer<T>, weight: u64) {
        (self.watch).leave(buffer.senders(), || buffer.sender_surplus());
        buffer.give_up_seniority(&mut self.seniority, weight);
    }
}

/// The descriptors.
impl<T> Channel<T> {
    #[cfg(unix)]
    pub(crate) fn item_fd(&self) -> io::Result<BorrowedFd<'_>> {
        let alarm = || {
            let mut alarm = Alarm::default();
            if self.is_timer() {
                // Start the timer thread while an error can still be returned.
                alarm.set(Instant::now(), Waker::noop())?;
                alarm.cancel();
            }
            Ok(alarm)
        };
        (self.item_descriptor).fd(alarm, |waker| self.observe_items(waker))
    }

    #[cfg(unix)]
    pub(crate) fn room_fd(&self) -> io::Result<BorrowedFd<'_>> {
        (self.room_descriptor).fd(|| Ok(Alarm::default()), |waker| self.observe_room(waker, 0))
    }

    /// Notes that a receive is about to tell its caller that there is nothing.
    #[inline]
    pub(crate) fn found_nothing(&self) {
        if self.item_descriptor.is_open() {
            (self.item_descriptor).rearm((0, 0), |waker| self.observe_items(waker));
        }
    }

    /// Notes that a send is about to tell its caller that there is no room for `weight`.
    #[inline]
    pub(crate) fn found_no_room(&self, weight: u64) {
        if self.room_descriptor.is_open() {
            (self.room_descriptor).rearm((0, weight), |waker| self.observe_room(waker, weight));
        }
    }

    fn observe_items(&self, waker: &Waker) -> Option<Instant> {
        self.receivers.observe(waker.clone());
        let retry_at = self.retry_recv_at();
        self.can_recv().then(Instant::now).or(retry_at)
    }

    fn observe_room(&self, waker: &Waker, weight: u64) -> Option<Instant> {
        let Some(buffer) = self.buffer() else {
            return (self.rendezvous()?.observe_takers(waker.clone())).then(Instant::now);
        };
        buffer.senders().observe(waker.clone());
        let retry_at = buffer.retry_put_at(weight);
        let is_ready = self.overflow.drops() || buffer.can_put(weight);
        is_ready.then(Instant::now).or(retry_at)
    }
}
