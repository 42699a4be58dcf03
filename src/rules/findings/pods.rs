//! A working target beside the pods that are really there. This is the same for all its VPAs.

use std::collections::BTreeSet;
use std::rc::Rc;

use itertools::Itertools;

use super::census::{Census, CountedPod};
use super::finding::{Finding, MAX_PER_REASON, Reason};
use super::policies;
use crate::model::{Link, Matcher, Object, Selector, Vpa, abridged};
use crate::rules::{Read, View};

const FORGET_CONTAINER: &str = "Wait for the recommender to forget the container, or delete its \
    VerticalPodAutoscalerCheckpoint and restart the recommender.";

pub struct TargetPods {
    /// The template's main containers or, where a custom kind shows none, those of its pods.
    pub main_containers: BTreeSet<String>,
    /// Of the pods and the template. Only pods show what a webhook injects, so without any it is empty.
    all_containers: BTreeSet<String>,
    /// Those that the selector fits, by name.
    pub selected: Vec<Rc<CountedPod>>,
    /// Reason, message and fix.
    selector_faults: Vec<(Reason, String, String)>,
}

pub fn sample(first: &str, count: usize, is_partial: bool) -> String {
    match count.saturating_sub(1) {
        0 => first.to_owned(),
        more => format!("{first} and {}{more} more", if is_partial { "at least " } else { "" }),
    }
}

impl TargetPods {
    pub fn of(census: &mut Census<'_>, link: &Link, target: &Object, selector: Option<&Selector>) -> Read<Self> {
        let owned = census.owned_by(target)?;
        let template = target.workload().map(|it| &it.containers);
        let of_pods = || owned.iter().filter_map(|counted| counted.object.pod()).map(|pod| &pod.containers);
        let shown = template.into_iter().chain(of_pods()).find(|it| !it.is_empty()).into_iter().flatten();
        let mut all_containers = BTreeSet::from_iter(of_pods().flatten().map(|it| it.name.clone()));
        if !all_containers.is_empty() {
            all_containers.extend(template.into_iter().flatten().map(|it| it.name.clone()));
        }
        let main_containers = shown.filter(|it| !it.init).map(|it| it.name.clone()).collect();
        let matcher = selector.map(Matcher::new);
        let (selected, mut missed): (Vec<_>, Vec<_>) =
            owned.into_iter().partition(|pod| matcher.as_ref().is_none_or(|matcher| pod.fits(matcher)));
        let mut pods = Self { main_containers, all_containers, selected, selector_faults: Vec::new() };
        let Some(selector) = selector else { return Ok(pods) };

        let terms = abridged(&selector.0, ",");
        missed.retain(|pod| pod.is_live());
        if let Some(first) = missed.first() {
            let message = format!(
                "{link} owns pods that its selector ({terms}) misses, and this VPA neither measures nor sizes those: {}.",
                sample(first.name(), missed.len(), false)
            );
            let fix = format!("Finish the rollout, or make {link} select only labels that all its pods carry.");
            pods.selector_faults.push((Reason::PodsOutsideSelector, message, fix));
        }
        let caught = census.caught_by(selector)?;
        let foreign = caught.groups.iter().filter(|group| !group.workload.link.names_same(link)).collect_vec();
        if let Some(first) = foreign.first() {
            let message = format!(
                "The selector of {link} ({terms}) also catches pods of {}, whose usage skews the recommendation: {}.",
                abridged(foreign.iter().take(3).map(|group| &group.workload.link), ", "),
                sample(&first.first_pod, foreign.iter().map(|group| group.pods).sum(), caught.is_partial)
            );
            let fix = format!(
                "Add a label that only its own pods carry to the selector of {link}, or relabel the other pods."
            );
            pods.selector_faults.push((Reason::SelectorLeak, message, fix));
        }
        Ok(pods)
    }

    pub fn examine(&self, view: &dyn View, vpa: &Object, record: &Vpa) -> Read<Vec<Finding>> {
        let of_selector = self.selector_faults.iter().cloned();
        let of_selector = of_selector.map(|(reason, message, fix)| Finding::new(reason, &vpa.key, message, fix));
        Ok(self.stale_containers(view, vpa, record)?.into_iter().chain(of_selector).collect())
    }

    fn stale_containers(&self, view: &dyn View, vpa: &Object, record: &Vpa) -> Read<Vec<Finding>> {
        let real = &self.all_containers;
        let Some(link) = vpa.target().filter(|_| !real.is_empty()) else { return Ok(Vec::new()) };
        let recommendation =
            view.with_recommendation(&vpa.key)?.map(|it| it.version.recommendation).unwrap_or_default();
        let in_policies = record.policies.iter().map(|policy| (policy.container.as_str(), true));
        let recommended = recommendation.containers.iter().map(|it| (it.container_name.as_str(), false));
        let stale =
            in_policies.chain(recommended).filter(|(name, _)| !matches!(*name, "*" | "") && !real.contains(*name));
        let stale = stale.unique_by(|(name, _)| *name).collect_vec();
        let unlisted = match stale.len().saturating_sub(MAX_PER_REASON) {
            0 => String::new(),
            more => format!(" {more} more such names have no finding of their own."),
        };
        let finding = |name: &str, what: &str, fix: String| {
            let message = format!(
                "Its {what} names the container {name:?}, but {link} has only {}.{unlisted}",
                abridged(real, ", ")
            );
            Finding::new(Reason::StaleContainer, &vpa.key, message, fix).about(name)
        };
        let findings = stale.into_iter().take(MAX_PER_REASON).map(|(name, is_policy)| match is_policy {
            true => Finding {
                patch: policies::patch(record, |policies| policies.retain(|it| !policies::names_container(it, name))),
                ..finding(name, "policy", format!("Rename or remove the container policy for {name:?}."))
            },
            false => finding(name, "recommendation", FORGET_CONTAINER.into()),
        });
        Ok(findings.collect())
    }
}
