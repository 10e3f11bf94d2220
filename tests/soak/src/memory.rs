//! A round of a pool whose workers are all busy, while thousands of jobs come and go.
//!
//! No worker ever looks at the queue, so each job has to give back its slot and its memory at the
//! moment when it is cancelled, expires or is run by its waiter. The heap must stay flat. It is the
//! whole process's heap, so no other round may run meanwhile.

use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Barrier};
use std::thread;
use std::time::Duration;

use weir_pool::{
    CancelToken, Group, Handle, Overflow, Pool, Repeat, SubmitError, Submitter, TaskError,
    TaskOptions,
};

use crate::book::{Fate, Item, Record, Records, Totals};
use crate::dice::Dice;
use crate::footprint::heap;
use crate::forks;
use crate::held::HeldWorker;

/// The items in a round that is not in bulk. They are enough to show a leak of 16 bytes for each.
pub const ITEMS: usize = 8192;

/// How far the heap may grow, for the jobs under way and the spare memory that a pool keeps.
const SLACK: usize = 64 << 10;

/// The items that each thread uses before the heap is first measured.
const WARM_UP: usize = 256;

/// The most jobs that one thread has waiting at once.
const BATCH: usize = 8;

/// Periodic runs and expiries wait for the clock, so that a million would take too long.
const MOST_TIMED_ITEMS: usize = 1 << 15;

/// How the round's jobs end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Way {
    SpawnAndWait,
    GroupWait,
    Scope,
    ParallelFor,
    PeriodicWait,
    Fork,
    HandleCancel,
    TokenCancel,
    GroupCancel,
    PeriodicCancel,
    Expiry,
}

impl Way {
    const ALL: [Self; 11] = {
        use Way::*;
        [
            SpawnAndWait,
            GroupWait,
            Scope,
            ParallelFor,
            PeriodicWait,
            Fork,
            HandleCancel,
            TokenCancel,
            GroupCancel,
            PeriodicCancel,
            Expiry,
        ]
    };

    /// Only a worker runs the jobs that it waits for.
    fn needs_a_worker(self) -> bool {
        use Way::*;
        matches!(
            self,
            SpawnAndWait | GroupWait | Scope | ParallelFor | PeriodicWait
        )
    }
}

/// Ends all of `records` in one way, either on the workers themselves or on threads beside them.
pub fn round(dice: &mut Dice, mut records: Records, _bulk: bool) {
    let way = dice.pick(&Way::ALL);
    if matches!(way, Way::PeriodicWait | Way::PeriodicCancel | Way::Expiry) {
        records = &records[..records.len().min(MOST_TIMED_ITEMS)];
    }
    let on_workers = way.needs_a_worker() || (way != Way::Expiry && dice.one_in(2));
    let workers = dice.up_to(3);
    let pool = build(dice, way, workers);
    let held: Vec<_> = (0..workers).map(|_| HeldWorker::new(&pool)).collect();

    // These wait at the head of the queue, so that every other job leaves from behind them.
    let (oldest, rest) = records.split_at(dice.below(3));
    for item in oldest.iter().map(Record::item) {
        pool.submit(|| item.run()).unwrap();
    }

    let parts: Vec<_> = rest.chunks(rest.len().div_ceil(workers)).collect();
    let together = Arc::new(Barrier::new(parts.len()));
    thread::scope(|threads| {
        for (part, worker) in parts.into_iter().zip(&held) {
            let actor = Actor::new(dice, way, pool.submitter());
            let together = Arc::clone(&together);
            let act = move || actor.act(part, &together);
            threads.spawn(move || if on_workers { worker.run(act) } else { act() });
        }
    });

    if way != Way::Expiry {
        let stats = pool.stats();
        assert_eq!(stats.queued, oldest.len() as u64, "{way:?}: {stats:?}");
    }
    drop(held);
    pool.shutdown().unwrap();
    let totals = Totals::audit(records);
    assert_eq!(totals.of(Fate::Overflow), 0, "{way:?}: {totals:?}");
}

