//! What becomes of history: it is sealed, merged, thinned, cut to meet the disk cap, and expired, and its
//! times are corrected after a leap of the clock.
//!
//! Expiry only moves a horizon and forgets segments. All else is a [`task::Task`], which writes new
//! segments on a thread of its own; the writer then swaps them in with one commit.

mod cap;
mod damage;
mod job;
mod leap;
mod plan;
mod room;
mod schedule;
mod task;
mod thin;
mod upkeep;

pub use plan::SEGMENT_AGE;
pub use schedule::Upkeep;
pub use task::{Output, Task};
