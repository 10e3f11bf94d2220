//! The pool's list of jobs whose turn has come, and which wait only for their group's limit.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use weir_queue::raw::sync::{Mutex, lock};

use super::Cohort;
use crate::entry::Entry;

/// They are older than anything in the normal lane, so `DropOldest` looks here first. An immediate
/// shutdown looks here too.
///
/// It is changed only under the lock of the cohort concerned, which is taken first.
#[derive(Default)]
pub(crate) struct Held(Mutex<List>);

#[derive(Default)]
struct List {
    /// Once for each job, with whether that has a place in the lane.
    cohorts: BTreeMap<u64, (Arc<Cohort>, bool)>,
    last_key: u64,
}

impl Held {
    pub(super) fn insert(&self, cohort: Arc<Cohort>, has_place: bool) -> u64 {
        let mut list = lock(&self.0);
        list.last_key += 1;
        let key = list.last_key;
        list.cohorts.insert(key, (cohort, has_place));
        key
    }

    /// The caller has a reference of its own to the cohort, so this does not drop it.
    pub(super) fn remove(&self, key: u64) {
        lock(&self.0).cohorts.remove(&key);
    }

    /// The cohort of the first job that keeps a place and will outstay `max_wait`, and when. Jobs
    /// are held in the order of the lane, so the others' times are hardly earlier.
    fn first_to_expire(&self) -> Option<(Arc<Cohort>, Instant)> {
        let mut from = 0;
        loop {
            let list = lock(&self.0);
            let (key, (cohort, _)) = list.cohorts.range(from..).find(|(_, held)| held.1)?;
            let cohort = Arc::clone(cohort);
            from = key + 1;
            drop(list);
            if let Some(end) = cohort.next_expiry() {
                return Some((cohort, end));
            }
        }
    }

    /// When [`expire`](Self::expire) will next free a place.
    pub(crate) fn next_expiry(&self) -> Option<Instant> {
        Some(self.first_to_expire()?.1)
    }

    /// Drops the jobs that have outstayed `max_wait`, and releases their places.
    pub(crate) fn expire(&self) {
        // Only those that have by now: the drop handler may submit more.
        let now = Instant::now();
        while let Some((cohort, _)) = self.first_to_expire().filter(|&(_, end)| now > end) {
            cohort.expire_one();
        }
    }

    /// Gives up the oldest held job to be discarded, and releases its place. That may wake a user's
    /// waker, so the caller holds no lock.
    pub(crate) fn surrender(&self) -> Option<Entry> {
        loop {
            let cohort = Arc::clone(&lock(&self.0).cohorts.first_key_value()?.1.0);
            // Otherwise the job has started since, and has left the list.
            if let Some(entry) = cohort.surrender() {
                return Some(entry);
            }
        }
    }
}
