//! Decisions, each written once against a [`View`]. No I/O.
//!
//! A view is the present, a past moment, or either with proposed objects laid over it, so live
//! queries, time travel, dry runs and the webhook share this code.
//!
//! ```text
//! pod ─ownerReference─► … ─► top controller ◄─targetRef─ VPA
//!        `owners`             `resolve`       `matching`, `overlap`
//! ```

mod builtin;
pub mod findings;
mod katalyst;
mod last_known;
pub mod machines;
pub mod matching;
pub mod node_groups;
pub mod overlap;
mod overlay;
pub mod owners;
pub mod proposal;
pub mod resolve;
mod restricted;
mod view;

pub use builtin::is_builtin_group;
pub use last_known::LastKnown;
pub use overlay::Overlay;
pub use restricted::{Restricted, Rights};
pub use view::*;
