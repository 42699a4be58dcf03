//! The replicas that `--peer` names.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use itertools::Itertools;

use super::peer::Peer;
use super::status::{PeerState, PeerStatus};
use crate::config::tokens::bearer;
use crate::config::{PeerFlags, Reloading};
use crate::model::{Cluster, ClusterMark};
use crate::transport::parse_url;

/// A replica that cannot become current must not be kept out of its Service for ever.
const LONGEST_HELD_BACK: Duration = Duration::from_mins(10);

pub struct Peers {
    all: Vec<Arc<Peer>>,
    /// The address of each cluster's API server, as in a [`ClusterMark`].
    addresses: BTreeMap<Cluster, u64>,
    started: Instant,
    /// True until the catch-up at the start has ended.
    pub(super) is_catching_up: AtomicBool,
}

impl Peers {
    pub fn new(flags: &PeerFlags, addresses: BTreeMap<Cluster, u64>) -> anyhow::Result<Self> {
        let token =
            flags.peer_token_file.clone().map(|path| Reloading::new(vec![path], |files| bearer(&files.concat())));
        let token = token.transpose().context("--peer-token-file")?.map(Arc::new);
        let urls: Vec<String> = flags.peers.iter().map(|url| base_of(url)).try_collect()?;
        let all = urls.into_iter().unique().map(|url| Peer::new(url, flags, token.clone()));
        Ok(Self {
            all: all.map_ok(Arc::new).try_collect()?,
            addresses,
            started: Instant::now(),
            is_catching_up: true.into(),
        })
    }

    pub fn others(&self) -> impl Iterator<Item = &Arc<Peer>> {
        self.all.iter().filter(|peer| peer.status().is_some())
    }

    pub fn statuses(&self) -> Vec<PeerStatus> {
        self.all.iter().filter_map(|peer| peer.status()).collect()
    }

    pub fn any_is(&self, states: &[PeerState]) -> bool {
        self.statuses().iter().any(|peer| states.contains(&peer.state))
    }

    /// Whether callers may be better off with a peer, if this replica has yet to catch up. A peer that is behind with
    /// one kind may have all the others.
    pub fn may_serve_better(&self) -> bool {
        let is_needed = self.is_catching_up.load(Ordering::Acquire) && self.any_is(&[PeerState::Behind]);
        self.started.elapsed() < LONGEST_HELD_BACK
            && (is_needed || self.any_is(&[PeerState::Connecting, PeerState::Current, PeerState::Refused]))
    }

    pub fn mark(&self, cluster: Cluster, uid: Option<String>) -> Option<ClusterMark> {
        Some(ClusterMark { uid, address: *self.addresses.get(&cluster)? })
    }
}

/// The text is not repeated in an error, since it may hold a password.
fn base_of(url: &str) -> anyhow::Result<String> {
    ensure!(!url.contains('@'), "--peer takes no user or password; pass --peer-token-file");
    let uri = parse_url(url).filter(|uri| uri.query().is_none());
    let uri = uri.context("--peer is not a URL such as https://vpa-index-1:8080, without a query")?;
    Ok(uri.to_string().trim_end_matches('/').to_owned())
}
