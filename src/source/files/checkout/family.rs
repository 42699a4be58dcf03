//! Renders a root of the checkout, and then all that its objects deploy from the checkout, level by level.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use serde_json::Value;

use super::deployer::{Deployer, Followed, Job, Source, deploys};
use super::fields::text_at;
use super::files::{Checkout, Rendered};
use super::variables::Variables;
use super::{application_set, helm, kustomize};
use crate::model::Kind;
use crate::source::files::error::Loaded;
use crate::source::files::installers::FLUX_OWN;
use crate::source::files::manifest::Manifest;
use crate::source::files::part::{Environment, Note};

/// A chart may deploy itself under ever new names.
const MAX_LEVELS: usize = 12;
const MAX_MEMBERS: usize = 10_000;

pub struct Member {
    /// What deploys it, as in `Application argocd/web`. Empty for the root.
    pub deployer: String,
    pub folder: PathBuf,
    pub environment: Environment,
    pub rendered: Rendered,
}

/// A job, with its deployer's name and file.
type Ordered = (Job, String, Option<PathBuf>);

/// The root comes first.
pub fn render(checkout: &Checkout<'_>, root: Job) -> Loaded<Vec<Member>> {
    let (mut members, mut next): (Vec<Member>, Vec<Ordered>) = (Vec::new(), vec![(root, String::new(), None)]);
    let (mut known, mut followed): (HashMap<(String, String), Manifest>, _) = (HashMap::new(), HashSet::new());
    for level in 1.. {
        let jobs = std::mem::take(&mut next);
        let rendered: Vec<Rendered> =
            jobs.par_iter().map(|(job, ..)| render_one(checkout, job)).collect::<Loaded<_>>()?;
        let sources = rendered.iter().flat_map(|it| &it.manifests.objects);
        let sources = sources.filter(|it| it.kind == Kind::CONFIG_MAP || it.kind.name == "GitRepository");
        known.extend(sources.filter_map(|it| Some(((it.kind.name.to_string(), it.key("")?.name.into()), it.clone()))));
        let lookup = |kind: &str, name: &str| known.get(&(kind.to_owned(), name.to_owned())).map(Manifest::value);

        for ((job, deployer, file), mut rendered) in jobs.into_iter().zip(rendered) {
            let Job { folder, post_build, mut environment, .. } = job;
            post_build.iter().for_each(|it| Variables::of(it, &lookup).fill(&mut rendered.manifests));
            rendered.inputs.extend(file);
            let objects = std::mem::take(&mut rendered.manifests.objects);
            let objects = Vec::from_iter(objects.into_iter().flat_map(|it| with_applications(checkout, it)));
            environment.extend(objects.iter().find_map(own_sync));
            for manifest in objects {
                let Some(key) = deploys(&manifest.kind).then(|| manifest.key("")).flatten() else {
                    rendered.manifests.objects.push(manifest);
                    continue;
                };
                let (object, file) = (manifest.value(), file_of(checkout, &manifest, &rendered, &folder));
                let mut found =
                    follow(&Deployer { checkout, object: &object, file: &file, lookup: &lookup }, &manifest.kind)?;
                if level == MAX_LEVELS || followed.len() > MAX_MEMBERS {
                    let text =
                        format!("{key} is not followed: it is over {MAX_LEVELS} deep, or one of over {MAX_MEMBERS}");
                    rendered
                        .notes
                        .extend(found.jobs.first().map(|_| Note { text, files: vec![checkout.tree.shown(&file)] }));
                    found = Followed::default();
                }
                for mut job in found.jobs.into_iter().filter(|job| followed.insert((key.clone(), job.folder.clone()))) {
                    // An Application for the cluster that it is in goes wherever its parent went.
                    let own = std::mem::replace(&mut job.environment, environment.clone());
                    job.environment.extend(
                        own.into_iter().filter(|(field, it)| !it.is_empty() || !environment.contains_key(field)),
                    );
                    next.push((job, key.to_string(), Some(file.clone())));
                }
                rendered.manifests.objects.extend((!found.is_whole).then_some(manifest));
            }
            members.push(Member { deployer, folder, environment, rendered });
        }
        if next.is_empty() {
            break;
        }
    }
    Ok(members)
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
            if rendered.is_failed && job.namespace.is_some() {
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
