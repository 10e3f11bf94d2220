//! Usage: grep TEXT [FILE]
//!
//! Prints the lines of FILE, or of standard input, that contain TEXT. Like `grep -aF` it compares
//! bytes, and exits with 0 if a line matched, 1 if none did and 2 on an error.
//!
//! One thread reads, all CPUs search, and the main thread writes in order. A slow reader of the
//! output slows the input, so memory depends only on the longest lines.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::{env, iter, mem, process};

use memchr::memmem::Finder;
use weir_pool::Pool;
use weir_stream::{Error, Flow, generate};

/// Lines travel in blocks of about this size, since one line is too little work to hand over.
const BLOCK_BYTES: usize = 64 * 1024;
/// Blocks read ahead of the search, and blocks being searched or waiting their turn.
const READ_AHEAD: usize = 4;
const IN_FLIGHT: usize = 32;

/// Cuts its input into blocks of whole lines.
struct Blocks {
    input: Box<dyn Read + Send>,
    /// What has been read of a line that is not yet complete.
    rest: Vec<u8>,
    started: bool,
    ended: bool,
}

impl Blocks {
    /// Returns as soon as it has a whole line, so a terminal gets its answer at once.
    fn next(&mut self) -> io::Result<Option<Vec<u8>>> {
        let mut block = mem::take(&mut self.rest);
        while !self.ended {
            let old = block.len();
            block.resize(old + BLOCK_BYTES, 0);
            let read = self.input.read(&mut block[old..]);
            block.truncate(old + *read.as_ref().unwrap_or(&0));
            match read {
                Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                read => self.ended = read? == 0,
            }
            if !mem::replace(&mut self.started, true)
                && matches!(block[..], [0xff, 0xfe, ..] | [0xfe, 0xff, ..])
            {
                return Err(io::Error::other(
                    "the text is UTF-16; convert it with iconv -f UTF-16",
                ));
            }
            if let Some(newline) = memchr::memrchr(b'\n', &block[old..]) {
                self.rest = block.split_off(old + newline + 1);
                return Ok(Some(block));
            }
        }
        // A last line without a newline is given one.
        Ok((!block.is_empty()).then(|| {
            block.push(b'\n');
            block
        }))
    }
}

fn matching_lines(text: &Finder<'_>, block: &[u8]) -> Vec<u8> {
    let (mut matches, mut start) = (Vec::new(), 0);
    for end in memchr::memchr_iter(b'\n', block) {
        if text.find(&block[start..end]).is_some() {
            matches.extend_from_slice(&block[start..=end]);
        }
        start = end + 1;
    }
    matches
}

/// Says whether any line matched.
fn grep(text: &[u8], path: Option<&OsString>) -> Result<bool, Box<dyn std::error::Error>> {
    let path = path.filter(|&path| path != "-");
    let name = path.map_or("standard input".into(), |path| {
        path.to_string_lossy().into_owned()
    });
    let named = move |error: io::Error| io::Error::other(format!("{name}: {error}"));
    let input: Box<dyn Read + Send> = match path {
        Some(path) => Box::new(File::open(path).map_err(&named)?),
        None => Box::new(io::stdin()),
    };
    let mut blocks = Blocks {
        input,
        rest: Vec::new(),
        started: false,
        ended: false,
    };
    let text = Finder::new(text).into_owned();

    // Reading may wait for ever, so it gets a pool of its own, which is not joined at the end.
    let reader = mem::ManuallyDrop::new(Pool::bounded(1, 1)?);
    let searchers = Pool::bounded(0, 1)?;
    let (mut output, mut matched) = (io::stdout().lock(), false);
    let outcome = generate(move || blocks.next().map_err(&named).transpose())
        .try_map(|block| block)
        .publish_on(&reader, READ_AHEAD)?
        .par_map(&searchers, IN_FLIGHT, move |block| {
            matching_lines(&text, &block)
        })?
        .filter(|lines| !lines.is_empty())
        .try_for_each(|lines| {
            matched = true;
            output.write_all(&lines)
        });
    match outcome {
        // Whoever reads the output has seen enough.
        Err(Error::Failed(error)) if error.kind() == ErrorKind::BrokenPipe => Ok(true),
        outcome => Ok(outcome.map(|()| matched).map_err(Error::with_source)?),
    }
}

fn main() {
    let arguments: Vec<OsString> = env::args_os().skip(1).collect();
    let result = match &arguments[..] {
        [text] | [text, _] => grep(text.as_encoded_bytes(), arguments.get(1)),
        _ => Err("usage: grep TEXT [FILE]".into()),
    };
    process::exit(match result {
        Ok(matched) => i32::from(!matched),
        Err(error) => {
            let causes = iter::successors(Some(&*error), |error| error.source());
            eprintln!("grep: {}", causes.last().unwrap_or(&*error));
            2
        }
    })
}
