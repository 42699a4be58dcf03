//! Renders a root of the checkout, and then all that its objects deploy from the checkout, level by level.

use std::cell::LazyCell;
use std::collections::HashSet;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use serde_json::Value;

use super::deployer::{Deployer, Followed, Job, Source, deploys};
use super::fields::text_at;
use super::files::Checkout;
use super::known::{Known, Lookup};
use super::rendered::Rendered;
use super::variables::Variables;
use super::{application_set, helm, kustomize};
use crate::model::{Key, Kind};
use crate::source::files::error::Loaded;
use crate::source::files::installers::FLUX_OWN;
use crate::source::files::manifest::Manifest;
use crate::source::files::part::{Environment, Note};

/// A chart may deploy itself under ever new names.
const MAX_LEVELS: usize = 12;
const MAX_MEMBERS: usize = 10_000;

pub struct Member {
    /// What deploys the member, as in `Application argocd/web`. Empty for the root.
    pub deployer: String,
    pub folder: PathBuf,
    pub environment: Environment,
    pub rendered: Rendered,
}

/// What has asked for a job.
#[derive(Default)]
struct Parent {
    name: String,
    namespace: String,
    file: PathBuf,
    influences: Vec<String>,
}

/// The root comes first.
pub fn render(checkout: &Checkout<'_>, root: Job) -> Loaded<Vec<Member>> {
    let mut family = Family { checkout, known: Known::default(), followed: HashSet::new(), next: Vec::new() };
    let (mut members, mut jobs) = (Vec::new(), vec![(root, Parent::default())]);
    for level in 1..=MAX_LEVELS {
        let rendered: Vec<Rendered> =
            jobs.par_iter().map(|(job, _)| render_one(checkout, job)).collect::<Loaded<_>>()?;
        family.known.learn(rendered.iter().flat_map(|it| &it.manifests.objects));
        for ((job, parent), mut rendered) in jobs.into_iter().zip(rendered) {
            let Parent { name, namespace, file, influences } = parent;
            let lookup =
                Lookup { checkout, known: &family.known, namespace: &namespace, file: &file, used: influences.into() };
            job.post_build.iter().for_each(|it| Variables::of(it, &lookup).fill(&mut rendered.manifests));
            rendered.influences = lookup.used.take();
            rendered.inputs.extend((level > 1).then_some(file));
            let mut member = Member { deployer: name, folder: job.folder, environment: job.environment, rendered };
            family.follow_all(&mut member, level == MAX_LEVELS)?;
            members.push(member);
        }
        jobs = std::mem::take(&mut family.next);
    }
    Ok(members)
}

struct Family<'a> {
    checkout: &'a Checkout<'a>,
    known: Known,
    followed: HashSet<(Key, PathBuf)>,
    next: Vec<(Job, Parent)>,
}

