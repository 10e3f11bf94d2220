//! What the scheduler keeps for a sub-queue that has a limit of its own on waiting jobs: that of a key,
//! or that of a group with a limit in a pool with `target_wait`.

use std::sync::Arc;

use weir_queue::raw::{Usage, WaitList};

use super::lists::{Lists, Locked};
use super::{KEPT, Lane, QueueId};
use crate::job::KeyCounts;

#[derive(Default)]
pub(super) struct Account {
    /// `None` for a group.
    pub(super) key: Option<u64>,
    pub(super) weight: u32,
    /// What this account now contributes to [`Lists::weight`], so that a change can be applied as a
    /// difference.
    counted_weight: u64,
    /// The same for the count of the keys' waiting jobs, or for a group that of the lane's held
    /// jobs.
    pub(super) counted_jobs: usize,
    pub(super) usage: Usage,
    /// The submitters that wait for room under its limit, once there are any.
    pub(super) blocked: Option<Arc<WaitList>>,

    // The rest is for keys.
    /// The workers' time that it has used, over its weight, on the keys' [clock](super::keys).
    pub(super) used: u128,
    /// The nanoseconds that its jobs take, or 0 if none has ended.
    pub(super) cost: u64,
    /// How many of its jobs have ended and been timed.
    pub(super) ended: u64,
    /// Whether it is among the keys that have a job that could start.
    pub(super) is_ready: bool,
    /// Whether it is among the keys that are kept in the order of age.
    pub(super) is_by_age: bool,
    /// A submit is using it, so it stays although it may be empty.
    pub(super) is_open: bool,
    /// The key's name and its own counts. A key has both or neither.
    pub(super) name: Option<String>,
    pub(super) counts: Option<Arc<KeyCounts>>,
}

impl Account {
    pub(super) fn new(key: Option<u64>) -> Self {
        Self {
            key,
            weight: 1,
            ..Self::default()
        }
    }
}

impl Lists {
    pub(super) fn account(&mut self, id: QueueId) -> &mut Account {
        (self.queues[id].account.as_deref_mut()).expect("it is a key's or a limited group's")
    }

    pub(super) fn account_is_ready(&self, id: QueueId) -> bool {
        (self.queues[id].account.as_ref()).is_some_and(|account| account.is_ready)
    }

    /// Has the account of `id` count towards the total weight, if it `is_active`.
    pub(super) fn count_weight(&mut self, id: QueueId, is_active: bool) {
        let account = self.account(id);
        let weight = if is_active { account.weight.into() } else { 0 };
        let before = std::mem::replace(&mut account.counted_weight, weight);
        self.weight = self.weight + weight - before;
    }

    /// The total weight as it is once the account of `id` is active.
    pub(super) fn weight_with(&mut self, id: QueueId) -> u64 {
        let account = self.account(id);
        let missing = u64::from(account.weight) - account.counted_weight;
        self.weight + missing
    }
}

impl Locked<'_> {
    /// The part of [`file`](Self::file) for a group that has an account.
    pub(super) fn file_limited_group(&mut self, id: QueueId) {
        let lists = &mut *self.lists;
        let queue = &lists.queues[id];
        let is_active = queue.len() + queue.running > 0;
        let held = if queue.is_backlogged() {
            queue.len()
        } else {
            0
        };
        let before = std::mem::replace(&mut lists.account(id).counted_jobs, held);
        let lane = &mut lists.lanes[Lane::Normal as usize];
        lane.held_jobs = lane.held_jobs + held - before;
        // Jobs that are held back leave room under the lane's limit.
        self.wake.room[Lane::Normal as usize] |= held > before;
        // In a fair pool it is a part of key 0.
        lists.count_weight(id, is_active && !self.sched.is_fair);
    }

    /// Frees a sub-queue that has no job.
    pub(super) fn remove_queue(&mut self, id: QueueId) {
        self.dismiss_blocked(id);
        let queues = &mut self.lists.queues;
        let queue = queues.remove(id);
        debug_assert_eq!((queue.len(), queue.running), (0, 0));
        // This frees the entries behind the last that is in use.
        if queues.capacity() > KEPT.max(4 * queues.len()) {
            queues.shrink_to_fit();
        }
    }
}
