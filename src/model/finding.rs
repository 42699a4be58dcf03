//! What is logged of a finding. Findings are computed on demand; the log only dates them.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Time;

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
pub enum Severity {
    Error,
    Warning,
    Info,
}

/// Stored under the finding's namespace and id for as long as it holds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OpenFinding {
    pub since: Time,
    /// Its severity and message when it opened. Format 1 did not keep them.
    pub summary: Option<(Severity, String)>,
}
