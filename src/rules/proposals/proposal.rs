//! What applying and deleting some objects would change: the findings, and which VPA has which pod.
//!
//! The pods that a changed template would create are not simulated. A workload that loses its last VPA is listed,
//! and fails nothing.

use std::collections::BTreeSet;
use std::sync::Arc;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{plans, retargets};
use crate::model::{ANYWHERE, BY_NAME, Key, Kind, Link, Object, Range, Read, Unknown, View, worded};
use crate::rules::findings::{self, Finding, Found, NamespaceFindings, Reason, Scope, Tally};
use crate::rules::plans::Plan;
use crate::rules::upstream::resolve::{Resolution, resolve};
use crate::rules::upstream::winners::Winners;
use crate::rules::upstream::{absence, owners};
use crate::rules::views::Overlay;

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Checked {
    pub added: Vec<Finding>,
    pub removed: Vec<Finding>,
    /// The existing pods whose like would get another VPA.
    pub pods: Vec<PodMove>,
    /// The workloads that stay, and lose their last VPA or their last active one.
    pub unmanaged: Vec<Key>,
    /// Of the VPAs whose plan the change alters.
    #[serde(default)]
    pub plan: Vec<Plan>,
    #[serde(default)]
    pub vpas: Tally,
    /// The VPAs that the change adds or edits, and that could not be held against their target.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unchecked: Vec<Key>,
    /// What could not be seen, and so was not checked.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unknown: Vec<String>,
}

impl Checked {
    /// Takes in the answer for another alternative of the same change.
    pub fn append(&mut self, other: Self) {
        let Self { added, removed, pods, unmanaged, plan, vpas, unchecked, unknown } = other;
        self.added.extend(added);
        self.removed.extend(removed);
        self.pods.extend(pods);
        self.plan.extend(plan);
        self.vpas += vpas;
        for (own, more) in [(&mut self.unmanaged, unmanaged), (&mut self.unchecked, unchecked)] {
            *own = own.drain(..).chain(more).unique().collect();
        }
        self.unknown.extend(unknown);
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct PodMove {
    pub pod: Key,
    pub from: Option<Key>,
    pub to: Option<Key>,
}

/// The state that a proposal is laid over.
pub struct Base<'a> {
    /// The state's scope. Its namespace is replaced by each one that the proposal reaches.
    pub scope: Scope<'a>,
    /// A namespace's findings in that state, if they are kept. Without them, all of it is examined twice.
    pub kept: &'a dyn Fn(&str) -> Read<Option<Arc<NamespaceFindings>>>,
}

#[derive(Clone, Default)]
pub struct Proposal {
    pub applied: Vec<Object>,
    pub deleted: Vec<Key>,
    /// The applied installers that were not there before.
    pub new_installers: Vec<Key>,
}

impl Proposal {
    /// The keys of what is applied or deleted, without the installers, which only qualify what is said of the rest.
    pub fn keys(&self) -> impl Iterator<Item = &Key> {
        self.applied.iter().map(|it| &it.key).chain(&self.deleted).filter(|key| key.kind != Kind::INSTALLER)
    }

