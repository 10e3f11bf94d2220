//! A queue's pollable descriptor: an observer on the receivers' list that makes it readable.
//!
//! The observer fires once. Each receive that finds nothing clears the descriptor and arms it
//! again, so an edge-triggered poller that receives until then is sure of a new edge.

use std::io;
use std::os::fd::BorrowedFd;
use std::sync::Arc;
use std::task::{Wake, Waker};

use crate::channel::Channel;
use crate::sync::{Mutex, lock};
use crate::sys::Event;
use crate::wait::Alarm;

impl Wake for Event {
    fn wake(self: Arc<Self>) {
        self.raise();
    }
}

pub(crate) struct Descriptor {
    event: Arc<Event>,
    /// For a timer's next firing. The lock also makes threads arm one at a time.
    alarm: Mutex<Alarm>,
}

impl Descriptor {
    /// A descriptor that is not armed yet.
    pub(crate) fn new<T>(channel: &Channel<T>) -> io::Result<Self> {
        let mut alarm = Alarm::default();
        if channel.is_timer() {
            // Start the timer thread while an error can still be returned.
            alarm.set(std::time::Instant::now(), Waker::noop())?;
        }
        Ok(Self {
            event: Arc::new(Event::new()?),
            alarm: Mutex::new(alarm),
        })
    }

    pub(crate) fn fd(&self) -> BorrowedFd<'_> {
        self.event.fd()
    }

    /// Leaves the descriptor readable if there is something to receive, and else armed.
    #[cold]
    pub(crate) fn arm<T>(&self, channel: &Channel<T>) {
        let mut alarm = lock(&self.alarm);
        // Always, since a wake-up from before may have landed after the last clearing.
        self.event.clear();
        let waker = Waker::from(Arc::clone(&self.event));
        channel.receivers.observe(waker.clone());
        alarm.set_or_retry(channel.retry_recv_at(), &waker);
        if channel.can_recv() {
            waker.wake();
        }
    }
}
