//! The difference between two trees of manifests, as a proposal.
//!
//! An installer that both trees have goes along as a stand-in, since a cluster does not show it. That
//! also tells it from a new one, which may take over a workload that the change deletes.

use std::collections::{HashMap, HashSet};

use super::installers;
use super::manifest::Manifest;
use super::manifests::Manifests;
use crate::model::{ClusterApi, Key, OWN_GROUP, installer_parts};
use crate::source::project::table;

impl Manifests {
    /// What is new or changed since `base`, and as deletions what only `base` has.
    pub fn changes_since(&self, base: &Self, api: &ClusterApi, namespace: &str) -> Self {
        let earlier: HashMap<Key, &Manifest> =
            base.objects.iter().filter_map(|it| Some((it.key(namespace)?, it))).collect();
        let kept: HashSet<Key> = self.objects.iter().filter_map(|it| it.key(namespace)).collect();
        let is_same = |it: &Manifest| {
            it.key(namespace).and_then(|key| earlier.get(&key)).is_some_and(|old| old.value() == it.value())
        };
        let gone = base.objects.iter().filter(|it| it.key(namespace).is_some_and(|key| !kept.contains(&key)));
        let mut changes = Self {
            objects: self.objects.iter().filter(|it| !is_same(it)).cloned().collect(),
            deletions: gone.chain(&self.deletions).cloned().collect(),
            has_list: true,
            skipped: Vec::new(),
        };
        let [before, after] = [base, self].map(|tree| installer_keys(tree.objects.iter(), api, namespace));
        for key in before.intersection(&after) {
            installer_parts(key).into_iter().for_each(|(kind, name)| changes.add_stand_in(&key.namespace, kind, name));
        }
        changes
    }

    pub fn new_installers(&self, api: &ClusterApi, namespace: &str) -> Vec<Key> {
        let [stand_ins, real] = [true, false].map(|is_own| {
            installer_keys(self.objects.iter().filter(|it| (it.kind.group == OWN_GROUP) == is_own), api, namespace)
        });
        real.difference(&stand_ins).cloned().collect()
    }

    /// For a base: the change that mends a broken object must be able to pass.
    pub fn without_undecodable(mut self, api: &ClusterApi) -> Self {
        let rows = table(api);
        self.objects
            .retain(|it| rows.iter().find(|row| row.kind == it.kind).is_none_or(|row| it.project(row, "").is_ok()));
        self
    }
}

fn installer_keys<'a>(
    manifests: impl Iterator<Item = &'a Manifest>,
    api: &ClusterApi,
    namespace: &str,
) -> HashSet<Key> {
    manifests.filter_map(|it| installers::of(it, api, namespace)).map(|installer| installer.key).collect()
}
