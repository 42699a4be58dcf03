//! Saves what can be saved of a store whose sled is damaged.
//!
//! Nothing is lost if a running service has the unsealed rows in memory, or if sled's log can still be read.
//! Otherwise the store is made again from its segments, which describe themselves, and what was not
//! yet sealed becomes a gap.
//!
//! Each segment carries a copy of the head and the catalogue for this purpose. A store that is made from them gets
//! a new id, and its sequence numbers go on.

use std::cmp::Reverse;

use super::format_2;
use super::load::{fill_sled, load, rebuild_sled};
use super::progress::UNWATCHED;
use crate::model::{Class, Kind, Position, Read, Seq, SourceState, Sources, Time};
use crate::store::committed::{Committed, Contents};
use crate::store::engine::db::Db;
use crate::store::engine::folder::Folder;
use crate::store::engine::positions::{Positions, StoredPosition};
use crate::store::error::StoreError;
use crate::store::format::catalogue::{ByClass, ClassCatalogue, Loss, SegmentListing};
use crate::store::format::head::{Head, Point};
use crate::store::format::row::Row;
use crate::store::format::{FORMAT, REVISION, Record, codec, keys};
use crate::store::history::EventLog;
use crate::store::segment::{self, Origin, Segment, Summary};

/// `last` is the last commit, where the damage was found by a running service.
pub fn recover(folder: &Folder, cause: &str, last: Option<&Committed>) -> Result<(Db, Committed), StoreError> {
    if let Some(Committed { head, history, positions, .. }) = last.cloned() {
        match fill_sled(folder, &Contents { head, history, positions }, UNWATCHED).and_then(|()| load(folder)) {
            Err(error) if error.damage().is_some() => {}
            rebuilt => {
                return rebuilt.inspect(|_| tracing::warn!(cause, "made sled again from memory; nothing is lost"));
            }
        }
    }
    if folder.format().ok().flatten() == Some(FORMAT) || folder.segments().exists() {
        match rebuild_sled(folder, UNWATCHED).and_then(|()| load(folder)) {
            Err(error) if error.damage().is_some() => folder.set_aside(&folder.sled(), cause)?,
            rebuilt => {
                return rebuilt.inspect(|_| tracing::warn!(cause, "rebuilt the state and the indexes from the log"));
            }
        }
    } else {
        folder.set_aside(&folder.store(), cause)?;
    }
    let contents = from_segments(folder)?;
    folder.replace_sled(|new| Ok(contents.write_sled(new, UNWATCHED)?))?;
    tracing::error!(cause, "recovered the store from its segments; what was not yet sealed is lost");
    load(folder)
}

/// What each readable segment says of itself, the latest first. The others are set aside.
fn summaries(folder: &Folder) -> Result<Vec<Summary>, StoreError> {
    let decode = |bytes: &[u8]| format_2::summary(bytes)?.map_or_else(|| codec::decode(bytes), Ok);
    let mut summaries = Vec::new();
    for path in segment::files(&folder.segments()) {
        match Segment::check_file(path.clone(), decode)? {
            Ok(summary) if summary.revision > REVISION => return Err(StoreError::NewerRecords(summary.revision)),
            Ok(summary) => summaries.push(summary),
            Err(cause) => folder.set_aside(&path, &cause)?,
        }
    }
    summaries.sort_by_key(|summary| Reverse(summary.listing.id));
    Ok(summaries)
}

fn from_segments(folder: &Folder) -> Result<Contents, StoreError> {
    let (mut latest, mut found) = (None, ByClass::<Vec<SegmentListing>>::default());
    for Summary { class, listing, origin, .. } in summaries(folder)? {
        // Where a kill left two segments that overlap, the later segment has replaced the earlier.
        let listed = &mut found[class.model()];
        if listed.iter().all(|later| later.last.seq <= listing.after.seq || listing.last.seq <= later.after.seq) {
            listed.push(listing);
        }
        latest.get_or_insert(origin);
    }
    let is_empty = latest.is_none();
    let Origin { mut head, mut catalogue, sealed } = latest.unwrap_or_default();

    // No sequence number is given out again, as far as any is known to have been.
    let gap = Point { seq: head.seq.max(folder.mark()) + 1, time: Time::now().max(head.time) };
    let mut since = gap.time;
    for class in Class::ALL {
        let catalogued = &mut catalogue.classes[class];
        // The summary may have counted on a segment that has been damaged since.
        let counted_on = catalogued.sealed();
        relist(catalogued, std::mem::take(&mut found[class]));
        let whole = if catalogued.sealed().seq < counted_on.seq {
            catalogued.sealed()
        } else {
            catalogued.sealed().max(sealed[class])
        };
        since = since.min(whole.time);
        let gap_at = (class != Class::Changes).then_some(gap);
        match is_empty {
            true => catalogued.horizon = Point { seq: gap.seq - 1, ..gap },
            false => catalogued.losses.push(Loss { first: whole.seq + 1, until: gap, since: whole.time, gap_at }),
        }
    }
    catalogue.watched.extend(head.watching.take());
    catalogue.kinds.insert(keys::kind(&Kind::STORE));
    let began = if is_empty { gap.time } else { head.began };
    let mut history = EventLog { began, ..EventLog::default() };
    history.adopt(&folder.segments(), catalogue);
    history.logs[Class::Changes].recent.push(Row::of_damage(gap, (!is_empty).then_some(since))?);
    let head = Head { store_id: Head::new_id(), seq: gap.seq, time: gap.time, began, ready: false, ..head };
    Ok(Contents { positions: void_positions(&history, since.min(head.contact))?, head, history })
}

/// No watch can resume, but each listed source's gap must know when it began.
fn void_positions(history: &EventLog, contact: Time) -> Read<Positions> {
    let mut sources = Sources::default();
    for object in history.objects_at(&[Class::Changes], &keys::kind(&Kind::SOURCE), &[], Seq::MAX) {
        let record = history.current_at(&keys::Parts(&object?).object()?, Seq::MAX)?;
        record.iter().for_each(|record| sources.note(&record.object));
    }
    let position = Position { resource_version: String::new(), basis: String::new(), contact };
    let stored = StoredPosition { position, listed: None, is_void: true, trail: Default::default() };
    let listed = sources.iter().filter(|(_, state)| *state == SourceState::Listed);
    Ok(listed.map(|(source, _)| (source, stored.clone())).collect())
}

/// Lists the segments that were found. What is missing between them is lost, and before them expired.
fn relist(catalogued: &mut ClassCatalogue, mut found: Vec<SegmentListing>) {
    found.sort_by_key(|listing| (listing.last.seq, listing.id));
    for (earlier, later) in found.iter().zip(found.iter().skip(1)) {
        let Point { seq: first, time: since } = earlier.last;
        if first < later.after.seq && catalogued.losses.iter().all(|loss| loss.first != first) {
            catalogued.losses.push(Loss { first, until: later.after, since, gap_at: None });
        }
    }
    let cut_until = catalogued.cuts.values().map(|cut| cut.horizon.seq).max().unwrap_or(0);
    found.iter_mut().for_each(|listing| listing.has_cut_rows = listing.last.seq <= cut_until);
    let horizon = found.first().map_or(catalogued.horizon, |oldest| catalogued.horizon.max(oldest.after));
    catalogued.segments = found;
    catalogued.expire(horizon, catalogued.is_capped);
}
