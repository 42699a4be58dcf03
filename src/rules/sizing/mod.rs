//! What each top controller's pods request, beside what its VPA recommends.
//!
//! ```text
//! pods, owners ─`inventory`─► Inventory ─`comparison`, with the VPAs─► Report ─`query`─► rows and totals
//! ```
//!
//! Each step works on one namespace. `sizes` has the figures of one workload's containers, for the answers about a pod,
//! a workload or a VPA.

mod amounts;
mod comparison;
mod inventory;
mod query;
mod reach;
mod report;
pub mod sizes;
pub mod workloads;

pub use amounts::{Amount, Amounts, Balance, Balances};
pub use inventory::{is_without_pods, namespaces, unseen};
pub use query::{Filter, Order, Totals};
pub use report::{Report, SizedContainer, WorkloadSize};
