//! Objects that are given twice, differently.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::error::{FileError, Loaded};
use crate::model::{Body, Key, Kind, Object, Observed};

pub struct Repeat {
    /// The version that was passed over.
    second: Object,
    text: String,
}

impl Repeat {
    pub fn new(second: Object, first_place: &str, second_place: &str) -> Self {
        Self {
            text: format!("{} is given twice, differently: in {first_place} and in {second_place}", second.key),
            second,
        }
    }
}

/// Returns a note for each repeat that is harmless.
pub fn refuse(
    objects: &BTreeMap<Key, Box<Observed>>,
    repeats: &[Repeat],
    is_judged: impl Fn(&[&Key]) -> bool,
) -> Loaded<Vec<String>> {
    let target = |object: &Object| object.target().map(|link| link.key(&object.key.namespace));
    let vpas = objects.iter().filter(|(key, _)| !repeats.is_empty() && key.kind.is_vpa());
    let vpas = vpas.map(|(key, seen)| (key, target(&seen.version.object))).into_group_map_by(|(key, _)| &key.namespace);
    for Repeat { second, text } in repeats {
        let first = objects.get(&second.key).map(|seen| &seen.version.object);
        let bears_on = |vpa: &Key, on: Option<&Key>| match &second.body {
            Body::Definition(crd) => on.is_some_and(|on| on.kind == crd.kind),
            // A ReplicaSet or a Job may lie between the target and its pods.
            Body::Workload(_) => on == Some(&second.key) || second.controller().is_some(),
            _ if second.key.kind.is_vpa() || second.key.kind == Kind::HPA => {
                *vpa == second.key
                    || first.into_iter().chain([second]).any(|it| on.is_some() && target(it).as_ref() == on)
            }
            _ => !second.key.namespace.is_empty(),
        };
        let near = vpas
            .iter()
            .filter(|(namespace, _)| second.key.namespace.is_empty() || ***namespace == second.key.namespace);
        for (vpa, on) in near.flat_map(|(_, vpas)| vpas) {
            if bears_on(vpa, on.as_ref()) && is_judged(&[vpa, on.as_ref().unwrap_or(vpa), &second.key]) {
                return Err(FileError::Repeated(text.clone()));
            }
        }
    }
    Ok(repeats.iter().map(|repeat| format!("{}; the first is read", repeat.text)).collect())
}
