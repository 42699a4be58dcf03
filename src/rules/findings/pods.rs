//! A working VPA beside the pods that are really there.

use std::collections::{BTreeSet, HashMap};

use itertools::Itertools;

use super::{Finding, Reason, names_container, policies_patch};
use crate::model::{Container, Key, Kind, Link, Object, Selector};
use crate::rules::owners::{self, LinkState};
use crate::rules::{Range, Read, View};

const FORGET_CONTAINER: &str = "Wait for the recommender to forget the container, or delete its \
    VerticalPodAutoscalerCheckpoint and restart the recommender.";

/// A namespace's pods, indexed so that examining all its VPAs stays linear.
#[derive(Default)]
pub struct Census {
    pods: Vec<Counted>,
    by_top: HashMap<(String, String), Vec<usize>>,
    by_label: HashMap<String, HashMap<String, Vec<usize>>>,
}

pub struct Counted {
    pod: Object,
    /// Its top controller or, under an operator that can't be scaled, that operator's resource.
    pub workload: Link,
    pub has_top: bool,
}

impl Counted {
    /// A pod that is finished or leaving is neither resized nor measured.
    fn is_live(&self) -> bool {
        self.pod.meta.deleting.is_none() && self.pod.pod().is_some_and(|pod| !pod.is_finished())
    }
}

impl Census {
    /// Pods with no controller, or whose walk fails or is unknown, belong to no workload.
    pub fn take(view: &dyn View, namespace: &str) -> Read<Self> {
        let mut census = Self::default();
        let mut walked: HashMap<Key, Option<(Link, bool)>> = HashMap::new();
        for pod in view.list(Range::of(&Kind::POD, Some(namespace))) {
            let pod = pod?;
            let Some(controller) = pod.controller().map(|link| link.key(namespace)) else { continue };
            let workload = match walked.get(&controller) {
                Some(known) => known.clone(),
                None => {
                    let walk = owners::walk(view, namespace, pod.controller())?;
                    let highest = walk.top().or_else(|| walk.0.first().filter(|it| it.state == LinkState::Skipped));
                    let workload = highest.map(|it| (it.link.clone(), it.state == LinkState::Top));
                    walked.insert(controller, workload.clone());
                    workload
                }
            };
            let Some((workload, has_top)) = workload else { continue };
            let position = census.pods.len();
            if has_top {
                census.by_top.entry((workload.kind.to_lowercase(), workload.name.clone())).or_default().push(position);
            }
            for (key, value) in &pod.meta.labels {
                census.by_label.entry(key.clone()).or_default().entry(value.clone()).or_default().push(position);
            }
            census.pods.push(Counted { pod, workload, has_top });
        }
        Ok(census)
    }

    fn owned_by(&self, target: &Object) -> impl Iterator<Item = &Counted> {
        let positions = self.by_top.get(&(target.key.kind.name.to_lowercase(), target.key.name.clone()));
        positions.into_iter().flatten().filter_map(|position| self.pods.get(*position))
    }

    pub fn matching<'a>(&'a self, selector: &'a Selector) -> impl Iterator<Item = &'a Counted> {
        let with_label = |(key, values): (&str, &[String])| -> Vec<&Vec<usize>> {
            values.iter().filter_map(|value| self.by_label.get(key)?.get(value)).collect()
        };
        let rarest =
            selector.anchors().map(with_label).min_by_key(|lists| lists.iter().map(|list| list.len()).sum::<usize>());
        let positions: Vec<usize> = match rarest {
            Some(lists) => lists.into_iter().flatten().copied().collect(),
            None => (0..self.pods.len()).collect(),
        };
        let pods = positions.into_iter().filter_map(|position| self.pods.get(position));
        pods.filter(|it| it.is_live() && selector.matches(&it.pod.meta.labels))
    }

