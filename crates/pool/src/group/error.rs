//! What a group's wait reports.

use std::convert::Infallible;
use std::{error, fmt};

use weir_queue::DropReason;

use crate::Error;
use crate::cause::{Caused, caused};

/// Why a [`Group`](crate::Group)'s wait did not report success. If several of the first three
/// apply, it is the first of them.
#[derive(Debug)]
#[non_exhaustive]
pub enum GroupError<E> {
    /// A job returned an error. This holds the first, or with
    /// [`collect_all`](crate::GroupBuilder::collect_all) all of them in the order they came.
    /// Each is handed out once, so a second wait may find none here.
    Failed(Vec<E>),
    /// A job panicked. The pool's [panic handler](crate::Builder::on_panic) got the payload.
    Panicked,
    /// Jobs were dropped without running, the first of them for this reason.
    Dropped(DropReason),
    /// The wait itself failed, and jobs may still be running: [`Error::Timeout`],
    /// [`Error::Deadlock`] or [`Error::Forked`].
    Wait(Error),
}

impl<E: Into<Box<dyn error::Error + Send + Sync>>> GroupError<E> {
    /// Makes the first job's error the [`source`](error::Error::source), so that `?` keeps the
    /// chain of causes. A `GroupError` has none, since `E` need not be an error type.
    ///
    /// ```
    /// use std::error::Error;
    /// use std::num::ParseIntError;
    /// use weir_pool::{GroupError, Pool};
    ///
    /// let pool = Pool::bounded(2, 16)?;
    /// let group = pool.group().build()?;
    /// group.submit(|| "two".parse::<u32>().map(drop))?;
    /// let error = group.wait().map_err(GroupError::with_source).unwrap_err();
    /// assert!(error.source().is_some_and(|cause| cause.is::<ParseIntError>()));
    /// # Ok::<(), Box<dyn Error>>(())
    /// ```
    pub fn with_source(self) -> Caused {
        let others: GroupError<Infallible> = match self {
            Self::Failed(errors) if !errors.is_empty() => {
                let message = match errors.len() {
                    1 => "a job failed".to_owned(),
                    count => format!("{count} jobs failed"),
                };
                return caused(message, errors.into_iter().next().map(E::into));
            }
            Self::Failed(_) => GroupError::Failed(Vec::new()),
            Self::Panicked => GroupError::Panicked,
            Self::Dropped(reason) => GroupError::Dropped(reason),
            Self::Wait(error) => {
                return caused("the wait for a group failed".to_owned(), Some(error.into()));
            }
        };
        caused(others.to_string(), None)
    }
}

impl<E: fmt::Display> fmt::Display for GroupError<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Failed(errors) => match errors.as_slice() {
                [] => f.write_str("a job failed, as an earlier wait reported"),
                [error] => write!(f, "a job failed: {error}"),
                [first, ..] => write!(f, "{} jobs failed, the first with: {first}", errors.len()),
            },
            Self::Panicked => f.write_str("a job panicked"),
            Self::Dropped(reason) => write!(f, "jobs were dropped without running ({reason})"),
            Self::Wait(error) => error.fmt(f),
        }
    }
}

impl<E: fmt::Debug + fmt::Display> error::Error for GroupError<E> {}
