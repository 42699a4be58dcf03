//! Answers as text for people. Nothing here knows a command.

pub mod csv;
pub mod events;
pub mod findings;
pub mod fleet;
pub mod follow;
pub mod manifest;
pub mod report;
pub mod sizes;
pub mod sizing;
pub mod sparklines;
pub mod table;
pub mod terminal;
pub mod timeline;
