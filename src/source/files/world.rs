//! The manifests of one cluster, put together from parts, with installers for what else may make a VPA's target.

use std::collections::{BTreeSet, HashMap};

use itertools::Itertools;

use super::contents::Contents;
use super::error::Loaded;
use super::installers;
use super::manifests::Manifests;
use super::pair::{Member, Pair, are_opposed};
use super::part::{Files, Part};
use super::reader::Reader;
use crate::model::{ANYWHERE, BY_NAME, Key, UNPLACED, installer_parts};

/// A longer name is only matched by its start.
const MAX_WORDS: usize = 20;

#[derive(Default)]
pub struct World<'a> {
    pub manifests: Manifests,
    /// The part that each object is from.
    pub parts: HashMap<Key, &'a Part>,
    /// The objects from parts that are not in the world, each with its part's id.
    pub borrowed: Vec<(&'a str, Key)>,
}

impl<'a> World<'a> {
    pub fn contents(&self, reader: &Reader<'_>) -> Loaded<Contents> {
        let mut contents = self.manifests.contents(reader.api, reader.namespace, |_| None)?;
        let rendered = self.parts.iter().filter(|(key, part)| key.kind.is_vpa() && !part.inputs.is_empty());
        contents.roots = rendered.map(|(key, part)| (key.clone(), part.name.clone())).collect();
        Ok(contents)
    }

    fn add(&mut self, member: &Member<'a>) {
        self.manifests.objects.push(member.manifest.clone());
        self.parts.entry(member.key.clone()).or_insert(member.part);
    }
}

/// The parts of one world.
pub struct Choice<'a, 'b> {
    pub chosen: &'b [&'b Pair<'a>],
    pub outside: &'b [&'b Pair<'a>],
    pub is_wanted: &'b dyn Fn(&Pair<'_>, &Member<'_>) -> bool,
}

