//! The tables that have every goal of every cell.

use std::fmt::{self, Write};

use crate::Condition;
use crate::comparison::short;
use crate::summary::{self, Median, Summary};

pub(crate) fn write(summaries: &[Summary<'_>]) -> Result<String, fmt::Error> {
    let mut text = String::new();
    for mean in summary::means(summaries) {
        writeln!(text, "- {mean}.")?;
    }
    for suite in summaries.chunk_by(|a, b| suite_of(a) == suite_of(b)) {
        write_suite(&mut text, suite)?;
    }
    Ok(text)
}

fn suite_of<'a>(summary: &Summary<'a>) -> &'a str {
    summary.cell.name.split('/').next().unwrap_or_default()
}

/// A table for each condition.
fn write_suite(text: &mut String, suite: &[Summary<'_>]) -> fmt::Result {
    writeln!(text, "\n## `{}`", suite_of(&suite[0]))?;
    for (condition, title) in [
        (Condition::Quiet, ""),
        (Condition::Busy, "\n### Beside two busy processes\n"),
        (Condition::OneCpu, "\n### On one CPU\n"),
    ] {
        let summaries = suite.iter().filter(|one| one.cell.condition == condition);
        let summaries: Vec<_> = summaries.collect();
        if summaries.is_empty() {
            continue;
        }
        writeln!(
            text,
            "{title}\n| Cell | State | Contender | Measure | Weir | Rival | Ratio | Range | Goal | Outcome |\n\
             |---|---|---|---|--:|--:|--:|--:|--:|---|"
        )?;
        (summaries.iter()).try_for_each(|summary| write_rows(text, summary))?;
        // A cell is listed once, in the state that it mostly ran in.
        for states in summaries.chunk_by(|a, b| a.cell.name == b.cell.name) {
            if states[0].cell.lists_everyone {
                list_everyone(text, states[0])?;
            }
        }
    }
    Ok(())
}

fn list_everyone(text: &mut String, summary: &Summary<'_>) -> fmt::Result {
    let describe = |(name, median)| format!("{name} {}", short(median));
    let everyone: Vec<_> = summary.everyone().into_iter().map(describe).collect();
    writeln!(
        text,
        "\nEvery contender in `{}` ({}), in {}: {}.",
        summary.cell.name,
        summary.state.name(),
        summary.cell.metrics[0].0,
        everyone.join(", "),
    )
}

fn write_rows(text: &mut String, summary: &Summary<'_>) -> fmt::Result {
    let mut place = format!("`{}` | {}", summary.cell.name, summary.state.name());
    for goal @ Median { verdict, .. } in &summary.goals {
        let rival = (verdict.rival).map(|(name, figure)| format!("{name} {figure}"));
        let ratio = verdict.ratio().map(|ratio| format!("{}x", short(ratio)));
        writeln!(
            text,
            "| {} | {} | {} | {} | {} | {} | {} | {} | {} |",
            std::mem::replace(&mut place, "|".to_owned()),
            verdict.contender,
            verdict.metric.0,
            verdict.figure,
            rival.unwrap_or_default(),
            ratio.unwrap_or_default(),
            goal.range(),
            verdict.goal(),
            verdict.outcome("**"),
        )?;
    }
    Ok(())
}
