//! Every decision, written once against a [`View`] and a [`History`]. No I/O.
//!
//! A view is the present, a past moment, or either with proposed objects laid over it, so live
//! queries, time travel, dry runs and the webhook share this code.
//!
//! ```text
//! pod ─ownerReference─► … ─► top controller ◄─targetRef─ VPA
//!        `owners`             `resolve`       `matching`, `overlap`
//! ```

mod absence;
pub mod admission;
pub mod attribution;
pub mod capacity;
mod capping;
mod controlled;
pub mod coverage;
pub mod deleted;
mod error;
pub mod event;
mod evictions;
pub mod findings;
mod history;
mod katalyst;
mod last_known;
mod lineage;
pub mod listing;
pub mod loads;
pub mod log;
pub mod machines;
pub mod matching;
#[cfg(test)]
mod memory;
pub mod node_groups;
pub mod overlap;
mod overlay;
pub mod owners;
pub mod placement;
pub mod proposal;
pub mod reader;
mod requested;
pub mod resolve;
mod restricted;
pub mod series;
pub mod sizes;
pub mod sizing;
pub mod timeline;
mod view;
mod winners;
pub mod workloads;

pub use error::*;
pub use history::*;
pub use last_known::LastKnown;
pub use overlay::Overlay;
pub use restricted::{Restricted, Rights};
pub use view::*;
