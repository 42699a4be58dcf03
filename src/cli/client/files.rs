//! What a command knows of the files that it has read, and an answer does not.

use std::collections::HashMap;

use itertools::Itertools;

use super::local::doubts;
use crate::cli::render::terminal;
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
        new.iter().take(MAX_WARNINGS).for_each(|doubt| terminal::complain("warning", doubt));
        if new.len() > MAX_WARNINGS {
            terminal::complain("warning", &format!("and {} more about the files", new.len() - MAX_WARNINGS));
        }
        self.doubts.extend(new);
        for (key, location) in &contents.locations {
            self.locations.entry(key.clone()).or_insert_with(|| location.clone());
        }
    }
}
