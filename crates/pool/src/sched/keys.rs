//! Fair keys: which key's job starts next.
//!
//! A key has a sub-queue for as long as it has a job, a weight or a name. Key 0 is all the lane's other
//! sub-queues together, in their one order, and has an empty one to keep its account.
//!
//! This is start-time fair queueing. Each key adds up the workers' time that it has `used`, divided by
//! its weight, and the ready key that has used least goes next. A job is charged its key's usual cost
//! when it starts, so that one key cannot take every worker at once, and the true time when it ends.
//!
//! The *clock* is how much the keys that are being served have used. A key that becomes ready starts
//! from there. So it has saved up nothing, and yet it goes ahead of those that have just had a turn.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::hash::{BuildHasher, RandomState};
use std::ptr;

use foldhash::quality::FixedState;
use weir_queue::raw::Usage;

use super::account::Account;
use super::by_age::ByAge;
use super::by_use::ByUse;
use super::lists::{Lists, Locked};
use super::subqueue::SubQueue;
use super::{FIXED_QUEUES, KEPT, Lane, QueueId, Scheduler};
use crate::job::{KeyCounts, Phase, current};

/// The sub-queue of key 0, in a fair pool.
pub(super) const KEY_ZERO: QueueId = FIXED_QUEUES;

/// The sub-queues with a lower number are kept for the next key when theirs has gone, so that a
/// pool of the default capacity allocates nothing for a key.
const REUSED: QueueId = KEY_ZERO + 1024 + KEPT;
/// The capacity, in jobs, that such a sub-queue keeps.
const KEPT_JOBS: usize = 4;

/// The cost of this many *costly* keys is remembered after they have gone. Otherwise each burst of
/// such a key would be admitted as cheap.
const COSTLY_KEYS: usize = 64;
/// A key is costly only once this many of its jobs have been timed.
const COSTLY_JOBS: u64 = 4;
/// A key is costly if its jobs take more than this many times the pool's usual cost.
const COSTLY: u64 = 2;

/// The clock counts in this fraction of a nanosecond, so that a large weight leaves something to charge.
const FRACTION_BITS: u32 = 8;
/// A key's rank leaves out this many of the last bits of its time, which is at most a microsecond's work.
const ROUNDED_BITS: u32 = 10 + FRACTION_BITS;
/// A cost is a moving average of jobs' times, over about this many jobs.
const JOBS_PER_COST: u64 = 8;
/// [`Keys::longest`] decays over about this many jobs.
const JOBS_PER_LONGEST: u64 = 256;
/// [`Keys::usual`] is a moving average over about this many jobs.
const JOBS_PER_USUAL: u64 = 1024;

/// A running job's claim on its key, to be [given back](Locked::give_back) when it ends.
#[derive(Clone, Copy)]
pub(crate) struct Permit {
    pub(super) queue: QueueId,
    /// The nanoseconds that its key was charged when the job started.
    charged: u64,
    /// Its key had no other job waiting when it started.
    was_last: bool,
    pub(crate) is_named: bool,
    /// Its key has a limit on running jobs.
    is_limited: bool,
}

impl Scheduler {
    /// Calls `job`, which has this permit. If its key has a limit, the thread notes that it holds
    /// the permit, so that a wait inside `job` for a later job of the same key can report a
    /// deadlock.
    #[inline]
    pub(crate) fn with_permit(&self, permit: Option<Permit>, job: impl FnOnce()) {
        match permit.filter(|permit| permit.is_limited) {
            Some(permit) => current::as_limited(ptr::from_ref(self).addr(), permit.queue, job),
            None => job(),
        }
    }
}

