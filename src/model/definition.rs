//! A CRD, as far as it decides whether and how its kind can be scaled.

use std::cmp::Reverse;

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
        self.served.iter().min_by_key(|version| version_rank(&version.name))
    }

    /// `None` where a scale read in a namespace gives 404.
    pub fn scale(&self) -> Option<&ScalePaths> {
        self.preferred()?.scale.as_ref().filter(|_| self.namespaced)
    }
}

/// Kubernetes's order of preference: `v2`, `v1`, `v1beta2`, `v1alpha1`, then others by name.
fn version_rank(name: &str) -> (u8, Reverse<(u64, u64)>, &str) {
    let numbered = name.strip_prefix('v').and_then(|rest| {
        let staged = |stage: u8, word: &str| Some((stage, rest.split_once(word)?));
        let (stage, (major, minor)) = staged(1, "beta").or_else(|| staged(2, "alpha")).unwrap_or((0, (rest, "0")));
        Some((stage, (major.parse().ok()?, minor.parse().ok()?)))
    });
    let (stage, numbers) = numbered.unwrap_or((3, (0, 0)));
    (stage, Reverse(numbers), name)
}

#[cfg(test)]
mod tests {
    #[test]
    fn versions_rank_by_stability_then_number() {
        let ranked = ["v10", "v2", "v1", "v11beta2", "v3beta1", "v12alpha1", "foo1", "foo10"];
        assert!(ranked.is_sorted_by_key(|name| super::version_rank(name)));
    }
}
