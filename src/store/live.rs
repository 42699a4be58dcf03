//! The open store between two commits: sled, and what is kept in memory beside it.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use super::engine::batch::Tree;
use super::engine::db::Db;
use super::engine::guarded::Sled;
use super::engine::log;
use super::engine::state::Current;
use super::error::StoreError;
use super::format::head::Head;
use super::format::keys;
use super::history::EventLog;
use super::pins::Pins;
use super::revisions::Revisions;
use crate::model::{Class, Kind, Sources};
use crate::rules::{Range, Read};

pub struct Live {
    pub db: Db,
    pub head: Head,
    pub history: EventLog,
    pub revisions: Revisions,
    pub pins: Arc<Pins>,
    sources: Arc<Sources>,
    /// Made for the first question after a commit, and shared by the others.
    copy: OnceLock<Arc<Committed>>,
}

/// All but sled, as of one commit.
#[derive(Clone)]
pub struct Committed {
    pub head: Head,
    pub history: EventLog,
    pub revisions: Revisions,
    pub sources: Arc<Sources>,
}

impl Live {
    /// Reads the head and the log, but nothing of what is derived from them.
    pub fn open(sled: Sled, segments: &Path) -> Result<Self, StoreError> {
        let db = Db::new(sled)?;
        let (revision, head) = db.head()?;
        let head = head.ok_or(StoreError::NewerRecords(revision))?;
        let mut history = EventLog { began: head.began, ..EventLog::default() };
        history.adopt(segments, log::catalogue(&db)?);
        for class in Class::ALL {
            let sealed = history.catalogue.classes[class].sealed().seq;
            log::load(&db, class, sealed, |row| history.logs[class].recent.push(row))?;
        }
        let (revisions, (pins, sources, copy)) = (Revisions::starting_at(head.seq), Default::default());
        Ok(Self { db, head, history, revisions, pins, sources, copy })
    }

    /// Closes sled before `reopen` runs, and keeps all else.
    pub fn with_db(mut self, reopen: impl FnOnce() -> Result<Db, StoreError>) -> Result<Self, StoreError> {
        let cache = self.db.cache.take();
        drop(self.db);
        let mut db = reopen()?;
        db.cache = cache;
        Ok(Self { db, ..self })
    }

    pub fn load_sources(&mut self) -> Read<()> {
        let mut sources = Sources::default();
        for entry in self.db.scan(Tree::State, &keys::range(Range::of(&Kind::SOURCE, None)).0, &[]) {
            let (key, stored) = entry?;
            sources.note(&Current::decode_object(keys::Parts(&key).object()?, &stored)?);
        }
        self.sources = Arc::new(sources);
        Ok(())
    }

    pub fn committed(&self) -> Arc<Committed> {
        Arc::clone(self.copy.get_or_init(|| {
            let (head, history, revisions) = (self.head.clone(), self.history.clone(), self.revisions.clone());
            Arc::new(Committed { head, history, revisions, sources: Arc::clone(&self.sources) })
        }))
    }

    /// Must come before each change.
    pub fn outdate_copy(&mut self) {
        self.copy.take();
    }
}
