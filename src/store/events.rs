//! The log in order of sequence number, filtered by index.
//!
//! A name leads straight to its objects' streams. A kind or a namespace leads to the spans of the
//! journal that mention it. Gaps pass both filters if they touch what is asked for.

use itertools::Itertools;

use super::block::Item;
use super::db::Tree;
use super::log::{self, SPAN};
use super::stream::Stream;
use super::{Snapshot, keys};
use crate::model::{Class, Entry, Key, Kind, Seq, Version};
use crate::rules::Read;

#[derive(Clone, Debug)]
pub struct EventFilter {
    pub classes: Vec<Class>,
    pub kinds: Option<Vec<Kind>>,
    pub namespace: Option<String>,
    pub name: Option<String>,
}

pub struct Logged {
    pub seq: Seq,
    pub key: Key,
    pub entry: Entry,
}

/// An entry's place, and its bytes where finding it meant reading them.
struct Hit {
    seq: Seq,
    class: Class,
    key: Key,
    item: Option<Item>,
}

type Hits<'a> = Box<dyn Iterator<Item = Read<Hit>> + 'a>;

impl Snapshot {
    /// Every kind that the log may hold.
    pub fn kinds(&self) -> Vec<Kind> {
        let own = [Kind::SOURCE, Kind::FINDING, Kind::SETTINGS, Kind::STORE];
        self.sources.kinds().cloned().chain(own).collect()
    }

    /// The retained entries beyond `after`, oldest first.
    pub fn events<'a>(&'a self, filter: &'a EventFilter, after: Seq) -> Read<impl Iterator<Item = Read<Logged>> + 'a> {
        let mut parts = Vec::new();
        for &class in &filter.classes {
            self.find(class, filter, after.max(self.head.event_horizon(class).seq), &mut parts)?;
        }
        Ok(self.merge(parts))
    }

