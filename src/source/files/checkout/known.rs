//! The ConfigMaps and GitRepositories that Flux's objects refer to.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::Path;

use serde_json::Value;

use super::files::Checkout;
use super::tree::is_manifest;
use crate::model::Kind;
use crate::source::files::manifest::Manifest;

/// The ConfigMaps and GitRepositories that one root has brought in so far, by name.
#[derive(Default)]
pub struct Known(HashMap<String, Vec<Manifest>>);

impl Known {
    pub fn learn<'a>(&mut self, manifests: impl Iterator<Item = &'a Manifest>) {
        for manifest in manifests.filter(|it| it.kind == Kind::CONFIG_MAP || it.kind.name == "GitRepository") {
            let name = manifest.key("").map(|key| key.name.into()).unwrap_or_default();
            self.0.entry(name).or_default().push(manifest.clone());
        }
    }
}

/// Finds what one object refers to. The object is in `namespace` and is written in `file`.
pub struct Lookup<'a> {
    pub checkout: &'a Checkout<'a>,
    pub known: &'a Known,
    pub namespace: &'a str,
    pub file: &'a Path,
    /// The files in which something was found, as they are shown.
    pub used: RefCell<Vec<String>>,
}

impl Lookup<'_> {
    /// Looks in the object's own namespace, unless another is given. A manifest that names none may be in any.
    pub fn find(&self, kind: &str, namespace: Option<&str>, name: &str) -> Option<Value> {
        let namespace = namespace.unwrap_or(self.namespace);
        let is_it = |it: &&Manifest| {
            let is_there = |own: &str| namespace.is_empty() || own == namespace;
            it.kind.name == kind && it.key(namespace).is_some_and(|key| key.name == name && is_there(&key.namespace))
        };
        let beside = || {
            let files = std::fs::read_dir(self.file.parent()?).ok()?.flatten().map(|entry| entry.path());
            let mut read = files.filter(|it| is_manifest(it)).filter_map(|it| self.checkout.plain(&it, true).ok());
            read.find_map(|plain| plain.manifests.objects.iter().find(is_it).cloned())
        };
        let known = self.known.0.get(name).into_iter().flatten().rfind(is_it).cloned();
        let found = known.or_else(|| (kind == &*Kind::CONFIG_MAP.name).then(beside)?)?;
        self.used.borrow_mut().extend(found.location.as_ref().map(|it| it.file.to_string()));
        Some(found.value())
    }
}
