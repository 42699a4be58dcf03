//! vpa-index shows what VerticalPodAutoscalers do to a Kubernetes cluster, and keeps the evidence.
//! `docs/architecture.md` says how the modules fit together.
//!
//! The interface is the command line and the HTTP API. The library offers only [`run`].

mod api;
mod budget;
mod cli;
mod config;
mod csv;
mod export;
mod failpoint;
#[cfg(feature = "harness")]
#[doc(hidden)]
pub mod harness;
mod model;
mod query;
mod rules;
mod service;
mod source;
mod store;
#[cfg(test)]
mod test_cluster;
mod transport;

pub use cli::run;

/// Property tests draw the same cases in every run.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