    /// One object's entries of these classes and its kind's gaps, oldest first. Unlike
    /// [`Self::events`], it has thinned entries, and the last change from before the horizon.
    pub fn history(
        &self,
        key: &Key,
        classes: &[Class],
        after: Seq,
    ) -> Read<impl Iterator<Item = Read<Logged>> + use<'_>> {
        let mut parts = self.gaps(std::slice::from_ref(&key.kind), Some(&key.namespace), after)?;
        for &class in classes {
            let is_primary = class == Class::primary(&key.kind);
            let after = if is_primary { after } else { after.max(self.head.horizon(class).seq) };
            parts.push(self.of_object(class, key.clone(), after)?);
        }
        Ok(self.merge(parts))
    }

    fn merge<'a>(&'a self, parts: Vec<Hits<'a>>) -> impl Iterator<Item = Read<Logged>> + use<'a> {
        // An error sorts first, so that it is not held back behind other streams.
        let place = |hit: &Read<Hit>| hit.as_ref().map_or(0, |hit| hit.seq);
        let hits = parts.into_iter().kmerge_by(move |a, b| place(a) < place(b));
        hits.dedup_by(move |a, b| place(a) == place(b)).map(|hit| self.fetch(hit?))
    }

    fn gaps(&self, kinds: &[Kind], namespace: Option<&str>, after: Seq) -> Read<Vec<Hits<'_>>> {
        let touches = |scope: &str| scope.is_empty() || namespace.is_none_or(|it| it == scope);
        let sources = self.sources.iter().map(|(source, _)| source);
        let touching = sources.filter(|it| kinds.contains(&it.kind) && touches(&it.namespace));
        let keys = touching.map(|source| source.gap_key()).chain([Kind::STORE.key("", "")]);
        keys.map(|key| self.of_object(Class::Changes, key, after)).collect()
    }

    fn find<'a>(&'a self, class: Class, filter: &'a EventFilter, after: Seq, parts: &mut Vec<Hits<'a>>) -> Read<()> {
        let EventFilter { kinds, namespace, name, .. } = filter;
        if kinds.is_none() && namespace.is_none() && name.is_none() {
            parts.push(self.journal(class, after, Seq::MAX)?);
            return Ok(());
        }
        let kinds = kinds.clone().unwrap_or_else(|| self.kinds());
        if class == Class::Changes {
            parts.extend(self.gaps(&kinds, namespace.as_deref(), after)?);
        }
        for kind in kinds.into_iter().filter(|kind| Class::of(kind).contains(&class)) {
            let Some(name) = name else {
                parts.push(self.mentioning(class, kind, namespace.as_deref(), after)?);
                continue;
            };
            let namespaces = match namespace {
                Some(namespace) => vec![namespace.clone()],
                None => self.namespaces_in_log(class, &kind)?,
            };
            for namespace in namespaces {
                parts.push(self.of_object(class, kind.key(&namespace, name), after)?);
            }
        }
        Ok(())
    }

    fn namespaces_in_log(&self, class: Class, kind: &Kind) -> Read<Vec<String>> {
        let prefix = keys::Bytes::new(&keys::entries_of(class)).kind(kind).0;
        let found = self.db.distinct(Tree::Tails, &prefix, |rest| keys::Parts(rest).text_bytes())?;
        found.iter().map(|bytes| keys::Parts(bytes).text()).collect()
    }

    fn of_object(&self, class: Class, key: Key, after: Seq) -> Read<Hits<'_>> {
        let items = log::entries(&self.db, class, &key)?.after(after);
        Ok(Box::new(items.map_ok(move |item| Hit { seq: item.seq, class, key: key.clone(), item: Some(item) })))
    }

    fn journal(&self, class: Class, after: Seq, before: Seq) -> Read<Hits<'_>> {
        let lines = Stream::open(&self.db, keys::journal(class))?.after(after);
        let lines = lines.take_while(move |line| line.as_ref().map_or(true, |line| line.seq < before));
        Ok(Box::new(lines.map(move |line| {
            let line = line?;
            Ok(Hit { seq: line.seq, class, key: line.journal_key()?, item: None })
        })))
    }

    fn mentioning<'a>(&'a self, class: Class, kind: Kind, namespace: Option<&'a str>, after: Seq) -> Read<Hits<'a>> {
        let mentions = Stream::open(&self.db, keys::mentions(class, &kind, namespace))?;
        let span_start = after.saturating_add(1) / SPAN * SPAN;
        let spans = mentions.after(span_start.saturating_sub(1)).map(move |mention| {
            let first = mention?.seq;
            self.journal(class, after.max(first.saturating_sub(1)), (first / SPAN + 1).saturating_mul(SPAN))
        });
        let hits = spans.flatten_ok().map(|hit| hit?);
        Ok(Box::new(hits.filter_ok(move |hit| {
            hit.key.kind == kind && namespace.is_none_or(|namespace| hit.key.namespace == namespace)
        })))
    }

    fn fetch(&self, Hit { seq, class, key, item }: Hit) -> Read<Logged> {
        let item = match item {
            Some(item) => Some(item),
            None => log::entries(&self.db, class, &key)?.at(seq)?.filter(|item| item.seq == seq),
        };
        let item = item.ok_or_else(|| super::codec::damaged(format!("entry {seq} is missing from the log")))?;
        Ok(Logged { seq, entry: item.entry(&key)?, key })
    }

    /// An object's first entry beyond `seq`, minor updates aside.
    pub fn next_entry(&self, key: &Key, seq: Seq) -> Read<Option<Logged>> {
        let mut hits = self.of_object(Class::primary(&key.kind), key.clone(), seq)?;
        hits.next().map(|hit| self.fetch(hit?)).transpose()
    }

    /// An object as it was just before an entry, recommendation included.
    pub fn version_before(&self, key: &Key, seq: Seq) -> Read<Option<Version>> {
        let seq = seq.saturating_sub(1);
        let Some(stored) = log::version_at(&self.db, key, seq)? else { return Ok(None) };
        let update = log::entries(&self.db, Class::Recommendations, key)?.at(seq)?;
        log::with_update(stored, update.as_ref()).map(Some)
    }
}