/// Apart from the one for expiries, the pool has room for all that can wait at once.
fn build(dice: &mut Dice, way: Way, workers: usize) -> Pool {
    let builder = Pool::builder()
        .workers(workers)
        .on_drop(|task, reason| Fate::from(reason).befall(task));
    let builder = if way == Way::Expiry {
        // Submitters block on the full pool until its oldest job expires.
        builder.capacity(32).max_wait(Duration::from_micros(200))
    } else if dice.one_in(2) {
        builder.unbounded()
    } else {
        builder.capacity(32).overflow(Overflow::Fail)
    };
    builder.build().unwrap()
}

/// One of the threads that submit the jobs and end them.
struct Actor {
    dice: Dice,
    way: Way,
    pool: Submitter,
    /// This token and this group last for the whole round, and must forget each job that has ended.
    token: CancelToken,
    group: Group<()>,
}

impl Actor {
    fn new(dice: &mut Dice, way: Way, pool: Submitter) -> Self {
        let token = CancelToken::new();
        Self {
            group: new_group(dice, &pool, &token),
            dice: dice.fork(),
            way,
            pool,
            token,
        }
    }

    fn act(mut self, records: Records, together: &Barrier) {
        let (warm_up, rest) = records.split_at(WARM_UP);
        self.dice.runs(warm_up, BATCH).for_each(|run| self.end(run));
        together.wait();
        let start = heap();
        for (batches, run) in self.dice.runs(rest, BATCH).enumerate() {
            self.end(run);
            let growth = heap().saturating_sub(start);
            assert!(
                growth <= SLACK,
                "GROWTH: {:?} kept {growth} bytes within {batches} batches, with {} jobs queued",
                self.way,
                self.pool.stats().queued
            );
        }
        // A thread that left early would free memory, and so hide what the others keep.
        together.wait();
    }

    /// Makes a job for each record of `run`. All have ended on return, unless they are to expire.
    fn end(&mut self, run: Records) {
        match self.way {
            Way::SpawnAndWait => self.spawn_and_wait(run),
            Way::GroupWait => self.wait_for_group(run),
            Way::Scope => self.scope(run),
            Way::ParallelFor => self.parallel_for(run),
            Way::PeriodicWait => self.wait_for_periodic(run),
            Way::Fork => forks::run_all(&mut self.dice, run, &self.pool),
            Way::HandleCancel => self.cancel_handles(run),
            Way::TokenCancel => self.cancel_token(run),
            Way::GroupCancel => self.cancel_group(run),
            Way::PeriodicCancel => self.cancel_periodic(run),
            Way::Expiry => return self.leave_to_expire(run),
        }
        let due = if self.way.needs_a_worker() || self.way == Way::Fork {
            Fate::Ran
        } else {
            Fate::Cancelled
        };
        for record in run {
            assert_eq!(record.fate(), due, "{:?}", self.way);
        }
    }

