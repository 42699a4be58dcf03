//! One file a command.

pub mod backup;
pub mod check;
pub mod checkpoints;
pub mod events;
pub mod findings;
pub mod fleet;
pub mod history;
pub mod machines;
pub mod node_groups;
pub mod overlaps;
pub mod plan;
pub mod rebuild;
pub mod restore;
pub mod serve;
pub mod sizing;
pub mod status;
pub mod timeline;
pub mod verify;
pub mod vpas;
pub mod why;
