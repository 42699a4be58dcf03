//! What it means that a proposal gives a VPA another target.

use std::collections::BTreeSet;

use crate::model::{ANYWHERE, IndexKey, Key, Kind, Link, Object, Read, Unknown, View, has_variable};
use crate::rules::upstream::resolve::{Resolution, resolve};
use crate::rules::upstream::{absence, overlap, owners};

/// The new targets that are out of sight, and that the proposal itself shows to be wrong: a VPA leaves a workload
/// that stays for a name that nothing shows, or leaves a release's workload for a name one slip away.
pub fn mistaken(before: &dyn View, after: &dyn View, changed: &[Key], new_installers: &[Key]) -> Read<Vec<Key>> {
    let mut mistaken = Vec::new();
    for vpa in changed.iter().filter(|key| key.kind.is_vpa()) {
        let (namespace, [old, new]) = (&vpa.namespace, [before.get(vpa)?, after.get(vpa)?]);
        let Some((old, new)) = old.as_deref().and_then(Object::target).zip(new.as_deref().and_then(Object::target))
        else {
            continue;
        };
        let (was, is) = (old.key(namespace), new.key(namespace));
        let is_unseen = matches!(resolve(after, namespace, new)?, Resolution::Unknown(Unknown::MayBeMade { .. }));
        let may_bring_it =
            |it: &Key| absence::is_named_after(&is, it) || absence::is_release(it) && reaches(it, namespace);
        if was == is || !is_unseen || has_variable(&is.name) || new_installers.iter().any(may_bring_it) {
            continue;
        }
        let installers = absence::installers_for(after, namespace)?;
        let [of_old, of_new] =
            [&was, &is].map(|key| BTreeSet::from_iter(installers.iter().filter(|it| absence::is_named_after(key, it))));
        let is_mistaken = match resolve(after, namespace, old)? {
            // A release that both are named after may well make the new one, unless that is only a slip away.
            Resolution::Found(_) => {
                let is_slip = is.name == was.name || absence::is_typo_of(&is.name, &was.name);
                of_new.iter().all(|it| of_old.contains(it) && (is_slip || !absence::is_release(it)))
            }
            Resolution::Unknown(_) => {
                !of_old.is_empty() && of_new.is_empty() && absence::is_typo_of(&is.name, &was.name)
            }
            _ => false,
        };
        mistaken.extend(is_mistaken.then_some(is));
    }
    Ok(mistaken)
}

fn reaches(installer: &Key, namespace: &str) -> bool {
    [ANYWHERE, namespace].contains(&installer.namespace.as_str())
}

/// The workloads that stay, and lose their last VPA or their last active one.
pub fn unmanaged(before: &dyn View, after: &dyn View, changed: &[Key]) -> Read<BTreeSet<Key>> {
    let mut workloads = BTreeSet::new();
    for vpa in before.objects(changed.iter().filter(|key| key.kind.is_vpa()).cloned()) {
        let vpa = vpa?;
        let (namespace, Some(link)) = (&vpa.key.namespace, vpa.target()) else { continue };
        // `None` without a VPA, and else whether one is active.
        let care = |view: &dyn View| -> Read<Option<bool>> {
            let on_target = view.members(&IndexKey::target(namespace, link), None)?;
            Ok(on_target.iter().filter(|it| it.key.kind.is_vpa()).map(|vpa| overlap::is_active(vpa)).max())
        };
        let is_moved = after.get(&vpa.key)?.is_some_and(|it| it.target().is_some_and(|new| !new.names_same(link)));
        let may_be_managed = |view: &dyn View| -> Read<bool> {
            Ok(match resolve(view, namespace, link)? {
                Resolution::Found(_) => vpa.key.kind != Kind::VPA || is_topmost(view, namespace, link)?,
                // The new target may be its owner, or the name that it has had all along.
                Resolution::Unknown(_) => !is_moved,
                _ => false,
            })
        };
        if care(after)? < care(before)? && may_be_managed(before)? && may_be_managed(after)? {
            workloads.insert(link.key(namespace));
        }
    }
    Ok(workloads)
}

fn is_topmost(view: &dyn View, namespace: &str, link: &Link) -> Read<bool> {
    Ok(owners::walk(view, namespace, Some(link))?.top().is_none_or(|top| top.link.names_same(link)))
}
