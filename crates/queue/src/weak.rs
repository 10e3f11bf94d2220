//! A sender that does not keep its queue open.

use std::fmt;
use std::sync::{Arc, Weak};

use crate::Sender;
use crate::channel::Channel;

/// A handle from which a [`Sender`] can be had for as long as the queue has another. Made by
/// [`Sender::downgrade`].
///
/// It keeps the queue neither open nor in memory, so a consumer or a drop handler can own one.
///
/// ```
/// let (tx, rx) = weir_queue::unbounded();
/// let weak = tx.downgrade();
/// weak.upgrade().expect("tx is still here").send("again")?;
/// drop(tx);
/// assert!(weak.upgrade().is_none());
/// assert_eq!(rx.iter().collect::<Vec<_>>(), ["again"]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct WeakSender<T>(Weak<Channel<T>>);

impl<T> Sender<T> {
    /// A handle on this queue that does not count as a sender.
    pub fn downgrade(&self) -> WeakSender<T> {
        WeakSender(Arc::downgrade(&self.channel))
    }
}

impl<T> WeakSender<T> {
    /// A sender, unless the last one has been dropped. The queue may have been closed in another way.
    pub fn upgrade(&self) -> Option<Sender<T>> {
        let channel = self.0.upgrade()?;
        channel.sending.add_if_any().then(|| Sender { channel })
    }
}

impl<T> Clone for WeakSender<T> {
    fn clone(&self) -> Self {
        Self(Weak::clone(&self.0))
    }
}

impl<T> fmt::Debug for WeakSender<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WeakSender").finish_non_exhaustive()
    }
}
