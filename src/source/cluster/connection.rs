//! What the watchers of one cluster share: its client, and the proof that it is still that cluster.
//!
//! A watch from a resourceVersion that the server has not reached is accepted, and silently drops
//! everything up to it. That happens behind the same address when it leads to another cluster, or
//! when etcd is restored. The first is refused. The second starts a new epoch, which voids every
//! position of the old one.
//!
//! So every reconnect compares the UID of `kube-system`, and probes the current version with a list of one item. A
//! restored cluster that has overtaken the position passes both checks, and is left to the periodic comparison.
//!
//! A separate management cluster has its own identity and positions. While one of the two clusters is down, what
//! was last seen of it is still served, and the other stays current. Adding or dropping `--cloud-config` moves the
//! sources: after a gap, the objects that the new cluster lacks are logged as deleted.

use std::sync::Arc;

use futures::future::BoxFuture;
use tokio::sync::{Mutex, Semaphore, watch};

use super::client::{Client, Fault};
use crate::model::{Change, Cluster, ClusterIdentity, SourceId};
use crate::source::{Sink, SourceStatuses, Stopped};

/// Each list that is read in pages holds one in memory.
const LISTS_AT_ONCE: usize = 4;

/// Given a source and its basis, takes its missed events from elsewhere, and says whether its position has changed.
pub type CatchUp = Box<dyn Fn(SourceId, String) -> BoxFuture<'static, Result<bool, Stopped>> + Send + Sync>;

pub struct Connection {
    pub client: Client,
    /// Whether the connection serves one command, to which a list is enough where it may not watch.
    pub is_brief: bool,
    pub catch_up: Option<CatchUp>,
    pub(super) cluster: Cluster,
    pub(super) sink: Sink,
    pub(super) statuses: Arc<SourceStatuses>,
    pub(super) lists: Semaphore,
    pub(super) epoch: watch::Sender<u64>,
    identity: Mutex<ClusterIdentity>,
}

impl Connection {
    pub fn new(
        client: Client,
        cluster: Cluster,
        identity: ClusterIdentity,
        sink: Sink,
        statuses: Arc<SourceStatuses>,
    ) -> Self {
        let (lists, epoch) = (Semaphore::new(LISTS_AT_ONCE), watch::Sender::new(identity.epoch));
        Self {
            client,
            is_brief: false,
            catch_up: None,
            cluster,
            sink,
            statuses,
            lists,
            epoch,
            identity: Mutex::new(identity),
        }
    }

    pub(super) async fn check_identity(&self) -> Result<(), Fault> {
        let server = &self.client.server;
        let uid = self.client.uid().await?;
        let mut identity = self.identity.lock().await;
        let caveat = format!(
            "the kube-system namespace of {server} may not be read, so another cluster at that address \
             would go unnoticed"
        );
        self.statuses.set_unverified(&caveat, uid.is_none());
        match (&identity.uid, uid) {
            (Some(known), Some(found)) if *known != found => Err(Fault::OtherCluster(format!(
                "{server} is a different cluster than the one in this store (kube-system has UID {found}, \
                 not {known}); point the kubeconfig back at that cluster, or give this one a new --data-dir"
            ))),
            (None, Some(found)) => {
                identity.uid = Some(found);
                self.record(&identity).await
            }
            _ => Ok(()),
        }
    }

    /// Several watchers may notice the same rollback. Only the first ends the epoch.
    pub(super) async fn end_epoch(&self, epoch: u64) -> Result<(), Fault> {
        let mut identity = self.identity.lock().await;
        if identity.epoch == epoch {
            tracing::warn!(server = self.client.server, "the cluster has gone back in time; listing everything again");
            identity.epoch += 1;
            self.record(&identity).await?;
            self.epoch.send_replace(identity.epoch);
        }
        Ok(())
    }

    async fn record(&self, identity: &ClusterIdentity) -> Result<(), Fault> {
        Ok(self.sink.send(Change::Identified { cluster: self.cluster, identity: identity.clone() }).await?)
    }
}
