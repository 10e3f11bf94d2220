//! Sub-queues in the order of their first jobs.

use std::collections::BTreeMap;

use slab::Slab;

use super::QueueId;
use super::subqueue::{Age, SubQueue};

/// A set of sub-queues that are not empty. Each is kept under its `key`, which is the age of its
/// first job or of an earlier one. A key is corrected only when that could change which is first.
#[derive(Default)]
pub(super) struct ByAge {
    /// The one with the lowest key. Most lanes have no other, and then never touch the map.
    first: Option<QueueId>,
    rest: BTreeMap<Age, QueueId>,
}

impl ByAge {
    #[inline]
    pub(super) fn insert(&mut self, id: QueueId, queues: &mut Slab<SubQueue>) {
        queues[id].key = queues[id].first_age();
        if let Some(other) = self.first.replace(id) {
            let (one, other) = ((queues[id].key, id), (queues[other].key, other));
            let ((_, older), (key, younger)) = (one.min(other), one.max(other));
            self.first = Some(older);
            self.rest.insert(key, younger);
        }
    }

    #[inline]
    pub(super) fn remove(&mut self, id: QueueId, queues: &Slab<SubQueue>) {
        if self.first == Some(id) {
            self.first = self.rest.pop_first().map(|(_, next)| next);
        } else {
            self.rest.remove(&queues[id].key);
        }
    }

    /// The sub-queue with the oldest job.
    #[inline(always)]
    pub(super) fn oldest(&mut self, queues: &mut Slab<SubQueue>) -> Option<QueueId> {
        if !self.rest.is_empty() {
            self.correct_first(queues);
        }
        self.first
    }

    fn correct_first(&mut self, queues: &mut Slab<SubQueue>) {
        while let Some(id) = (self.first).filter(|&id| queues[id].key != queues[id].first_age()) {
            self.remove(id, queues);
            self.insert(id, queues);
        }
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = QueueId> {
        self.first.iter().chain(self.rest.values()).copied()
    }
}
