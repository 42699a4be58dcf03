//! The files of one checkout, each read once.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;

use super::layer::Layer;
use super::plain::{self, Plain};
use super::tree::Tree;
use crate::model::Kind;
use crate::model::builtin::is_builtin_group;
use crate::source::files::error::Loaded;
use crate::source::files::installers;
use crate::source::files::manifest::Manifest;
use crate::source::files::reader::Reader;

pub struct Checkout<'a> {
    pub reader: &'a Reader<'a>,
    pub tree: Tree<'a>,
    /// A base may be broken, or the change that mends it could not pass.
    is_base: bool,
    /// The files that have been read, by path and by whether kustomize is to read the file.
    plain: Mutex<HashMap<(PathBuf, bool), Arc<Plain>>>,
    pub layers: Mutex<HashMap<PathBuf, Arc<Layer>>>,
}

impl<'a> Checkout<'a> {
    pub fn new(reader: &'a Reader<'a>, tree: Tree<'a>, is_base: bool) -> Self {
        Self { reader, tree, is_base, plain: Mutex::default(), layers: Mutex::default() }
    }

    pub fn plain(&self, path: &Path, is_kustomized: bool) -> Loaded<Arc<Plain>> {
        let key = (path.to_owned(), is_kustomized);
        if let Some(known) = self.plain.lock().get(&key) {
            return Ok(Arc::clone(known));
        }
        let read = Arc::new(plain::read(&self.tree, path, is_kustomized, self.is_base)?);
        self.plain.lock().insert(key, Arc::clone(&read));
        Ok(read)
    }

    /// Whether any rule reads such an object.
    pub fn matters(&self, manifest: &Manifest) -> bool {
        let kind = &manifest.kind;
        let is_kept = Kind::built_in().any(|it| it == kind) && *kind != Kind::CONFIG_MAP;
        is_kept || !is_builtin_group(&kind.group) && !installers::is_bystander(kind)
    }
}
