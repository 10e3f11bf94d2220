//! What several whole runs say together. Figures from different runs are never compared: each goal
//! gets the verdict of the run in which Weir's result was the median.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::Cell;
use crate::cell::Bound;
use crate::comparison::{Comparison, Verdict, short};
use crate::results::State;

/// One goal, over all runs.
#[derive(Debug)]
pub(crate) struct Median {
    /// That of the median run. Of an even number of runs, it is the worse of the middle two.
    pub verdict: Verdict,
    /// The ratio in each run, the lowest first. It is empty for a goal that is no ratio.
    pub ratios: Vec<f64>,
}

impl Median {
    fn of(mut verdicts: Vec<Verdict>) -> Self {
        let merit = |verdict: &Verdict| match verdict.bound {
            Bound::Ratio(_) => verdict.ratio().unwrap_or(0.0),
            Bound::AtMost(_) => -verdict.figure.median,
            Bound::AtLeast(_) => verdict.figure.median,
        };
        verdicts.sort_by(|a, b| merit(a).total_cmp(&merit(b)));
        Self {
            ratios: verdicts.iter().filter_map(Verdict::ratio).collect(),
            verdict: verdicts.swap_remove((verdicts.len() - 1) / 2),
        }
    }

    /// The lowest and the highest ratio, if there are several.
    pub fn range(&self) -> String {
        match self.ratios[..] {
            [lowest, .., highest] => format!("{}–{}", short(lowest), short(highest)),
            _ => String::new(),
        }
    }
}

/// One cell in one machine state, over the runs that had that state.
#[derive(Debug)]
pub(crate) struct Summary<'a> {
    pub cell: &'a Cell,
    pub state: State,
    /// In the order in which the suite gave the goals.
    pub goals: Vec<Median>,
    runs: Vec<Comparison<'a>>,
}

impl<'a> Summary<'a> {
    /// Summarises comparisons that are grouped by cell. Within a cell, the state that most runs had
    /// comes first.
    pub fn of(comparisons: &[Comparison<'a>]) -> Vec<Self> {
        let of_cell = |all: &[Comparison<'a>]| {
            let in_state = |state| {
                let runs = all.iter().filter(|run| run.state == state);
                Self::of_runs(runs.cloned().collect())
            };
            let mut states: Vec<_> = State::STEADY.into_iter().filter_map(in_state).collect();
            states.sort_by_key(|summary| Reverse((summary.runs.len(), summary.samples())));
            states
        };
        let cells = comparisons.chunk_by(|a, b| a.cell.name == b.cell.name);
        cells.flat_map(of_cell).collect()
    }

    fn of_runs(runs: Vec<Comparison<'a>>) -> Option<Self> {
        let first = runs.first()?;
        let median = |(index, verdict): (usize, Verdict)| {
            // A contender that was skipped in some run shifts the goals after its own.
            let same = |run: &Comparison<'_>| {
                (run.verdicts().nth(index)).filter(|other| other.contender == verdict.contender)
            };
            Median::of(runs.iter().filter_map(same).collect())
        };
        Some(Self {
            cell: first.cell,
            state: first.state,
            goals: first.verdicts().enumerate().map(median).collect(),
            runs,
        })
    }

    fn samples(&self) -> usize {
        let rows = self.runs.iter().flat_map(|run| &run.rows);
        rows.map(|(_, figures)| figures[0].runs).sum()
    }

    /// The first goal of `contender`.
    pub fn goal_of(&self, contender: &str) -> Option<&Median> {
        (self.goals.iter()).find(|goal| goal.verdict.contender == contender)
    }

    /// Each contender's first metric, as the median over the runs, the least first.
    pub fn everyone(&self) -> Vec<(&'static str, f64)> {
        let mut figures: BTreeMap<_, Vec<f64>> = BTreeMap::new();
        for (contender, own) in self.runs.iter().flat_map(|run| &run.rows) {
            figures
                .entry(contender.name)
                .or_default()
                .push(own[0].median);
        }
        let median = |(name, mut values): (_, Vec<f64>)| {
            values.sort_by(f64::total_cmp);
            (name, values[values.len() / 2])
        };
        let mut medians: Vec<_> = figures.into_iter().map(median).collect();
        medians.sort_by(|(_, a), (_, b)| a.total_cmp(b));
        medians
    }
}

