//! The `settings` key of `--configmap`.
//!
//! As in cluster-autoscaler, field names match in any case and an unknown field is no error, but
//! here it is reported. A field that is absent leaves its flag in force.
//!
//! A field that is present replaces all values of its flag, so `nodeGroups: []` clears `--nodes`, and an empty
//! `namespaces` means everywhere. `nodeGroups` has the format that cluster-autoscaler read before 1.3, except that
//! `minSize: 0` needs no `supportScaleToZero` and a repeated name is an error.

use anyhow::{anyhow, bail};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::values::{parse_disk_size, parse_namespace, parse_period};
use crate::model::{FixedGroup, OverlapPolicy, Settings};

const TOP: [&str; 5] = ["nodeGroups", "nodeGroupAutoDiscovery", "namespaces", "overlapPolicy", "retention"];
const GROUP: [&str; 4] = ["name", "minSize", "maxSize", "supportScaleToZero"];
const RETENTION: [&str; 5] = ["changes", "pods", "recommendations", "fullRecommendations", "maxDisk"];

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Overrides {
    node_groups: Option<Vec<Group>>,
    node_group_auto_discovery: Option<Vec<String>>,
    namespaces: Option<Vec<String>>,
    overlap_policy: Option<OverlapPolicy>,
    retention: Option<Retention>,
    #[serde(skip)]
    pub ignored: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", expecting = "a map with name, minSize and maxSize")]
struct Group {
    name: String,
    min_size: Option<i64>,
    max_size: i64,
    /// cluster-autoscaler's way to allow a minimum of 0, which then need not be given.
    support_scale_to_zero: Option<bool>,
}

impl Group {
    fn fixed(&self) -> Result<FixedGroup, String> {
        let min = self.min_size.or((self.support_scale_to_zero == Some(true)).then_some(0));
        FixedGroup::new(&self.name, min.ok_or("minSize is missing")?, self.max_size)
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", expecting = "a map such as {pods: 7d}")]
struct Retention {
    changes: Option<String>,
    pods: Option<String>,
    recommendations: Option<String>,
    full_recommendations: Option<String>,
    max_disk: Option<String>,
}

/// Gives an object's fields their proper spelling, and notes those that have none.
fn respell(object: &mut Value, path: &str, known: &[&str], ignored: &mut Vec<String>) -> anyhow::Result<()> {
    let Some(fields) = object.as_object_mut() else { return Ok(()) };
    for (name, value) in std::mem::take(fields) {
        match known.iter().find(|known| known.eq_ignore_ascii_case(&name)) {
            Some(known) if fields.contains_key(*known) => bail!("{path}{known} is given twice"),
            Some(known) => drop(fields.insert((*known).to_owned(), value)),
            None => ignored.push(format!("{path}{name} is unknown, and ignored")),
        }
    }
    Ok(())
}

impl Overrides {
    pub fn from_json(json: &str) -> anyhow::Result<Self> {
        let mut value: Value = serde_json::from_str(json)?;
        if !value.is_object() {
            bail!("expected a map with any of {}", TOP.join(", "));
        }
        let mut ignored = Vec::new();
        respell(&mut value, "", &TOP, &mut ignored)?;
        if let Some(retention) = value.get_mut("retention") {
            respell(retention, "retention.", &RETENTION, &mut ignored)?;
        }
        for group in value.get_mut("nodeGroups").and_then(Value::as_array_mut).into_iter().flatten() {
            respell(group, "nodeGroups[].", &GROUP, &mut ignored)?;
        }
        if let Some(spec) = value.get_mut("nodeGroupAutoDiscovery").filter(|spec| spec.is_string()) {
            *spec = Value::Array(vec![spec.take()]);
        }
        let overrides: Self = serde_path_to_error::deserialize(value).map_err(|error| anyhow!("{error}"))?;
        Ok(Self { ignored, ..overrides })
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }

    /// Either all of the overrides are valid, or none of them applies.
    pub fn over(&self, flags: &Settings) -> anyhow::Result<Settings> {
        let mut settings = flags.clone();
        if let Some(groups) = &self.node_groups {
            if let Some(name) = groups.iter().map(|group| &group.name).duplicates().next() {
                bail!("nodeGroups: {name:?} is there twice");
            }
            settings.fixed_groups = each("nodeGroups", groups, Group::fixed)?;
        }
        if let Some(specs) = &self.node_group_auto_discovery {
            settings.discovery = each("nodeGroupAutoDiscovery", specs, |spec| spec.parse())?;
        }
        if let Some(namespaces) = &self.namespaces {
            settings.namespaces = each("namespaces", namespaces, |name| parse_namespace(name))?;
        }
        settings.overlap_policy = self.overlap_policy.unwrap_or(flags.overlap_policy);

        let (given, kept) = (self.retention.clone().unwrap_or_default(), &mut settings.retention);
        set("changes", given.changes, &mut kept.changes, parse_period)?;
        set("pods", given.pods, &mut kept.pods, parse_period)?;
        set("recommendations", given.recommendations, &mut kept.recommendations, parse_period)?;
        set("fullRecommendations", given.full_recommendations, &mut kept.full_recommendations, parse_period)?;
        set("maxDisk", given.max_disk, &mut kept.max_disk, parse_disk_size)?;
        Ok(settings)
    }
}

fn each<T, U>(field: &str, items: &[T], parse: impl Fn(&T) -> Result<U, String>) -> anyhow::Result<Vec<U>> {
    let parsed =
        items.iter().enumerate().map(|(index, item)| parse(item).map_err(|cause| anyhow!("{field}[{index}]: {cause}")));
    parsed.collect()
}

fn set<T>(
    field: &str,
    given: Option<String>,
    kept: &mut T,
    parse: fn(&str) -> Result<T, String>,
) -> anyhow::Result<()> {
    if let Some(text) = given {
        *kept = parse(&text).map_err(|cause| anyhow!("retention.{field}: {cause}"))?;
    }
    Ok(())
}
