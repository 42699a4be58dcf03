//! The difference between two trees of manifests, as a proposal.
//!
//! An installer that both trees have goes along as a stand-in, since a cluster does not show it. That one is
//! marked as old, unlike a new one, which may take over a workload that the change deletes.
//!
//! Deleting a Namespace deletes nothing that is in it. A tree without any object is refused, but an empty `List`
//! stands for a tree that is meant to be empty.

use std::collections::HashSet;

use itertools::Itertools;

use super::installers;
use super::manifest::Manifest;
use super::manifests::Manifests;
use crate::model::{ClusterApi, Key, OWN_GROUP, installer_parts};
use crate::source::project::table;

impl Manifests {
    /// What is new or changed since `base`, and as deletions what only `base` has.
    pub fn changes_since(&self, base: &Self, api: &ClusterApi, namespace: &str) -> Self {
        let earlier = base.objects.iter().filter_map(|it| Some((it.key(namespace)?, it))).into_group_map();
        let kept: HashSet<Key> = self.objects.iter().filter_map(|it| it.key(namespace)).collect();
        let is_same = |it: &Manifest| {
            let mut namesakes = it.key(namespace).and_then(|key| earlier.get(&key)).into_iter().flatten();
            namesakes.any(|old| old.json == it.json || old.value() == it.value())
        };
        let gone = base.objects.iter().filter(|it| it.key(namespace).is_some_and(|key| !kept.contains(&key)));
        let mut changes = Self {
            objects: self.objects.iter().filter(|it| !is_same(it)).cloned().collect(),
            deletions: gone.chain(&self.deletions).cloned().collect(),
            has_list: true,
        };
        let [before, after] = [base, self].map(|tree| installer_keys(tree.objects.iter(), api, namespace));
        changes.objects.retain(|it| it.kind.group != OWN_GROUP);
        changes.deletions.retain(|it| it.kind.group != OWN_GROUP);
        for key in before.union(&after).sorted() {
            let Some((kind, name)) = installer_parts(key) else { continue };
            let stand_in = Manifest::stand_in(&key.namespace, kind, name, before.contains(key));
            if after.contains(key) { &mut changes.objects } else { &mut changes.deletions }.push(stand_in);
        }
        changes
    }

    pub fn new_installers(&self, api: &ClusterApi, namespace: &str) -> Vec<Key> {
        let is_old = |it: &Manifest| it.kind.group == OWN_GROUP && it.value().get("old") == Some(&true.into());
        let [old, all] = [true, false]
            .map(|only_old| installer_keys(self.objects.iter().filter(|it| !only_old || is_old(it)), api, namespace));
        all.difference(&old).cloned().collect()
    }

    /// For a base: the change that mends a broken object must be able to pass.
    pub fn drop_undecodable(&mut self, api: &ClusterApi) {
        let rows = table(api);
        self.objects
            .retain(|it| rows.iter().find(|row| row.kind == it.kind).is_none_or(|row| it.project(row, "").is_ok()));
    }
}

fn installer_keys<'a>(
    manifests: impl Iterator<Item = &'a Manifest>,
    api: &ClusterApi,
    namespace: &str,
) -> HashSet<Key> {
    manifests.filter_map(|it| installers::of(it, api, namespace)).map(|installer| installer.key).collect()
}
