//! Meeting the disk cap: the namespace that uses the most gives first, until it uses no more than
//! the next.
//!
//! A namespace gives up its recommendations, then its pods, its checkpoints and its changes, each oldest first and
//! a segment at a time. A class's newest segment is never touched, since it has the live objects.

use std::collections::{BTreeMap, BTreeSet, BinaryHeap, VecDeque};
use std::sync::Arc;

use bytesize::ByteSize;

use crate::model::{Class, Read};
use crate::store::format::catalogue::{ByClass, Catalogue};
use crate::store::format::head::Point;
use crate::store::format::keys;
use crate::store::segment::Segment;

const GIVEN_UP_IN_ORDER: [Class; 4] = [Class::Recommendations, Class::Pods, Class::Checkpoints, Class::Changes];

/// The percentage of the cap that history and the present get together. The rest is room for sled to grow and for
/// the segment being written.
const FILLED_PERCENT: u64 = 85;
/// What an edit to the largest object that etcd takes may ask to be free, which a small volume must leave too.
const LARGEST_COMMIT_ROOM: u64 = 64 << 20;

/// The cap that keeps a folder of this size within its volume, given the last one that was worked out in this run.
///
/// The cap never falls, and it starts where it takes no history, unless the folder holds most of the volume. So a
/// neighbour that fills the disk can stop history from growing, but cannot eat it.
pub fn of_volume(last: Option<u64>, size: u64, (free, total): (u64, u64)) -> u64 {
    let held = last.unwrap_or_else(|| size.div_ceil(FILLED_PERCENT).saturating_mul(100).min(total / 2));
    let room = size.saturating_add(free);
    held.max(room - (room / 10).max(LARGEST_COMMIT_ROOM.min(room / 2)))
}

/// How many bytes of history must go for the folder, which now takes up `size`, to stay under `cap`.
pub fn excess(catalogue: &Catalogue, size: u64, cap: u64) -> u64 {
    let closed = Class::ALL.into_iter().flat_map(|class| catalogue.classes[class].segments.iter().rev().skip(1));
    let history: u64 = closed.map(|listing| listing.file_bytes).sum();
    // Should the present alone fill the cap, history still gets a quarter.
    let allowed = (cap / 100 * FILLED_PERCENT).saturating_sub(size.saturating_sub(history)).max(cap / 4);
    // A twentieth more than is needed, so that cuts are few.
    if history > allowed { history - allowed / 20 * 19 } else { 0 }
}

/// Why the cap cannot be met, if history has already given what it can.
pub fn shortfall(size: u64, cap: u64) -> Option<String> {
    let (needed, limit) = (ByteSize(size.saturating_mul(2)), ByteSize(cap));
    (size > cap).then(|| {
        format!("the folder exceeds --max-disk ({limit}), and live objects are never pruned; raise it to {needed}")
    })
}

/// What one namespace has in one segment.
struct Share {
    class: Class,
    segment: u64,
    last: Point,
    bytes: u64,
    kinds: BTreeSet<Vec<u8>>,
}

#[derive(Default)]
pub struct Cuts {
    taken: Vec<(String, Share)>,
    /// The segments in which some namespace keeps something.
    kept: BTreeSet<u64>,
    considered: BTreeSet<u64>,
}

/// Chooses what to cut so that about `excess` bytes are freed.
pub fn choose(segments: &ByClass<Vec<Arc<Segment>>>, excess: u64) -> Read<Cuts> {
    let (mut users, mut cuts) = (BTreeMap::<String, (u64, VecDeque<Share>)>::new(), Cuts::default());
    for class in GIVEN_UP_IN_ORDER {
        for (place, segment) in (1..).zip(&segments[class]) {
            let is_closed = place < segments[class].len();
            cuts.considered.extend(is_closed.then_some(segment.listing.id));
            for (namespace, share) in shares(class, segment)? {
                let (used, can_give) = users.entry(namespace).or_default();
                *used += share.bytes;
                can_give.extend(is_closed.then_some(share));
            }
        }
    }
    let mut largest: BinaryHeap<(u64, String)> = users.iter().map(|(name, (used, _))| (*used, name.clone())).collect();
    let mut freed = 0;
    while freed < excess
        && let Some((used, namespace)) = largest.pop()
    {
        if let Some(share) = users.get_mut(&namespace).and_then(|(_, can_give)| can_give.pop_front()) {
            freed += share.bytes;
            largest.push((used - share.bytes, namespace.clone()));
            cuts.taken.push((namespace, share));
        }
    }
    cuts.kept = users.values().flat_map(|(_, left)| left).map(|share| share.segment).collect();
    Ok(cuts)
}

