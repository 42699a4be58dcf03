//! Reads the identities back: who made an event, and what was written during a gap.

use std::collections::{BTreeMap, HashMap};
use std::hash::{BuildHasher, RandomState};

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::model::{Class, History, Key, Kind, MissedWrite, OWN_GROUP, Read, Seq, Time, User, Verb, Via};

pub const MAX_WRITES_IN_GAP: usize = 1_000;

/// A gap's further writes are only counted, so that it stays within a question's budget.
const MAX_WRITES_READ: usize = 200_000;

/// A write that the audit log reports inside a gap.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct AuditedWrite {
    /// By the API server's clock.
    pub time: Time,
    pub verb: Verb,
    /// It has no name if the entry had none: for a generated name, or a whole collection.
    #[serde(flatten)]
    pub key: Key,
    /// `certain` is false where the entry does not show whether the write changed anything.
    pub user: User,
}

impl From<MissedWrite> for AuditedWrite {
    fn from(MissedWrite { key, verb, time, user, is_certain, .. }: MissedWrite) -> Self {
        Self { time, verb, key, user: User::of(&user, Via::Audit, is_certain) }
    }
}

/// With no history, nobody is known.
#[derive(Clone, Copy)]
pub struct Users<'a>(Option<&'a dyn History>);

impl<'a> Users<'a> {
    pub fn new(history: &'a dyn History, are_shown: bool) -> Read<Self> {
        Ok(Self((are_shown && history.logged_kinds()?.contains(&Kind::IDENTITY)).then_some(history)))
    }

    pub fn are_known(self) -> bool {
        self.0.is_some()
    }

    /// Who made this event of this object. A deletion that was deferred is the doing of whoever set
    /// `deletionTimestamp`, however long before.
    pub fn of(self, key: &Key, event: Seq) -> Read<Option<User>> {
        let Some(history) = self.0.filter(|_| key.kind.group != OWN_GROUP) else { return Ok(None) };
        let recorded =
            |event: Seq| Class::of(&key.kind).find_map(|class| history.evidence(class, key, event).transpose());
        let mut found = recorded(event);
        if found.is_none() && history.object_before(key, event + 1)?.is_none() {
            let mut marking = event;
            while let Some((earlier, _)) =
                history.object_before(key, marking)?.filter(|(_, it)| it.meta.deleting.is_some())
            {
                marking = earlier;
            }
            found = (marking < event).then(|| recorded(marking)).flatten();
        }
        Ok(found.transpose()?.and_then(|evidence| evidence.user()))
    }

    /// Whether any record has named this user for an event, even if a later one took that back.
    pub fn ever_named(self, key: &Key, event: Seq, name: &str) -> Read<bool> {
        let Some(history) = self.0 else { return Ok(false) };
        let records = Class::of(&key.kind).map(|class| history.identities(class, Some(&key.namespace), event));
        records.flatten_ok().process_results(|mut all| all.any(|it| it.user().is_some_and(|user| user.is(name))))
    }

    /// The oldest wanted writes in one namespace or in all, and how many more there are. However many a gap has,
    /// few are held at once.
    pub fn in_gap(
        self,
        namespace: Option<&str>,
        gap: Seq,
        is_wanted: impl Fn(&AuditedWrite) -> bool,
    ) -> Read<(Vec<AuditedWrite>, usize)> {
        let Some(history) = self.0 else { return Ok(Default::default()) };
        // By a hash of the outcome: the place of the first write that had it, and whether that one is wanted.
        let mut firsts = HashMap::<u64, ((Time, usize), bool)>::new();
        let (hasher, mut listed, mut count) = (RandomState::new(), BTreeMap::new(), 0);
        let unread = history.visit_identities((Class::Changes, namespace, gap), MAX_WRITES_READ, &mut |identity| {
            let Some(write) = identity.about.into_missed() else { return };
            // Where several writes were answered with one version, only the first changed anything.
            let outcome =
                hasher.hash_one(write.version.as_ref().map(|version| (&write.key, version)).ok_or(write.claim));
            count += 1;
            let (place, write) = ((write.time, count), AuditedWrite::from(write));
            if firsts.get(&outcome).is_some_and(|(first, _)| *first < place) {
                return;
            }
            let is_wanted = is_wanted(&write);
            if let Some((later, _)) = firsts.insert(outcome, (place, is_wanted)) {
                listed.remove(&later);
            }
            listed.extend(is_wanted.then_some((place, write)));
            if listed.len() > MAX_WRITES_IN_GAP {
                listed.pop_last();
            }
        })?;
        let more = firsts.values().filter(|(_, is_wanted)| *is_wanted).count() - listed.len() + unread;
        Ok((listed.into_values().collect(), more))
    }
}
