//! When a user's contexts may be freed: whatever can still cause a callback holds their scope, and
//! the scope calls every `release` when the last of those has gone.

use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::task::Waker;

use super::handle::weir_release_fn;
use crate::callback::{self, UserPtr};
use crate::tsan::Mark;

pub(super) struct Scope {
    ending: Mutex<Ending>,
    /// From the user's calls into Weir to the callbacks that follow them.
    pub(super) called: Mark,
    /// From every callback to whatever the user learns the end from.
    pub(super) returned: Mark,
    /// The scope of the stream that this one's was merged into, which this keeps open.
    whole: OnceLock<Arc<Scope>>,
}

#[derive(Default)]
struct Ending {
    releases: Vec<(weir_release_fn, UserPtr)>,
    watcher: Option<Waker>,
}

impl Scope {
    pub(super) fn new() -> Arc<Self> {
        Self::after(Mark::new())
    }

    /// The scope of a stream that someone else ends, by releasing `closed`.
    pub(super) fn after(closed: Mark) -> Arc<Self> {
        Arc::new(Self {
            ending: Mutex::default(),
            called: Mark::released(),
            returned: closed,
            whole: OnceLock::new(),
        })
    }

    /// Takes on a `release`. Call it only once nothing can fail any more.
    pub(super) fn adopt(&self, release: weir_release_fn, context: UserPtr) {
        self.called.release();
        self.ending().releases.push((release, context));
    }

    /// Has `waker` woken when the scope is over.
    pub(super) fn watch(&self, waker: &Waker) {
        self.ending().watcher = Some(waker.clone());
    }

    fn ending(&self) -> MutexGuard<'_, Ending> {
        self.ending.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Runs a callback that may overlap with others.
    #[inline]
    pub(super) fn call<R>(&self, callback: impl FnOnce() -> R) -> R {
        let whole = self.outermost();
        whole.called.acquire();
        let result = callback::call(callback);
        whole.returned.release();
        result
    }

    #[inline]
    fn outermost(&self) -> &Self {
        let mut scope = self;
        while let Some(whole) = scope.whole.get() {
            scope = whole;
        }
        scope
    }
}

impl Drop for Scope {
    fn drop(&mut self) {
        self.returned.acquire();
        if let Some(whole) = self.whole.get() {
            whole.returned.release();
        }
        let Ending { releases, watcher } = std::mem::take(&mut *self.ending());
        for (release, context) in releases {
            if let Some(release) = release {
                // SAFETY: the user gave this function for this context.
                self.call(|| unsafe { release(context.get()) });
            }
        }
        watcher.into_iter().for_each(Waker::wake);
    }
}

/// The stages that run on one thread at a time, though not always the same one.
#[derive(Clone)]
pub(super) struct Strand {
    pub(super) scope: Arc<Scope>,
    turn: Arc<Turn>,
}

struct Turn {
    mark: Mark,
    /// That of the strand which this one was merged into.
    whole: OnceLock<Arc<Turn>>,
}

impl Strand {
    pub(super) fn new(scope: Arc<Scope>) -> Self {
        Self {
            scope,
            turn: Arc::new(Turn {
                mark: Mark::new(),
                whole: OnceLock::new(),
            }),
        }
    }

    /// Makes `part`, which has not run yet, a part of this strand and its scope.
    pub(super) fn absorb(&self, part: &Self) {
        let mut releases = std::mem::take(&mut part.scope.ending().releases);
        self.scope.ending().releases.append(&mut releases);
        self.scope.called.release();
        part.scope.whole.get_or_init(|| Arc::clone(&self.scope));
        part.turn.whole.get_or_init(|| Arc::clone(&self.turn));
    }

    /// Runs a callback that comes after the strand's earlier ones.
    #[inline]
    pub(super) fn call<R>(&self, callback: impl FnOnce() -> R) -> R {
        let mut turn = &*self.turn;
        while let Some(whole) = turn.whole.get() {
            turn = whole;
        }
        turn.mark.acquire();
        let result = self.scope.call(callback);
        turn.mark.release();
        result
    }
}
