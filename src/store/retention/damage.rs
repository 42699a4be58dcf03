//! A damaged segment is set aside, and its span is noted as lost.
//!
//! That costs the segment's events and the moments between them. The loss of a class's newest segment also costs
//! the moments since, but not their events.

use std::sync::Arc;

use itertools::Itertools;

use super::{Output, Task};
use crate::model::{Class, Read};
use crate::store::committed::Committed;
use crate::store::engine::db::Db;
use crate::store::engine::state;
use crate::store::error::StoreError;
use crate::store::format::catalogue::Loss;
use crate::store::format::head::Point;
use crate::store::format::part::Part;
use crate::store::format::row::Row;
use crate::store::history::Recent;
use crate::store::segment::Segment;
use crate::store::write::Writer;

impl Writer {
    /// Deals with one segment in which a read has found damage. Returns whether there was any.
    pub(super) fn set_damage_aside(&mut self) -> Result<bool, StoreError> {
        let store = Arc::clone(&self.store);
        let Some((class, segment, cause)) = find_damage(&*store.read()?) else { return Ok(false) };
        self.upkeep.cancel();
        let listing = &segment.listing;
        let gap_at = (listing.events > 0).then_some(listing.last_event);
        let mut loss = Loss { first: listing.after.seq, until: listing.last, since: listing.after.time, gap_at };

        // The recent rows build on the newest segment, so its live objects are taken from the state.
        let mut rebased = Vec::new();
        let committed = store.read()?;
        if committed.history.catalogue.classes[class].segments.last().is_some_and(|newest| newest.id == listing.id) {
            loss.until = committed.head.point();
            let mut recent =
                base_from_state(&*store.db()?, class, &committed.history.logs[class].recent, listing.last)?;
            recent.extend(committed.history.logs[class].recent.rows().cloned());
            let outputs = vec![Output { after: listing.last, last: loss.until, is_thinned: false }];
            let task = Task { class, inputs: Vec::new(), recent, replaces: Vec::new(), outputs };
            rebased = self.run_now(&task)?;
            self.anchors[class] = Default::default();
            self.fold_into_state(class)?;
        }

        store.folder.set_aside(segment.path(), &cause)?;
        self.write(|pending| {
            let catalogued = &mut pending.catalogue.to_mut().classes[class];
            catalogued.segments.retain(|other| other.id != listing.id);
            catalogued.segments.extend(rebased);
            catalogued.losses.push(loss);
            catalogued.losses.sort_by_key(|loss| loss.first);
            Ok(true)
        })
    }
}

fn find_damage(committed: &Committed) -> Option<(Class, Arc<Segment>, String)> {
    Class::ALL.into_iter().find_map(|class| {
        let mut segments = committed.history.logs[class].segments.iter();
        segments.find_map(|segment| Some((class, Arc::clone(segment), segment.damage()?.to_owned())))
    })
}

/// The last row of `class` of each live object that has had none since `after`.
fn base_from_state(db: &Db, class: Class, recent: &Recent, after: Point) -> Read<Vec<Row>> {
    let rows = state::pages(db, class, &[]).map(|page| state::rows(&page?)).flatten_ok();
    let base = rows.filter_ok(|row| recent.rows_of(&row.object, 0).next().is_none());
    // A correction of times leaves the state as it is.
    base.map_ok(|row| Row { time: row.time.min(after.time), ..row }).collect()
}
