//! Prints comparisons as they come in.

use std::io::{self, Write};
use std::time::Duration;

use crate::comparison::{Comparison, Verdict, short};
use crate::summary::{self, Summary};

/// Says why a cell has no figures.
pub(crate) fn unsteady() -> io::Result<()> {
    writeln!(
        io::stdout(),
        "  the machine's state kept changing: no state has a run of every contender"
    )
}

pub(crate) fn cell(states: &[Comparison<'_>]) -> io::Result<()> {
    let mut out = io::stdout().lock();
    for comparison in states {
        write!(
            out,
            "  {:<24}runs",
            format!("state: {}", comparison.state.name())
        )?;
        for metric in &comparison.cell.metrics {
            write!(out, " {:>16}", metric.0)?;
        }
        let mut rows: Vec<_> = comparison.rows.iter().collect();
        rows.sort_by(|(_, a), (_, b)| a[0].median.total_cmp(&b[0].median));
        for (contender, figures) in rows {
            write!(out, "\n    {:<22}{:>4}", contender.name, figures[0].runs)?;
            for figure in figures {
                write!(out, " {figure:>16}")?;
            }
            for verdict in comparison
                .verdicts()
                .filter(|v| v.contender == contender.name)
            {
                write!(out, "  [{}]", describe(&verdict))?;
            }
        }
        writeln!(out)?;
    }
    Ok(())
}

fn describe(verdict: &Verdict) -> String {
    let result = match (verdict.ratio(), verdict.rival) {
        (Some(ratio), Some((rival, _))) => format!("{}x {rival}", short(ratio)),
        _ => format!("{} {}", short(verdict.figure.median), verdict.metric.0),
    };
    format!("{result}, goal {}: {}", verdict.goal(), verdict.outcome(""))
}

/// Repeats the missed goals, which have scrolled away by the end of a long run.
pub(crate) fn summary(comparisons: &[Comparison<'_>], elapsed: Duration) -> io::Result<()> {
    let (mut out, summaries) = (io::stdout().lock(), Summary::of(comparisons));
    writeln!(out)?;
    if comparisons
        .iter()
        .any(|other| other.cell.name != comparisons[0].cell.name)
    {
        for comparison in comparisons {
            let (name, state) = (&comparison.cell.name, comparison.state.name());
            for verdict in comparison
                .verdicts()
                .filter(|verdict| verdict.is_met() == Some(false))
            {
                writeln!(
                    out,
                    "{name:<34} {state:<5}{:<17}{}",
                    verdict.contender,
                    describe(&verdict)
                )?;
            }
        }
        for mean in summary::means(&summaries) {
            writeln!(out, "{mean}")?;
        }
    }
    writeln!(
        out,
        "{} ({:.1} s)",
        summary::score(&summaries),
        elapsed.as_secs_f64()
    )
}
