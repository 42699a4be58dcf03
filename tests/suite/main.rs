//! The product's behaviour, through its binary and its routes. `tests/run` gets what they need.
//!
//! One test program rather than many, because linking takes longer than most tests.

// clippy.toml exempts only the test functions themselves, not what they call.
#![allow(clippy::expect_used, clippy::indexing_slicing, clippy::panic, clippy::string_slice, clippy::unwrap_used)]

mod access;
mod chart;
mod cli;
mod cluster_api;
mod connecting;
mod effects;
mod findings;
mod fleet;
mod gate;
mod history;
mod identities;
mod learning;
mod matching;
mod monitoring;
mod peers;
mod plans;
mod sizing;
mod support;
mod watching;
