//! What becomes of history: it is sealed, merged, thinned, cut to meet the disk cap, and expired, and its
//! times are corrected after a leap of the clock.
//!
//! Expiry only moves a horizon and forgets segments. All else is a [`task::Task`], which writes new
//! segments on a thread of its own; the writer then swaps them in with one commit.
//!
//! A task syncs its files before that commit, and the rows and files that it replaces go only after it. So a kill
//! at any point leaves each event readable exactly once. The writer waits only for a correction of times, for a seal
//! that has fallen far behind, for the replacement of a damaged newest segment, and for the cuts that free a full disk.
//! `plan` says when each task is due.

mod cap;
mod damage;
mod job;
mod leap;
mod plan;
mod room;
mod schedule;
mod seal;
mod task;
mod thin;
mod upkeep;
mod usage;

pub use plan::SEGMENT_AGE;
pub use schedule::Upkeep;
pub use task::{Output, Task};
