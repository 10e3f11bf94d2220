//! The error that keeps a chain of causes, for the error types that hold any type of the user's.

use std::error::Error;
use std::fmt;

/// A group's or a stream's error, with the user's own error as its [`source`](Error::source).
/// See [`GroupError::with_source`](crate::GroupError::with_source).
#[derive(Debug)]
pub struct Caused {
    message: String,
    source: Option<Box<dyn Error + Send + Sync>>,
}

/// Makes a [`Caused`]. `message` does not repeat what `source` says.
pub fn caused(message: String, source: Option<Box<dyn Error + Send + Sync>>) -> Caused {
    Caused { message, source }
}

impl fmt::Display for Caused {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl Error for Caused {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        Some(self.source.as_deref()?)
    }
}