/// A sentence for each geometric mean that the cells ask for, in each state.
pub(crate) fn means(summaries: &[Summary<'_>]) -> Vec<String> {
    let mut groups: BTreeMap<(&str, State), (f64, Vec<f64>)> = BTreeMap::new();
    for summary in summaries {
        let ratio = summary.goals.first().and_then(|goal| goal.verdict.ratio());
        if let (Some((name, goal)), Some(ratio)) = (&summary.cell.mean, ratio) {
            let group = groups.entry((name, summary.state));
            group.or_insert((*goal, Vec::new())).1.push(ratio);
        }
    }
    let describe = |((name, state), (goal, ratios)): ((&str, State), (f64, Vec<f64>))| {
        let cells = ratios.len();
        let mean = (ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / cells as f64).exp();
        let outcome = if mean >= goal { "met" } else { "missed" };
        format!(
            "{name} ({}): {}x the fastest peer as a geometric mean of {cells} cells; goal {}x, {outcome}",
            state.name(),
            short(mean),
            short(goal)
        )
    };
    groups.into_iter().map(describe).collect()
}

/// A sentence that counts the verdicts.
pub(crate) fn score(summaries: &[Summary<'_>]) -> String {
    let goals = summaries.iter().flat_map(|summary| &summary.goals);
    let verdicts = goals.map(|goal| &goal.verdict);
    let judged: Vec<bool> = verdicts.clone().filter_map(Verdict::is_met).collect();
    let met = judged.iter().filter(|&&met| met).count();
    let losses = verdicts.filter(|verdict| verdict.loses_to.is_some());
    format!(
        "Of {} goals {met} are met; some peer is ahead of Weir in {}",
        judged.len(),
        losses.count()
    )
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;
    use crate::results::Sample;
    use crate::{Contender, Goal, Metric};

    /// A cell with the peers `fast` and `slow`.
    pub(crate) fn cell(name: &str, goal: Goal) -> Cell {
        let unused = |_| unreachable!();
        Cell::new(name, &[Metric::PER_ITEM])
            .with_all(["fast", "slow"].map(|name| Contender::peer(name, unused)))
            .with(Contender::weir("weir", unused).goal(goal))
            .in_mean("all", 2.0)
    }

    /// Each run is its state, and the times of `fast`, `slow` and `weir`.
    pub(crate) fn summarise<'a>(cell: &'a Cell, runs: &[(&str, [u32; 3])]) -> Vec<Summary<'a>> {
        let compare = |(state, times): &(&str, [u32; 3])| {
            let sample = |(name, time)| Sample::parse(&format!("{name}\t{state}\t1\t{time}"));
            let samples = ["fast", "slow", "weir"].into_iter().zip(times).map(sample);
            Comparison::by_state(cell, &samples.collect::<Option<Vec<_>>>().unwrap())
        };
        Summary::of(&runs.iter().flat_map(compare).collect::<Vec<_>>())
    }

    #[test]
    fn the_verdict_is_that_of_the_run_with_the_median_ratio() {
        let cell = cell("test", Goal::times(1.0));
        // The median times, 40 and 20, are from different runs, and would give 2x.
        let runs = [[40, 90, 10], [10, 90, 20], [60, 90, 50]].map(|times| ("near", times));
        let summary = &summarise(&cell, &runs)[0];
        let Median { verdict, .. } = &summary.goals[0];
        assert_eq!((verdict.ratio(), verdict.figure.median), (Some(1.2), 50.0));
        assert_eq!(summary.goals[0].range(), "0.50–4.00");
        assert_eq!(
            summary.everyone(),
            [("weir", 20.0), ("fast", 40.0), ("slow", 90.0)]
        );
    }

    #[test]
    fn of_two_runs_the_worse_counts() {
        for (goal, time) in [
            (Goal::times(1.0), 20.0),
            (Goal::at_most(1.0), 20.0),
            (Goal::at_least(1.0), 10.0),
        ] {
            let cell = cell("test", goal);
            let summaries = summarise(&cell, &[("any", [5, 5, 10]), ("any", [5, 5, 20])]);
            assert_eq!(summaries[0].goals[0].verdict.figure.median, time);
        }
    }

    #[test]
    fn states_stay_apart_and_a_loss_in_either_is_counted() {
        let cell = cell("test", Goal::times(1.0));
        let (win, loss) = ([40, 90, 10], [40, 90, 160]);
        let summaries = summarise(&cell, &[("near", win), ("far", loss), ("far", loss)]);
        assert_eq!(summaries[0].state, State::Far);
        assert_eq!(
            score(&summaries),
            "Of 2 goals 1 are met; some peer is ahead of Weir in 1"
        );
    }

    #[test]
    fn a_mean_is_geometric() {
        let [one, other] = ["one", "other"].map(|name| cell(name, Goal::times(1.0)));
        let mut summaries = summarise(&one, &[("near", [40, 90, 10])]);
        summaries.extend(summarise(&other, &[("near", [40, 90, 160])]));
        assert!(means(&summaries)[0].starts_with("all (near): 1.00x"));
    }
}
