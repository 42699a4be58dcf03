//! Checks a stopped store: every checksum, the journal against the entries, and state and indexes
//! against a replay.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;

use super::block::{Block, Item};
use super::db::{Db, Tree};
use super::draft::Draft;
use super::folder::Folder;
use super::head::Head;
use super::keys::{self, StreamId};
use super::log::SPAN;
use super::stream::{Stream, split_block_key};
use super::{Mode, Progress, StoreError, codec, derive, migrate};
use crate::model::{Class, Key, Seq};
use crate::rules::{Read, ReadError};

const PROBLEMS_SHOWN: usize = 20;

#[derive(Debug, Default)]
pub struct Report {
    pub entries: u64,
    pub objects: u64,
    /// Faults in the log, which only a backup can mend.
    pub damage: Vec<String>,
    /// Faults in what is derived from it, which `rebuild` mends.
    pub mismatches: Vec<String>,
}

pub fn verify(path: &Path, progress: Progress<'_>) -> Result<Report, StoreError> {
    let folder = Folder::lock(path, Mode::Inspect)?;
    let checked = (|| {
        migrate::to_current_format(&folder)?;
        let db = folder.open_db()?;
        folder.check_mark(db.head()?.seq)?;
        Ok(check(&db, progress)?)
    })();
    match checked {
        Err(StoreError::Read(ReadError::Damaged(cause))) => Ok(Report { damage: vec![cause], ..Report::default() }),
        checked => checked,
    }
}

pub fn check(db: &Db, progress: Progress<'_>) -> Read<Report> {
    let mut check =
        Check { db, head: db.head()?, report: Report::default(), derived: BTreeMap::new(), digest: 0, recent: 0 };
    for entry in db.scan(Tree::Blocks, &[], &[]) {
        let (key, block) = entry?;
        let (stream, last) = split_block_key(&key)?;
        if Block::decode(&block)?.last_seq() != last || db.get(Tree::Tails, stream)?.is_none() {
            note(&mut check.report.damage, format!("the block that ends at entry {last} is out of place"));
        }
    }
    for stream in Stream::scan(db, &[], &[]) {
        let stream = stream?;
        check.stream(&stream)?;
        progress(stream.stored_bytes()?, check.head.logical_bytes);
    }
    check.totals()?;
    Ok(check.report)
}

fn note(problems: &mut Vec<String>, problem: String) {
    if problems.len() < PROBLEMS_SHOWN {
        problems.push(problem);
    }
}

struct Check<'a> {
    db: &'a Db,
    head: Head,
    report: Report,
    /// How many keys the replay has put in each derived tree.
    derived: BTreeMap<Tree, u64>,
    /// Entries and journal lines are each XORed in, so it ends at zero if they agree.
    digest: u64,
    /// Journal lines beyond every horizon, where no sequence number may be missing.
    recent: u64,
}

impl Check<'_> {
    fn all_retained_after(&self) -> Seq {
        Class::ALL.iter().map(|class| self.head.event_horizon(*class).seq).max().unwrap_or(0)
    }

    fn stream(&mut self, stream: &Stream<'_>) -> Read<()> {
        match StreamId::decode(stream.id())? {
            StreamId::Entries(class, key) => {
                for item in stream.after(0) {
                    let item = item?;
                    item.entry(&key)?;
                    self.report.entries += 1;
                    self.digest(class, &key, &item)?;
                }
                if class == Class::primary(&key.kind) {
                    self.replay(&key, stream)?;
                }
            }
            StreamId::Journal(class) => self.journal(class, stream)?,
            StreamId::Mentions(..) | StreamId::Thinnings => {}
        }
        Ok(())
    }

    fn digest(&mut self, class: Class, key: &Key, item: &Item) -> Read<()> {
        if item.seq > self.head.event_horizon(class).seq {
            let mut hasher = DefaultHasher::new();
            (class, key, item.seq, item.horizon()?.time).hash(&mut hasher);
            self.digest ^= hasher.finish();
        }
        Ok(())
    }

    fn journal(&mut self, class: Class, journal: &Stream<'_>) -> Read<()> {
        let mut checked_spans: BTreeMap<Vec<u8>, Seq> = BTreeMap::new();
        let recent_after = self.all_retained_after();
        for line in journal.after(self.head.event_horizon(class).seq) {
            let line = line?;
            let key = line.journal_key()?;
            self.digest(class, &key, &line)?;
            self.recent += u64::from(line.seq > recent_after);
            for namespace in [None, Some(key.namespace.as_str())] {
                let (id, span) = (keys::mentions(class, &key.kind, namespace), line.seq / SPAN);
                if checked_spans.insert(id.clone(), span) != Some(span)
                    && Stream::open(self.db, id)?.at(line.seq)?.is_none_or(|it| it.seq / SPAN != span)
                {
                    note(&mut self.report.mismatches, format!("the event index lacks entry {}", line.seq));
                }
            }
        }
        Ok(())
    }

    fn replay(&mut self, key: &Key, stream: &Stream<'_>) -> Read<()> {
        let mut draft = Draft::new(self.db, Head::default());
        derive::replay(self.db, &mut draft, key, stream)?;
        for (tree, derived_key, value) in draft.batch.puts() {
            let Some(expected) = self.retained(tree, derived_key, value, Some(key))? else { continue };
            *self.derived.entry(tree).or_default() += 1;
            let stored = self.db.get(tree, derived_key)?;
            let stored = stored.map(|it| self.retained(tree, derived_key, &it, Some(key))).transpose()?;
            if stored.flatten() != Some(expected) {
                note(&mut self.report.mismatches, format!("{} differs from the log for {key}", tree.name()));
            }
        }
        Ok(())
    }

    /// A derived value without what lies before the horizon, which a replay can no longer know.
    fn retained(&self, tree: Tree, key: &[u8], value: &[u8], object: Option<&Key>) -> Read<Option<Vec<u8>>> {
        let held: Option<(Seq, Class)> = match (tree, object) {
            (Tree::PastIndex, _) => codec::decode(value).ok(),
            (Tree::Index, Some(object)) => codec::decode(value).ok().zip(Some(Class::primary(&object.kind))),
            _ => None,
        };
        // One that does not decode is only a mismatch, not damage to the log.
        let Some((since, class)) = held else { return Ok(Some(value.to_vec())) };
        let horizon = self.head.horizon(class).seq;
        let is_pruned = tree == Tree::PastIndex && keys::trailing_seq(key)? <= horizon;
        Ok((!is_pruned).then(|| since.max(horizon).to_be_bytes().to_vec()))
    }

    fn totals(&mut self) -> Read<()> {
        if self.digest != 0 {
            note(&mut self.report.damage, "the journal and the entries disagree".into());
        }
        let expected = self.head.seq.saturating_sub(self.all_retained_after());
        if self.recent != expected {
            note(&mut self.report.damage, format!("the log holds {} of its last {expected} entries", self.recent));
        }
        for tree in [Tree::State, Tree::Index, Tree::PastIndex] {
            let mut stored = 0;
            for entry in self.db.scan(tree, &[], &[]) {
                let (key, value) = entry?;
                stored += u64::from(self.retained(tree, &key, &value, None)?.is_some());
            }
            let derived = self.derived.get(&tree).copied().unwrap_or(0);
            if stored != derived {
                note(
                    &mut self.report.mismatches,
                    format!("{} has {stored} keys, but the log gives {derived}", tree.name()),
                );
            }
        }
        self.report.objects = self.derived.get(&Tree::State).copied().unwrap_or(0);
        Ok(())
    }
}
