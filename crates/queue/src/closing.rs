//! Waiting for a queue to close, which is how a sender learns that the receivers are gone.

use std::future::poll_fn;
use std::task::Poll;
use std::time::Duration;

use crate::Sender;
use crate::budget::cooperate;
use crate::wait::{Timeout, WaitList, Watch};

/// A future's entry on the list, which it leaves however it ends.
struct Entry<'a>(&'a WaitList, Watch);

impl Drop for Entry<'_> {
    fn drop(&mut self) {
        self.1.leave(self.0, || 0);
    }
}

impl<T> Sender<T> {
    fn close_waiters(&self) -> &WaitList {
        self.channel.close_waiters.get_or_init(Box::default)
    }

    /// Waits until the queue is closed: by a call, or because its last receiver was dropped.
    pub fn wait_closed(&self) {
        self.close_waiters().wait_until(None, || self.is_closed());
    }

    /// Like [`wait_closed`](Self::wait_closed), for `timeout` at most. Returns whether the queue is closed.
    pub fn wait_closed_timeout(&self, timeout: Duration) -> bool {
        let deadline = Timeout::After(timeout).deadline();
        (self.close_waiters()).wait_until(deadline, || self.is_closed())
    }

    /// Like [`wait_closed`](Self::wait_closed), but the task waits and not the thread.
    ///
    /// ```
    /// let (tx, rx) = weir_queue::bounded::<u8>(1);
    /// std::thread::spawn(move || drop(rx));
    /// futures::executor::block_on(tx.wait_closed_async());
    /// assert_eq!(tx.receiver_count(), 0);
    /// ```
    ///
    /// # Cancel safety
    ///
    /// Dropping the future changes nothing.
    pub async fn wait_closed_async(&self) {
        let mut entry = Entry(self.close_waiters(), Watch::default());
        poll_fn(|cx| {
            cooperate(cx, |cx| {
                entry.1.listen(entry.0, cx.waker());
                match self.is_closed() {
                    true => Poll::Ready(()),
                    false => Poll::Pending,
                }
            })
        })
        .await;
    }
}
