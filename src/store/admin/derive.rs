//! State and indexes, made from the log alone.

use std::path::Path;

use itertools::Itertools;

use super::progress::Progress;
use crate::model::{Class, Seq};
use crate::rules::Read;
use crate::store::engine::batch::{Batch, Tree};
use crate::store::engine::db::Db;
use crate::store::engine::guarded::Sled;
use crate::store::engine::log::{self, Anchors};
use crate::store::engine::state::{self, Current};
use crate::store::format::head::Head;
use crate::store::format::keys;
use crate::store::history::EventLog;
use crate::store::live::Live;

const KEYS_PER_COMMIT: usize = 500;
const BYTES_PER_COMMIT: u64 = 1 << 20;

/// All of a store that is not derived.
#[derive(Default)]
pub struct Contents {
    pub head: Head,
    pub history: EventLog,
    /// Keys and values of their tree.
    pub checkpoints: Vec<(Vec<u8>, Vec<u8>)>,
}

impl Live {
    /// Closes sled.
    pub(super) fn into_contents(self) -> Read<Contents> {
        let entries = self.db.scan(Tree::Checkpoints, &[], &[]);
        let checkpoints = entries.map_ok(|(key, position)| (key.to_vec(), position.to_vec())).try_collect()?;
        Ok(Contents { checkpoints, head: self.head, history: self.history })
    }
}

/// Calls `each` with the writes that make one live object's state and index entries.
pub fn present(history: &EventLog, mut each: impl FnMut(Batch) -> Read<()>) -> Read<()> {
    for object in history.objects_at(&[Class::Changes, Class::Pods], &[], &[], Seq::MAX) {
        let (object, mut batch) = (object?, Batch::default());
        let key = keys::Parts(&object).object()?;
        let Some(current) = history.current_at(&key, Seq::MAX)? else { continue };
        batch.put(Tree::State, object.to_vec(), Current::encode(current.seq, current.home, &current.version)?);
        if let Some((seq, update)) = history.update_at(&current, Seq::MAX)? {
            batch.put(Tree::State, keys::latest_update(&object), state::encode_update(seq, &update)?);
        }
        state::reindex(&mut batch, &key, None, Some(&current.version.object));
        each(batch)?;
    }
    Ok(())
}

impl Contents {
    /// Makes a sled with these contents, and closes it.
    pub fn write_sled(&self, path: &Path, progress: Progress<'_>) -> Read<()> {
        let (db, mut pending) = (Db::new(Sled::open(path)?)?, Batch::default());
        let total = Class::ALL.iter().map(|class| {
            let log = &self.history.logs[*class];
            log.recent.weight() + log.segments.last().map_or(0, |newest| newest.listing.live_weight)
        });
        let (total, mut done) = (total.sum::<u64>(), 0);
        let mut write = |batch: Batch| {
            pending.absorb(batch);
            if pending.len() >= KEYS_PER_COMMIT || pending.bytes >= BYTES_PER_COMMIT {
                done += pending.bytes;
                progress("indexing", done.min(total), total);
                db.commit(&std::mem::take(&mut pending), self.head.clone())?;
            }
            Ok(())
        };
        for class in Class::ALL {
            let mut anchors = Anchors::default();
            for rows in &self.history.logs[class].recent.rows().chunks(KEYS_PER_COMMIT) {
                let (rows, mut batch) = (rows.map(|row| anchors.pack(row.clone())), Batch::default());
                log::append(&mut batch, class, &rows.collect::<Read<Vec<_>>>()?)?;
                write(batch)?;
            }
        }
        present(&self.history, write)?;
        self.checkpoints.iter().for_each(|(key, position)| pending.put(Tree::Checkpoints, key.clone(), &position[..]));
        log::put_catalogue(&mut pending, &self.history.catalogue)?;
        db.commit(&pending, self.head.clone()).map(drop)
    }
}
