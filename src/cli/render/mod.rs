//! Answers as text for people. Nothing here knows a command.

pub mod checkpoints;
pub mod events;
pub mod findings;
pub mod fleet;
pub mod follow;
pub mod installation;
pub mod manifest;
pub mod plans;
pub mod progress;
pub mod report;
pub mod sizes;
pub mod sizing;
pub mod sparklines;
pub mod status;
pub mod table;
pub mod terminal;
pub mod timeline;
pub mod why;
