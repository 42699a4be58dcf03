//! The store as of one commit. The writer publishes a new one after each, and changes none that it has published.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use serde::de::DeserializeOwned;

use super::engine::batch::Tree;
use super::engine::blocks::Block;
use super::engine::db::Db;
use super::engine::log;
use super::engine::positions::{Positions, StoredPosition};
use super::error::StoreError;
use super::format::catalogue::{ByClass, Catalogue};
use super::format::head::{Head, Point};
use super::history::EventLog;
use super::present::{Present, Stored};
use super::revisions::Revisions;
use super::segment::Origin;
use crate::model::{Class, Kind, Range, Read, Sources};

#[derive(Clone)]
pub struct Committed {
    pub head: Head,
    pub history: EventLog,
    pub positions: Positions,
    pub present: Present,
    pub sources: Arc<Sources>,
    pub revisions: Revisions,
}

/// All of a store that is not derived.
#[derive(Default)]
pub struct Contents {
    pub head: Head,
    pub history: EventLog,
    pub positions: Positions,
}

impl Contents {
    pub fn read(db: &Db, segments: &Path) -> Result<Self, StoreError> {
        let positions = db.scan(Tree::Positions, &[], &[]);
        let positions =
            positions.map(|entry| entry.and_then(|(source, stored)| StoredPosition::decode(&source, &stored)));
        let contents = Self::read_log::<Catalogue>(db, segments, Block::decompress)?;
        Ok(Self { positions: positions.collect::<Read<_>>()?, ..contents })
    }

    /// Reads all but the positions. `open` gives the encoded rows of one of the log's blocks.
    pub fn read_log<C: DeserializeOwned + Into<Catalogue>>(
        db: &Db,
        segments: &Path,
        open: fn(&Block) -> Read<Bytes>,
    ) -> Result<Self, StoreError> {
        let (revision, head) = db.head()?;
        let head = head.ok_or(StoreError::NewerRecords(revision))?;
        let mut history = EventLog { began: head.began, ..EventLog::default() };
        history.adopt(segments, log::catalogue::<C>(db)?.into());
        for class in Class::ALL {
            let blocks = log::blocks(db, class, history.catalogue.classes[class].sealed().seq);
            history.logs[class].recent = log::rows(blocks.map(|block| open(&block?)))?;
        }
        Ok(Self { head, history, positions: Positions::new() })
    }
}

impl Committed {
    pub fn read(db: &Db, Contents { head, history, positions }: Contents) -> Read<Self> {
        let present = Present::Stored(Arc::new(Stored::read(db, &history)?));
        let (sources, revisions) = (sources_in(&present)?, Revisions::starting_at(head.seq));
        Ok(Self { head, history, positions, present, sources, revisions })
    }

    /// What a segment that is begun now records of the store.
    pub fn origin(&self) -> Origin {
        let (mut sealed, mut now) = (ByClass::<Point>::default(), self.head.point());
        now.time =
            self.head.watching.map_or(now.time, |span| span.until.time).max(now.time.plus(Duration::from_millis(1)));
        for class in Class::ALL {
            let first = self.history.logs[class].recent.rows().next();
            sealed[class] = first.map_or(now, |row| Point { seq: row.seq - 1, time: row.time });
        }
        Origin { head: self.head.clone(), catalogue: self.history.catalogue.clone(), sealed }
    }
}

pub fn sources_in(present: &Present) -> Read<Arc<Sources>> {
    let mut sources = Sources::default();
    for record in present.scan(Range::of(&Kind::SOURCE, None)) {
        sources.note(&record?.object);
    }
    Ok(Arc::new(sources))
}