impl Family<'_> {
    /// Takes the objects that it can follow out of the member, and queues their jobs.
    fn follow_all(&mut self, member: &mut Member, is_too_deep: bool) -> Loaded<()> {
        let (checkout, Member { folder, environment, rendered, .. }) = (self.checkout, member);
        let objects = std::mem::take(&mut rendered.manifests.objects);
        let objects = Vec::from_iter(objects.into_iter().flat_map(|it| with_applications(checkout, it)));
        environment.extend(objects.iter().find_map(own_sync));
        let shaping = LazyCell::new(|| Vec::from_iter(rendered.inputs.iter().map(|path| checkout.tree.shown(path))));
        let (mut kept, mut notes) = (Vec::new(), Vec::new());
        for manifest in objects {
            let Some(key) = deploys(&manifest.kind).then(|| manifest.key("")).flatten() else {
                kept.push(manifest);
                continue;
            };
            let (object, file) = (manifest.value(), file_of(checkout, &manifest, rendered, folder));
            let lookup = Lookup {
                checkout,
                known: &self.known,
                namespace: &key.namespace,
                file: &file,
                used: Vec::new().into(),
            };
            let mut found = follow(&Deployer { checkout, object: &object, file: &file, lookup: &lookup }, &key.kind)?;
            if !found.jobs.is_empty() && (is_too_deep || self.followed.len() > MAX_MEMBERS) {
                let text = format!("{key} is not followed: it is over {MAX_LEVELS} deep, or one of over {MAX_MEMBERS}");
                notes.push(Note { text, files: vec![checkout.tree.shown(&file)] });
                found = Followed::default();
            }
            for mut job in found.jobs.into_iter().filter(|job| self.followed.insert((key.clone(), job.folder.clone())))
            {
                // An Application for the cluster that it is in goes wherever its parent went.
                let own = std::mem::replace(&mut job.environment, environment.clone());
                job.environment
                    .extend(own.into_iter().filter(|(field, it)| !it.is_empty() || !environment.contains_key(field)));
                let influences = [&lookup.used.borrow()[..], &shaping].concat();
                let (name, namespace) = (key.to_string(), key.namespace.to_string());
                self.next.push((job, Parent { name, namespace, file: file.clone(), influences }));
            }
            kept.extend((!found.is_whole).then_some(manifest));
        }
        drop(shaping);
        rendered.manifests.objects = kept;
        rendered.notes.extend(notes);
        Ok(())
    }
}

fn follow(deployer: &Deployer<'_>, kind: &Kind) -> Loaded<Followed> {
    match &*kind.name {
        "Kustomization" => deployer.flux_kustomization(),
        "HelmRelease" => Ok(deployer.flux_release().unwrap_or_default()),
        "Application" => deployer.application(),
        _ => Ok(Followed::default()),
    }
}

fn render_one(checkout: &Checkout<'_>, job: &Job) -> Loaded<Rendered> {
    let mut rendered = match &job.source {
        Source::Kustomization(layer) => kustomize::render(checkout, layer)?,
        Source::Chart(release) => {
            let mut rendered = helm::render(checkout, release);
            if rendered.failure.is_some() && job.namespace.is_some() {
                rendered.manifests.add_stand_in(&release.namespace, "HelmChart", &release.name);
            }
            rendered
        }
        Source::Files(files) => {
            let mut rendered = Rendered::default();
            let read: Vec<_> = files.par_iter().map(|path| checkout.plain(path, false)).collect::<Loaded<_>>()?;
            files.iter().zip(read).for_each(|(path, plain)| rendered.add(path, &plain));
            rendered
        }
    };
    if let Some(namespace) = &job.namespace {
        rendered.manifests.objects.iter_mut().filter(|it| checkout.matters(it)).for_each(|it| it.default_to(namespace));
    }
    Ok(rendered)
}

fn with_applications(checkout: &Checkout<'_>, manifest: Manifest) -> Vec<Manifest> {
    let is_set = deploys(&manifest.kind) && manifest.kind.name == "ApplicationSet";
    let Some(applications) = is_set.then(|| application_set::applications(&checkout.tree, &manifest.value())).flatten()
    else {
        return vec![manifest];
    };
    applications.iter().map(|it| manifest.replaced_by(Kind::new(&manifest.kind.group, "Application"), it)).collect()
}

/// Each cluster that Flux has bootstrapped syncs a path of its own.
fn own_sync(manifest: &Manifest) -> Option<(String, String)> {
    let object: Value = (deploys(&manifest.kind) && manifest.key("")?.name == FLUX_OWN).then(|| manifest.value())?;
    Some((FLUX_OWN.into(), text_at(&object, "/spec/path")?.into()))
}

fn file_of(checkout: &Checkout<'_>, manifest: &Manifest, rendered: &Rendered, folder: &Path) -> PathBuf {
    let is_it = |path: &&PathBuf| {
        manifest.location.as_ref().is_some_and(|it| {
            path.file_name().is_some_and(|name| it.file.ends_with(&*name.to_string_lossy()))
                && *it.file == checkout.tree.shown(path)
        })
    };
    rendered.sources.iter().find(is_it).cloned().unwrap_or_else(|| folder.to_owned())
}
