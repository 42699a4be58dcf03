//! A fleet's database: ClickHouse, which each cluster's service ships to and the commands ask.
//!
//! ```text
//!           ┌─ log: every event ──────────────────┐
//! shipping ─┼─ answers: the present, by namespace ┼─► views ─► fleet ─► commands
//!           └─ heartbeats: how fresh those are ───┘
//! ```
//!
//! The rules stay in the service, which ships its own answers. Delivery is at least once, and the
//! tables' keys fold what comes twice. The SQL is in `deploy/clickhouse/`, and the rows in [`records`].

mod batch;
mod database;
pub mod fleet;
mod records;
mod select;
pub mod setup;
mod shipping;

pub use database::{Database, Login};
pub use shipping::Shipper;
