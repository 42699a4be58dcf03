//! What rendering one kustomization, chart or set of loose files gives.

use std::path::{Path, PathBuf};

use super::plain::Plain;
use super::tree::Tree;
use crate::source::files::manifests::Manifests;
use crate::source::files::part::{Lead, Note};

#[derive(Default)]
pub struct Rendered {
    pub manifests: Manifests,
    /// The files in which the objects are written.
    pub sources: Vec<PathBuf>,
    /// The other files that shape the objects, the outermost first.
    pub inputs: Vec<PathBuf>,
    pub notes: Vec<Note>,
    pub leads: Vec<Lead>,
    /// The files that shape what deploys the objects, and those with its values or variables, by the names under which
    /// they are shown.
    pub influences: Vec<String>,
    pub failure: Option<Note>,
}

impl Rendered {
    pub fn add(&mut self, path: &Path, plain: &Plain) {
        self.manifests.append(plain.manifests.clone());
        self.sources.push(path.to_owned());
        self.notes.extend(plain.note.clone());
        self.leads.extend(plain.leads.iter().cloned());
    }

    /// A failed rendering loses its objects, which would be wrong as they are written.
    pub fn failed(mut self, tree: &Tree<'_>, text: String) -> Self {
        let files = self.inputs.iter().chain(&self.sources).map(|path| tree.shown(path)).collect();
        let note = Note { text, files };
        self.notes.push(note.clone());
        Self { manifests: Manifests::default(), failure: Some(note), ..self }
    }
}
