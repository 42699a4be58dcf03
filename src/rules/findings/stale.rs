//! Policies and recommendations for containers that the target does not have.
//!
//! Only pods show what a webhook injects. Without any, a name is stale only where an injected
//! sidecar is no likely explanation.

use itertools::Itertools;
use serde_json::Value;

use super::finding::{Finding, MAX_PER_REASON, Reason};
use super::pods::{Containers, TargetPods};
use super::policies::{self, names_container};
use crate::model::{ContainerPolicy, JsonText, Object, Read, View, Vpa, abridged, has_variable};

/// Parts of the names of the sidecars that are commonly injected.
const INJECTED: [&str; 9] = ["istio", "linkerd", "envoy", "vault-agent", "daprd", "consul", "kuma", "sidecar", "otc-"];

fn may_be_injected(name: &str) -> bool {
    INJECTED.iter().any(|part| name.contains(part))
}

pub fn examine(
    view: &dyn View,
    vpa: &Object,
    record: &Vpa,
    (target, pods): (&Object, &TargetPods),
) -> Read<Vec<Finding>> {
    let real = &pods.containers;
    let Some(link) = vpa.target().filter(|_| !real.main.is_empty()) else { return Ok(Vec::new()) };
    if !real.are_of_pods && real.main.iter().any(|name| has_variable(name)) {
        return Ok(Vec::new());
    }
    let is_stale = |name: &str| {
        !matches!(name, "*" | "")
            && !real.has(name)
            && (real.are_of_pods || !may_be_injected(name) && !has_variable(name))
    };
    let has_effect = record.policies.iter().any(|it| it.container == "*" || real.main.contains(&it.container));
    let is_telling = |policy: &ContainerPolicy| real.are_of_pods || !has_effect && !policy.off;
    let policies = record.policies.iter().filter(|it| is_stale(&it.container) && is_telling(it)).collect_vec();

    let lacks_pods = target.workload().is_some_and(|it| it.replicas > Some(0) && it.status.replicas.unwrap_or(0) == 0);
    // Pods that the selector leaks bring their own containers into the recommendation.
    let is_explained = pods.selector_leaks() || !real.are_of_pods && !lacks_pods;
    let recommendation = view.with_recommendation(&vpa.key)?.map(|it| it.version.recommendation).unwrap_or_default();
    let recommended = recommendation.containers.iter().map(|it| it.container_name.as_str());
    let recommended = recommended.filter(|name| !is_explained && is_stale(name)).map(|name| (name, None));

    let stale = policies.iter().map(|it| (it.container.as_str(), Some(*it))).chain(recommended);
    let stale = stale.unique_by(|(name, _)| *name).collect_vec();
    let unlisted = match stale.len().saturating_sub(MAX_PER_REASON) {
        0 => String::new(),
        more => format!(" {more} more such names have no finding of their own."),
    };
    let findings = stale.into_iter().take(MAX_PER_REASON).map(|(name, policy)| {
        let (what, (fix, patch)) = match policy {
            Some(policy) => ("policy", mend(record, policy, real, &policies)),
            None => ("recommendation", (forget(&vpa.key.name, name), None)),
        };
        let has = abridged(&real.any_main, ", ");
        let message = format!("Its {what} names the container {name:?}, but {link} has only {has}.{unlisted}");
        Finding { patch, ..Finding::new(Reason::StaleContainer, &vpa.key, message, fix).about(name) }
    });
    Ok(findings.collect())
}

/// A running recommender would write the checkpoint again, and waiting does not clear it.
fn forget(vpa: &str, container: &str) -> String {
    format!("Stop the recommender, delete the VerticalPodAutoscalerCheckpoint {vpa}-{container}, and start it again.")
}

/// There is a patch only where it is plain whether the container was renamed or removed.
fn mend(
    record: &Vpa,
    policy: &ContainerPolicy,
    real: &Containers,
    stale: &[&ContainerPolicy],
) -> (String, Option<JsonText>) {
    let (name, named) = (policy.container.as_str(), record.policies.iter().map(|it| &it.container).counts());
    let without_policy = real.main.iter().filter(|it| !named.contains_key(it)).collect_vec();
    let may_be_renamed = |it: &ContainerPolicy| !it.off && !may_be_injected(&it.container);
    match without_policy.as_slice() {
        others if others.is_empty() || !may_be_renamed(policy) => (
            format!("Remove the container policy for {name:?}."),
            policies::patch(record, |policies| policies.retain(|it| !names_container(it, name))),
        ),
        [only] if real.are_of_pods && stale.iter().filter(|it| may_be_renamed(it)).count() == 1 => {
            let rename = |policies: &mut Vec<Value>| {
                let own = policies.iter_mut().filter(|it| names_container(it, name)).filter_map(Value::as_object_mut);
                own.for_each(|policy| drop(policy.insert("containerName".into(), only.as_str().into())));
            };
            (format!("Rename the container policy for {name:?} to {only:?}."), policies::patch(record, rename))
        }
        others => {
            (format!("Rename the container policy for {name:?} to {}, or remove it.", abridged(others, " or ")), None)
        }
    }
}
