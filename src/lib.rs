//! vpa-index watches a Kubernetes cluster, logs what changes into sled, and answers which
//! VerticalPodAutoscaler controls a pod, which ones overlap or do nothing, and what changed.
//!
//! ```text
//! cluster ─┐                                       ┌─ api ── HTTP, webhook, page
//!          ├─ source ─ Change ─► store ─ View ─ rules
//! files ───┘                                       └─ cli
//! ```
//!
//! The interface is the command line and the HTTP API. The library offers only [`run`].

mod api;
mod budget;
mod cli;
mod config;
mod export;
#[cfg(feature = "harness")]
#[doc(hidden)]
pub mod harness;
mod model;
mod rules;
mod service;
mod source;
mod store;
mod transport;

pub use cli::run;

/// Property tests draw the same cases in every run.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
