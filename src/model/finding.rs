//! What is logged of a finding. Findings are computed on demand; the log dates them, and tells of each change of their
//! standing.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::{Time, place_any};

/// How much a finding matters. An `error` fails a gate, a `warning` fails one only on request, and `info` never
/// does.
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
    /// The finding's severity and message when it was last logged. Format 1 did not keep them.
    pub summary: Option<(Severity, String)>,
    /// `None` in a record that was written before the store kept these details.
    pub details: Option<Box<FindingDetails>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FindingDetails {
    pub accepted: Option<String>,
    pub is_harming: bool,
    /// The whole finding, as an answer has it.
    pub json: String,
}

impl OpenFinding {
    pub fn severity(&self) -> Option<Severity> {
        self.summary.as_ref().map(|(severity, _)| *severity)
    }

    /// The finding's standing in a few words, such as `error, harming`.
    pub fn standing(&self) -> Option<String> {
        let (severity, details) = (self.severity()?, self.details.as_deref()?);
        let harming = if details.is_harming { ", harming" } else { "" };
        Some(format!("{severity}{harming}{}", if details.accepted.is_some() { ", accepted" } else { "" }))
    }

    /// The document has only what is worth an event when it changes. That leaves out the message, whose figures move
    /// all the time.
    pub fn document(&self) -> Value {
        let (mut document, details) = (json!({"since": self.since}), self.details.as_deref());
        place_any(&mut document, &["severity"], json!(self.severity()));
        place_any(&mut document, &["accepted"], json!(details.and_then(|it| it.accepted.as_ref())));
        place_any(&mut document, &["harming"], json!(details.and_then(|it| it.is_harming.then_some(true))));
        document
    }
}
