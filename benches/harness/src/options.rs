//! The command line, and the patterns that select cells and contenders.

use std::ffi::OsString;
use std::fmt;
use std::num::{NonZeroU64, NonZeroUsize};
use std::path::PathBuf;
use std::str::FromStr;

use lexopt::prelude::*;

use crate::{Result, machine};

pub(crate) const USAGE: &str = "\
usage: compare [OPTION]... [PATTERN]...

Runs the cells whose names contain any PATTERN, in which * stands for any text.
With no pattern, runs them all. Only --publish changes a file outside build/.

  --list            name the cells and their contenders, and run nothing
  --skip PATTERN    leave these cells out
  --only A,B*       run only these contenders
  --except A,B*     leave these contenders out
  --release PROGRAM run only Weir, in turn with PROGRAM: this one, built against a release
  --rounds N        runs of each contender (default 5; fewer where a run is long)
  --millis N        time allowed for a run (default 20, doubled beside busy processes)
  --items N         give every run N items, however long it takes
  --threads 8,4x4   submitters x workers, and producers x consumers; N means 1xN
  --workers N       workers in the other cells (default: one per CPU)
  --save            keep the results in build/bench/results, as a whole run always does
  --resume          as --save, and skip the cells that are already there
  --run N           keep them as run N (default 1)
  --publish         write the median of the saved runs into README.md and docs/, and run nothing
  --once NAME       run contender NAME of one cell in this process, for a profiler";

/// How many threads put in, and how many take out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    /// Submitters or producers.
    pub senders: usize,
    /// Workers or consumers.
    pub receivers: usize,
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}x{}", self.senders, self.receivers)
    }
}

impl FromStr for Shape {
    type Err = String;

    fn from_str(text: &str) -> std::result::Result<Self, String> {
        let (senders, receivers) = text.split_once('x').unwrap_or(("1", text));
        match [senders, receivers].map(NonZeroUsize::from_str) {
            [Ok(senders), Ok(receivers)] => Ok(Self {
                senders: senders.get(),
                receivers: receivers.get(),
            }),
            _ => Err(format!("`{text}` is not a thread count such as 8 or 4x4")),
        }
    }
}

/// The thread counts that suites build their cells for.
#[derive(Clone, Debug)]
pub struct Threads {
    shapes: Vec<Shape>,
    /// The workers of a cell that does not vary them.
    pub workers: usize,
}

impl Threads {
    /// The shapes on the command line, or else `default`.
    pub fn shapes_or(&self, default: &[(usize, usize)]) -> Vec<Shape> {
        if self.shapes.is_empty() {
            default
                .iter()
                .map(|&(senders, receivers)| Shape { senders, receivers })
                .collect()
        } else {
            self.shapes.clone()
        }
    }

    /// The arguments that give a child process the same cells.
    pub(crate) fn arguments(&self) -> impl Iterator<Item = String> {
        let shapes = self.shapes.iter().map(|shape| format!("--threads={shape}"));
        shapes.chain([format!("--workers={}", self.workers)])
    }
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Action {
    Compare,
    Help,
    List,
    Publish,
    Once(String),
}

#[derive(Debug)]
pub(crate) struct Options {
    pub action: Action,
    pub patterns: Vec<String>,
    skip: Vec<String>,
    only: Vec<String>,
    except: Vec<String>,
    /// The same benchmarks, built against a release of Weir.
    pub release: Option<PathBuf>,
    pub rounds: Option<usize>,
    pub millis: u64,
    pub items: Option<u64>,
    /// How many items filled the time allowed in the previous round; passed to child processes.
    pub hint: Option<u64>,
    pub threads: Threads,
    pub save: bool,
    pub resume: bool,
    /// The number under which the results are kept.
    pub run: u64,
}

impl Options {
    pub fn parse(arguments: impl IntoIterator<Item = OsString>) -> Result<Self> {
        let mut options = Self {
            action: Action::Compare,
            patterns: Vec::new(),
            skip: Vec::new(),
            only: Vec::new(),
            except: Vec::new(),
            release: None,
            rounds: None,
            millis: 20,
            items: None,
            hint: None,
            threads: Threads {
                shapes: Vec::new(),
                workers: machine::cpus().len(),
            },
            save: false,
            resume: false,
            run: 1,
        };
        let mut parser = lexopt::Parser::from_args(arguments);
        while let Some(argument) = parser.next()? {
            match argument {
                Value(pattern) => options.patterns.push(pattern.string()?),
                Short('h') | Long("help") => options.action = Action::Help,
                Long("list") => options.action = Action::List,
                Long("publish") => options.action = Action::Publish,
                Long("once") => options.action = Action::Once(parser.value()?.string()?),
                Long("skip") => options.skip.extend(list(&mut parser)?),
                Long("only") => options.only.extend(list(&mut parser)?),
                Long("except") => options.except.extend(list(&mut parser)?),
                Long("release") => options.release = Some(parser.value()?.into()),
                Long("rounds") => options.rounds = Some(count(&mut parser)? as usize),
                Long("millis") => options.millis = count(&mut parser)?,
                Long("items") => options.items = Some(count(&mut parser)?),
                Long("hint") => options.hint = Some(count(&mut parser)?),
                Long("workers") => options.threads.workers = count(&mut parser)? as usize,
                Long("threads") => {
                    for shape in list(&mut parser)? {
                        options.threads.shapes.push(shape.parse()?);
                    }
                }
                Long("run") => options.run = count(&mut parser)?,
                Long("save") => options.save = true,
                Long("resume") => (options.save, options.resume) = (true, true),
                _ => return Err(format!("{}; try --help", argument.unexpected()).into()),
            }
        }
        if options.save && !options.runs_every_contender() {
            return Err("a run that leaves contenders out cannot be saved".into());
        }
        options.save |= options.is_unfiltered();
        Ok(options)
    }

