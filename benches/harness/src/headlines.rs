//! The table in the README: a few contenders of a few cells, each beside its rival.

use std::fmt::{self, Write};

use crate::comparison::{Comparison, short};

/// A row of the README's table.
#[derive(Clone, Copy, Debug)]
pub struct Headline {
    /// The workload, in words that need no knowledge of the benchmarks.
    pub title: &'static str,
    /// The whole name of the cell.
    pub cell: &'static str,
    /// Which of Weir's contenders is shown. Its first goal gives the metric and the rival.
    pub contender: &'static str,
}

pub(crate) fn table(
    headlines: &[Headline],
    comparisons: &[Comparison<'_>],
) -> Result<String, fmt::Error> {
    let mut table =
        "| Workload | Weir | Rival | Ratio | Ahead of Weir |\n|---|--:|--:|--:|---|\n".to_owned();
    for headline in headlines {
        let figures = figures(headline, comparisons);
        let figures = figures.as_deref().unwrap_or("not measured | | |");
        writeln!(table, "| {} | {figures} |", headline.title)?;
    }
    Ok(table)
}

/// The columns after the title, for the state that the cell mostly ran in.
fn figures(headline: &Headline, comparisons: &[Comparison<'_>]) -> Option<String> {
    let comparison = comparisons.iter().find(|c| c.cell.name == headline.cell)?;
    let verdict = comparison
        .verdicts()
        .find(|v| v.contender == headline.contender)?;
    let (rival, figure) = verdict.rival?;
    let winner = match verdict.loses_to {
        None => String::new(),
        Some((peer, _)) if peer == rival => format!("**{peer}**"),
        Some((peer, figure)) => format!("**{peer}** {}", short(figure.median)),
    };
    Some(format!(
        "{} | {rival} {} | {}x | {winner}",
        short(verdict.figure.median),
        short(figure.median),
        short(verdict.ratio()?),
    ))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::results::Sample;
    use crate::{Cell, Contender, Goal, Metric};

    #[test]
    fn a_row_names_the_rival_and_whoever_is_ahead() {
        for (name, rivals, weir, row) in [
            (
                "test",
                &["slow"],
                10,
                "| Title | 10.0 | slow 90.0 | 9.00x |  |",
            ),
            (
                "test",
                &["slow"],
                60,
                "| Title | 60.0 | slow 90.0 | 1.50x | **fast** 40.0 |",
            ),
            (
                "test",
                &["fast"],
                80,
                "| Title | 80.0 | fast 40.0 | 0.50x | **fast** |",
            ),
            ("other", &["fast"], 80, "| Title | not measured | | | |"),
        ] {
            let (unused, goal) = (|_| unreachable!(), Goal::times(1.0).against(rivals));
            let cell = Cell::new(name, &[Metric::PER_ITEM])
                .with_all(["fast", "slow"].map(|name| Contender::peer(name, unused)))
                .with(Contender::weir("weir", unused).goal(goal));
            let samples = [("fast", 40), ("slow", 90), ("weir", weir)]
                .map(|(name, time)| Sample::parse(&format!("{name}\tnear\t1\t{time}")).unwrap());
            let headline = Headline {
                title: "Title",
                cell: "test",
                contender: "weir",
            };
            let table = table(&[headline], &Comparison::by_state(&cell, &samples)).unwrap();
            assert_eq!(table.lines().last(), Some(row));
        }
    }
}