#[derive(Default)]
pub(super) struct Keys {
    pub(super) ids: HashMap<u64, QueueId, FixedState>,
    pub(super) names: BTreeMap<String, QueueId>,
    unused: Vec<QueueId>,
    /// Keys that have gone, the latest first, each with its cost and its usage.
    costly: VecDeque<(u64, u64, Usage)>,
    /// The most jobs of one key that run at once.
    limit: Option<usize>,
    /// The keys that have a job that could start.
    pub(super) ready: ByUse,
    /// The keys other than 0 that have a job that may be dropped, oldest job first. It is `None`
    /// unless the pool needs to find that job.
    pub(super) by_age: Option<ByAge>,
    /// How many jobs the keys other than 0 have waiting.
    pub(super) waiting: usize,
    /// A key that stays ready while its only job is evicted for its next. If it lost its turn each
    /// time, a flood with a limit of one would never start a job.
    pub(super) replacing: Option<QueueId>,
    clock: u128,
    /// The binary logarithm of the greatest weight that a key has had. Ranks keep that many more bits.
    weight_bits: u32,
    /// The usual cost of any job, for a key of which nothing is known.
    cost: u64,
    /// The same over a much longer time.
    usual: u64,
    /// The longest job of late, which is the most that a key held back by its limit can be owed.
    longest: u64,
}

/// `nanos` on the clock, for a key of this weight.
fn on_clock(nanos: u64, weight: u64) -> u128 {
    (nanos.saturating_mul(1 << FRACTION_BITS) / weight).into()
}

/// Moves a usual `cost` towards the time of a job.
fn learn(cost: &mut u64, nanos: u64) {
    *cost = match *cost {
        0 => nanos,
        cost => cost - cost / JOBS_PER_COST + nanos / JOBS_PER_COST,
    };
}

impl Keys {
    pub(super) fn note_weight(&mut self, weight: u32) {
        self.weight_bits = self.weight_bits.max(weight.ilog2());
    }
}

impl Lists {
    /// Makes the pool fair, before it has any group. `needs_oldest` if its jobs expire or are evicted.
    pub(super) fn make_fair(&mut self, limit: Option<usize>, needs_oldest: bool) {
        let mut zero = SubQueue::new(Lane::Normal, false, None, 0);
        zero.account = Some(Box::new(Account::new(Some(0))));
        // Clients may choose the keys, so the hash has a secret seed. Std's own would add a fifth to a task.
        let seed = RandomState::new().hash_one(());
        self.keys.ids = HashMap::with_hasher(FixedState::with_seed(seed));
        self.keys.ids.insert(0, self.queues.insert(zero));
        (self.keys.limit, self.keys.by_age) = (limit, needs_oldest.then(ByAge::default));
    }

    /// Where a key belongs among the ready ones. One that is owed time does not go ahead of newcomers.
    #[inline]
    fn rank_of(&mut self, id: QueueId) -> u128 {
        let rounded = ROUNDED_BITS.saturating_sub(self.keys.weight_bits);
        self.account(id).used.max(self.keys.clock) & (u128::MAX << rounded)
    }

    /// Puts a ready key behind those that have used no more than it has now.
    fn requeue(&mut self, id: QueueId) {
        let rank = self.rank_of(id);
        self.keys.ready.remove(id, &mut self.queues);
        self.keys.ready.insert(id, rank, &mut self.queues);
    }
}

