//! A watched event as the write that caused it, and whether a claim can be that write.

use std::collections::HashMap;
use std::time::Duration;

use itertools::Itertools;

use crate::model::diff::FieldChange;
use crate::model::{
    Action, Body, Channel, Claim, Class, Entries, Entry, EventFilter, History, Key, Logged, Object, Origin, Pod, Proof,
    Read, Seq, Span, Time, Verb, Version,
};
use crate::rules::history::log::field_changes;

/// How far this machine's clock may be from the API server's, for a join by time.
pub const SKEW: Duration = Duration::from_secs(1);
/// From a write to the commit of its event, while the watch is live.
pub const LAG: Duration = Duration::from_secs(5);
/// From a review to its write's event, unless another webhook is slow.
const PROMPT: Duration = Duration::from_secs(2);
/// How far apart clocks are that something keeps in step.
const USUAL_SKEW: Duration = Duration::from_millis(50);
/// [`LAG`] for an event that was caught up on, and does not say when it happened.
const REPLAY_LAG: Duration = Duration::from_secs(3_600);
/// An exact join needs no clock, but must know where to look: so far before the claim, and so far after.
const SOUGHT_BEFORE: Duration = Duration::from_secs(60);
const SOUGHT_AFTER: Duration = Duration::from_secs(3_600);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Effect {
    Created,
    Edited,
    StatusWritten,
    /// Nothing that is kept has changed, so any kind of update may have caused it.
    Unclear,
    /// A pod was given its node.
    Bound,
    /// A pod was marked as being evicted.
    Disrupted,
    /// `deletionTimestamp` was set, or the object went without.
    Deleted,
}

pub struct Step {
    pub seq: Seq,
    pub class: Class,
    pub key: Key,
    pub effect: Effect,
    /// With a deletion that was deferred, its end. Whoever ended it is not its cause.
    pub removal: Option<Removal>,
    uid: String,
    version: String,
    /// The resourceVersion before, of a kind whose every version is logged.
    replaced: Option<String>,
    /// The content's fingerprint, which is worked out only where a claim could use it.
    fingerprint: Option<u64>,
    is_new_generation: bool,
    manager: Option<String>,
    is_witnessed: bool,
    pub is_caught_up: bool,
    pub logged: Time,
    /// When the write can have been made.
    earliest: Time,
    latest: Time,
}

pub struct Removal {
    pub seq: Seq,
    pub class: Class,
    /// Its resourceVersion, if it followed at once, and so may be of the same request.
    version: Option<String>,
}

impl Step {
    pub fn is_witnessed_since(&self, time: Time) -> bool {
        self.is_witnessed && time <= self.logged
    }

    /// Whether this event came within moments of a review, as a reviewed write's own event does.
    pub fn follows_promptly(&self, claim: &Claim) -> bool {
        self.logged <= claim.received.plus(PROMPT)
    }

    /// Whether the request began after the event was logged, unless this machine's clock is behind.
    pub fn seems_to_precede(&self, claim: &Claim) -> bool {
        self.logged.plus(USUAL_SKEW) < claim.received
    }

    /// When the write took effect, if another user made it than the one of this claim.
    pub fn span_of_rival(&self, claim: &Claim) -> (Time, Time) {
        match claim.channel {
            // The review saw the object as it was before the write, and both times are by this machine's clock.
            Channel::Admission => (claim.received.min(self.logged), self.logged),
            _ => (self.earliest, self.latest),
        }
    }

    pub fn fits(&self, claim: &Claim) -> bool {
        let agree = |claimed: &Option<String>, seen: &Option<String>| {
            claimed.as_ref().zip(seen.as_ref()).is_none_or(|(a, b)| a == b)
        };
        let is_proven = match &claim.proof {
            Proof::NameAndTime => self.earliest <= claim.completed && claim.received <= self.latest,
            Proof::Uid => true,
            Proof::Lost => false,
            Proof::Content(proposed) => self.fingerprint == Some(*proposed),
            Proof::Response(version) => {
                let removed = self.removal.as_ref().and_then(|removal| removal.version.as_ref());
                // A request that began after the version was written did not write it.
                (self.version == *version || removed == Some(version)) && claim.received <= self.latest
            }
        };
        is_proven
            && self.can_follow_from(claim)
            && claim.uid.as_ref().is_none_or(|uid| *uid == self.uid)
            && claim.replaces.as_ref() != Some(&self.version)
            && agree(&claim.replaces, &self.replaced)
            && agree(&claim.manager, &self.manager)
    }

