//! Rewrites the measured parts of README.md and docs/performance.md, and the chart, from the saved results.

use std::fmt::{self, Write};
use std::fs;
use std::process::Command;

use crate::comparison::{self, Comparison, short};
use crate::{Cell, Condition, Headline, Result, built, chart, headlines, machine, results, root};

const BEGIN: &str = "<!-- results: written by `make bench-publish` -->";
const END: &str = "<!-- end of results -->";
const CHART: &str = "performance.svg";

pub(crate) fn publish(cells: &[Cell], headlines: &[Headline]) -> Result<()> {
    let mut comparisons = Vec::new();
    let mut absent = Vec::new();
    for cell in cells {
        let states = results::load(cell)?.map(|samples| Comparison::by_state(cell, &samples));
        match states {
            Some(states) if !states.is_empty() => comparisons.extend(states),
            _ => absent.push(format!("`{}`", cell.name)),
        }
    }
    if comparisons.is_empty() {
        return Err("there are no saved results to publish; run with --save first".into());
    }
    let (hardware, score) = (hardware()?, comparison::score(&comparisons));
    let mut text = format!("{hardware}\n\n{}\n\n{score}.\n\n", versions()?);
    writeln!(
        text,
        "![Weir's speed as a multiple of its goal's rival, cell by cell]({CHART})\n"
    )?;
    for mean in comparison::means(&comparisons) {
        writeln!(text, "- {mean}.")?;
    }
    for suite in comparisons.chunk_by(|a, b| suite_of(a) == suite_of(b)) {
        tables(&mut text, suite)?;
    }
    if !absent.is_empty() {
        eprintln!(
            "{} cells have no results, and the page says so",
            absent.len()
        );
        writeln!(text, "\nNot measured: {}.", absent.join(", "))?;
    }
    let table = headlines::table(headlines, &comparisons)?;
    rewrite("docs/performance.md", &text)?;
    rewrite("README.md", &format!("{table}\n{hardware}\n"))?;
    fs::write(root().join("docs").join(CHART), chart::draw(&comparisons)?)?;
    eprintln!("wrote README.md, docs/performance.md and docs/{CHART}");
    Ok(())
}

/// Replaces the text between the markers of a file.
fn rewrite(file: &str, text: &str) -> Result<()> {
    let path = root().join(file);
    let page = splice(&fs::read_to_string(&path)?, text);
    let page = page.ok_or_else(|| format!("{file} lacks {BEGIN} or {END}"))?;
    Ok(fs::write(path, page)?)
}

fn splice(page: &str, text: &str) -> Option<String> {
    let (before, rest) = page.split_once(BEGIN)?;
    let (_, after) = rest.split_once(END)?;
    Some(format!("{before}{BEGIN}\n\n{text}\n{END}{after}"))
}

fn suite_of<'a>(comparison: &Comparison<'a>) -> &'a str {
    comparison.cell.name.split('/').next().unwrap_or_default()
}

/// A sentence that names the machine.
fn hardware() -> Result<String> {
    let output = |program, argument| -> Result<String> {
        let output = Command::new(program).arg(argument).output()?;
        Ok(String::from_utf8(output.stdout)?.trim().to_owned())
    };
    let cpu = |key| machine::proc_field("/proc/cpuinfo", key);
    let model = cpu("model name").unwrap_or_else(|| std::env::consts::ARCH.to_owned());
    let is_virtual = cpu("flags").is_some_and(|flags| flags.contains("hypervisor"));
    let kind = if is_virtual {
        ", a virtual machine"
    } else {
        ""
    };
    Ok(format!(
        "Measured on {} CPUs only ({model}{kind}), under Linux {}.",
        machine::cpus().len(),
        output("uname", "-r")?.split('-').next().unwrap_or_default(),
    ))
}

/// A sentence with the version of everything that was measured.
fn versions() -> Result<String> {
    let versions = fs::read_to_string(built("bench/versions"))
        .map_err(|error| format!("build/bench/versions: {error}; run `make bench-build`"))?;
    Ok(format!(
        "Versions: {}.",
        versions.lines().collect::<Vec<_>>().join(", ")
    ))
}

/// A table for each condition. Only the quiet one is unfolded.
fn tables(text: &mut String, suite: &[Comparison<'_>]) -> fmt::Result {
    writeln!(text, "\n### `{}`", suite_of(&suite[0]))?;
    for (condition, title) in [
        (Condition::Quiet, None),
        (Condition::Busy, Some("Beside two busy processes")),
        (Condition::OneCpu, Some("On one CPU")),
    ] {
        let mut rows = String::new();
        for comparison in suite
            .iter()
            .filter(|other| other.cell.condition == condition)
        {
            write_rows(&mut rows, comparison)?;
        }
        let table = format!(
            "| Cell | State | Contender | Measure | Weir | Goal's rival | Ratio | Goal | Outcome |\n\
             |---|---|---|---|--:|--:|--:|--:|---|\n{rows}"
        );
        match title {
            _ if rows.is_empty() => {}
            None => write!(text, "\n{table}")?,
            Some(title) => {
                writeln!(
                    text,
                    "\n<details><summary>{title}</summary>\n\n{table}\n</details>"
                )?;
            }
        }
    }
    // A cell is listed once, in the state that it mostly ran in.
    for states in suite.chunk_by(|a, b| a.cell.name == b.cell.name) {
        if states[0].cell.lists_everyone {
            list_everyone(text, &states[0])?;
        }
    }
    Ok(())
}

/// A sentence with every contender's first metric, the least first.
fn list_everyone(text: &mut String, comparison: &Comparison<'_>) -> fmt::Result {
    let rows = comparison.rows.iter();
    let mut medians: Vec<_> = rows
        .map(|(c, figures)| (c.name, figures[0].median))
        .collect();
    medians.sort_by(|(_, a), (_, b)| a.total_cmp(b));
    let describe = |&(name, median): &(&str, f64)| format!("{name} {}", short(median));
    writeln!(
        text,
        "\nEvery contender in `{}` ({}), in {}: {}.",
        comparison.cell.name,
        comparison.state.name(),
        comparison.cell.metrics[0].0,
        medians.iter().map(describe).collect::<Vec<_>>().join(", "),
    )
}

fn write_rows(rows: &mut String, comparison: &Comparison<'_>) -> fmt::Result {
    let mut place = format!("`{}` | {}", comparison.cell.name, comparison.state.name());
    for verdict in comparison.verdicts() {
        writeln!(
            rows,
            "| {} | {} | {} | {} | {} | {} | {} | {} |",
            std::mem::replace(&mut place, "|".to_owned()),
            verdict.contender,
            verdict.metric.0,
            verdict.figure,
            verdict
                .rival
                .map(|(name, figure)| format!("{name} {figure}"))
                .unwrap_or_default(),
            verdict
                .ratio()
                .map(|ratio| format!("{}x", short(ratio)))
                .unwrap_or_default(),
            verdict.goal(),
            verdict.outcome("**"),
        )?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_text_between_the_markers_is_replaced() {
        let page = splice(&format!("a\n{BEGIN}\nold\n{END}\nz\n"), "new\n").unwrap();
        assert_eq!(page, format!("a\n{BEGIN}\n\nnew\n\n{END}\nz\n"));
        assert_eq!(splice(&format!("a\n{BEGIN}\nz\n"), "new\n"), None);
    }
}
