//! A pollable descriptor: an observer on a wait list that makes it readable.
//!
//! The observer fires once. Each call that comes away empty-handed clears the descriptor, lists the
//! observer again, and only then looks once more. So whoever clears it, it ends up readable or armed.
//!
//! That holds only while all calls [`Need`] the same thing. A submit that is refused for one key says
//! nothing of the room for another, and must not wipe out the news of it. So once calls have differed,
//! none clears the descriptor any more, and that is left to the poller.
//!
//! Windows has no descriptors, so there it is never open.

use std::sync::{Arc, OnceLock};
use std::task::{Wake, Waker};
use std::time::Instant;
#[cfg(unix)]
use std::{io, os::fd::BorrowedFd};

use crate::sync::{Mutex, lock};
use crate::sys::Event;
use crate::wait::Alarm;

/// What a call was short of, such as room for a certain weight or key. It is only ever compared.
pub type Need = (usize, u64);

impl Wake for Event {
    fn wake(self: Arc<Self>) {
        self.raise();
    }
}

/// A descriptor that is opened when it is first asked for.
///
/// Both calls take a function to `listen`. It makes a waker the observer of a list, then looks, and
/// returns when the descriptor is to become readable without an event: now, if the wait is over.
#[derive(Debug, Default)]
pub struct Descriptor(OnceLock<Box<Open>>);

#[derive(Debug)]
struct Open {
    event: Arc<Event>,
    state: Mutex<State>,
}

#[derive(Debug, Default)]
struct State {
    /// That of the first call.
    need: Option<Need>,
    have_needs_differed: bool,
    alarm: Alarm,
}

impl Descriptor {
    /// The descriptor. The first call opens and arms it, and gives it its `alarm`.
    ///
    /// # Errors
    ///
    /// No descriptor is left, or `alarm` failed.
    #[cfg(unix)]
    pub fn fd(
        &self,
        alarm: impl FnOnce() -> io::Result<Alarm>,
        listen: impl FnOnce(&Waker) -> Option<Instant>,
    ) -> io::Result<BorrowedFd<'_>> {
        if let Some(open) = self.0.get() {
            return Ok(open.event.fd());
        }
        let state = Mutex::new(State {
            alarm: alarm()?,
            ..State::default()
        });
        let event = Arc::new(Event::new()?);
        let open = self.0.get_or_init(|| Box::new(Open { event, state }));
        open.arm(listen);
        Ok(open.event.fd())
    }

    /// Whether it has been asked for.
    #[inline]
    pub fn is_open(&self) -> bool {
        self.0.get().is_some()
    }

    /// For a call that is about to say that it did not get what it needs.
    #[cold]
    pub fn rearm(&self, need: Need, listen: impl FnOnce(&Waker) -> Option<Instant>) {
        let Some(open) = self.0.get() else { return };
        let mut state = lock(&open.state);
        state.have_needs_differed |= *state.need.get_or_insert(need) != need;
        if !state.have_needs_differed {
            state.alarm.cancel();
            open.event.clear();
        }
        drop(state);
        open.arm(listen);
    }

    /// Lets go of the timer thread, for an owner that has shut down.
    pub fn drop_alarm(&self) {
        let alarm = (self.0.get()).map(|open| std::mem::take(&mut lock(&open.state).alarm));
        drop(alarm);
    }
}

impl Open {
    fn arm(&self, listen: impl FnOnce(&Waker) -> Option<Instant>) {
        let waker = Waker::from(Arc::clone(&self.event));
        // Not under the lock, since this may call users' wakers.
        let Some(time) = listen(&waker) else { return };
        let alarm = &mut lock(&self.state).alarm;
        // Another call may have set it since this one cancelled it.
        if alarm.rings_at().is_none_or(|set| time < set) {
            alarm.set_or_retry(Some(time), &waker);
        }
    }
}
