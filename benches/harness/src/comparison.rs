//! From samples to medians, ratios and verdicts, within one machine state.

use std::fmt;

use crate::cell::Bound;
use crate::results::{Sample, State};
use crate::{Cell, Contender, Goal, Metric};

/// A number to about three significant digits.
pub(crate) fn short(value: f64) -> String {
    let decimals = match value.abs() {
        0.0 | 99.95.. => 0,
        9.995.. => 1,
        _ => 2,
    };
    format!("{value:.decimals$}")
}

/// The runs of one contender, for one metric.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Figure {
    pub median: f64,
    /// Half the distance between the quartiles, as a share of the median.
    pub spread: f64,
    pub runs: usize,
}

impl Figure {
    fn of(mut values: Vec<f64>) -> Option<Self> {
        values.sort_by(f64::total_cmp);
        let last = values.len().checked_sub(1)?;
        let quantile = |share: f64| {
            let at = last as f64 * share;
            let (below, above) = (values[at.floor() as usize], values[at.ceil() as usize]);
            below + (above - below) * at.fract()
        };
        let (median, range) = (quantile(0.5), quantile(0.75) - quantile(0.25));
        let spread = if median == 0.0 {
            0.0
        } else {
            range / 2.0 / median
        };
        Some(Self {
            median,
            spread,
            runs: values.len(),
        })
    }
}

impl fmt::Display for Figure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let median = short(self.median);
        match self.runs {
            1 => f.pad(&median),
            _ => f.pad(&format!("{median} ±{:.0}%", 100.0 * self.spread)),
        }
    }
}

