//! An admission review of a VPA. The write that it announces may still fail.

use super::UserInfo;
use crate::model::{Channel, Claim, ClusterApi, Kind, Proof, Time, Verb};
use crate::source::project;

pub struct Review<'a> {
    pub kind: &'a Kind,
    pub operation: &'a str,
    pub user: &'a UserInfo,
    /// As JSON.
    pub old: Option<&'a str>,
    pub new: Option<&'a str>,
}

impl Review<'_> {
    /// `None` for a write that can change nothing, or only a recommendation: with a CRD that has no status
    /// subresource, each of the recommender's is reviewed.
    pub fn claim(&self, now: Time) -> Option<Claim> {
        let projection = project::table(&ClusterApi::default()).into_iter().find(|row| row.kind == *self.kind)?;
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
            uid: Some(Some(meta.uid.clone()).filter(|uid| !uid.is_empty())?),
            replaces: (verb != Verb::Create).then(|| meta.resource_version.clone()),
            manager: None,
            proof,
        })
    }
}