    fn can_follow_from(&self, claim: &Claim) -> bool {
        use Effect::{Bound, Created, Deleted, Disrupted, Edited, StatusWritten, Unclear};
        match (claim.verb, self.effect) {
            (Verb::Create, Created)
            | (Verb::Update, Edited)
            | (Verb::UpdateStatus, StatusWritten)
            | (Verb::Delete | Verb::Evict, Deleted)
            | (Verb::Evict, Disrupted)
            | (Verb::Bind, Bound) => true,
            // Policies often leave statuses out, and an update that changed nothing must not be given them. Only
            // without a status subresource can it write one, and then the generation rises.
            (Verb::Update, StatusWritten | Unclear) => self.is_new_generation && claim.proof != Proof::NameAndTime,
            (Verb::UpdateStatus, Edited | Unclear | Disrupted) => claim.proof != Proof::NameAndTime,
            _ => false,
        }
    }
}

/// The watched events that these claims could fit, in order. A key without a name stands for its namespace.
pub fn around<'a>(
    history: &dyn History,
    key: &Key,
    claims: impl Iterator<Item = &'a Claim> + Clone,
) -> Read<Vec<Step>> {
    let reach = |claim: &Claim| match claim.proof {
        _ if claim.channel == Channel::Admission => (claim.received.minus(SKEW), claim.completed.plus(SOUGHT_AFTER)),
        Proof::NameAndTime => (claim.received.minus(SKEW + LAG), claim.completed.plus(SOUGHT_BEFORE)),
        _ => (claim.received.minus(SOUGHT_BEFORE), claim.completed.plus(SOUGHT_AFTER)),
    };
    let whole = claims.clone().map(reach).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
    let Some((since, until)) = whole else { return Ok(Vec::new()) };
    let (after, mut classes) = (history.seq_at(since)?, Vec::new());
    for class in Class::of(&key.kind) {
        let entries: Entries<'_> = match key.name.as_str() {
            "" => history.events(&EventFilter::of(&key.kind, &key.namespace, &[class]), after)?,
            _ => history.entries_during(key, &[class], Span { after, until: Seq::MAX }),
        };
        // What was caught up on may be of any earlier time.
        let is_beyond = move |it: &Logged| it.entry.origin != Origin::CaughtUp && it.entry.time > until;
        let entries = entries.take_while(move |it| !it.as_ref().is_ok_and(is_beyond));
        classes.push(entries.map_ok(move |logged| (class, logged)));
    }
    let place = |entry: &Read<(Class, Logged)>| entry.as_ref().ok().map(|(_, logged)| logged.seq);
    let with_fingerprints = claims.into_iter().any(|claim| matches!(claim.proof, Proof::Content(_)));
    let mut steps = Steps { history, with_fingerprints, objects: HashMap::new(), steps: Vec::new() };
    for entry in classes.into_iter().kmerge_by(|a, b| place(a) < place(b)) {
        let (class, logged) = entry?;
        steps.note(class, logged)?;
    }
    Ok(steps.steps)
}

struct Steps<'a> {
    history: &'a dyn History,
    with_fingerprints: bool,
    objects: HashMap<Key, Followed>,
    steps: Vec<Step>,
}

#[derive(Default)]
struct Followed {
    version: Option<Version>,
    /// The place of the step that set its `deletionTimestamp`, and whether that is still its last.
    marking: Option<(usize, bool)>,
}

