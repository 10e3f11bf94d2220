//! Sub-queues in the order of their oldest jobs.

use std::collections::BTreeMap;

use slab::Slab;

use super::QueueId;
use super::subqueue::{Age, SubQueue};

/// A set of sub-queues, each of which is filed under the [age](SubQueue::age) that it had at some time.
/// That rises as jobs leave, and is corrected only when it could change which is first.
#[derive(Default)]
pub(super) struct ByAge {
    /// The one that is filed lowest. Most sets have no other, and then never touch the map.
    first: Option<QueueId>,
    rest: BTreeMap<Age, QueueId>,
}

impl ByAge {
    #[inline]
    pub(super) fn insert(&mut self, id: QueueId, queues: &mut Slab<SubQueue>) {
        queues[id].filed = queues[id].age();
        if let Some(other) = self.first.replace(id) {
            let (one, other) = ((queues[id].filed, id), (queues[other].filed, other));
            let ((_, older), (age, newer)) = (one.min(other), one.max(other));
            self.first = Some(older);
            self.rest.insert(age, newer);
        }
    }

    #[inline]
    pub(super) fn remove(&mut self, id: QueueId, queues: &Slab<SubQueue>) {
        if self.first == Some(id) {
            self.first = self.rest.pop_first().map(|(_, next)| next);
        } else {
            self.rest.remove(&queues[id].filed);
        }
    }

    /// The sub-queue that has the oldest job.
    #[inline(always)]
    pub(super) fn oldest(&mut self, queues: &mut Slab<SubQueue>) -> Option<QueueId> {
        if !self.rest.is_empty() {
            self.correct_first(queues);
        }
        self.first
    }

    fn correct_first(&mut self, queues: &mut Slab<SubQueue>) {
        while let Some((id, second)) = self.first.zip(self.rest.first_entry()) {
            let age = queues[id].age();
            queues[id].filed = age;
            if age < *second.key() {
                return;
            }
            self.first = Some(second.remove());
            self.rest.insert(age, id);
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.first.is_none()
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = QueueId> {
        self.first.iter().chain(self.rest.values()).copied()
    }
}
