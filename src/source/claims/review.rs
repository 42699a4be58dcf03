//! An admission review of a VPA. The write that it announces may still fail.

use serde::Deserialize;

use super::UserInfo;
use crate::model::{Channel, Claim, Kind, Loss, Proof, Time, Verb, clipped};
use crate::source::project;

pub struct Review<'a> {
    pub kind: &'a Kind,
    pub operation: &'a str,
    pub user: &'a UserInfo,
    /// The object before and after the write, as JSON.
    pub old: Option<&'a str>,
    pub new: Option<&'a str>,
}

impl Review<'_> {
    /// `None` for a write that can change nothing, or only a recommendation: with a CRD that has no status
    /// subresource, each of the recommender's is reviewed.
    pub fn claim(&self, now: Time) -> Option<Claim> {
        let projection = project::row(self.kind)?;
        let [old, new] = [self.old, self.new].map(|json| Some(projection.project_leniently(json?)?.version));
        let (verb, proof, subject) = match (self.operation, &old, &new) {
            ("CREATE", _, Some(new)) => (Verb::Create, Proof::Uid, new),
            ("DELETE", Some(old), _) => (Verb::Delete, Proof::Uid, old),
            ("UPDATE", Some(old), Some(new)) => {
                let only_recommends = old.object.body == new.object.body && old.recommendation != new.recommendation;
                (self.old != self.new && !only_recommends)
                    .then(|| (Verb::Update, Proof::Content(new.fingerprint()), old))?
            }
            _ => return None,
        };
        let meta = &subject.object.meta;
        Some(Claim {
            id: fastrand::u64(..),
            key: subject.object.key.clone(),
            verb,
            user: self.user.account(None)?,
            channel: Channel::Admission,
            received: now,
            completed: now,
            uid: Some(Some(meta.uid.to_string()).filter(|uid| !uid.is_empty())?),
            replaces: (verb != Verb::Create).then(|| meta.resource_version.to_string()),
            manager: None,
            proof,
        })
    }
}

/// What comes before the objects in a review, as an API server writes it.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Heading {
    namespace: String,
    name: String,
    user_info: UserInfo,
}

/// What is lost with a review of which only these bytes came, or which cannot be read. Its heading keeps the
/// loss to one object and user, so that a tenant's oversized review costs nobody else a name.
pub fn loss_of_unread(bytes: &[u8], now: Time) -> Loss {
    #[derive(Deserialize)]
    struct Envelope {
        request: Heading,
    }
    let before_objects = memchr::memmem::find(bytes, b",\"object\":").and_then(|end| bytes.get(..end));
    let envelope = before_objects.and_then(|json| serde_json::from_slice::<Envelope>(&[json, b"}}"].concat()).ok());
    let Heading { namespace, name, user_info } = envelope.map(|envelope| envelope.request).unwrap_or_default();
    let name = if namespace.is_empty() { "" } else { clipped(&name) };
    let user = user_info.account(None).map(|account| account.name.clone()).unwrap_or_default();
    Loss { namespace: clipped(&namespace).into(), name: name.into(), user, ..Loss::of_review(now) }
}
