//! One sub-queue: listed jobs in the order that they came, of which any can be removed.

use std::collections::VecDeque;

use super::Lane;
use super::account::Account;
use super::by_use::Links;
use crate::job::Job;

/// Orders the jobs of a lane. The high half is a job's *position*: how many jobs had entered the lane's
/// ring before it. The low half orders those that have the same position.
pub(super) type Age = u128;

/// The age of a job at `position`. `arrival` is how many jobs had been listed before it, or else
/// [`UNLOADED`].
pub(super) fn age(position: u64, arrival: u64) -> Age {
    Age::from(position) << 64 | Age::from(arrival)
}

/// A job that was in the ring came after all those that were listed at its position.
pub(super) const UNLOADED: u64 = u64::MAX;

/// A listed job.
pub(super) struct Entry {
    /// What a [`Locator`](crate::job::Locator) finds it by. Ids rise along a sub-queue.
    pub(super) id: u64,
    pub(super) age: Age,
    /// When it came, if it is a sample, can expire or has a named key; else 0.
    pub(super) queued_at: u64,
    /// If it is a sample, how many jobs it stands for; else 0.
    pub(super) span: u32,
    /// It was delayed or is periodic, in a fair pool, and so neither expires nor is evicted.
    pub(super) is_timer: bool,
    /// `None` if the job was removed, which leaves a gap.
    pub(super) job: Option<Job>,
}

impl Entry {
    pub(super) fn position(&self) -> u64 {
        (self.age >> 64) as u64
    }
}

#[derive(Default)]
pub(super) struct SubQueue {
    pub(super) lane: Lane,
    /// Whether `max_wait` applies to its jobs.
    pub(super) expires: bool,
    /// Neither end is a gap, and gaps are never more than half of them.
    entries: VecDeque<Entry>,
    /// The capacity that `entries` keeps however short it gets.
    kept: usize,
    /// The entries that are not gaps.
    len: usize,
    /// Of those, the ones that are due timers of a key.
    pub(super) timers: usize,
    /// Whether its lane has it among the ready sub-queues or the held ones, if either. Not for a key.
    pub(super) is_ready: Option<bool>,
    /// The age under which it is [filed](super::by_age::ByAge).
    pub(super) filed: Age,
    /// If it is a ready key's, where it is among those.
    pub(super) links: Links,
    /// If it has a limit of its own on waiting jobs.
    pub(super) account: Option<Box<Account>>,
    /// The most jobs that may run at once.
    pub(super) limit: Option<usize>,
    /// How many of its jobs are running. This is kept only if it has a limit or is a key's.
    pub(super) running: usize,
}

impl SubQueue {
    pub(super) fn new(lane: Lane, expires: bool, limit: Option<usize>, kept: usize) -> Self {
        Self {
            lane,
            expires,
            limit,
            kept,
            ..Self::default()
        }
    }

    pub(super) fn len(&self) -> usize {
        self.len
    }

    pub(super) fn front(&self) -> Option<&Entry> {
        self.entries.front()
    }

    /// The age of its [oldest](Self::oldest) job.
    #[inline]
    pub(super) fn age(&self) -> Age {
        self.entries[self.oldest()].age
    }

    /// Whether it is that of a key.
    #[inline]
    pub(super) fn is_keyed(&self) -> bool {
        (self.account.as_ref()).is_some_and(|account| account.key.is_some())
    }

    pub(super) fn entry(&self, index: usize) -> &Entry {
        &self.entries[index]
    }

    /// The index of the oldest job that may expire or be evicted, or else of the first.
    #[inline]
    pub(super) fn oldest(&self) -> usize {
        let may_drop = |entry: &Entry| entry.job.is_some() && !entry.is_timer;
        let found = (self.timers > 0).then(|| self.entries.iter().position(may_drop));
        found.flatten().unwrap_or(0)
    }

    /// How many more of its jobs may run.
    pub(super) fn headroom(&self) -> usize {
        self.limit.map_or(usize::MAX, |limit| limit - self.running)
    }

    /// Whether its limit holds any job back.
    pub(super) fn is_backlogged(&self) -> bool {
        self.len > self.headroom()
    }

    /// How many of its jobs could start now.
    pub(super) fn startable(&self) -> usize {
        self.len.min(self.headroom())
    }

    #[inline(always)]
    pub(super) fn push(&mut self, entry: Entry) {
        self.timers += usize::from(entry.is_timer);
        self.entries.push_back(entry);
        self.len += 1;
    }

    /// The index of the job with this id, if it is still here.
    pub(super) fn find(&self, id: u64) -> Option<usize> {
        let index = (self.entries.binary_search_by_key(&id, |entry| entry.id)).ok()?;
        self.entries[index].job.is_some().then_some(index)
    }

    /// Takes out the job at `index`, which is not that of a gap. Returns it with
    /// its `queued_at` and its `span`.
    #[inline(always)]
    pub(super) fn remove(&mut self, index: usize) -> (Job, u64, u32) {
        let entry = &mut self.entries[index];
        let job = entry.job.take().expect("the index is that of a job");
        let removed = (job, entry.queued_at, entry.span);
        self.timers -= usize::from(entry.is_timer);
        self.len -= 1;
        if index == 0 {
            self.entries.pop_front();
        }
        if self.entries.len() > self.len || self.entries.capacity() > self.kept.max(8 * self.len) {
            self.tidy();
        }
        removed
    }

    /// Keeps the memory in proportion to the jobs. The removals that left gaps or spare room pay for
    /// this, at a few steps each.
    fn tidy(&mut self) {
        let is_gap = |entry: &Entry| entry.job.is_none();
        while self.entries.front().is_some_and(is_gap) {
            self.entries.pop_front();
        }
        while self.entries.back().is_some_and(is_gap) {
            self.entries.pop_back();
        }
        if self.entries.len() > 2 * self.len {
            self.entries.retain(|entry| !is_gap(entry));
        }
        if self.entries.capacity() > self.kept.max(8 * self.len) {
            self.entries.shrink_to(self.kept.max(2 * self.len));
        }
    }
}
