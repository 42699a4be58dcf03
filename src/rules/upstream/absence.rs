//! What it means that a workload is not there.
//!
//! In a cluster or a dump of one, it does not exist. Manifests are less than a cluster: something
//! else may make it, and then its absence is unknown, unless it looks like a slip.
//!
//! [`of`] tries the cases in order. The first is a workload that a proposal itself rules out, by deleting it or its
//! release (`views/overlay.rs`) or by pointing a VPA at it by mistake (`proposals/retargets.rs`).

use itertools::Itertools;

use crate::model::builtin::is_builtin_group;
use crate::model::{
    ANYWHERE, BY_NAME, IndexKey, Key, Kind, Link, Range, Read, UNPLACED, Unknown, View, are_namesakes, has_variable,
    installer_parts, repository_key,
};

/// Namespaces that a cluster's installer fills, by how their names begin.
const SYSTEM_NAMESPACES: [&str; 6] = ["kube-", "openshift", "gke-", "gmp-", "calico-", "cattle-"];

pub enum Absence {
    Certain,
    /// This workload, which has no VPA, was probably meant.
    NearMiss(Key),
    Unknown(Unknown),
}

/// Whether the view is of manifests, which need not hold all that a cluster would.
pub fn is_repository(view: &dyn View) -> Read<bool> {
    Ok(view.get(&repository_key())?.is_some())
}

/// Whether the installer reaches the workload's namespace, and has a name like its.
pub fn is_named_after(workload: &Key, installer: &Key) -> bool {
    let is_alike = |(kind, name): (&str, &str)| match kind {
        UNPLACED => name == workload.name,
        _ => are_namesakes(&workload.name, name),
    };
    [ANYWHERE, BY_NAME, &workload.namespace].contains(&&*installer.namespace)
        && installer_parts(installer).is_some_and(is_alike)
}

/// Whether an installer surely makes workloads. That an operator's resource does is only a guess.
pub fn is_release(installer: &Key) -> bool {
    installer_parts(installer).is_some_and(|(kind, _)| matches!(kind, "HelmRelease" | "HelmChart" | "Application"))
}

/// The installers that may make something in a namespace.
pub fn installers_for(view: &dyn View, namespace: &str) -> Read<Vec<Key>> {
    let scopes = [namespace, ANYWHERE, BY_NAME].map(|it| view.scan(Range::of(&Kind::INSTALLER, Some(it))));
    scopes.into_iter().flatten().map_ok(|it| it.key.clone()).collect()
}

pub fn of(view: &dyn View, missing: &Key) -> Read<Absence> {
    let mut installers = installers_for(view, &missing.namespace)?;
    if installers.is_empty() || missing.name.is_empty() || view.is_ruled_out(missing) {
        return Ok(Absence::Certain);
    }
    installers.retain(|it| *it != repository_key());
    installers.sort_by_key(|it| (!is_release(it), it.namespace != missing.namespace));
    let Key { kind, namespace, name } = missing;
    let unknown = |by: &str| Ok(Absence::Unknown(Unknown::MayBeMade { workload: missing.clone(), by: by.to_owned() }));
    if has_variable(name) {
        return unknown("its name has a variable that is yet to be filled in");
    }
    match installers.iter().find(|it| is_named_after(missing, it)) {
        Some(installer) if installer_parts(installer).is_some_and(|(kind, _)| kind == UNPLACED) => {
            return unknown("there is one of that name, and it or the VPA names no namespace; give theirs with -n");
        }
        Some(installer) => return unknown(&format!("{} may make it", installer.name)),
        None => installers.retain(|it| it.namespace != BY_NAME),
    }
    let neighbours = workloads_in(view, namespace)?;
    let is_alike = |it: &&Key| if it.kind == *kind { is_typo_of(name, &it.name) } else { it.name == *name };
    if let Some(meant) = first_without_vpa(view, neighbours.iter().filter(is_alike).cloned())? {
        return Ok(Absence::NearMiss(meant));
    }
    if let Some(installer) = installers.first() {
        let others = if installers.len() > 1 { " or another resource" } else { "" };
        return unknown(&format!("{}{others} may make it", installer.name));
    }
    if SYSTEM_NAMESPACES.iter().any(|start| namespace.starts_with(start)) {
        return unknown("the cluster's installer may make it");
    }
    let elsewhere = view.namespaces(std::slice::from_ref(kind))?.into_iter().map(|it| kind.key(&it, name));
    match first_without_vpa(view, elsewhere)? {
        Some(meant) => Ok(Absence::NearMiss(meant)),
        None if neighbours.is_empty() => unknown(&format!("neither is any other workload of namespace {namespace}")),
        None => Ok(Absence::Certain),
    }
}

fn workloads_in(view: &dyn View, namespace: &str) -> Read<Vec<Key>> {
    let may_own_pods =
        |kind: &&Kind| Kind::WELL_KNOWN.contains(kind) || !is_builtin_group(&kind.group) && !kind.is_of_vpa();
    let objects = view.sources().kinds().filter(may_own_pods).flat_map(|it| view.list(Range::of(it, Some(namespace))));
    objects.filter_ok(|it| it.workload().is_some()).map_ok(|it| it.key.clone()).collect()
}

/// A workload that has a VPA of its own is not the one that another VPA means.
fn first_without_vpa(view: &dyn View, candidates: impl Iterator<Item = Key>) -> Read<Option<Key>> {
    for key in candidates {
        let link = Link::named(&key.kind.name, &key.name);
        let on_it = view.lookup(&IndexKey::target(&key.namespace, &link), None)?;
        if view.get(&key)?.is_some() && !on_it.iter().any(|it| it.kind.is_vpa()) {
            return Ok(Some(key));
        }
    }
    Ok(None)
}

/// One slip in one word. Numbers and short words, as in `redis-2` or `api-eu`, tell real workloads apart.
pub fn is_typo_of(written: &str, real: &str) -> bool {
    let letters = |name: &str| name.to_ascii_lowercase().replace(['-', '_'], "");
    let is_slip = |(a, b): (&str, &str)| {
        let is_word = |word: &str| word.len() <= 63 && word.chars().all(|it| it.is_ascii_alphabetic());
        is_word(a) && is_word(b) && a.len().max(b.len()) >= 3 && strsim::osa_distance(a, b) == 1
    };
    let differing = written.split('-').zip_longest(real.split('-')).map(|it| it.or_default()).filter(|(a, b)| a != b);
    letters(written) == letters(real) || differing.exactly_one().is_ok_and(is_slip)
}
