//! The kinds of round, how many items each has, and how often each is chosen.

use crate::book::Records;
use crate::dice::{Dice, MOST_ITEMS};
use crate::{memory, policies, pools, queues, streams};

/// The most items in a round that is not in bulk: starts, ends and sleeps are where faults hide.
const FEW_ITEMS: usize = 4096;

/// A kind of round. Its functions are told whether the round is in bulk.
#[derive(Clone, Copy, Debug)]
pub struct Scenario {
    pub name: &'static str,
    pub run: fn(&mut Dice, Records, bool),
    pub items: fn(&mut Dice, bool) -> usize,
    /// It measures the process's heap, so no other round may run beside it.
    pub alone: bool,
    /// Its share of the ordinary rounds.
    weight: usize,
    /// Its share of the rounds in bulk.
    bulk_weight: usize,
}

impl Scenario {
    const fn new(
        name: &'static str,
        run: fn(&mut Dice, Records, bool),
        weight: usize,
        bulk_weight: usize,
    ) -> Self {
        Self {
            name,
            run,
            items: any_number,
            alone: false,
            weight,
            bulk_weight,
        }
    }
}

pub const SCENARIOS: [Scenario; 6] = [
    Scenario::new("queues", queues::round, 16, 200),
    Scenario::new("pools", pools::round, 24, 200),
    Scenario::new("pipelines", streams::pipeline, 16, 100),
    Scenario::new("publishers", streams::hot, 8, 0),
    Scenario {
        items: |_, bulk| if bulk { MOST_ITEMS } else { memory::ITEMS },
        alone: true,
        ..Scenario::new("memory", memory::round, 2, 1)
    },
    Scenario {
        items: |dice, _| dice.up_to(policies::MOST_ITEMS),
        ..Scenario::new("policies", policies::round, 8, 0)
    },
];

fn any_number(dice: &mut Dice, bulk: bool) -> usize {
    if bulk {
        dice.up_to(MOST_ITEMS)
    } else {
        dice.size(FEW_ITEMS)
    }
}

/// Chooses an index into [`SCENARIOS`].
pub fn pick(dice: &mut Dice, bulk: bool) -> usize {
    let weights = SCENARIOS.map(|kind| if bulk { kind.bulk_weight } else { kind.weight });
    let (roll, mut sum) = (dice.below(weights.iter().sum()), 0);
    let is_reached = |weight| {
        sum += weight;
        roll < sum
    };
    weights.into_iter().position(is_reached).unwrap()
}
