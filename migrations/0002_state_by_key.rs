//! The reader of format 2. That format is frozen, and so is this.
//!
//! Its segments and backups are as they are now, but that their catalogue has no class for checkpoints. In its sled,
//! the log's blocks are not compressed, and the positions are in a tree named `checkpoints`. The state has a key for
//! each object, and like the index says nothing that the log does not.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use serde::Deserialize;

use super::progress::Progress;
use super::verify;
use crate::model::{Read, Seq};
use crate::store::committed::Contents;
use crate::store::engine::batch::{Batch, Tree};
use crate::store::engine::db::Db;
use crate::store::engine::folder::{Folder, SEGMENTS, SLED};
use crate::store::engine::guarded::{Load, Sled};
use crate::store::engine::positions::StoredPosition;
use crate::store::error::{Doing, StoreError};
use crate::store::format::catalogue::{Catalogue, ClassCatalogue, SegmentListing};
use crate::store::format::head::{Head, Point, WatchedSpan};
use crate::store::format::{codec, records};
use crate::store::segment::{self, Origin, Summary};

/// The revision of the records in this format's segments.
const REVISION: u32 = 1;

#[derive(Deserialize)]
struct OldCatalogue([ClassCatalogue; 3], Point, Vec<WatchedSpan>, BTreeSet<Vec<u8>>, Seq);

impl From<OldCatalogue> for Catalogue {
    fn from(OldCatalogue([changes, pods, recommendations], thinned, watched, kinds, migrated): OldCatalogue) -> Self {
        let classes = [changes, pods, recommendations, ClassCatalogue::default()].into();
        Self { classes, thinned, watched, kinds, migrated }
    }
}

/// What a segment says of itself, if it is of this format. A migration leaves segments as they are.
pub fn summary(bytes: &[u8]) -> Read<Option<Summary>> {
    if codec::decode::<u32>(bytes)? > REVISION {
        return Ok(None);
    }
    type Old = (u32, records::Class, SegmentListing, Head, OldCatalogue, [Point; 3]);
    let (revision, class, listing, head, catalogue, [changes, pods, recommendations]) = codec::decode::<Old>(bytes)?;
    let sealed = [changes, pods, recommendations, head.point()].into();
    Ok(Some(Summary { revision, class, listing, origin: Origin { head, catalogue: catalogue.into(), sealed } }))
}

/// The head and the catalogue, if that is what a backup's record holds.
pub fn backup_head(record: &[u8]) -> Read<Option<(Head, Catalogue)>> {
    const HEAD: u8 = 1;
    let both = record.strip_prefix(&[HEAD]).map(codec::decode::<(Head, OldCatalogue)>).transpose()?;
    Ok(both.map(|(head, catalogue)| (head, catalogue.into())))
}

/// Fills the folder of a new store.
pub fn migrate(old: &Folder, store: &Path, progress: Progress<'_>) -> Result<(), StoreError> {
    let sled = old.open_sled(Load::Usual)?;
    let positions = sled.scan("checkpoints", &[], &[])?;
    let positions = positions.map(|entry| entry.and_then(|(source, stored)| StoredPosition::decode(&source, &stored)));
    let (positions, db) = (positions.collect::<Read<_>>()?, Db::new(sled)?);
    let contents = Contents {
        positions,
        ..Contents::read_log::<OldCatalogue>(&db, &old.segments(), |block| Ok(block.bytes.clone().into()))?
    };
    old.check_mark(contents.head.seq)?;
    let mut claims = Batch::default();
    for claim in db.scan(Tree::Claims, &[], &[]) {
        claim.map(|(id, claim)| claims.put(Tree::Claims, id.to_vec(), claim))?;
    }
    drop(db);

    let segments = store.join(SEGMENTS);
    for path in segment::files(&old.segments()) {
        let new = segments.join(path.file_name().unwrap_or_default());
        // A link takes no room, but not every volume has links, and none reaches another volume.
        let original = fs::canonicalize(&path).doing("read", &path)?;
        fs::hard_link(original, &new).or_else(|_| fs::copy(&path, &new).map(drop)).doing("write", &new)?;
    }
    let db = Db::new(Sled::open(&store.join(SLED))?)?;
    contents.fill(&db, progress).map_err(|error| verify::as_damage(&contents.history, error.into()))?;
    Ok(db.commit(&claims, contents.head).map(drop)?)
}
