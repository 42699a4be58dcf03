//! Policies and recommendations for containers that the target does not have.
//!
//! Only pods show what a webhook injects. Without any, a name is stale only where an injected
//! sidecar is no likely explanation.

use std::collections::BTreeSet;

use itertools::Itertools;
use serde_json::Value;

use super::finding::{Finding, MAX_PER_REASON, Reason};
use super::pods::{Containers, TargetPods};
use super::policies::{self, names_container};
use crate::model::{ContainerPolicy, JsonText, Object, Read, Text, View, Vpa, abridged, has_variable};
use crate::rules::upstream::controlled::is_default;
use crate::rules::upstream::resolve::{Resolution, resolve};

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
        !is_default(name) && !real.has(name) && (real.are_of_pods || !may_be_injected(name) && !has_variable(name))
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

/// For a VPA as it is in `after`: the policies that named a container of the template, and that a proposal parts from
/// it. No injected sidecar explains those.
pub fn newly_stale(before: &dyn View, after: &dyn View, vpa: &Object) -> Read<Vec<Finding>> {
    let (Some(record), Some(link), Some(old)) = (vpa.vpa(), vpa.target(), before.get(&vpa.key)?) else {
        return Ok(Vec::new());
    };
    let template = |view: &dyn View, vpa: &Object| -> Read<Containers> {
        Ok(match vpa.target().map(|link| resolve(view, &vpa.key.namespace, link)).transpose()? {
            Some(Resolution::Found(target)) => Containers::of(&target, &[]),
            _ => Containers::default(),
        })
    };
    let (had, real) = (template(before, &old)?, template(after, vpa)?);
    if real.main.is_empty() || real.main.iter().any(|name| has_variable(name)) {
        return Ok(Vec::new());
    }
    let names = |vpa: &Object| -> BTreeSet<Text> {
        vpa.vpa().into_iter().flat_map(|it| &it.policies).map(|it| it.container.clone()).collect()
    };
    let (old_names, names) = (names(&old), names(vpa));
    let is_edited_away = old_names.difference(&names).any(|name| real.main.contains(name));
    let is_parted =
        |name: &str| had.main.contains(name) || is_edited_away && !old_names.contains(name) && !may_be_injected(name);
    let is_stale = |name: &str| !is_default(name) && !real.has(name) && !has_variable(name) && is_parted(name);
    let stale = record.policies.iter().filter(|it| is_stale(&it.container)).unique_by(|it| &it.container).collect_vec();
    let findings = stale.iter().take(MAX_PER_REASON).map(|policy| {
        let (name, has) = (policy.container.as_str(), abridged(&real.main, ", "));
        let message = format!("Its policy names the container {name:?}, but {link} has only {has}.");
        let added = real.main.difference(&had.main).filter(|it| !names.contains(*it)).collect_vec();
        let (fix, patch) = match added.is_empty() {
            true => mend(record, policy, &real, &stale),
            false => (rename_or_remove(name, &added), None),
        };
        let mut finding = Finding { patch, ..Finding::new(Reason::StaleContainer, &vpa.key, message, fix).about(name) };
        finding.accept_by(&vpa.meta);
        finding
    });
    Ok(findings.collect())
}

fn rename_or_remove(name: &str, candidates: &[&Text]) -> String {
    format!("Rename the container policy for {name:?} to {}, or remove it.", abridged(candidates, " or "))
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
        others if others.is_empty() || !may_be_renamed(policy) => {
            (format!("Remove the container policy for {name:?}."), policies::patch_without(record, name))
        }
        [only] if real.are_of_pods && stale.iter().filter(|it| may_be_renamed(it)).count() == 1 => {
            let rename = |policies: &mut Vec<Value>| {
                let own = policies.iter_mut().filter(|it| names_container(it, name)).filter_map(Value::as_object_mut);
                own.for_each(|policy| drop(policy.insert("containerName".into(), only.as_str().into())));
            };
            (format!("Rename the container policy for {name:?} to {only:?}."), policies::patch(record, rename))
        }
        others => (rename_or_remove(name, others), None),
    }
}