impl Steps<'_> {
    fn note(&mut self, class: Class, Logged { seq, key, entry }: Logged) -> Read<()> {
        if matches!(entry.action, Action::Gap(_)) {
            return Ok(());
        }
        let Followed { version: before, mut marking } = match self.objects.remove(&key) {
            Some(followed) => followed,
            None => Followed { version: self.history.version_before(&key, seq)?, marking: None },
        };
        let after = match (&entry.action, before.clone()) {
            (Action::Recommended(_) | Action::Thinned(_), Some(mut version)) => {
                entry.action.clone().into_recommended().into_iter().for_each(|update| version.advance(update));
                Some(version)
            }
            (action, _) => action.clone().into_version(),
        };
        let was_leaving = before.as_ref().is_some_and(|it| it.object.meta.deleting.is_some());
        if let (Action::Deleted { resource_version, .. }, true) = (&entry.action, was_leaving) {
            if let Some((step, is_last)) =
                marking.and_then(|(place, is_last)| Some((self.steps.get_mut(place)?, is_last)))
            {
                step.removal = Some(Removal { seq, class, version: is_last.then(|| resource_version.to_string()) });
            }
        } else if let Some(step) = self.step((seq, class, &key), &entry, before.as_ref(), after.as_ref()) {
            // A pod's last state has no version, and is part of its removal.
            let is_last_state = step.version.is_empty();
            marking = match step.effect {
                Effect::Deleted => Some((self.steps.len(), true)),
                _ => marking.map(|(place, is_last)| (place, is_last && is_last_state)),
            };
            self.steps.extend((!is_last_state || step.effect == Effect::Deleted).then_some(step));
        }
        self.objects.extend(after.map(|version| (key, Followed { version: Some(version), marking })));
        Ok(())
    }

    fn step(
        &self,
        (seq, class, key): (Seq, Class, &Key),
        entry: &Entry,
        before: Option<&Version>,
        after: Option<&Version>,
    ) -> Option<Step> {
        let (old, new) = (before.map(|it| &it.object), after.map(|it| &it.object));
        let (uid, version) = match &entry.action {
            Action::Deleted { uid, resource_version } => (uid, resource_version),
            _ => new.map(|it| (&it.meta.uid, &it.meta.resource_version))?,
        };
        let logs_every_version = |it: &&Object| matches!(it.body, Body::Vpa(_) | Body::Workload(_) | Body::Machine(_));
        let (earliest, latest) = window(entry)?;
        Some(Step {
            seq,
            class,
            key: key.clone(),
            effect: effect(&entry.action, old)?,
            removal: None,
            uid: uid.to_string(),
            version: version.to_string(),
            replaced: old.filter(logs_every_version).map(|it| it.meta.resource_version.to_string()),
            fingerprint: after.filter(|_| self.with_fingerprints).map(Version::fingerprint),
            is_new_generation: old.zip(new).is_some_and(|(old, new)| old.meta.generation != new.meta.generation),
            manager: entry.manager.as_deref().map(String::from),
            is_witnessed: entry.origin.is_timely(),
            is_caught_up: entry.caught_up().is_some(),
            logged: entry.time,
            earliest,
            latest,
        })
    }
}

/// `None` for what a list found, which may stand for several writes.
fn window(entry: &Entry) -> Option<(Time, Time)> {
    let second = entry.object_time.map(|start| (start.minus(SKEW), start.plus(Duration::from_secs(1))));
    let seen = entry.time.plus(SKEW);
    match (entry.origin, second) {
        (Origin::Witnessed | Origin::Relayed, Some((start, end))) => Some((start.min(entry.time), end.max(seen))),
        (Origin::Witnessed | Origin::Relayed, None) => Some((entry.time.minus(LAG), seen)),
        (Origin::CaughtUp, Some((start, end))) => Some((start, end.plus(SKEW))),
        (Origin::CaughtUp, None) => Some((entry.time.minus(REPLAY_LAG), seen)),
        (Origin::FirstList | Origin::Inferred, _) => None,
    }
}

fn effect(action: &Action, old: Option<&Object>) -> Option<Effect> {
    let is_evicted = |it: &Object| it.pod().is_some_and(|pod| pod.status.disruption.as_deref() == Some(Pod::EVICTED));
    let is_binding = |change: &FieldChange| change.path == "/spec/nodeName";
    Some(match action {
        Action::Added(_) => Effect::Created,
        Action::Deleted { .. } => Effect::Deleted,
        Action::Recommended(_) => Effect::StatusWritten,
        Action::Modified { version: Version { object: new, .. }, .. } => {
            let changes = field_changes(action);
            match old? {
                old if old.meta.deleting.is_none() && new.meta.deleting.is_some() => Effect::Deleted,
                old if !is_evicted(old) && is_evicted(new) => Effect::Disrupted,
                _ if changes.iter().any(is_binding) => Effect::Bound,
                _ if changes.is_empty() => Effect::Unclear,
                _ if changes.iter().all(|change| change.path.starts_with("/status")) => Effect::StatusWritten,
                _ => Effect::Edited,
            }
        }
        Action::Thinned(_) | Action::Gap(_) | Action::Identity(_) => return None,
    })
}
