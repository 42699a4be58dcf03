//! The one way in which segments are made: from other segments and recent rows, in one pass each.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::thin::Thinning;
use crate::failpoint;
use crate::model::{Class, Seq};
use crate::store::error::StoreError;
use crate::store::format::catalogue::{Catalogue, SegmentListing};
use crate::store::format::head::Point;
use crate::store::format::keys;
use crate::store::format::part::{Iter, Part, merged};
use crate::store::format::row::{Role, Row};
use crate::store::segment::{self, Builder, Origin, Segment};

pub struct Task {
    pub class: Class,
    /// The segments to read, oldest first and without holes.
    pub inputs: Vec<Arc<Segment>>,
    /// The unsealed rows, which follow the inputs.
    pub recent: Vec<Row>,
    /// The segments that the outputs take the place of. A seal may only read its input.
    pub replaces: Vec<u64>,
    pub outputs: Vec<Output>,
}

#[derive(Clone, Copy)]
pub struct Output {
    pub after: Point,
    /// A row that claims a later time than this point is dated back to it.
    pub last: Point,
    pub is_thinned: bool,
}

impl Task {
    /// Writes the outputs as segments from `first_id` on. If it fails, it leaves no file.
    pub fn run(
        &self,
        folder: &Path,
        first_id: u64,
        origin: &Origin,
        is_cancelled: &AtomicBool,
    ) -> Result<Vec<SegmentListing>, StoreError> {
        let (mut recent, mut origin) = (Vec::from_iter(&self.recent), origin.clone());
        recent.sort_unstable_by(|a, b| a.by_object_and_seq(b));
        self.note_thinning(&mut origin.catalogue);
        let outputs = (first_id..).zip(&self.outputs);
        let written =
            outputs.clone().map(|(id, output)| self.write(folder, id, output, &recent, &origin, is_cancelled));
        written.collect::<Result<_, _>>().inspect_err(|_| {
            outputs.for_each(|(id, _)| drop(std::fs::remove_file(segment::path(folder, self.class, id))));
        })
    }

    fn write(
        &self,
        folder: &Path,
        id: u64,
        output: &Output,
        recent: &[&Row],
        origin: &Origin,
        is_cancelled: &AtomicBool,
    ) -> Result<SegmentListing, StoreError> {
        let catalogued = &origin.catalogue.classes[self.class];
        let after = output.after.max(catalogued.horizon.min(output.last));
        // A base that stays a base is left as it is: a migrated one says more than the last rows.
        let has_same_base = self.inputs.first().is_none_or(|first| first.listing.after.seq >= after.seq);
        let base = if has_same_base { 0 } else { after.seq };
        let mut segment = Builder::create(folder, self.class, id, after, output.last)?;
        let mut thinning = Thinning::beyond(if output.is_thinned { after.seq } else { Seq::MAX });

        // A history shows an object's last change from before the horizon, so that keeps its identity.
        let mut lasting_changes = HashSet::new();
        let recent: Iter<'_, Row> = Box::new(recent.iter().map(|&row| Ok(row.clone())));
        let parts = self.inputs.iter().map(|input| input.all_rows()).chain([recent]);
        let mut rows = merged(parts, Row::by_object_and_seq).peekable();
        while let Some(row) = rows.next() {
            if is_cancelled.load(Ordering::Relaxed) {
                return Err(StoreError::Refused("the upkeep was cancelled".into()));
            }
            let row = row?;
            let is_ahead = row.seq <= output.last.seq && row.time > output.last.time;
            let row = if is_ahead { row.dated_back_to(output.last.time)? } else { row };
            let cut = (!catalogued.cuts.is_empty() && !keys::is_spared(&row.object)).then(|| row.key()).transpose()?;
            let cut = cut.and_then(|key| catalogued.cuts.get(key.namespace.as_str())).map_or(0, |cut| cut.horizon.seq);
            // Up to here, an object keeps only the row that still holds.
            let folded = base.max(cut);
            let is_superseded = |next: &Row| next.object == row.object && next.seq <= folded;
            let is_over = match row.identified()? {
                Some(event) => output.is_thinned || row.seq <= folded && !lasting_changes.contains(&event),
                None if row.seq > folded => false,
                None => !row.role.lasts() || matches!(rows.peek(), Some(Ok(it)) if is_superseded(it)),
            };
            if !is_over && row.seq <= folded && row.role == Role::Version && self.class == Class::Changes {
                lasting_changes.insert(row.seq);
            }
            if !is_over && row.seq <= output.last.seq && cut < output.last.seq.max(1) {
                thinning.push(row, cut, |row| segment.push(row))?;
            }
        }
        thinning.flush(|row| segment.push(row))?;
        let written = segment.finish(origin);
        failpoint::pass(if output.is_thinned { "thinning" } else { "sealing" });
        written
    }

    fn note_thinning(&self, catalogue: &mut Catalogue) {
        let thinned = self.outputs.iter().filter(|output| output.is_thinned).map(|output| output.last);
        catalogue.thinned = thinned.fold(catalogue.thinned, Ord::max);
    }

    /// Lists what [`Self::run`] wrote in the place of what it replaces.
    pub fn install(&self, written: Vec<SegmentListing>, catalogue: &mut Catalogue) {
        self.note_thinning(catalogue);
        let catalogued = &mut catalogue.classes[self.class];
        catalogued.segments.retain(|listing| !self.replaces.contains(&listing.id));
        catalogued.segments.extend(written);
        catalogued.segments.sort_by_key(|listing| (listing.last.seq, listing.id));
    }
}
