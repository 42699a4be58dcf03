//! The difference between two trees of manifests, as a proposal.

use std::collections::{HashMap, HashSet};

use super::manifest::{Manifest, Manifests};
use crate::model::Key;

impl Manifests {
    /// What is new or changed since `base`, and as deletions what only `base` has.
    pub fn changes_since(&self, base: &Self, namespace: &str) -> Self {
        let earlier: HashMap<Key, &Manifest> =
            base.objects.iter().filter_map(|it| Some((it.key(namespace)?, it))).collect();
        let kept: HashSet<Key> = self.objects.iter().filter_map(|it| it.key(namespace)).collect();
        let is_same = |it: &Manifest| {
            it.key(namespace).and_then(|key| earlier.get(&key)).is_some_and(|old| old.value() == it.value())
        };
        let gone = base.objects.iter().filter(|it| it.key(namespace).is_some_and(|key| !kept.contains(&key)));
        Self {
            objects: self.objects.iter().filter(|it| !is_same(it)).cloned().collect(),
            deletions: gone.chain(&self.deletions).cloned().collect(),
            has_list: true,
            skipped: Vec::new(),
        }
    }
}
