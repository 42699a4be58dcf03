//! The plans that a proposal alters.

use std::collections::{BTreeSet, HashMap};

use itertools::Itertools;

use crate::model::{InFindings, IndexKey, Key, Kind, Link, Range, Read, Resource, View};
use crate::rules::findings::{Finding, Scope};
use crate::rules::plans::{Plan, Planner};
use crate::rules::upstream::capping::Autoscaler;
use crate::rules::upstream::installation::webhooks_in;
use crate::rules::upstream::resolve::{Resolution, resolve};
use crate::rules::views::Overlay;

/// What cannot be foretold of a proposal: a change to VPA's own installation, and a cap without a recommendation.
pub fn unjudged(before: Scope<'_>, after: &Overlay<'_>) -> Read<Vec<String>> {
    let (installed, mut unjudged) = (&before.platform.installation.components, Vec::new());
    for key in after.changed() {
        let is_changed = match installed.iter().find(|it| it.key == *key) {
            Some(it) => {
                after.get(key)?.and_then(|new| Some(new.workload()?.component.as_ref()?.flags.clone()))
                    != Some(it.component.flags.clone())
            }
            None => {
                key.kind == Kind::WEBHOOKS
                    && webhooks_in(before.view.get(key)?.as_deref()) != webhooks_in(after.get(key)?.as_deref())
            }
        };
        unjudged.extend(is_changed.then(|| {
            format!("what follows from the change to {key}, which is VPA's own; `plan -A --vpa-flag` tries a flag")
        }));
        if key.kind == Kind::VPA {
            unjudged.extend(unjudged_caps(before.view, after, key)?);
        }
    }
    Ok(unjudged)
}

/// Only a recommendation tells whether a new cap below a container's request leaves it enough memory.
fn unjudged_caps(before: &dyn View, after: &dyn View, key: &Key) -> Read<Vec<String>> {
    let applying = |view| Read::Ok(Autoscaler::read(view, key)?.filter(|it| it.record.applies_recommendations()));
    let (old, Some(new)) = (applying(before)?, applying(after)?) else { return Ok(Vec::new()) };
    let Some(link) = &new.record.target else { return Ok(Vec::new()) };
    let Resolution::Found(target) = resolve(after, &key.namespace, link)? else { return Ok(Vec::new()) };
    let containers = target.workload().into_iter().flat_map(|workload| workload.containers.iter());
    let capped = containers.filter(|container| new.advice(&container.name).is_none()).filter_map(|container| {
        let cap_of = |vpa: &Autoscaler| {
            let policy = vpa.settings.policy(&container.name);
            Resource::Memory.of(&policy.max_allowed).filter(|_| policy.controls(Resource::Memory))
        };
        let (cap, request) = (cap_of(&new)?, Resource::Memory.of(&container.requests)?);
        (cap < request && old.as_ref().and_then(cap_of).is_none_or(|old| cap < old)).then(|| {
            let (name, [cap, request]) = (&container.name, [cap, request].map(|it| Resource::Memory.show(it)));
            format!(
                "not checked whether memory {cap} is enough for the container {name} under {key}: it requests \
                 {request}, and no recommendation is known"
            )
        })
    });
    Ok(capped.collect())
}

/// The VPAs whose plan may differ. Without `changed`, anything may have.
pub fn reached(
    before: &dyn View,
    after: &dyn View,
    namespace: &str,
    changed: Option<&Vec<Key>>,
) -> Read<BTreeSet<Key>> {
    let is_constraint =
        |key: &Key| key.kind != Kind::INSTALLER && key.kind.facts().in_findings == InFindings::Indirectly;
    let Some(changed) = changed.filter(|changed| !changed.iter().any(is_constraint)) else {
        return after.list(Range::of(&Kind::VPA, Some(namespace))).map_ok(|vpa| vpa.key.clone()).collect();
    };
    let mut vpas = BTreeSet::new();
    for key in changed {
        let versions = [before.get(key)?, after.get(key)?];
        let targets = versions.iter().flatten().filter_map(|object| object.target().cloned());
        for target in targets.chain([Link::named(&key.kind.name, &key.name)]) {
            vpas.extend(after.lookup(&IndexKey::target(namespace, &target), Some(&Kind::VPA))?);
        }
    }
    Ok(vpas)
}

/// `states` are the one without the proposal and the one with it, each with the findings that may differ.
pub fn altered(vpas: &BTreeSet<Key>, states: [(Scope<'_>, &[Finding]); 2]) -> Read<Vec<Plan>> {
    let [old, new] = states.map(|(scope, findings)| {
        let existing: Vec<_> = scope.view.objects(vpas.iter().cloned()).try_collect()?;
        Planner::new(&scope.surroundings()).plans(&existing, findings.iter().cloned())
    });
    let old: HashMap<Key, Plan> = old?.into_iter().map(|plan| (plan.vpa.clone(), plan)).collect();
    Ok(new?.into_iter().filter(|plan| old.get(&plan.vpa) != Some(plan)).collect())
}
