//! Cluster API as cluster-autoscaler sees it, and how large a pod the cluster has room for.

pub mod capacity;
pub mod groups;
pub mod machines;
pub mod placement;