/// About the size that a segment will have once its cut rows are gone.
pub fn size_after_cuts(catalogue: &Catalogue, class: Class, segment: &Segment) -> Read<u64> {
    let is_cut = |namespace: &String| {
        catalogue.classes[class].cuts.get(namespace).is_some_and(|cut| segment.listing.last.seq <= cut.horizon.seq)
    };
    let cut = shares(class, segment)?.into_iter().filter(|(namespace, _)| is_cut(namespace));
    Ok(segment.listing.file_bytes.saturating_sub(cut.map(|(_, share)| share.bytes).sum()))
}

/// Gives up one whole segment, whoever has rows in it. Returns whether there was any to give.
pub fn drop_oldest(catalogue: &mut Catalogue) -> bool {
    let oldest = GIVEN_UP_IN_ORDER.into_iter().find_map(|class| match &catalogue.classes[class].segments[..] {
        [oldest, _, ..] => Some((class, oldest.last.max(catalogue.classes[class].horizon))),
        _ => None,
    });
    oldest.inspect(|(class, horizon)| catalogue.classes[*class].expire(*horizon, true)).is_some()
}

/// Divides a segment's size among its namespaces, by what their rows take up.
fn shares(class: Class, segment: &Segment) -> Read<BTreeMap<String, Share>> {
    let (groups, listing, mut shares) = (segment.all_groups()?, &segment.listing, BTreeMap::new());
    let total: u64 = groups.iter().map(|(_, group)| group.bytes).sum();
    for (key, group) in groups.iter().filter(|(_, group)| group.bytes > 0) {
        let kind = keys::Parts(key).kind_bytes()?;
        let empty = || Share { class, segment: listing.id, last: listing.last, bytes: 0, kinds: BTreeSet::new() };
        let share = shares.entry(keys::rest(key, kind).text()?.into()).or_insert_with(empty);
        share.bytes += group.bytes.saturating_mul(listing.file_bytes) / total;
        share.kinds.insert(kind.to_vec());
    }
    Ok(shares)
}

impl Cuts {
    /// Moves the horizons. The rows go later, so a query is refused before anything that it needs.
    pub fn install(self, catalogue: &mut Catalogue) {
        let mut cut_segments = BTreeSet::new();
        for (namespace, share) in self.taken {
            let cut = catalogue.classes[share.class].cuts.entry(namespace).or_default();
            cut.horizon = cut.horizon.max(share.last);
            cut.kinds.extend(share.kinds);
            cut_segments.insert(share.segment);
        }
        for class in Class::ALL {
            let catalogued = &mut catalogue.classes[class];
            catalogued
                .segments
                .iter_mut()
                .for_each(|listing| listing.has_cut_rows |= cut_segments.contains(&listing.id));
            let emptied = catalogued
                .segments
                .iter()
                .take_while(|it| self.considered.contains(&it.id) && !self.kept.contains(&it.id));
            match emptied.last().map(|listing| listing.last) {
                Some(horizon) if horizon > catalogued.horizon => catalogued.expire(horizon, true),
                _ => catalogued.expire(catalogued.horizon, catalogued.is_capped),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const GIB: u64 = 1 << 30;

    #[test]
    fn a_folder_gets_most_of_the_room_that_its_neighbours_leave() {
        assert_eq!(of_volume(None, 10 * GIB, (30 * GIB, 100 * GIB)), 36 * GIB);
    }

    #[test]
    fn a_neighbour_that_grows_does_not_lower_the_cap() {
        assert_eq!(of_volume(Some(36 * GIB), 20 * GIB, (0, 100 * GIB)), 36 * GIB);
    }

    #[test]
    fn a_start_on_a_disk_that_a_neighbour_has_filled_takes_no_history() {
        assert_eq!(of_volume(None, 17 * GIB, (0, 100 * GIB)) / 100 * FILLED_PERCENT / GIB, 17);
    }

    #[test]
    fn a_folder_that_has_filled_the_volume_gives_way() {
        assert_eq!(of_volume(None, 100 * GIB, (0, 100 * GIB)), 90 * GIB);
    }
}
