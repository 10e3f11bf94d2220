//! A round that holds a pool's overflow policy to the soak's own record of which jobs are waiting.
//!
//! Every worker is held, and one thread takes one step at a time. So the record is exact, and no
//! race can excuse a policy that fires below the limit or fails to fire at it.

use std::mem;
use std::sync::Arc;
use std::time::{Duration, Instant};

use weir_pool::{CancelToken, Group, Handle, Overflow, Pool};

use crate::book::{Fate, Record, Records, Totals};
use crate::dice::Dice;
use crate::held::HeldWorker;

/// The most items in a round. Each is a step of its own, and some steps sleep.
pub const MOST_ITEMS: usize = 512;

/// The limits of the round's groups. A job of the last group may run for the whole round.
const GROUP_LIMITS: [Option<usize>; 3] = [None, Some(2), Some(1)];
const SERIAL: usize = 2;

/// What a job was submitted with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Plain,
    Batch,
    Handle,
    Token,
    /// Its deadline has passed, but it waits for its turn like any other job.
    Overdue,
    /// The index of its group.
    Group(usize),
}

#[derive(Debug)]
struct Job {
    record: &'static Record,
    kind: Kind,
    handle: Option<Handle<()>>,
}

/// What a submit did, as the records show it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Effect {
    /// The policy did not fire.
    Queued,
    /// The new job met this fate.
    New(Fate),
    /// The job at this position in the queue met this fate, and the new one has its room.
    Older(usize, Fate),
}

struct Round {
    pool: Pool,
    capacity: usize,
    policy: Overflow,
    /// Whether the pool has a `max_wait`.
    expires: bool,
    /// Oldest first.
    waiting: Vec<Job>,
    token: CancelToken,
    groups: [Arc<Group<()>>; 3],
    /// The worker that waits for jobs when it is told to, and is now and then let go.
    worker: Option<HeldWorker>,
    /// A second worker, inside a job of the serial group, which is thus at its limit.
    in_serial: Option<HeldWorker>,
}

/// Submits each of `records` to a small pool, between steps that take jobs out in every way.
pub fn round(dice: &mut Dice, records: Records, _bulk: bool) {
    let mut round = Round::new(dice);
    // With few departures the pool is mostly full, and with many it is mostly not.
    let stay = dice.pick(&[1, 2, 4, 16]);
    for record in records {
        round.submit(dice, record);
        if dice.one_in(stay) {
            round.make_room(dice);
        }
        if dice.one_in(4) {
            round.compare_queued();
        }
    }
    round.finish(records);
}

impl Round {
    fn new(dice: &mut Dice) -> Self {
        use Overflow::{Block, CallerRuns, DropNewest, DropOldest, Fail};
        let policy = dice.pick(&[Block, DropNewest, DropOldest, Fail, CallerRuns]);
        let (capacity, holds_serial) = (dice.size(24), dice.one_in(2));
        let mut builder = Pool::builder()
            .workers(1 + usize::from(holds_serial))
            .capacity(capacity)
            .overflow(policy)
            .on_drop(|task, reason| Fate::from(reason).befall(task));
        let expires = dice.one_in(6);
        if expires {
            builder = builder.max_wait(Duration::from_micros(200) + dice.moment());
        }
        let pool = builder.build().unwrap();
        let groups = GROUP_LIMITS.map(|limit| new_group(&pool, limit));
        Self {
            in_serial: holds_serial.then(|| HeldWorker::in_group(&groups[SERIAL])),
            worker: Some(HeldWorker::new(&pool)),
            waiting: Vec::new(),
            token: CancelToken::new(),
            pool,
            capacity,
            policy,
            expires,
            groups,
        }
    }

    /// Whether none of this group's jobs can start.
    fn is_at_its_limit(&self, group: usize) -> bool {
        group == SERIAL && self.in_serial.is_some()
    }

    fn forget_ended(&mut self) {
        self.waiting.retain(|job| job.record.fate().is_under_way());
    }

    /// Submits one job, and checks what the policy did.
    fn submit(&mut self, dice: &mut Dice, record: &'static Record) {
        use Kind::{Batch, Group, Handle, Overdue, Plain, Token};
        let kinds = [
            Plain,
            Batch,
            Handle,
            Handle,
            Token,
            Overdue,
            Group(0),
            Group(1),
            Group(SERIAL),
        ];
        let kind = dice.pick(&kinds);
        // No worker will make room, so no call may wait for long.
        let timeout = dice.pick(&[Duration::ZERO, Duration::from_micros(1)]);
        let before = self.waiting.len();
        let due = self.effect_at_limit(kind, timeout);
        let handle = self.send(record, kind, timeout);
        let effect = self.effect(record);
        self.waiting.push(Job {
            record,
            kind,
            handle,
        });
        self.forget_ended();

        let after = self.waiting.len();
        let story = || {
            format!(
                "{:?} did {effect:?} for {kind:?} with a timeout of {timeout:?}, \
                 when {before} of {} were waiting",
                self.policy, self.capacity
            )
        };
        assert!(after <= self.capacity, "PAST THE LIMIT: {}", story());
        if effect != Effect::Queued {
            assert!(before == self.capacity, "BELOW THE LIMIT: {}", story());
            assert!(
                effect == due,
                "WRONG EFFECT: {}, instead of {due:?}",
                story()
            );
        }
    }

