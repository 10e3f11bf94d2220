//! Rewrites the measured parts of the manual from the saved runs.

use std::fs;
use std::process::Command;

use crate::comparison::Comparison;
use crate::summary::{self, Summary};
use crate::{Cell, Headline, Result, built, cell_tables, chart, headlines, machine, results, root};

const BEGIN: &str = "<!-- results: written by `make bench-publish` -->";
const END: &str = "<!-- end of results -->";

pub(crate) fn publish(cells: &[Cell], headlines: &[Headline]) -> Result<()> {
    let runs = results::runs();
    let (mut comparisons, mut absent) = (Vec::new(), Vec::new());
    for cell in cells {
        let before = comparisons.len();
        for &run in &runs {
            let samples = results::load(run, cell)?;
            comparisons.extend(samples.iter().flat_map(|s| Comparison::by_state(cell, s)));
        }
        if comparisons.len() == before {
            absent.push(format!("`{}`", cell.name));
        }
    }
    if comparisons.is_empty() {
        return Err("there are no saved results to publish; run with --save first".into());
    }
    let summaries = Summary::of(&comparisons);
    let source = match runs.len() {
        1 => format!("{} The figures are from one run.", hardware()?),
        runs => format!(
            "{} Each row is the median of {runs} whole runs.",
            hardware()?
        ),
    };
    let score = summary::score(&summaries);
    let mut every_cell = format!("{source}\n\n{}\n\n{score}.\n\n", versions()?);
    every_cell += &cell_tables::write(&summaries)?;
    if !absent.is_empty() {
        eprintln!(
            "{} cells have no results, and the page says so",
            absent.len()
        );
        every_cell += &format!("\nNot measured: {}.\n", absent.join(", "));
    }
    let all = headlines::table(headlines, &summaries)?;
    let few = headlines::table(headlines.iter().filter(|row| row.in_readme), &summaries)?;
    rewrite("docs/results.md", &every_cell)?;
    rewrite("docs/performance.md", &format!("{all}\n{source}\n"))?;
    rewrite("README.md", &format!("{few}\n{source}\n"))?;
    let chart = chart::draw(headlines, &summaries)?;
    fs::write(root().join("docs/performance.svg"), chart)?;
    eprintln!("wrote README.md, and results.md, performance.md and performance.svg in docs/");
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
