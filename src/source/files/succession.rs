//! What has become of the base's parts, where the head has none of the same path.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;

use super::manifest::Manifest;
use super::part::{Files, Part};
use super::places::Paths;
use crate::model::Kind;

fn ids(files: &Files) -> HashSet<String> {
    files.parts.iter().map(|part| part.id.clone()).collect()
}

fn objects(files: &Files) -> impl Iterator<Item = &Manifest> {
    files.parts.iter().flat_map(|part| &part.manifests.objects)
}

/// A folder that another brought in, and no longer does, has not become a root: it has been taken out. That cannot
/// be told if a root with workloads is gone, if anything newly fails, or if a new ApplicationSet may bring it in.
pub fn take_out(head: &mut Files, base: &Files, paths: &Paths<'_>) -> Vec<Part> {
    let (earlier, later) = (ids(base), ids(head));
    let has_workload = |part: &Part| part.manifests.objects.iter().any(|it| Kind::WELL_KNOWN.contains(&it.kind));
    let is_gone = |part: &Part| part.mark.is_some() && !later.contains(&part.id) && has_workload(part);
    let failures = |files: &Files| files.parts.iter().filter(|part| part.failure.is_some()).count();
    let [old_sets, new_sets] = [base, head].map(|it| {
        HashSet::<_>::from_iter(objects(it).filter(|it| it.kind.name == "ApplicationSet").map(|it| it.json.clone()))
    });
    if base.parts.iter().any(is_gone) || failures(head) > failures(base) || !new_sets.is_subset(&old_sets) {
        return Vec::new();
    }
    let was_there = |mark: &String| paths.first_difference(mark).is_none();
    head.parts.extract_if(.., |it| !earlier.contains(&it.id) && it.mark.as_ref().is_some_and(was_there)).collect()
}

/// Gives each part that is gone the id of the new part that has the most of its objects, so that a move changes
/// nothing.
pub fn follow_moves(head: &Files, base: &mut Files, namespace: &str) {
    let (mut taken, later) = (ids(base), ids(head));
    let new = head.parts.iter().filter(|part| !taken.contains(&part.id));
    let new = new.flat_map(|part| part.manifests.objects.iter().map(move |object| (part, object)));
    let by_key = new.filter_map(|(part, object)| Some((object.key(namespace)?, (part, object)))).into_group_map();
    for part in base.parts.iter_mut().filter(|part| !later.contains(&part.id)) {
        let mut likeness: HashMap<&String, usize> = HashMap::new();
        for old in &part.manifests.objects {
            for (other, object) in old.key(namespace).and_then(|key| by_key.get(&key)).into_iter().flatten() {
                *likeness.entry(&other.id).or_default() += 1 + usize::from(object.json == old.json);
            }
        }
        let free = likeness.into_iter().filter(|(id, _)| !taken.contains(*id));
        if let Some((id, _)) = free.max_by_key(|(id, likeness)| (*likeness, strsim::jaro(id, &part.id).to_bits(), *id))
        {
            part.id.clone_from(id);
            taken.insert(id.clone());
        }
    }
}