    /// Makes the call. A job that is refused gets that fate.
    fn send(&self, record: &'static Record, kind: Kind, timeout: Duration) -> Option<Handle<()>> {
        let (item, pool) = (record.item(), &self.pool);
        if let Kind::Group(index) = kind {
            Fate::Refused.befall(self.groups[index].submit_timeout(item.into_job(), timeout));
            return None;
        }
        let (task, options) = (|| item.run(), pool.task().timeout(timeout));
        match kind {
            Kind::Handle => {
                return options
                    .spawn(task)
                    .map_err(|refused| Fate::Refused.befall(refused))
                    .ok();
            }
            Kind::Batch => {
                let mut batch = std::iter::once(task).collect();
                let _accepted_or_not = pool.submit_batch_timeout(&mut batch, timeout);
                Fate::Refused.befall(batch);
            }
            Kind::Token => Fate::Refused.befall(options.token(&self.token).submit(task)),
            Kind::Overdue => Fate::Refused.befall(options.deadline(Instant::now()).submit(task)),
            _ if timeout.is_zero() => Fate::Refused.befall(pool.try_submit(task)),
            _ if self.policy == Overflow::Block => {
                Fate::Refused.befall(pool.submit_timeout(task, timeout));
            }
            _ => Fate::Refused.befall(pool.submit(task)),
        }
        None
    }

    /// What the submit of `new` did.
    fn effect(&self, new: &Record) -> Effect {
        // Under `max_wait` any job may expire during the call, which is no act of the policy.
        let is_hit = |fate: Fate| !(fate.is_under_way() || (self.expires && fate == Fate::Expired));
        let older = self.waiting.iter().map(|job| job.record.fate()).enumerate();
        let mut effects = older
            .filter(|&(_, fate)| is_hit(fate))
            .map(|(position, fate)| Effect::Older(position, fate))
            .chain(is_hit(new.fate()).then(|| Effect::New(new.fate())));
        let effect = effects.next().unwrap_or(Effect::Queued);
        if let Some(second) = effects.next() {
            panic!(
                "TWO EFFECTS: {:?} did both {effect:?} and {second:?}",
                self.policy
            );
        }
        effect
    }

    /// What the manual says that a submit to the full pool does.
    fn effect_at_limit(&self, kind: Kind, timeout: Duration) -> Effect {
        match (self.policy, kind) {
            (Overflow::DropNewest, _) => Effect::New(Fate::Overflow),
            (Overflow::DropOldest, _) => Effect::Older(0, Fate::Overflow),
            (Overflow::CallerRuns, _) if timeout.is_zero() => Effect::New(Fate::Refused),
            (Overflow::CallerRuns, Kind::Group(index)) if self.is_at_its_limit(index) => {
                Effect::New(Fate::Refused)
            }
            // The caller finds that the deadline has passed, and runs nothing.
            (Overflow::CallerRuns, Kind::Overdue) => Effect::New(Fate::Expired),
            // A limited group keeps its order, so the caller runs its oldest job.
            (Overflow::CallerRuns, Kind::Group(index)) if GROUP_LIMITS[index].is_some() => {
                let oldest = self.waiting.iter().position(|job| job.kind == kind);
                oldest.map_or(Effect::New(Fate::Ran), |at| Effect::Older(at, Fate::Ran))
            }
            (Overflow::CallerRuns, _) => Effect::New(Fate::Ran),
            _ => Effect::New(Fate::Refused),
        }
    }

    /// Takes some jobs out of the queue, in one of the ways that there are.
    fn make_room(&mut self, dice: &mut Dice) {
        let group = dice.below(GROUP_LIMITS.len());
        match dice.below(16) {
            0..4 => {
                if let Some(handle) = self.take_handle(dice) {
                    handle.cancel();
                    assert!(handle.is_finished());
                }
            }
            4..7 => {
                if let Some(handle) = self.take_handle(dice) {
                    self.on_worker(move || drop(handle.wait()));
                }
            }
            7..10 => mem::take(&mut self.token).cancel(),
            10..15 if self.is_at_its_limit(group) => {}
            10..13 => {
                let fresh = new_group(&self.pool, GROUP_LIMITS[group]);
                mem::replace(&mut self.groups[group], fresh).cancel();
            }
            13..15 => {
                let group = Arc::clone(&self.groups[group]);
                self.on_worker(move || drop(group.wait()));
            }
            _ => {
                // The worker takes jobs from the queue until it is caught again.
                self.worker = None;
                self.worker = Some(HeldWorker::new(&self.pool));
            }
        }
        self.forget_ended();
    }

    /// The handle of any one waiting job.
    fn take_handle(&mut self, dice: &mut Dice) -> Option<Handle<()>> {
        let from = dice.below(self.waiting.len() + 1);
        let (older, newer) = self.waiting.split_at_mut(from);
        newer
            .iter_mut()
            .chain(older)
            .find_map(|job| job.handle.take())
    }

    fn on_worker(&self, command: impl FnOnce() + Send + 'static) {
        self.worker.as_ref().unwrap().run(command);
    }

    fn compare_queued(&mut self) {
        let stats = self.pool.stats();
        self.forget_ended();
        assert_eq!(stats.queued, self.waiting.len() as u64, "QUEUED: {stats:?}");
    }

    fn finish(mut self, records: Records) {
        (self.worker, self.in_serial) = (None, None);
        self.pool.shutdown().unwrap();
        let (totals, stats) = (Totals::audit(records), self.pool.stats());
        assert_eq!(stats.rejected, totals.of(Fate::Refused), "{stats:?}");
        assert_eq!(
            stats.dropped_overflow,
            totals.of(Fate::Overflow),
            "{stats:?}"
        );
    }
}

fn new_group(pool: &Pool, limit: Option<usize>) -> Arc<Group<()>> {
    let builder = limit
        .into_iter()
        .fold(pool.group(), |builder, jobs| builder.limit(jobs));
    Arc::new(builder.build().unwrap())
}