    fn is_unfiltered(&self) -> bool {
        self.patterns.is_empty() && self.skip.is_empty() && self.runs_every_contender()
    }

    fn runs_every_contender(&self) -> bool {
        self.only.is_empty() && self.except.is_empty() && self.release.is_none()
    }

    pub fn wants_cell(&self, name: &str) -> bool {
        let found = |pattern: &String| matches(&format!("*{pattern}*"), name);
        (self.patterns.is_empty() || self.patterns.iter().any(found))
            && !self.skip.iter().any(found)
    }

    pub fn wants_contender(&self, name: &str) -> bool {
        let found = |pattern: &String| matches(pattern, name);
        (self.only.is_empty() || self.only.iter().any(found)) && !self.except.iter().any(found)
    }
}

fn list(parser: &mut lexopt::Parser) -> Result<Vec<String>> {
    Ok(parser
        .value()?
        .string()?
        .split(',')
        .map(String::from)
        .collect())
}

fn count(parser: &mut lexopt::Parser) -> Result<u64> {
    Ok(parser.value()?.parse::<NonZeroU64>()?.get())
}

/// Whether all of `name` fits `pattern`, in which `*` stands for any text.
fn matches(pattern: &str, name: &str) -> bool {
    let Some((head, tail)) = pattern.split_once('*') else {
        return pattern == name;
    };
    name.strip_prefix(head).is_some_and(|rest| {
        (0..=rest.len())
            .filter_map(|at| rest.get(at..))
            .any(|rest| matches(tail, rest))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Result<Options> {
        Options::parse(line.split_whitespace().map(OsString::from))
    }

    #[test]
    fn cells_match_in_part_and_contenders_in_whole() {
        let options = parse("empty/*/quiet queue/16 --skip 4x4 --only weir,cross*").unwrap();
        assert!(options.wants_cell("pool/empty/1x2/quiet"));
        assert!(options.wants_cell("queue/16/1x1/busy"));
        assert!(!options.wants_cell("pool/empty/1x2/busy"));
        assert!(!options.wants_cell("pool/empty/4x4/quiet"));
        assert!(options.wants_contender("weir") && options.wants_contender("crossfire"));
        assert!(!options.wants_contender("weir-c"));
    }

    #[test]
    fn only_whole_cells_are_saved() {
        assert!(parse("").unwrap().save);
        for line in ["--only weir", "--except weir", "--release program"] {
            assert!(!parse(line).unwrap().save, "{line}");
            assert!(parse(&format!("{line} --save")).is_err(), "{line}");
        }
    }

    #[test]
    fn counts_must_be_positive() {
        for line in [
            "--rounds 0",
            "--threads 0x4",
            "--threads 4x",
            "--workers -1",
            "--items",
        ] {
            assert!(parse(line).is_err(), "{line}");
        }
    }
}
