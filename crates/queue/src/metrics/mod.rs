//! The statistics of named queues, pools and streams, as Prometheus text.
//!
//! `reading` holds the table of what is reported. The text, and `recorder` too, only walk it.

mod reading;
#[cfg(feature = "metrics")]
mod recorder;
#[cfg(test)]
mod tests;

use std::error::Error;
use std::fmt::{self, Write};

pub use reading::Reading;
use reading::{Sample, Value};

/// What [`Metrics`] can report on: either end of a queue, a pool or its submitter, a stream's
/// monitor, or a hot publisher. Only Weir's own types implement it.
pub trait Measured {
    #[doc(hidden)]
    fn reading(&self) -> Reading;
}

/// A snapshot of any number of named queues, pools and streams. Make a new one for each scrape.
///
/// It displays as Prometheus text, to be served as `text/plain; version=0.0.4; charset=utf-8`.
///
/// ```
/// let (tx, rx) = weir_queue::bounded(16);
/// tx.send("hello")?;
///
/// let mut metrics = weir_queue::Metrics::new();
/// metrics.add("greetings", &rx)?;
/// assert!(metrics.to_string().contains("weir_queue_queued{name=\"greetings\"} 1\n"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Metrics {
    /// In order of kind, then of name.
    sources: Vec<(String, Reading)>,
}

impl Metrics {
    /// A snapshot of nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Reads the statistics of `source` now. `name`, which may be any text, becomes their `name`
    /// label.
    ///
    /// # Errors
    ///
    /// The name is empty, or another source of the same kind has it. Nothing is added.
    pub fn add(&mut self, name: &str, source: &dyn Measured) -> Result<&mut Self, NameError> {
        let reading = source.reading();
        let kind = reading.kind;
        let place = self
            .sources
            .binary_search_by_key(&(kind, name), |(name, reading)| (reading.kind, name));
        match place {
            // To Prometheus an empty label is no label.
            Err(place) if !name.is_empty() => {
                self.sources.insert(place, (name.to_owned(), reading));
                Ok(self)
            }
            _ => Err(NameError {
                kind,
                name: name.to_owned(),
            }),
        }
    }
}

impl fmt::Display for Metrics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // The format wants each family once, with the samples of all its sources together.
        for sources in self.sources.chunk_by(|a, b| a.1.kind == b.1.kind) {
            let Reading { kind, families } = &sources[0].1;
            for (index, family) in families.iter().enumerate() {
                let metric = format!("weir_{kind}_{}", family.name);
                writeln!(f, "# HELP {metric} {}", family.help)?;
                writeln!(f, "# TYPE {metric} {}", family.shape.name())?;
                for (name, reading) in sources {
                    for sample in &reading.families[index].samples {
                        write_sample(f, &metric, name, sample)?;
                    }
                }
            }
        }
        Ok(())
    }
}

fn write_sample(
    f: &mut fmt::Formatter<'_>,
    metric: &str,
    name: &str,
    sample: &Sample,
) -> fmt::Result {
    write!(f, "{metric}{}{{name=\"", sample.suffix)?;
    name.chars().try_for_each(|letter| match letter {
        '\\' => f.write_str(r"\\"),
        '"' => f.write_str(r#"\""#),
        '\n' => f.write_str(r"\n"),
        _ => f.write_char(letter),
    })?;
    if let Some((label, value)) = sample.label {
        write!(f, "\",{label}=\"{value}")?;
    }
    f.write_str("\"} ")?;
    match sample.value {
        Value::Number(number) => writeln!(f, "{number}"),
        // Exact, and it keeps the code that prints floats out of the C library.
        Value::Time(time) => writeln!(f, "{}.{:09}", time.as_secs(), time.subsec_nanos()),
        Value::Unlimited => writeln!(f, "+Inf"),
        Value::Unknown => writeln!(f, "NaN"),
    }
}

/// A name given to [`Metrics::add`] was empty, or taken.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NameError {
    kind: &'static str,
    name: String,
}

impl fmt::Display for NameError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { kind, name } = self;
        if name.is_empty() {
            write!(f, "a {kind}'s name may not be empty")
        } else {
            write!(f, "there is already a {kind} named {name:?}")
        }
    }
}

impl Error for NameError {}
