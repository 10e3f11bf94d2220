//! Chooses the cells, and runs their contenders round by round.

use std::collections::BTreeSet;
use std::io::{self, IsTerminal, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Stdio};
use std::time::Instant;

use crate::comparison::Comparison;
use crate::options::{Action, Options, USAGE};
use crate::results::{self, Sample, State};
use crate::{Cell, Contender, Headline, Result, built, child, machine, page, release, terminal};

/// The fewest that let a median ignore two disturbed runs.
const ROUNDS: usize = 5;
/// Far beyond any time-boxed run.
const HANG_SECONDS: u32 = 30;
/// For a run of fixed size, which may first have to write its input to a slow disk.
const LONG_HANG_SECONDS: u32 = 300;

pub(crate) fn run(options: &Options, mut cells: Vec<Cell>, headlines: &[Headline]) -> Result<()> {
    match &options.action {
        Action::Help => return Ok(writeln!(io::stdout(), "{USAGE}")?),
        Action::Publish => return page::publish(&cells, headlines),
        Action::Once(contender) => return once(options, &cells, contender),
        Action::List | Action::Compare => {}
    }
    let mut skipped = BTreeSet::new();
    cells.retain(|cell| options.wants_cell(&cell.name));
    for cell in &mut cells {
        cell.contenders
            .retain(|contender| options.wants_contender(contender.name));
        if options.release.is_some() {
            cell.contenders.retain(|contender| !contender.is_peer);
        }
        skipped.extend(
            cell.contenders
                .iter()
                .filter_map(|c| Some((c.name, c.missing?))),
        );
        cell.contenders
            .retain(|contender| contender.missing.is_none());
        if options.release.is_some() {
            release::pair_up(cell);
        }
    }
    for (name, remedy) in skipped {
        eprintln!("skipping {name}: {remedy}");
    }
    cells.retain(|cell| !cell.contenders.is_empty());
    if cells.is_empty() {
        return Err("no cell and contender match; --list names them all".into());
    }
    if options.action == Action::List {
        let list = |cell: &Cell| writeln!(io::stdout(), "{} {:?}", cell.name, cell.contenders);
        return Ok(cells.iter().try_for_each(list)?);
    }
    compare(options, &cells)
}

fn once(options: &Options, cells: &[Cell], name: &str) -> Result<()> {
    let cell = cells
        .iter()
        .find(|cell| options.patterns == [cell.name.as_str()]);
    let cell = cell.ok_or("--once takes the whole name of one cell; --list names them all")?;
    let contender = cell
        .contenders
        .iter()
        .find(|contender| contender.name == name);
    let contender = contender.ok_or_else(|| format!("the contenders are {:?}", cell.contenders))?;
    if let Some(remedy) = contender.missing {
        return Err(format!("cannot run {name}: {remedy}").into());
    }
    // With --items the run may be long on purpose.
    if options.items.is_none() {
        let seconds = if cell.time_boxed {
            HANG_SECONDS
        } else {
            LONG_HANG_SECONDS
        };
        machine::give_up_after(seconds + (options.millis / 10) as u32);
    }
    Ok(writeln!(
        io::stdout(),
        "{}",
        child::measure(options, cell, contender)
    )?)
}

fn compare(options: &Options, cells: &[Cell]) -> Result<()> {
    let start = Instant::now();
    let mut comparisons = Vec::new();
    let mut failures = Vec::new();
    for (index, cell) in cells.iter().enumerate() {
        let place = format!(
            "[{}/{}, {} s]",
            index + 1,
            cells.len(),
            start.elapsed().as_secs()
        );
        if options.resume {
            if let Some(samples) = results::load(options.run, cell)? {
                comparisons.extend(Comparison::by_state(cell, &samples));
                continue;
            }
        }
        writeln!(io::stdout(), "\n{} {place}", cell.name)?;
        match sample(options, cell) {
            Ok(samples) => {
                let states = Comparison::by_state(cell, &samples);
                if options.save && !states.is_empty() {
                    results::save(options.run, cell, &samples)?;
                }
                if states.is_empty() {
                    terminal::unsteady()?;
                } else if options.release.is_some() {
                    release::print_cell(&states)?;
                } else {
                    terminal::cell(&states)?;
                }
                comparisons.extend(states);
            }
            Err(error) => {
                eprintln!("  {error}");
                failures.push(format!("{}: {error}", cell.name));
            }
        }
    }
    if options.release.is_some() {
        release::print_summary(&comparisons)?;
    } else {
        terminal::summary(&comparisons, start.elapsed())?;
    }
    if failures.is_empty() {
        Ok(())
    } else {
        Err(failures.join("\n").into())
    }
}

/// Runs the rounds of one cell.
fn sample(options: &Options, cell: &Cell) -> Result<Vec<Sample>> {
    let rounds = options.rounds.unwrap_or(ROUNDS.min(cell.max_rounds));
    let mut samples: Vec<Sample> = Vec::new();
    // After the planned rounds come further ones, until one state has enough of everyone's runs.
    for round in 0..2 * rounds + 4 {
        let mut due: Vec<&Contender> = cell.contenders.iter().collect();
        // Each round starts with another contender, so that none always follows the same one.
        due.rotate_left(round % cell.contenders.len());
        if round >= rounds {
            let has_enough = |contender: &Contender, state| {
                let runs = samples
                    .iter()
                    .filter(|s| s.state == state && s.contender == contender.name);
                runs.count() > rounds / 2
            };
            if State::STEADY
                .into_iter()
                .any(|state| due.iter().all(|c| has_enough(c, state)))
            {
                break;
            }
            // Only the state that the machine is in now can be completed.
            let now = samples
                .iter()
                .map(|s| s.state)
                .rfind(|&state| state != State::Changed);
            due.retain(|contender| !now.is_some_and(|state| has_enough(contender, state)));
        }
        for contender in due {
            progress(&format!(
                "  round {} of {rounds}: {}",
                round + 1,
                contender.name
            ));
            let last = samples
                .iter()
                .rfind(|sample| sample.contender == contender.name);
            let sample = spawn(options, cell, contender, last.map(|sample| sample.hint));
            progress("");
            samples.push(sample?);
        }
    }
    Ok(samples)
}

fn progress(text: &str) {
    if io::stderr().is_terminal() {
        eprint!("\r\x1b[K{text}");
    }
}

fn spawn(
    options: &Options,
    cell: &Cell,
    contender: &Contender,
    hint: Option<u64>,
) -> Result<Sample> {
    let name = contender.name;
    let (program, name_there) = match (&options.release, contender.twin_of) {
        (Some(program), Some(original)) => (program.clone(), original),
        _ => (std::env::current_exe()?, name),
    };
    let mut command = Command::new(&program);
    command
        .args([
            &cell.name,
            "--once",
            name_there,
            "--millis",
            &options.millis.to_string(),
        ])
        .args(options.threads.arguments())
        .args(options.items.map(|items| format!("--items={items}")))
        .args(hint.map(|hint| format!("--hint={hint}")));
    if cell.counts_allocations {
        command.env("LD_PRELOAD", built("bench/libcount_allocations.so"));
    }
    let output = command.stderr(Stdio::inherit()).output();
    let output = output.map_err(|error| format!("{}: {error}", program.display()))?;
    match Sample::parse(&String::from_utf8_lossy(&output.stdout)) {
        Some(sample) if output.status.success() => Ok(Sample {
            contender: name.to_owned(),
            ..sample
        }),
        _ if output.status.signal() == Some(libc::SIGALRM) => Err(format!("{name} hung").into()),
        _ => Err(format!("{name} failed ({})", output.status).into()),
    }
}
