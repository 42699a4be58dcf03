//! How the service is doing.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Context, Problem, Question};
use crate::model::{Class, Kind, Limit, Seq, SourceState, Time, View};
use crate::rules::upstream::overview::Overview;
use crate::service::{ClockStatus, ConfigStatus, ExportStatus, PeerStatus, Peers};
use crate::source::{Phase, SourceProgress};

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    pub store_id: String,
    pub version: String,
    pub synced: bool,
    pub sources: Vec<SourceStatus>,
    /// What could not be checked, for want of rights or because it was too much.
    pub unverified: Vec<String>,
    /// VPA's own components. Null if the store cannot be read.
    #[serde(default)]
    pub installation: Option<Overview>,
    pub config: ConfigStatus,
    pub store: StoreStatus,
    /// Only a running service that keeps a history has this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub clock: Option<ClockStatus>,
    /// How far back each class reaches.
    #[schema(value_type = BTreeMap<String, Reach>)]
    pub retention: BTreeMap<Class, Reach>,
    /// With `--export`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub export: Option<ExportStatus>,
    /// With `--peer`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub peers: Vec<PeerStatus>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct SourceStatus {
    #[serde(flatten)]
    pub kind: Kind,
    /// Empty for the whole cluster.
    pub namespace: String,
    pub state: Phase,
    /// Where its watch would resume.
    pub resource_version: Option<String>,
    /// Lists in this run that a lost watch made necessary.
    pub relists: u64,
    pub last_contact: Option<Time>,
    pub error: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct StoreStatus {
    pub disk_bytes: u64,
    pub logical_bytes: u64,
    /// `--max-disk`, or less where the volume has no room for that.
    pub max_disk_bytes: Option<u64>,
    /// Why nothing is being written, what damage has yet to be set aside, or why the cap cannot be met.
    pub error: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Reach {
    /// The earliest moment that can be asked about in every namespace.
    pub seq: Seq,
    pub time: Time,
    /// Recommendations from before this are kept by the hour.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exact_since: Option<Time>,
    /// Whether it is the disk cap, and not the retention, that ends the history there.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub capped: bool,
    /// The namespaces whose history the disk cap has cut short.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub cut: Vec<Cut>,
    /// With `cut`, how far back all other namespaces reach.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub others_since: Option<Time>,
    /// What damage has cost.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lost: Vec<Lost>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Cut {
    /// Empty for objects in no namespace.
    pub namespace: String,
    pub seq: Seq,
    pub time: Time,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Lost {
    pub since: Time,
    pub until: Time,
}

fn reach(context: &Context<'_>, class: Class) -> Reach {
    let history = context.snapshot.log();
    let horizon = history.horizon_for(class, None, None);
    let exact = history.unthinned(horizon.clone());
    let cuts = history.cuts(class).map(|(name, cut)| Cut { namespace: name.to_owned(), seq: cut.seq, time: cut.time });
    let cut = Vec::from_iter(cuts);
    Reach {
        seq: horizon.seq,
        time: horizon.time,
        exact_since: (exact.seq > horizon.seq).then_some(exact.time),
        capped: horizon.limit != Limit::Age,
        others_since: (!cut.is_empty()).then(|| history.horizon(class).time),
        cut,
        lost: history.losses(class).map(|(since, whole)| Lost { since, until: whole.time }).collect(),
    }
}

#[derive(Clone)]
pub struct GetStatus;

impl Question for GetStatus {
    type Answer = Status;
    const IS_BEFORE_SYNC: bool = true;

    fn namespace(&self) -> Option<&str> {
        None
    }

    fn answer(&self, context: &Context<'_>) -> Result<Self::Answer, Problem> {
        let (state, head) = (context.state, context.snapshot.head());
        let mut progress = state.statuses.sources();
        // Nothing runs over a stopped service's store, but it remembers what it could see.
        if progress.is_empty() {
            let stored = context.snapshot.sources().iter();
            progress.extend(stored.filter_map(|(source, state)| {
                Some((source, SourceProgress { phase: phase_of(state)?, ..SourceProgress::default() }))
            }));
        }
        let mut sources = Vec::new();
        for (source, SourceProgress { phase, relists, contact, error, .. }) in progress {
            let position = context.snapshot.position(&source);
            sources.push(SourceStatus {
                kind: source.kind,
                namespace: source.namespace.into(),
                state: phase,
                relists,
                last_contact: contact.or(position.as_ref().map(|it| it.contact)),
                resource_version: position.map(|it| it.resource_version),
                error,
            });
        }
        let health = state.store.health().borrow().clone();
        let damaged_segment = context.snapshot.log().damage().map(str::to_owned);
        Ok(Status {
            store_id: head.store_id.clone(),
            version: env!("CARGO_PKG_VERSION").to_owned(),
            synced: context.as_of.synced,
            sources,
            unverified: [state.statuses.unverified(), state.derived.unexamined()].concat(),
            installation: context.installation().ok().as_ref().map(Overview::of),
            config: state.config_status.lock().clone(),
            store: StoreStatus {
                disk_bytes: state.store.disk_bytes(),
                logical_bytes: context.snapshot.logical_bytes(),
                max_disk_bytes: Some(state.store.disk_cap(context.settings.retention.max_disk))
                    .filter(|cap| *cap != u64::MAX),
                error: health.damage.or(health.stalled).or(damaged_segment).or(health.over_cap),
            },
            clock: ClockStatus::of(head.time),
            export: state.export.lock().clone(),
            peers: state.peers.get().map(Peers::statuses).unwrap_or_default(),
            retention: Class::ALL.into_iter().map(|class| (class, reach(context, class))).collect(),
        })
    }
}

fn phase_of(state: SourceState) -> Option<Phase> {
    Some(match state {
        SourceState::Pending | SourceState::Listed => Phase::Stored,
        SourceState::NotServed => Phase::NotServed,
        SourceState::NotScalable => Phase::NotScalable,
        SourceState::Forbidden => Phase::Forbidden,
        SourceState::NotInFiles => Phase::NotInFiles,
        SourceState::Unwatched => return None,
    })
}
