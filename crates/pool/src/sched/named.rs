//! What users set and ask about keys: weights, names, counts, and which keys hold the most.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::Duration;

use super::lists::Locked;
use super::{Lane, Permit, QueueId, Scheduler, Target};
use crate::job::KeyCounts;

/// A key that has a name, as it is now.
pub(crate) struct Named {
    pub(crate) name: String,
    pub(crate) key: u64,
    pub(crate) counts: Arc<KeyCounts>,
    pub(crate) limit: Option<usize>,
    pub(crate) blocked: Duration,
}

/// Each of these is only for a fair pool.
impl Scheduler {
    /// Calls `change` with the key's sub-queue, and acts on what it has changed.
    fn change_key<R>(&self, key: u64, change: impl FnOnce(&mut Locked<'_>, QueueId) -> R) -> R {
        let mut locked = self.lock();
        let id = locked.open_key(key);
        let outcome = change(&mut locked, id);
        locked.wake_blocked(id);
        locked.close_key(id);
        (self.has_names).store(!locked.lists.keys.names.is_empty(), Relaxed);
        outcome
    }

    pub(crate) fn set_weight(&self, key: u64, weight: u32) {
        self.change_key(key, |locked, id| {
            locked.lists.count_weight(id, false);
            locked.lists.keys.note_weight(weight);
            locked.lists.account(id).weight = weight;
            locked.file_key(id);
        });
    }

    /// Gives a key a name, or takes it away. Returns false if another key has that name.
    pub(crate) fn set_name(&self, key: u64, name: Option<&str>) -> bool {
        self.change_key(key, |locked, id| {
            let (waiting, lists) = (locked.len_of_key(id) as u64, &mut *locked.lists);
            let owner = name.and_then(|name| lists.keys.names.get(name));
            if owner.is_some_and(|&owner| owner != id) {
                return false;
            }
            let before = lists.account(id).counts.take();
            if let Some(old) =
                std::mem::replace(&mut lists.account(id).name, name.map(str::to_owned))
            {
                lists.keys.names.remove(&old);
            }
            if let Some(name) = name {
                lists.keys.names.insert(name.to_owned(), id);
                let new = || KeyCounts {
                    accepted: waiting.into(),
                    peak: waiting.into(),
                    ..KeyCounts::default()
                };
                lists.account(id).counts = before.or_else(|| Some(Arc::new(new())));
            }
            true
        })
    }

    /// The keys that have a name: all of them, or the one given.
    pub(crate) fn named(&self, only: Option<u64>) -> Vec<Named> {
        let mut locked = self.lock();
        let keys = &locked.lists.keys;
        let ids: Vec<_> = match only {
            Some(key) => keys.ids.get(&key).copied().into_iter().collect(),
            None => keys.names.values().copied().collect(),
        };
        let describe = |id| {
            let (limit, account) = (locked.limit_of_key(id), locked.lists.account(id));
            let counts = account.counts.clone()?;
            let blocked = account.blocked.iter().map(|list| list.time_waited());
            let blocked = Duration::from_nanos(counts.blocked.load(Acquire)) + blocked.sum();
            Some(Named {
                name: account.name.clone()?,
                key: account.key?,
                counts,
                limit,
                blocked,
            })
        };
        ids.into_iter().filter_map(describe).collect()
    }

    /// Each key that has a job, with how many are waiting and how many are running.
    pub(crate) fn loads(&self) -> Vec<(u64, usize, usize)> {
        let locked = self.lock();
        let load = |(&key, &id)| (key, locked.len_of_key(id), locked.lists.queues[id].running);
        let loads = locked.lists.keys.ids.iter().map(load);
        loads
            .filter(|&(_, waiting, running)| waiting + running > 0)
            .collect()
    }

    /// The counts of the key that a running job has.
    pub(crate) fn counts_for(&self, permit: Permit) -> Option<Arc<KeyCounts>> {
        self.lock().lists.account(permit.queue).counts.clone()
    }

    /// Adds `amount` to one count of the key of `to`, if that has a name.
    pub(crate) fn count_for_key(
        &self,
        to: Target<'_>,
        amount: u64,
        which: fn(&KeyCounts) -> &AtomicU64,
    ) {
        if self.has_names.load(Relaxed) && to.lane == Lane::Normal {
            let locked = self.lock();
            let id = locked.lists.keys.ids.get(&to.key);
            let counts = id.and_then(|&id| locked.counts_of(id));
            counts.inspect(|counts| _ = which(counts).fetch_add(amount, Release));
        }
    }

    /// Called when a submitter begins to wait for room in a lane. Returns the time for
    /// [`end_lane_wait`](Self::end_lane_wait), unless no key has a name.
    pub(crate) fn begin_lane_wait(&self) -> Option<u64> {
        self.has_names.load(Relaxed).then(|| self.now())
    }

    /// Adds the time that a submitter has waited to its key's counts. The lane's wait list keeps
    /// that time only for all keys together.
    pub(crate) fn end_lane_wait(&self, to: Target<'_>, since: Option<u64>) {
        if let Some(since) = since {
            self.count_for_key(to, self.now().saturating_sub(since), |key| &key.blocked);
        }
    }
}
