//! The short table of results: a few contenders of a few cells, each beside its rival.

use std::fmt::{self, Write};

use crate::comparison::short;
use crate::summary::{Median, Summary};

/// A row of the table and of the chart.
#[derive(Clone, Copy, Debug)]
pub struct Headline {
    /// The workload, in words that need no knowledge of the benchmarks.
    pub title: &'static str,
    /// The whole name of the cell.
    pub cell: &'static str,
    /// Which of Weir's contenders is shown. Its first goal gives the metric and the rival.
    pub contender: &'static str,
    /// Whether the README repeats it.
    pub in_readme: bool,
}

impl Headline {
    /// Its result in the cell of this name, for the state that the cell mostly ran in.
    pub(crate) fn in_cell<'s>(&self, cell: &str, all: &'s [Summary<'_>]) -> Option<&'s Median> {
        let summary = all.iter().find(|summary| summary.cell.name == cell)?;
        summary.goal_of(self.contender)
    }
}

pub(crate) fn table<'h>(
    headlines: impl IntoIterator<Item = &'h Headline>,
    summaries: &[Summary<'_>],
) -> Result<String, fmt::Error> {
    let mut table =
        "| Workload | Weir | Rival | Ratio | Range |\n|---|--:|--:|--:|--:|\n".to_owned();
    for headline in headlines {
        let figures = headline.in_cell(headline.cell, summaries).and_then(figures);
        let figures = figures.as_deref().unwrap_or("not measured | | |");
        writeln!(table, "| {} | {figures} |", headline.title)?;
    }
    Ok(table)
}

/// The columns after the title. A loss is in bold, also one to a peer that is not the rival.
fn figures(median: &Median) -> Option<String> {
    let verdict = &median.verdict;
    let ((rival, figure), ratio) = (verdict.rival?, verdict.ratio()?);
    let emphasis = if ratio < 1.0 { "**" } else { "" };
    let other_winner = (verdict.loses_to)
        .filter(|&(peer, _)| peer != rival)
        .map(|(peer, figure)| format!(" (**{peer}** {})", short(figure.median)));
    Some(format!(
        "{} | {rival} {}{} | {emphasis}{}x{emphasis} | {}",
        short(verdict.figure.median),
        short(figure.median),
        other_winner.unwrap_or_default(),
        short(ratio),
        median.range(),
    ))
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;
    use crate::Goal;
    use crate::summary::tests::{cell, summarise};

    pub(crate) const HEADLINE: Headline = Headline {
        title: "Title",
        cell: "test/quiet",
        contender: "weir",
        in_readme: true,
    };

    #[test]
    fn a_row_names_the_rival_and_whoever_is_ahead() {
        for (name, rivals, weir, row) in [
            ("test/quiet", &["slow"], 10, "10.0 | slow 90.0 | 9.00x |  |"),
            (
                "test/quiet",
                &["fast"],
                80,
                "80.0 | fast 40.0 | **0.50x** |  |",
            ),
            (
                "test/quiet",
                &["slow"],
                60,
                "60.0 | slow 90.0 (**fast** 40.0) | 1.50x |  |",
            ),
            ("other", &["fast"], 80, "not measured | | | |"),
        ] {
            let cell = cell(name, Goal::times(1.0).against(rivals));
            let table = table([&HEADLINE], &summarise(&cell, &[("near", [40, 90, weir])]));
            assert_eq!(
                table.unwrap().lines().last().unwrap(),
                format!("| Title | {row}")
            );
        }
    }
}
