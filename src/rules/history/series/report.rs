//! A series as it is answered, and as the commands read it back.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::model::{Resources, Seq, Time};
use crate::rules::sizing::sizes::Bounds;

#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ContainerSeries {
    pub name: String,
    /// Those of its last point.
    #[serde(flatten)]
    pub requested: Request,
    pub points: Vec<Point>,
    /// Where the recommendation was cleared, the container left it, or the VPA was deleted.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ends: Vec<End>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = SeriesEnd)]
pub struct End {
    pub seq: Seq,
    pub time: Time,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = ContainerRequest)]
pub struct Request {
    /// In force in most of the pods, or in the last that there were.
    #[schema(value_type = BTreeMap<String, String>)]
    pub requests: Resources,
    /// No pod is known, and `requests` are the template's.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub from_template: bool,
    #[schema(value_type = BTreeMap<String, String>)]
    pub template_requests: Resources,
    /// As `requests` and `templateRequests`.
    #[serde(default, skip_serializing_if = "Resources::is_empty")]
    #[schema(value_type = BTreeMap<String, String>)]
    pub limits: Resources,
    #[serde(default, skip_serializing_if = "Resources::is_empty")]
    #[schema(value_type = BTreeMap<String, String>)]
    pub template_limits: Resources,
    #[serde(default, skip_serializing_if = "Resources::is_empty")]
    #[schema(value_type = BTreeMap<String, String>)]
    pub min_allowed: Resources,
    #[serde(default, skip_serializing_if = "Resources::is_empty")]
    #[schema(value_type = BTreeMap<String, String>)]
    pub max_allowed: Resources,
}

#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Point {
    pub seq: Seq,
    pub time: Time,
    #[serde(flatten)]
    pub values: Bounds,
    #[serde(flatten)]
    pub requested: Request,
    /// It stands for an hour: the values are its last, beside its `lowest` and `highest`.
    pub approximate: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lowest: Option<Bounds>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub highest: Option<Bounds>,
}
