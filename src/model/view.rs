//! One consistent state of the cluster, as the rules read it.
//!
//! The trait hands out what is stored. The methods on `dyn View` add what the sources say about
//! it, so that a rule never takes a stale object for a live one, or an unseen one for a missing one.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::{BlindSpot, Body, IndexKey, Key, Kind, Object, Read, SourceId, Sources, Text, Unknown, Version};

pub type Objects<'a> = Box<dyn Iterator<Item = Read<Arc<Object>>> + 'a>;

/// A VPA with its recommendation.
pub struct Recommending {
    pub version: Version,
    /// The exact recommendation was thinned away, and this is an earlier one.
    pub approximate: bool,
}

pub trait View {
    fn sources(&self) -> &Sources;

    fn get(&self, key: &Key) -> Read<Option<Arc<Object>>>;

    fn with_recommendation(&self, vpa: &Key) -> Read<Option<Recommending>>;

    /// The objects filed under an index key, of one kind or of any.
    fn filed(&self, index_key: &IndexKey, kind: Option<&Kind>) -> Read<Vec<Arc<Object>>>;

    fn scan(&self, range: Range<'_>) -> Objects<'_>;

    /// Whether a proposal shows that this workload will not exist, whatever is out of sight.
    fn is_ruled_out(&self, _key: &Key) -> bool {
        false
    }
}

/// Objects of one kind, ordered by namespace and name.
#[derive(Clone, Copy)]
pub struct Range<'a> {
    pub kind: &'a Kind,
    pub namespace: Option<&'a str>,
    /// Start beyond this namespace and name. Without a name, beyond the whole namespace.
    pub after: Option<(&'a str, Option<&'a str>)>,
}

impl<'a> Range<'a> {
    pub fn of(kind: &'a Kind, namespace: Option<&'a str>) -> Self {
        Self { kind, namespace, after: None }
    }

    /// The objects of a key's kind and namespace whose names sort after it.
    pub fn following(key: &'a Key) -> Self {
        Self { after: Some((&key.namespace, Some(&key.name))), ..Self::of(&key.kind, Some(&key.namespace)) }
    }

    pub fn of_source(source: &'a SourceId) -> Self {
        Self::of(&source.kind, source.scope())
    }

    pub fn contains(&self, key: &Key) -> bool {
        let is_beyond = |(namespace, name): (&str, Option<&str>)| {
            key.namespace.as_str() > namespace
                || key.namespace == namespace && name.is_some_and(|name| key.name.as_str() > name)
        };
        key.kind == *self.kind
            && self.namespace.is_none_or(|namespace| key.namespace == namespace)
            && self.after.is_none_or(is_beyond)
    }
}

pub enum Presence {
    Found(Arc<Object>),
    Missing,
    Unknown(Unknown),
}

impl Presence {
    pub fn found(self) -> Option<Arc<Object>> {
        if let Self::Found(object) = self { Some(object) } else { None }
    }
}

impl dyn View + '_ {
    pub fn find(&self, key: &Key) -> Read<Presence> {
        if let Some(cause) = self.sources().blind_spot(&key.kind, &key.namespace) {
            return Ok(Presence::Unknown(Unknown::Unseen(cause)));
        }
        Ok(match self.get(key)? {
            Some(object) => match &object.body {
                Body::Unreadable { cause, .. } => {
                    Presence::Unknown(Unknown::Undecodable { key: key.clone(), cause: cause.clone() })
                }
                _ => Presence::Found(object),
            },
            None => Presence::Missing,
        })
    }

    pub fn shows(&self, key: &Key) -> bool {
        self.sources().shows(&key.kind, &key.namespace)
    }

    /// The current objects under an index key.
    pub fn members(&self, index_key: &IndexKey, kind: Option<&Kind>) -> Read<Vec<Arc<Object>>> {
        let mut members = self.filed(index_key, kind)?;
        members.retain(|member| self.shows(&member.key));
        Ok(members)
    }

    /// The keys of all that is stored under an index key, current or not.
    pub fn lookup(&self, index_key: &IndexKey, kind: Option<&Kind>) -> Read<Vec<Key>> {
        Ok(self.filed(index_key, kind)?.iter().map(|object| object.key.clone()).collect())
    }

    /// The current objects among these, read one by one.
    pub fn objects<'a>(&'a self, keys: impl IntoIterator<Item = Key> + 'a) -> Objects<'a> {
        Box::new(keys.into_iter().filter(|key| self.shows(key)).filter_map(|key| self.get(&key).transpose()))
    }

    /// The current objects in a range.
    pub fn list(&self, range: Range<'_>) -> Objects<'_> {
        let objects = self.scan(range);
        Box::new(objects.filter(|object| object.as_ref().map_or(true, |it| self.shows(&it.key))))
    }

    /// The namespaces that hold an object of one of these kinds, at one seek each.
    pub fn namespaces(&self, kinds: &[Kind]) -> Read<BTreeSet<String>> {
        let mut found = BTreeSet::new();
        for kind in kinds {
            let mut last: Option<Text> = None;
            loop {
                let after = last.as_deref().map(|namespace| (namespace, None));
                let Some(object) = self.scan(Range { kind, namespace: None, after }).next() else { break };
                found.insert(last.insert(object?.key.namespace.clone()).to_string());
            }
        }
        Ok(found)
    }

    /// What an answer that reads these kinds, in one namespace or in all, may be missing.
    pub fn blind_spots(&self, kinds: &[Kind], namespace: Option<&str>) -> Vec<BlindSpot> {
        let sources = self.sources();
        let of_kind = |kind: &Kind| -> Vec<BlindSpot> {
            let scopes = namespace.map_or_else(|| sources.scopes(kind), |namespace| vec![namespace]);
            scopes.into_iter().filter_map(|scope| sources.blind_spot(kind, scope)).collect()
        };
        kinds.iter().flat_map(of_kind).collect()
    }
}
