//! What is wrong with a namespace's VPAs and node groups, and what would mend it.
//!
//! A false alarm costs more than a miss, so nothing is reported about what cannot be seen, and
//! nothing is concluded from the absence of pods.
//!
//! [`NamespaceFindings`] keeps a namespace's findings up to date. It has the `evaluator` go through
//! subjects, such as the VPAs on one target, with a file here for each family of reasons.
//!
//! These are deliberately not reported:
//!
//! - An idle CronJob, a workload at zero, and a Deployment's rolling update, even one that renames a container.
//! - A policy for an injected sidecar, and a recommendation for another container while the selector leaks.
//! - An HPA whose `minReplicas` equals its `maxReplicas`, and a memory-only VPA beside a CPU HPA.
//! - Pods that are finished, are being deleted or have no controller, as far as selectors go.

mod components;
mod coverage;
pub mod dates;
mod discarding;
mod effects;
mod evaluator;
mod finding;
mod hpa;
mod ignored;
mod legacy;
pub mod logging;
mod namespace;
mod node_groups;
mod pods;
mod policies;
mod restoring;
mod scope;
mod sharing;
mod slips;
mod stale;
mod tally;
mod target;
#[cfg(test)]
mod tests;
mod validation;

pub use components::{Outage, outage};
pub use coverage::{
    is_alike_in, is_missed, may_have_any, namespaces, sees_node_groups, unknown_namespace, unknown_targets, unseen,
};
pub use discarding::discarded;
pub use effects::{NO_WEBHOOK, NOT_CHECKED, newly_starved};
pub use evaluator::Subject;
pub use finding::{Finding, Reason};
pub use namespace::{Found, NamespaceFindings};
pub use scope::{Log, Scope};
pub use stale::newly_stale;
pub use tally::{Tally, unexamined};
