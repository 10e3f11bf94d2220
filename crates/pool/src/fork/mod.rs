//! Forks: calls in which the calling thread does the work, and idle workers may take a part of it.

mod join;
mod loops;
mod map;
mod per_thread;

use std::sync::OnceLock;

pub use per_thread::PerThread;

use crate::offers::{Forker, Lost, Stealable};
use crate::workers::Core;

impl Lost {
    #[cold]
    fn panic(self) -> ! {
        panic!("the process was forked while another thread had a part of this call's work");
    }
}

/// Has a worker call `wait` in place of this thread, if this one has taken a worker's fork. Returns `None`
/// otherwise, or in a forked child.
///
/// That worker runs nothing unrelated until the fork has ended, and the pool may have no other. So it must
/// be the one to run the job that `wait` is for, as it would if it had kept the fork.
pub(crate) fn wait_on_worker<R: Send + Sync>(
    core: &Core,
    wait: impl Fn() -> R + Sync,
) -> Option<R> {
    struct Delegated<F, R>(F, OnceLock<R>);
    impl<F: Fn() -> R + Sync, R: Send + Sync> Stealable for Delegated<F, R> {
        fn run(&self, _: usize, _: &dyn Fn() -> bool) -> bool {
            self.1.get_or_init(&self.0);
            true
        }
    }

    let work =
        Forker::stands_in_for_worker(&core.ledger).then(|| Delegated(wait, OnceLock::new()))?;
    Forker::with(&core.offers, &core.ledger, |forker| forker.delegate(&work)).ok()?;
    work.1.into_inner()
}
