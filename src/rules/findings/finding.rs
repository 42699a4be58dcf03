//! A finding, and the reasons for one.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use crate::model::{JsonText, Key, Kind, Link, Meta, Object, Severity, Time, clipped};
use crate::rules::upstream::overlap;

/// The most findings of one reason on one object. Each may repeat much of that object, in its patch.
pub const MAX_PER_REASON: usize = 10;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Finding {
    /// `Reason/Kind/namespace/name`, which is the same in any store for as long as the finding holds.
    ///
    /// Some reasons add a part: `HpaConflict` the HPA, `StaleContainer` and `RecommendationCapped` the container,
    /// `LimitLowered` the resource, `DoesNotFit` one of `nodes`, `quota` and `limits`, `InvalidSpec` the field, and
    /// `PolicyIgnored` its cause and the container. The id of `ComponentDown` is
    /// `ComponentDown/Installation/NAMESPACE/vpa`.
    pub id: String,
    pub reason: Reason,
    pub severity: Severity,
    pub object: Key,
    pub message: String,
    pub fix: String,
    /// A JSON merge patch for `object`, where one is the fix.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Value>)]
    pub patch: Option<JsonText>,
    /// When it was first seen to hold. Null for one that a proposal would add.
    pub since: Option<Time>,
    /// Why it was accepted. It then fails nothing and raises no alert.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub accepted: Option<String>,
    /// Pods are suffering from it now, or VPA is down. This is what should page.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub harming: bool,
    /// Where a command has read `object`. A server never says.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line: Option<u64>,
    /// The overlay, chart or cluster's folder from which a command has rendered `object`. A server never says.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub root: Option<String>,
    /// Where a command has asked several clusters. A server never says.
    #[serde(default, rename = "clusterName", skip_serializing_if = "Option::is_none")]
    pub cluster_name: Option<String>,
    /// The memory that a cap leaves, where that is below the lower bound or lowers the limit too far.
    #[serde(skip)]
    pub(super) starved_at: Option<f64>,
}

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
#[schema(as = FindingReason)]
pub enum Reason {
    Overlap,
    SharedTarget,
    TargetMissing,
    TargetNotTopmost,
    TargetNotScalable,
    OwnerWalkFails,
    SelectorUnusable,
    PodsOutsideSelector,
    SelectorLeak,
    HpaConflict,
    StaleContainer,
    LegacySelector,
    NodeGroupInvalid,
    NodeGroupStuckAtZero,
    NodeGroupOutOfBounds,
    Undecodable,
    NotAdmitted,
    EvictionLoop,
    NoRecommendation,
    UpdateBlocked,
    RecommendationCapped,
    DoesNotFit,
    EvictsAllAtOnce,
    SpecFlapping,
    InvalidSpec,
    PolicyIgnored,
    PodLevelResources,
    OutOfMemory,
    LimitLowered,
    ReplacementFailed,
    UpdateOverdue,
    ComponentDown,
    RecommendationStale,
    LearningLost,
}

impl Reason {
    /// The reasons whose findings can be [`Finding::harming`].
    pub const HARMS: [Self; 7] = [
        Self::OutOfMemory,
        Self::LimitLowered,
        Self::RecommendationCapped,
        Self::DoesNotFit,
        Self::ReplacementFailed,
        Self::EvictionLoop,
        Self::ComponentDown,
    ];

    pub fn severity(self) -> Severity {
        match self {
            Self::SharedTarget | Self::RecommendationCapped => Severity::Info,
            Self::PodsOutsideSelector
            | Self::SelectorLeak
            | Self::StaleContainer
            | Self::LegacySelector
            | Self::NodeGroupOutOfBounds
            | Self::NoRecommendation
            | Self::UpdateBlocked
            | Self::EvictsAllAtOnce
            | Self::SpecFlapping
            | Self::PolicyIgnored
            | Self::PodLevelResources
            | Self::LimitLowered
            | Self::UpdateOverdue
            | Self::RecommendationStale
            | Self::LearningLost
            | Self::Undecodable => Severity::Warning,
            _ => Severity::Error,
        }
    }
}

impl Finding {
    pub(super) fn new(reason: Reason, object: &Key, message: String, fix: String) -> Self {
        Self {
            id: Self::id_of(reason, object),
            reason,
            severity: reason.severity(),
            object: object.clone(),
            message,
            fix,
            patch: None,
            since: None,
            accepted: None,
            harming: false,
            file: None,
            line: None,
            root: None,
            cluster_name: None,
            starved_at: None,
        }
    }

    pub(super) fn id_of(reason: Reason, object: &Key) -> String {
        format!("{reason}/{}/{}/{}", object.kind.name, object.namespace, object.name)
    }

    /// A harm that is happening is an error, and one that is only foreseen a warning.
    pub(super) fn happening(self, is_happening: bool) -> Self {
        let severity = if is_happening { Severity::Error } else { Severity::Warning };
        Self { severity, harming: is_happening, ..self }
    }

    /// Tells apart several findings of one reason on one object.
    pub(super) fn about(self, subject: &str) -> Self {
        Self { id: format!("{}/{subject}", self.id), ..self }
    }

    pub(super) fn patched(self, patch: Value) -> Self {
        Self { patch: Some(patch.into()), ..self }
    }

    pub(super) fn patched_to_mode(self, mode: &str) -> Self {
        self.patched(json!({"spec": {"updatePolicy": {"updateMode": mode}}}))
    }

    /// Replaces the fix with a better target, on which `rivals` are active. It is no patch if it makes an overlap.
    pub(super) fn retargeted(self, vpa: &Object, target: &Link, rivals: &[Key]) -> Self {
        let Link { api_version, kind, name } = target;
        let spelled = format!("{{apiVersion: {api_version}, kind: {kind}, name: {name}}}");
        match rivals.iter().find(|rival| **rival != vpa.key).filter(|_| overlap::is_active(vpa)) {
            Some(Key { name: other, .. }) => Self {
                fix: format!("Delete this VPA: the right target is {spelled}, and VPA {other} already has it."),
                ..self
            },
            None => Self { fix: format!("Set spec.targetRef to {spelled}."), ..self }
                .patched(json!({"spec": {"targetRef": target}})),
        }
    }

    /// `meta` is that of its object.
    pub(super) fn accept_by(&mut self, meta: &Meta) {
        self.accepted =
            meta.annotations.get(&format!("{}{}", Meta::ACCEPT, self.reason)).map(|why| clipped(why).into());
    }

    /// Whether the finding concerns a VPA, given that the VPA's namespace is told of it.
    pub fn bears_on(&self, vpa: &Key) -> bool {
        self.object == *vpa || self.reason == Reason::ComponentDown && vpa.kind == Kind::VPA
    }

    pub fn dated(self, since: Option<Time>) -> Self {
        Self { since, ..self }
    }

    /// The reason of the finding with this id, if it is on that object.
    pub fn reason_on<'a>(id: &'a str, object: &Key) -> Option<&'a str> {
        let mut parts = id.split('/');
        parts.next().filter(|_| parts.take(3).eq([&*object.kind.name, &object.namespace, &object.name]))
    }

    /// The key under which the finding is logged.
    pub fn record_key(&self) -> Key {
        Kind::FINDING.key(&self.object.namespace, &self.id)
    }
}