/// How one of Weir's contenders fared against one goal.
#[derive(Debug)]
pub(crate) struct Verdict {
    pub contender: &'static str,
    pub metric: Metric,
    pub figure: Figure,
    pub bound: Bound,
    /// The best of those that the goal compares with.
    pub rival: Option<(&'static str, Figure)>,
    /// The best of all peers, if the goal is a ratio and that peer is ahead.
    pub loses_to: Option<(&'static str, Figure)>,
}

impl Verdict {
    /// How many times better than the rival, for a goal that is a ratio.
    pub fn ratio(&self) -> Option<f64> {
        let (_, rival) = self
            .rival
            .filter(|_| matches!(self.bound, Bound::Ratio(_)))?;
        Some(rival.median / self.figure.median)
    }

    /// Whether the goal is met; `None` if its rivals did not run.
    pub fn is_met(&self) -> Option<bool> {
        match self.bound {
            Bound::Ratio(least) => self.ratio().map(|ratio| ratio >= least),
            Bound::AtMost(limit) => Some(self.figure.median <= limit),
            Bound::AtLeast(limit) => Some(self.figure.median >= limit),
        }
    }

    pub fn goal(&self) -> String {
        match self.bound {
            Bound::Ratio(least) => format!("{}x", short(least)),
            Bound::AtMost(limit) => format!("≤ {limit}"),
            Bound::AtLeast(limit) => format!("≥ {limit}"),
        }
    }

    /// Whether the goal is met, and any loss, between two of `emphasis`.
    pub fn outcome(&self, emphasis: &str) -> String {
        let outcome = self
            .is_met()
            .map_or("no rival ran", |met| if met { "met" } else { "missed" });
        let Some((peer, figure)) = self.loses_to else {
            return outcome.to_owned();
        };
        match self.rival {
            Some((rival, _)) if rival == peer => format!("{outcome}, {emphasis}loses{emphasis}"),
            _ => format!(
                "{outcome}, {emphasis}loses{emphasis} to {peer} at {}",
                short(figure.median)
            ),
        }
    }
}

/// One cell in one machine state, in one whole run.
#[derive(Clone, Debug)]
pub(crate) struct Comparison<'a> {
    pub cell: &'a Cell,
    pub state: State,
    /// Each contender that ran, with a figure per metric.
    pub rows: Vec<(&'a Contender, Vec<Figure>)>,
}

impl<'a> Comparison<'a> {
    /// A comparison for each state in which every contender ran: one that lacked the fastest peer
    /// would flatter the rest. The state with the most runs comes first.
    pub fn by_state(cell: &'a Cell, samples: &[Sample]) -> Vec<Self> {
        let ran = |contender: &&Contender| samples.iter().any(|s| s.contender == contender.name);
        let in_state = |state| {
            let row = |contender: &'a Contender| {
                let own = samples
                    .iter()
                    .filter(|s| s.state == state && s.contender == contender.name);
                let figure = |metric| Figure::of(own.clone().map(|s| s.reading[metric]).collect());
                Some((
                    contender,
                    (0..cell.metrics.len()).map(figure).collect::<Option<_>>()?,
                ))
            };
            let rows = cell
                .contenders
                .iter()
                .filter(ran)
                .map(row)
                .collect::<Option<_>>()?;
            Some(Self { cell, state, rows })
        };
        let mut comparisons: Vec<Self> = State::STEADY.into_iter().filter_map(in_state).collect();
        comparisons.sort_by_key(|c| {
            std::cmp::Reverse(samples.iter().filter(|s| s.state == c.state).count())
        });
        comparisons
    }

    /// A verdict for every goal, in the order in which the suite gave them.
    pub fn verdicts(&self) -> impl Iterator<Item = Verdict> {
        self.rows.iter().flat_map(move |(contender, figures)| {
            contender
                .goals
                .iter()
                .map(move |goal| self.judge(contender, figures, goal))
        })
    }

    fn judge(&self, contender: &Contender, figures: &[Figure], goal: &Goal) -> Verdict {
        let metric = goal.metric.unwrap_or(self.cell.metrics[0]);
        let index = self.cell.metrics.iter().position(|&known| known == metric);
        let index = index.expect("a goal is on one of its cell's metrics");
        let sign = if matches!(goal.bound, Bound::AtLeast(_)) {
            -1.0
        } else {
            1.0
        };
        let best = |names: &[&str], sleepers_only: bool| {
            let rows = self
                .rows
                .iter()
                .filter(|(other, _)| !(sleepers_only && other.spins));
            rows.filter(|(other, _)| {
                if names.is_empty() {
                    other.is_peer
                } else {
                    names.contains(&other.name)
                }
            })
            .map(|(other, figures)| (other.name, figures[index]))
            .min_by(|(_, a), (_, b)| (sign * a.median).total_cmp(&(sign * b.median)))
        };
        let (figure, bound) = (figures[index], goal.bound);
        let is_ratio = matches!(bound, Bound::Ratio(_));
        let loses_to = best(&[], false).filter(|(_, peer)| is_ratio && peer.median < figure.median);
        Verdict {
            contender: contender.name,
            metric,
            figure,
            bound,
            rival: best(goal.rivals, goal.sleepers_only),
            loses_to,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cell(goal: Goal) -> Cell {
        crate::summary::tests::cell("test", goal)
    }

    fn samples(runs: &[&str]) -> Vec<Sample> {
        runs.iter()
            .map(|run| Sample::parse(&run.replace(' ', "\t")).unwrap())
            .collect()
    }

    const RUNS: [&str; 3] = ["fast near 1 40", "slow near 1 90", "weir near 1 10"];

    #[test]
    fn a_figure_ignores_an_outlier() {
        let figure = Figure::of(vec![11.0, 500.0, 9.0, 10.0, 8.0]);
        assert_eq!(
            figure,
            Some(Figure {
                median: 10.0,
                spread: 0.1,
                runs: 5
            })
        );
    }

    #[test]
    fn only_a_state_that_everyone_ran_in_is_compared() {
        let cell = cell(Goal::times(5.0));
        let others = ["weir far 1 30", "slow far 1 900", "fast changed 1 1"];
        let comparisons = Comparison::by_state(&cell, &samples(&[RUNS, others].concat()));
        assert_eq!(comparisons.len(), 1);
        let verdict = comparisons[0].verdicts().next().unwrap();
        assert_eq!(
            (verdict.ratio(), verdict.outcome("").as_str()),
            (Some(4.0), "missed")
        );
    }

    #[test]
    fn goals_choose_their_rivals_and_bounds() {
        for (goal, outcome) in [
            (Goal::times(5.0).against(&["slow"]), "met"),
            (Goal::times(1.0).against(&["absent"]), "no rival ran"),
            (Goal::at_most(9.0), "missed"),
            (Goal::at_least(9.0), "met"),
        ] {
            let cell = cell(goal);
            let verdict = Comparison::by_state(&cell, &samples(&RUNS))[0]
                .verdicts()
                .next();
            assert_eq!(verdict.unwrap().outcome(""), outcome, "{goal:?}");
        }
    }

    #[test]
    fn a_loss_to_a_peer_outside_the_goal_is_shown() {
        let cell = cell(Goal::times(1.0).against(&["slow"]));
        let runs = samples(&[RUNS[0], RUNS[1], "weir near 1 60"]);
        let verdict = Comparison::by_state(&cell, &runs)[0].verdicts().next();
        assert_eq!(
            verdict.unwrap().outcome("*"),
            "met, *loses* to fast at 40.0"
        );
    }

    #[test]
    fn a_spinning_peer_is_no_rival_among_sleepers_but_a_loss_to_it_is_shown() {
        let runs = samples(&[&RUNS[..], &["eager-spins near 1 5"]].concat());
        for (goal, outcome) in [
            (Goal::times(1.0), "missed, loses"),
            (
                Goal::times(1.0).among_sleepers(),
                "met, loses to eager-spins at 5.00",
            ),
        ] {
            let cell = cell(goal).with(Contender::peer("eager", |_| unreachable!()).spinning());
            let verdict = Comparison::by_state(&cell, &runs)[0].verdicts().next();
            assert_eq!(verdict.unwrap().outcome(""), outcome);
        }
    }
}
