//! The Lease by which VPA's admission controller tells the updater that it is alive.

use std::time::Duration;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::kept::Kept;
use crate::model::decode::{Decoded, Encoded, Parsed, Raw};
use crate::model::{Kind, Time};

/// The Lease is renewed every ten seconds, so the log holds only whether that goes on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lease {
    /// The Lease as it is decoded, with its last renewal. It is [judged](Self::at) before it is stored.
    Renewed(Time),
    Held,
    /// The renewals have stopped, and this was the last.
    Lapsed(Time),
}

impl Lease {
    pub const NAME: &str = "vpa-admission-controller";
    /// The updater's default.
    pub const TIMEOUT: Duration = Duration::from_secs(60);

    pub fn at(renewed: Time, now: Time) -> Self {
        if now.since(renewed) > Self::TIMEOUT { Self::Lapsed(renewed) } else { Self::Held }
    }
}

impl Kept for Lease {
    fn document(&self, _: &Kind) -> Value {
        match self {
            Self::Held => json!({"status": {"held": true}}),
            Self::Lapsed(time) => json!({"spec": {"renewTime": time}, "status": {"held": false}}),
            Self::Renewed(time) => json!({"spec": {"renewTime": time}, "status": {"held": true}}),
        }
    }
}

pub fn decode(encoded: Encoded<'_>) -> Decoded<Parsed<Lease>> {
    #[derive(Default, Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Spec {
        renew_time: Option<Time>,
    }
    let Raw { metadata, spec, status: IgnoredAny } = encoded.parse::<Raw<'_, Spec, _>>()?;
    let parsed = metadata.with((), |_| false).unrelated();
    // To upstream, the Lease's creation counts as a renewal.
    let renewed = spec.renew_time.max(parsed.meta.created).unwrap_or_default();
    Ok(parsed.map(|()| Lease::Renewed(renewed)))
}
