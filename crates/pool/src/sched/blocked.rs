//! Submitters that wait for room under the limit of their own key or group.
//!
//! Each such sub-queue has a wait list of its own, so a slot that comes free wakes only those who can
//! use it. Submitters that are kept out by the lane's limit wait on the lane's ring instead.
//!
//! A submitter lists itself and then tries again, under the lock. Room is made under the lock too, and
//! the list is looked at there, so either the attempt finds the room or the list is found in use.

use std::sync::Arc;
use std::sync::atomic::Ordering::Release;
use std::time::Duration;

use weir_queue::raw::{Need, WaitList, nanos};

use super::lists::Locked;
use super::{FIXED_QUEUES, Lane, QueueId, Scheduler, Target};

/// When a job leaves a sub-queue, that one's blocked submitters are woken if there is room. So are
/// those of this many other sub-queues, in rotation, whose limits may have risen. The rest are
/// checked when one of their own jobs leaves.
const OTHERS_PER_DEPARTURE: usize = 8;

/// What a submitter is waiting for.
#[derive(Clone)]
pub(crate) enum Obstacle {
    Lane,
    /// The limit of its own sub-queue, which has this wait list.
    Own(Arc<WaitList>),
}

impl PartialEq for Obstacle {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Own(one), Self::Own(other)) => Arc::ptr_eq(one, other),
            (one, other) => matches!((one, other), (Self::Lane, Self::Lane)),
        }
    }
}

impl Scheduler {
    /// Whether a job for `to` may meet another limit than that of its lane.
    #[inline]
    pub(super) fn may_have_own_limit(&self, to: Target<'_>) -> bool {
        self.is_fair || self.may_have_group_limit(to)
    }

    #[inline]
    fn may_have_group_limit(&self, to: Target<'_>) -> bool {
        self.is_steered() && to.is_listed && to.queue >= FIXED_QUEUES
    }

    /// Whether there can be room for one job and not for another.
    #[cfg(unix)]
    pub(crate) fn has_several_limits(&self) -> bool {
        self.is_fair || self.is_steered() || self.has_priorities()
    }

    /// What keeps a job for `to` out, if anything still may.
    pub(crate) fn obstacle(&self, to: Target<'_>) -> Option<Obstacle> {
        if !self.may_have_own_limit(to) {
            return Some(Obstacle::Lane);
        }
        let find = |locked: &mut Locked<'_>, to: Target<'_>| {
            let Some(id) = locked.shortage(to)?.own else {
                return Some(Obstacle::Lane);
            };
            let lists = &mut *locked.lists;
            if lists.account(id).blocked.is_none() {
                lists.blocked.push_back(id);
            }
            let new = || Arc::new(WaitList::timed());
            let list = lists.account(id).blocked.get_or_insert_with(new);
            Some(Obstacle::Own(Arc::clone(list)))
        };
        self.enter(to, |locked, to| Ok(find(locked, to))).ok()?
    }

    /// Whether `obstacle` no longer keeps a job for `to` out.
    pub(crate) fn has_gone(&self, to: Target<'_>, obstacle: &Obstacle) -> bool {
        match obstacle {
            Obstacle::Lane => self.ring(to.lane).room() > 0,
            Obstacle::Own(_) => self.obstacle(to).as_ref() != Some(obstacle),
        }
    }

    /// Those who wait for an obstacle in `lane` to go.
    pub(crate) fn waiters<'a>(&'a self, lane: Lane, obstacle: &'a Obstacle) -> &'a WaitList {
        match obstacle {
            Obstacle::Lane => self.ring(lane).senders(),
            Obstacle::Own(list) => list,
        }
    }

    /// What a job for `to` needs. If two jobs need the same, there is room for both or for neither.
    pub(crate) fn need(&self, to: Target<'_>) -> Need {
        match self.may_have_group_limit(to) {
            true => (to.queue, 0),
            false => (to.lane as usize, to.key),
        }
    }

    fn own_lists(&self) -> (Vec<Arc<WaitList>>, Duration) {
        let lists = &self.lock().lists;
        let list_of = |&id: &QueueId| lists.queues[id].account.as_ref()?.blocked.clone();
        (
            lists.blocked.iter().filter_map(list_of).collect(),
            lists.blocked_time,
        )
    }

    /// Has every submitter that waits for room look again.
    pub(crate) fn wake_submitters(&self) {
        (self.lanes()).for_each(|lane| self.ring(lane).senders().notify_all());
        self.own_lists().0.iter().for_each(|list| list.notify_all());
    }

    /// The time that submitters have waited for room, including those waiting now.
    pub(crate) fn blocked_time(&self) -> Duration {
        let (own, earlier) = self.own_lists();
        let lanes = self.lanes().map(|lane| self.ring(lane).senders());
        let lists = lanes.chain(own.iter().map(Arc::as_ref));
        earlier + lists.map(WaitList::time_waited).sum()
    }
}

impl Locked<'_> {
    /// Wakes submitters for whom there is room, now that `id` has changed.
    #[inline]
    pub(super) fn wake_blocked(&mut self, id: QueueId) {
        if !self.lists.blocked.is_empty() {
            self.wake_blocked_around(id);
        }
    }

    #[inline(never)]
    fn wake_blocked_around(&mut self, id: QueueId) {
        self.wake_if_room(id);
        self.key_of(id)
            .filter(|&key| key != id)
            .inspect(|&key| self.wake_if_room(key));
        for _ in 0..self.lists.blocked.len().min(OTHERS_PER_DEPARTURE) {
            let Some(&other) = self.lists.blocked.front() else {
                break;
            };
            self.lists.blocked.rotate_left(1);
            if other != id {
                self.wake_if_room(other);
            }
        }
    }

    /// Wakes one of the submitters that are blocked on `id`, if it has room. Frees its wait list if
    /// nobody uses that any more.
    fn wake_if_room(&mut self, id: QueueId) {
        let account = self.lists.queues[id].account.as_ref();
        let Some(list) = account.and_then(|account| account.blocked.as_ref()) else {
            return;
        };
        // A submitter gets its reference under the lock, so nobody is about to use this list.
        if Arc::strong_count(list) == 1 {
            self.dismiss_blocked(id);
        } else if list.is_due(WaitList::URGENT) && self.own_shortage(id).is_none() {
            let list = self.lists.account(id).blocked.clone();
            self.wake.own.extend(list.map(|list| (list, false)));
        }
    }

    /// Takes a sub-queue's wait list away, and wakes all who are on it.
    pub(super) fn dismiss_blocked(&mut self, id: QueueId) {
        let lists = &mut *self.lists;
        let Some(account) = &mut lists.queues[id].account else {
            return;
        };
        let Some(list) = account.blocked.take() else {
            return;
        };
        let time = list.time_waited();
        (account.counts.as_ref())
            .inspect(|counts| _ = counts.blocked.fetch_add(nanos(time), Release));
        lists.blocked_time += time;
        // The rotation has mostly just put it last.
        let index = lists.blocked.iter().rposition(|&other| other == id);
        index.inspect(|&index| _ = lists.blocked.remove(index));
        self.wake.own.push((list, true));
    }
}
