//! A write that the API server has reported, by an admission review or an audit entry.
//!
//! A claim is not yet believed: the write may have been refused later, or have changed nothing. Once
//! an event confirms it, the event gets an [`Identity`](super::Identity).

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Key, Time};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Claim {
    /// The id is the same each time that the report is delivered.
    pub id: u64,
    /// The key has no name where the report has none: for a generated name, or a whole collection.
    pub key: Key,
    pub verb: Verb,
    pub user: Arc<Account>,
    pub channel: Channel,
    /// When the request began and ended. A review has only the moment at which it came.
    pub received: Time,
    pub completed: Time,
    pub uid: Option<String>,
    /// The resourceVersion that the write set out to replace.
    pub replaces: Option<String>,
    /// The field manager, if the request named one.
    pub manager: Option<String>,
    pub proof: Proof,
}

/// What a reported write did.
///
/// - `create`: It created the object, possibly by an apply.
/// - `update`: It replaced, patched, scaled or resized the object.
/// - `updateStatus`: It wrote the status. A gap does not list such writes.
/// - `delete`: It deleted the object, or a whole collection.
/// - `evict`: It evicted the pod.
/// - `bind`: It gave the pod its node. A gap does not list such writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema, strum::Display)]
#[serde(rename_all = "camelCase")]
#[strum(serialize_all = "camelCase")]
#[schema(as = WriteVerb)]
pub enum Verb {
    Create,
    Update,
    UpdateStatus,
    Delete,
    Evict,
    Bind,
}

/// A user, as the API server knows them.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Account {
    pub name: String,
    pub groups: Vec<String>,
    /// The caller, if it acted under this name and not its own.
    pub impersonated_by: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Channel {
    Admission,
    /// The audit webhook gives up on a batch that it cannot deliver, so around an outage some entries are missing.
    AuditWebhook,
    AuditLog,
}

/// How the API server reported a write: `admission` by calling the webhook, or `audit` in an audit entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Via {
    Admission,
    Audit,
}

impl Channel {
    pub fn via(self) -> Via {
        if self == Self::Admission { Via::Admission } else { Via::Audit }
    }
}

/// What ties a claim to one event.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Proof {
    NameAndTime,
    /// The object with this UID is created only once, and deleted only once.
    Uid,
    /// The resourceVersion in the response. A write that changed nothing gets that of the last writer.
    Response(String),
    /// The fingerprint of the proposed object.
    Content(u64),
    /// Nothing ties the claim to an event, because it is a [`Loss`](super::Loss) as it is stored.
    Lost,
}

impl Claim {
    /// Whether no other request can have made the event that this claim fits. Any other claim may be of a write
    /// that was refused or changed nothing, and is believed only where the true author's would have come too.
    pub fn is_conclusive(&self) -> bool {
        match (&self.proof, self.channel) {
            (_, Channel::Admission) => self.verb == Verb::Create,
            (Proof::Response(_), _) => self.replaces.is_some(),
            (proof, _) => *proof == Proof::Uid,
        }
    }

    /// About how many bytes the claim takes up in memory.
    pub fn weight(&self) -> usize {
        let Account { name, groups, impersonated_by } = &*self.user;
        let optional = [&self.uid, &self.replaces, &self.manager, impersonated_by].into_iter().flatten();
        let texts = [name]
            .into_iter()
            .chain(groups)
            .chain(optional)
            .map(String::as_str)
            .chain([&*self.key.namespace, &self.key.name]);
        2 * size_of::<Self>() + texts.map(|text| size_of::<String>() + text.len()).sum::<usize>()
    }
}

/// The first bytes of a SHA-256.
pub fn fingerprint(bytes: &[u8]) -> u64 {
    let digest = ring::digest::digest(&ring::digest::SHA256, bytes);
    digest.as_ref().first_chunk().copied().map_or(0, u64::from_be_bytes)
}
