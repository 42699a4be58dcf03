//! The only code that knows sled and bincode.
//!
//! ```text
//! Change ─► write ─one commit─► sled: log, state, indexes, positions, catalogue ─► the present, decoded
//!                                 │ retention: seal, merge, thin, cut, expire
//!                                 ▼
//!                               segments ◄─ history: events, the past
//! ```
//!
//! The log is the truth; state and indexes are derived from it. There is one [`Writer`]. It publishes
//! each commit once that is flushed, so a [`Snapshot`] is consistent and shows nothing that a kill
//! could take back. `engine/batch.rs` lists sled's trees, and `segment` has a segment's layout.

mod admin;
mod committed;
mod engine;
mod error;
mod format;
mod history;
mod peer;
mod present;
mod retention;
mod revisions;
mod segment;
mod shared;
mod snapshot;
mod write;

pub use admin::{Backup, Progress, UNWATCHED, is_vacant, rebuild, restore, verify};
pub use engine::folder::Mode;
pub use error::StoreError;
pub use format::head::Head;
pub use history::Past;
pub use peer::{PEER_SKEW, wire};
pub use shared::Store;
pub use snapshot::{Commit, Snapshot};
pub use write::Writer;
