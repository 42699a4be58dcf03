//! A change to a repository, as a proposal for each of its worlds.

use std::collections::HashSet;

use itertools::Itertools;

use super::contents::Contents;
use super::error::Loaded;
use super::manifest::Manifest;
use super::manifests::Manifests;
use super::part::{Files, Note};
use super::places::{Keyed, Paths, Places};
use super::reader::Reader;
use super::world::World;
use super::{alternatives, succession};
use crate::model::{Key, OWN_GROUP};

pub struct Change {
    pub worlds: Vec<Proposed>,
    /// The notes about the files that the change touches.
    pub notes: Vec<String>,
    pub unread: Vec<String>,
    /// Whether the change touches a file that seems to hold VPAs and was not read, or keeps one from being read.
    pub hides_vpas: bool,
}

/// What a change does to one world.
pub struct Proposed {
    pub manifests: Manifests,
    /// What the change is laid over, unless that is a cluster.
    pub base: Option<Contents>,
    /// The objects of the head.
    pub contents: Contents,
    pub places: Places,
}

impl Change {
    pub fn of(
        mut head: Files,
        mut base: Option<Files>,
        paths: &Paths<'_>,
        reader: &Reader<'_>,
        is_over_cluster: bool,
    ) -> Loaded<Self> {
        let is_touched = |file: &String| paths.first_difference(file).is_some();
        let earlier = base.iter().flat_map(|it| &it.parts);
        let was_failed: HashSet<&String> = earlier.filter(|it| it.failure.is_some()).map(|it| &it.id).collect();
        let failures = head.parts.iter().filter(|it| !was_failed.contains(&it.id)).filter_map(|it| it.failure.as_ref());
        let touched: Vec<&Note> =
            head.notes.iter().filter(|note| note.files.iter().any(is_touched)).chain(failures).collect();
        let is_hidden = |file: &String| is_touched(file) || touched.iter().any(|note| note.files.contains(file));
        let hides_vpas = head.unread.iter().any(is_hidden);
        let mut notes = touched.iter().map(|note| note.text.clone()).unique().collect_vec();
        if let Some(base) = &mut base {
            base.parts.iter_mut().for_each(|part| part.manifests.drop_undecodable(reader.api));
            let taken_out = succession::take_out(&mut head, base, paths);
            succession::follow_moves(&head, base, reader.namespace);
            // What can no longer be rendered is unknown, and not deleted.
            let failed: HashSet<&String> =
                head.parts.iter().filter(|it| it.failure.is_some()).map(|it| &it.id).collect();
            base.parts.retain(|part| !failed.contains(&part.id) || part.failure.is_some());
            notes.extend(
                taken_out.iter().map(|it| format!("nothing brings in {} any more, so it counts as deleted", it.name)),
            );
        }
        let trees = [&head].into_iter().chain(&base).collect_vec();
        let worlds = alternatives::apart(&trees, reader, is_over_cluster).into_iter().filter_map(|sides| {
            let mut sides = sides.into_iter();
            Some(Proposed::new(&sides.next()?, sides.next().as_ref(), paths, reader))
        });
        Ok(Self { worlds: worlds.try_collect()?, notes, unread: head.unread.clone(), hides_vpas })
    }
}

impl Proposed {
    fn new(head: &World<'_>, base: Option<&World<'_>>, paths: &Paths<'_>, reader: &Reader<'_>) -> Loaded<Self> {
        // The head is decoded here, so that a fault is named by its file and line.
        let mut contents = head.contents(reader)?;
        let manifests = match base {
            Some(base) => head.manifests.changes_since(&base.manifests, reader.api, reader.namespace),
            None => head.manifests.clone(),
        };
        let [applied, deleted] = [&manifests.objects, &manifests.deletions].map(|all| keyed(all, reader.namespace));
        let touched: HashSet<&Key> = applied.iter().chain(&deleted).map(|(key, _)| key).collect();
        contents.refuse_repeats(|related| related.iter().any(|key| touched.contains(key)))?;
        let places = Places::new([&applied, &deleted], head, base, paths);
        let base = base.map(|it| it.contents(reader)).transpose()?;
        let base = base.map(|it| Contents { is_base_of_workloads: contents.shows_workloads(), ..it });
        Ok(Self { base, contents, places, manifests })
    }
}

fn keyed<'a>(manifests: &'a [Manifest], namespace: &str) -> Keyed<'a> {
    let real = manifests.iter().filter(|it| it.kind.group != OWN_GROUP);
    real.filter_map(|it| Some((it.key(namespace)?, it))).collect()
}
