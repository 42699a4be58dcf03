//! A kustomization with all that it names, in memory.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value;

use super::fields::Fields;
use super::plain::Plain;
use crate::source::files::part::Note;

pub const KUSTOMIZATIONS: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];
#[derive(Default)]
pub struct Layer {
    /// A digest of all that goes into it.
    pub id: String,
    pub folder: PathBuf,
    /// The copy, without its resources and components.
    pub fields: Fields,
    /// Other files that the copy names.
    pub files: Vec<(String, String)>,
    pub resources: Vec<(PathBuf, Arc<Plain>)>,
    /// Installers for what is left out. They go through kustomize as resources, and so get its namespace.
    pub stand_ins: Vec<Value>,
    pub bases: Vec<Arc<Layer>>,
    pub components: Vec<Arc<Layer>>,
    /// The kustomization, its patches and the like.
    pub inputs: Vec<PathBuf>,
    pub notes: Vec<Note>,
    /// Why this layer, or one below it, cannot be rendered.
    pub fault: Option<String>,
    pub is_component: bool,
    /// Whether the kustomization alters its resources.
    pub transforms: bool,
    /// Whether any resource is left out, here or below.
    pub is_partial: bool,
}

pub fn is_kustomization(path: &Path) -> bool {
    KUSTOMIZATIONS.iter().any(|name| path.ends_with(name))
}

pub fn kustomization_in(folder: &Path) -> Option<PathBuf> {
    KUSTOMIZATIONS.iter().map(|name| folder.join(name)).find(|it| it.is_file())
}

impl Layer {
    /// This layer first, and then each one below it, once.
    pub fn all(&self) -> Vec<&Self> {
        let (mut all, mut seen, mut next) = (Vec::new(), HashSet::new(), vec![self]);
        while let Some(layer) = next.pop() {
            all.push(layer);
            let below = layer.bases.iter().chain(&layer.components).rev();
            next.extend(below.filter(|it| seen.insert(&it.folder)).map(Arc::as_ref));
        }
        all
    }
}
