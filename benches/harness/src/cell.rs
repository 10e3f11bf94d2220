//! What a suite describes: cells, their contenders, what is measured and what Weir aims for.

use std::fmt;
use std::path::Path;
use std::time::Instant;

/// What one run measured: a value for each of the cell's metrics, in their order.
pub type Reading = Vec<f64>;

/// The reading for [`Metric::PER_ITEM`] of a run that began at `start` and ends now.
pub fn per_item(start: Instant, items: u64) -> Reading {
    vec![start.elapsed().as_nanos() as f64 / items as f64]
}

/// A measured quantity, named with its unit. Less is better unless a [`Goal::at_least`] is set on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Metric(pub &'static str);

impl Metric {
    /// Wall time per task or item.
    pub const PER_ITEM: Self = Self("ns per item");
    /// How far resident memory rose.
    pub const GROWTH: Self = Self("MiB of growth");
}

/// What else the machine is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Condition {
    /// Nothing.
    Quiet,
    /// Two other processes spin, on a CPU each.
    Busy,
    /// The contender's threads share one CPU.
    OneCpu,
}

impl Condition {
    /// Every condition.
    pub const ALL: [Self; 3] = [Self::Quiet, Self::Busy, Self::OneCpu];

    /// `goal` on a quiet machine; otherwise, to be behind no peer by more than 10%.
    pub fn goal(self, goal: Goal) -> Goal {
        match self {
            Self::Quiet => goal,
            Self::Busy | Self::OneCpu => Goal {
                bound: Bound::Ratio(1.0 / 1.1),
                ..goal
            },
        }
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Quiet => "quiet",
            Self::Busy => "busy",
            Self::OneCpu => "one-cpu",
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Bound {
    /// The best rival's figure over Weir's is at least this.
    Ratio(f64),
    AtMost(f64),
    AtLeast(f64),
}

/// What one of Weir's contenders aims for.
#[derive(Clone, Copy, Debug)]
pub struct Goal {
    pub(crate) bound: Bound,
    pub(crate) metric: Option<Metric>,
    pub(crate) rivals: &'static [&'static str],
    pub(crate) sleepers_only: bool,
}

impl Goal {
    fn new(bound: Bound) -> Self {
        Self {
            bound,
            metric: None,
            rivals: &[],
            sleepers_only: false,
        }
    }

    /// To be `factor` times as fast as the best peer.
    pub fn times(factor: f64) -> Self {
        Self::new(Bound::Ratio(factor))
    }

    /// To cost no more than `factor` times what the best peer does.
    pub fn within(factor: f64) -> Self {
        Self::times(1.0 / factor)
    }

    /// To measure no more than `limit`, whatever the peers do.
    pub fn at_most(limit: f64) -> Self {
        Self::new(Bound::AtMost(limit))
    }

    /// To measure no less than `limit`, whatever the peers do.
    pub fn at_least(limit: f64) -> Self {
        Self::new(Bound::AtLeast(limit))
    }

    /// Compares with the best of these contenders rather than of all peers.
    pub fn against(self, rivals: &'static [&'static str]) -> Self {
        Self { rivals, ..self }
    }

    /// Takes no [`spinning`](Contender::spinning) peer as the rival. A loss to one is still shown.
    pub fn among_sleepers(self) -> Self {
        Self {
            sleepers_only: true,
            ..self
        }
    }

    /// Applies to this metric rather than the cell's first.
    pub fn on(self, metric: Metric) -> Self {
        Self {
            metric: Some(metric),
            ..self
        }
    }
}

/// One way of running a cell's workload.
pub struct Contender {
    pub(crate) name: &'static str,
    pub(crate) is_peer: bool,
    pub(crate) spins: bool,
    pub(crate) goals: Vec<Goal>,
    /// What has to be done before it can run.
    pub(crate) missing: Option<&'static str>,
    /// The contender that the release's program is to run in place of `run`.
    pub(crate) twin_of: Option<&'static str>,
    pub(crate) run: Box<dyn Fn(u64) -> Reading>,
}

impl Contender {
    /// A peer. `run` handles the given number of items, and panics if the result is wrong.
    pub fn peer(name: &'static str, run: impl Fn(u64) -> Reading + 'static) -> Self {
        Self {
            name,
            is_peer: true,
            spins: false,
            goals: Vec::new(),
            missing: None,
            twin_of: None,
            run: Box::new(run),
        }
    }

