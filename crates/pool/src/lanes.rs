//! The queues of a pool, and the order in which a worker looks at them.
//!
//! | Lane | Holds | Bound |
//! |---|---|---|
//! | inner | Weir's own work, and what a worker submits when the pool is full under `Block` | none |
//! | high, normal, low | Users' tasks. High and low exist only with priorities | the pool's, each |
//! | late | What tasks submit once a shutdown has closed the others | none |
//!
//! The late lane comes last because its tasks are the youngest, which keeps a pool first in, first
//! out while it drains. It cannot starve, since nothing more enters the others.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use weir_queue::BuildError;
use weir_queue::raw::{Buffer, Claim, Config, WaitList};

use crate::entry::Entry;

/// How many tasks a worker takes from higher lanes before it looks at a lower one out of turn.
const PATIENCE: u8 = 32;

/// Which tasks start first, in a pool built with [`priorities`](crate::Builder::priorities).
///
/// A lower priority is not starved: each worker looks at it after at most 32 or so higher tasks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Priority {
    /// Before the others.
    High,
    /// That of a plain submit.
    #[default]
    Normal,
    /// After the others.
    Low,
}

pub(crate) type Lane = Buffer<Entry>;

/// A task on its way out of a lane.
pub(crate) type Found<'a> = (&'a Lane, Claim<Entry>);

#[derive(Debug)]
pub(crate) struct Lanes {
    pub(crate) normal: Lane,
    pub(crate) inner: Lane,
    pub(crate) late: Lane,
    /// High and low.
    ranked: Option<Box<[Lane; 2]>>,
    /// See [`yield_inner`](Self::yield_inner). A hint, so Relaxed.
    is_yielding: AtomicBool,
}

/// For each of a pool's outer lanes, how many tasks one worker has taken since it last looked there.
#[derive(Debug, Default)]
pub(crate) struct Neglect([u8; 3]);

impl Lanes {
    pub(crate) fn new(
        config: &Config,
        priorities: bool,
        workers: &Arc<WaitList>,
    ) -> Result<Self, BuildError> {
        let lane = |config| Lane::new(config, Arc::clone(workers));
        let own = Config {
            capacity: None,
            ..Config::default()
        };
        Ok(Self {
            normal: lane(config)?,
            inner: lane(&own)?,
            late: lane(&own)?,
            ranked: if priorities {
                Some(Box::new([lane(config)?, lane(config)?]))
            } else {
                None
            },
            is_yielding: AtomicBool::new(false),
        })
    }

    /// `None` if the pool has no priorities and this is not the normal one.
    #[inline(always)]
    pub(crate) fn of(&self, priority: Priority) -> Option<&Lane> {
        match priority {
            Priority::Normal => Some(&self.normal),
            Priority::High => self.ranked.as_deref().map(|[high, _]| high),
            Priority::Low => self.ranked.as_deref().map(|[_, low]| low),
        }
    }

    /// The lanes that users submit to, highest first.
    pub(crate) fn outer(&self) -> impl Iterator<Item = &Lane> + Clone {
        [Priority::High, Priority::Normal, Priority::Low]
            .into_iter()
            .filter_map(|priority| self.of(priority))
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = &Lane> + Clone {
        self.outer().chain([&self.inner, &self.late])
    }

    /// How many entries are waiting.
    pub(crate) fn len(&self) -> usize {
        self.all().map(Lane::len).sum()
    }

    /// The lane to look at first, if that is plain. Most pools use no other than the normal one.
    #[inline(always)]
    pub(crate) fn obvious(&self, neglect: &mut Neglect) -> Option<&Lane> {
        if self.ranked.is_some() {
            return None;
        }
        if self.inner.is_empty() {
            return Some(&self.normal);
        }
        let passed = &mut neglect.0[0];
        (*passed < PATIENCE && !self.is_yielding.load(Relaxed)).then(|| {
            *passed += 1;
            &self.inner
        })
    }

    /// Has the next worker to look try the outer lanes first. For a job that queues itself again to
    /// let others run, and would otherwise be taken straight back.
    pub(crate) fn yield_inner(&self) {
        self.is_yielding.store(true, Relaxed);
    }

    /// Takes the task whose turn it is.
    pub(crate) fn claim(&self, neglect: &mut Neglect) -> Option<Found<'_>> {
        let is_yielding = self.is_yielding.load(Relaxed) && self.is_yielding.swap(false, Relaxed);
        for (lane, passed) in self.outer().zip(&mut neglect.0) {
            if *passed >= PATIENCE || is_yielding {
                *passed = 0;
                if let Some(claim) = lane.claim() {
                    return Some((lane, claim));
                }
            }
        }
        let mut found = claim_unbounded(&self.inner);
        for (lane, passed) in self.outer().zip(&mut neglect.0) {
            if found.is_some() {
                *passed = passed.saturating_add(1);
            } else {
                *passed = 0;
                found = lane.claim().map(|claim| (lane, claim));
            }
        }
        // An outer lane can yield nothing and yet not be empty, while a submitter is in mid-operation.
        let is_late_turn = || !self.late.is_empty() && self.outer().all(Lane::is_empty);
        found.or_else(|| is_late_turn().then(|| claim_unbounded(&self.late))?)
    }
}

/// Comparing the counts is cheaper than a claim that finds nothing.
#[inline]
fn claim_unbounded(lane: &Lane) -> Option<Found<'_>> {
    if lane.is_empty() {
        None
    } else {
        Some((lane, lane.claim()?))
    }
}
