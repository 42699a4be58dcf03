//! A CRD, as far as it decides whether and how its kind can be scaled.

use kube::core::Version;
use serde::{Deserialize, Serialize};

use super::Kind;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Definition {
    pub kind: Kind,
    pub namespaced: bool,
    pub served: Vec<ServedVersion>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ServedVersion {
    pub name: String,
    pub scale: Option<ScalePaths>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ScalePaths {
    pub spec_replicas_path: String,
    pub status_replicas_path: Option<String>,
    pub label_selector_path: Option<String>,
}

impl Definition {
    /// The only version that upstream asks, whichever one a reference names.
    pub fn preferred(&self) -> Option<&ServedVersion> {
        self.served.iter().max_by_key(|version| Version::parse(&version.name).priority())
    }

    /// `None` where a scale read in a namespace gives 404.
    pub fn scale(&self) -> Option<&ScalePaths> {
        self.preferred()?.scale.as_ref().filter(|_| self.namespaced)
    }
}
