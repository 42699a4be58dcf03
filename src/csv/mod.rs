//! Rows for a spreadsheet, in which no text from the cluster becomes a formula.
//!
//! CPU is in cores and memory in bytes, as plain numbers. What is unknown is an empty cell. A command's `-o csv` and
//! a route's `format=csv` both come from here.

mod cells;
mod log;
mod state;

pub use log::{events, further_event, timeline};
pub use state::{findings, plans, totals, vpas, workloads};
