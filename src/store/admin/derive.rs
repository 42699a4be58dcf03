//! State and indexes, made from the log alone.

use std::path::Path;

use itertools::Itertools;

use super::progress::Progress;
use crate::model::{Class, Read};
use crate::store::committed::Contents;
use crate::store::engine::batch::{Batch, Tree};
use crate::store::engine::db::Db;
use crate::store::engine::guarded::Sled;
use crate::store::engine::log::{self, Anchors};
use crate::store::engine::{index, state};
use crate::store::format::part::Iter;
use crate::store::format::row::Row;
use crate::store::history::EventLog;
use crate::store::present::{self, Current};

const KEYS_PER_COMMIT: usize = 500;
const WEIGHT_PER_COMMIT: u64 = 1 << 20;

/// The live objects, in the order of their keys.
pub fn present(history: &EventLog) -> Iter<'_, Current> {
    present::of_rows(|class| history.logs[class].last_rows())
}

/// Gathers rows into runs that each fit a commit.
fn runs(rows: impl Iterator<Item = Read<Row>>) -> impl Iterator<Item = Read<Vec<Row>>> {
    rows.batching(|rows| {
        let mut weight = 0;
        let run = rows.take_while_inclusive(|row| {
            weight += row.as_ref().map_or(0, Row::weight);
            weight < WEIGHT_PER_COMMIT
        });
        run.collect::<Read<Vec<Row>>>().map(|run| Some(run).filter(|run| !run.is_empty())).transpose()
    })
}

impl Contents {
    /// Makes a sled with these contents, and closes it.
    pub fn write_sled(&self, path: &Path, progress: Progress<'_>) -> Read<()> {
        self.fill(&Db::new(Sled::open(path)?)?, progress)
    }

    pub fn fill(&self, db: &Db, progress: Progress<'_>) -> Read<()> {
        let commit = |fill: &mut dyn FnMut(&mut Batch) -> Read<()>| {
            let mut batch = Batch::default();
            fill(&mut batch)?;
            db.commit(&batch, self.head.clone()).map(drop)
        };
        let logs = Class::ALL.map(|class| (class, &self.history.logs[class]));
        let sealed = logs.iter().filter_map(|(_, log)| log.segments.last()).map(|newest| newest.listing.live_weight);
        let (total, mut done) = (sealed.chain(logs.iter().map(|(_, log)| log.recent.weight())).sum::<u64>(), 0);
        for (class, log) in logs {
            let mut anchors = Anchors::default();
            for rows in runs(log.recent.rows().map(|row| anchors.pack(row.clone()))) {
                let rows = rows?;
                commit(&mut |batch| log::append(batch, class, &rows))?;
            }
            for rows in runs(log.last_rows()) {
                let rows = rows?;
                let mut rest = &rows[..];
                while !rest.is_empty() {
                    commit(&mut |batch| state::fold_some(db, batch, class, &mut rest))?;
                }
                done += rows.iter().map(Row::weight).sum::<u64>();
                progress("indexing", done.min(total), total);
            }
        }
        let entries = present(&self.history)
            .map_ok(|Current { object, .. }| index::entries(object.index_keys(), &object.key).collect_vec());
        for mut entries in &entries.flatten_ok().chunks(KEYS_PER_COMMIT) {
            commit(&mut |batch| entries.try_for_each(|entry| entry.map(|entry| batch.put(Tree::Index, entry, &[]))))?;
        }
        commit(&mut |batch| {
            self.positions.iter().try_for_each(|(source, position)| position.put(batch, source))?;
            log::put_catalogue(batch, &self.history.catalogue)
        })
    }
}