    /// The template's main containers or, where a custom kind shows none, those of its pods.
    pub fn containers<'a>(&'a self, target: &Object, template: &'a [Container]) -> Vec<&'a str> {
        let of_pod = || self.owned_by(target).find_map(|it| it.pod.pod()).map(|pod| pod.containers.as_slice());
        let containers = Some(template).filter(|it| !it.is_empty()).or_else(of_pod).unwrap_or_default();
        containers.iter().filter(|it| !it.init).map(|it| it.name.as_str()).collect()
    }
}

fn sample(pods: &[&Counted]) -> String {
    match pods {
        [] => String::new(),
        [only] => only.pod.key.name.clone(),
        [first, rest @ ..] => format!("{} and {} more", first.pod.key.name, rest.len()),
    }
}

pub fn examine(
    view: &dyn View,
    vpa: &Object,
    target: &Object,
    selector: Option<&Selector>,
    census: &Census,
) -> Read<Vec<Finding>> {
    let mut findings = stale_containers(view, vpa, target, census)?;
    let (Some(selector), Some(link)) = (selector, vpa.target()) else { return Ok(findings) };

    let missed = census.owned_by(target).filter(|it| it.is_live() && !selector.matches(&it.pod.meta.labels));
    let missed: Vec<&Counted> = missed.collect();
    if !missed.is_empty() {
        let message = format!(
            "{link} owns pods that its selector ({selector}) misses, and this VPA neither measures nor sizes those: {}.",
            sample(&missed)
        );
        let fix = format!("Finish the rollout, or make {link} select only labels that all its pods carry.");
        findings.push(Finding::new(Reason::PodsOutsideSelector, &vpa.key, message, fix));
    }
    let foreign: Vec<&Counted> = census.matching(selector).filter(|it| !it.workload.names_same(link)).collect();
    if !foreign.is_empty() {
        let others = foreign.iter().map(|it| it.workload.to_string()).unique().take(3).join(", ");
        let message = format!(
            "The selector of {link} ({selector}) also catches pods of {others}, whose usage skews the recommendation: {}.",
            sample(&foreign)
        );
        let fix =
            format!("Add a label that only its own pods carry to the selector of {link}, or relabel the other pods.");
        findings.push(Finding::new(Reason::SelectorLeak, &vpa.key, message, fix));
    }
    Ok(findings)
}

/// Only pods show what a webhook injects, so without any, no name can be called stale.
fn stale_containers(view: &dyn View, vpa: &Object, target: &Object, census: &Census) -> Read<Vec<Finding>> {
    let of_pods = census.owned_by(target).filter_map(|it| it.pod.pod()).flat_map(|pod| &pod.containers);
    let mut real: BTreeSet<&str> = of_pods.map(|container| container.name.as_str()).collect();
    let (false, Some(record), Some(link)) = (real.is_empty(), vpa.vpa(), vpa.target()) else { return Ok(Vec::new()) };
    real.extend(target.workload().iter().flat_map(|it| &it.containers).map(|container| container.name.as_str()));

    let recommendation = view.with_recommendation(&vpa.key)?.map(|it| it.version.recommendation).unwrap_or_default();
    let in_policies = record.policies.iter().map(|policy| (policy.container.as_str(), true));
    let recommended = recommendation.containers.iter().map(|it| (it.container_name.as_str(), false));
    let stale = in_policies.chain(recommended).filter(|(name, _)| !matches!(*name, "*" | "") && !real.contains(name));
    let finding = |name: &str, what: &str, fix: String| {
        let message =
            format!("Its {what} names the container {name:?}, but {link} has only {}.", real.iter().join(", "));
        Finding::new(Reason::StaleContainer, &vpa.key, message, fix).about(name)
    };
    let findings = stale.unique_by(|(name, _)| *name).map(|(name, is_policy)| match is_policy {
        true => finding(name, "policy", format!("Rename or remove the container policy for {name:?}."))
            .patched(policies_patch(record, |policies| policies.retain(|it| !names_container(it, name)))),
        false => finding(name, "recommendation", FORGET_CONTAINER.into()),
    });
    Ok(findings.collect())
}
