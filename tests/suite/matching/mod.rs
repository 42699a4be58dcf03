//! Which VPA controls a pod, and which VPAs overlap.

mod upstream_cases;
