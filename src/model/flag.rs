//! VPA's components, and those of their flags that the rules read. No other flag is ever kept.

use std::str::FromStr;
use std::time::Duration;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use strum::VariantArray;
use utoipa::ToSchema;

use super::{Quantity, Text, parse_duration};

/// Which of VPA's components a Deployment is.
///
/// - `recommender`: It writes the recommendations.
/// - `updater`: It evicts and resizes pods.
/// - `admission-controller`: Its webhook sizes new pods.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[schema(as = ComponentRole)]
pub enum Role {
    Recommender,
    Updater,
    AdmissionController,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum Flag {
    MinReplicas,
    EvictionTolerance,
    EvictionRateLimit,
    UpdaterInterval,
    PodUpdateThreshold,
    InRecommendationBoundsEvictionLifetimeThreshold,
    EvictAfterOomThreshold,
    InPlaceSkipDisruptionBudget,
    UseAdmissionControllerStatus,
    AdmissionControllerStatusLeaseName,
    AdmissionControllerStatusLeaseTimeout,
    MaxAllowedCpuBoost,
    RecommenderName,
    RecommenderInterval,
    LeaderElect,
    PodRecommendationMinCpuMillicores,
    PodRecommendationMinMemoryMb,
    Storage,
    FeatureGates,
    VpaObjectNamespace,
    IgnoredVpaObjectNamespaces,
}

impl Flag {
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// Whether the component with this role has the flag.
    pub fn is_of(self, role: Role) -> bool {
        match self {
            Self::FeatureGates | Self::VpaObjectNamespace | Self::IgnoredVpaObjectNamespaces => true,
            Self::MaxAllowedCpuBoost => role == Role::AdmissionController,
            Self::RecommenderName
            | Self::RecommenderInterval
            | Self::LeaderElect
            | Self::PodRecommendationMinCpuMillicores
            | Self::PodRecommendationMinMemoryMb
            | Self::Storage => role == Role::Recommender,
            _ => role == Role::Updater,
        }
    }

    /// The flag's default in upstream.
    pub fn default_value(self) -> &'static str {
        match self {
            Self::MinReplicas => "2",
            Self::EvictionTolerance => "0.5",
            Self::EvictionRateLimit => "-1",
            Self::UpdaterInterval | Self::RecommenderInterval | Self::AdmissionControllerStatusLeaseTimeout => "1m",
            Self::PodUpdateThreshold => "0.1",
            Self::InRecommendationBoundsEvictionLifetimeThreshold => "12h",
            Self::EvictAfterOomThreshold => "10m",
            Self::InPlaceSkipDisruptionBudget | Self::LeaderElect => "false",
            Self::UseAdmissionControllerStatus => "true",
            Self::AdmissionControllerStatusLeaseName => super::Lease::NAME,
            Self::MaxAllowedCpuBoost => "0",
            Self::RecommenderName => "default",
            Self::PodRecommendationMinCpuMillicores => "25",
            Self::PodRecommendationMinMemoryMb => "250",
            Self::Storage => "checkpoint",
            Self::FeatureGates | Self::VpaObjectNamespace | Self::IgnoredVpaObjectNamespaces => "",
        }
    }

    /// Whether the flag means true when it is given without a value.
    pub fn is_switch(self) -> bool {
        matches!(self, Self::LeaderElect | Self::InPlaceSkipDisruptionBudget | Self::UseAdmissionControllerStatus)
    }

    /// Whether a text is a value of the flag's type. A text with a variable, such as `$(MIN)`, never is.
    pub fn takes(self, value: &str) -> bool {
        match self {
            Self::MinReplicas => value.parse::<u32>().is_ok(),
            Self::EvictionTolerance
            | Self::EvictionRateLimit
            | Self::PodUpdateThreshold
            | Self::PodRecommendationMinCpuMillicores
            | Self::PodRecommendationMinMemoryMb => value.parse().is_ok_and(f64::is_finite),
            Self::UpdaterInterval
            | Self::RecommenderInterval
            | Self::InRecommendationBoundsEvictionLifetimeThreshold
            | Self::EvictAfterOomThreshold
            | Self::AdmissionControllerStatusLeaseTimeout => go_duration(value).is_some(),
            _ if self.is_switch() => go_bool(value).is_some(),
            Self::MaxAllowedCpuBoost => Quantity(value.into()).value().is_some(),
            _ => !super::has_variable(value),
        }
    }
}

pub fn go_bool(text: &str) -> Option<bool> {
    match text.to_ascii_lowercase().as_str() {
        "1" | "t" | "true" => Some(true),
        "0" | "f" | "false" => Some(false),
        _ => None,
    }
}

pub fn go_duration(text: &str) -> Option<Duration> {
    if text == "0" { Some(Duration::ZERO) } else { parse_duration(text).ok() }
}

/// A value that the user gives for a component's flag.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GivenFlag(pub Flag, pub Text);

impl FromStr for GivenFlag {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (name, value) = text.split_once('=').ok_or("it must be NAME=VALUE, as in eviction-tolerance=0.25")?;
        let flag: Flag = name
            .trim_start_matches('-')
            .parse()
            .map_err(|_| format!("{name:?} is none of {}", Flag::VARIANTS.iter().map(|flag| flag.name()).join(", ")))?;
        match flag.takes(value) {
            true => Ok(Self(flag, value.into())),
            false => {
                Err(format!("{value:?} is no value for {}, whose default is {:?}", flag.name(), flag.default_value()))
            }
        }
    }
}
