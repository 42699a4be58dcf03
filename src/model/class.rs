//! The classes of events, each of which is retained for a time of its own.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// A retention class.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    ToSchema,
    strum::Display,
    strum::VariantArray,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Class {
    Changes,
    /// Pods, VPA's Events on them, Jobs that no VPA targets, and updates that touch only a status.
    Pods,
    Recommendations,
    /// Copies of VPA's checkpoints. They have a class of their own because each segment repeats its live objects.
    Checkpoints,
}

impl Class {
    pub const ALL: [Self; 4] = [Self::Changes, Self::Pods, Self::Recommendations, Self::Checkpoints];
    /// The classes that a fleet's database can hold.
    pub const SHIPPED: [Self; 3] = [Self::Changes, Self::Pods, Self::Recommendations];
}
