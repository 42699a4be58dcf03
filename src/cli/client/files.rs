//! What a command knows of the files that it has read, and an answer does not.

use std::collections::HashMap;

use itertools::Itertools;

use crate::cli::render::terminal;
use crate::config::parse_namespace;
use crate::model::Key;
use crate::source::files::{Contents, Location};

/// Beyond these, warnings are only counted.
const MAX_WARNINGS: usize = 10;

#[derive(Default)]
pub struct FileNotes {
    pub locations: HashMap<Key, Location>,
    /// They have been warned of.
    pub doubts: Vec<String>,
}

impl FileNotes {
    /// Of an object that is in several, the first location counts.
    pub fn add(&mut self, contents: &Contents) {
        let new = doubts(contents).filter(|doubt| !self.doubts.contains(doubt)).collect_vec();
        new.iter().take(MAX_WARNINGS).for_each(|doubt| terminal::warning(doubt));
        if new.len() > MAX_WARNINGS {
            terminal::warning(&format!("and {} more about the files", new.len() - MAX_WARNINGS));
        }
        self.doubts.extend(new);
        for (key, location) in &contents.locations {
            self.locations.entry(key.clone()).or_insert_with(|| location.clone());
        }
    }
}

/// What could not be read, and namespaces that no cluster would take: a typo there parts a VPA from its target.
pub fn doubts(contents: &Contents) -> impl Iterator<Item = String> {
    let firsts = contents.objects.keys().filter(|key| !key.namespace.is_empty()).unique_by(|key| &key.namespace);
    let namespaces = firsts.filter_map(|key| {
        let cause = parse_namespace(&key.namespace).err()?;
        Some(format!("{} {}: {cause}; it is read as a namespace of its own", key.kind.name, key.name))
    });
    contents.unknown.iter().cloned().chain(namespaces)
}
