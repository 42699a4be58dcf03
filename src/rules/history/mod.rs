//! What the log tells: events and their users, timelines, and recommendations over time.

pub mod attribution;
pub mod circumstances;
pub mod coverage;
pub mod deleted;
pub mod event;
pub mod evictions;
pub mod lineage;
pub mod log;
pub mod reader;
pub mod requested;
pub mod series;
pub mod timeline;
