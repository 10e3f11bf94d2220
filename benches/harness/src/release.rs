//! Weir as it is now beside Weir as it was released.
//!
//! The release is a second build of the same benchmarks, against the released crates. Each of Weir's
//! contenders gets a *twin*, which that program runs, and the two take turns like any contenders.

use std::io::{self, Write};

use crate::cell::Bound;
use crate::comparison::{Comparison, Figure};
use crate::workload::pool::OF_PERFECT;
use crate::{Cell, Contender, Metric};

/// A figure is marked when it is more than this many times the release's.
const TOLERATED: f64 = 1.05;

/// Puts a twin after each of the contenders of `cell`.
pub(crate) fn pair_up(cell: &mut Cell) {
    let pair = |own: Contender| {
        let name = format!("{}@release", own.name).leak();
        let mut twin = Contender::weir(name, |_| unreachable!("the release's program runs a twin"));
        twin.twin_of = Some(own.name);
        [own, twin]
    };
    cell.contenders = cell.contenders.drain(..).flat_map(pair).collect();
}

/// One metric of one contender, now and in the release.
struct Change {
    contender: &'static str,
    metric: Metric,
    now: Figure,
    release: Figure,
    /// Whether the contender has a fixed limit for this metric, and keeps to it. Such figures, as
    /// of memory, lie near zero, where a ratio is mostly noise.
    within_limit: bool,
}

impl Change {
    fn ratio(&self) -> f64 {
        if self.now.median == self.release.median {
            // Both may be zero.
            1.0
        } else {
            self.now.median / self.release.median
        }
    }

    fn is_slower(&self) -> bool {
        self.ratio() > TOLERATED && !self.within_limit
    }

    fn write(&self, out: &mut impl Write) -> io::Result<()> {
        writeln!(
            out,
            "{:<18}{:>14}{:>14}{:>8.3}  {}{}",
            self.contender,
            self.now,
            self.release,
            self.ratio(),
            self.metric.0,
            if self.is_slower() { "  SLOWER" } else { "" },
        )
    }
}

fn changes(comparison: &Comparison<'_>) -> Vec<Change> {
    let mut changes = Vec::new();
    for pair in comparison.rows.chunks(2) {
        let [(own, now), (_, release)] = pair else {
            unreachable!("every contender is followed by its twin")
        };
        for (index, &metric) in comparison.cell.metrics.iter().enumerate() {
            // This one restates the time, and more of it is better.
            if metric == OF_PERFECT {
                continue;
            }
            let within_limit = comparison.verdicts().any(|verdict| {
                (verdict.contender, verdict.metric) == (own.name, metric)
                    && matches!(verdict.bound, Bound::AtMost(_) | Bound::AtLeast(_))
                    && verdict.is_met() == Some(true)
            });
            changes.push(Change {
                contender: own.name,
                metric,
                now: now[index],
                release: release[index],
                within_limit,
            });
        }
    }
    changes
}

/// Prints one cell, in each machine state.
pub(crate) fn print_cell(states: &[Comparison<'_>]) -> io::Result<()> {
    let mut out = io::stdout().lock();
    for comparison in states {
        let runs = comparison.rows.iter().map(|(_, figures)| figures[0].runs);
        let (state, fewest) = (comparison.state.name(), runs.min().unwrap_or(0));
        let title = format!("{state}, {fewest}+ runs");
        writeln!(
            out,
            "  {title:<20}{:>14}{:>14}{:>8}",
            "now", "release", "ratio"
        )?;
        for change in changes(comparison) {
            write!(out, "    ")?;
            change.write(&mut out)?;
        }
    }
    Ok(())
}

/// Repeats the marked figures. A cell counts in the state that it mostly ran in, since another
/// state may hold a single run.
pub(crate) fn print_summary(comparisons: &[Comparison<'_>]) -> io::Result<()> {
    let mut out = io::stdout().lock();
    let (mut all, mut slower) = (0, 0);
    writeln!(out)?;
    for states in comparisons.chunk_by(|a, b| a.cell.name == b.cell.name) {
        for change in changes(&states[0]) {
            all += 1;
            if change.is_slower() {
                slower += 1;
                write!(out, "{:<30}", states[0].cell.name)?;
                change.write(&mut out)?;
            }
        }
    }
    let percent = 100.0 * (TOLERATED - 1.0);
    writeln!(
        out,
        "{slower} of {all} figures are more than {percent:.0}% slower than the release's"
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Goal;
    use crate::results::Sample;

    #[test]
    fn a_figure_is_marked_beyond_five_percent_unless_it_keeps_to_its_limit() {
        for (goal, now, release, is_slower) in [
            (Goal::times(1.0), 104, 100, false),
            (Goal::times(1.0), 106, 100, true),
            (Goal::times(1.0), 100, 106, false),
            (Goal::times(1.0), 0, 0, false),
            (Goal::at_most(2.0), 2, 0, false),
            (Goal::at_most(2.0), 3, 0, true),
        ] {
            let mut cell = Cell::new("test", &[Metric::PER_ITEM, OF_PERFECT])
                .with(Contender::weir("weir", |_| unreachable!()).goal(goal));
            pair_up(&mut cell);
            let samples = [("weir", now), ("weir@release", release)]
                .map(|(name, time)| Sample::parse(&format!("{name}\tany\t1\t{time}\t1")).unwrap());
            let changes = changes(&Comparison::by_state(&cell, &samples)[0]);
            let marks: Vec<bool> = changes.iter().map(Change::is_slower).collect();
            assert_eq!(marks, [is_slower], "{now} after {release}");
        }
    }
}
