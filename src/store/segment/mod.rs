//! Segments: one class's history over one span, in an immutable file.
//!
//! A segment begins with its *base*, the last row of each object that was alive at its start. So
//! it answers for any moment of its span alone, and losing or deleting it costs no other moment.
//!
//! | Section | Key | Value |
//! |---|---|---|
//! | rows | object, first sequence number | a chunk of its rows |
//! | objects | object | the first and last moment at which it may exist |
//! | groups | kind, namespace | a [`Group`] |
//! | postings | index key, object's position | the first and last moment at which that may hold |
//! | journal | first sequence number and time | steps to each event, and its object's position |

mod build;
mod read;
mod table;

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub use build::{Builder, index_keys_of};
pub use read::Segment;

use super::format::catalogue::{ByClass, Catalogue, Listing};
use super::format::head::{Head, Point};
use super::format::{keys, records};
use crate::model::{Class, Kind};

/// What a segment holds of one kind in one namespace.
#[derive(Default, Serialize, Deserialize)]
pub struct Group {
    /// The positions of its objects.
    pub objects: std::ops::Range<u64>,
    pub events: u64,
    /// What those of its rows take up that the disk cap could remove.
    pub bytes: u64,
}

/// The store as it was when a segment was begun. Without sled, it is recovered from the latest.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Origin {
    pub head: Head,
    pub catalogue: Catalogue,
    /// Up to here, no row of the class was in sled alone.
    pub sealed: ByClass<Point>,
}

/// What a segment says of itself.
#[derive(Serialize, Deserialize)]
pub struct Summary {
    pub revision: u32,
    pub class: records::Class,
    pub listing: Listing,
    pub origin: Origin,
}

pub fn path(folder: &Path, class: Class, id: u64) -> PathBuf {
    folder.join(format!("{}{id:08}.segment", char::from(keys::class_byte(class))))
}

/// Whether the disk cap leaves an object's rows alone. Gaps and the sources' states say what the
/// rest of the history is worth, and take up next to nothing.
pub fn is_spared(object: &[u8]) -> bool {
    keys::is_gap(object) || object.starts_with(&keys::kind(&Kind::SOURCE))
}

pub fn files(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let files = std::fs::read_dir(folder).into_iter().flatten().flatten().map(|file| file.path());
    files.filter(|path| path.extension().is_some_and(|extension| extension == "segment"))
}
