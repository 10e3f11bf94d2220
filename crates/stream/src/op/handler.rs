//! A drop handler that a stage is given after it has been built.

use std::sync::Arc;

use parking_lot::Mutex;
use weir_queue::DropReason;
use weir_queue::raw::contain;

type Callback<T> = Arc<dyn Fn(T, DropReason) + Send + Sync>;

pub(super) struct Handler<T>(Mutex<Option<Callback<T>>>);

impl<T> Handler<T> {
    pub(super) fn new() -> Self {
        Self(Mutex::new(None))
    }

    pub(super) fn set(&self, callback: impl Fn(T, DropReason) + Send + Sync + 'static) {
        let earlier = self.0.lock().replace(Arc::new(callback));
        drop(earlier);
    }

    pub(super) fn cancel(&self, item: T) {
        self.discard(item, DropReason::Cancelled);
    }

    /// Passes the item on, or else drops it, with no lock held. A panic in either costs no other
    /// item its turn.
    #[cold]
    pub(super) fn discard(&self, item: T, reason: DropReason) {
        let callback = self.0.lock().clone();
        contain(|| match callback {
            Some(callback) => callback(item, reason),
            None => drop(item),
        });
    }
}