    /// The one namespace that it is about. Several, or a CRD, make it a question about the cluster.
    pub fn only_namespace(&self) -> Option<&str> {
        self.keys().map(|key| key.namespace.as_str()).all_equal_value().ok().filter(|it| !it.is_empty())
    }
}

pub fn effects(base: &Base<'_>, proposal: Proposal) -> Read<Checked> {
    let (before, settings) = (base.scope.view, base.scope.settings);
    let unseen = findings::unseen(before, settings, proposal.only_namespace());
    let mut effects = Checked::default();
    effects.unknown.extend(proposal.keys().next().into_iter().flat_map(|_| worded(&unseen)));
    let defines_kinds = proposal.keys().any(|key| key.kind == Kind::CRD);
    // A CRD can change an owner walk anywhere.
    let mut namespaces = if defines_kinds { findings::namespaces(before, settings)? } else { BTreeSet::new() };
    namespaces.extend(proposal.keys().map(|key| key.namespace.to_string()));
    let installers = proposal.deleted.iter().filter(|key| key.kind == Kind::INSTALLER).cloned().collect_vec();
    for installer in &installers {
        let causes = absence::is_release(installer)
            .then(|| format!("what goes with {}: its workloads are not in the manifests", installer.name));
        effects.unknown.extend(causes);
        namespaces.extend(before.get(installer)?.map(|installer| installer.key.namespace.to_string()));
    }
    namespaces.retain(|it| ![ANYWHERE, BY_NAME].contains(&it.as_str()));

    let Proposal { applied, deleted, new_installers } = proposal;
    let after = Overlay::new(before, applied)?.without(deleted)?.installing(new_installers.clone());
    let mistaken = retargets::mistaken(before, &after, &after.changed().cloned().collect_vec(), &new_installers)?;
    let after = after.ruling_out(mistaken);
    effects.unknown.extend(plans::unjudged(base.scope, &after)?);
    let is_local = !defines_kinds && after.sources() == before.sources();
    let mut changed = after.changed().map(|key| (key.namespace.as_str(), key.clone())).into_group_map();
    let is_roaming = |key: &&Key| key.kind == Kind::INSTALLER && [ANYWHERE, BY_NAME].contains(&&*key.namespace);
    let (installer, mut all_reached) = (after.changed().find(is_roaming), BTreeSet::new());
    for namespace in &namespaces {
        let (scope, mut changed) =
            (Scope { namespace, ..base.scope }, changed.remove(&**namespace).unwrap_or_default());
        // An installer that is in no namespace may install into any.
        changed.extend(installer.cloned());
        let known = is_local.then(|| (base.kept)(namespace)).transpose()?.flatten();
        let [earlier, Found { findings: new, mut unexamined, unchecked, .. }] = match known {
            Some(known) => known.compare(scope, &after, &changed)?,
            None => [scope.findings()?, Scope { view: &after, ..scope }.findings()?],
        };
        let [old, mut new] =
            [earlier.findings, new].map(|findings| findings.into_iter().map(Arc::unwrap_or_clone).collect_vec());
        findings::newly_starved(&old, &mut new);
        let reached = plans::reached(before, &after, namespace, is_local.then_some(&changed))?;
        effects.plan.extend(plans::altered(&reached, [(scope, &old), (Scope { view: &after, ..scope }, &new)])?);
        for vpa in (&after as &dyn View).objects(reached.iter().cloned()) {
            let vpa = vpa?;
            new.extend(findings::discarded(scope, &after, &vpa)?);
            new.extend(findings::newly_stale(before, &after, &vpa)?);
        }
        for finding in only_in(&new, &old).into_iter().unique_by(|finding| finding.id.clone()) {
            match still_unknown(before, &after, &finding)? {
                Some(cause) => unexamined.push((finding.object, cause)),
                None => effects.added.push(finding),
            }
        }
        // A target that has only become unknown is not mended.
        let doubted: BTreeSet<&Key> = unexamined.iter().map(|(vpa, _)| vpa).collect();
        let is_doubted = |it: &Finding| it.reason == Reason::TargetMissing && doubted.contains(&it.object);
        effects.removed.extend(only_in(&old, &new).into_iter().filter(|it| !is_doubted(it)));

        let edited: BTreeSet<&Key> = changed.iter().filter(|key| key.kind.is_vpa()).collect();
        effects.unchecked.extend(doubted.intersection(&edited).map(|vpa| (*vpa).clone()));
        let was_doubted: BTreeSet<&Key> = earlier.unexamined.iter().map(|(vpa, _)| vpa).collect();
        unexamined.retain(|(vpa, _)| edited.contains(vpa) || reached.contains(vpa) || !was_doubted.contains(vpa));
        effects.unknown.extend(findings::unknown_targets(&unexamined, &unseen));
        let unchecked = unchecked.into_iter().filter(|what| !what.is_of_the_past() && !reached.is_empty());
        effects.unknown.extend(unchecked.map(|what| what.describe(scope)));
        effects.pods.extend(moved_pods(scope, &after, is_local.then_some(&changed))?);
        let stays = |workload: &Key| !installers.iter().any(|it| absence::is_named_after(workload, it));
        effects.unmanaged.extend(retargets::unmanaged(before, &after, &changed)?.into_iter().filter(stays));
        all_reached.extend(reached.into_iter().chain(edited.into_iter().cloned()));
    }
    let unknown = effects.unknown.into_iter().unique().collect();
    Ok(Checked { unknown, vpas: tally(&after, all_reached)?, ..effects })
}

/// A finding that changes its severity, or is no longer accepted, counts as another.
fn only_in(these: &[Finding], those: &[Finding]) -> Vec<Finding> {
    let identity = |it: &Finding| (it.id.clone(), it.severity, it.accepted.is_some());
    let known: BTreeSet<_> = those.iter().map(identity).collect();
    these.iter().filter(|finding| !known.contains(&identity(finding))).cloned().collect()
}

/// A target that was unknown does not go missing because a neighbour comes or goes.
fn still_unknown(before: &dyn View, after: &dyn View, finding: &Finding) -> Read<Option<Unknown>> {
    let vpa = &finding.object;
    let target = |view: &dyn View| -> Read<Option<Link>> { Ok(view.get(vpa)?.and_then(|it| it.target().cloned())) };
    Ok(match target(before)? {
        Some(link) if finding.reason == Reason::TargetMissing && target(after)?.as_ref() == Some(&link) => {
            match resolve(before, &vpa.namespace, &link)? {
                Resolution::Unknown(cause) if !after.is_ruled_out(&link.key(&vpa.namespace)) => Some(cause),
                _ => None,
            }
        }
        _ => None,
    })
}

/// Where the view is of manifests, all its VPAs count. In a cluster, only the VPAs in `reached` do.
fn tally(after: &dyn View, reached: BTreeSet<Key>) -> Read<Tally> {
    let vpas: Vec<Arc<Object>> = match absence::is_repository(after)? {
        true => Kind::VPAS.iter().flat_map(|kind| after.list(Range::of(kind, None))).try_collect()?,
        false => after.objects(reached).try_collect()?,
    };
    Ok(Tally::of(vpas.len(), findings::unexamined(after, &vpas)?.len()))
}

/// Without `changed`, anything may have.
fn moved_pods(before: Scope<'_>, after: &dyn View, changed: Option<&[Key]>) -> Read<Vec<PodMove>> {
    let Scope { view, namespace, settings, .. } = before;
    let pods = match changed.filter(|_| !settings.legacy_selectors) {
        Some(changed) => view.objects(pods_near(view, after, namespace, changed)?),
        None => view.list(Range::of(&Kind::POD, Some(namespace))),
    };
    let (mut earlier, mut later, mut moves) = (Winners::new(view, settings), Winners::new(after, settings), Vec::new());
    for pod in pods {
        let pod = pod?;
        if let Some(kept) = after.get(&pod.key)?
            && let (Ok(from), Ok(to)) = (earlier.upstream(&pod)?, later.upstream(&kept)?)
            && from != to
        {
            moves.push(PodMove { pod: pod.key.clone(), from, to });
        }
    }
    Ok(moves)
}

/// The changed pods, and those below a changed object or below its target, old or new.
fn pods_near(before: &dyn View, after: &dyn View, namespace: &str, changed: &[Key]) -> Read<BTreeSet<Key>> {
    let (mut pods, mut tops) = (BTreeSet::new(), Vec::new());
    for key in changed {
        if key.kind.is_vpa() {
            tops.extend([before.get(key)?, after.get(key)?].iter().flatten().filter_map(|vpa| vpa.target()).cloned());
        } else if key.kind == Kind::POD {
            pods.insert(key.clone());
        } else {
            tops.extend(owners::spellings(key));
        }
    }
    pods.extend(owners::pods_below(before, namespace, &tops)?);
    Ok(pods)
}
