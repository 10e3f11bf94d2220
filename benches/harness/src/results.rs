//! Samples, and the text in which they travel from a child process and are kept on disk.

use std::path::PathBuf;
use std::{fmt, fs, io};

use crate::{Cell, Reading, Result, built};

/// How far apart the CPUs are. A virtual machine's can be moved between the two at any time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum State {
    Near,
    Far,
    /// Not probed, because it does not matter.
    Any,
    /// Different before and after the run, which therefore does not count.
    Changed,
}

impl State {
    /// The states in which runs are compared.
    pub const STEADY: [Self; 3] = [Self::Near, Self::Far, Self::Any];

    /// A round trip takes about 100 ns between cores that share a cache, and 400 ns or more otherwise.
    pub fn of(round_trip_nanos: f64) -> Self {
        if round_trip_nanos < 250.0 {
            Self::Near
        } else {
            Self::Far
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Near => "near",
            Self::Far => "far",
            Self::Any => "any",
            Self::Changed => "changed",
        }
    }
}

/// One run of one contender.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Sample {
    pub contender: String,
    pub state: State,
    /// How many items would have filled the time allowed.
    pub hint: u64,
    pub reading: Reading,
}

impl fmt::Display for Sample {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}\t{}\t{}",
            self.contender,
            self.state.name(),
            self.hint
        )?;
        self.reading
            .iter()
            .try_for_each(|value| write!(f, "\t{value}"))
    }
}

impl Sample {
    pub fn parse(line: &str) -> Option<Self> {
        let mut fields = line.trim_end().split('\t');
        let (contender, state) = (fields.next()?.to_owned(), fields.next()?);
        let mut states = State::STEADY.into_iter().chain([State::Changed]);
        Some(Self {
            contender,
            state: states.find(|known| known.name() == state)?,
            hint: fields.next()?.parse().ok()?,
            reading: fields
                .map(|value| value.parse().ok())
                .collect::<Option<_>>()?,
        })
    }
}

fn directory(run: u64) -> PathBuf {
    built("bench/results").join(run.to_string())
}

/// The numbers of the runs that are kept, from 1 up to the first gap.
pub(crate) fn runs() -> Vec<u64> {
    (1..).take_while(|&run| directory(run).exists()).collect()
}

fn path(run: u64, cell: &Cell) -> PathBuf {
    directory(run).join(format!("{}.tsv", cell.name.replace('/', "_")))
}

/// Replaces what a run has for a cell, so that those samples are always interleaved with each other.
pub(crate) fn save(run: u64, cell: &Cell, samples: &[Sample]) -> Result<()> {
    let lines: Vec<String> = samples.iter().map(Sample::to_string).collect();
    let draft = path(run, cell).with_extension("draft");
    fs::create_dir_all(directory(run))?;
    fs::write(&draft, lines.join("\n") + "\n")?;
    Ok(fs::rename(draft, path(run, cell))?)
}

pub(crate) fn load(run: u64, cell: &Cell) -> Result<Option<Vec<Sample>>> {
    let path = path(run, cell);
    let text = match fs::read_to_string(&path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        text => text?,
    };
    let parse = |line| Sample::parse(line).filter(|s| s.reading.len() == cell.metrics.len());
    match text.lines().map(parse).collect() {
        None => Err(format!("{} does not fit its cell; delete it", path.display()).into()),
        samples => Ok(samples),
    }
}
