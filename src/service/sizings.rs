//! The sizing reports that were last asked for, by namespace, each for as long as nothing in it changes.

use std::ops::RangeInclusive;
use std::sync::Arc;

use quick_cache::sync::{Cache, DefaultLifecycle};
use quick_cache::{DefaultHashBuilder, OptionsBuilder, Weighter};

use crate::budget;
use crate::model::{ClusterApi, Seq};
use crate::rules::sizing::{Inventory, Report};
use crate::rules::{Read, View};
use crate::store::Snapshot;

/// About 48 MiB.
const MAX_ROWS: u64 = 64_000;

/// By namespace, and by whether it is of the past, so that a look back does not cost the present its place.
pub struct Sizings(Cache<(String, bool), Kept, ByRows>);

#[derive(Clone)]
struct Kept {
    store_id: String,
    /// The states that it is known to be true of.
    holds: RangeInclusive<Seq>,
    inventory: Arc<Inventory>,
    report: Arc<Report>,
}

#[derive(Clone)]
struct ByRows;

impl<K> Weighter<K, Kept> for ByRows {
    fn weight(&self, _: &K, kept: &Kept) -> u64 {
        kept.report.workloads.iter().fold(1, |rows, it| rows + 1 + it.containers.len() as u64)
    }
}

impl Sizings {
    pub fn new() -> Self {
        // With several shards, a large namespace would fit in none.
        let options = OptionsBuilder::new().shards(1).estimated_items_capacity(256).weight_capacity(MAX_ROWS).build();
        Self(match options {
            Ok(options) => {
                Cache::with_options(options, ByRows, DefaultHashBuilder::default(), DefaultLifecycle::default())
            }
            Err(_) => Cache::with_weighter(256, MAX_ROWS, ByRows),
        })
    }

    /// `view` is the whole of the namespace at `seq`, which is no later than the snapshot.
    pub fn report(
        &self,
        snapshot: &Snapshot<'_>,
        (view, seq): (&dyn View, Seq),
        namespace: &str,
        api: &ClusterApi,
    ) -> Read<Arc<Report>> {
        let (head, revisions) = (snapshot.head(), snapshot.revisions());
        let mut inventory = None;
        for slot in [false, true].map(|is_past| (namespace.to_owned(), is_past)) {
            let Some(kept) = self.0.get(&slot).filter(|it| it.store_id == head.store_id) else { continue };
            let (from, until) = (*kept.holds.start(), *kept.holds.end());
            if kept.holds.contains(&seq) {
                return Ok(kept.report);
            } else if from <= seq && revisions.last_in(namespace) <= until {
                // The later pages of this answer may be asked for as of now, when that is the past.
                self.0.insert(slot, Kept { holds: from..=head.seq, ..kept.clone() });
                return Ok(kept.report);
            } else if from <= seq && revisions.last_beside_vpas_in(namespace) <= until {
                inventory = Some(kept.inventory);
            }
        }
        budget::for_keeping(|| {
            let inventory = inventory.map_or_else(|| Inventory::of(view, namespace, api).map(Arc::new), Ok)?;
            let report = Arc::new(inventory.report(view)?);
            // A request can name any namespace, and only real ones may take up room.
            if report.workloads.len() + report.loose_pods > 0 {
                let kept =
                    Kept { store_id: head.store_id.clone(), holds: seq..=seq, inventory, report: Arc::clone(&report) };
                self.0.insert((namespace.to_owned(), seq < head.seq), kept);
            }
            Ok(report)
        })
    }
}
