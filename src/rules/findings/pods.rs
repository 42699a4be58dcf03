//! A working target beside the pods that are really there. This is the same for all its VPAs.

use std::collections::BTreeSet;
use std::rc::Rc;

use itertools::Itertools;

use super::finding::{Finding, Reason};
use crate::model::{Container, Kind, Link, List, Matcher, Object, Read, Requirements, Selector, Text, abridged};
use crate::rules::upstream::pod_index::{CountedPod, PodIndex};

/// The names of a target's containers. All are empty where they are unknown.
#[derive(Default)]
pub struct Containers {
    /// The template's main containers or, where a custom kind shows none, those of its first pod.
    pub main: BTreeSet<Text>,
    /// The main containers of the template and of the pods.
    pub any_main: BTreeSet<Text>,
    /// The init containers, native sidecars included.
    pub init: BTreeSet<Text>,
    /// Only pods show what a webhook injects.
    pub are_of_pods: bool,
    pub pod_level: Requirements,
}

pub struct TargetPods {
    pub containers: Containers,
    /// The target's pods that the selector fits, by name.
    pub selected: Vec<CountedPod>,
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
    /// With `is_tight`, the selector is known to catch no pod of another workload.
    pub fn of(
        index: &mut PodIndex<'_>,
        (link, target): (&Link, &Object),
        selector: Option<&Selector>,
        is_tight: bool,
    ) -> Read<Self> {
        let owned = index.owned_by(target)?;
        let containers = Containers::of(target, &owned);
        let matcher = selector.map(Matcher::new);
        let (selected, mut missed): (Vec<_>, Vec<_>) =
            owned.into_iter().partition(|pod| matcher.as_ref().is_none_or(|matcher| pod.fits(matcher)));
        let mut pods = Self { containers, selected, selector_faults: Vec::new() };
        let Some(selector) = selector else { return Ok(pods) };

        let terms = || abridged(&selector.0, ",");
        missed.retain(|pod| pod.is_live());
        if let Some(first) = missed.first() {
            let message = format!(
                "{link} owns pods that its selector ({}) misses, and this VPA neither measures nor sizes those: {}.",
                terms(),
                sample(first.name(), missed.len(), false)
            );
            let fix = format!("Finish the rollout, or make {link} select only labels that all its pods carry.");
            pods.selector_faults.push((Reason::PodsOutsideSelector, message, fix));
        }
        let caught = if is_tight { Rc::default() } else { index.caught_by(selector)? };
        let foreign = caught.groups.iter().filter(|group| !group.workload.link.names_same(link)).collect_vec();
        if let Some(first) = foreign.first() {
            let message = format!(
                "The selector of {link} ({}) also catches pods of {}, whose usage skews the recommendation: {}.",
                terms(),
                abridged(foreign.iter().take(3).map(|group| &group.workload.link), ", "),
                sample(&first.first_pod, foreign.iter().map(|group| group.pods).sum(), caught.is_partial)
            );
            pods.selector_faults.push((Reason::SelectorLeak, message, leak_fix(link, target)));
        }
        Ok(pods)
    }

    pub fn selector_findings(&self, vpa: &Object) -> impl Iterator<Item = Finding> {
        self.selector_faults.iter().cloned().map(|(reason, message, fix)| Finding::new(reason, &vpa.key, message, fix))
    }

    pub fn selector_leaks(&self) -> bool {
        self.selector_faults.iter().any(|(reason, ..)| *reason == Reason::SelectorLeak)
    }
}

impl Containers {
    pub fn of(target: &Object, owned: &[CountedPod]) -> Self {
        let template = target.workload().map(|it| (&it.containers, &it.resources));
        let pods = owned.iter().filter_map(|counted| counted.object.pod()).map(|it| (&it.containers, &it.resources));
        let specs = template.into_iter().chain(pods).filter(|(containers, _)| !containers.is_empty()).collect_vec();
        let names = |specs: &[(&List<Container>, &Requirements)], init: bool| -> BTreeSet<Text> {
            let containers = specs.iter().flat_map(|(containers, _)| *containers);
            containers.filter(|it| it.init == init).map(|it| it.name.clone()).collect()
        };
        let any_main = names(&specs, false);
        Self {
            main: names(specs.get(..1).unwrap_or_default(), false),
            init: &names(&specs, true) - &any_main,
            any_main,
            are_of_pods: !owned.is_empty(),
            pod_level: specs.first().map(|(_, resources)| (*resources).clone()).unwrap_or_default(),
        }
    }

    pub fn has(&self, name: &str) -> bool {
        self.any_main.contains(name) || self.init.contains(name)
    }
}

fn leak_fix(link: &Link, target: &Object) -> String {
    let or_else = "Or give the other pods labels that it does not fit.";
    match &target.key.kind {
        kind if *kind == Kind::CRON_JOB => format!("Add a label of its own to the pod template of {link}. {or_else}"),
        kind if Kind::WELL_KNOWN.contains(kind) => format!(
            "Add a label of its own to the pod template and the selector of {link}. A selector cannot be edited, \
             so that takes `kubectl replace --force`, which replaces all its pods at once. {or_else}"
        ),
        _ => format!("Have {link} select by a label that only its own pods carry. {or_else}"),
    }
}
