//! The fleet's clusters, and how fresh each is by its replicas' heartbeats.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::export::database::Database;
use crate::export::records::{Heartbeat, HeartbeatDetails, Route, millis};
use crate::export::select::Select;
use crate::model::{Class, Kind, Seq, Time};
use crate::query::AsOf;

const REPLICAS: &str = "SELECT *, toUInt64(received) * 1000 AS received_ms FROM replicas";

#[derive(Deserialize)]
struct Replica {
    cluster: String,
    store: String,
    stale: u8,
    #[serde(with = "millis")]
    received_ms: Time,
    #[serde(flatten)]
    heartbeat: Heartbeat,
}

pub struct Member {
    leader: Replica,
    /// These include stores that no longer exist, whose events still do.
    others: Vec<Replica>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Freshness {
    pub cluster_name: String,
    /// `None` for a cluster that gave no answer.
    pub as_of: Option<AsOf>,
    /// Why the cluster's part as a whole may be wrong.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct MemberStatus {
    pub cluster_name: String,
    /// No replica has been heard from in time. The rest is as it last was.
    pub stale: bool,
    pub synced: bool,
    /// When the last heartbeat arrived, by ClickHouse's clock.
    pub last_heard: Time,
    /// How many replicas are not stale.
    pub replicas: usize,
    /// This field and those below are of the replica that answers for the cluster.
    pub store_id: String,
    pub version: String,
    pub seq: Seq,
    pub shipped_seq: Seq,
    /// The log is here up to this time.
    pub shipped_until: Time,
    /// When its findings, VPAs and workloads were last all compared with its store.
    pub answered: Time,
    pub classes: Vec<Class>,
}

impl Replica {
    fn is_synced(&self) -> bool {
        self.stale == 0 && self.heartbeat.synced != 0
    }

    fn is_behind(&self) -> bool {
        self.heartbeat.sent_ms.since(self.heartbeat.shipped_ms).as_secs() > self.heartbeat.stale_after_seconds
    }
}

impl Member {
    /// All clusters, in the order of their names.
    pub async fn all(database: &Database) -> anyhow::Result<Vec<Self>> {
        let replicas: Vec<Replica> = database.rows(&Select::new(REPLICAS, "ORDER BY cluster, leads DESC")).await?;
        let by_cluster = replicas.into_iter().chunk_by(|it| it.cluster.clone());
        Ok(by_cluster
            .into_iter()
            .filter_map(|(_, mut all)| Some(Self { leader: all.next()?, others: all.collect() }))
            .collect())
    }

    pub fn name(&self) -> &str {
        &self.leader.cluster
    }

    pub fn details(&self) -> &HeartbeatDetails {
        &self.leader.heartbeat.details
    }

    fn replicas(&self) -> impl Iterator<Item = &Replica> {
        std::iter::once(&self.leader).chain(&self.others)
    }

    fn running(&self) -> impl Iterator<Item = &Replica> {
        self.replicas().filter(|it| it.stale == 0)
    }

    /// Where the shipped history of a class begins. `None` if it is not being shipped.
    pub fn ships_since(&self, class: Class) -> Option<Time> {
        let since = self.replicas().filter_map(|it| it.heartbeat.details.classes.get(&class)).min();
        since.copied().filter(|_| self.details().classes.contains_key(&class))
    }

    /// Why nothing is known of a namespace, if it is not watched.
    pub fn leaves_out(&self, namespace: &str) -> Option<String> {
        let watched = &self.details().namespaces;
        (!watched.is_empty() && watched.iter().all(|it| it != namespace))
            .then(|| format!("namespace {namespace} is not watched"))
    }

    /// Why the cluster's service cannot see objects of a kind. `None` if it does not watch the kind.
    pub fn blind_spots(&self, kind: &Kind) -> Option<&[String]> {
        self.details().kinds.iter().find(|(watched, _)| watched == kind).map(|(_, causes)| causes.as_slice())
    }

    pub fn of_answers(&self, route: Route) -> Freshness {
        let answered = self.details().answered.get(&route).copied().unwrap_or_default();
        let mut freshness = self.freshness(self.leader.heartbeat.seq, answered);
        if let Some(cause) = self.details().unanswered.get(&route) {
            freshness.warnings.push(format!("some of its {route} may be missing or out of date: {cause}"));
            freshness.as_of = freshness.as_of.map(|as_of| AsOf { synced: false, ..as_of });
        }
        freshness
    }

    pub fn of_log(&self) -> Freshness {
        let furthest = self.replicas().map(|it| it.heartbeat.shipped_ms).max().unwrap_or_default();
        let mut freshness = self.freshness(self.leader.heartbeat.shipped_seq, furthest);
        let is_behind = self.leader.stale == 0 && self.running().all(Replica::is_behind);
        freshness
            .warnings
            .extend(is_behind.then(|| format!("its log has arrived only up to {}", furthest.in_seconds())));
        freshness
    }

    fn freshness(&self, seq: Seq, until: Time) -> Freshness {
        let Replica { cluster, stale, received_ms, heartbeat, .. } = &self.leader;
        let mut warnings = Vec::new();
        if *stale != 0 {
            warnings.push(format!(
                "it is stale: last heard from at {}, and shown as it was then",
                received_ms.in_seconds()
            ));
        } else if heartbeat.synced == 0 {
            let cause = heartbeat.details.errors.first().map(|error| format!(": {error}")).unwrap_or_default();
            warnings.push(format!("its service is not in sync with it{cause}"));
        }
        let details = || self.running().map(|it| &it.heartbeat.details);
        if !details().filter_map(|it| it.cluster_uid.as_ref()).all_equal()
            || !details().map(|it| &it.namespaces).all_equal()
        {
            warnings.push(
                "services that watch different clusters or namespaces ship under this one name; \
                 give each its own --cluster-name"
                    .into(),
            );
        }
        let synced = self.leader.is_synced();
        let as_of = AsOf::new(seq, until.min(heartbeat.contact_ms), synced);
        Freshness { cluster_name: cluster.clone(), as_of: Some(as_of), warnings }
    }

    pub fn status(&self) -> MemberStatus {
        let Replica { cluster, store, stale, received_ms, heartbeat } = &self.leader;
        MemberStatus {
            cluster_name: cluster.clone(),
            stale: *stale != 0,
            synced: self.leader.is_synced(),
            last_heard: *received_ms,
            replicas: self.running().count(),
            store_id: store.clone(),
            version: heartbeat.release.clone(),
            seq: heartbeat.seq,
            shipped_seq: heartbeat.shipped_seq,
            shipped_until: heartbeat.shipped_ms,
            answered: heartbeat.details.answered.values().min().copied().unwrap_or_default(),
            classes: heartbeat.details.classes.keys().copied().collect(),
        }
    }
}
