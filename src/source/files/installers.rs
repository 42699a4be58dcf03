//! Which manifests may make workloads that the files do not show.
//!
//! Any custom resource may be an operator's, so the list here is of those that are known to make none.
//!
//! Each installer may make workloads in these namespaces:
//!
//! - A HelmRelease, a HelmChart or a chart's remote dependency: in its `targetNamespace`, or else its own.
//! - An Application or an ApplicationSet that is not followed: in its `destination.namespace`, or else any.
//! - A Flux Kustomization that is not followed, other than Flux's own: in its `targetNamespace`, or else any.
//! - A kustomization's `helmCharts`, or its remote or missing resource: in the kustomization's, or else any.
//! - A template of no chart, whose workload's name is an expression: in any.
//! - Any other custom resource: in its own.
//! - A custom resource without a namespace, a chart that nothing here installs, a workload of a root that failed,
//!   or a `name` in Terraform, Jsonnet or a template: in any, but only workloads that are named after it.

use std::cell::LazyCell;

use serde_json::Value;

use super::manifest::Manifest;
use crate::model::builtin::is_builtin_group;
use crate::model::{BY_NAME, ClusterApi, Kind, OWN_GROUP, Object, Text, has_variable, installer};

/// What `flux bootstrap` calls the repository, and the Kustomization that syncs it.
pub const FLUX_OWN: &str = "flux-system";
/// The groups whose kinds make no workloads. Each stands for its subgroups too.
const INERT_GROUPS: [&str; 24] = [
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
    "k8up.io",
    "kyverno.io",
    "metallb.io",
    "networking.gke.io",
    "networking.istio.io",
    "notification.toolkit.fluxcd.io",
    "security.istio.io",
    "source.toolkit.fluxcd.io",
    "storage.k8s.io",
    "traefik.io",
    "velero.io",
];
const INERT_KINDS: [&str; 8] = [
    "AppProject",
    "ClusterTriggerAuthentication",
    "ReplicationDestination",
    "ReplicationSource",
    "Rollout",
    "ScaledJob",
    "ScaledObject",
    "TriggerAuthentication",
];
/// How the kinds end that configure, route, back up or watch, and run no workload that stays.
const INERT_ENDINGS: [&str; 22] = [
    "Backup",
    "Binding",
    "Class",
    "Config",
    "Configuration",
    "Dashboard",
    "Datasource",
    "Endpoint",
    "Filter",
    "Grant",
    "Issuer",
    "Monitor",
    "Monitoring",
    "Policy",
    "Probe",
    "Repository",
    "Route",
    "Rule",
    "Schedule",
    "Secret",
    "Template",
    "User",
];

fn is_inert(Kind { group, name }: &Kind) -> bool {
    let is_in = |inert: &&str| group.strip_suffix(inert).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'));
    // The GPU operator's ClusterPolicy is all of its workloads.
    let has_ending = INERT_ENDINGS.iter().any(|ending| name.ends_with(ending)) && group != "nvidia.com";
    group != OWN_GROUP && (INERT_GROUPS.iter().any(is_in) || INERT_KINDS.contains(&&**name) || has_ending)
}

/// Whether a custom kind is neither read by a rule nor an installer.
pub fn is_bystander(kind: &Kind) -> bool {
    let is_read = kind.is_of_vpa()
        || *kind == Kind::SCALED_OBJECT
        || kind.name == "Rollout"
        || kind.group.contains("cluster.x-k8s.io");
    is_inert(kind) && !is_read
}

/// `namespace` is for a manifest that names none.
pub fn of(manifest: &Manifest, api: &ClusterApi, namespace: &str) -> Option<Object> {
    let Kind { group, name: kind } = &manifest.kind;
    let is_workload = Kind::WELL_KNOWN.contains(&manifest.kind);
    if is_inert(&manifest.kind) || *group == api.group || is_builtin_group(group) && !is_workload && group != OWN_GROUP
    {
        return None;
    }
    let key = manifest.key(namespace)?;
    let object = LazyCell::new(|| manifest.value());
    let at = |pointer: &str| object.pointer(pointer).and_then(Value::as_str).map(Text::from);
    let installs_in = match (&**group, &**kind) {
        // A workload with a variable may turn out to have any name or namespace.
        _ if is_workload => Some((has_variable(&key.name) || has_variable(&key.namespace)).then_some(key.namespace)?),
        ("argoproj.io", "ApplicationSet") => {
            at("/spec/template/spec/destination/namespace").filter(|it| !it.contains("{{"))
        }
        ("argoproj.io", "Application") => at("/spec/destination/namespace"),
        // Flux's own Kustomization syncs the repository that these files are from.
        ("kustomize.toolkit.fluxcd.io", _)
            if key.name == FLUX_OWN && at("/spec/sourceRef/name").is_some_and(|it| it == FLUX_OWN) =>
        {
            return None;
        }
        ("kustomize.toolkit.fluxcd.io", _) => at("/spec/targetNamespace"),
        (OWN_GROUP, _) => at("/metadata/namespace"),
        (_, "HelmRelease" | "HelmChart") => at("/spec/targetNamespace").or(Some(key.namespace)),
        // Without a namespace, the resource may be cluster-scoped, and only its name ties a workload to it.
        _ => at("/metadata/namespace").or(Some(BY_NAME.into())),
    };
    let name = at("/spec/values/fullnameOverride").or_else(|| at("/spec/releaseName")).unwrap_or(key.name);
    Some(installer(&installs_in.filter(|it| !has_variable(it)).unwrap_or_default(), kind, &name))
}
