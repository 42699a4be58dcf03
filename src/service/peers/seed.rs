//! An empty data folder starts as a peer's backup, so that a new replica has the past.
//!
//! The replica does not listen meanwhile. It takes no backup from a peer that watches more namespaces than it does,
//! or that records users where it must not. If no peer gives one, its history begins now, and only another empty
//! folder gets the past after all.

use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Context;
use axum::body::Body;
use futures::future::join_all;
use futures::{StreamExt, stream};
use http::Method;
use itertools::Itertools;
use tokio::task::spawn_blocking;
use tokio::time::{sleep, timeout};
use tokio_util::io::{StreamReader, SyncIoBridge};

use super::all::Peers;
use super::peer::{GREETING_TIMEOUT, Peer, PeerFault};
use crate::model::{Cluster, Greeting, PeerRequest, Settings, Time};
use crate::service::input::Clusters;
use crate::source::cluster::Client;
use crate::store;

/// A pod's name may take a moment to resolve, and whoever starts without the past never gets it.
const ATTEMPTS: u32 = 3;
const RETRY_AFTER: Duration = Duration::from_secs(1);
const ASK_CLUSTER_EVERY: Duration = Duration::from_secs(2);
/// A backup may keep us waiting this long, and a second more for each [`SLOWEST_BYTES_PER_SECOND`] that has come.
const LONGEST_WAIT: Duration = Duration::from_secs(10);
const SLOWEST_BYTES_PER_SECOND: f64 = 256e3;

/// Leaves the folder as it is unless it is empty and a peer has a history to give.
pub async fn seed(peers: &Peers, clusters: &Clusters, settings: &Settings, folder: &Path) {
    if peers.others().next().is_none() || !store::is_vacant(folder) {
        return;
    }
    let management = match &clusters.management {
        // A management cluster that is down holds back no start. The watchers check its UID once it answers.
        Some(client) => {
            peers.mark(Cluster::Management, timeout(GREETING_TIMEOUT, client.uid()).await.ok().and_then(|it| it.ok()?))
        }
        None => None,
    };
    let own = Greeting {
        run: fastrand::u64(..),
        store_id: String::new(),
        time: Time::now(),
        is_ready: true,
        is_synced: false,
        workload: peers.mark(Cluster::Workload, uid_once_known(&clusters.workload).await),
        management,
        capi_group: settings.cluster_api.group.clone(),
        records_users: !settings.no_identities,
        namespaces: settings.namespaces.clone(),
    };
    let mut candidates = peers.others().collect_vec();
    for attempt in 1..=ATTEMPTS {
        let greeted =
            join_all(candidates.iter().map(|peer| peer.ask(&own, &PeerRequest::Greeting, GREETING_TIMEOUT))).await;
        let greeted = std::mem::take(&mut candidates).into_iter().zip(greeted);
        for (peer, reply) in greeted.sorted_by_key(|(_, reply)| !reply.as_ref().is_ok_and(|it| it.greeting.is_synced)) {
            match reply.map(|reply| reply.greeting) {
                Ok(greeting) if !greeting.is_ready => {}
                Ok(greeting)
                    if !is_within(&greeting.namespaces, &own.namespaces)
                        || greeting.records_users && !own.records_users =>
                {
                    tracing::warn!(
                        peer = peer.url,
                        "a peer's history has namespaces or users that our flags leave out"
                    );
                }
                Ok(_) => match restore(peer, folder).await {
                    Ok(()) => return peer.report(|status| status.seeded = true),
                    Err(error) => {
                        tracing::warn!(peer = peer.url, cause = format!("{error:#}"), "cannot take a peer's history");
                        candidates.push(peer);
                    }
                },
                Err(PeerFault::Unreachable(_)) => candidates.push(peer),
                Err(_) => {}
            }
        }
        if candidates.is_empty() || attempt == ATTEMPTS {
            break;
        }
        sleep(RETRY_AFTER).await;
    }
    tracing::warn!("no peer has given its history, so this replica's begins now");
}

/// An empty list stands for all namespaces.
fn is_within(some: &[String], others: &[String]) -> bool {
    others.is_empty() || !some.is_empty() && some.iter().all(|namespace| others.contains(namespace))
}

/// Another cluster's history would never go away again. Until the cluster answers, an empty store has nothing to say.
async fn uid_once_known(cluster: &Client) -> Option<String> {
    loop {
        match cluster.uid().await {
            Ok(uid) => return uid,
            Err(fault) => tracing::warn!(error = %fault, "cannot tell yet whether the peers watch the same cluster"),
        }
        sleep(ASK_CLUSTER_EVERY).await;
    }
}

async fn restore(peer: &Peer, folder: &Path) -> anyhow::Result<()> {
    tracing::info!(peer = peer.url, "the data folder is empty; taking a peer's history");
    let body = peer.send(Method::GET, "/v1/backup", Body::empty(), LONGEST_WAIT).await?.into_data_stream();
    let chunks = stream::try_unfold((body, LONGEST_WAIT), async |(mut body, allowed)| {
        let started = Instant::now();
        let Some(chunk) = timeout(allowed, body.next()).await.context("the peer is too slow")? else { return Ok(None) };
        let chunk = chunk?;
        let earned = Duration::from_secs_f64(chunk.len() as f64 / SLOWEST_BYTES_PER_SECOND);
        Ok(Some((chunk, (body, (allowed.saturating_sub(started.elapsed()) + earned).min(6 * LONGEST_WAIT)))))
    });
    let chunks = Box::pin(chunks.map(|chunk: anyhow::Result<_>| chunk.map_err(io::Error::other)));
    let (backup, folder) = (SyncIoBridge::new(StreamReader::new(chunks)), folder.to_owned());
    let seq = spawn_blocking(move || store::restore(backup, &folder, store::UNWATCHED)).await??;
    tracing::info!(peer = peer.url, seq, "started from a peer's history");
    Ok(())
}
