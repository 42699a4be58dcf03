//! What is known of who made an event. It comes after the event, so it is an entry of its own.
//!
//! Claims arrive late, twice and in any order. So each record holds all that is known so far, and
//! [`Claimant::merge`] adds to that.
//!
//! A late claim therefore needs only the last record, and none of the earlier claims. Claims themselves stay out of
//! the log, since many are of writes that never happened.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Account, Key, Kind, Seq, Time, Verb, Via};

#[derive(Clone, Debug, PartialEq)]
pub struct Identity {
    /// The event that the record is about, and that event's key.
    pub event: Seq,
    pub subject: Key,
    pub about: Attribution,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Attribution {
    Author(Evidence),
    /// The event is a gap, and this write fell inside it.
    Missed(MissedWrite),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct MissedWrite {
    pub claim: u64,
    pub key: Key,
    pub verb: Verb,
    pub time: Time,
    pub user: Arc<Account>,
    pub is_certain: bool,
    /// The resourceVersion in the response.
    pub version: Option<String>,
}

/// What each of the two channels, admission and audit, says of one event.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Evidence {
    pub admission: Option<Claimant>,
    pub audit: Option<Claimant>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Claimant {
    /// `None` where several users fit, or where another's review may be missing.
    pub user: Option<Arc<Account>>,
    pub strength: Strength,
    /// When the request of an exact audit entry began and ended. With several such entries, these are the earliest
    /// beginning and the earliest end.
    pub during: Option<(Time, Time)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Strength {
    /// The claim fits, but the true author's may be missing. Such a claim only rules out others.
    Possible,
    Likely,
    Exact,
}

/// Who made a change.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct User {
    pub name: String,
    pub groups: Vec<String>,
    /// The caller, if it acted under this name and not its own. Only the audit log tells that.
    pub impersonated_by: Option<String>,
    pub via: Via,
    /// False if the write was joined to the event by name and time alone.
    pub certain: bool,
}

impl Identity {
    /// Where the records about an event are logged.
    pub fn key_of(namespace: &str, event: Seq) -> Key {
        Kind::IDENTITY.key(namespace, &event.to_string())
    }

    /// The event that the records under a key are about.
    pub fn event_in(key: &Key) -> Option<Seq> {
        key.name.parse().ok()
    }

    /// The object that was written, whose namespace decides who may see the record.
    pub fn written(&self) -> &Key {
        match &self.about {
            Attribution::Author(_) => &self.subject,
            Attribution::Missed(write) => &write.key,
        }
    }

    pub fn user(&self) -> Option<User> {
        match &self.about {
            Attribution::Author(evidence) => evidence.user(),
            Attribution::Missed(write) => Some(User::of(&write.user, Via::Audit, write.is_certain)),
        }
    }
}

impl Attribution {
    pub fn into_missed(self) -> Option<MissedWrite> {
        match self {
            Self::Missed(write) => Some(write),
            Self::Author(_) => None,
        }
    }
}

impl User {
    pub fn of(account: &Account, via: Via, certain: bool) -> Self {
        let Account { name, groups, impersonated_by } = account.clone();
        Self { name, groups, impersonated_by, via, certain }
    }

    /// Whoever impersonates another has made the change too.
    pub fn is(&self, name: &str) -> bool {
        self.name == name || self.impersonated_by.as_deref() == Some(name)
    }
}

impl Claimant {
    pub fn merge(self, other: Self) -> Self {
        let (weaker, stronger) = if self.strength <= other.strength { (self, other) } else { (other, self) };
        if weaker.strength != Strength::Exact && stronger.strength == Strength::Exact {
            return stronger;
        }
        let during = match weaker.during.zip(stronger.during) {
            // Of two requests that were answered with one version, the later changed nothing.
            Some(((_, ended), (began, _))) if ended < began => return weaker,
            Some(((began, _), (_, ended))) if ended < began => return stronger,
            both => both.map(|(a, b)| (a.0.min(b.0), a.1.min(b.1))),
        };
        let caller = |user: &Account| (user.name.clone(), user.impersonated_by.clone());
        let user = weaker.user.zip(stronger.user).filter(|(a, b)| caller(a) == caller(b));
        let user = user.map(|(a, b)| if a.groups <= b.groups { a } else { b });
        Self { user, strength: stronger.strength, during }
    }

    fn named(&self, via: Via) -> Option<User> {
        let account = self.user.as_ref().filter(|_| self.strength > Strength::Possible)?;
        Some(User::of(account, via, self.strength == Strength::Exact))
    }
}

impl Evidence {
    pub fn add(&mut self, via: Via, claimant: Claimant) {
        let known = if via == Via::Admission { &mut self.admission } else { &mut self.audit };
        *known = Some(known.take().into_iter().fold(claimant, Claimant::merge));
    }

    /// Takes back a name that the audit log made no more than likely.
    pub fn doubt_audit(&mut self) {
        if let Some(claimant) = self.audit.as_mut().filter(|claimant| claimant.strength == Strength::Likely) {
            claimant.strength = Strength::Possible;
        }
    }

    pub fn user(&self) -> Option<User> {
        let admitted = self.admission.as_ref().and_then(|it| it.named(Via::Admission));
        match (admitted, self.audit.as_ref().and_then(|it| it.named(Via::Audit))) {
            (Some(admitted), Some(audited)) if audited.certain => (audited.name == admitted.name).then_some(audited),
            (Some(admitted), Some(audited)) if audited.name == admitted.name => {
                Some(User { impersonated_by: audited.impersonated_by, ..admitted })
            }
            (admitted, audited) => admitted.or(audited),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;

    use super::*;

    fn claimant((name, strength, began, length): (u8, usize, i64, i64)) -> Claimant {
        let strength = [Strength::Possible, Strength::Likely, Strength::Exact][strength];
        let user = Account { name: name.to_string(), groups: Vec::new(), impersonated_by: None };
        let during = (strength == Strength::Exact).then_some((Time(began), Time(began + length)));
        Claimant { user: Some(user.into()), strength, during }
    }

    proptest::proptest! {
        #![proptest_config(crate::seeded(4_000))]

        #[test]
        fn no_order_of_arrival_names_one_whom_another_order_rules_out(
            claims in vec((0..3u8, 0..3usize, 0..12i64, 0..4i64), 1..5),
            seed: u64,
        ) {
            let named = |claims: &[_]| claims.iter().copied().map(claimant).reduce(Claimant::merge)?.named(Via::Audit);
            let mut again = claims.repeat(2);
            fastrand::Rng::with_seed(seed).shuffle(&mut again);
            assert!(named(&claims).zip(named(&again)).is_none_or(|(first, second)| first == second));
        }
    }
}
