//! A file for each kind: what is kept of it, how that is decoded from JSON and protobuf, how it is shown in a diff,
//! and what it is filed under.
//!
//! Only the kept fields are decoded, so environments, commands and unknown annotations never leave the bytes they
//! came in. A new kind is a file here, a variant of [`Body`](super::Body) with its stored record, and a row of the
//! [table of kinds](super::Facts).

pub mod checkpoint;
mod checkpoint_status;
mod component;
pub mod config_map;
pub mod definition;
pub mod disruption_budget;
pub mod eviction;
pub mod hpa;
mod kept;
pub mod lease;
pub mod limit_range;
pub mod machine;
pub mod node;
pub mod pod;
mod pod_spec;
pub mod quota;
pub mod vpa;
mod vpa_settings;
pub mod webhook;
pub mod workload;

pub use checkpoint::{Checkpoint, EarlierLearning};
pub use checkpoint_status::{CheckpointStatus, Samples, StatusRest};
pub use component::Component;
pub use definition::{Definition, ScalePaths, ServedVersion};
pub use disruption_budget::{DisruptionBudget, ExhaustedBudget};
pub use eviction::Eviction;
pub use hpa::{Hpa, ResourceMetric};
pub use kept::Kept;
pub use lease::Lease;
pub use limit_range::Limits;
pub use machine::{Condition, Machine, Pool, TemplateCapacity};
pub use node::Node;
pub use pod::{ContainerStatus, OomKill, Pod, PodProgress, PodStatus, Resize};
pub use pod_spec::{Container, Requirements};
pub use quota::Quota;
pub use vpa::{ContainerPolicy, UpdateMode, Vpa};
pub use vpa_settings::*;
pub use webhook::{CaBundle, Webhook};
pub use workload::{QuotaRefusal, ReplicaFailure, Selection, Workload, WorkloadStatus, scale_selection};
