//! Groups, scopes and the parallel for.

mod cancel;
#[path = "../common/mod.rs"]
mod common;
mod errors;
mod futures;
mod limit;
mod mix;
mod overflow;
mod parallel;
mod scope;
mod support;
mod waiting;
