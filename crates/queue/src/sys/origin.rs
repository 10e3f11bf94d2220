//! Starting Weir's threads, so that they do not take after whichever thread happens to start them.
//!
//! A new thread inherits its starter's signal mask, CPUs and priority. But a worker of an elastic
//! pool, or the timer, is started by any thread that needs it, which may be pinned to one CPU or
//! have a low priority. So a pool records its creator's settings as an [`Origin`], and each of its
//! threads changes to those before it does anything else.
//!
//! The system may refuse, as when a priority would rise without the privilege for it. The thread
//! then runs with what it inherited, which is better than no thread.

use std::io;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Once};
use std::thread::{Builder, JoinHandle};

use super::Whose;
use super::platform::{self, Cpus, Priority, SignalMask};
use crate::sync;

/// The signal mask, CPUs and priority that a new thread is to have. Clones share one allocation.
#[derive(Clone, Debug)]
pub struct Origin(Arc<Settings>);

#[derive(Clone, Debug)]
struct Settings {
    signals: SignalMask,
    /// `None`, here and below, if the system does not tell.
    cpus: Option<Cpus>,
    priority: Option<Priority>,
}

impl Origin {
    /// What a thread would inherit if the calling thread started it now.
    pub fn current() -> Self {
        Self::of(Whose::Caller, SignalMask::current())
    }

    /// For a thread that belongs to no pool. It blocks asynchronous signals, and has the CPUs and
    /// priority of the main thread, which are those that `taskset` and `nice` gave the process.
    pub fn process() -> Self {
        Self::of(Whose::MainThread, SignalMask::asynchronous())
    }

    fn of(thread: Whose, signals: SignalMask) -> Self {
        Self(Arc::new(Settings {
            signals,
            cpus: Cpus::of(thread),
            priority: Priority::passed_on_by(thread),
        }))
    }

    /// The same, but with every asynchronous signal blocked.
    #[must_use]
    pub fn blocking_signals(mut self) -> Self {
        Arc::make_mut(&mut self.0).signals = SignalMask::asynchronous();
        self
    }

    /// Whether both have the same CPUs and priority.
    pub(crate) fn is_scheduled_like(&self, other: &Self) -> bool {
        self.0.cpus == other.0.cpus && self.has_priority_of(other)
    }

    /// Whether both have the same priority.
    pub(crate) fn has_priority_of(&self, other: &Self) -> bool {
        self.0.priority == other.0.priority
    }

    /// Starts a thread called `name-index`, on which `main` can use `stack_size` bytes of stack.
    /// If the system shows only a part of so long a name, that part still ends with the index.
    ///
    /// # Errors
    ///
    /// The system could not start a thread.
    ///
    /// # Panics
    ///
    /// If `name` contains a NUL.
    pub fn spawn(
        &self,
        name: &str,
        index: usize,
        stack_size: usize,
        main: impl FnOnce() + Send + 'static,
    ) -> io::Result<sync::thread::JoinHandle<()>> {
        let suffix = format!("-{index}");
        // A model's threads all run on one real thread, whose settings must stay as they are.
        #[cfg(loom)]
        return {
            let _ = stack_size;
            sync::thread::Builder::new()
                .name([name, &suffix].concat())
                .spawn(main)
        };
        #[cfg(not(loom))]
        self.start(name, &suffix, stack_size, Box::new(main))
    }

    /// Starts a thread that has no index, with the stack that Rust gives by default. It is a real
    /// thread even in a model.
    pub(crate) fn spawn_single(
        &self,
        name: &str,
        main: impl FnOnce() + Send + 'static,
    ) -> io::Result<JoinHandle<()>> {
        self.start(name, "", default_stack_size(), Box::new(main))
    }

    fn start(
        &self,
        name: &str,
        suffix: &str,
        stack_size: usize,
        main: Box<dyn FnOnce() + Send>,
    ) -> io::Result<JoinHandle<()>> {
        let builder = Builder::new().name([name, suffix].concat());
        let stack_size = stack_size.saturating_add(platform::stack_overhead());
        let short_name = shorten(name, suffix, platform::MAX_THREAD_NAME);
        // Only what differs is set, since a sandbox may forbid the calls that set.
        let inherited = Self::current();
        let moved = (inherited.0.cpus != self.0.cpus).then(|| Arc::new(Once::new()));
        let (origin, moved_here) = (self.clone(), moved.clone());
        let thread = SignalMask::shield(|| {
            builder.stack_size(stack_size).spawn(move || {
                origin.move_thread(moved_here, platform::thread_id());
                origin.adopt(inherited, short_name);
                main();
            })
        })?;
        // The starter may have a real-time priority and keep its one CPU busy, in which case the
        // new thread never runs to move itself.
        self.move_thread(moved, platform::id_of(&thread));
        Ok(thread)
    }

    /// Gives a new thread its CPUs, if it needs to move. Both it and its starter call this. The
    /// `Once` makes sure that neither undoes what the thread's `main` goes on to choose.
    fn move_thread(&self, moved: Option<Arc<Once>>, thread: usize) {
        if let (Some(moved), Some(cpus)) = (moved, &self.0.cpus) {
            // SAFETY: the thread is alive, since it cannot get past this `Once` before the call ends.
            moved.call_once(|| unsafe { cpus.give_to(thread) });
        }
    }

    /// Gives the calling thread, which is new, all but its CPUs.
    fn adopt(self, inherited: Self, short_name: Option<String>) {
        if let (Some(wanted), Some(inherited)) = (self.0.priority, inherited.0.priority) {
            wanted.replace(inherited);
        }
        if let Some(name) = short_name {
            platform::set_thread_name(&name);
        }
        self.0.signals.install();
    }
}

/// If `name` and `suffix` together are longer than `limit`, joins them with the end of `name` cut off.
fn shorten(name: &str, suffix: &str, limit: usize) -> Option<String> {
    let room = limit.saturating_sub(suffix.len());
    if name.len() <= room {
        return None;
    }
    let whole_characters = (0..=room).rev().find_map(|end| name.get(..end))?;
    Some([whole_characters, suffix].concat())
}

/// The stack that std gives a thread by default, which it offers no way to ask for.
fn default_stack_size() -> usize {
    /// The answer, or 0. Like std, this reads the environment once. Relaxed: it publishes nothing.
    static SIZE: AtomicUsize = AtomicUsize::new(0);
    if SIZE.load(Relaxed) == 0 {
        let chosen = std::env::var("RUST_MIN_STACK").ok();
        let size = chosen.and_then(|size| size.parse().ok());
        SIZE.store(size.unwrap_or(2 << 20), Relaxed);
    }
    SIZE.load(Relaxed)
}

#[cfg(test)]
mod tests {
    use super::shorten;

    #[test]
    fn a_name_is_cut_between_characters_and_only_if_it_must_be() {
        assert_eq!(shorten("abcd", "-1", 6), None);
        assert_eq!(shorten("abcde", "-1", 6).unwrap(), "abcd-1");
        assert_eq!(shorten("abcé", "-1", 6).unwrap(), "abc-1");
        assert_eq!(shorten("名前", "-4095", 7).unwrap(), "-4095");
    }
}
