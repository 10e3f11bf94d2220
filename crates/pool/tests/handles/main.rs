//! Handles, tokens, schedules and async callers.
#![cfg(not(loom))]

#[path = "../common/mod.rs"]
mod common;
mod futures;
mod nested;
mod outcomes;
mod schedules;
mod support;
mod tokens;
