//! Waiting for the first of several sends and receives.
//!
//! A select goes round in two phases. First it *attempts* its cases one by one, and returns if one
//! succeeds. Then it *enlists* on all of them and sleeps. On a buffered queue enlisting only asks
//! for a wake-up, so the case is taken in the next round of attempts. On a rendezvous queue a peer
//! completes the case itself, having won the select's [`Choice`]. The select makes that choice
//! itself before it attempts anything again, so exactly one case is ever taken.
//!
//! Attempts take time, so all of them can fail although some case was ready at every instant. Before a
//! select gives up it therefore makes a [last round](last_round), which rules that out.

mod case;
mod macros;
mod shuffle;

use std::sync::Arc;
use std::task::Waker;
use std::time::{Duration, Instant};

pub use case::{Case, Operation, RecvCase, SendCase, close_case};
use shuffle::Shuffle;

use crate::backoff;
use crate::error::SelectError;
use crate::rendezvous::{Choice, Party};
use crate::wait::{Parker, Timeout, earliest, has_passed};

/// The most cases that one select takes.
pub const MAX_SELECT_CASES: usize = 1 << 16;

/// A select whose cases are put together at run time. See also [`select!`](crate::select!).
///
/// It takes exactly one case, or none if it fails, and returns the index; the case then holds its
/// result. A case on a closed queue is ready, and its result is an error. A send case is always
/// ready under a drop policy, and waits under `Fail`.
///
/// ```
/// use weir_queue::{RecvCase, Select};
///
/// let (senders, receivers): (Vec<_>, Vec<_>) = (0..3).map(|_| weir_queue::bounded(1)).unzip();
/// senders[2].send("third")?;
///
/// let mut cases: Vec<_> = receivers.iter().map(RecvCase::new).collect();
/// let chosen = Select::new().select(&mut cases)?;
/// assert_eq!((chosen, cases[chosen].take()), (2, Some(Ok("third"))));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// Cases of different types go in a slice of `&mut dyn Case`. A case that is `None` is disabled.
///
/// ```
/// use weir_queue::{Case, RecvCase, Select, SendCase};
///
/// let (words, _words) = weir_queue::bounded(1);
/// let (_numbers, numbers) = weir_queue::bounded::<u32>(1);
/// let (mut send, mut recv) = (SendCase::new(&words, "hello"), RecvCase::new(&numbers));
/// let mut cases: [&mut dyn Case; 2] = [&mut send, &mut recv];
/// assert_eq!(Select::new().select(&mut cases), Ok(0));
/// assert_eq!(send.take(), Some(Ok(())));
/// ```
#[derive(Clone, Copy, Debug, Default)]
pub struct Select {
    biased: bool,
}

impl Select {
    /// Of the cases that are ready, takes each with equal chance.
    pub fn new() -> Self {
        Self { biased: false }
    }

    /// Of the cases that are ready, takes the first.
    pub fn new_biased() -> Self {
        Self { biased: true }
    }

    /// Waits until a case can be taken, and takes it.
    ///
    /// # Errors
    ///
    /// No case is live, or there are too many.
    pub fn select<C: Case>(&self, cases: &mut [C]) -> Result<usize, SelectError> {
        self.select_within(cases, Timeout::Forever)
    }

    /// Takes a case that is ready now.
    ///
    /// # Errors
    ///
    /// No case is ready, or there are too many.
    pub fn try_select<C: Case>(&self, cases: &mut [C]) -> Result<usize, SelectError> {
        self.select_within(cases, Timeout::NoWait)
    }

    /// Waits at most `timeout` for a case. With no live case it waits out the time.
    ///
    /// # Errors
    ///
    /// The time ran out, or there are too many cases.
    pub fn select_timeout<C: Case>(
        &self,
        cases: &mut [C],
        timeout: Duration,
    ) -> Result<usize, SelectError> {
        self.select_within(cases, Timeout::After(timeout))
    }

    /// Waits for a case until `deadline` at most.
    ///
    /// # Errors
    ///
    /// The time ran out, or there are too many cases.
    pub fn select_deadline<C: Case>(
        &self,
        cases: &mut [C],
        deadline: Instant,
    ) -> Result<usize, SelectError> {
        self.select_within(cases, Timeout::At(deadline))
    }