/// A VPA of the world, with its part and its target.
type Sizer<'a, 'b> = (&'b Pair<'a>, &'b Member<'a>, &'b Key);
/// An installer's namespace, kind and name.
type StandIns = BTreeSet<[String; 3]>;

impl<'a, 'b> Choice<'a, 'b> {
    /// The world as it is in each tree.
    pub fn worlds(&self, trees: &[&'a Files], reader: &Reader<'_>) -> Vec<World<'a>> {
        trees.iter().enumerate().map(|(side, files)| self.world(side, files, reader)).collect()
    }

    fn world(&self, side: usize, files: &Files, reader: &Reader<'_>) -> World<'a> {
        let (mut world, mut vpas) = (World::default(), Vec::new());
        world.manifests.has_list = true;
        for pair in self.chosen {
            for member in pair.members(side).iter().filter(|member| (self.is_wanted)(pair, member)) {
                world.add(member);
                vpas.extend(member.target.iter().filter(|_| member.key.kind.is_vpa()).map(|it| (*pair, member, it)));
            }
            world.manifests.deletions.extend(pair.part(side).iter().flat_map(|it| it.manifests.deletions.clone()));
        }
        let mut stand_ins = self.borrow(&mut world, &vpas, side, reader);
        stand_ins.extend(self.by_leads(&vpas, side, files, reader).into_iter().chain(self.unplaced(&vpas, side)));
        stand_ins.iter().for_each(|[namespace, kind, name]| world.manifests.add_stand_in(namespace, kind, name));
        world
    }

    /// A VPA may be in a world with only one of several parts that it goes with. Its target is then taken from
    /// another of those parts, or else whatever there may make it. A target that the change takes from this world
    /// is not made up for.
    fn borrow(&self, world: &mut World<'a>, vpas: &[Sizer<'a, 'b>], side: usize, reader: &Reader<'_>) -> StandIns {
        let is_own = |target: &Key| self.chosen.iter().any(|pair| pair.ever_has(target));
        let lacking =
            vpas.iter().filter(|(.., target)| !world.parts.contains_key(target) && !is_own(target)).collect_vec();
        let mut stand_ins = StandIns::new();
        for (_, of_one_part) in &lacking.into_iter().chunk_by(|(own, ..)| own.id) {
            let (owns, targets): (Vec<&Pair<'_>>, BTreeSet<&Key>) = of_one_part.map(|(own, _, it)| (*own, *it)).unzip();
            let others = self.outside.iter().filter(|other| owns.first().is_some_and(|own| other.goes_with(own)));
            let members = others.flat_map(|pair| pair.members(side)).collect_vec();
            for member in members.iter().filter(|it| targets.contains(&it.key)).unique_by(|it| &it.key) {
                world.add(member);
                world.borrowed.push((&member.part.id, member.key.clone()));
            }
            let unfound = targets.iter().filter(|target| !world.parts.contains_key(target)).collect_vec();
            let makers = members.iter().filter(|_| !unfound.is_empty());
            for installer in makers.filter_map(|it| installers::of(it.manifest, reader.api, reader.namespace)) {
                let namespace = installer.key.namespace.as_str();
                let reaches = |target: &&&Key| [ANYWHERE, BY_NAME, &target.namespace].contains(&namespace);
                let parts = installer_parts(&installer.key).filter(|_| unfound.iter().any(reaches));
                stand_ins.extend(parts.map(|(kind, name)| [namespace, kind, name].map(str::to_owned)));
            }
        }
        stand_ins
    }

    /// An installer for each target that is named after something which was not rendered, or only on a guess.
    fn by_leads(&self, vpas: &[Sizer<'a, 'b>], side: usize, files: &Files, reader: &Reader<'_>) -> StandIns {
        let parts = self.chosen.iter().chain(self.outside).filter_map(|pair| Some((*pair, pair.part(side)?)));
        let of_parts = parts.flat_map(|(pair, part)| part.leads.iter().map(move |lead| (lead, Some(pair))));
        let leads = files.leads.iter().map(|lead| (lead, None)).chain(of_parts);
        let leads = leads.into_group_map_by(|(lead, _)| lead.name.as_str());
        let mut stand_ins = StandIns::new();
        for (own, _, target) in vpas {
            // A part that was rendered shows all that it makes for its own VPAs.
            let may_serve = |from: &Pair<'_>| {
                !are_opposed(&from.environment, &own.environment) && (from.id != own.id || reader.programs.is_none())
            };
            for run in runs(&target.name) {
                let mut named = leads.get(run).into_iter().flatten();
                let found =
                    named.find(|(lead, from)| (!lead.is_exact || run == target.name) && from.is_none_or(may_serve));
                stand_ins.extend(found.map(|(lead, _)| [BY_NAME, lead.by, run].map(str::to_owned)));
            }
        }
        stand_ins
    }

    /// An installer for each target that is there, but apart from its VPA because one of the two names no namespace.
    fn unplaced(&self, vpas: &[Sizer<'a, 'b>], side: usize) -> StandIns {
        let members = self.chosen.iter().flat_map(|pair| pair.members(side));
        let by_name = members.into_group_map_by(|it| (&it.key.kind, &it.key.name));
        let is_unplaced = |(_, vpa, target): &&Sizer<'a, 'b>| {
            let mut namesakes = by_name.get(&(&target.kind, &target.name)).into_iter().flatten();
            namesakes.any(|it| it.key != **target && !(it.manifest.has_namespace() && vpa.manifest.has_namespace()))
        };
        vpas.iter()
            .filter(is_unplaced)
            .map(|(.., target)| [BY_NAME, UNPLACED, &target.name].map(str::to_owned))
            .collect()
    }
}

/// Each run of whole words in a name.
fn runs(name: &str) -> Vec<&str> {
    let hyphens = || name.match_indices('-').map(|(place, _)| place).take(MAX_WORDS);
    let (starts, ends) = ([0].into_iter().chain(hyphens().map(|place| place + 1)), hyphens().chain([name.len()]));
    starts.cartesian_product(ends.collect_vec()).filter_map(|(start, end)| name.get(start..end)).collect()
}
