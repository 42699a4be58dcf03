//! Renders each root that nothing else brings in, and hands on the parts.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::PathBuf;

use itertools::Itertools;
use rayon::prelude::*;

use super::deployer::{Job, Source};
use super::family::{self, Member};
use super::files::Checkout;
use super::survey::{Glance, Root, Survey};
use super::tree::Tree;
use crate::model::{BY_NAME, Kind, OWN_GROUP};
use crate::source::files::environment;
use crate::source::files::error::Loaded;
use crate::source::files::manifest::Manifest;
use crate::source::files::part::{Files, Lead, Part};

struct Family {
    mark: PathBuf,
    place: PathBuf,
    /// The name of a chart that nothing here installs.
    chart: Option<String>,
    members: Vec<Member>,
}

/// `number` tells the parts from those of other folders of the same command.
pub fn read(checkout: &Checkout<'_>, number: usize, into: &mut Files) -> Loaded<()> {
    let survey = Survey::of(checkout)?;
    // What deploys goes first, so that what it deploys is not also rendered alone.
    let (first, later): (Vec<Root>, Vec<Root>) = survey.roots(into)?.into_iter().partition(|it| survey.may_deploy(it));
    let mut families = render(checkout, first)?;
    let used: HashSet<&PathBuf> = families.iter().flat_map(Family::files).collect();
    let (mut loose, mut rest) = (BTreeMap::<PathBuf, Vec<PathBuf>>::new(), Vec::new());
    for root in later.into_iter().filter(|root| !used.contains(&root.mark)) {
        match root.job.source {
            Source::Files(files) => loose.entry(root.job.folder).or_default().extend(files),
            _ => rest.push(root),
        }
    }
    rest.extend(loose.into_iter().map(|(folder, files)| Root {
        mark: folder.clone(),
        place: folder.clone(),
        job: Job::new(Source::Files(files), &folder),
    }));
    families.extend(render(checkout, rest)?);
    report(&checkout.tree, survey.files, outermost(families), number, into);
    Ok(())
}

impl Family {
    fn files(&self) -> impl Iterator<Item = &PathBuf> {
        self.members.iter().flat_map(|it| it.rendered.sources.iter().chain(&it.rendered.inputs))
    }
}

/// Drops the roots that turn out to be brought in by another, or by something that they deploy themselves.
fn outermost(mut families: Vec<Family>) -> Vec<Family> {
    let mut users: HashMap<PathBuf, Vec<usize>> = HashMap::new();
    for (place, family) in families.iter().enumerate() {
        family.files().unique().for_each(|file| users.entry(file.clone()).or_default().push(place));
    }
    let mut dropped = HashSet::new();
    for (place, family) in families.iter().enumerate() {
        let is_other =
            |user: &usize| !dropped.contains(user) && families.get(*user).is_some_and(|it| it.mark != family.mark);
        if users.get(&family.mark).into_iter().flatten().any(is_other) {
            dropped.insert(place);
        }
    }
    for Family { members, .. } in &mut families {
        let Some((root, deployed)) = members.split_first() else { continue };
        let is_again = |it: &Member| root.rendered.sources.iter().all(|file| it.rendered.sources.contains(file));
        if !root.rendered.sources.is_empty() && deployed.iter().any(is_again) {
            members.remove(0);
        }
    }
    families.into_iter().enumerate().filter(|(place, _)| !dropped.contains(place)).map(|(_, it)| it).collect()
}

fn render(checkout: &Checkout<'_>, roots: Vec<Root>) -> Loaded<Vec<Family>> {
    let render = |Root { mark, place, mut job }: Root| {
        job.environment = environment::of(&checkout.tree.name(&place));
        let chart = if let Source::Chart(release) = &job.source { Some(release.name.clone()) } else { None };
        Ok(Family { mark, place, chart, members: family::render(checkout, job)? })
    };
    roots.into_par_iter().map(render).collect()
}

fn report(tree: &Tree<'_>, files: BTreeMap<PathBuf, Glance>, families: Vec<Family>, number: usize, into: &mut Files) {
    let (mut read, mut failed): (HashSet<String>, HashSet<String>) = Default::default();
    for Family { mark, place, chart, members } in families {
        for Member { deployer, folder, environment, mut rendered } in members {
            let inputs = rendered.inputs.iter().map(|path| tree.shown(path)).unique().collect_vec();
            let vpas = rendered.manifests.objects.iter().filter(|it| it.kind.is_vpa());
            let with_vpas = vpas.filter_map(|it| Some(it.location.as_ref()?.file.to_string())).collect_vec();
            read.extend(inputs.iter().filter(|_| !with_vpas.is_empty()).cloned().chain(with_vpas.iter().cloned()));
            failed.extend(rendered.failure.iter().flat_map(|_| &rendered.sources).map(|path| tree.shown(path)));
            let is_root = deployer.is_empty();
            let first_file = if inputs.is_empty() { rendered.sources.first() } else { Some(&mark) };
            let own_mark = first_file.filter(|_| is_root && place == folder).map(|path| tree.shown(path));
            // Whoever installs the chart may give it another name, namespace and values.
            let guess = chart.clone().filter(|_| is_root).map(|name| Lead { name, by: "chart", is_exact: false });
            let may_run = |it: &Manifest| Kind::WELL_KNOWN.contains(&it.kind) || it.kind.group == OWN_GROUP;
            if guess.is_some() && !rendered.manifests.objects.iter().any(may_run) {
                // A chart without any workload or remote dependency is meant to be installed beside another.
                let targets = rendered.manifests.objects.iter().filter_map(|it| it.target("")).collect_vec();
                targets.iter().for_each(|it| rendered.manifests.add_stand_in(BY_NAME, "release", &it.name));
            }
            rendered.leads.extend(guess);
            into.notes.append(&mut rendered.notes);
            into.parts.push(Part {
                id: format!("{number} {} {} {deployer} {}", tree.name(&mark), tree.name(&place), tree.name(&folder)),
                name: match is_root {
                    true => tree.shown(&place),
                    false => format!("{}, through {deployer}", tree.shown(&place)),
                },
                place: tree.name(&place),
                mark: own_mark,
                environment,
                manifests: rendered.manifests,
                inputs: inputs.into_iter().chain(rendered.influences).unique().collect(),
                leads: rendered.leads,
                failure: rendered.failure,
            });
        }
    }
    for (path, glance) in files {
        into.leads.extend(glance.leads);
        into.unread.extend(
            glance.has_vpa.then(|| tree.shown(&path)).filter(|name| !read.contains(name) || failed.contains(name)),
        );
    }
}