    #[inline]
    fn select_within<C: Case>(
        &self,
        cases: &mut [C],
        timeout: Timeout,
    ) -> Result<usize, SelectError> {
        if cases.len() > MAX_SELECT_CASES {
            return Err(SelectError::TooManyCases);
        }
        let first = Shuffle::first(cases.len(), self.biased);
        if cases.get_mut(first).is_some_and(C::attempt) {
            return Ok(first);
        }
        let mut order = Shuffle::new(cases.len(), self.biased);
        match order.find(|index| index != first && cases[index].attempt()) {
            Some(chosen) => Ok(chosen),
            None => select_slowly(cases, &mut order, timeout),
        }
    }
}

/// All that follows a first round in which no case was ready.
#[inline(never)]
fn select_slowly<C: Case>(
    cases: &mut [C],
    order: &mut Shuffle,
    timeout: Timeout,
) -> Result<usize, SelectError> {
    let outcome = match timeout {
        Timeout::NoWait => last_round(cases, order).ok_or(SelectError::NotReady),
        _ => wait(cases, order, timeout.deadline()),
    };
    for case in cases {
        case.finish(outcome.is_err());
    }
    outcome
}

/// Takes a case, unless there is an instant at which none is ready.
///
/// If no case stops being ready during a round, one that was ready at its start is still so when its
/// turn comes. Otherwise the round is repeated, though not for as long as rivals care to keep busy.
fn last_round<C: Case>(cases: &mut [C], order: &mut Shuffle) -> Option<usize> {
    /// Enough for thousands of rounds of a few cases, in each of which a rival would have to win.
    const MOST_ATTEMPTS: usize = MAX_SELECT_CASES / 4;
    let version = |cases: &[C]| cases.iter().map(C::version).fold(0, u64::wrapping_add);
    let mut before = version(cases);
    for _ in 0..=MOST_ATTEMPTS / cases.len().max(1) {
        let chosen = order.find(|index| cases[index].attempt());
        if chosen.is_some() {
            return chosen;
        }
        let after = version(cases);
        if std::mem::replace(&mut before, after) == after {
            break;
        }
    }
    None
}

fn wait<C: Case>(
    cases: &mut [C],
    order: &mut Shuffle,
    deadline: Option<Instant>,
) -> Result<usize, SelectError> {
    if deadline.is_none() && !cases.iter().any(C::is_live) {
        return Err(SelectError::NoLiveCase);
    }
    if has_passed(deadline) {
        return last_round(cases, order).ok_or(SelectError::Timeout);
    }
    // A rendezvous peer may be looking for this select, so with one of those it enlists at once.
    if !cases.iter().any(C::is_rendezvous) {
        if let Some(chosen) =
            backoff::spin_then_yield(|| order.find(|index| cases[index].attempt()))
        {
            return Ok(chosen);
        }
    }
    let mut parker = Parker::default();
    loop {
        let mut sleeper = Sleeper {
            waker: parker.waker(),
            choice: None,
            wake_at: deadline,
        };
        // In a random order too, since a rendezvous peer completes the case that is first in its line.
        let ready = order
            .find(|index| cases[index].enlist(&mut sleeper))
            .is_some();
        let Sleeper {
            choice, wake_at, ..
        } = sleeper;
        if !ready && choice.is_some() {
            parker.spin_then_park(wake_at);
        } else if !ready {
            parker.park(wake_at);
        }
        let mut completed = None;
        if let Some(choice) = choice {
            choice.make();
            for (index, case) in cases.iter_mut().enumerate() {
                completed = case.withdraw().then_some(index).or(completed);
            }
        }
        match completed.or_else(|| order.find(|index| cases[index].attempt())) {
            Some(chosen) => return Ok(chosen),
            None if has_passed(deadline) => {
                return last_round(cases, order).ok_or(SelectError::Timeout);
            }
            None => {}
        }
    }
}

/// A select that is about to sleep.
#[derive(Debug)]
pub struct Sleeper<'a> {
    waker: &'a Waker,
    /// Made when the first rendezvous case needs it.
    choice: Option<Arc<Choice>>,
    wake_at: Option<Instant>,
}

impl Sleeper<'_> {
    fn party(&mut self) -> Party {
        Party {
            waker: self.waker.clone(),
            choice: Some(Arc::clone(self.choice.get_or_insert_default())),
        }
    }

    fn wake_by(&mut self, time: Option<Instant>) {
        self.wake_at = earliest(self.wake_at, time);
    }
}
