//! What decides the answers, the scope and the retention. It may change while the service runs.

use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{ClusterApi, GivenFlag, Labels, check_label_key, check_label_value};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Settings {
    /// Where VPAs and workloads are watched. Empty means everywhere.
    pub namespaces: Vec<String>,
    /// Let a v1beta1 `spec.selector` match pods where the targetRef does not resolve.
    pub legacy_selectors: bool,
    pub overlap_policy: OverlapPolicy,
    /// Where VPA's components run, if the user has said.
    pub vpa_namespace: Option<String>,
    /// Whether VPA's components are looked for outside `namespaces` too.
    pub looks_for_components: bool,
    /// These flags override what the components say. Of two for one flag, the later counts.
    pub vpa_flags: Vec<GivenFlag>,
    pub retention: Retention,
    /// Neither record nor show who made a change.
    pub no_identities: bool,
    pub cluster_api: ClusterApi,
    /// A pool must match one of these, if there are any.
    pub discovery: Vec<DiscoverySpec>,
    pub fixed_groups: Vec<FixedGroup>,
}

impl Settings {
    /// The empty namespace stands for all.
    pub fn watches(&self, namespace: &str) -> bool {
        self.namespaces.is_empty() || namespace.is_empty() || self.namespaces.iter().any(|watched| watched == namespace)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum OverlapPolicy {
    /// Deny two active VPAs on a target.
    #[default]
    Active,
    /// Deny any two.
    Any,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Retention {
    pub changes: Duration,
    pub pods: Duration,
    pub recommendations: Duration,
    /// Older recommendations are kept by the hour.
    pub full_recommendations: Duration,
    pub max_disk: u64,
}

/// The default keeps everything, and is for a store that is only read, or thrown away.
impl Default for Retention {
    fn default() -> Self {
        let forever = Duration::MAX;
        Self {
            changes: forever,
            pods: forever,
            recommendations: forever,
            full_recommendations: forever,
            max_disk: u64::MAX,
        }
    }
}

/// One value of cluster-autoscaler's `--node-group-auto-discovery`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DiscoverySpec {
    pub namespace: Option<String>,
    pub cluster: Option<String>,
    /// A key may be there twice, and then nothing matches.
    pub labels: Vec<(String, String)>,
}

impl DiscoverySpec {
    /// The first term that a resource does not meet.
    pub fn unmet(&self, namespace: &str, cluster: &str, labels: &Labels) -> Option<String> {
        let unmet = |key: &str, wanted: &Option<String>, actual: &str| {
            wanted.as_ref().filter(|wanted| *wanted != actual).map(|wanted| format!("{key}={wanted}"))
        };
        let label = || self.labels.iter().find(|(key, value)| labels.get(key).is_none_or(|label| label != value));
        unmet("namespace", &self.namespace, namespace)
            .or_else(|| unmet("clusterName", &self.cluster, cluster))
            .or_else(|| label().map(|(key, value)| format!("{key}={value}")))
    }
}

impl FromStr for DiscoverySpec {
    type Err = String;

    /// Reads a spec as upstream does: no trimming, no quoting, and the last of a repeated reserved key wins.
    fn from_str(text: &str) -> Result<Self, String> {
        let Some((provider, items)) = text.split_once(':').filter(|(_, items)| !items.contains(':')) else {
            return Err(format!("{text:?} must have exactly one colon, as in clusterapi:namespace=blue"));
        };
        if provider != "clusterapi" {
            return Err(format!("the provider {provider:?} is not supported; it must be clusterapi"));
        }
        let mut spec = Self::default();
        for item in items.split(',').filter(|item| !item.is_empty()) {
            let Some((key, value)) = item.split_once('=').filter(|(_, value)| !value.contains('=')) else {
                return Err(format!("{item:?} must have exactly one =, as in key=value"));
            };
            let restriction = Some(value.to_owned()).filter(|value| !value.is_empty());
            match key {
                "namespace" => spec.namespace = restriction,
                "clusterName" => spec.cluster = restriction,
                _ => {
                    check_label_key(key)
                        .and(check_label_value(value))
                        .map_err(|cause| format!("in {item:?}, {cause}"))?;
                    spec.labels.push((key.to_owned(), value.to_owned()));
                }
            }
        }
        Ok(spec)
    }
}

/// Bounds from `--nodes` or the ConfigMap, which win over annotations and discovery.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FixedGroup {
    pub id: String,
    pub min: i64,
    pub max: i64,
}

impl FixedGroup {
    pub fn new(id: &str, min: i64, max: i64) -> Result<Self, String> {
        if min < 0 {
            Err(format!("the minimum size {min} is negative"))
        } else if max < min {
            Err(format!("the maximum size {max} is below the minimum size {min}"))
        } else if id.is_empty() {
            Err("the name is empty; give a group's id, such as MachineDeployment/default/workers".into())
        } else {
            Ok(Self { id: id.to_owned(), min, max })
        }
    }
}

impl FromStr for FixedGroup {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parts: Vec<&str> = text.splitn(3, ':').collect();
        let [min, max, id] = parts[..] else {
            return Err(format!("{text:?} needs three parts, MIN:MAX:ID"));
        };
        let size =
            |which: &str, text: &str| text.parse().map_err(|_| format!("the {which} size {text:?} is not an integer"));
        Self::new(id, size("minimum", min)?, size("maximum", max)?)
    }
}

impl FromStr for OverlapPolicy {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let policy = [Self::Active, Self::Any].into_iter().find(|policy| policy.to_string() == text);
        policy.ok_or_else(|| format!("{text:?} is neither active nor any"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #![proptest_config(crate::seeded(4_000))]

        #[test]
        fn a_spec_that_parses_is_met_by_what_it_asks_for(items in "(namespace|clusterName|a|é|[=,:/ ]){0,7}") {
            if let Ok(spec) = format!("clusterapi:{items}").parse::<DiscoverySpec>() {
                let labels: Labels = spec.labels.iter().map(|(key, value)| (key.into(), value.into())).collect();
                let [namespace, cluster] = [&spec.namespace, &spec.cluster].map(|it| it.as_deref().unwrap_or("x"));
                let is_consistent = spec.labels.iter().all(|(key, value)| labels.get(key).unwrap() == value);
                assert_eq!(spec.unmet(namespace, cluster, &labels).is_none(), is_consistent);
            }
        }

        #[test]
        fn fixed_bounds_that_parse_are_in_order(text in "[-+0-9:aé]{0,9}") {
            assert!(text.parse::<FixedGroup>().map_or(true, |it| 0 <= it.min && it.min <= it.max));
        }
    }
}