    /// One of Weir's own entries; `run` is as for [`peer`](Self::peer).
    pub fn weir(name: &'static str, run: impl Fn(u64) -> Reading + 'static) -> Self {
        Self {
            is_peer: false,
            ..Self::peer(name, run)
        }
    }

    /// Marks a peer that keeps a CPU busy between items, by appending `-spins` to its name.
    pub fn spinning(self) -> Self {
        Self {
            name: format!("{}-spins", self.name).leak(),
            spins: true,
            ..self
        }
    }

    /// Adds a goal.
    pub fn goal(mut self, goal: Goal) -> Self {
        self.goals.push(goal);
        self
    }

    /// Skips the contender, and prints `remedy`, unless `file` exists.
    pub fn needs(mut self, file: &Path, remedy: &'static str) -> Self {
        self.missing = self.missing.or((!file.exists()).then_some(remedy));
        self
    }
}

impl fmt::Debug for Contender {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

/// One workload under one condition, and those who run it.
#[derive(Debug)]
pub struct Cell {
    pub(crate) name: String,
    pub(crate) metrics: Vec<Metric>,
    pub(crate) condition: Condition,
    pub(crate) contenders: Vec<Contender>,
    pub(crate) items: u64,
    pub(crate) time_boxed: bool,
    pub(crate) time_factor: u32,
    pub(crate) max_rounds: usize,
    pub(crate) by_state: bool,
    pub(crate) counts_allocations: bool,
    pub(crate) lists_everyone: bool,
    pub(crate) mean: Option<(String, f64)>,
}

impl Cell {
    /// A quiet cell of a million items, or as many as a contender manages in the time allowed.
    /// `name` is a path that starts with the suite's name.
    pub fn new(name: impl Into<String>, metrics: &[Metric]) -> Self {
        Self {
            name: name.into(),
            metrics: metrics.to_vec(),
            condition: Condition::Quiet,
            contenders: Vec::new(),
            items: 1_000_000,
            time_boxed: true,
            time_factor: 1,
            max_rounds: usize::MAX,
            by_state: true,
            counts_allocations: false,
            lists_everyone: false,
            mean: None,
        }
    }

    /// Runs under `condition`, which is appended to the name.
    pub fn under(self, condition: Condition) -> Self {
        let by_state = self.by_state && condition != Condition::OneCpu;
        Self {
            name: format!("{}/{condition}", self.name),
            condition,
            by_state,
            ..self
        }
    }

    /// Adds a contender.
    pub fn with(self, contender: Contender) -> Self {
        self.with_all([contender])
    }

    /// Adds several contenders.
    pub fn with_all(mut self, contenders: impl IntoIterator<Item = Contender>) -> Self {
        self.contenders.extend(contenders);
        self
    }

    /// Sets the most items that a run gets.
    pub fn up_to(self, items: u64) -> Self {
        Self { items, ..self }
    }

    /// Allows each run `time_factor` times the usual time.
    pub fn longer(self, time_factor: u32) -> Self {
        Self {
            time_factor,
            ..self
        }
    }

    /// Gives every run this many items, however long it takes, and no warm-up.
    pub fn exactly(self, items: u64) -> Self {
        Self {
            items,
            time_boxed: false,
            ..self
        }
    }

    /// Caps the default number of rounds, for a cell whose runs are long.
    pub fn max_rounds(self, max_rounds: usize) -> Self {
        Self { max_rounds, ..self }
    }

    /// Pools the runs of both machine states, for a quantity that does not depend on them.
    pub fn in_any_state(self) -> Self {
        Self {
            by_state: false,
            ..self
        }
    }

    /// Makes [`machine::allocations`](crate::machine::allocations) work, which slows `malloc`.
    pub fn counting_allocations(self) -> Self {
        Self {
            counts_allocations: true,
            ..self
        }
    }

    /// Publishes every contender's figure, and not only Weir's and its rivals'.
    pub fn listing_everyone(self) -> Self {
        Self {
            lists_everyone: true,
            ..self
        }
    }

    /// Counts the ratio of Weir's first contender towards the geometric mean called `name`.
    pub fn in_mean(self, name: impl Into<String>, goal: f64) -> Self {
        Self {
            mean: Some((name.into(), goal)),
            ..self
        }
    }
}
