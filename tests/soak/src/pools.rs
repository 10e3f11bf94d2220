//! A round of one pool: threads give it work in every way while another resizes, pauses and ends it.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::thread;
use std::time::Instant;

use futures::executor::block_on;
use weir_pool::{
    CancelToken, Error, GroupError, Overflow, Pool, Priority, Repeat, Submitter, TaskError,
};

use crate::book::{Fate, Record, Records, Totals};
use crate::dice::{Dice, ROOMY, planned_panic, poll_once};
use crate::forks;
use crate::keys::Keys;

/// With `bulk`, a roomy pool runs all of `records` as plain tasks.
pub fn round(dice: &mut Dice, records: Records, bulk: bool) {
    let keys = &Arc::new(Keys::new(dice));
    let pool = build_for(keys, dice, bulk);
    // Scopes, loops and schedules queue jobs that are not items, and forks run items that are not jobs,
    // so the counts no longer match.
    let only_items = bulk || dice.one_in(2);
    let ways = if bulk {
        2
    } else if only_items {
        11
    } else {
        19
    };
    let share = records.len().div_ceil(dice.up_to(4));

    thread::scope(|threads| {
        let submitters: Vec<_> = records
            .chunks(share)
            .map(|part| {
                let (mut dice, pool) = (dice.fork(), pool.submitter());
                threads.spawn(move || {
                    for run in dice.runs(part, if bulk { 4096 } else { 64 }) {
                        if bulk || !dice.one_in(if keys.is_fair { 2 } else { 32 }) {
                            submit(dice.below(ways), &mut dice, run, &pool);
                        } else if dice.one_in(4) {
                            keyed_from_a_task(keys, &mut dice, run, &pool);
                        } else {
                            keys.submit(&mut dice, run, &pool);
                        }
                    }
                })
            })
            .collect();
        while !bulk && !submitters.iter().all(|thread| thread.is_finished()) {
            meddle(dice, &pool);
            keys.meddle(dice, &pool);
        }
    });

    let submitter = pool.submitter();
    match dice.below(5) {
        0 => pool.shutdown().unwrap(),
        1 if !bulk => pool.shutdown_now().unwrap(),
        2 => block_on(pool.shutdown_async()).unwrap(),
        3 => {
            pool.wait().unwrap();
            while pool.shutdown_timeout(dice.moment()).is_err() {}
        }
        _ => drop(pool),
    }

    keys.audit(&submitter);
    let (totals, stats) = (Totals::audit(records), submitter.stats());
    assert_eq!(
        [stats.queued, stats.running, stats.scheduled, stats.workers],
        [0; 4],
        "{stats:?}"
    );
    assert_eq!(stats.accepted, stats.completed + stats.dropped, "{stats:?}");
    if only_items {
        assert_eq!(stats.completed, totals.of(Fate::Ran), "{stats:?}");
        assert_eq!(
            [
                stats.dropped_overflow,
                stats.dropped_expired,
                stats.dropped_cancelled
            ],
            totals.drops()
        );
    }
}

/// A pool of any shape and policy.
pub fn build(dice: &mut Dice, bulk: bool) -> Pool {
    build_for(&Keys::new(dice), dice, bulk)
}

fn build_for(keys: &Keys, dice: &mut Dice, bulk: bool) -> Pool {
    use Overflow::{Block, CallerRuns, DropNewest, DropOldest, Fail};
    let mut builder = Pool::builder().on_drop(|task, reason| Fate::from(reason).befall(task));
    builder = if dice.one_in(4) {
        builder
            .elastic(dice.below(2), dice.up_to(4))
            .idle_timeout(dice.moment())
    } else {
        builder.workers(dice.size(8))
    };
    if dice.one_in(5) {
        builder = builder.unbounded();
    } else {
        builder = builder
            .capacity(if bulk {
                ROOMY + dice.below(8 * ROOMY)
            } else {
                dice.size(200)
            })
            .overflow(dice.pick(&[
                Block, Block, Block, DropNewest, DropOldest, Fail, CallerRuns,
            ]));
        builder = builder.priorities(!keys.is_fair && dice.one_in(3));
        if !bulk && dice.one_in(4) {
            builder = builder.target_wait(dice.moment());
            if dice.one_in(2) {
                builder = builder.initial_limit(dice.size(200));
            }
        }
    }
    if !bulk && dice.one_in(8) {
        builder = builder.max_wait(dice.moment());
    }
    if dice.one_in(8) {
        builder = builder.spin(dice.moment());
    }
    keys.configure(builder).build().unwrap()
}

