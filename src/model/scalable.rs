//! The common custom kinds that a VPA can target. A repository rarely holds their CRDs.

use super::{Definition, Kind, ScalePaths, ServedVersion};

/// The group, the kind, its version, and where its CRD finds the replicas and the selector.
const COMMON: [[&str; 5]; 11] = [
    ["apps.kruise.io", "CloneSet", "v1alpha1", ".spec.replicas", ".status.labelSelector"],
    ["argoproj.io", "Rollout", "v1alpha1", ".spec.replicas", ".status.selector"],
    ["k8s.keycloak.org", "Keycloak", "v2alpha1", ".spec.instances", ".status.selector"],
    ["kafka.strimzi.io", "KafkaConnect", "v1beta2", ".spec.replicas", ".status.labelSelector"],
    ["kafka.strimzi.io", "KafkaNodePool", "v1beta2", ".spec.replicas", ".status.labelSelector"],
    ["kibana.k8s.elastic.co", "Kibana", "v1", ".spec.count", ".status.selector"],
    ["leaderworkerset.x-k8s.io", "LeaderWorkerSet", "v1", ".spec.replicas", ".status.hpaPodSelector"],
    ["monitoring.coreos.com", "Alertmanager", "v1", ".spec.replicas", ".status.selector"],
    ["monitoring.coreos.com", "Prometheus", "v1", ".spec.shards", ".status.selector"],
    ["monitoring.coreos.com", "PrometheusAgent", "v1alpha1", ".spec.shards", ".status.selector"],
    ["opentelemetry.io", "OpenTelemetryCollector", "v1beta1", ".spec.replicas", ".status.scale.selector"],
];

pub fn common_definitions() -> impl Iterator<Item = Definition> {
    COMMON.into_iter().map(|[group, kind, version, replicas, selector]| {
        let scale = ScalePaths {
            spec_replicas_path: replicas.into(),
            status_replicas_path: None,
            label_selector_path: Some(selector.into()),
        };
        let served = vec![ServedVersion { name: version.into(), scale: Some(scale) }];
        Definition { kind: Kind::new(group, kind), namespaced: true, served }
    })
}
