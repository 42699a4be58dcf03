//! Brings one list to the store.
//!
//! After a watch has expired, most objects are as the store has them. So that list asks only for metadata, and
//! fetches what has changed at the list's own version. Where too much has changed for that to pay, it starts over with
//! whole objects.
//!
//! An object counts as unchanged if it has the stored UID, and a version from the stored one up to the position.
//! Like a resumed watch, this trusts that no version was used twice. So two things are left to the periodic
//! comparison: an etcd that was restored without `--bump-revision` and has overtaken the position, and a field that
//! a new release keeps of an unchanged object. Every other cause of a gap gets a plain list.

use std::cmp::Ordering;

use futures::{StreamExt, TryStreamExt};

use super::client::Fault;
use super::connection::Connection;
use super::endpoint::Endpoint;
use super::list::List;
use crate::model::{
    Change, Key, ListPurpose, ListedVersion, Observed, Position, SourceId, Text, Time, compare_versions,
};
use crate::source::{CHUNK, CHUNK_BYTES, Stopped};

/// To an API server, one object on its own costs about as much as this many in a list.
const FETCH_COST: usize = 25;
const FETCHES_AT_ONCE: usize = 4;
const VERSIONS_AT_ONCE: usize = 1_000;

pub struct Listing<'a> {
    pub connection: &'a Connection,
    pub source: &'a SourceId,
    pub endpoint: &'a Endpoint,
    pub purpose: ListPurpose,
    pub basis: &'a str,
}

/// What a list of metadata has shown.
#[derive(Default)]
pub struct Difference {
    unchanged: Vec<(Text, Text)>,
    changed: Vec<Key>,
}

impl Listing<'_> {
    /// Returns where a watch goes on from the list. `is_first` says that the store has none of the objects, so that no
    /// edit has to be attributed.
    pub async fn send_all(&self, mut list: List<'_>, is_first: bool) -> Result<Position, Fault> {
        self.start().await?;
        let (mut chunk, mut bytes) = (Vec::with_capacity(CHUNK), 0);
        while let Some(item) = list.next().await? {
            bytes += item.size();
            chunk.extend(match self.endpoint.observe_item(&item, !is_first).await? {
                Ok(seen) => seen,
                Err(key) => self.endpoint.fetch(key, list.version()?).await?,
            });
            if chunk.len() == CHUNK || bytes >= CHUNK_BYTES {
                self.send(std::mem::replace(&mut chunk, Vec::with_capacity(CHUNK))).await?;
                bytes = 0;
            }
        }
        self.send(chunk).await?;
        self.finish(list).await
    }

    /// Logs nothing. The store has had every write up to `followed_to`. `None` if too much has changed.
    pub async fn difference(&self, metadata: &mut List<'_>, followed_to: &str) -> Result<Option<Difference>, Fault> {
        let mut difference = Difference::default();
        loop {
            let mut listed_versions = Vec::with_capacity(VERSIONS_AT_ONCE);
            while listed_versions.len() < VERSIONS_AT_ONCE
                && let Some(item) = metadata.next().await?
            {
                let Some(identity) = self.endpoint.identity(&item) else { return Ok(None) };
                listed_versions.push(ListedVersion {
                    key: self.source.kind.key(&identity.namespace, &identity.name),
                    was_reported: compare_versions(&identity.resource_version, followed_to)
                        .is_some_and(Ordering::is_le),
                    uid: identity.uid,
                    resource_version: identity.resource_version,
                });
            }
            if listed_versions.is_empty() {
                return Ok(Some(difference));
            }
            let keys = Vec::from_iter(listed_versions.iter().map(|listed_version| listed_version.key.clone()));
            for (key, is_stored) in keys.into_iter().zip(self.connection.sink.are_stored(listed_versions).await?) {
                match is_stored {
                    true => difference.unchanged.push((key.namespace, key.name)),
                    false => difference.changed.push(key),
                }
            }
            if difference.changed.len() > 1 + metadata.size.max(difference.unchanged.len()) / FETCH_COST {
                return Ok(None);
            }
        }
    }

    /// Returns where a watch goes on from the list.
    pub async fn send_difference(&self, metadata: List<'_>, difference: Difference) -> Result<Position, Fault> {
        let (Difference { unchanged: names, changed }, version) = (difference, &metadata.version()?.to_owned());
        self.start().await?;
        self.count(names.len());
        self.connection.sink.send(Change::Unchanged { source: self.source.clone(), names }).await?;
        let fetches = futures::stream::iter(changed).map(|key| self.endpoint.fetch(key, version));
        let mut fetched = fetches.buffered(FETCHES_AT_ONCE);
        while let Some(seen) = fetched.try_next().await? {
            self.send(Vec::from_iter(seen)).await?;
        }
        self.finish(metadata).await
    }

    async fn start(&self) -> Result<(), Stopped> {
        self.connection.sink.send(Change::ListStarted { source: self.source.clone(), purpose: self.purpose }).await
    }

    async fn send(&self, seen: Vec<Observed>) -> Result<(), Stopped> {
        self.count(seen.len());
        self.connection.sink.send(Change::Listed { source: self.source.clone(), seen }).await
    }

    fn count(&self, objects: usize) {
        self.connection.statuses.update(self.source, |progress| {
            (progress.listed, progress.contact) = (progress.listed + objects as u64, Some(Time::now()));
        });
    }

    async fn finish(&self, list: List<'_>) -> Result<Position, Fault> {
        let position =
            Position { resource_version: list.version()?.into(), basis: self.basis.into(), contact: list.asked };
        let finished = Change::ListFinished { source: self.source.clone(), position: Some(position.clone()) };
        self.connection.sink.send(finished).await?;
        Ok(position)
    }
}
