//! The store as the rules see it: the present from state and index, the past from the log.

use itertools::Itertools;

use super::db::Tree;
use super::stream::Stream;
use super::{Snapshot, codec, keys, log};
use crate::model::{Class, Key, Kind, Object, Seq, SourceState, Sources, Term, Time, Version, What};
use crate::rules::{Objects, Range, Read, Recommending, View};

fn index_prefix(term: &Term, kind: Option<&Kind>) -> (Vec<u8>, Vec<u8>) {
    let term = keys::term(term);
    let narrowed = kind.map_or_else(|| term.clone(), |kind| term.clone().kind(kind));
    (term.0, narrowed.0)
}

fn stored_object(key: Key, stored: &[u8]) -> Read<Object> {
    // The recommendation follows the object, and is not even decoded.
    let (_, object): (Seq, Object) = codec::decode(stored)?;
    Ok(Object { key, ..object })
}

impl View for Snapshot {
    fn sources(&self) -> &Sources {
        &self.sources
    }

    fn get(&self, key: &Key) -> Read<Option<Object>> {
        let stored = self.db.get(Tree::State, &keys::object(key))?;
        stored.map(|stored| stored_object(key.clone(), &stored)).transpose()
    }

    fn with_recommendation(&self, vpa: &Key) -> Read<Option<Recommending>> {
        let Some(stored) = self.db.get(Tree::State, &keys::object(vpa))? else { return Ok(None) };
        let mut stored: (Seq, Version) = codec::decode(&stored)?;
        stored.1.object.key = vpa.clone();
        let updates = log::entries(&self.db, Class::Recommendations, vpa)?;
        Ok(Some(Recommending { version: log::with_update(stored, updates.last())?, approximate: false }))
    }

    fn lookup(&self, term: &Term, kind: Option<&Kind>) -> Read<Vec<Key>> {
        if let Term::Target { .. } = term {
            let objects = self.db.with_target(&keys::term(term).0)?;
            let mut rest = keys::Parts(&objects);
            let all = std::iter::from_fn(|| (!rest.0.is_empty()).then(|| rest.object()));
            return all.filter_ok(|key| kind.is_none_or(|kind| key.kind == *kind)).collect();
        }
        let (term, prefix) = index_prefix(term, kind);
        let entries = self.db.scan(Tree::Index, &prefix, &[]);
        entries.map(|entry| keys::rest(&entry?.0, &term).object()).collect()
    }

    fn scan(&self, range: Range<'_>) -> Objects<'_> {
        let (prefix, start) = keys::range(&[], range);
        Box::new(self.db.scan(Tree::State, &prefix, &start).map(|entry| {
            let (key, stored) = entry?;
            stored_object(keys::Parts(&key).object()?, &stored)
        }))
    }
}

/// A moment that a query names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Moment {
    Seq(Seq),
    Time(Time),
}

pub struct Past<'a> {
    store: &'a Snapshot,
    pub seq: Seq,
    /// The time that was asked for, if it was one.
    asked: Option<Time>,
    sources: Sources,
}

impl Snapshot {
    pub fn at(&self, moment: Moment) -> Read<Past<'_>> {
        let (seq, asked) = match moment {
            Moment::Seq(seq) => (seq, None),
            Moment::Time(time) => (self.seq_at(time)?, Some(time)),
        };
        let horizon = self.head.horizon(Class::Changes);
        if seq < horizon.seq.max(1) {
            return Err(horizon.pruned(Class::Changes));
        }
        let mut past = Past { store: self, seq, asked, sources: Sources::default() };
        let records: Vec<Object> = past.scan(Range::of(&Kind::SOURCE, None)).try_collect()?;
        records.iter().for_each(|record| past.sources.note(record));
        Ok(past)
    }
}

impl Past<'_> {
    pub fn time(&self) -> Read<Time> {
        self.asked.map_or_else(|| self.store.time_at(self.seq), Ok)
    }

    /// False while a first list was running, and at a time inside a gap.
    pub fn was_synced(&self) -> Read<bool> {
        for (source, state) in self.sources.iter() {
            if state == SourceState::Pending {
                return Ok(false);
            }
            let (Some(time), key) = (self.asked, source.gap_key()) else { continue };
            let next = log::entries(&self.store.db, Class::Changes, &key)?.after(self.seq).next();
            if let Some(item) = next.transpose()?
                && let What::Gap(gap) = item.entry(&key)?.what
                && gap.since.is_some_and(|since| since < time)
            {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// `None` stands for any kind, and so for pods too.
    fn check_retained(&self, kind: Option<&Kind>) -> Read<()> {
        let class = kind.map_or(Class::Pods, Class::primary);
        let horizon = self.store.head.horizon(class);
        if self.seq < horizon.seq { Err(horizon.pruned(class)) } else { Ok(()) }
    }
}

impl View for Past<'_> {
    fn sources(&self) -> &Sources {
        &self.sources
    }

    fn get(&self, key: &Key) -> Read<Option<Object>> {
        self.check_retained(Some(&key.kind))?;
        Ok(log::version_at(&self.store.db, key, self.seq)?.map(|(_, version)| version.object))
    }

    fn with_recommendation(&self, vpa: &Key) -> Read<Option<Recommending>> {
        let Some(stored) = log::version_at(&self.store.db, vpa, self.seq)? else { return Ok(None) };
        let horizon = self.store.head.horizon(Class::Recommendations);
        let updates = log::entries(&self.store.db, Class::Recommendations, vpa)?;
        let (mut update, mut approximate) = (updates.at(self.seq)?, false);
        for item in updates.after(self.seq) {
            let item = item?;
            // Only a VPA that had updates before the horizon has lost any.
            if item.seq <= horizon.seq {
                return Err(horizon.pruned(Class::Recommendations));
            }
            let entry = item.entry(vpa)?;
            // Thinned entries have left the journal, so a time can lie beyond `seq` by many of them.
            if self.asked.is_some_and(|time| entry.time <= time) {
                update = Some(item);
                continue;
            }
            approximate = matches!(entry.what, What::Thinned(hour) if hour.first <= self.seq || self.asked.is_some());
            break;
        }
        Ok(Some(Recommending { version: log::with_update(stored, update.as_ref())?, approximate }))
    }

    fn lookup(&self, term: &Term, kind: Option<&Kind>) -> Read<Vec<Key>> {
        if kind.is_some() || matches!(term, Term::Owner { .. }) {
            self.check_retained(kind)?;
        }
        let (term, prefix) = index_prefix(term, kind);
        let mut found = Vec::new();
        for tree in [Tree::Index, Tree::PastIndex] {
            for entry in self.store.db.scan(tree, &prefix, &[]) {
                let (key, since) = entry?;
                let until = if tree == Tree::Index { Seq::MAX } else { keys::trailing_seq(&key)? };
                if (codec::decode(&since)?..until).contains(&self.seq) {
                    found.push((key.clone(), keys::rest(&key, &term).object()?));
                }
            }
        }
        // In the order in which the present would have listed them.
        Ok(found.into_iter().sorted().map(|(_, key)| key).collect())
    }

    fn scan(&self, range: Range<'_>) -> Objects<'_> {
        if let Err(pruned) = self.check_retained(Some(range.kind)) {
            return Box::new(std::iter::once(Err(pruned)));
        }
        let lead = keys::entries_of(Class::primary(range.kind));
        let (prefix, start) = keys::range(&lead, range);
        let object = move |stream: Read<Stream<'_>>| self.get(&keys::rest(stream?.id(), &lead).object()?);
        Box::new(Stream::scan(&self.store.db, &prefix, &start).filter_map(move |stream| object(stream).transpose()))
    }
}
