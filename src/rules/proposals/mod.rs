//! Changes that have not been made yet: a dry run of manifests, and a write under admission.

pub mod admission;
mod plans;
pub mod proposal;
mod retargets;