fn meddle(dice: &mut Dice, pool: &Pool) {
    thread::sleep(dice.moment());
    let result = match dice.below(200) {
        0 => pool.shutdown(),
        1 => pool.shutdown_now(),
        2 => pool.shutdown_timeout(dice.moment()),
        3 => pool.shutdown_now_timeout(dice.moment()),
        4..14 => pool.resize(dice.up_to(6)),
        14..20 => pool.resize_elastic(dice.below(2), dice.up_to(4)),
        20..40 => pool.pause().and_then(|()| {
            thread::sleep(dice.moment());
            pool.resume()
        }),
        40..50 => pool.wait(),
        50..80 => pool.wait_timeout(dice.moment()),
        _ => Ok(()),
    };
    assert!(
        matches!(result, Ok(()) | Err(Error::Timeout | Error::Closed)),
        "{result:?}"
    );
    let stats = pool.stats();
    let parts = [stats.completed, stats.dropped, stats.queued, stats.running];
    assert!(
        parts.iter().all(|&part| part <= stats.accepted),
        "a count underflowed: {stats:?}"
    );
}

fn task(record: &'static Record) -> impl FnOnce() + Send + 'static {
    let item = record.item();
    move || item.run()
}

fn submit(way: usize, dice: &mut Dice, run: Records, pool: &Submitter) {
    let tasks = run.iter().map(task);
    let moment = dice.moment();
    match way {
        0 => tasks.for_each(|task| Fate::Refused.befall(pool.submit(task))),
        1 | 2 => {
            let mut batch = tasks.collect();
            let accepted = match way {
                1 => pool.submit_batch(&mut batch),
                _ if dice.one_in(2) => pool.try_submit_batch(&mut batch),
                _ => pool.submit_batch_timeout(&mut batch, moment),
            };
            assert_eq!(
                accepted.unwrap_or_else(|error| error.accepted()) + batch.len(),
                run.len()
            );
            Fate::Refused.befall(batch);
        }
        3 => tasks.for_each(|task| Fate::Refused.befall(pool.try_submit(task))),
        4 => tasks.for_each(|task| Fate::Refused.befall(pool.submit_timeout(task, moment))),
        5 => tasks.for_each(|task| Fate::Refused.befall(block_on(pool.submit_async(task)))),
        6 => tasks.map(Some).for_each(|mut slot| {
            let _ready_or_not = poll_once(pool.task().submit_async_from(&mut slot));
            Fate::Refused.befall(slot);
        }),
        7 => run.iter().map(Record::item).for_each(|item| {
            // Too large to be stored in its slot.
            let doomed = [dice.one_in(8); 64];
            Fate::Refused.befall(pool.submit(move || {
                item.run();
                if doomed.contains(&true) {
                    planned_panic();
                }
            }));
        }),
        8 => handles(dice, run, pool),
        9 => group(dice, run, pool),
        10 => from_a_task(dice, run, pool),
        11 => scope(dice, run, pool),
        12 => parallel_for(dice, run, pool),
        13 => schedule(dice, &run[0], pool),
        14 | 15 => fork_from_a_task(dice, run, pool),
        _ => fork(dice, run, pool),
    }
}

/// Splits `run` among forks. A leaf may be on any thread, so it does only what a task may do.
fn fork(dice: &mut Dice, run: Records, pool: &Submitter) {
    let other = dice.one_in(16).then(|| build(dice, false));
    let other = other.as_deref().unwrap_or(pool);
    forks::recurse(dice, run, pool, &|dice, part| match dice.below(6) {
        0 => children(part, pool),
        1 => submit(dice.pick(&[0, 1, 3, 7, 9, 10, 11, 12]), dice, part, pool),
        2 => forks::map(dice, part, pool),
        3 => forks::run_all(dice, part, other),
        _ => forks::run_all(dice, part, pool),
    });
}

fn fork_from_a_task(dice: &mut Dice, run: Records, pool: &Submitter) {
    let (item, mut dice, inner) = (run[0].item(), dice.fork(), pool.clone());
    Fate::Refused.befall(pool.submit(move || {
        item.run();
        if run.len() > 1 {
            fork(&mut dice, &run[1..], &inner);
        }
    }));
}

/// Has one task submit the rest of `run` to its own pool.
fn from_a_task(dice: &mut Dice, run: Records, pool: &Submitter) {
    let (item, mut dice, inner) = (run[0].item(), dice.fork(), pool.clone());
    Fate::Refused.befall(pool.submit(move || {
        item.run();
        if run.len() > 1 {
            match dice.below(3) {
                0 => children(&run[1..], &inner),
                _ => submit(
                    dice.pick(&[0, 1, 3, 7, 9, 10]),
                    &mut dice,
                    &run[1..],
                    &inner,
                ),
            }
        }
    }));
}

/// The same with keys. That task has none, so no key waits for it.
fn keyed_from_a_task(keys: &Arc<Keys>, dice: &mut Dice, run: Records, pool: &Submitter) {
    let (item, mut dice, inner, keys) =
        (run[0].item(), dice.fork(), pool.clone(), Arc::clone(keys));
    Fate::Refused.befall(pool.submit(move || {
        item.run();
        keys.submit(&mut dice, &run[1..], &inner);
    }));
}

fn children(run: Records, pool: &Submitter) {
    for record in run {
        match pool.spawn(task(record)) {
            Ok(child) => check_outcome(child.wait(), record),
            Err(refused) => Fate::Refused.befall(refused),
        }
    }
}

/// A finished handle must tell the same story as its task's record.
pub fn check_outcome(outcome: Result<(), TaskError>, record: &Record) {
    let told = match outcome {
        Ok(()) => Fate::Ran,
        Err(TaskError::Dropped(reason)) => reason.into(),
        Err(other) => panic!("a handle gave {other:?}"),
    };
    assert_eq!(told, record.fate());
}

fn handles(dice: &mut Dice, run: Records, pool: &Submitter) {
    let token = CancelToken::new();
    let mut handles = Vec::new();
    for record in run {
        let priority = dice.pick(&[Priority::Low, Priority::High]);
        let options = match dice.below(6) {
            0 => pool
                .task()
                .priority(priority)
                .unwrap_or_else(|_| pool.task()),
            1 => pool.task().deadline(Instant::now() + dice.moment()),
            2 => pool.task().delay(dice.moment()),
            3 => pool.task().token(&token),
            4 => pool.task().delay(dice.moment()).token(&token),
            _ => pool.task(),
        };
        match options.spawn(task(record)) {
            Ok(handle) => handles.push((handle, record)),
            Err(refused) => Fate::Refused.befall(refused),
        }
    }
    if dice.one_in(3) {
        token.cancel();
    }
    for (mut handle, record) in handles {
        let outcome = match dice.below(6) {
            0 => Some(block_on(handle)),
            1 => handle.wait_timeout(dice.moment()),
            2 => handle.cancel_on_drop().try_wait(),
            3 if handle.cancel() => {
                assert_eq!(record.fate(), Fate::Cancelled);
                Some(handle.wait())
            }
            _ => Some(handle.wait()),
        };
        outcome
            .into_iter()
            .for_each(|outcome| check_outcome(outcome, record));
    }
}

fn group(dice: &mut Dice, run: Records, pool: &Submitter) {
    let limit = dice.one_in(2).then(|| dice.up_to(3));
    let token = CancelToken::new();
    let builder = pool.group().collect_all(dice.one_in(2)).token(&token);
    let group = match limit
        .into_iter()
        .fold(builder, |builder, jobs| builder.limit(jobs))
        .build()
    {
        Ok(group) => group,
        Err(error) => return assert!(matches!(error, Error::Closed), "{error:?}"),
    };
    let running = Arc::new(AtomicUsize::new(0));
    let failing = dice.below(4 * run.len());
    for (index, record) in run.iter().enumerate() {
        let (item, running) = (record.item(), Arc::clone(&running));
        let job = move || {
            assert!(
                running.fetch_add(1, Relaxed) < limit.unwrap_or(usize::MAX),
                "over the group's limit"
            );
            item.run();
            running.fetch_sub(1, Relaxed);
            if index == failing { Err(index) } else { Ok(()) }
        };
        Fate::Refused.befall(match dice.below(8) {
            0 => group.try_submit(job),
            1 => group.submit_timeout(job, dice.moment()),
            _ => group.submit(job),
        });
    }
    match dice.below(8) {
        0 => return,
        1 => group.cancel(),
        2 => token.cancel(),
        _ => {}
    }
    let outcome = group.wait();
    let totals = Totals::audit(run);
    let failed = run
        .get(failing)
        .is_some_and(|record| record.fate() == Fate::Ran);
    match outcome {
        Ok(()) => assert!(!failed && totals.drops() == [0; 3], "{totals:?}"),
        Err(GroupError::Failed(errors)) => assert!(failed && errors == [failing]),
        Err(GroupError::Dropped(reason)) => {
            assert!(!failed && totals.of(reason.into()) > 0, "{totals:?}")
        }
        Err(other) => panic!("a group gave {other:?}"),
    }
}

fn scope(dice: &mut Dice, run: Records, pool: &Submitter) {
    let doomed = dice.one_in(8);
    let outcome = catch_unwind(AssertUnwindSafe(|| {
        pool.scope(|scope| {
            for pair in run.chunks(2) {
                let item = pair[0].loose_item();
                scope.spawn(move || {
                    item.run();
                    pair[1..]
                        .iter()
                        .map(Record::loose_item)
                        .for_each(|child| scope.spawn(|| child.run()));
                    if doomed {
                        planned_panic();
                    }
                });
            }
        })
    }));
    let ran = Totals::audit(run).of(Fate::Ran) as usize;
    match outcome {
        Ok(result) => assert!(
            result.is_ok() == (ran == run.len()) && (ran == 0 || !doomed),
            "{result:?}"
        ),
        Err(_) => assert!(doomed),
    }
}

fn parallel_for(dice: &mut Dice, run: Records, pool: &Submitter) {
    run.iter().for_each(Record::open);
    let result = pool.parallel_for(0..run.len(), dice.below(4), |chunk| {
        run[chunk].iter().for_each(|record| record.end(Fate::Ran));
    });
    if result.is_err() {
        run.iter()
            .filter(|record| record.fate().is_under_way())
            .for_each(|record| record.end(Fate::Refused));
    }
    Totals::audit(run);
}

/// The item stands for the closure, which must be gone when the handle finishes.
fn schedule(dice: &mut Dice, record: &'static Record, pool: &Submitter) {
    let repeat = if dice.one_in(2) {
        Repeat::fixed_rate
    } else {
        Repeat::fixed_delay
    };
    let (item, busy) = (record.loose_item(), AtomicBool::new(false));
    let started = pool.task().repeat(repeat(dice.moment()).unwrap(), move || {
        let _owned = &item;
        assert!(
            !busy.swap(true, Relaxed),
            "a periodic task overlapped itself"
        );
        thread::yield_now();
        busy.store(false, Relaxed);
    });
    match started {
        Ok(handle) => {
            thread::sleep(dice.moment());
            handle.cancel();
            assert!(matches!(handle.wait(), Err(TaskError::Dropped(_))));
            assert_eq!(record.fate(), Fate::Destroyed);
        }
        Err(refused) => Fate::Refused.befall(refused),
    }
}