impl Locked<'_> {
    /// The sub-queue of a key, which stays until [`close_key`](Self::close_key).
    pub(super) fn open_key(&mut self, key: u64) -> QueueId {
        let Lists { keys, queues, .. } = &mut *self.lists;
        let id = *keys.ids.entry(key).or_insert_with(|| {
            let id = keys.unused.pop().unwrap_or_else(|| {
                let expires = self.sched.max_wait.is_some();
                queues.insert(SubQueue::new(Lane::Normal, expires, keys.limit, KEPT_JOBS))
            });
            let account = &mut **queues[id].account.get_or_insert_default();
            *account = Account::new(Some(key));
            let known = keys.costly.iter().position(|&(costly, ..)| costly == key);
            if let Some((_, cost, usage)) = known.and_then(|index| keys.costly.remove(index)) {
                (account.cost, account.usage, account.ended) = (cost, usage, COSTLY_JOBS);
            }
            id
        });
        self.lists.account(id).is_open = true;
        id
    }

    pub(super) fn close_key(&mut self, id: QueueId) {
        self.lists.account(id).is_open = false;
        self.forget_if_unused(id);
    }

    /// Lets go of the sub-queue `id`, if it is that of a key that has no job, weight or name.
    pub(super) fn forget_if_unused(&mut self, id: QueueId) {
        let queue = &self.lists.queues[id];
        let is_unused = |account: &&Account| {
            queue.len() + queue.running == 0
                && (account.weight == 1 && account.counts.is_none() && !account.is_open)
        };
        let key = queue
            .account
            .as_deref()
            .filter(is_unused)
            .and_then(|account| account.key);
        let Some(key @ 1..) = key else { return };
        let Account {
            cost, usage, ended, ..
        } = *self.lists.account(id);
        let Keys {
            ids, costly, usual, ..
        } = &mut self.lists.keys;
        if self.sched.is_steered() && ended >= COSTLY_JOBS && cost / COSTLY > *usual {
            costly.truncate(COSTLY_KEYS - 1);
            costly.push_front((key, cost, usage));
        }
        ids.remove(&key);
        if ids.capacity() > 4 * REUSED.max(2 * ids.len()) {
            ids.shrink_to(2 * ids.len());
        }
        if id < REUSED {
            self.dismiss_blocked(id);
            self.lists.keys.unused.push(id);
        } else {
            self.remove_queue(id);
        }
    }

    /// Whether `id` is a key at its limit, and the caller is inside all of its running jobs.
    pub(super) fn is_held_by_caller(&self, id: QueueId) -> bool {
        let (queue, scheduler) = (&self.lists.queues[id], ptr::from_ref(self.sched).addr());
        queue.headroom() == 0 && current::limited_jobs(scheduler, id) == queue.running
    }

    /// The sub-queue of the key to which the jobs of `id` belong, if they belong to any.
    #[inline]
    pub(super) fn key_of(&self, id: QueueId) -> Option<QueueId> {
        let queue = self.sched.is_fair.then(|| &self.lists.queues[id])?;
        match queue.is_keyed() {
            true => Some(id),
            false => (queue.lane == Lane::Normal).then_some(KEY_ZERO),
        }
    }

    /// The counts of that key, if it has a name.
    #[inline]
    pub(super) fn counts_of(&self, id: QueueId) -> Option<&KeyCounts> {
        let account = self.lists.queues[self.key_of(id)?].account.as_ref()?;
        account.counts.as_deref()
    }

    /// How many jobs a key has waiting.
    pub(super) fn len_of_key(&self, id: QueueId) -> usize {
        match id {
            KEY_ZERO => self.lists.lanes[Lane::Normal as usize].len - self.lists.keys.waiting,
            _ => self.lists.queues[id].len(),
        }
    }

    /// The part of [`file`](Self::file) for a key.
    pub(super) fn file_key(&mut self, id: QueueId) {
        let (len, lists) = (self.len_of_key(id), &mut *self.lists);
        let is_ready = match id {
            KEY_ZERO => !lists.lanes[Lane::Normal as usize].ready.is_empty(),
            _ => lists.queues[id].startable() > 0,
        };
        lists.count_weight(id, len + lists.queues[id].running > 0);
        let (clock, longest, account) = (lists.keys.clock, lists.keys.longest, lists.account(id));
        match (std::mem::replace(&mut account.is_ready, is_ready), is_ready) {
            (false, true) => {
                // A key that becomes ready catches up with the clock. If it had jobs waiting, its
                // limit held it back, and it may stay behind by up to one long job.
                let was_held = account.counted_jobs > 0;
                let owed = if was_held { on_clock(longest, 1) } else { 0 };
                account.used = account.used.max(clock.saturating_sub(owed));
                let rank = lists.rank_of(id);
                lists.keys.ready.insert(id, rank, &mut lists.queues);
            }
            (true, false) if lists.keys.replacing == Some(id) => lists.account(id).is_ready = true,
            (true, false) => lists.keys.ready.remove(id, &mut lists.queues),
            _ => {}
        }
        if id == KEY_ZERO {
            return;
        }
        let before = std::mem::replace(&mut lists.account(id).counted_jobs, len);
        lists.keys.waiting = lists.keys.waiting + len - before;
        if lists.keys.by_age.is_some() {
            self.file_key_by_age(id);
        }
    }

    fn file_key_by_age(&mut self, id: QueueId) {
        let lists = &mut *self.lists;
        let queue = &lists.queues[id];
        // Only a shutdown drops due timers.
        let is_wanted =
            queue.len() > queue.timers || (queue.len() > 0 && lists.phase >= Phase::Stopping);
        let was_wanted = std::mem::replace(&mut lists.account(id).is_by_age, is_wanted);
        let by_age = lists.keys.by_age.get_or_insert_default();
        match (was_wanted, is_wanted) {
            (false, true) => by_age.insert(id, &mut lists.queues),
            (true, false) => by_age.remove(id, &lists.queues),
            _ => {}
        }
    }

    /// Keeps the keys in the order of age from now on, so that a shutdown can find all their jobs.
    pub(super) fn order_keys_by_age(&mut self) {
        for id in Vec::from_iter(self.lists.keys.ids.values().copied()) {
            self.file_key_by_age(id);
        }
    }

    /// Charges a key for a job that the calling thread is starting. The key must then be filed.
    pub(super) fn take_permit(&mut self, id: QueueId) -> Permit {
        let (was_last, lists) = (self.len_of_key(id) == 0, &mut *self.lists);
        lists.queues[id].running += 1;
        // A job that is taken out of turn says nothing about how far the others have got.
        let is_in_turn = lists.keys.ready.first() == Some(id);
        let (usual, account) = (lists.keys.cost, lists.account(id));
        let charged = if account.cost > 0 {
            account.cost
        } else {
            usual
        }
        .max(1);
        let (used, is_named, is_ready) = (account.used, account.counts.is_some(), account.is_ready);
        account.used += on_clock(charged, account.weight.into());
        if is_in_turn {
            lists.keys.clock = lists.keys.clock.max(used);
        }
        if is_ready && !was_last {
            lists.requeue(id);
        }
        Permit {
            queue: id,
            charged,
            was_last,
            is_named,
            is_limited: lists.queues[id].limit.is_some(),
        }
    }

    /// Ends a job of a key, which took `nanos` of a worker's time if it did. Returns whether that lets
    /// another of the key's jobs start. The key must then be filed.
    pub(super) fn give_back(&mut self, permit: Permit, nanos: Option<u64>) -> bool {
        let (id, total_weight) = (permit.queue, self.lists.weight.max(1));
        let Lists { keys, queues, .. } = &mut *self.lists;
        let queue = &mut queues[id];
        let frees_a_job = queue.is_backlogged();
        queue.running -= 1;
        let account = queue.account.as_deref_mut().expect("it is a key's");
        if let Some(nanos) = nanos {
            account.ended += 1;
            learn(&mut account.cost, nanos);
            // It follows slowly, so that the burst of one key does not become the usual.
            keys.usual = keys.usual - keys.usual / JOBS_PER_USUAL + nanos / JOBS_PER_USUAL;
            learn(&mut keys.cost, nanos);
            keys.longest = nanos.max(keys.longest - keys.longest / JOBS_PER_LONGEST);
        }
        let (nanos, weight) = (nanos.unwrap_or(0), account.weight.into());
        let charged = on_clock(permit.charged, weight);
        account.used = (account.used + on_clock(nanos, weight)).saturating_sub(charged);
        if keys.ready.len() == usize::from(account.is_ready) {
            // No other key wanted the time, so this one owes no more than a job's worth for it.
            keys.clock = keys.clock.max(account.used.saturating_sub(charged));
        } else if permit.was_last {
            // Otherwise new keys, one after another, would all start from the same time, and a key
            // that had used more would never have a turn.
            keys.clock += on_clock(nanos, total_weight);
        }
        if account.is_ready && self.lists.rank_of(id) != self.lists.queues[id].links.rank {
            self.lists.requeue(id);
        }
        frees_a_job
    }
}
