//! Reports of writes that went missing. Where the true author's claim may be among them, no rival is believed.
//!
//! - A review that gave way, or was too large or unreadable, casts doubt on other users' reviews of its object. If
//!   not even its start was read, it casts doubt on those of all objects.
//! - An outage or a stall of the service casts doubt on the reviews of what was written meanwhile. Past a minute,
//!   it also casts doubt on the entries that the audit webhook may have given up.
//! - An unreadable audit entry casts doubt on the entries about writes between its neighbours.
//! - A body of audit entries that was refused or broke off casts doubt on the entries about the 150 s after the
//!   last one that was read.
//! - A join that went over its budget casts doubt on that object's claims.
//!
//! A log file that is sent at least five minutes later gives the audited names after all. Nothing can be known of a
//! report that the API server never sent, or gave up on before any of it was read.

use std::sync::Arc;
use std::time::Duration;

use super::{Account, Channel, Claim, Kind, Proof, Text, Time, Verb, fingerprint};

/// An API server waits no longer for the other webhooks.
pub const REVIEW_TO_WRITE: Duration = Duration::from_secs(30);
/// The audit webhook gathers a batch for this long.
const BATCH_WAIT: Duration = Duration::from_secs(30);
/// The audit webhook tries to deliver a batch for at least this long.
const BATCH_RETRIED_FOR: Duration = Duration::from_secs(60);
/// Losses that begin within the same such span are kept as one.
const GRAIN_MILLIS: i64 = 60_000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Loss {
    pub channel: Channel,
    /// The object that was written and the user who wrote. Each is empty where it is not known.
    pub namespace: Text,
    pub name: Text,
    pub user: String,
    /// When the writes can have taken effect.
    pub since: Time,
    pub until: Time,
}

impl Loss {
    pub fn everywhere(channel: Channel, since: Time, until: Time) -> Self {
        Self { channel, namespace: Text::new(), name: Text::new(), user: String::new(), since, until }
    }

    /// The loss of a review that came at this time.
    pub fn of_review(time: Time) -> Self {
        Self::everywhere(Channel::Admission, time, time.plus(REVIEW_TO_WRITE))
    }

    pub fn of(claim: &Claim) -> Self {
        let loss = match claim.channel {
            Channel::Admission => Self { user: claim.user.name.clone(), ..Self::of_review(claim.received) },
            channel => Self::everywhere(channel, claim.received, claim.completed),
        };
        Self { namespace: claim.key.namespace.clone(), name: claim.key.name.clone(), ..loss }
    }

    /// The batches that the audit webhook may have given up, if the service answered nothing between these times.
    pub fn of_batches_during(since: Time, until: Time) -> Option<Self> {
        let last_given_up = until.minus(BATCH_RETRIED_FOR);
        (since < last_given_up).then(|| Self::everywhere(Channel::AuditWebhook, since.minus(BATCH_WAIT), last_given_up))
    }

    /// Whether another user's claim to a write within this span may be among the lost.
    pub fn may_hide_rival(&self, claim: &Claim, (since, until): (Time, Time)) -> bool {
        self.channel == claim.channel && self.user != claim.user.name && self.since <= until && since <= self.until
    }

    pub fn id(&self) -> u64 {
        let Self { channel, namespace, name, user, since, .. } = self;
        fingerprint(format!("{channel:?}\0{namespace}\0{name}\0{user}\0{}", since.0 / GRAIN_MILLIS).as_bytes())
    }

    /// A loss is stored among the claims, since it has to outlive a kill for as long as they do.
    pub fn to_stored(&self) -> Claim {
        Claim {
            id: self.id(),
            key: Kind::IDENTITY.key(&self.namespace, &self.name),
            verb: Verb::Update,
            user: Arc::new(Account { name: self.user.clone(), groups: Vec::new(), impersonated_by: None }),
            channel: self.channel,
            received: self.since,
            completed: self.until,
            uid: None,
            replaces: None,
            manager: None,
            proof: Proof::Lost,
        }
    }

    pub fn stored_as(claim: &Claim) -> Option<Self> {
        (claim.proof == Proof::Lost).then(|| Self {
            channel: claim.channel,
            namespace: claim.key.namespace.clone(),
            name: claim.key.name.clone(),
            user: claim.user.name.clone(),
            since: claim.received,
            until: claim.completed,
        })
    }
}
