//! The catalogue: which segments there are, how far back history reaches, and when it was watched.
//!
//! The catalogue changes far less often than the head, and always in one commit, so a kill leaves each event
//! in exactly one place: a listed segment, or the log in sled beyond the last of those.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Index, IndexMut};

use serde::{Deserialize, Serialize};

use super::head::{Point, WatchedSpan};
use crate::model::{Class, Seq, Time};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Catalogue {
    pub classes: ByClass<ClassCatalogue>,
    /// Recommendations up to here are kept by the hour.
    pub thinned: Point,
    /// The stretches in which every source was current, oldest first. The head has the latest.
    pub watched: Vec<WatchedSpan>,
    /// Every kind that has had an entry, as keys encode it.
    pub kinds: BTreeSet<Vec<u8>>,
    /// Up to here the entries are format 1's, which kept every Job with the changes.
    pub migrated: Seq,
}

/// What is retained of one class.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ClassCatalogue {
    /// The segments, oldest first. Each begins where the last ends, unless something is lost between them.
    pub segments: Vec<SegmentListing>,
    /// The state at this point and all entries beyond it are retained, cuts and losses aside.
    pub horizon: Point,
    /// Whether it was the disk cap that moved the horizon last.
    pub is_capped: bool,
    /// The namespaces whose horizon the disk cap has moved further.
    pub cuts: BTreeMap<String, Cut>,
    pub losses: Vec<Loss>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SegmentListing {
    /// Names the file. A later segment has a higher one.
    pub id: u64,
    /// The segment has the state at `after`, and the rows from there through `last`.
    pub after: Point,
    pub last: Point,
    /// The segment's first and last event. Both are the default if it has none.
    pub first_event: Point,
    pub last_event: Point,
    pub events: u64,
    pub file_bytes: u64,
    /// The weight of the rows beyond `after`, and of those that the next segment must repeat.
    pub new_weight: u64,
    pub live_weight: u64,
    /// Whether the segment still has rows of a namespace that has been cut.
    pub has_cut_rows: bool,
    /// The oldest event that an identity beyond `after` is about. An older event's identities need not be sought here.
    pub oldest_identified: Option<Seq>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cut {
    pub horizon: Point,
    /// The kinds that lost rows, as keys encode them.
    pub kinds: BTreeSet<Vec<u8>>,
}

/// What damage has cost.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Loss {
    /// The moments from `first` up to `until`, which is whole again, cannot be answered.
    pub first: Seq,
    pub until: Point,
    pub since: Time,
    /// The last lost event, in whose place readers are shown a gap. `None` if the log has a gap.
    pub gap_at: Option<Point>,
}

impl ClassCatalogue {
    /// The end of the newest segment. Rows beyond it are in sled.
    pub fn sealed(&self) -> Point {
        self.segments.last().map_or_else(Point::default, |newest| newest.last)
    }

    /// Moves the horizon, and forgets what lies wholly before it. The newest segment stays: it has
    /// the state on which the log in sled builds.
    pub fn expire(&mut self, horizon: Point, is_capped: bool) {
        (self.horizon, self.is_capped) = (horizon, is_capped);
        let newest = self.segments.last().map(|newest| newest.id);
        self.segments.retain(|segment| segment.last.seq > horizon.seq || Some(segment.id) == newest);
        self.cuts.retain(|_, cut| cut.horizon.seq > horizon.seq);
        self.losses.retain(|loss| loss.until.seq > horizon.seq);
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ByClass<T> {
    changes: T,
    pods: T,
    recommendations: T,
    checkpoints: T,
}

impl<T> From<[T; 4]> for ByClass<T> {
    fn from([changes, pods, recommendations, checkpoints]: [T; 4]) -> Self {
        Self { changes, pods, recommendations, checkpoints }
    }
}

impl<T> Index<Class> for ByClass<T> {
    type Output = T;

    fn index(&self, class: Class) -> &T {
        match class {
            Class::Changes => &self.changes,
            Class::Pods => &self.pods,
            Class::Recommendations => &self.recommendations,
            Class::Checkpoints => &self.checkpoints,
        }
    }
}

impl<T> IndexMut<Class> for ByClass<T> {
    fn index_mut(&mut self, class: Class) -> &mut T {
        match class {
            Class::Changes => &mut self.changes,
            Class::Pods => &mut self.pods,
            Class::Recommendations => &mut self.recommendations,
            Class::Checkpoints => &mut self.checkpoints,
        }
    }
}

impl Catalogue {
    pub fn listings(&self) -> impl Iterator<Item = (Class, &SegmentListing)> {
        Class::ALL.into_iter().flat_map(|class| self.classes[class].segments.iter().map(move |it| (class, it)))
    }

    /// Whether some cut has yet to be carried out.
    pub fn has_cut_rows(&self) -> bool {
        self.listings().any(|(_, listing)| listing.has_cut_rows)
    }

    pub fn segment_bytes(&self) -> u64 {
        self.listings().map(|(_, listing)| listing.file_bytes).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::format::codec;

    /// The stores in `tests/stores/` are whole and small, so they have no cut and no loss.
    #[test]
    fn a_cut_and_a_loss_keep_their_released_bytes() {
        let point = |seq, time| Point { seq, time: Time(time) };
        let cut = Cut { horizon: point(1, 2), kinds: [b"kind".to_vec()].into() };
        let loss = Loss { first: 3, until: point(4, 5), since: Time(6), gap_at: Some(point(7, 8)) };
        let released = b"\x01\x04\x01\x04kind\x03\x04\x0a\x0c\x01\x07\x10";
        assert_eq!(codec::decode::<(Cut, Loss)>(released).unwrap(), (cut, loss));
    }
}
