//! Every Rust sample in the READMEs and in `docs/` is a doctest of this crate.

#[cfg(doctest)]
include!(concat!(env!("OUT_DIR"), "/pages.rs"));
