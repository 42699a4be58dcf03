//! What a command knows of the files that it has read, and an answer does not.

use std::collections::HashMap;

use itertools::Itertools;

use crate::cli::render::terminal;
use crate::config::parse_namespace;
use crate::model::Key;
use crate::rules::findings::Finding;
use crate::source::files::{Contents, Location};

/// Beyond these, warnings are only counted.
const MAX_WARNINGS: usize = 10;

#[derive(Default)]
pub struct FileNotes {
    locations: HashMap<Key, Location>,
    roots: HashMap<Key, String>,
    /// The doubts that the user has been warned of.
    pub doubts: Vec<String>,
    /// The files that seem to hold VPAs, and gave none.
    pub unread: Vec<String>,
}

impl FileNotes {
    /// Takes the place of what is known of the same objects.
    pub fn add(&mut self, contents: &Contents) {
        self.warn(doubts(contents));
        self.locate(contents);
        self.unread.extend(contents.unread.iter().cloned());
    }

    pub fn locate(&mut self, contents: &Contents) {
        self.locations.extend(contents.locations.clone());
        self.roots.retain(|key, _| !contents.locations.contains_key(key));
        self.roots.extend(contents.roots.clone());
    }

    pub fn warn(&mut self, doubts: impl IntoIterator<Item = String>) {
        let new = doubts.into_iter().unique().filter(|doubt| !self.doubts.contains(doubt)).collect_vec();
        new.iter().take(MAX_WARNINGS).for_each(|doubt| terminal::warning(doubt));
        if new.len() > MAX_WARNINGS {
            terminal::warning(&format!("and {} more about the files, which -o json lists", new.len() - MAX_WARNINGS));
        }
        self.doubts.extend(new);
    }

    /// `changed` is where a change has caused the finding. Otherwise it goes where its object is written.
    pub fn place(&self, finding: &mut Finding, changed: Option<&Location>) {
        if let Some(location) = changed.or(self.locations.get(&finding.object)) {
            (finding.file, finding.line) = (Some(location.file.trim_start_matches("./").into()), Some(location.line));
        }
        finding.root = self.roots.get(&finding.object).cloned();
    }
}

/// What could not be read, and namespaces that no cluster would take.
pub fn doubts(contents: &Contents) -> impl Iterator<Item = String> {
    contents.unknown.iter().cloned().chain(odd_namespaces(contents.objects.keys()))
}

/// A typo in a namespace parts a VPA from its target.
pub fn odd_namespaces<'a>(keys: impl Iterator<Item = &'a Key>) -> impl Iterator<Item = String> {
    keys.filter(|key| !key.namespace.is_empty()).unique_by(|key| &key.namespace).filter_map(|key| {
        let cause = parse_namespace(&key.namespace).err()?;
        Some(format!("{} {}: {cause}; it is read as a namespace of its own", key.kind.name, key.name))
    })
}
