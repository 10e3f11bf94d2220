//! One sub-queue: listed jobs in the order that they came, of which any can be removed.

use std::collections::VecDeque;
use std::task::Waker;

use super::Lane;
use crate::job::Job;

/// The room for entries that a sub-queue keeps however short it gets. It is twice a pool's default
/// capacity, so one that fills and empties all the time does not allocate.
const KEPT: usize = 2048;

/// A listed job.
pub(super) struct Entry {
    /// What a [`Locator`](super::Locator) finds it by. Ids rise along a sub-queue.
    pub(super) id: u64,
    /// How many jobs were listed before it, in any sub-queue.
    pub(super) arrival: u64,
    /// How many jobs had entered its lane's ring before it.
    pub(super) position: u64,
    /// When it came, if it is a sample or can expire.
    pub(super) queued_at: u64,
    /// If it is a sample, how many jobs it stands for; else 0.
    pub(super) span: u32,
    /// `None` if the job was removed, which leaves a gap.
    pub(super) job: Option<Job>,
}

pub(super) struct SubQueue {
    pub(super) lane: Lane,
    /// Whether `max_wait` applies to its jobs.
    pub(super) expires: bool,
    /// Neither end is a gap, and gaps are never more than half of them.
    entries: VecDeque<Entry>,
    /// The entries that are not gaps.
    len: usize,
    /// Whether its lane lists it as ready or as held, and under which key. `None` if it is empty.
    pub(super) filed: Option<(bool, u64)>,
    /// The most jobs that may run at once.
    pub(super) limit: usize,
    /// Jobs that count against the limit now. This and the rest are for tracked sub-queues only.
    pub(super) running: usize,
    /// Jobs that have been accepted, and have not ended.
    pub(super) unfinished: usize,
    /// How often `unfinished` has fallen to 0.
    pub(super) times_idle: u64,
    /// The parked threads that wait for that, and whether any of them would run a job meanwhile.
    pub(super) waiters: Vec<Waker>,
    pub(super) has_helper: bool,
}

impl SubQueue {
    pub(super) fn new(lane: Lane, expires: bool, limit: usize) -> Self {
        Self {
            lane,
            expires,
            entries: VecDeque::new(),
            len: 0,
            filed: None,
            limit,
            running: 0,
            unfinished: 0,
            times_idle: 0,
            waiters: Vec::new(),
            has_helper: false,
        }
    }

    pub(super) fn len(&self) -> usize {
        self.len
    }

    pub(super) fn front(&self) -> Option<&Entry> {
        self.entries.front()
    }

    /// How many of its jobs could start now.
    pub(super) fn startable(&self) -> usize {
        self.len.min(self.limit - self.running)
    }

    #[inline]
    pub(super) fn push(&mut self, entry: Entry) {
        self.entries.push_back(entry);
        self.len += 1;
    }

    /// The index of the job with this id, if it is still here.
    pub(super) fn find(&self, id: u64) -> Option<usize> {
        let index = (self.entries.binary_search_by_key(&id, |entry| entry.id)).ok()?;
        self.entries[index].job.is_some().then_some(index)
    }

    /// Takes out the job at `index`, which is 0 or came from [`find`](Self::find). Returns it with
    /// its `queued_at` and its `span`.
    #[inline]
    pub(super) fn remove(&mut self, index: usize) -> (Job, u64, u32) {
        let entry = &mut self.entries[index];
        let job = entry.job.take().expect("the index is that of a job");
        let removed = (job, entry.queued_at, entry.span);
        self.len -= 1;
        let is_gap = |entry: &Entry| entry.job.is_none();
        while self.entries.front().is_some_and(is_gap) {
            self.entries.pop_front();
        }
        if self.entries.len() > self.len {
            while self.entries.back().is_some_and(is_gap) {
                self.entries.pop_back();
            }
            // The removals that made these gaps pay for closing them, at two steps each.
            if self.entries.len() > 2 * self.len {
                self.entries.retain(|entry| !is_gap(entry));
            }
        }
        if self.entries.capacity() > KEPT.max(8 * self.len) {
            self.entries.shrink_to(KEPT.max(2 * self.len));
        }
        removed
    }
}