    /// Options for a task, half the time with the lasting token.
    fn task(&mut self) -> TaskOptions<'_> {
        match self.dice.one_in(2) {
            true => self.pool.task().token(&self.token),
            false => self.pool.task(),
        }
    }

    fn spawn_all(&mut self, run: Records) -> Vec<Handle<()>> {
        let (way, items) = (self.way, run.iter().map(Record::item));
        let spawn = |item: Item| accepted(way, self.task().spawn(|| item.run()));
        let mut handles: Vec<_> = items.map(spawn).collect();
        // Jobs must be able to leave from either end of the queue.
        if self.dice.one_in(2) {
            handles.reverse();
        }
        handles
    }

    fn submit_all(&self, group: &Group<()>, run: Records) {
        for item in run.iter().map(Record::item) {
            accepted(self.way, group.submit(item.into_job()));
        }
    }

    fn spawn_and_wait(&mut self, run: Records) {
        for handle in self.spawn_all(run) {
            handle.wait().unwrap();
        }
    }

    fn wait_for_group(&mut self, run: Records) {
        let fresh = self
            .dice
            .one_in(2)
            .then(|| new_group(&mut self.dice, &self.pool, &self.token));
        let group = fresh.as_ref().unwrap_or(&self.group);
        self.submit_all(group, run);
        group.wait().unwrap();
    }

    fn scope(&self, run: Records) {
        let items = run.iter().map(Record::item);
        self.pool
            .scope(|scope| items.for_each(|item| scope.spawn(|| item.run())))
            .unwrap();
    }

    fn parallel_for(&self, run: Records) {
        run.iter().for_each(Record::open);
        let body = |chunk: Range<usize>| run[chunk].iter().for_each(|record| record.end(Fate::Ran));
        self.pool.parallel_for(0..run.len(), 1, body).unwrap();
    }

    /// Each periodic run ends one item, and the last one ends the schedule.
    fn wait_for_periodic(&self, run: Records) {
        run.iter().for_each(Record::open);
        let token = CancelToken::new();
        let (stop, next) = (token.clone(), AtomicUsize::new(0));
        let schedule = self.pool.task().token(&token).repeat(at_once(), move || {
            // Relaxed: the pool orders each run after the one before.
            let index = next.fetch_add(1, Relaxed);
            run[index].end(Fate::Ran);
            if index + 1 == run.len() {
                stop.cancel();
            }
        });
        let outcome = accepted(self.way, schedule).wait();
        assert!(matches!(outcome, Err(TaskError::Dropped(_))), "{outcome:?}");
    }

    fn cancel_handles(&mut self, run: Records) {
        for handle in self.spawn_all(run) {
            assert!(handle.cancel());
        }
    }

    fn cancel_token(&self, run: Records) {
        let token = CancelToken::new();
        for item in run.iter().map(Record::item) {
            accepted(
                self.way,
                self.pool.task().token(&token).submit(|| item.run()),
            );
        }
        token.cancel();
    }

    fn cancel_group(&mut self, run: Records) {
        let token = CancelToken::new();
        let group = new_group(&mut self.dice, &self.pool, &token);
        self.submit_all(&group, run);
        if self.dice.one_in(2) {
            group.cancel()
        } else {
            token.cancel()
        }
    }

    /// Each item stands for a schedule, which is cancelled while its first run waits in the queue.
    fn cancel_periodic(&mut self, run: Records) {
        let way = self.way;
        let never_runs = || unreachable!("every worker is busy");
        let start = |_| accepted(way, self.task().repeat(at_once(), never_runs));
        let schedules: Vec<_> = run
            .iter()
            .inspect(|record| record.open())
            .map(start)
            .collect();
        while self.pool.stats().scheduled > 0 {
            thread::yield_now();
        }
        for (mut schedule, record) in schedules.into_iter().zip(run) {
            schedule.cancel();
            // A timed wait never runs the task, not even on a worker.
            match schedule.wait_timeout(Duration::MAX) {
                Some(Err(TaskError::Dropped(reason))) => record.end(reason.into()),
                other => panic!("a cancelled schedule gave {other:?}"),
            }
        }
    }

    fn leave_to_expire(&mut self, run: Records) {
        match self.dice.below(4) {
            0 => drop(self.spawn_all(run)),
            1 => self.submit_all(&self.group, run),
            2 => {
                let group = new_group(&mut self.dice, &self.pool, &self.token);
                self.submit_all(&group, run);
            }
            _ => {
                for item in run.iter().map(Record::item) {
                    accepted(self.way, self.pool.submit(|| item.run()));
                }
            }
        }
    }
}

/// A group that has a limit half the time.
fn new_group(dice: &mut Dice, pool: &Submitter, token: &CancelToken) -> Group<()> {
    let builder = pool.group().token(token);
    match dice.one_in(2) {
        true => builder.limit(dice.up_to(3)).build().unwrap(),
        false => builder.build().unwrap(),
    }
}

fn at_once() -> Repeat {
    Repeat::fixed_delay(Duration::from_nanos(1)).unwrap()
}

/// The pool has room, so a refusal means that jobs which have ended still hold their slots.
fn accepted<T, F>(way: Way, result: Result<T, SubmitError<F>>) -> T {
    result.unwrap_or_else(|error| {
        panic!("SLOTS: {way:?} was refused although there is room: {error}")
    })
}
