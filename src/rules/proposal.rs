//! What applying some objects would change: the findings, and which VPA has which pod.

use std::collections::BTreeSet;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::findings::{self, Comparison, Examination, Finding, Scope};
use super::winners::Winners;
use super::{Overlay, Range, Read, View, owners};
use crate::model::{Key, Kind, Link, Object};

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Checked {
    pub added: Vec<Finding>,
    pub removed: Vec<Finding>,
    /// The existing pods whose like would get another VPA.
    pub pods: Vec<PodMove>,
    /// What could not be seen, and so was not checked.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unknown: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct PodMove {
    pub pod: Key,
    pub from: Option<Key>,
    pub to: Option<Key>,
}

/// The state that a proposal is laid over.
pub struct Base<'a> {
    /// Of any namespace.
    pub scope: Scope<'a>,
    /// A namespace's examination in that state, if one is kept. Without, all of it is examined twice.
    pub examination: &'a dyn Fn(&str) -> Read<Option<Examination>>,
}

/// The one namespace that the objects are in. Several, or a CRD, make it a question about the cluster.
pub fn only_namespace(objects: &[Object]) -> Option<&str> {
    objects.iter().map(|object| object.key.namespace.as_str()).all_equal_value().ok().filter(|it| !it.is_empty())
}

pub fn effects(base: &Base<'_>, objects: Vec<Object>) -> Read<Checked> {
    let (before, settings) = (base.scope.view, base.scope.settings);
    let unseen = findings::unseen(before, settings, only_namespace(&objects));
    let mut proposed = objects.iter().map(|it| (it.key.namespace.clone(), it.key.clone())).into_group_map();
    let defines_kinds = objects.iter().any(|object| object.key.kind == Kind::CRD);
    let after = Overlay::new(before, objects)?;
    // A CRD can change an owner walk anywhere.
    let mut namespaces = if defines_kinds { findings::namespaces(before, settings)? } else { BTreeSet::new() };
    namespaces.extend(proposed.keys().cloned());
    namespaces.remove("");
    let is_local = !defines_kinds && after.sources() == before.sources();

    let mut effects = Checked { unknown: unseen.clone(), ..Checked::default() };
    for namespace in &namespaces {
        let (scope, changed) = (Scope { namespace, ..base.scope }, proposed.remove(namespace));
        let changed = changed.filter(|_| is_local);
        let known = changed.as_ref().map(|_| (base.examination)(namespace)).transpose()?.flatten();
        let Comparison { before: old, after: mut new, unexamined, unchecked, .. } = match known.zip(changed.as_ref()) {
            Some((known, changed)) => known.compare(scope, &after, changed)?,
            None => Comparison { before: scope.findings()?.after, ..Scope { view: &after, ..scope }.findings()? },
        };
        findings::newly_starved(&old, &mut new);
        effects.added.extend(only_in(&new, &old));
        effects.removed.extend(only_in(&old, &new));
        // A kind that is out of sight is named once, not once for each VPA on it.
        let unexamined = unexamined.into_iter().filter(|(_, cause)| !unseen.contains(cause));
        effects.unknown.extend(unexamined.map(|(vpa, cause)| format!("the target of {vpa}: {cause}")));
        let unchecked = unchecked.into_iter().filter(|what| !what.is_of_the_past());
        effects.unknown.extend(unchecked.map(|what| what.describe(scope)));
        effects.pods.extend(moved_pods(scope, &after, changed.as_deref())?);
    }
    Ok(Checked { unknown: effects.unknown.into_iter().unique().collect(), ..effects })
}

/// A finding that changes its severity counts as another.
fn only_in(these: &[Finding], those: &[Finding]) -> Vec<Finding> {
    let known: BTreeSet<_> = those.iter().map(|finding| (&finding.id, finding.severity)).collect();
    these.iter().filter(|finding| !known.contains(&(&finding.id, finding.severity))).cloned().collect()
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
        if let (Ok(from), Ok(to)) =
            (earlier.upstream(&pod)?, later.upstream(after.get(&pod.key)?.as_ref().unwrap_or(&pod))?)
            && from != to
        {
            moves.push(PodMove { pod: pod.key, from, to });
        }
    }
    Ok(moves)
}

/// The changed pods, and those below a changed object or below its target, old or new.
fn pods_near(before: &dyn View, after: &dyn View, namespace: &str, changed: &[Key]) -> Read<BTreeSet<Key>> {
    let (mut pods, mut tops) = (BTreeSet::new(), Vec::new());
    for key in changed {
        if key.kind.is_vpa() {
            tops.extend([before.get(key)?, after.get(key)?].iter().flatten().filter_map(Object::target).cloned());
        } else if key.kind == Kind::POD {
            pods.insert(key.clone());
        } else {
            let spellings = [key.kind.name.to_string(), key.kind.name.to_ascii_lowercase()];
            tops.extend(spellings.map(|kind| Link { kind, name: key.name.clone(), ..Link::default() }));
        }
    }
    pods.extend(owners::pods_below(before, namespace, &tops)?);
    Ok(pods)
}
