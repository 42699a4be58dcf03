//! The two reasons for which a watcher lists: it has no position, or the periodic comparison is due.

use std::cmp::Ordering;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::timeout;

use super::{QUIET, Watcher, jittered};
use crate::model::{GapCause, ListPurpose, Origin, Position, compare_versions};
use crate::source::Phase;
use crate::source::cluster::client::Fault;
use crate::source::cluster::endpoint::Endpoint;
use crate::source::cluster::list::{List, ListOptions};
use crate::source::cluster::listing::Listing;

/// A comparison that fails is put off for this long, so that it can't starve the watch.
const RECONCILE_RETRY: Duration = Duration::from_secs(600);

impl Watcher {
    pub(super) async fn relist(&mut self, endpoint: &Endpoint, basis: String) -> Result<Position, Fault> {
        let (connection, source) = (Arc::clone(&self.connection), self.source.clone());
        let _turn = connection.lists.acquire().await;
        self.expired.take_if(|expired| expired.basis != basis || !endpoint.is_versioned());
        let purpose = ListPurpose::Recover(self.lost.unwrap_or(GapCause::NotWatched));
        let listing = Listing { connection: &connection, source: &source, endpoint, purpose, basis: &basis };
        let options = ListOptions { is_metadata: self.expired.is_some(), must_page: self.was_list_cut };
        // Nothing is logged until the server has shown that it will answer.
        let (mut list, is_relist) = (List::open(endpoint, options).await?, self.lost.is_some());
        self.report(|it| (it.phase, it.relists) = (Phase::Listing, it.relists + u64::from(is_relist)));
        let is_first = !std::mem::replace(&mut self.was_list_cut, true) && !is_relist;
        let position = match &self.expired {
            None => listing.send_all(list, is_first).await?,
            Some(expired) => match listing.difference(&mut list, &expired.resource_version).await? {
                Some(difference) => listing.send_difference(list, difference).await?,
                None => {
                    drop(list);
                    listing
                        .send_all(List::open(endpoint, ListOptions { is_metadata: false, ..options }).await?, false)
                        .await?
                }
            },
        };
        self.was_list_cut = false;
        (self.position, self.lost, self.expired) = (Some(position.clone()), None, None);
        self.settle(Phase::Watching, None).await?;
        Ok(position)
    }

    /// Catches what the checks can't, such as a restored cluster that has overtaken the position.
    /// The log is first brought up to the list's version, so any difference is a real miss. That
    /// takes a new watch: the old one's silence might be a dead connection.
    pub(super) async fn reconcile(&mut self, endpoint: &Endpoint, mut at: Position) -> Result<(), Fault> {
        self.reconcile_at = jittered(self.reconcile_every.min(RECONCILE_RETRY));
        let (connection, source) = (Arc::clone(&self.connection), self.source.clone());
        let _turn = connection.lists.acquire().await;
        let must_page = self.was_list_cut || !endpoint.has_protobuf();
        let list = List::open(endpoint, ListOptions { must_page, ..ListOptions::default() }).await?;
        self.was_list_cut = true;
        let listed = list.version()?.to_owned();
        let mut lines = endpoint.watch(&at.resource_version).await?;
        while let Ok(line) = timeout(QUIET, lines.next()).await {
            let Some(line) = line? else { return Ok(()) };
            let event = endpoint.event(&line).await?;
            if compare_versions(&event.resource_version, &listed).is_none_or(Ordering::is_gt) {
                break;
            }
            self.advance(&mut at, Some(event), true, Origin::Witnessed).await?;
        }
        drop(lines);
        let (purpose, basis) = (ListPurpose::Compare(GapCause::Reconciled), &at.basis);
        let listing = Listing { connection: &connection, source: &source, endpoint, purpose, basis };
        let compared = listing.send_all(list, false).await;
        self.was_list_cut = compared.is_err();
        // Only the store knows whether the list differed, and so has replaced the position.
        self.position = connection.sink.position(&self.source).await?;
        self.lost = self.position.is_none().then_some(GapCause::NotWatched);
        compared?;
        self.reconcile_at = jittered(self.reconcile_every);
        Ok(())
    }
}
