//! The items of one list, as they stream in.
//!
//! Pages cost an API server several times what a whole list from its cache does. So a list that does not fit its
//! first page is asked for whole. Pages remain for a server whose cache is behind, or that has none.
//!
//! The first page is a consistent read, and the whole list is asked to be no older than that page, so no list is
//! stale. A cache is usually behind on an etcd before 3.5.13, and Events have none. Pages are also used after a
//! list that was cut off, and for the periodic comparison of a custom kind, which needs the list's version ahead of
//! its items.

use std::cmp::Ordering;

use super::client::{Fault, senseless};
use super::endpoint::{Endpoint, ListRequest, Start};
use super::framing::{Item, ListMetadata};
use super::list_body::{ListBody, ListPage};
use crate::model::{Time, compare_versions};

/// Each page costs an API server a pass over the rest of its list, so pages of small objects grow to this.
const PAGE_BYTES: usize = 4 << 20;
/// The next objects may be far larger than the last.
const MOST_GROWTH: usize = 8;

#[derive(Clone, Copy, Default)]
pub struct ListOptions {
    /// Whether each object's metadata is enough.
    pub is_metadata: bool,
    pub must_page: bool,
}

pub struct List<'a> {
    endpoint: &'a Endpoint,
    is_metadata: bool,
    /// The page that is being read, or the first if the list is read whole.
    page: ListPage,
    whole: Option<ListBody>,
    /// About how many objects the list has.
    pub size: usize,
    /// The list is no older than this.
    pub asked: Time,
}

impl<'a> List<'a> {
    pub async fn open(
        endpoint: &'a Endpoint,
        ListOptions { is_metadata, must_page }: ListOptions,
    ) -> Result<Self, Fault> {
        let request = ListRequest { start: Start::Now, limit: Some(endpoint.limit()), is_metadata };
        let (page, asked) = (endpoint.page(&request).await?, Time::now());
        let size = page.items.len().saturating_add(page.metadata.remaining_item_count.unwrap_or(0));
        let mut list = Self { endpoint, is_metadata, page, whole: None, size, asked };
        if list.page.token().is_some() && !must_page && !endpoint.is_uncached() {
            let refused = |fault| tracing::info!(%fault, "cannot have a list whole; reading it in pages");
            list.whole = list.ask_for_whole().await.map_err(refused).ok().flatten();
        }
        if list.whole.is_some() {
            list.page.items = Vec::new().into_iter();
        }
        Ok(list)
    }

    /// `None` if the cache is behind the first page, which was read consistently. A cache that cannot ask its etcd for
    /// progress stays behind until the kind's next write, and the server would wait for that.
    async fn ask_for_whole(&mut self) -> Result<Option<ListBody>, Fault> {
        let cached = self.endpoint.cached_version().await?;
        if !self.is_current(&cached) {
            return Ok(None);
        }
        let start = Start::NotOlderThan(self.page.metadata.resource_version.clone());
        self.endpoint.ask(&ListRequest { start, limit: None, is_metadata: self.is_metadata }).await.map(Some)
    }

    fn is_current(&self, version: &str) -> bool {
        compare_versions(version, &self.page.metadata.resource_version).is_some_and(Ordering::is_ge)
    }

    /// A whole list in JSON may give its version only after its last item.
    pub fn version(&self) -> Result<&str, Fault> {
        let Some(whole) = &self.whole else { return Ok(&self.page.metadata.resource_version) };
        match &whole.framing.metadata {
            Some(ListMetadata { r#continue: Some(token), .. }) if !token.is_empty() => {
                Err(senseless("it is only a page"))
            }
            Some(metadata) if self.is_current(&metadata.resource_version) => Ok(&metadata.resource_version),
            Some(_) => Err(senseless("the list is older than was asked for")),
            None => Err(senseless("the list does not begin with its version")),
        }
    }

    pub async fn next(&mut self) -> Result<Option<Item>, Fault> {
        if let Some(whole) = &mut self.whole {
            return whole.next().await;
        }
        while self.page.items.len() == 0
            && let Some(token) = self.page.token()
        {
            let least = self.endpoint.limit();
            let limit = (PAGE_BYTES / self.page.bytes_per_item.max(1)).min(MOST_GROWTH * least).max(least);
            let (start, is_metadata) = (Start::After(token.to_owned()), self.is_metadata);
            self.page = self.endpoint.page(&ListRequest { start, limit: Some(limit), is_metadata }).await?;
        }
        Ok(self.page.items.next())
    }
}
