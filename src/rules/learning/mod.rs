//! What VPA has learned of each container: how much is behind a target, and the copies that can bring it back.

pub mod copies;
mod extent;

pub use extent::{Learning, checkpoint_of, checkpoints_of};
