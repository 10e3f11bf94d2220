//! How a stage that can fail gets its error type.

use std::convert::Infallible;

use crate::Flow;
use crate::op::each::{Each, MapErr};

/// Says that a flow whose error type is `Self` can take a stage that fails with `E`: either `Self`
/// is [`Infallible`], or it is `E`. It is the bound on [`try_map`](crate::Flow::try_map) and
/// the other methods whose names start with `try_`, and is sealed.
///
/// `Case` only keeps the two implementations apart, and is inferred. Generic code passes it on:
///
/// ```
/// use std::num::TryFromIntError;
/// use weir_stream::{Error, Flow, Widen, range};
///
/// fn bytes<S: Flow<Item = u32>, Case>(flow: S) -> Result<Vec<u8>, Error<TryFromIntError>>
/// where
///     S::Error: Widen<TryFromIntError, Case>,
/// {
///     flow.try_map(u8::try_from).collect()
/// }
/// assert_eq!(bytes(range(1..3)), Ok(vec![1, 2]));
/// ```
///
/// If both types are `Infallible` both implementations apply, and the compiler asks for an
/// annotation. Use `map` or `for_each`, since nothing can fail, or give `()` as the case:
///
/// ```
/// use std::convert::Infallible;
/// use weir_stream::{Flow, range};
///
/// let flow = range(1..3).try_map::<_, Infallible, _, ()>(Ok);
/// assert_eq!(flow.collect(), Ok(vec![1, 2]));
/// ```
#[diagnostic::on_unimplemented(
    message = "the stream's errors are `{Self}`, and this stage's are `{E}`",
    note = "convert one to the other, for example with `Flow::map_err`"
)]
pub trait Widen<E, Case>: Convert<E, Case> {}

impl<E> Widen<E, Infallible> for Infallible {}

impl<E> Widen<E, ()> for E {}

/// A flow with the error type `E` of the stage that follows it.
pub(crate) type Widened<S, E> = Each<S, MapErr<fn(<S as Flow>::Error) -> E>>;

pub(crate) fn widened<S: Flow<Error: Widen<E, Case>>, E, Case>(flow: S) -> Widened<S, E> {
    flow.map_err(Convert::widen)
}

/// The conversion. It is not exported, which is what seals [`Widen`].
pub trait Convert<E, Case> {
    fn widen(self) -> E;
}

impl<E> Convert<E, Infallible> for Infallible {
    fn widen(self) -> E {
        match self {}
    }
}

impl<E> Convert<E, ()> for E {
    fn widen(self) -> E {
        self
    }
}
