//! A drop handler that a stage is given after it has been built.

use std::sync::Arc;

use parking_lot::Mutex;
use weir_queue::DropReason;
use weir_queue::raw::contain;

type Handle<T> = Arc<dyn Fn(T, DropReason) + Send + Sync>;

pub(super) struct Handler<T>(Mutex<Option<Handle<T>>>);

impl<T> Handler<T> {
    pub(super) fn new() -> Self {
        Self(Mutex::new(None))
    }

    pub(super) fn set(&self, handle: impl Fn(T, DropReason) + Send + Sync + 'static) {
        let earlier = self.0.lock().replace(Arc::new(handle));
        drop(earlier);
    }

    pub(super) fn cancel(&self, item: T) {
        self.discard(item, DropReason::Cancelled);
    }

    /// Passes the item on, or else drops it, with no lock held. A panic in either costs no other
    /// item its turn.
    #[cold]
    pub(super) fn discard(&self, item: T, reason: DropReason) {
        let handle = self.0.lock().clone();
        contain(|| match handle {
            Some(handle) => handle(item, reason),
            None => drop(item),
        });
    }
}
