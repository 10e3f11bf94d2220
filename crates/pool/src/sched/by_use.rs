//! The ready keys of a fair pool, in the order of the time that they have used.
//!
//! Keys of equal *rank* form a circular list, first come first served, and a map has each list's head.
//! A rank is a time rounded down, so most keys share theirs with others, and the map stays small
//! however many keys wait.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use slab::Slab;
use weir_queue::raw::prefetch;

use super::QueueId;
use super::subqueue::SubQueue;

/// The memory of this many keys is likely to be in the cache.
const CACHED: usize = 256;

#[inline(always)]
fn fetch<T>(value: &T) {
    let offsets = (0..size_of::<T>()).step_by(64).chain([size_of::<T>() - 1]);
    offsets.for_each(|offset| prefetch(std::ptr::from_ref(value).wrapping_byte_add(offset)));
}

/// A ready key's rank, and its neighbours among the keys of that rank.
#[derive(Clone, Copy, Default)]
pub(super) struct Links {
    pub(super) rank: u128,
    previous: QueueId,
    next: QueueId,
}

#[derive(Default)]
pub(super) struct ByUse {
    heads: BTreeMap<u128, QueueId>,
    /// The head of the lowest rank.
    first: Option<QueueId>,
    len: usize,
}

impl ByUse {
    /// Puts a key behind the others of its rank.
    #[inline]
    pub(super) fn insert(&mut self, id: QueueId, rank: u128, queues: &mut Slab<SubQueue>) {
        let (mut previous, mut next) = (id, id);
        match self.heads.entry(rank) {
            Entry::Occupied(head) => {
                next = *head.get();
                previous = std::mem::replace(&mut queues[next].links.previous, id);
                queues[previous].links.next = id;
            }
            Entry::Vacant(head) => {
                head.insert(id);
                self.find_first();
            }
        }
        queues[id].links = Links {
            rank,
            previous,
            next,
        };
        self.len += 1;
    }

    #[inline]
    pub(super) fn remove(&mut self, id: QueueId, queues: &mut Slab<SubQueue>) {
        let links = queues[id].links;
        self.len -= 1;
        if links.next == id {
            self.heads.remove(&links.rank);
            return self.find_first();
        }
        queues[links.previous].links.next = links.next;
        queues[links.next].links.previous = links.previous;
        if let Some(head) = self.heads.get_mut(&links.rank).filter(|head| **head == id) {
            *head = links.next;
        }
        if self.first == Some(id) {
            self.first = Some(links.next);
        }
    }

    /// Starts to fetch the memory of the next two keys. Among thousands it has long left the cache, and each
    /// pointer would be a wait under the lock.
    #[inline]
    pub(super) fn look_ahead(&self, queues: &Slab<SubQueue>) {
        let Some(first) = self.first.filter(|_| self.len > CACHED) else {
            return;
        };
        let first = &queues[first];
        first.account.as_deref().inspect(|&account| fetch(account));
        first.front().inspect(|&entry| fetch(entry));
        fetch(&queues[first.links.next]);
    }

    fn find_first(&mut self) {
        self.first = self.heads.first_key_value().map(|(_, &head)| head);
    }

    #[inline(always)]
    pub(super) fn first(&self) -> Option<QueueId> {
        self.first
    }

    pub(super) fn len(&self) -> usize {
        self.len
    }

    pub(super) fn iter<'a>(&'a self, queues: &'a Slab<SubQueue>) -> impl Iterator<Item = QueueId> {
        self.heads.values().flat_map(move |&head| {
            let next = move |&id: &QueueId| Some(queues[id].links.next).filter(|&id| id != head);
            std::iter::successors(Some(head), next)
        })
    }
}
