//! Every decision, written once against a [`View`](crate::model::View) and a [`History`](crate::model::History). No
//! I/O.
//!
//! A view is the present, a past moment, or either with proposed objects laid over it, so live
//! queries, time travel, dry runs and the webhook share this code.

pub mod findings;
pub mod history;
pub mod learning;
pub mod listing;
pub mod node_groups;
pub mod plans;
pub mod proposals;
pub mod sizing;
pub mod upstream;
pub mod views;
