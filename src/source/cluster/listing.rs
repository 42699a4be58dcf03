//! Brings one list to the store, a page at a time, while the server prepares the next.
//!
//! After a watch has expired, most objects are as the store has them. So that list asks only for
//! metadata, and fetches what has changed at the list's own version. Once a page has too many
//! changes for that to pay, it goes on with whole objects.

use std::cmp::Ordering;
use std::panic::resume_unwind;

use futures::{StreamExt, TryStreamExt};
use tokio_util::task::AbortOnDropHandle;

use super::client::Fault;
use super::connection::Connection;
use super::endpoint::Endpoint;
use super::page::{Item, Page, PageRequest, Start};
use crate::model::{Change, Checkpoint, Key, ListPurpose, SourceId, Stamp, Time, compare_versions};
use crate::source::{CHUNK, Stopped};

/// To an API server, one object on its own costs about as much as this many in a list.
const FETCH_COST: usize = 25;
const FETCHES_AT_ONCE: usize = 4;

pub struct Listing<'a> {
    pub connection: &'a Connection,
    pub source: &'a SourceId,
    pub endpoint: &'a Endpoint,
    /// The store has had every write up to this version, if that is known.
    pub followed_to: Option<String>,
}

impl Listing<'_> {
    pub async fn first_page(&self) -> Result<Page, Fault> {
        let (limit, is_metadata) = (self.endpoint.limit(), self.followed_to.is_some());
        self.endpoint.clone().page(PageRequest { start: Start::Now, limit, is_metadata }).await
    }

    /// Returns where a watch goes on from the list.
    pub async fn send(&self, first: Page, purpose: ListPurpose, basis: String) -> Result<Checkpoint, Fault> {
        let (sink, source, contact) = (&self.connection.sink, self.source.clone(), Time::now());
        sink.send(Change::ListStarted { source: source.clone(), purpose }).await?;
        let checkpoint = Checkpoint { resource_version: self.send_pages(first).await?, basis, contact };
        sink.send(Change::ListFinished { source, checkpoint: Some(checkpoint.clone()) }).await?;
        Ok(checkpoint)
    }

    /// Returns the list's version.
    async fn send_pages(&self, mut page: Page) -> Result<String, Fault> {
        loop {
            let next = page.next(self.endpoint.limit());
            let next = next.map(|next| AbortOnDropHandle::new(tokio::spawn(self.endpoint.clone().page(next))));
            let (count, items) = (page.items.len(), std::mem::take(&mut page.items));
            let items = match &self.followed_to {
                None => items,
                Some(version) => {
                    let (keys, items): (Vec<_>, _) = self.changed(items, version).await?.unzip();
                    match Option::<Vec<Key>>::from_iter(keys) {
                        _ if !page.request.is_metadata => items,
                        Some(keys) if keys.len() <= 1 + count / FETCH_COST => self.fetch(keys, &page).await?,
                        _ => {
                            drop(next);
                            page = self.endpoint.clone().page(page.in_full(self.endpoint.limit())).await?;
                            continue;
                        }
                    }
                }
            };
            self.send_items(&items).await?;
            let statuses = &self.connection.statuses;
            statuses.update(self.source, |it| (it.listed, it.contact) = (it.listed + count as u64, Some(Time::now())));
            match next {
                Some(next) => {
                    page = next
                        .await
                        .map_err(|error| error.try_into_panic().map_or(Stopped, |it| resume_unwind(it)))??;
                }
                None => return Ok(page.resource_version),
            }
        }
    }

    /// The items that the store may lack, each with its key if that can be read. It counts the others as listed.
    async fn changed(
        &self,
        items: Vec<Item>,
        followed_to: &str,
    ) -> Result<impl Iterator<Item = (Option<Key>, Item)> + use<>, Stopped> {
        let stamp = |item: &Item| {
            let identity = item.identity()?;
            Some(Stamp {
                key: self.source.kind.key(&identity.namespace, &identity.name),
                was_reported: compare_versions(&identity.resource_version, followed_to).is_some_and(Ordering::is_le),
                uid: identity.uid,
                resource_version: identity.resource_version,
            })
        };
        let stamps = Vec::from_iter(items.iter().map(stamp));
        let keys = Vec::from_iter(stamps.iter().map(|stamp| Some(stamp.as_ref()?.key.clone())));
        let are_stored = self.connection.sink.are_stored(self.source, stamps).await?;
        Ok(keys.into_iter().zip(items).zip(are_stored).filter_map(|(item, is_stored)| (!is_stored).then_some(item)))
    }

    async fn fetch(&self, keys: Vec<Key>, page: &Page) -> Result<Vec<Item>, Fault> {
        let fetches = futures::stream::iter(keys).map(|key| self.endpoint.item(key, &page.resource_version));
        fetches.buffered(FETCHES_AT_ONCE).try_collect().await
    }

    async fn send_items(&self, items: &[Item]) -> Result<(), Fault> {
        for chunk in items.chunks(CHUNK) {
            let mut seen = Vec::with_capacity(chunk.len());
            for item in chunk {
                seen.extend(self.endpoint.observe(&item.json()?).await?);
            }
            self.connection.sink.send(Change::Listed { source: self.source.clone(), seen }).await?;
        }
        Ok(())
    }
}
