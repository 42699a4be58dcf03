//! Which manifests may make workloads that the files do not show.
//!
//! Any custom resource may be an operator's, so the list here is of those that are known to make none.

use std::cell::LazyCell;

use serde_json::Value;

use super::manifest::Manifest;
use crate::model::builtin::is_builtin_group;
use crate::model::{ClusterApi, Kind, OWN_GROUP, Object, Text, has_variable, installer};

/// With their subgroups.
const INERT_GROUPS: [&str; 22] = [
    "autoscaling.k8s.io",
    "autoscaling.katalyst.kubewharf.io",
    "bitnami.com",
    "cert-manager.io",
    "cilium.io",
    "cloud.google.com",
    "cnrm.cloud.google.com",
    "config.k8s.io",
    "containo.us",
    "external-secrets.io",
    "externaldns.k8s.io",
    "image.toolkit.fluxcd.io",
    "k8s.aws",
    "kyverno.io",
    "metallb.io",
    "networking.gke.io",
    "networking.istio.io",
    "notification.toolkit.fluxcd.io",
    "security.istio.io",
    "source.toolkit.fluxcd.io",
    "storage.k8s.io",
    "traefik.io",
];
const INERT_KINDS: [&str; 20] = [
    "AlertmanagerConfig",
    "AnalysisTemplate",
    "AppProject",
    "ClusterTriggerAuthentication",
    "GRPCRoute",
    "GrafanaDashboard",
    "HTTPRoute",
    "PodMonitor",
    "PodMonitoring",
    "Probe",
    "PrometheusRule",
    "ReferenceGrant",
    "Rollout",
    "Route",
    "ScaledObject",
    "SecretProviderClass",
    "ServiceMonitor",
    "TCPRoute",
    "TLSRoute",
    "TriggerAuthentication",
];

/// `namespace` is for a manifest that names none.
pub fn of(manifest: &Manifest, api: &ClusterApi, namespace: &str) -> Option<Object> {
    let Kind { group, name: kind } = &manifest.kind;
    let is_in = |inert: &&str| group.strip_suffix(inert).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'));
    let is_inert = INERT_GROUPS.iter().any(is_in)
        || INERT_KINDS.contains(&&**kind)
        || *group == api.group
        || manifest.kind == Kind::CHECKPOINT;
    let is_workload = Kind::WELL_KNOWN.contains(&manifest.kind);
    if is_inert || is_builtin_group(group) && !is_workload && group != OWN_GROUP {
        return None;
    }
    let key = manifest.key(namespace)?;
    let object = LazyCell::new(|| manifest.value());
    let at = |pointer: &str| object.pointer(pointer).and_then(Value::as_str).map(Text::from);
    let installs_in = match (&**group, &**kind) {
        // It may turn out to have any name or namespace.
        _ if is_workload => Some((has_variable(&key.name) || has_variable(&key.namespace)).then_some(key.namespace)?),
        ("argoproj.io", "ApplicationSet") => None,
        ("argoproj.io", "Application") => at("/spec/destination/namespace"),
        ("kustomize.toolkit.fluxcd.io", _) => at("/spec/targetNamespace"),
        (_, "HelmRelease" | "HelmChart") => at("/spec/targetNamespace").or(Some(key.namespace)),
        // Without a namespace, it may be cluster-scoped.
        _ => at("/metadata/namespace"),
    };
    let name = at("/spec/values/fullnameOverride").or_else(|| at("/spec/releaseName")).unwrap_or(key.name);
    Some(installer(&installs_in.filter(|it| !has_variable(it)).unwrap_or_default(), kind, &name))
}
