//! What a segment says of itself and of its groups.

use serde::{Deserialize, Serialize};

use crate::store::format::catalogue::{ByClass, Catalogue, SegmentListing};
use crate::store::format::head::{Head, Point};
use crate::store::format::records;

/// What a segment holds of one kind in one namespace.
#[derive(Default, Serialize, Deserialize)]
pub struct Group {
    /// The positions of the group's objects.
    pub objects: std::ops::Range<u64>,
    pub events: u64,
    /// The size of the group's rows that the disk cap could remove.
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

#[derive(Serialize, Deserialize)]
pub struct Summary {
    pub revision: u32,
    pub class: records::Class,
    pub listing: SegmentListing,
    pub origin: Origin,
}
