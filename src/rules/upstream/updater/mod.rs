//! What upstream's updater does to a workload's pods, pass after pass, and why.
//!
//! ```text
//! pods ─`replicas`─► Replica ─`motive`: does it want to?─► `passes`: may it? ─► `forecast`: until nothing is left
//! ```

mod budgets;
mod forecast;
mod motive;
mod passes;
mod replicas;
mod step;

pub use forecast::{Forecast, Tally};
pub use motive::{cause_for, due_at_birth};
pub use passes::{Conditions, Passes};
pub use replicas::{Kill, Replicas};
pub use step::{Action, Cause, Motive, Next, Obstacle, Rest, Step};
