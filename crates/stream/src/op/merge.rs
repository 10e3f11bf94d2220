//! Operators that interleave several streams: `merge` and the flat maps.
//!
//! They work in rounds, in which each source has one turn of at most [`ITEMS_PER_TURN`] items.
//! (These turns have nothing to do with a stream's turns on a pool.) A source that is itself a
//! merge keeps its turn until its own round is over, so however merges are nested, every source at
//! the bottom has one turn in a round of the outermost.

use std::collections::VecDeque;
use std::ops::ControlFlow;
use std::task::Waker;

use crate::Flow;
use crate::error::guard;
use crate::pull::{Downstream, Setting, Sink, Step, Upstream, break_if, fail, opaque_debug};
use crate::stop::Stop;

/// Enough to spread the cost of asking the idle sources, which is done once in each round.
const ITEMS_PER_TURN: u64 = 32;

/// What came of one pull in a source's turn.
struct Pulled {
    progress: bool,
    /// The source is in the middle of a round of its own.
    keeps_turn: bool,
}

/// Pulls up to `most` items straight into the downstream that the sources share.
fn pull_into<S: Flow>(
    from: &mut Upstream<S>,
    waker: &Waker,
    mut most: u64,
    to: &mut Downstream<impl Sink<S::Item>>,
) -> Pulled {
    let wanted = to.is_open();
    let progress = from.pull(waker, to.demand(), |item| {
        to.emit(item);
        most -= 1;
        break_if(to.is_stopped() || most == 0)
    });
    Pulled {
        progress,
        keeps_turn: wanted && progress && from.is_mid_round(),
    }
}

#[must_use = "a flow does nothing until it is consumed"]
pub struct Merge<A: Flow, B: Flow> {
    left: Upstream<A>,
    right: Upstream<B>,
    /// Whether the left side has had its turn in this round.
    is_rights_turn: bool,
}

impl<A: Flow, B: Flow> Merge<A, B> {
    pub(crate) fn new(left: A, right: B) -> Self {
        Self {
            left: Upstream::new(left),
            right: Upstream::new(right),
            is_rights_turn: false,
        }
    }
}

impl<A: Flow, B: Flow<Item = A::Item, Error = A::Error>> Flow for Merge<A, B> {
    type Item = A::Item;
    type Error = A::Error;

    fn pull(&mut self, waker: &Waker, demand: u64, sink: impl Sink<A::Item>) -> Step<A::Error> {
        let mut downstream = Downstream::new(sink, demand);
        // A pull without demand goes to both sides, and is nobody's turn.
        let skips_left = demand > 0 && self.is_rights_turn;
        // A side that was not asked may have an item, so the caller must not sleep.
        let mut progress = skips_left;
        for right in [false, true].into_iter().skip(skips_left.into()) {
            let pulled = match right {
                false => pull_into(&mut self.left, waker, ITEMS_PER_TURN, &mut downstream),
                true => pull_into(&mut self.right, waker, ITEMS_PER_TURN, &mut downstream),
            };
            progress |= pulled.progress;
            if self.left.has_failed() {
                return self.left.end_or(true);
            }
            if self.right.has_failed() || (self.left.is_over() && self.right.is_over()) {
                return self.right.end_or(true);
            }
            if demand > 0 {
                self.is_rights_turn = if pulled.keeps_turn { right } else { !right };
            }
            if pulled.keeps_turn || downstream.has_emitted() {
                break;
            }
        }
        Step::after(progress)
    }

    fn setting(&self) -> Setting {
        self.left.setting().and(self.right.setting())
    }

    fn is_mid_round(&self) -> bool {
        self.is_rights_turn || self.left.is_mid_round()
    }
}

#[must_use = "a flow does nothing until it is consumed"]
pub struct FlatMap<S: Flow, I: Flow, F> {
    outer: Upstream<S>,
    /// The flows that are open, the one whose turn is next at the front.
    inner: VecDeque<Upstream<I>>,
    /// How many of them have yet to finish their turn in this round; 0 between rounds.
    turns_left: usize,
    limit: usize,
    open: F,
    /// Stands for the stops of the inner flows, which come and go.
    stop: Stop,
}

opaque_debug!(Merge<A: Flow, B: Flow>, FlatMap<S: Flow, I: Flow, F>);

impl<S: Flow, I: Flow, F> FlatMap<S, I, F> {
    pub(crate) fn new(outer: S, limit: usize, open: F) -> Self {
        Self {
            stop: Stop::with_upstream(outer.setting().stops),
            outer: Upstream::new(outer),
            inner: VecDeque::new(),
            turns_left: 0,
            limit,
            open,
        }
    }
}

impl<S: Flow, I: Flow<Error = S::Error>, F: FnMut(S::Item) -> I> FlatMap<S, I, F> {
    /// Opens one more inner flow, if there is room and demand for it.
    fn open_next(&mut self, waker: &Waker, demand: u64) -> bool {
        let wanted = u64::from(demand > 0 && self.inner.len() < self.limit);
        let mut error = None;
        let progress = self
            .outer
            .pull(waker, wanted, |item| match guard(|| (self.open)(item)) {
                Ok(flow) => {
                    self.stop.link(flow.setting().stops);
                    self.inner.push_back(Upstream::new(flow));
                    ControlFlow::Break(())
                }
                Err(panic) => fail(&mut error, panic),
            });
        if let Some(error) = error {
            self.outer.finish(Err(error));
        }
        progress
    }
}

impl<S: Flow, I: Flow<Error = S::Error>, F: FnMut(S::Item) -> I> Flow for FlatMap<S, I, F> {
    type Item = I::Item;
    type Error = S::Error;

    fn pull(&mut self, waker: &Waker, demand: u64, sink: impl Sink<I::Item>) -> Step<S::Error> {
        let mut progress = self.open_next(waker, demand);
        let mut downstream = Downstream::new(sink, demand);
        let most = match self.limit {
            1 => u64::MAX,
            _ => ITEMS_PER_TURN,
        };
        // As in a merge, a pull without demand goes to every flow, and leaves their order as it is.
        let resumes = demand > 0 && self.turns_left > 0;
        let mut turns = if resumes {
            self.turns_left
        } else {
            self.inner.len()
        };
        // A flow that was not asked may have an item, so the caller must not sleep.
        progress |= turns < self.inner.len();
        while turns > 0 && !downstream.has_emitted() {
            let flow = &mut self.inner[0];
            let pulled = pull_into(flow, waker, most, &mut downstream);
            progress |= pulled.progress;
            if flow.has_failed() {
                return flow.end_or(true);
            }
            if pulled.keeps_turn {
                break;
            }
            turns -= 1;
            // The outer flow's error waits for items that are on their way, and for no others.
            let is_silent = demand > 0 && !pulled.progress;
            let is_given_up = self.outer.has_failed() && is_silent && flow.may_idle();
            if flow.is_over() || is_given_up {
                self.inner.pop_front();
            } else {
                self.inner.rotate_left(1);
            }
        }
        self.turns_left = match demand {
            0 => self.turns_left.min(self.inner.len()),
            _ => turns,
        };
        if self.inner.is_empty() {
            self.outer.end_or(progress)
        } else {
            Step::after(progress)
        }
    }

    fn setting(&self) -> Setting {
        let outer = self.outer.setting();
        Setting {
            pool: outer.pool,
            // The inner flows do not exist yet, so the worst has to be assumed of them.
            may_block: true,
            may_idle: outer.may_idle || self.inner.iter().any(Upstream::may_idle),
            stops: vec![self.stop.clone()],
        }
    }

    fn is_mid_round(&self) -> bool {
        self.turns_left > 0
    }
}
