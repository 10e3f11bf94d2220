//! Sub-queues in order: of their first jobs' ages, or of their keys' turns.

use std::collections::BTreeMap;

use slab::Slab;

use super::QueueId;
use super::subqueue::SubQueue;

/// The two [ranks](SubQueue::rank) that a sub-queue has.
pub(super) const BY_AGE: usize = 0;
pub(super) const BY_TURN: usize = 1;

/// A set of sub-queues, each of which is filed under the rank that it had at some time. No two
/// have ever had the same. A rank mostly rises, and is corrected only when that could change which
/// is first. One that has fallen keeps its place until then.
#[derive(Default)]
pub(super) struct Ranked<const BY: usize> {
    /// The one that is filed lowest. Most sets have no other, and then never touch the map.
    first: Option<QueueId>,
    rest: BTreeMap<u128, QueueId>,
}

impl<const BY: usize> Ranked<BY> {
    #[inline]
    pub(super) fn insert(&mut self, id: QueueId, queues: &mut Slab<SubQueue>) {
        queues[id].filed[BY] = queues[id].rank(BY);
        if let Some(other) = self.first.replace(id) {
            let (one, other) = ((queues[id].filed[BY], id), (queues[other].filed[BY], other));
            let ((_, lower), (rank, higher)) = (one.min(other), one.max(other));
            self.first = Some(lower);
            self.rest.insert(rank, higher);
        }
    }

    #[inline]
    pub(super) fn remove(&mut self, id: QueueId, queues: &Slab<SubQueue>) {
        if self.first == Some(id) {
            self.first = self.rest.pop_first().map(|(_, next)| next);
        } else {
            self.rest.remove(&queues[id].filed[BY]);
        }
    }

    /// The sub-queue of the lowest rank.
    #[inline(always)]
    pub(super) fn lowest(&mut self, queues: &mut Slab<SubQueue>) -> Option<QueueId> {
        if !self.rest.is_empty() {
            self.correct_first(queues);
        }
        self.first
    }

    fn correct_first(&mut self, queues: &mut Slab<SubQueue>) {
        while let Some((id, second)) = self.first.zip(self.rest.first_entry()) {
            let rank = queues[id].rank(BY);
            queues[id].filed[BY] = rank;
            if rank < *second.key() {
                return;
            }
            self.first = Some(second.remove());
            self.rest.insert(rank, id);
        }
    }

    pub(super) fn len(&self) -> usize {
        self.rest.len() + usize::from(self.first.is_some())
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = QueueId> {
        self.first.iter().chain(self.rest.values()).copied()
    }
}
