//! Forks of every kind, nested in each other, whose leaves run items or give their pool other work.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;
use std::thread;

use weir_pool::{PerThread, Submitter};

use crate::book::{Fate, Item, Record, Records, Totals};
use crate::dice::{Dice, planned_panic};

/// Uses the records that a recursion has left to one leaf.
pub type Leaf<'a> = &'a (dyn Fn(&mut Dice, Records) + Sync);

/// Splits `run` among forks, and those among further forks, down to calls of `leaf`.
pub fn recurse(dice: &mut Dice, run: Records, pool: &Submitter, leaf: Leaf<'_>) {
    if run.len() <= 1 || dice.one_in(8) {
        return leaf(dice, run);
    }
    if dice.one_in(4) {
        let shared = Mutex::new(dice.fork());
        return pool.fork_for(0..run.len(), dice.below(run.len()), |chunk| {
            let mut dice = shared.lock().unwrap().fork();
            descend(&mut dice, &run[chunk], pool, leaf);
        });
    }
    let (left, right) = run.split_at(dice.up_to(run.len() - 1));
    let (mut other, doomed) = (dice.fork(), [dice.one_in(16), dice.one_in(16)]);
    let half = |dice: &mut Dice, part: Records, is_doomed| {
        descend(dice, part, pool, leaf);
        if is_doomed {
            planned_panic();
        }
        part.len()
    };
    let lens = unless_it_panics(|| {
        pool.join(
            || half(dice, left, doomed[0]),
            || half(&mut other, right, doomed[1]),
        )
    });
    let due = (doomed == [false; 2]).then_some((left.len(), right.len()));
    assert_eq!(lens, due);
}

/// Most forks are over before a thief could come, unless their thread gives way now and then.
fn descend(dice: &mut Dice, run: Records, pool: &Submitter, leaf: Leaf<'_>) {
    if dice.one_in(4) {
        thread::yield_now();
    }
    recurse(dice, run, pool, leaf);
}

fn unless_it_panics<R>(call: impl FnOnce() -> R) -> Option<R> {
    catch_unwind(AssertUnwindSafe(call)).ok()
}

/// Runs all of `run` in forks.
pub fn run_all(dice: &mut Dice, run: Records, pool: &Submitter) {
    run.iter().for_each(Record::open);
    recurse(dice, run, pool, &|dice, part| match dice.below(3) {
        0 => count(dice, part, pool),
        1 => reduce(part, pool),
        _ => part.iter().for_each(|record| record.end(Fate::Ran)),
    });
    assert_eq!(Totals::audit(run).of(Fate::Ran), run.len() as u64);
}

fn count(dice: &mut Dice, run: Records, pool: &Submitter) {
    let counts = PerThread::new(|| 0);
    pool.fork_for(0..run.len(), dice.below(4), |chunk| {
        counts.with(|count| *count += chunk.len());
        run[chunk].iter().for_each(|record| record.end(Fate::Ran));
    });
    assert_eq!(counts.into_values().sum::<usize>(), run.len());
}

fn reduce(run: Records, pool: &Submitter) {
    let map = |chunk: Range<usize>| {
        (run[chunk.clone()].iter()).for_each(|record| record.end(Fate::Ran));
        chunk
    };
    let combine = |left: Range<usize>, right: Range<usize>| {
        assert_eq!(left.end, right.start);
        left.start..right.end
    };
    let whole = pool.fork_reduce(0..run.len(), map, combine);
    assert_eq!(whole, Some(0..run.len()));
}

/// Maps records to items, and may fail or panic part of the way. The items made by then must be dropped.
pub fn map(dice: &mut Dice, run: Records, pool: &Submitter) {
    let (first_bad, panics) = (dice.below(2 * run.len()), dice.one_in(2));
    let (window, slow) = (dice.below(8), dice.up_to(8));
    let check = |item: Item| {
        let position = item.position(run);
        if position % slow == 0 {
            thread::yield_now();
        }
        match position >= first_bad {
            true if panics => planned_panic(),
            true => Err(position),
            false => Ok(item),
        }
    };
    let outcome = unless_it_panics(|| match dice.one_in(2) {
        true => pool.try_fork_map(run, |record| check(record.loose_item())),
        false => (pool.fork_map_iter(run.iter().map(Record::loose_item), window, check)).collect(),
    });
    match outcome {
        Some(Ok(items)) => {
            assert!(first_bad >= run.len());
            assert!(items.iter().map(|item| item.position(run)).eq(0..run.len()));
            items.into_iter().for_each(Item::run);
        }
        Some(Err(position)) => {
            assert!(!panics && position == first_bad);
            let before = Totals::audit(&run[..position]);
            assert_eq!(before.of(Fate::Destroyed), position as u64);
        }
        None => assert!(panics && first_bad < run.len()),
    }
    Totals::audit(run);
}
