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
use std::iter;

pub use reading::Reading;
use reading::{Sample, Value};

/// The labels that Weir sets, in the text or for a recorder.
const OWN_LABELS: [&str; 6] = ["name", "reason", "quantile", "le", "key", "bound"];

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
    /// In order of kind, then of labels.
    sources: Vec<Source>,
}

#[derive(Clone, Debug)]
struct Source {
    /// `name`, and then the user's labels in order of their names. No value is empty.
    labels: Vec<(String, String)>,
    reading: Reading,
}

/// A reading, and the labels that all its samples have.
struct Row<'a> {
    labels: Vec<(&'a str, &'a str)>,
    reading: &'a Reading,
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
    /// The name is empty, or another source of the same kind has it and no other label. Nothing is
    /// added.
    pub fn add(&mut self, name: &str, source: &dyn Measured) -> Result<&mut Self, NameError> {
        self.add_labelled(name, &[], source)
    }

    /// Like [`add`](Self::add), with labels of your own as pairs of a name and a value. A value may
    /// be any text. To Prometheus an empty value is no label, so such a pair is left out.
    ///
    /// ```
    /// let (_tx, rx) = weir_queue::bounded::<u8>(16);
    /// let mut metrics = weir_queue::Metrics::new();
    /// metrics.add_labelled("mail", &[("shard", "7")], &rx)?;
    /// assert!(metrics.to_string().contains(r#"weir_queue_queued{name="mail",shard="7"} 0"#));
    /// # Ok::<(), weir_queue::NameError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Nothing is added if:
    ///
    /// - `name` is empty, or another source of the same kind has the same name and labels.
    /// - A label's name does not match `[a-zA-Z_][a-zA-Z0-9_]*`, starts with `__`, or is repeated.
    /// - A label's name is one of Weir's own: `name`, `reason`, `quantile`, `le`, `key` or `bound`.
    pub fn add_labelled(
        &mut self,
        name: &str,
        labels: &[(&str, &str)],
        source: &dyn Measured,
    ) -> Result<&mut Self, NameError> {
        let reading = source.reading();
        let kind = reading.kind;
        if name.is_empty() {
            return Err(NameError(format!("a {kind}'s name may not be empty")));
        }
        let labels = checked_labels(name, labels)?;
        let found = self
            .sources
            .binary_search_by_key(&(kind, &labels), |other| {
                (other.reading.kind, &other.labels)
            });
        let Err(index) = found else {
            let rest = if labels.len() > 1 {
                " with the same labels"
            } else {
                ""
            };
            return Err(NameError(format!(
                "there is already a {kind} named {name:?}{rest}"
            )));
        };
        self.sources.insert(index, Source { labels, reading });
        Ok(self)
    }

    /// The reading of every source and of every part, in order of kind.
    fn rows(&self) -> Vec<Row<'_>> {
        let mut rows: Vec<Row<'_>> = Vec::new();
        for source in &self.sources {
            let parts = source.reading.parts.iter();
            let parts = parts.map(|(key, part)| (Some(("key", &**key)), part));
            for (key, reading) in iter::once((None, &source.reading)).chain(parts) {
                let labels = source
                    .labels
                    .iter()
                    .map(|(label, value)| (&**label, &**value));
                let labels = labels.chain(key).collect();
                let index = rows.partition_point(|row| row.reading.kind <= reading.kind);
                rows.insert(index, Row { labels, reading });
            }
        }
        rows
    }
}

/// A source's labels in the one form that `Source` keeps, so that those which are the same to
/// Prometheus are equal.
fn checked_labels(name: &str, given: &[(&str, &str)]) -> Result<Vec<(String, String)>, NameError> {
    let mut labels: Vec<(String, String)> = Vec::new();
    for &(label, value) in given {
        let refuse = |why| Err(NameError(format!("the label name {label:?} {why}")));
        let is_word = label
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        if !is_word
            || label
                .bytes()
                .next()
                .is_none_or(|first| first.is_ascii_digit())
        {
            return refuse("does not match [a-zA-Z_][a-zA-Z0-9_]*");
        }
        if label.starts_with("__") {
            return refuse("starts with __, which Prometheus reserves");
        }
        if OWN_LABELS.contains(&label) {
            return refuse("is one of Weir's own");
        }
        match labels.binary_search_by_key(&label, |(other, _)| other) {
            Ok(_) => return refuse("is given twice"),
            Err(index) => labels.insert(index, (label.to_owned(), value.to_owned())),
        }
    }
    labels.retain(|(_, value)| !value.is_empty());
    labels.insert(0, ("name".to_owned(), name.to_owned()));
    Ok(labels)
}

impl fmt::Display for Metrics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // The format wants each family once, with the samples of all its sources together.
        for rows in self
            .rows()
            .chunk_by(|a, b| a.reading.kind == b.reading.kind)
        {
            let Reading { kind, families, .. } = rows[0].reading;
            for (index, family) in families.iter().enumerate() {
                let metric = format!("weir_{kind}_{}", family.name);
                writeln!(f, "# HELP {metric} {}", family.help)?;
                writeln!(f, "# TYPE {metric} {}", family.shape.name())?;
                for row in rows {
                    for sample in &row.reading.families[index].samples {
                        write_sample(f, &metric, &row.labels, sample)?;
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
    labels: &[(&str, &str)],
    sample: &Sample,
) -> fmt::Result {
    write!(f, "{metric}{}", sample.suffix)?;
    for (index, (label, value)) in labels.iter().chain(&sample.label).enumerate() {
        let before = if index == 0 { '{' } else { ',' };
        write!(f, "{before}{label}=\"")?;
        value.chars().try_for_each(|letter| match letter {
            '\\' => f.write_str(r"\\"),
            '"' => f.write_str(r#"\""#),
            '\n' => f.write_str(r"\n"),
            _ => f.write_char(letter),
        })?;
        f.write_char('"')?;
    }
    f.write_str("} ")?;
    match sample.value {
        Value::Number(number) => writeln!(f, "{number}"),
        // Exact, and it keeps the code that prints floats out of the C library.
        Value::Time(time) => writeln!(f, "{}.{:09}", time.as_secs(), time.subsec_nanos()),
        Value::Unlimited => writeln!(f, "+Inf"),
        Value::Unknown => writeln!(f, "NaN"),
    }
}

/// A source's name was empty or taken, or a label's name was not allowed. The message says which.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NameError(String);

impl fmt::Display for NameError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl Error for NameError {}
