//! Streams. A C pipeline is a boxed flow of items that know how to discard themselves.

pub(crate) mod buffers;
mod chunks;
mod ends;
mod handle;
mod inlet;
mod maps;
mod operators;
mod owned;
pub(crate) mod publisher;
mod retry;
mod scope;
mod sources;
